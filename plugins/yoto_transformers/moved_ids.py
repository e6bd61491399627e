"""After a swap of the vocabulary, the ids that a model's configs name."""

import re
from collections.abc import Mapping
from typing import Any

_HOLDS_IDS = re.compile(r".*_token_(id|ids|index)|(begin_)?suppress_tokens")
# Sequences of ordinary tokens, which the new vocabulary spells otherwise.
_OUTDATED = ("bad_words_ids", "force_words_ids", "sequence_bias")


def with_moved_ids(settings: Mapping[str, Any], moved: Mapping[int, int]) -> dict[str, Any]:
    """An id whose token is gone becomes None, or leaves its list."""
    changed = {key: value for key, value in settings.items() if key not in _OUTDATED}
    for key in filter(_HOLDS_IDS.fullmatch, settings):
        value = settings[key]
        changed[key] = [moved[each] for each in value if each in moved] if isinstance(value, list) else moved.get(value)
    return changed


def move_config_ids(config: Any, moved: Mapping[int, int]) -> None:
    text_config = config.get_text_config()
    for own in [config] if text_config is config else [config, text_config]:
        ids = {key: value for key, value in vars(own).items() if _HOLDS_IDS.fullmatch(key)}
        own.update(with_moved_ids(ids, moved))
