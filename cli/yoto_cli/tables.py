"""Results as rows of plain text, for the terminal and the report to draw."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from yoto_core.present import words
from yoto_core.present.result import Result
from yoto_core.results.entries import NATS, Entry

LEADERS = 10


class PlainTable(NamedTuple):
    head: list[str]
    rows: list[list[str]]
    # The columns that hold words; the rest hold figures.
    worded: tuple[str, ...] = ()
    # Those that a narrow terminal leaves out, the first first.
    optional: tuple[str, ...] = ()


def table_of(rows: Sequence[dict[str, str]], worded: tuple[str, ...], optional: tuple[str, ...] = ()) -> PlainTable:
    """The first row has every key. A column that would be empty is left out."""
    head = [title for title in rows[0] if any(row.get(title) for row in rows)]
    return PlainTable(head, [[row.get(title, "") for title in head] for row in rows], worded, optional)


def leaders(result: Result, most: int = LEADERS) -> list[Entry]:
    """The first few, and the baseline and the recommendation wherever they stand."""
    wanted = {*result.order[:most], result.baseline, result.recommended}
    return [entry for entry in result.ranking if entry.name in wanted]


def _figure(value: float | None) -> str:
    return "" if value is None else words.number(value)


def _standing(entry: Entry, result: Result) -> str:
    if entry.score is None:
        return "failed"
    if entry.name == result.winner and (result.verdict != "shortlist" or entry.alone):
        return "winner"
    if entry.name == result.recommended != result.winner:
        return "recommended"
    if entry.name == result.winner or entry.name in result.tied_with:
        return "shortlist" if result.verdict == "shortlist" else "tied"
    if entry.forecast and result.at_target:
        sizes = [size.model for size in result.at_target.sizes if entry.name in size.scores]
        return f"up to {sizes[-1]}" if sizes else "not started"
    if entry.forecast:
        return f"stopped at {entry.forecast.trained:.0%}" if entry.forecast.trained else "not started"
    if entry.alone or not entry.reason:
        return ""
    return entry.reason if len(result.seeds) > 1 else f"cut at {entry.pruned_at:,}"


def _status(entry: Entry, result: Result) -> str:
    marks = [_standing(entry, result), "baseline" if entry.name == result.baseline else ""]
    return ", ".join(filter(None, marks))


def _cells(entry: Entry, result: Result) -> dict[str, str]:
    estimate = result.estimate(entry)
    measured = None if entry.forecast else result.measured(entry)
    row = {
        "#": str(result.order.index(entry.name) + 1),
        "candidate": entry.name,
        "score": words.score(estimate),
        "95% interval": "" if estimate.score is None else words.interval(estimate),
        "behind, 95%": words.interval(entry.behind) if entry.behind else "",
        "seeds": str(len(entry.alone.seed_scores)) if entry.alone else "",
        "best": "" if estimate.chance_best is None or len(result.ranking) == 1 else words.chance(estimate.chance_best),
        "nats": _figure(entry.metrics.get(NATS)) if estimate.evidence == "screen" else "",
        "test": _figure((measured.test_metrics or {}).get(result.metric)) if measured else "",
        "wins": f"{entry.wins}/{len(result.seeds)}" if len(result.seeds) > 1 and not result.finals else "",
        "untrained": _figure(entry.untrained_score),
        "tokens": "",
        "bytes/token": f"{entry.text.overall.bytes_per_token:.2f}" if entry.text else "",
    }
    if entry.score is not None and not entry.text:
        row["tokens"] = f"{(entry.deployment or entry).tokens_per_example:.1f}"
    return row | {"status": _status(entry, result)}


def ranking(result: Result, entries: Sequence[Entry]) -> PlainTable:
    optional = ("wins", "nats", "test", "tokens", "bytes/token", "untrained", "seeds", "best", "95% interval")
    rows = [_cells(entry, result) for entry in entries]
    for name, naive in result.naive_baselines.items():
        score, test = (words.number(metrics.get(result.metric)) for metrics in (naive.metrics, naive.test_metrics))
        rows.append({"candidate": name, "score": score, "test": test})
    return table_of(rows, ("candidate", "status"), optional)


def ranking_legend(result: Result) -> str:
    better = "higher" if result.higher_is_better else "lower"
    evidence = {result.estimate(entry).evidence for entry in result.ranking}
    legend = f"Scores are {result.metric_label}; {better} is better."
    if result.trivial_score is not None and not result.naive_baselines:
        legend += f" The naive baseline gets {words.number(result.trivial_score)}."
    if any(entry.behind for entry in result.ranking):
        legend += f" Behind is the gap to the winner, paired on the same {result.unit}."
    if result.at_target:
        legend += f" Scores are at {result.model}, and gaps and chances at {result.at_target.target}."
    if result.model and re.fullmatch("[0-9]+x[0-9]+", result.model):
        legend += f" {result.model} is layers x width."
    if "forecast" in evidence:
        legend += " A ≈ marks a forecast: no model of that candidate was trained to the end."
    if "screen" in evidence:
        legend += " Those with no seeds are" if "alone" in evidence else " They are"
        legend += " from the screen, whose model all candidates share."
    if "quick screen" in evidence:
        legend += " The quick screen orders those with none, and is too short to score them."
    if result.naive_baselines:
        legend += f" Rows with no # are {'controls' if result.probe_controls else 'naive baselines'}."
    return legend


def by_group(result: Result, entries: Sequence[Entry]) -> PlainTable | None:
    """A finalist's scores are those of its own models."""
    rows = []
    for entry in entries:
        if measured := result.measured(entry):
            rows.append((entry.name, measured.groups, "alone" if entry.alone else "screen"))
    groups = list(dict.fromkeys(group for _, scores, _ in rows for group in scores))
    if not groups:
        return None
    names_models = result.finals and any(model == "screen" for *_, model in rows)
    rows += [(name, naive.groups, "naive") for name, naive in result.naive_baselines.items()]
    head = ["candidate", *groups]
    cells = [[name, *(words.number(scores.get(group)) for group in groups)] for name, scores, _ in rows]
    if names_models:
        head.append("model")
        for line, (*_, model) in zip(cells, rows):
            line.append(model)
    return PlainTable(head, cells, ("candidate", "model"))
