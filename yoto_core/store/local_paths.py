"""Files that are made to be shared do not say where things lie on this machine: `/home/me/llama` is `.../llama`."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypeVar

import attrs

T = TypeVar("T")

# A path that leaves the working folder, alone or after a plugin's prefix. A number format may follow it.
_OUTSIDE = re.compile(r"(?:[\w-]+:)?((?:\.\.)?/(?:.*/)?[^/+]+)")


def _path_in(name: str) -> str:
    match = _OUTSIDE.match(name)
    return match[1] if match else ""


def _tail(path: str, depth: int) -> str:
    return "/".join(["...", *path.lstrip("/").split("/")[-depth:]])


def short_forms(name: str) -> Iterator[str]:
    """The name, and then all that `without_local_paths` can make of it."""
    yield name
    path = _path_in(name)
    for depth in range(1, path.count("/") + 2):
        yield name.replace(path, _tail(path, depth), 1) if path else name


def without_local_paths(value: T, names: Iterable[str]) -> T:
    """A copy in which the paths of `names` keep only their last part, or as many parts as tell them apart.

    Args:
        value: text, or lists, tuples, dicts and attrs objects that hold some.
        names: of candidates, models or files.

    >>> without_local_paths({"winner": "hf:/home/me/llama+3digit"}, ["hf:/home/me/llama"])
    {'winner': 'hf:.../llama+3digit'}
    """
    paths = sorted({path for name in names if (path := _path_in(name))}, key=len, reverse=True)
    if not paths:
        return value
    for depth in range(1, max(path.count("/") for path in paths) + 2):
        tails = {path: _tail(path, depth) for path in paths}
        if len(set(tails.values())) == len(paths):
            break
    return _replaced(value, re.compile("|".join(map(re.escape, paths))), tails)


def _replaced(value: Any, paths: re.Pattern[str], tails: Mapping[str, str]) -> Any:
    def replaced(part: Any) -> Any:
        return _replaced(part, paths, tails)

    if type(value) is str:
        return paths.sub(lambda match: tails[match[0]], value)
    if type(value) in (list, tuple):
        return type(value)(map(replaced, value))
    if isinstance(value, Mapping):
        return {replaced(key): replaced(part) for key, part in value.items()}
    if attrs.has(type(value)):
        fields = [field for field in attrs.fields(type(value)) if field.init]
        return attrs.evolve(value, **{field.alias: replaced(getattr(value, field.name)) for field in fields})
    return value
