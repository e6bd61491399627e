"""How a verdict is said: in the terminal, the report and a notebook alike."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from yoto_core.result import Result

_MOST_LISTED = 4


def number(value: float | None) -> str:
    if value is None:
        return "–"
    if abs(value) < 10:
        return f"{value:.3f}"
    return f"{value:,.1f}" if abs(value) < 1e6 else f"{value:.2e}"


def chance(value: float) -> str:
    if value < 0.005:
        return "<1%"
    return ">99%" if value > 0.995 else f"{value:.0%}"


def listed(names: list[str]) -> str:
    shown, more = ", ".join(names[:_MOST_LISTED]), len(names) - _MOST_LISTED
    return f"{shown} and {more} more" if more > 0 else shown


def _is_draw(result: Result) -> bool:
    """A tie that is settled: no more models are needed, since the gap is too small to matter."""
    return result.verdict == "tie" and result.margin is not None and result.outlook is None


def is_settled(result: Result) -> bool:
    """Whether models alone have given a lead, or a gap too small to matter."""
    return _is_draw(result) or (result.verdict == "lead" and _finalists(result) > 0)


def _finalists(result: Result) -> int:
    return sum(entry.alone is not None for entry in result.ranking)


def headline(result: Result) -> str:
    if result.winner is None:
        return "Nothing was learned well enough to rank"
    if result.verdict == "shortlist" and (winner := result.ranking[0].alone):
        return f"Winner so far: {result.winner}, with a chance of {chance(winner.chance_best)} of being the best"
    if result.verdict == "shortlist":
        return f"Shortlist: {listed([result.winner, *result.tied_with])}"
    if result.verdict == "lead":
        return f"Winner: {result.winner}"
    if _is_draw(result):
        return f"Winner: {result.winner}, but its gap to {listed(result.tied_with)} is too small to matter"
    return f"Winner: {result.winner}, but it cannot be told apart from {listed(result.tied_with)}"


def _basis(result: Result) -> list[str]:
    """What the verdict rests on."""
    winner, finalists = result.ranking[0].alone, _finalists(result)
    if result.verdict == "shortlist" and winner:
        if result.tied_with:
            return [f"It has not met all who might beat it: {listed(result.tied_with)}."]
        return ["No one rival is likely to match it, but the models so far are too few for a lead."]
    if result.verdict == "shortlist":
        return ["A shared model cannot settle the top: a winner takes models trained alone, with several seeds."]
    if winner is None:
        shared = " and from the shared model alone" if result.kind == "run" else ""
        return [f"This verdict is from an earlier yoto{shared}. Confirm it with yoto verify --seeds 3."]
    field = finalists + sum(entry.forecast is not None for entry in result.ranking)
    if field == 1:
        return ["No other candidate has a score alone, so it has beaten nobody."]
    lines = [f"Its chance of being the best of the {field} is {chance(winner.chance_best)}."]
    if result.finals:
        lines[0] += f" {finalists} of them trained alone to the end. Scores are {result.metric_label}."
    elif len(result.seeds) == 1:
        lines.append("With one seed, intervals cover the choice of data only, and chances assume a wide spread.")
    if outlook := result.outlook:
        lines.append(f"{outlook.models} more models would settle it with a chance of about {chance(outlook.chance)}.")
    elif _is_draw(result):
        lines.append(f"No rival is likely to be ahead of it by {result.margin:.3g} or more.")
    return lines


def _of_verified_winner(result: Result) -> str | None:
    """What a verification shows about the winner of the job that it checks. Only a lead over a rival confirms it."""
    before = result.provisional_winner
    if before is None or before not in result.order:
        return None
    if result[before].score is None:
        return f"The run's winner, {before}, failed here."
    if before in result.tied_with:
        return f"The run's winner, {before}, is tied with it here."
    if before != result.winner:
        return f"This verification overturns the run's winner, {before}."
    if all(entry.score is None for entry in result.ranking if entry.name != before):
        return "The run's winner had no rival here, so this verification does not test it."
    if result.verdict == "lead":
        return "This verification confirms the run's winner."
    if _is_draw(result):
        return "The run's winner is as good as any here, but has no lead."
    return "The run's winner is first here too, but the tie is open, so that is no confirmation."


def explanations(result: Result) -> list[str]:
    """What a reader needs beside the headline in order not to be misled."""
    guess = "" if result.trivial_score is None else f" ({result.metric_label} {number(result.trivial_score)})"
    if result.winner is None:
        return [
            f"No candidate is clearly better than a guess with no model{guess}, so this order is noise. "
            "Train for more steps, or on more data.",
            *result.notes,
        ]
    lines = _basis(result)
    for group, name in result.group_winners.items():
        lines.append(f"In the group {group}, {name} is ahead of {result.winner}.")
    if lead := result.lead_over_baseline:
        lines.append(
            f"The lead of {result.winner} over the baseline {lead.baseline} is {number(lead.lead)} (95% interval "
            f"{number(lead.low)} to {number(lead.high)})."
        )
    elif result.baseline == result.winner and len(result.ranking) > 1:
        lines.append("The baseline is first: no candidate beat it.")
    if verified := _of_verified_winner(result):
        lines.append(verified)
    if guess:
        lines.append(f"A guess with no model scores {number(result.trivial_score)}.")
    if sum(entry.flops_to_ceiling is not None for entry in result.ranking) > 1:
        lines.append("Candidates at a perfect score are ordered by the FLOPs that they took to get there.")
    return lines + result.notes
