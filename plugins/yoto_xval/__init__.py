"""xVal (Golkar et al. 2023): one token a number, which carries its value."""

from collections.abc import Iterator

from yoto_core import Plugin, hookimpl


@hookimpl
def yoto_plugins() -> Iterator[Plugin]:
    summary = "one token a number; its value is added to the embedding (the authors multiply), and a head predicts it"
    yield Plugin("tokenizer", "xval", summary, "yoto_xval.tokenizer:XVal", sets=("published",))
