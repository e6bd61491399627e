"""Results as rows of plain text, for the terminal and the report to draw."""

from typing import NamedTuple

from yoto_cli import words
from yoto_core.result import NATS, Entry, Result


class Table(NamedTuple):
    head: list[str]
    rows: list[list[str]]
    # The columns that hold words; the rest hold figures.
    worded: tuple[str, ...] = ()


def _finalist_cells(entry: Entry, result: Result) -> dict[str, str]:
    head = ["alone", "95% interval", "seeds", "best", "test"]
    cells = [""] * len(head)
    if alone := entry.alone:
        test = words.number(alone.test_metrics.get(result.metric))
        cells = [
            words.number(alone.score),
            words.interval(alone),
            str(len(alone.seed_scores)),
            words.chance(alone.chance_best),
            test,
        ]
    elif forecast := entry.forecast:
        cells[1], cells[3] = words.interval(forecast), words.chance(forecast.chance_best)
    return dict(zip(head, cells)) | {"screen": words.number(entry.score) if entry.name in result.screen_order else ""}


def _plain_cells(entry: Entry, result: Result) -> dict[str, str]:
    row = {result.metric_label: words.number(entry.score), "95% interval": words.interval(entry)}
    if any(each.alone for each in result.ranking):
        row["best"] = words.chance(entry.alone.chance_best) if entry.alone else ""
    elif any(NATS in each.metrics for each in result.ranking):
        row["nats"] = words.number(entry.metrics.get(NATS))
    if any(each.test_metrics for each in result.ranking):
        row["test"] = words.number((entry.test_metrics or {}).get(result.metric))
    return row | ({"wins": f"{entry.wins}/{len(result.seeds)}"} if len(result.seeds) > 1 else {})


def by_group(result: Result) -> Table | None:
    """A finalist's scores are those of its own models."""
    scores = {entry.name: (entry.alone or entry).groups for entry in result.ranking}
    groups = list(dict.fromkeys(group for own in scores.values() for group in own))
    source = [["model"], *(["alone" if entry.alone else "screen"] for entry in result.ranking)]
    rows = [
        ["candidate", *groups],
        *([name, *(words.number(own.get(each)) for each in groups)] for name, own in scores.items()),
    ]
    if result.finals:
        rows = [row + extra for row, extra in zip(rows, source)]
    head, *rows = rows
    return Table(head, rows, ("candidate", "model")) if groups else None


def ranking(result: Result) -> Table:
    def cells(place: int, entry: Entry) -> dict[str, str]:
        row = {"#": str(place), "candidate": entry.name + (" (baseline)" if entry.name == result.baseline else "")}
        row |= (_finalist_cells if result.finals else _plain_cells)(entry, result)
        if any(each.untrained_score is not None for each in result.ranking):
            row["untrained"] = words.number(entry.untrained_score)
        if any("bytes_per_token" in each.metrics for each in result.ranking):
            row["bytes/token"] = f"{entry.metrics.get('bytes_per_token', 0):.2f}"
            row["kFLOP/byte"] = f"{entry.metrics.get('flops_per_byte', 0) / 1000:,.0f}"
        else:
            row["tokens"] = f"{entry.tokens_per_example:.1f}"
        return row | {"fate": words.fate(entry, result)}

    rows = [cells(place, entry) for place, entry in enumerate(result.ranking, 1)]
    return Table(list(rows[0]), [list(row.values()) for row in rows], ("candidate", "fate"))
