"""A job's settings and result as they are shown to others: with no path of this machine."""

from typing import Any, TypeVar

from yoto_core.config.schema import Config
from yoto_core.store.local_paths import without_local_paths

T = TypeVar("T")


def to_share(value: T, config: Config) -> T:
    """A copy in which the job's candidates, its model and its files keep only the ends of their paths."""
    texts = [*config.tokenizers, config.model.backbone]
    for table in config.plugins.values():
        for setting in table.values():
            values = setting if isinstance(setting, list) else [setting]
            texts += [each for each in values if isinstance(each, str)]
    return without_local_paths(value, texts)


def settings_to_share(config: Config) -> dict[str, Any]:
    return to_share(config.to_dict(), config)
