"""Places where trials can run."""

from collections.abc import Iterator

from yoto_core import Plugin, hookimpl


@hookimpl
def yoto_plugins() -> Iterator[Plugin]:
    yield Plugin("executor", "local", "this machine's cores or GPUs", "yoto_executors.local:Local")
    yield Plugin("executor", "ray", "actors on a Ray cluster", "yoto_executors.clusters:Ray")
    yield Plugin("executor", "slurm", "jobs on a Slurm cluster", "yoto_executors.clusters:Slurm")
