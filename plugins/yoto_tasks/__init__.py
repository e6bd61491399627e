"""Problems to rank on."""

from collections.abc import Iterator

from yoto_core import Plugin, hookimpl


@hookimpl
def yoto_plugins() -> Iterator[Plugin]:
    yield Plugin("task", "addition", "integer sums: 1234+567=1801", "yoto_tasks.arithmetic:Addition")
    yield Plugin(
        "task", "multiplication", "scientific products: 1.2e3*4e2=4.8e5", "yoto_tasks.arithmetic:Multiplication"
    )
