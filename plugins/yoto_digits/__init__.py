"""Numbers as chunks of one to three digits, in every compatible format."""

from collections.abc import Iterator

from yoto_core import Plugin, hookimpl
from yoto_digits.design import designs, refusal


@hookimpl
def yoto_plugins() -> Iterator[Plugin]:
    for design in designs():
        yield Plugin("tokenizer", design.name, design.summary, "yoto_digits.tokenizer:Digits", {"design": design})


@hookimpl
def yoto_refusal(kind: str, name: str) -> str | None:
    return refusal(name) if kind == "tokenizer" else None
