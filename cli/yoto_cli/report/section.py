"""One part of a page."""

from typing import NamedTuple

from matplotlib.figure import Figure

from yoto_cli.tables import LEADERS, PlainTable


class Named(NamedTuple):
    """A candidate, what its name means, and a sample in its tokens."""

    name: str
    meaning: str
    tokens: list[str]


class Section(NamedTuple):
    """A table, a figure whose files are named `stem`, sentences, or names with their meanings."""

    title: str
    caption: str
    content: PlainTable | Figure | list[str] | list[Named] | None
    stem: str = ""
    # What a click opens, where `content` is only its leading rows.
    whole: PlainTable | None = None

    def folded(self) -> "Section":
        """With only the first rows of a long table in view."""
        table = self.content
        if not isinstance(table, PlainTable) or self.whole or len(table.rows) <= 1.5 * LEADERS:
            return self
        return self._replace(content=table._replace(rows=table.rows[:LEADERS]), whole=table)
