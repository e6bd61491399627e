"""How figures are said, in the terminal and in the report alike. The words for a verdict are the core's."""

from yoto_core.result import Alone, Entry, Forecast, Result
from yoto_core.wording import chance as chance
from yoto_core.wording import explanations as explanations
from yoto_core.wording import headline as headline
from yoto_core.wording import listed as listed
from yoto_core.wording import number as number

_PREFIXES = ["", "k", "M", "G", "T", "P", "E", "Z"]


def printable(text: str) -> str:
    """Control characters from data or plugins are spelled out, so that they cannot steer a terminal."""
    return "".join(each if each.isprintable() else each.encode("unicode_escape").decode() for each in text)


def flops(count: float) -> str:
    # Rounded first, so that 999,900 is 1 M and not 1e+03 k.
    rounded = float(f"{count:.3g}")
    digits = len(f"{rounded:.0f}")
    power = min(len(_PREFIXES) - 1, (digits - 1) // 3)
    return f"{count / 1000**power:.3g} {_PREFIXES[power]}FLOP"


def duration(seconds: float) -> str:
    for unit, length in (("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 1.5 * length:
            return f"{seconds / length:,.1f} {unit}"
    return f"{seconds:.0f} seconds"


def interval(scored: Entry | Alone | Forecast) -> str:
    return "–" if scored.score is None else f"{number(scored.low)} to {number(scored.high)}"


def fate(entry: Entry, result: Result) -> str:
    if entry.score is None:
        return entry.reason or "failed"
    if entry.name == result.winner or entry.name in result.tied_with:
        if result.verdict == "shortlist":
            return "shortlist"
        return "winner" if entry.name == result.winner else "tied"
    if entry.forecast and entry.forecast.trained:
        return f"stopped at {entry.forecast.trained:.0%}"
    if entry.alone or not entry.reason:
        return ""
    return entry.reason if len(result.seeds) > 1 else f"cut at {entry.pruned_at:,}"


def cost(result: Result) -> str:
    total, scope = result.total_flops, " over all seeds" if len(result.seeds) > 1 else ""
    if result.kind == "verify":
        scope = " with the run that it verifies"
    elif result.finals:
        stopped = sum(trial.stop_at is not None for trial in result.trials)
        scope = f" of the screen and {result.finals} models alone" + (f", {stopped} stopped early" if stopped else "")
    return (
        f"Cost{scope}: training {flops(total.training)}, evaluation {flops(total.evaluation)}, optimizer "
        f"{flops(total.optimizer)}."
    )
