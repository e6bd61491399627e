"""From the outcomes of trials to a result: of one trial, of the screen, and of the models alone."""

from collections.abc import Mapping, Sequence

from attrs import evolve

from yoto_core.config.backbones import takes_shape
from yoto_core.config.ladder import size_name
from yoto_core.data.intrinsic import target_in_words
from yoto_core.data.learning import has_learned
from yoto_core.data.study import Study
from yoto_core.data.subsets import as_scored_in
from yoto_core.interfaces.searcher import Curve
from yoto_core.outcome import TrialOutcome
from yoto_core.result import Alone, Entry, Flops, Lead, Result, Stage, Status
from yoto_core.selection.ranking import group_winners, mean_entry, screen_order, seed_table, standing
from yoto_core.selection.search import Field
from yoto_core.selection.verdict import Judgement, margin_for
from yoto_core.statistics import Scores, mean_interval, measurably_ahead

LEARNED_LITTLE = "The screen learned little, so its order is by the likelihood of the answers."
_SHORTLIST = 3


def total_flops(outcomes: Sequence[TrialOutcome]) -> Flops:
    return sum((each.flops for each in outcomes), Flops())


def learned_in(study: Study, outcome: TrialOutcome) -> bool:
    """Whether any candidate that lasted to its end did."""
    survivors = [name for name, each in outcome.candidates.items() if each.status is Status.ACTIVE]
    return any(has_learned(study, outcome.scores[name][0]) for name in survivors)


def has_sizes(study: Study) -> bool:
    """Whether the answer is known to move with the size of the model: on a corpus, and from scratch."""
    return study.objective.has_target_costs and takes_shape(study.config.to_dict())


def unjudged(study: Study, outcomes: Sequence[TrialOutcome], ranking: list[Entry], seeds: list[int]) -> Result:
    """A result of these trials that has no verdict yet."""
    metric, trials = study.metric, [each.trial for each in outcomes]
    deciding = [trial for trial in trials if trial.alone == trials[0].alone]
    return Result(
        metric=metric.name,
        metric_label=metric.label,
        higher_is_better=metric.higher_is_better,
        ranking=ranking,
        target=target_in_words(study.config) if study.objective.has_target_costs else None,
        model=size_name(study.config.model) if has_sizes(study) else None,
        flops=total_flops(outcomes),
        total_flops=total_flops(outcomes),
        seeds=seeds,
        steps=trials[0].steps,
        trials=trials,
        trivial_score=study.validation.mean(study.trivial_scores),
        baseline=study.config.baseline or None,
        directions={each.name: each.higher_is_better for each in [*study.dataset.metrics, metric]},
        notes=[*study.dataset.notes, *study.warnings(deciding)],
    )


def trial_result(study: Study, outcome: TrialOutcome) -> Result:
    """What a trial's own folder holds."""
    trial = outcome.trial
    outcome = evolve(outcome, trial=evolve(trial, folder="."))
    if not trial.alone:
        return evolve(screen_result(study, [outcome]), trials=[trial])
    (name,) = trial.tokenizers
    result = evolve(unjudged(study, [outcome], [mean_entry(study, name, [outcome])], [trial.seed]), trials=[trial])
    return evolve(result, verdict="lead", winner=name) if learned_in(study, outcome) else result


def screen_result(study: Study, screens: Sequence[TrialOutcome]) -> Result:
    """Scores that date from different cuts do not compare, so seeds are merged by their places."""
    scored, names = as_scored_in(screens[0].trial, study), screens[0].trial.tokenizers
    learned = [learned_in(scored, each) for each in screens]
    orders = [
        [own.name for own in screen_order(study.metric, [each.candidates[name] for name in names], has)]
        for each, has in zip(screens, learned)
    ]
    firsts = [order[0] for order in orders]
    entries = [evolve(mean_entry(scored, name, screens), wins=firsts.count(name)) for name in names]
    places = {name: sum(order.index(name) for order in orders) for name in names}
    entries.sort(key=lambda entry: (entry.score is None, places[entry.name], standing(study.metric, entry)))
    result = unjudged(study, screens, entries, [each.trial.seed for each in screens])
    if not all(learned):
        result.notes.append(LEARNED_LITTLE)
    return _shortlisted(scored, result, {name: seed_table(name, screens, scored.trivial_scores) for name in names})


def _shortlisted(study: Study, result: Result, scores: Mapping[str, Scores]) -> Result:
    """A screen's verdict. Scores from a cut are older than the first's, so no test can rule on those."""
    metric, config, first = study.metric, study.config, result.ranking[0]
    stages = {"screen": Stage(result.total_flops, len(result.seeds)), "finals": Stage(Flops(), 0)}
    result = evolve(result, screen_order=result.order, stages=stages)
    if first.score is None:
        return result
    scored = [entry.name for entry in result.ranking if entry.score is not None]
    peers = [name for name in scored if result[name].scored_at == first.scored_at]
    units = {name: metric.sign * study.validation.by_unit(scores[name]) for name in peers}
    might_win = {name for name in peers if not measurably_ahead(units[first.name], units[name])}
    might_win.update(scored[:_SHORTLIST])
    lead = None
    if config.baseline in peers[1:]:
        lead = Lead(config.baseline, *mean_interval(units[first.name] - units[config.baseline]))
    margin = margin_for(metric, config.verdict, first.score - metric.perfect)
    result = evolve(
        result,
        verdict="shortlist",
        winner=first.name,
        tied_with=[name for name in scored[1:] if name in might_win],
        group_winners=group_winners(study, {name: scores[name] for name in peers}, margin, config.verdict.confidence),
        lead_over_baseline=lead,
    )
    if config.baseline not in scored:
        return result
    return _against_the_untouched(study, result, result[config.baseline])


def _against_the_untouched(study: Study, result: Result, baseline: Entry) -> Result:
    """Where fine-tuning made the baseline worse, a lead counts only from the score that it began with."""
    before, after, sign = baseline.untrained_score, baseline.score, study.metric.sign
    if before is None or after is None or (lost := sign * (before - after)) <= 0:
        return result
    worse = f"Fine-tuning made the baseline worse, from {before:.4g} to {after:.4g}"
    lead = result.lead_over_baseline
    if lead and lead.low > lost:
        lead = Lead(lead.baseline, lead.lead - lost, lead.low - lost, lead.high - lost)
        return evolve(
            result, lead_over_baseline=lead, notes=[*result.notes, f"{worse}. The lead is over the first figure."]
        )
    note = (
        f"{worse}, and no candidate is clearly better than the model as it came. Try a lower train.rate, or more data."
    )
    result = evolve(result, lead_over_baseline=None, notes=[*result.notes, note])
    if result.winner == baseline.name:
        return result
    tied_with = list(dict.fromkeys([*result.tied_with, baseline.name]))
    if result.verdict != "lead":
        return evolve(result, tied_with=tied_with)
    # With no margin, this is a tie that is not settled.
    return evolve(result, verdict="tie", tied_with=tied_with, margin=None)


class AloneResults:
    """The candidates whose models alone have ended, best first. `judgement` is None if none of them learned.

    With a `field` and its `curves`, they are also held against the forecasts of its other entrants.
    """

    def __init__(
        self, study: Study, outcomes: Sequence[TrialOutcome], field: Field | None = None, curves: Sequence[Curve] = ()
    ) -> None:
        self._study = study
        by_name: dict[str, list[TrialOutcome]] = {}
        for each in outcomes:
            if each.has_ended:
                by_name.setdefault(each.trial.tokenizers[0], []).append(each)
        entries = [mean_entry(study, name, own) for name, own in by_name.items()]
        self._entries = sorted(entries, key=lambda entry: standing(study.metric, entry))
        scored = [entry.name for entry in self._entries if entry.score is not None]
        self._scores = {name: seed_table(name, by_name[name], study.trivial_scores) for name in scored}
        units = {name: study.validation.by_unit(own) for name, own in self._scores.items()}
        # The judgement whether or not anything was learned, and each entrant's draws.
        self.standing, self.losses = None, dict[str, Scores]()
        if field:
            self.standing, self.losses = field.assess(curves, units)
        elif units:
            self.standing = Judgement(study.metric, study.config.verdict, units)
        learned = any(learned_in(study, each) for name in scored for each in by_name[name])
        self.judgement = self.standing if learned else None

    def entries(self) -> list[Entry]:
        return [evolve(entry, alone=self._alone(entry)) for entry in self._entries]

    def _alone(self, entry: Entry) -> Alone | None:
        if entry.score is None or self.standing is None:
            return None
        _, low, high = self.standing.posterior.estimate(entry.name)
        return Alone(
            entry.score,
            low,
            high,
            [score for score in entry.seed_scores if score is not None],
            self.standing.chance_best[entry.name],
            entry.metrics,
            entry.test_metrics or {},
            entry.groups,
        )

    def judged(self, result: Result) -> Result:
        """`result` with their verdict."""
        config, judgement = self._study.config, self.judgement
        if judgement is None:
            return result
        lead = None
        if config.baseline in judgement.rivals:
            lead = Lead(config.baseline, *judgement.posterior.lead(judgement.winner, config.baseline))
        diverged = [
            f"{entry.seed_scores.count(None)} of the {len(entry.seed_scores)} seeds of {entry.name} failed. Each such "
            "seed counts as a guess with no model."
            for entry in self._entries
            if entry.score is not None and None in entry.seed_scores
        ]
        result = evolve(
            result,
            verdict=judgement.verdict,
            winner=judgement.winner,
            tied_with=judgement.tied_with,
            margin=judgement.margin,
            outlook=judgement.outlook(),
            group_winners=group_winners(self._study, self._scores, judgement.margin, config.verdict.confidence),
            lead_over_baseline=lead,
            notes=[*result.notes, *diverged],
        )
        baseline = next((entry for entry in self._entries if entry.name == config.baseline), None)
        return _against_the_untouched(self._study, result, baseline) if baseline else result
