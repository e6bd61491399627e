"""Problems to rank on."""

from collections.abc import Iterator

from yoto_core import Plugin, hookimpl


@hookimpl
def yoto_plugins() -> Iterator[Plugin]:
    yield Plugin("task", "addition", "integer sums: 1234+567=1801", "yoto_tasks.arithmetic:Addition")
    yield Plugin(
        "task", "multiplication", "scientific products: 1.2e3*4e2=4.8e5", "yoto_tasks.arithmetic:Multiplication"
    )
    yield Plugin("task", "subtraction", "integer differences: 567-1234=-667", "yoto_tasks.arithmetic:Subtraction")
    yield Plugin("task", "division", "integer quotients: 1234//56=22", "yoto_tasks.arithmetic:Division")
    yield Plugin("task", "comparison", "the larger decimal: max(9.11,9.9)=9.9", "yoto_tasks.arithmetic:Maximum")
    yield Plugin("task", "mixed", "all five operations, each scored apart", "yoto_tasks.arithmetic:Mixed")
    yield Plugin(
        "task", "file", "your own prompts and answers, from --data", "yoto_tasks.migrations.problems:FilePlugin"
    )
    yield Plugin(
        "task", "text", "your own corpus, from --data, in bits per byte", "yoto_tasks.migrations.corpus:TextPlugin"
    )
