"""The order in which candidates are fitted."""

import re
from collections.abc import Iterable

_SIZE = re.compile(r"(?<=:)[0-9]{1,9}(?=$|[:+])")


def largest_first(names: Iterable[str]) -> list[str]:
    """Among names that differ only in a size, since a tokenizer may reuse the training of a larger one.

    >>> largest_first(["bpe:512", "bytes", "bpe:4096", "bpe:8192:none"])
    ['bpe:4096', 'bpe:512', 'bytes', 'bpe:8192:none']
    """
    ranges: dict[str, list[str]] = {}
    for name in names:
        ranges.setdefault(_SIZE.sub("", name), []).append(name)
    return [name for own in ranges.values() for name in sorted(own, key=_sizes, reverse=True)]


def _sizes(name: str) -> list[int]:
    return [int(size) for size in _SIZE.findall(name)]
