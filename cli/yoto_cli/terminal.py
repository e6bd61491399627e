"""Printing. Results go to stdout and progress to stderr, and no text is read as markup."""

import json
import os
import sys
from typing import Any

import rich.table
from rich import box
from rich.console import Console
from rich.text import Text

from yoto_cli import tables
from yoto_core.present import words

# Wide enough that a file or a pipe never gets a wrapped cell.
_PIPE_WIDTH = 400
# What is laid out for a file or a pipe fits a terminal of this width.
_USUAL_WIDTH = 80


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """A reader that has gone, as with `| head`, must not cost a run or its report."""
        nowhere = os.open(os.devnull, os.O_WRONLY)
        os.dup2(nowhere, self.file.fileno())
        os.close(nowhere)
        self.quiet = True


def console(stderr: bool = False) -> Console:
    """FORCE_COLOR colours a file or a pipe, but only a real terminal is redrawn."""
    attached = (sys.stderr if stderr else sys.stdout).isatty()
    return _Console(
        stderr=stderr,
        markup=False,
        emoji=False,
        highlight=False,
        width=None if attached else _PIPE_WIDTH,
        force_interactive=None if attached else False,
    )


def say(text: str, style: str = "", stderr: bool = False) -> None:
    out = console(stderr)
    out.print(Text(words.printable(text), style), soft_wrap=not out.file.isatty())


def say_unbroken(text: str, style: str = "") -> None:
    console().print(Text(words.printable(text), style), soft_wrap=True)


def width() -> int:
    return console().width if sys.stdout.isatty() else _USUAL_WIDTH


def height_of(text: str) -> int:
    return len(Text(words.printable(text)).wrap(console(), width()))


def _drawn(table: tables.PlainTable) -> rich.table.Table:
    grid = rich.table.Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for title in table.head:
        grid.add_column(
            Text(words.printable(title)), justify="left" if title in table.worded else "right", overflow="fold"
        )
    for row in table.rows:
        grid.add_row(*(Text(words.printable(cell)) for cell in row))
    return grid


def show_table(table: tables.PlainTable) -> None:
    console().print(_drawn(table))
    console().line()


def show_json(data: Any) -> None:
    console().out(json.dumps(data, indent=1))
