"""Rows of figures as CSV, Markdown or LaTeX. In each, a name stays text."""

import csv
import io
import re
from collections.abc import Callable

from yoto_core.present.result import TableRow, shown
from yoto_core.present.words import printable

# What a spreadsheet would run as a formula, or turn into a date or another number: `2024-01`, `007`, `1e5`.
_NOT_LEFT_ALONE = re.compile(r"\s*[-=+@].*|(?![1-9][0-9]{0,10}\Z|0\Z)[0-9.][-+0-9eE.,:/% ]*", re.DOTALL)
_MARKDOWN = re.compile(r"[\\|*<>\[\]`&$~]|(?<![^\W_])_|_(?![^\W_])")
_LATEX = str.maketrans(
    {mark: "\\" + mark for mark in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "`": r"\textasciigrave{}"}
    # After the `\\` that ends a row, these would be read as its options.
    | {"[": "{[}", "*": "{*}"}
)


def _lines(rows: list[TableRow]) -> list[list[object]]:
    return [list(rows[0]), *(list(row.values()) for row in rows)]


def _worded(rows: list[TableRow]) -> list[bool]:
    return [any(isinstance(row[name], str) for row in rows) for name in rows[0]]


def as_csv(rows: list[TableRow]) -> str:
    """Figures keep all their digits."""

    def cell(value: object) -> object:
        if not isinstance(value, str):
            return value
        text = printable(value)
        return f"'{text}" if _NOT_LEFT_ALONE.fullmatch(value) else text

    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(cell, line) for line in _lines(rows))
    return text.getvalue()


def as_markdown(rows: list[TableRow]) -> str:
    head, *body = ([_MARKDOWN.sub(r"\\\g<0>", printable(shown(cell))) for cell in line] for line in _lines(rows))
    rule = ["---" if worded else "---:" for worded in _worded(rows)]
    return "".join(f"| {' | '.join(line)} |\n" for line in (head, rule, *body))


def _latex_cell(value: object) -> str:
    if isinstance(value, str):
        # Two hyphens would become a dash.
        return re.sub("-(?=-)", "-{}", printable(value).translate(_LATEX))
    digits, _, exponent = shown(value).partition("e")
    if exponent:
        return rf"${digits} \times 10^{{{int(exponent)}}}$"
    return f"${digits}$" if digits.startswith("-") else digits


def as_latex(rows: list[TableRow]) -> str:
    """A `tabular` with the rules of booktabs."""
    head, *body = (" & ".join(map(_latex_cell, line)) + r" \\" for line in _lines(rows))
    columns = "".join("l" if worded else "r" for worded in _worded(rows))
    lines = [rf"\begin{{tabular}}{{{columns}}}", r"\toprule", head, r"\midrule", *body, r"\bottomrule"]
    return "\n".join([*lines, "\\end{tabular}\n"])


FORMATS: dict[str, Callable[[list[TableRow]], str]] = {"csv": as_csv, "markdown": as_markdown, "latex": as_latex}
