"""How it is said whether finalists beat a probe's controls, and whether probes and the corpus choose alike."""

from yoto_core.present.words import lead_with_interval
from yoto_core.results.findings import Findings, SideScores


def shows_nothing(result: Findings) -> str | None:
    """For a job that ranks on a probe whose controls no finalist beats."""
    if result.metric not in result.no_better_than_controls:
        return None
    return _nothing_shown(result, result.metric_label)


def _nothing_shown(result: Findings, label: str) -> str:
    training = "Training" if result.adaptation else "Pretraining"
    return f"{training} showed nothing: by {label}, no finalist clearly beats the controls."


def probe_lines(result: Findings) -> list[str]:
    """A line for each probe's own score, and for bits per byte, unless that is what ranks."""
    ranking_probe = result.metric.partition(".")[0]
    sides = [side for side in result.side_scores if side.is_main and side.probe != ranking_probe]
    lines = []
    for side in sides:
        if side.metric in result.no_better_than_controls:
            lines.append(_nothing_shown(result, side.label))
        elif len(side.scores) > 1 and result.winner in side.scores:
            lines.append(_line(result, side))
    return lines


def _line(result: Findings, side: SideScores) -> str:
    first, estimate = next(iter(side.scores.items()))
    assert estimate.low is not None and estimate.high is not None
    if not (estimate.low > side.trivial_score if side.higher_is_better else estimate.high < side.trivial_score):
        return f"By {side.label}, no finalist is clearly better than the naive baseline."
    if side.lead is None:
        return f"The winner is first by {side.label} too."
    gap = lead_with_interval(side.lead)
    if side.disagrees:
        return (
            f"The two disagree: {result.winner} wins by {result.metric_label}, but by {side.label}, {first} is ahead "
            f"of it by {gap}. To rank on that: --metric {side.metric}"
        )
    luck = f"among {len(side.scores)} finalists that can be luck"
    return f"By {side.label}, {first} is first, but {luck}: it is ahead of the winner by {gap}."
