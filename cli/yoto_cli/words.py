"""How results are said, in the terminal and in the report alike."""

from yoto_core.result import Entry, Result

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


def interval(entry: Entry) -> str:
    return "–" if entry.score is None else f"{number(entry.low)} to {number(entry.high)}"


def fate(entry: Entry, result: Result) -> str:
    if entry.score is None or (len(result.seeds) > 1 and entry.reason):
        return entry.reason or "failed"
    if entry.pruned_at is not None:
        return f"cut at {entry.pruned_at:,}"
    return "winner" if entry.name == result.winner else "tied" if entry.name in result.tied_with else ""


def headline(result: Result) -> str:
    if result.winner is None:
        return "Nothing was learned well enough to rank"
    if result.verdict == "tie":
        shown, rest = result.tied_with[:4], len(result.tied_with[4:])
        others = ", ".join(shown) + (f" and {rest} more" if rest else "")
        return f"Winner: {result.winner}, but it cannot be told apart from {others}"
    return f"Winner: {result.winner}"


def explanations(result: Result) -> list[str]:
    """What a reader needs beside the headline in order not to be misled."""
    if result.winner is None:
        trivial = f" ({result.metric_label} {number(result.trivial_score)})" if result.trivial_score is not None else ""
        return [
            f"No candidate is clearly better than a guess with no model{trivial}, so this order is noise. "
            "Train for more steps, or on more data.",
            *result.notes,
        ]
    lines = []
    if lead := result.lead_over_baseline:
        lines.append(
            f"Its lead over the baseline {lead.baseline} is {number(lead.lead)} (95% interval "
            f"{number(lead.low)} to {number(lead.high)}, on the same problems)."
        )
    elif result.baseline == result.winner:
        lines.append("The baseline is the winner: no candidate beat it.")
    if result.kind == "verify":
        before = result.provisional_winner
        if before == result.winner:
            lines.append("Trained from scratch, it confirms the run's winner.")
        elif before in result.tied_with:
            lines.append(f"The run's winner, {before}, is tied with it when trained from scratch.")
        else:
            lines.append(f"Training from scratch overturns the run's winner, {before}.")
    if len(result.seeds) == 1:
        lines.append(
            "Intervals cover the choice of problems only. The training seed matters more, so a winner from "
            "one seed is provisional."
        )
    else:
        lines.append(
            f"Scores are means over {len(result.seeds)} training seeds, and intervals cover the seeds and the "
            "choice of problems."
        )
    if result.kind == "run" and len(result.ranking) > 1:
        order = (
            "Candidates stand by their mean place" if len(result.seeds) > 1 else "Later cuts rank above earlier ones"
        )
        lines.append(f"Scores in the shared model are for ranking: alone, a candidate would score otherwise. {order}.")
        lines.append(
            "Each candidate saw only its share of the rows, which favours fast learners. Confirm the winner with "
            "yoto verify."
        )
    if sum(entry.flops_to_ceiling is not None for entry in result.ranking) > 1:
        lines.append("Candidates at a perfect score are ordered by the FLOPs that they took to get there.")
    return lines + result.notes


def cost(result: Result) -> str:
    total = result.total_flops
    scope = (
        " with the run that it verifies"
        if result.kind == "verify"
        else " over all seeds"
        if len(result.seeds) > 1
        else ""
    )
    return (
        f"Cost{scope}: training {flops(total.training)}, evaluation {flops(total.evaluation)}, optimizer "
        f"{flops(total.optimizer)}."
    )
