"""A run's curves in TensorBoard."""

from collections.abc import Iterator

from yoto_core import Plugin, hookimpl


@hookimpl
def yoto_plugins() -> Iterator[Plugin]:
    summary = "writes losses, shares and scores to tensorboard/ in the run's folder"
    yield Plugin("observer", "tensorboard", summary, "yoto_tensorboard.observer:TensorBoard")
