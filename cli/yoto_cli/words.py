"""How results are said, in the terminal and in the report alike."""

from yoto_core.result import Alone, Entry, Result

_PREFIXES = ["", "k", "M", "G", "T", "P", "E", "Z"]


def printable(text: str) -> str:
    """Control characters from data or plugins are spelled out, so that they cannot steer a terminal."""
    return "".join(each if each.isprintable() else each.encode("unicode_escape").decode() for each in text)


def number(value: float | None) -> str:
    if value is None:
        return "–"
    return f"{value:.3f}" if abs(value) < 10 else f"{value:,.1f}" if abs(value) < 1e6 else f"{value:.2e}"


def flops(count: float) -> str:
    power = min(len(_PREFIXES) - 1, (len(f"{float(f'{count:.3g}'):.0f}") - 1) // 3)
    return f"{count / 1000**power:.3g} {_PREFIXES[power]}FLOP"


def chance(value: float) -> str:
    return "<1%" if value < 0.005 else ">99%" if value > 0.995 else f"{value:.0%}"


def interval(scored: Entry | Alone) -> str:
    return "–" if scored.score is None else f"{number(scored.low)} to {number(scored.high)}"


def fate(entry: Entry, result: Result) -> str:
    if entry.score is None:
        return entry.reason or "failed"
    if entry.name == result.winner or entry.name in result.tied_with:
        return "shortlist" if result.verdict == "shortlist" else "winner" if entry.name == result.winner else "tied"
    if entry.alone or not entry.reason:
        return ""
    return entry.reason if len(result.seeds) > 1 else f"cut at {entry.pruned_at:,}"


def _listed(names: list[str]) -> str:
    return ", ".join(names[:4]) + (f" and {len(names) - 4} more" if names[4:] else "")


def headline(result: Result) -> str:
    if result.winner is None:
        return "Nothing was learned well enough to rank"
    if result.verdict == "shortlist":
        return f"Shortlist: {_listed([result.winner, *result.tied_with])}"
    if result.verdict == "lead":
        return f"Winner: {result.winner}"
    if result.margin is not None and result.outlook is None:
        return f"Winner: {result.winner}, but its gap to {_listed(result.tied_with)} is too small to matter"
    return f"Winner: {result.winner}, but it cannot be told apart from {_listed(result.tied_with)}"


def _basis(result: Result) -> list[str]:
    """What the verdict rests on."""
    winner, seeds = result.ranking[0].alone, len(result.seeds)
    if result.verdict == "shortlist" and winner:
        return ["The first is the best of those that were trained alone, but has not met all who might beat it."]
    if result.verdict == "shortlist":
        return ["A shared model cannot settle the top: a winner takes models trained alone, with several seeds."]
    if winner is None:
        shared = " and from the shared model alone" if result.kind == "run" else ""
        return [f"This verdict is from an earlier yoto{shared}. Confirm it with yoto verify --seeds 3."]
    finalists = sum(entry.alone is not None for entry in result.ranking)
    lines = [
        f"Its chance of being the best of the {finalists} that were trained alone is {chance(winner.chance_best)}."
    ]
    if result.finals:
        lines[0] += f" The others stand in the screen's order. Scores are {result.metric_label}."
    elif seeds == 1:
        drawn = "text" if result.metric == "bits_per_byte" else "problems"
        lines.append(f"With one seed, intervals cover the choice of {drawn} only, and chances assume a wide spread.")
    if outlook := result.outlook:
        lines.append(f"{outlook.models} more models would settle it with a chance of about {chance(outlook.chance)}.")
    elif result.verdict == "tie":
        lines.append(f"No rival is likely to be ahead of it by {result.margin:.3g} or more.")
    return lines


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
    lines += [
        f"In the group {group}, {name} is ahead of {result.winner}." for group, name in result.group_winners.items()
    ]
    if lead := result.lead_over_baseline:
        lines.append(
            f"The lead of {result.winner} over the baseline {lead.baseline} is {number(lead.lead)} (95% interval "
            f"{number(lead.low)} to {number(lead.high)})."
        )
    elif result.baseline == result.winner:
        lines.append("The baseline is first: no candidate beat it.")
    if before := result.provisional_winner:
        if before == result.winner:
            lines.append("This verification confirms the run's winner.")
        elif before in result.tied_with:
            lines.append(f"The run's winner, {before}, is tied with it here.")
        elif before in result.order:
            lines.append(f"This verification overturns the run's winner, {before}.")
    if guess:
        lines.append(f"A guess with no model scores {number(result.trivial_score)}.")
    if sum(entry.flops_to_ceiling is not None for entry in result.ranking) > 1:
        lines.append("Candidates at a perfect score are ordered by the FLOPs that they took to get there.")
    return lines + result.notes


def cost(result: Result) -> str:
    total, scope = result.total_flops, " over all seeds" if len(result.seeds) > 1 else ""
    if result.kind == "verify":
        scope = " with the run that it verifies"
    elif result.finals:
        scope = f" of the screen and {result.finals} models alone"
    return (
        f"Cost{scope}: training {flops(total.training)}, evaluation {flops(total.evaluation)}, optimizer "
        f"{flops(total.optimizer)}."
    )
