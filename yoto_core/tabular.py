"""A result as rows of figures: for a pandas frame, a notebook and `yoto table`."""

from __future__ import annotations

from html import escape
from typing import TYPE_CHECKING, Any, Literal

from yoto_core.errors import InputError, unknown
from yoto_core.wording import explanations, headline

if TYPE_CHECKING:
    from yoto_core.result import Entry, Result

By = Literal["metric", "group"]
Record = dict[str, Any]

_MOST_SHOWN = 30


def _source(entry: Entry, result: Result) -> Record:
    """Whose figures a row has. A score alone and one in the screen do not compare, so each row says which it is."""
    if entry.score is None:
        return {"model": "failed", "seeds": None}
    if entry.alone:
        return {"model": "alone", "seeds": len(entry.alone.seed_scores)}
    return {"model": "screen" if result.kind == "run" else "alone", "seeds": len(result.seeds)}


def _metrics(entry: Entry, result: Result) -> Record:
    own = entry.alone or entry
    return {
        result.metric: own.score,
        "low": own.low,
        "high": own.high,
        "chance_best": entry.alone.chance_best if entry.alone else None,
        **{name: own.metrics.get(name) for name in result.directions if name != result.metric},
        f"test_{result.metric}": (own.test_metrics or {}).get(result.metric),
        "cut_at": None if entry.alone or entry.score is None else entry.pruned_at,
    }


def _details(entry: Entry, result: Result) -> Record:
    own = entry.alone or entry
    return {
        **{name: value for name, value in own.metrics.items() if name not in result.directions},
        **{f"test_{name}": (own.test_metrics or {}).get(name) for name in result.directions if name != result.metric},
        "screen_score": entry.score if entry.name in result.screen_order else None,
        "tokens_per_example": None if entry.score is None else entry.tokens_per_example,
        **entry.traits,
    }


def _joined(row: Record, more: Record) -> Record:
    """A group, a metric or a trait may be called `model` too."""
    row = dict(row)
    for name, value in more.items():
        while name in row:
            name += "_"
        row[name] = value
    return row


def records(result: Result, by: By = "metric", details: bool = False) -> list[Record]:
    """A row for each candidate, best first, all with the same keys. Columns that would be empty are left out.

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
        row = {"place": place, "candidate": entry.name, **_source(entry, result)}
        if by == "group":
            row = _joined(row, (entry.alone or entry).groups)
        else:
            row = _joined(row, _metrics(entry, result))
            if details:
                row = _joined(row, _details(entry, result))
        rows.append(row)
    filled = {name for row in rows for name, value in row.items() if value is not None}
    columns = [name for name in dict.fromkeys(name for row in rows for name in row) if name in filled]
    return [{name: row.get(name) for name in columns} for row in rows]


def as_frame(rows: list[Record]) -> Any:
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


def as_html(result: Result) -> str:
    """The verdict and the top of the ranking, as a notebook shows them."""
    rows = records(result)

    def line(tag: str, cells: Any) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(shown(cell))}</{tag}>" for cell in cells) + "</tr>"

    body = "".join(line("td", row.values()) for row in rows[:_MOST_SHOWN])
    better = "higher" if result.higher_is_better else "lower"
    lines = [
        f"Ranked on {result.metric_label}, on the validation set; {better} is better. Low and high bound its 95% "
        "interval."
    ]
    if len(rows) > _MOST_SHOWN:
        lines.append(f"{len(rows) - _MOST_SHOWN} more candidates are in to_frame().")
    lines += explanations(result)
    # These classes keep a notebook from reading `$` in a name as the start of a formula.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><p><b>{escape(headline(result))}.</b></p>'
        f"<table><thead>{line('th', rows[0])}</thead><tbody>{body}</tbody></table>"
        f"{''.join(f'<p>{escape(each)}</p>' for each in lines)}</div>"
    )
