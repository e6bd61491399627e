"""Laying text out to fit one screen, with no name ever cut in two."""

from collections.abc import Iterable, Sequence

from rich.cells import cell_len

from yoto_cli import terminal
from yoto_cli.tables import PlainTable
from yoto_core.present.words import printable

# Of a screen of 40, so that the closing lines and the prompt have room.
_MOST_LINES = 35
_GAP = "  "


def _padded(cell: str, width: int, to_the_left: bool) -> str:
    padding = " " * (width - cell_len(cell))
    return cell + padding if to_the_left else padding + cell


def table_lines(table: PlainTable, width: int) -> list[str]:
    """Optional columns are dropped first. Then a name that is still too long gets a line of its own."""
    grid = [list(map(printable, row)) for row in (table.head, *table.rows)]
    widths = {at: max(cell_len(row[at]) for row in grid) for at in range(len(table.head))}

    def excess() -> int:
        return sum(widths.values()) + len(_GAP) * (len(widths) - 1) - width

    for title in table.optional:
        if excess() > 0 and title in table.head:
            del widths[table.head.index(title)]
    names = next((at for at in widths if table.head[at] in table.worded), 0)
    if excess() > 0:
        room = widths[names] - excess()
        widths[names] = max(
            [cell_len(grid[0][names]), *(length for row in grid if (length := cell_len(row[names])) <= room)]
        )

    def line(cells: Sequence[str]) -> str:
        return _GAP.join(_padded(cells[at], widths[at], table.head[at] in table.worded) for at in widths).rstrip()

    lines = []
    for row in grid:
        if cell_len(row[names]) > widths[names]:
            lines.append(line([cell if at <= names else "" for at, cell in enumerate(row)]))
            row = [cell if at > names else "" for at, cell in enumerate(row)]
        lines.append(line(row))
    return lines


class Screen:
    """Prints what it has room for, and counts what it leaves out."""

    def __init__(self) -> None:
        self._room, self.left_out = _MOST_LINES, 0

    def say(self, text: str, style: str = "", always: bool = False) -> None:
        if self._takes(terminal.height_of(text), always):
            terminal.say(text, style)

    def say_all(self, texts: Iterable[str]) -> None:
        for text in texts:
            self.say(text)

    def command(self, text: str) -> None:
        """On one line, however long, so that it can be copied."""
        self._takes(terminal.height_of(text), always=True)
        terminal.say_unbroken(text)

    def table(self, table: PlainTable | None, caption: str = "", always: bool = False) -> None:
        if table is None:
            return
        head, *rows = lines = table_lines(table, terminal.width())
        if not always and max(map(cell_len, lines)) > terminal.width():
            self.left_out += 1
        elif self._takes(1 + sum(map(terminal.height_of, [*lines, *filter(None, [caption])])), always):
            terminal.say("")
            terminal.say_unbroken(head, "bold")
            for row in rows:
                terminal.say_unbroken(row)
            if caption:
                terminal.say(caption, "dim")

    def _takes(self, height: int, always: bool) -> bool:
        if height > self._room and not always:
            self.left_out += 1
            return False
        self._room -= height
        return True
