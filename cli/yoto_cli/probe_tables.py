"""The tables of the finalists' scores on probes."""

from collections.abc import Sequence

from yoto_cli.tables import PlainTable
from yoto_core.present import words
from yoto_core.present.result import Result
from yoto_core.results.entries import Entry
from yoto_core.results.findings import CONTROL_NAMES, SideScores

CAPTION = "Only candidates that were trained to the end have these scores. The intervals are of 95%."


def _cell(side: SideScores, name: str) -> str:
    estimate = side.scores.get(name)
    return f"{words.number(estimate.score)} ({words.interval(estimate)})" if estimate else ""


def _table(sides: Sequence[SideScores], entries: Sequence[Entry]) -> PlainTable | None:
    names = [entry.name for entry in entries if any(entry.name in side.scores for side in sides)]
    if not names:
        return None
    rows = [[name, *(_cell(side, name) for side in sides)] for name in names]
    for control, name in CONTROL_NAMES.items():
        if any(control in side.controls for side in sides):
            rows.append([name, *(words.number(side.controls.get(control)) for side in sides)])
    rows.append(["naive baseline", *(words.number(side.trivial_score) for side in sides)])
    titles = [f"{side.label} {'↑' if side.higher_is_better else '↓'}" for side in sides]
    return PlainTable(["candidate", *titles], rows, ("candidate", *titles), tuple(reversed(titles[1:])))


def main_scores(result: Result, entries: Sequence[Entry]) -> PlainTable | None:
    return _table([side for side in result.side_scores if side.is_main], entries)


def further_scores(result: Result) -> PlainTable | None:
    return _table([side for side in result.side_scores if not side.is_main], result.ranking)


def on_test_rows(result: Result) -> PlainTable | None:
    """The ranking's own table has those of a probe that ranks."""
    tested = {entry.name: (entry.alone or entry).test_metrics or {} for entry in result.ranking}
    sides = [side for side in result.side_scores if side.probe and any(side.metric in row for row in tested.values())]
    rows = [[name, *(words.number(row.get(side.metric)) for side in sides)] for name, row in tested.items() if row]
    return PlainTable(["candidate", *(side.label for side in sides)], rows, ("candidate",)) if sides else None
