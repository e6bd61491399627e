"""How a verdict is said: in the terminal, the report and a notebook alike."""

from yoto_core.present.probes import probe_lines, shows_nothing
from yoto_core.present.questions import beyond_the_edge
from yoto_core.present.trade_offs import trade_off_lines, why_not_the_winner
from yoto_core.present.words import chance, counted, flops, lead_with_interval, listed, number
from yoto_core.results.entries import Entry
from yoto_core.results.findings import GOOD_ENOUGH, Findings
from yoto_core.results.sizes import AtTarget

_WORTH_NAMING = 0.1
# An interval is called wide if it spans this many margins.
_WIDE = 5
# The least chance of settling a tie for which more models are advised.
_WORTH_TRYING = 0.25
# From this many times the largest size trained, a target is called a forecast.
_EXTRAPOLATED = 1.5
_DID_NOT_IMPROVE = "Training did not clearly improve on the model as it came. Try a lower train.rate, or more data."


def _is_settled_tie(result: Findings) -> bool:
    """No more models are needed, since the gap is too small to matter."""
    return result.verdict == "tie" and result.is_settled


def _is_choice_settled(result: Findings) -> bool:
    """Whether the verdict's claim holds for what is recommended, which need not be the winner."""
    if result.recommended == result.winner or not result.is_settled:
        return result.is_settled
    choice = result[result.recommended].alone if result.recommended else result.untouched
    # Before format 4 only the winner was tested.
    return choice is not None and (choice.chance_good_enough or 0) >= GOOD_ENOUGH


def is_out_of_reach(result: Findings) -> bool:
    """An open tie that more models are unlikely to settle."""
    return result.outlook is not None and result.outlook.chance < _WORTH_TRYING


def _field(result: Findings) -> int:
    """How many candidates the winner was held against, itself included."""
    return sum(bool(entry.alone or entry.forecast) for entry in result.ranking)


def _where(result: Findings) -> str:
    """The size of model that the verdict is about, as it follows a name."""
    if result.at_target:
        return f" at {result.at_target.target}"
    return f" in a {result.model} model" if result.model else ""


def headline(result: Findings) -> str:
    if result.winner is None:
        return "Nothing was learned well enough to rank"
    winner = result.winner + _where(result)
    if result.verdict == "shortlist" and result.ranking[0].alone:
        return f"Winner so far: {winner}"
    if result.verdict == "shortlist":
        return f"Shortlist: {listed([result.winner, *result.tied_with])}{_where(result)}"
    if result.verdict == "lead":
        return f"Winner: {winner}"
    if _is_settled_tie(result):
        return f"Winner: {winner}, but its gap to {listed(result.tied_with)} is too small to matter"
    return f"Winner: {winner}, but it cannot be told apart from {listed(result.tied_with)}"


def what_to_use(result: Findings) -> str:
    if result.recommended is None and not result.keeps_the_model:
        return "Use none yet"
    advice = "Keep the model as it is" if result.keeps_the_model else f"Use {result.recommended}{_where(result)}"
    is_final = _is_choice_settled(result) and (result.keeps_the_model or not beyond_the_edge(result))
    return advice if is_final else f"{advice}, for now"


def certainty(result: Findings) -> str:
    """How sure the verdict is, in a line."""
    if nothing := shows_nothing(result):
        return nothing
    if result.keeps_the_model and result.untouched:
        state = "Settled" if _is_choice_settled(result) else "Not settled"
        return f"{state}: no candidate clearly gains on the untouched model's {number(result.untouched.score)}."
    if result.winner is None or has_nothing_to_learn(result):
        return "No candidate is clearly better than the naive baseline."
    if (winner := result[result.winner].alone) is None:
        return "Not settled: no candidate was trained alone to the end." if result.stages else "Not confirmed."
    if _field(result) == 1:
        return "Untested: no other candidate has a score alone."
    if (result.is_settled or result.verdict == "lead") and (wider := beyond_the_edge(result)):
        other = "larger" if wider.is_upwards else "smaller"
        return f"Not settled: {result.winner} is the best of this field only, and a {other} vocabulary may be better."
    odds = f"chance of being the best of the {_field(result)} is {chance(winner.chance_best)}"
    if _is_settled_tie(result):
        named = result.recommended if _is_choice_settled(result) else result.winner
        equal = f"the best {len(result.tied_with) + 1} are about equal"
        return f"Settled: {equal}, and none is likely to beat {named} by over {result.margin:.3g}."
    if result.verdict != "lead":
        return f"Not settled: the winner's {odds}."
    if result.recommended != result.winner:
        return f"On the corpus alone, {result.winner} has a clear lead: its {odds}."
    return f"A clear lead: its {odds}."


def why_recommended(result: Findings) -> str | None:
    """None unless it is another than the winner."""
    if result.winner is None or result.recommended in (None, result.winner):
        return None
    if result.adaptation:
        return why_not_the_winner(result, result.adaptation)
    choice, winner = result[str(result.recommended)].deployment, result[result.winner].deployment
    assert choice and winner
    if winner.export == "yoto" and choice.export != "yoto":
        reason = "exports without yoto"
    elif choice.tokens_per_example < winner.tokens_per_example:
        reason = f"takes {choice.tokens_per_example:.1f} tokens an example, not {winner.tokens_per_example:.1f}"
    elif choice.vocabulary < winner.vocabulary:
        reason = f"has a vocabulary of {choice.vocabulary:,}, not {winner.vocabulary:,}"
    else:
        reason = "needs no code around its tokenizer"
    return f"{result.recommended} is recommended: it is within {result.margin:.3g} of the winner, and {reason}."


def why_not_to_export(result: Findings) -> str | None:
    """For one who takes the first of the ranking, where the result recommends none."""
    if result.recommended is not None:
        return None
    if not result.keeps_the_model:
        return "Not recommended: no candidate learned enough to be chosen. This is only the first of the ranking."
    said = "Not recommended: the run advises keeping the model as it came, and this is a fine-tuned one."
    trade_off = result.ranking[0].trade_off
    if trade_off and trade_off.lost and trade_off.lost > 0:
        said += f" It is {trade_off.lost:.1%} worse on the keep text."
    return said


def _needs_yoto(result: Findings) -> str | None:
    forms = {entry.name: entry.deployment.export for entry in result.ranking if entry.deployment}
    if forms.get(result.recommended or "") != "yoto":
        return None
    said = f"Only yoto can load an export of {result.recommended}."
    if other := next((name for name, form in forms.items() if form != "yoto"), None):
        said += f" The first that transformers can load is {other}, in place {result.order.index(other) + 1}."
    return said


def _of_the_ladder(result: Findings, found: AtTarget) -> list[str]:
    largest = found.sizes[-1]
    trained = " and ".join(size.model for size in found.sizes)
    times = found.behind[result.ranking[0].name].parameters / largest.parameters
    lines = [f"Models were trained at {trained}, and the verdict is for {found.target}."]
    if times >= _EXTRAPOLATED:
        lines[0] += f" That has {times:,.0f} times the parameters, so it is a forecast."
    most = max((entry.deployment.vocabulary for entry in result.ranking if entry.deployment), default=0)
    if not result.is_settled:
        sizes = f"Vocabularies from {found.least_vocabulary:,} to {found.most_vocabulary:,} cannot be told apart there."
        if found.most_vocabulary == most and not beyond_the_edge(result):
            sizes += " The field has no larger one, and the best may be larger."
        lines.append(sizes if found.least_vocabulary < found.most_vocabulary else "")
    if published := found.published_vocabularies:
        lines.append(_of_the_law(published, found.target, most))
    narrowing = found.narrowing
    if narrowing and (ruled_out := [name for name in result.tied_with if name not in narrowing.left]):
        share = f" ({chance(narrowing.flops / found.flops)} of the target's)" if found.flops else ""
        cost = flops(narrowing.flops) + share
        lines.append(f"A run up to {narrowing.model}, for {cost}, should rule out {listed(ruled_out)}.")
    elif result.tied_with and not result.is_settled and found.flops:
        # A result with no cost of its target was not searched for such a run.
        lines.append("No larger run for a tenth of the target's FLOPs is likely to rule a rival out.")
    return lines


def _of_the_law(vocabularies: list[int], target: str, fields_largest: int) -> str:
    low, high = (f"{float(f'{size:.2g}'):,.0f}" for size in (min(vocabularies), max(vocabularies)))
    beyond = ", beyond this field" if min(vocabularies) > fields_largest else ""
    return f"For English at {target}, a published law (Tao et al. 2024) gives about {low} to {high} tokens{beyond}."


def _at_the_edge(result: Findings) -> str | None:
    if not (wider := beyond_the_edge(result)):
        return None
    end = "largest" if wider.is_upwards else "smallest"
    return f"{result.winner} has the {end} vocabulary of the field, so the best may lie beyond it."


def _basis(result: Findings) -> list[str]:
    """What an unsettled verdict lacks."""
    winner = result.ranking[0].alone
    if result.keeps_the_model:
        return [_DID_NOT_IMPROVE]
    if result.at_target:
        return _of_the_ladder(result, result.at_target)
    if result.verdict == "shortlist" and winner:
        rivals = [entry for entry in result.ranking[1:] if entry.score is not None]
        unfinished = [entry.name for entry in rivals if entry.forecast and entry.forecast.chance_best >= _WORTH_NAMING]
        if unmet := result.tied_with or unfinished or [entry.name for entry in rivals[:1] if entry.forecast]:
            return [f"Some that might beat it were not trained to the end: {listed(unmet)}."]
        return ["No one rival is likely to match it, but the models so far are too few for a lead."] if rivals else []
    if result.verdict == "shortlist":
        return ["A shared model cannot settle the top: a winner takes models trained alone, with several seeds."]
    if winner is None:
        shared = " and from the shared model alone" if result.kind == "run" else ""
        return [f"This verdict is from an earlier yoto{shared}."]
    if result.outlook and is_out_of_reach(result):
        more = "More rows in the probe" if "probe" in result.problems else "A larger validation set"
        return [f"Even {counted(result.outlook.models, 'more model')} would hardly settle it. {more} might."]
    if outlook := result.outlook:
        models = counted(outlook.models, "more model")
        return [f"{models} would settle it with a chance of about {chance(outlook.chance)}."]
    return []


def _what_a_lead_needs(result: Findings) -> str | None:
    """Of an open verdict. At a target, the distance is what it lacks."""
    has_rival = any(entry.alone or entry.forecast for entry in result.ranking[1:])
    if result.is_settled or result.keeps_the_model or result.at_target or not has_rival:
        return None
    needs, said = result.lead_needs, []
    if needs.chance:
        said.append(f"a chance of {100 * needs.chance:g}%")
    if needs.gap:
        said.append(f"a gap of over {needs.gap:.3g}")
    if needs.finished_rival:
        said.append(f"a finished model of {needs.finished_rival}")
    if needs.second_seed:
        said.append("a second seed of the winner, since one may be lucky")
    if len(said) > 2:
        said = [", ".join(said[:-1]), said[-1]]
    return f"A clear lead needs {' and '.join(said)}." if said else None


def _saturated(result: Findings) -> str | None:
    if not (found := result.saturation):
        return None
    return (
        f"The task is saturated: {len(found.solved)} candidates solve it, so it is too easy to tell them apart. "
        f"To make it harder: --set {found.harder}"
    )


def why_wide(entry: Entry, result: Findings) -> str | None:
    """The cause of a wide interval, in words that go on from "is wide because"."""
    estimate = result.estimate(entry)
    width = 0.0 if estimate.low is None or estimate.high is None else estimate.high - estimate.low
    if result.margin is None or width <= _WIDE * result.margin:
        return None
    if estimate.evidence == "forecast":
        return "no model of it was trained to the end"
    seeds = entry.alone.seed_scores if entry.alone else []
    if len(seeds) == 1:
        return "it has one seed, and another seed could score quite differently"
    if seeds and max(seeds) - min(seeds) > width / 3:
        return f"its seeds disagree, from {number(min(seeds))} to {number(max(seeds))}"
    trained = counted(len(seeds or result.seeds), "seed")
    if rows := result.problems.get("probe"):
        return f"it rests on {trained} and {rows:,} rows of the probe"
    scored = f"{result.problems['validation']:,}" if result.problems else "few"
    return f"it rests on {trained} and {scored} validation {result.unit}"


def _of_verified_winner(result: Findings) -> str | None:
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
        confirmed = f"This verification confirms the run's winner{_where(result)}."
        if result.model and result.target:
            return f"{confirmed} It does not test the run's forecast for {result.target.partition(' (')[0]}."
        return confirmed
    if _is_settled_tie(result):
        return "The run's winner is as good as any here, but has no lead."
    return "The run's winner is first here too, but the tie is open, so that is no confirmation."


def _against_the_baseline(result: Findings) -> str | None:
    if lead := result.lead_over_baseline:
        return f"The winner's lead over the baseline is {lead_with_interval(lead)}."
    if result.baseline == result.winner and len(result.ranking) > 1:
        if result.ranking[0].alone and not any(entry.alone for entry in result.ranking[1:]):
            return "The baseline is first, but no other candidate was trained to its end."
        return "The baseline is first: no candidate beat it."
    return None


def has_nothing_to_learn(result: Findings) -> bool:
    """The naive baseline is perfect."""
    return result.trivial_score == (1 if result.higher_is_better else 0)


def explanations(result: Findings) -> list[str]:
    """What a reader needs beside the headline and the job's notes, so as not to be misled."""
    if has_nothing_to_learn(result):
        return ["One constant answer is right on every problem, so this data cannot tell tokenizers apart."]
    if result.winner is None:
        if result.keeps_the_model:
            return [_DID_NOT_IMPROVE]
        if shows_nothing(result):
            advice = "So this order need not be that of pretrained models. Train for more steps, or on more data."
            return [advice, *probe_lines(result)]
        naive = "" if result.trivial_score is None else f", as the naive baseline scores {number(result.trivial_score)}"
        return [f"This order is noise{naive}. Train for more steps, or on more data."]
    lines = [*_basis(result), _what_a_lead_needs(result)]
    lines += [why_recommended(result), _of_verified_winner(result), _saturated(result)]
    if result.adaptation:
        lines += trade_off_lines(result, result.adaptation)
    lines.append(_at_the_edge(result))
    lines += [*probe_lines(result), _against_the_baseline(result), _needs_yoto(result)]
    if cause := why_wide(result[result.winner], result):
        lines.append(f"The winner's interval is wide because {cause}.")
    ahead: dict[str, list[str]] = {}
    for group, name in result.group_winners.items():
        ahead.setdefault(name, []).append(group)
    for name, groups in ahead.items():
        which = "group" if len(groups) == 1 else "groups"
        lines.append(f"In the {which} {listed(groups)}, {name} is ahead of {result.winner}.")
    return [line for line in lines if line]


def cost(result: Findings) -> str:
    scope = "over all seeds" if len(result.seeds) > 1 else "in all"
    if result.kind == "verify":
        scope = "with the run that it verifies"
    elif result.finals:
        scope = f"for the screen and {counted(result.finals, 'model')} alone"
        if stopped := sum(trial.stop_at is not None for trial in result.trials):
            scope += f", {stopped} stopped early"
    return f"{flops(result.total_flops.total)} {scope}"
