"""A result as rows of figures: for a pandas frame, a notebook and `yoto table`."""

from html import escape
from typing import Any, Literal

from attrs import asdict

from yoto_core.errors import InputError, unknown
from yoto_core.present.questions import question_rows, questions_legend
from yoto_core.present.wording import certainty, explanations, headline, what_to_use
from yoto_core.present.words import once_each
from yoto_core.results.entries import Entry
from yoto_core.results.findings import Findings

By = Literal["metric", "group"]
TableRow = dict[str, Any]

_MOST_SHOWN = 30


def _source(entry: Entry, result: Findings) -> TableRow:
    """Scores alone, forecasts and scores in a screen do not compare, so each row says which it has."""
    evidence, seeds = result.estimate(entry).evidence, None
    if entry.alone:
        seeds = len(entry.alone.seed_scores)
    elif evidence in ("alone", "screen"):
        seeds = len(result.seeds)
    return {"model": evidence, "seeds": seeds}


def _measured(entry: Entry, result: Findings) -> tuple[dict[str, float], dict[str, float]]:
    """Its validation and test metrics. A forecast's row has none, since they would be of another model."""
    measured = result.measured(entry)
    if measured is None or entry.forecast:
        return {}, {}
    return measured.metrics, measured.test_metrics or {}


def _side_scores(entry: Entry, result: Findings) -> TableRow:
    row: TableRow = {}
    for side in result.side_scores:
        if side.probe and (estimate := side.scores.get(entry.name)):
            row |= {
                side.metric: estimate.score,
                f"{side.metric}_low": estimate.low,
                f"{side.metric}_high": estimate.high,
            }
            row[f"test_{side.metric}"] = _measured(entry, result)[1].get(side.metric)
    return row


def _trade_off(entry: Entry, result: Findings) -> TableRow:
    if entry.trade_off is None:
        return {}
    return asdict(entry.trade_off) | {"weighed": None if entry.kept is None else result.weighed(entry)}


def _gap_to_the_winner(entry: Entry) -> TableRow:
    gap = entry.behind
    return {"behind": gap and gap.lead, "behind_low": gap and gap.low, "behind_high": gap and gap.high}


def _metrics(entry: Entry, result: Findings) -> TableRow:
    estimate, (metrics, tested) = result.estimate(entry), _measured(entry, result)
    return {
        result.metric: estimate.score,
        "low": estimate.low,
        "high": estimate.high,
        "score_at": result.model if result.at_target else None,
        "chance_best": estimate.chance_best,
        **_gap_to_the_winner(entry),
        "chance_at": result.at_target.target if result.at_target else None,
        **{name: metrics.get(name) for name in result.directions if name != result.metric},
        f"test_{result.metric}": tested.get(result.metric),
        **_side_scores(entry, result),
        "kept": entry.kept,
        **_trade_off(entry, result),
        "trained": entry.forecast.trained if entry.forecast else None,
        "cut_at": entry.pruned_at if estimate.evidence == "screen" else None,
    }


def _details(entry: Entry, result: Findings) -> TableRow:
    metrics, tested = _measured(entry, result)
    shown = {*result.directions, *(side.metric for side in result.side_scores)}
    in_full_screen = entry.name in result.screen_order and not result.has_quick_screen
    row = {
        **{name: value for name, value in metrics.items() if name not in shown},
        **{f"test_{name}": tested.get(name) for name in result.directions if name != result.metric},
        "screen_score": entry.score if in_full_screen else None,
        "tokens_per_example": None if entry.score is None else entry.tokens_per_example,
    }
    return _joined(row | (asdict(entry.deployment) if entry.deployment else {}), entry.traits)


def _by_group(entry: Entry, result: Findings) -> TableRow:
    """No group has a forecast, so a full screen's scores stand in for one."""
    measured, source = result.measured(entry), _source(entry, result)
    if entry.forecast:
        source = (
            {"model": "screen", "seeds": len(result.seeds)} if measured else {"model": "quick screen", "seeds": None}
        )
    return _joined(source, measured.groups if measured else {})


def _joined(row: TableRow, more: TableRow) -> TableRow:
    """A group, a metric or a trait may be called `model` too."""
    row = dict(row)
    for name, value in more.items():
        while name in row:
            name += "_"
        row[name] = value
    return row


def _naive_rows(result: Findings, by: By, details: bool) -> list[TableRow]:
    rows = []
    for name, naive in result.naive_baselines.items():
        tested = [metric for metric in naive.test_metrics if details or metric == result.metric]
        scores = naive.metrics | {f"test_{metric}": naive.test_metrics[metric] for metric in tested}
        row = {"place": None, "candidate": name, "model": "naive", "seeds": None}
        rows.append(_joined(row, naive.groups if by == "group" else scores))
    return rows


def records(result: Findings, by: By = "metric", details: bool = False) -> list[TableRow]:
    """A row for each candidate, best first, and then for each naive baseline. Empty columns are left out.

    Args:
        by: a column for each metric, or for each group's score on the ranking metric.
        details: by metric, also every test metric, the screen's score, the tokens an example and the traits.
    """
    if by not in ("metric", "group"):
        raise unknown("kind of table", str(by), ["metric", "group"])
    if by == "group" and not any((entry.alone or entry).groups for entry in result.ranking):
        raise InputError("this job has no groups: they come from --group, several --data files, or the task mixed")
    rows = []
    for place, entry in enumerate(result.ranking, 1):
        row: TableRow = {"place": place, "candidate": entry.name}
        if by == "group":
            row = _joined(row, _by_group(entry, result))
        else:
            row = _joined(row | _source(entry, result), _metrics(entry, result))
            if details:
                row = _joined(row, _details(entry, result))
        rows.append(row)
    rows += _naive_rows(result, by, details)
    filled = {name for row in rows for name, value in row.items() if value is not None}
    columns = [name for name in dict.fromkeys(name for row in rows for name in row) if name in filled]
    return [{name: row.get(name) for name in columns} for row in rows]


def as_frame(rows: list[TableRow]) -> Any:
    try:
        import pandas
    except ModuleNotFoundError:
        raise InputError("a frame needs pandas: pip install pandas") from None
    return pandas.DataFrame(rows)


def shown(value: object) -> str:
    """Three decimals, but three digits of an error that those would round away."""
    if isinstance(value, float):
        return f"{value:.3f}" if value == 0 or 0.01 <= abs(value) < 1e6 else f"{value:.3g}"
    return "" if value is None else str(value)


def as_html(result: Findings) -> str:
    """The verdict and the top of the ranking, as a notebook shows them."""

    def line(tag: str, cells: Any) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(shown(cell))}</{tag}>" for cell in cells) + "</tr>"

    def table(rows: list[TableRow]) -> str:
        body = "".join(line("td", row.values()) for row in rows)
        return f"<table><thead>{line('th', rows[0])}</thead><tbody>{body}</tbody></table>" if rows else ""

    better = "higher" if result.higher_is_better else "lower"
    lines = [
        f"Ranked on {result.metric_label}, on the validation set; {better} is better. Low and high bound its 95% "
        "interval."
    ]
    if len(result.ranking) > _MOST_SHOWN:
        lines.append(f"And {len(result.ranking) - _MOST_SHOWN} more: to_frame() has them all.")
    lines += [f"{headline(result)}.", *explanations(result), *once_each(result.notes)]
    answers = table(question_rows(result))
    if answers:
        answers += f"<p>{escape(questions_legend(result))}</p>"
    # These classes keep a notebook from reading `$` in a name as the start of a formula.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><p><b>{escape(what_to_use(result))}.</b></p>'
        f"<p>{escape(certainty(result))}</p>"
        f"{answers}{table(records(result)[:_MOST_SHOWN])}"
        f"{''.join(f'<p>{escape(sentence)}</p>' for sentence in lines)}</div>"
    )


class Result(Findings):
    """What a job has found, which can show itself as a table."""

    def to_records(self, by: By = "metric") -> list[TableRow]:
        """The rows of `to_frame`, as dicts."""
        return records(self, by, details=True)

    def to_frame(self, by: By = "metric") -> Any:
        """A pandas frame with a row for each candidate, best first, and a column for each metric or each group."""
        return as_frame(self.to_records(by))

    def _repr_html_(self) -> str:
        return as_html(self)
