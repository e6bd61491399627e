"""How a package offers plugins. Hooks only register things, so listing them imports nothing heavy."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal

import pluggy
from attrs import Factory, frozen

Kind = Literal[
    "tokenizer",
    "selector",
    "scheduler",
    "searcher",
    "executor",
    "task",
    "reader",
    "objective",
    "prober",
    "observer",
    "backbone",
    "exporter",
]

hookspec = pluggy.HookspecMarker("yoto")
hookimpl = pluggy.HookimplMarker("yoto")


@frozen
class Plugin:
    """A name and how to build it.

    `factory` is a class, or "module:Class" to import it only when it is used. If it is an attrs class,
    its fields are the plugin's settings, but for those given in `arguments`. A name that ends in ":" is a
    prefix: for `hf:gpt2` the factory of `hf:` gets "gpt2" as its first argument.
    """

    kind: Kind
    name: str
    summary: str
    factory: str | Callable[..., Any]
    arguments: Mapping[str, Any] = Factory(dict)
    # False for a tokenizer that is meant for a corpus: globs such as "*" select number tokenizers only.
    for_numbers: bool = True
    # The named sets that a tokenizer is in: with "published", `--tokenizer @published` enters it.
    sets: tuple[str, ...] = ()


@hookspec
def yoto_plugins() -> Iterable[Plugin]:
    """The plugins of this package."""
    raise NotImplementedError


@hookspec
def yoto_refusal(kind: Kind, name: str) -> str | None:
    """Why a name that looks like one of this package's is not offered."""
