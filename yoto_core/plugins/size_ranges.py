"""Several sizes of one tokenizer in one name."""

import re
from collections.abc import Iterable, Iterator

from yoto_core.errors import InputError

_RANGE = re.compile(r"(!?(?:.*\+)?\w+:)([0-9]{1,9})\.\.([0-9]{1,9})([:+].*)?")


def with_ranges_spelled_out(names: Iterable[str]) -> Iterator[str]:
    """Sizes double from the first, and end with the last.

    >>> list(with_ranges_spelled_out(["bpe:1000..5000:gpt4"]))
    ['bpe:1000:gpt4', 'bpe:2000:gpt4', 'bpe:4000:gpt4', 'bpe:5000:gpt4']
    """
    for name in names:
        if not (match := _RANGE.fullmatch(name)):
            yield name
            continue
        size, last = int(match[2]), int(match[3])
        if not 0 < size <= last:
            raise InputError(f"a range of sizes goes up, as in {match[1]}8000..64000; {name} does not")
        while size < 2 * last:
            yield f"{match[1]}{min(size, last)}{match[4] or ''}"
            size *= 2
