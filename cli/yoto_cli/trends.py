"""How gaps change with the size of the model, in rows and in words."""

from yoto_cli.tables import PlainTable
from yoto_core.present import words
from yoto_core.present.result import Result
from yoto_core.results.sizes import AtTarget, Gap, Trend


def _cell(gap: Gap) -> str:
    return f"{words.number(gap.lead)} ({words.interval(gap)})"


def _ladder(result: Result, found: AtTarget) -> PlainTable:
    last = f"behind at {found.target} (95% interval)"
    rows = []
    for name, gap in found.behind.items():
        scores = [words.number(size.scores[name]) if name in size.scores else "" for size in found.sizes]
        rows.append([name, *scores, "" if name == result.winner else _cell(gap)])
    return PlainTable(["candidate", *(size.model for size in found.sizes), last], rows, ("candidate",))


def table(result: Result) -> PlainTable | None:
    if result.at_target:
        return _ladder(result, result.at_target)
    rows = []
    for trend in result.trends:
        rows += [[trend.rival, gap.model, words.parameters(gap.parameters), _cell(gap)] for gap in trend.gaps]
        if ahead := trend.forecast:
            rows.append([trend.rival, f"forecast: {ahead.model}", words.parameters(ahead.parameters), _cell(ahead)])
    if not rows:
        return None
    head = ["against", "model", "parameters", f"lead of {result.trends[0].leader} (95% interval)"]
    return PlainTable(head, rows, ("against", "model"))


def _sentence(trend: Trend) -> str:
    first, last = trend.gaps[0].model, trend.gaps[-1].model
    course = {
        "holds": f"holds from {first} to {last}",
        "shrinks": f"shrinks from {first} to {last}",
        "crosses": f"crosses: at {last}, {trend.rival} is ahead",
        "unclear": f"is too uncertain at {last} to say whether it holds",
    }[trend.course]
    sentence = f"The lead of {trend.leader} over {trend.rival} {course}."
    if not (ahead := trend.forecast):
        return sentence
    if ahead.low <= 0 <= ahead.high:
        return f"{sentence} At {ahead.model}, either could be ahead."
    favourite = trend.leader if ahead.low > 0 else trend.rival
    return f"{sentence} At {ahead.model}, the forecast is for {favourite}."


def lines(result: Result) -> list[str]:
    if not result.trends:
        return []
    caveat = "The ranking is that of the largest size."
    if any(trend.forecast for trend in result.trends):
        caveat += " A forecast carries their trend on, and is no measurement."
    if len(result.seeds) < 3 and any(trend.course == "unclear" for trend in result.trends):
        caveat += " With --seeds 3, the intervals would be narrower."
    return [*map(_sentence, result.trends), caveat]
