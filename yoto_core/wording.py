"""How a verdict is said: in the terminal, the report and a notebook alike."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

from yoto_core.edges import beyond_the_edge
from yoto_core.probe_wording import probe_lines
from yoto_core.trade_off_wording import trade_off_lines, why_not_the_winner

if TYPE_CHECKING:
    from yoto_core.result import AtTarget, Entry, Result

_WORTH_NAMING = 0.1
_MOST_LISTED = 3
# An interval is called wide if it spans this many margins.
_WIDE = 5
# The least chance of settling a tie for which more models are advised.
_WORTH_TRYING = 0.25
# From this many times the largest size trained, a target is called a forecast.
_EXTRAPOLATED = 1.5
_PREFIXES = ["", "k", "M", "G", "T", "P", "E", "Z"]
# Two notes are alike if they differ only in figures and names, such as `bpe:512` or `1digit-pad`.
_PARTICULAR = re.compile(r"\S*[0-9:+]\S*")


def number(value: float | None) -> str:
    if value is None:
        return "–"
    if abs(value) < 10:
        return f"{value:.3f}"
    return f"{value:,.1f}" if abs(value) < 1e6 else f"{value:.2e}"


def flops(count: float) -> str:
    # Rounded first, so that 999,900 is 1 M and not 1e+03 k.
    rounded = float(f"{count:.3g}")
    digits = len(f"{rounded:.0f}")
    power = min(len(_PREFIXES) - 1, (digits - 1) // 3)
    return f"{count / 1000**power:.3g} {_PREFIXES[power]}FLOP"


def chance(value: float) -> str:
    if value < 0.005:
        return "<1%"
    return ">99%" if value > 0.995 else f"{value:.0%}"


def listed(names: list[str]) -> str:
    shown, more = ", ".join(names[:_MOST_LISTED]), len(names) - _MOST_LISTED
    return f"{shown} and {more} more" if more > 0 else shown


def once_each(notes: Iterable[str]) -> list[str]:
    """Of three or more like notes the first stands for all."""
    alike: dict[str, list[str]] = {}
    for note in dict.fromkeys(notes):
        alike.setdefault(_PARTICULAR.sub("", note), []).append(note)
    said = []
    for own in alike.values():
        said += own if len(own) < 3 else [f"{own[0]} {len(own) - 1} more notes are like this one."]
    return said


def _is_draw(result: Result) -> bool:
    """A tie that is settled: no more models are needed, since the gap is too small to matter."""
    return result.verdict == "tie" and result.margin is not None and result.outlook is None


def is_settled(result: Result) -> bool:
    """Whether models alone have given a lead, or a gap too small to matter."""
    return _is_draw(result) or (result.verdict == "lead" and _finalists(result) > 0)


def is_out_of_reach(result: Result) -> bool:
    """An open tie that more models are unlikely to settle."""
    return result.outlook is not None and result.outlook.chance < _WORTH_TRYING


def _finalists(result: Result) -> int:
    return sum(entry.alone is not None for entry in result.ranking)


def _field(result: Result) -> int:
    """How many candidates the winner was held against, itself included."""
    return sum(bool(entry.alone or entry.forecast) for entry in result.ranking)


def _where(result: Result) -> str:
    """The size of model that the verdict is about, as it follows a name."""
    if result.at_target:
        return f" at {result.at_target.target}"
    return f" in a {result.model} model" if result.model else ""


def headline(result: Result) -> str:
    if result.winner is None:
        return "Nothing was learned well enough to rank"
    winner = result.winner + _where(result)
    if result.verdict == "shortlist" and result.ranking[0].alone:
        return f"Winner so far: {winner}"
    if result.verdict == "shortlist":
        return f"Shortlist: {listed([result.winner, *result.tied_with])}{_where(result)}"
    if result.verdict == "lead":
        return f"Winner: {winner}"
    if _is_draw(result):
        return f"Winner: {winner}, but its gap to {listed(result.tied_with)} is too small to matter"
    return f"Winner: {winner}, but it cannot be told apart from {listed(result.tied_with)}"


def what_to_use(result: Result) -> str:
    if result.winner is None or (result.adaptation and result.recommended is None):
        return "Use none yet"
    name = (result.recommended or result.winner) + _where(result)
    return f"Use {name}" if is_settled(result) else f"Use {name}, for now"


def certainty(result: Result) -> str:
    """How sure the verdict is, in a line."""
    if result.winner is None:
        return "No candidate is clearly better than a guess with no model."
    if (winner := result[result.winner].alone) is None:
        return "Not settled: no candidate was trained alone to the end." if result.stages else "Not confirmed."
    if _field(result) == 1:
        return "Untested: no other candidate has a score alone."
    if _is_draw(result):
        return f"Settled: {len(result.tied_with) + 1} tie, and no rival is likely to be {result.margin:.3g} ahead."
    odds = f"chance of being the best of the {_field(result)} is {chance(winner.chance_best)}"
    if result.verdict != "lead":
        return f"Not settled: the winner's {odds}."
    if result.adaptation and result.recommended != result.winner:
        return f"On the corpus alone, {result.winner} has a clear lead: its {odds}."
    return f"A clear lead: its {odds}."


def why_recommended(result: Result) -> str | None:
    """None unless it is another than the winner."""
    if result.winner is None or result.recommended in (None, result.winner):
        return None
    if result.adaptation:
        return why_not_the_winner(result, result.adaptation)
    own, winners = result[str(result.recommended)].deployment, result[result.winner].deployment
    assert own and winners
    if winners.export == "yoto" != own.export:
        reason = "exports without yoto"
    elif own.tokens_per_example < winners.tokens_per_example:
        reason = f"takes {own.tokens_per_example:.1f} tokens an example, not {winners.tokens_per_example:.1f}"
    elif own.vocabulary < winners.vocabulary:
        reason = f"has a vocabulary of {own.vocabulary:,}, not {winners.vocabulary:,}"
    else:
        reason = "needs no code around its tokenizer"
    return f"{result.recommended} is recommended: it is within {result.margin:.3g} of the winner, and {reason}."


def _needs_yoto(result: Result) -> str | None:
    forms = {entry.name: entry.deployment.export for entry in result.ranking if entry.deployment}
    if forms.get(result.recommended or "") != "yoto":
        return None
    said = f"Only yoto can load an export of {result.recommended}."
    if other := next((name for name, form in forms.items() if form != "yoto"), None):
        said += f" The first that transformers can load is {other}, in place {result.order.index(other) + 1}."
    return said


def _of_the_ladder(result: Result, found: AtTarget) -> list[str]:
    largest = found.sizes[-1]
    trained = " and ".join(size.model for size in found.sizes)
    times = found.behind[result.ranking[0].name].parameters / largest.parameters
    lines = [
        f"Models were trained at {trained}. Scores are those of {largest.model}, and chances are for {found.target}."
    ]
    if times >= _EXTRAPOLATED:
        lines[0] += f" That has {times:,.0f} times the parameters, so the verdict is a forecast."
    if result.tied_with and not is_settled(result):
        sizes = f"Vocabularies from {found.least_vocabulary:,} to {found.most_vocabulary:,} cannot be told apart there."
        most = max((entry.deployment.vocabulary for entry in result.ranking if entry.deployment), default=0)
        if found.most_vocabulary == most and not beyond_the_edge(result):
            sizes += " The field has no larger one, and the best may be larger."
        lines.append(sizes if found.least_vocabulary < found.most_vocabulary else "")
    if narrowing := found.narrowing:
        run = f"A run up to {narrowing.model}, for {flops(narrowing.flops)},"
        if ruled_out := [name for name in result.tied_with if name not in narrowing.left]:
            lines.append(f"{run} should rule out {listed(ruled_out)}.")
        else:
            lines.append(f"{run} would narrow the intervals, but may rule none of them out.")
    return lines


def _at_the_edge(result: Result) -> str | None:
    if not (wider := beyond_the_edge(result)):
        return None
    end = "largest" if wider.is_upwards else "smallest"
    return f"{result.winner} has the {end} vocabulary of the field, so the best may lie beyond it."


def _basis(result: Result) -> list[str]:
    """What an unsettled verdict lacks."""
    winner = result.ranking[0].alone
    if result.at_target:
        return _of_the_ladder(result, result.at_target)
    if result.verdict == "shortlist" and winner:
        unfinished = [each for each in result.ranking if each.forecast and each.forecast.chance_best >= _WORTH_NAMING]
        if unmet := result.tied_with or [each.name for each in unfinished]:
            return [f"It has not met all who might beat it: {listed(unmet)}."]
        return ["No one rival is likely to match it, but the models so far are too few for a lead."]
    if result.verdict == "shortlist":
        return ["A shared model cannot settle the top: a winner takes models trained alone, with several seeds."]
    if winner is None:
        shared = " and from the shared model alone" if result.kind == "run" else ""
        return [f"This verdict is from an earlier yoto{shared}."]
    if result.outlook and is_out_of_reach(result):
        more = "More rows in the probe" if "probe" in result.problems else "A larger validation set"
        return [f"Even {result.outlook.models} more models would hardly settle it. {more} might."]
    if outlook := result.outlook:
        return [f"{outlook.models} more models would settle it with a chance of about {chance(outlook.chance)}."]
    return []


def _saturated(result: Result) -> str | None:
    if not (found := result.saturation):
        return None
    return (
        f"The task is saturated: {len(found.solved)} candidates solve it, so it is too easy to tell them apart. "
        f"To make it harder: --set {found.harder}"
    )


def why_wide(entry: Entry, result: Result) -> str | None:
    """The cause of a wide interval, in words that go on from "is wide because"."""
    own = result.estimate(entry)
    if result.margin is None or own.low is None or own.high is None or own.high - own.low <= _WIDE * result.margin:
        return None
    if own.evidence == "forecast":
        return "no model of it was trained to the end"
    seeds = entry.alone.seed_scores if entry.alone else []
    if len(seeds) == 1:
        return "it has one seed, and another seed could score quite differently"
    if seeds and max(seeds) - min(seeds) > (own.high - own.low) / 3:
        return f"its seeds disagree, from {number(min(seeds))} to {number(max(seeds))}"
    if rows := result.problems.get("probe"):
        return f"it rests on {len(seeds or result.seeds)} seeds and {rows:,} rows of the probe"
    scored = f"{result.problems['validation']:,}" if result.problems else "few"
    return f"it rests on {len(seeds or result.seeds)} seeds and {scored} validation {result.unit}"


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


def _against_the_baseline(result: Result) -> str | None:
    if lead := result.lead_over_baseline:
        return (
            f"The winner's lead over the baseline is {number(lead.lead)} (95% interval {number(lead.low)} to "
            f"{number(lead.high)})."
        )
    if result.baseline == result.winner and len(result.ranking) > 1:
        return "The baseline is first: no candidate beat it."
    return None


def explanations(result: Result) -> list[str]:
    """What a reader needs beside the headline and the job's notes, so as not to be misled."""
    if result.winner is None:
        guess = "" if result.trivial_score is None else f", as a guess scores {number(result.trivial_score)}"
        return [f"This order is noise{guess}. Train for more steps, or on more data."]
    lines = [*_basis(result), why_recommended(result), _of_verified_winner(result), _saturated(result)]
    if result.adaptation:
        lines += trade_off_lines(result, result.adaptation)
    lines.append(_at_the_edge(result))
    lines += [*probe_lines(result, number), _against_the_baseline(result), _needs_yoto(result)]
    if cause := why_wide(result[result.winner], result):
        lines.append(f"The winner's interval is wide because {cause}.")
    ahead: dict[str, list[str]] = {}
    for group, name in result.group_winners.items():
        ahead.setdefault(name, []).append(group)
    for name, groups in ahead.items():
        which = "group" if len(groups) == 1 else "groups"
        lines.append(f"In the {which} {listed(groups)}, {name} is ahead of {result.winner}.")
    return [line for line in lines if line]
