"""A job's settings and result as they are shown to others: with no path of this machine, and none of the data."""

import re
from typing import Any, TypeVar

from attrs import evolve

from yoto_core.config.schema import Config
from yoto_core.present.result import Result
from yoto_core.results.entries import Entry
from yoto_core.store.local_paths import without_local_paths

T = TypeVar("T")

# Messages quote data as `repr` does, and may cut a long quote short. An apostrophe within a word opens none.
_QUOTE = re.compile(r"""(?<!\w)(['"])(?:\\.|(?!\1).)*+(?:\1|$)""", re.DOTALL)
# A list of hidden quotes at the end of a message says nothing.
_HIDDEN_LIST = re.compile(r": '…'(?:, '…')*(?: and [0-9]+ more)?(?=\.?$)")
# A plugin's exception can hold anything.
_EXCEPTION_TEXT = re.compile(r"(\braised \w+): .*", re.DOTALL)


def to_share(value: T, config: Config) -> T:
    """A copy in which the job's candidates, its model and its files keep only the ends of their paths."""
    texts = [*config.tokenizers, config.model.backbone]
    for table in config.plugins.values():
        for setting in table.values():
            values = setting if isinstance(setting, list) else [setting]
            texts += [item for item in values if isinstance(item, str)]
    return without_local_paths(value, texts)


def settings_to_share(config: Config) -> dict[str, Any]:
    return to_share(config.to_dict(), config)


def without_data(result: Result) -> Result:
    """With no sample of the data, and nothing of it quoted in a note. The names of its groups stay."""
    ranking = list(map(_without_samples, result.ranking))
    return evolve(result, sample="", notes=list(map(_unquoted, result.notes)), ranking=ranking)


def _without_samples(entry: Entry) -> Entry:
    text = entry.text and evolve(entry.text, samples={})
    return evolve(entry, mistakes=[], sample=[], text=text, reason=entry.reason and _unquoted(entry.reason))


def _unquoted(message: str) -> str:
    hidden = _QUOTE.sub("'…'", _EXCEPTION_TEXT.sub(r"\1", message))
    return _HIDDEN_LIST.sub("", hidden)
