"""From finished trials to a result: of one trial, of the screen, and of the models alone."""

from collections.abc import Mapping, Sequence

from attrs import evolve

from yoto_core.data.intrinsic import target_in_words
from yoto_core.data.study import Study
from yoto_core.result import Alone, Entry, Flops, Lead, Result, Stage, Status, Trial
from yoto_core.selection.finals import Field
from yoto_core.selection.ranking import TrialResult, group_winners, mean_entry, screen_order, seed_table, standing
from yoto_core.selection.verdict import Judgement, margin_for
from yoto_core.statistics import Scores, mean_interval, measurably_ahead

LEARNED_LITTLE = "The screen learned little, so its order is by the likelihood of the answers."


def total_flops(results: Sequence[TrialResult]) -> Flops:
    return sum((each.result.flops for each in results), Flops())


def field_of(study: Study, screen: Result) -> Field:
    order = [entry.name for entry in screen.ranking if entry.score is not None]
    added = [name for name in study.config.tokenizers if name not in screen.order]
    return field_in_order(study, order, added)


def field_in_order(study: Study, order: Sequence[str], added: Sequence[str] = ()) -> Field:
    tokens = {name: frozenset(study.tokenizers[name].tokens()) for name in order}
    sizes, required = {name: len(own) for name, own in tokens.items()}, [*filter(None, [study.config.baseline]), *added]
    return Field(order, sizes, required, tokens if study.config.model.shared_tokens else {})


def trial_result(
    study: Study,
    trial: Trial,
    entries: Sequence[Entry],
    scores: Mapping[str, Scores],
    flops: Flops,
    trivial_score: float | None,
    learned: bool,
    notes: Sequence[str],
) -> Result:
    metric, own = study.metric, "." if trial.keeps_model else None
    entries = [
        entry
        if entry.score is None
        else evolve(entry, model_folder=own, text=study.objective.figures(study, entry.name))
        for entry in entries
    ]
    result = Result(
        metric=metric.name,
        metric_label=metric.label,
        higher_is_better=metric.higher_is_better,
        ranking=screen_order(metric, entries, learned),
        target=target_in_words(study.config) if study.objective.has_target_costs else None,
        flops=flops,
        total_flops=flops,
        seeds=[trial.seed],
        steps=trial.steps,
        trials=[trial],
        trivial_score=trivial_score,
        baseline=study.config.baseline or None,
        directions={each.name: each.higher_is_better for each in study.dataset.metrics},
        notes=[*study.dataset.notes, *notes, *[LEARNED_LITTLE] * (not learned and not trial.alone)],
    )
    if trial.alone:
        return evolve(result, verdict="lead", winner=entries[0].name) if learned else result
    return _shortlisted(study, result, scores)


def _shortlisted(study: Study, result: Result, scores: Mapping[str, Scores]) -> Result:
    """A screen's verdict. Scores from a cut are older than the first's, so no test can rule on those."""
    metric, config, (first, *rest) = study.metric, study.config, result.ranking
    stages = {"screen": Stage(result.total_flops, len(result.seeds)), "finals": Stage(Flops(), 0)}
    result = evolve(result, screen_order=result.order, stages=stages)
    if first.score is None:
        return evolve(result, verdict="nothing_learned", winner=None, tied_with=[])
    peers = [entry.name for entry in result.ranking if entry.score is not None and entry.scored_at == first.scored_at]
    units = {name: metric.sign * study.validation.by_unit(scores[name]) for name in peers}
    close = {name for name in peers if not measurably_ahead(units[first.name], units[name])}
    might_win = close.union(field_of(study, result).shortlist())
    lead = None
    if config.baseline in peers[1:]:
        lead = Lead(config.baseline, *mean_interval(units[first.name] - units[config.baseline]))
    margin = margin_for(metric, config.verdict, first.score - metric.perfect)
    return evolve(
        result,
        verdict="shortlist",
        winner=first.name,
        tied_with=[entry.name for entry in rest if entry.name in might_win],
        group_winners=group_winners(study, {name: scores[name] for name in peers}, margin, config.verdict.confidence),
        lead_over_baseline=lead,
    )


def merged(results: Sequence[TrialResult], ranking: list[Entry], seeds: list[int]) -> Result:
    """What these trials have in common, with no verdict."""
    return evolve(
        next((each.result for each in results if each.result.trivial_score is not None), results[0].result),
        verdict="nothing_learned",
        winner=None,
        tied_with=[],
        group_winners={},
        lead_over_baseline=None,
        ranking=ranking,
        flops=total_flops(results),
        total_flops=total_flops(results),
        seeds=seeds,
        trials=[each.trial for each in results],
        notes=list(dict.fromkeys(note for each in results for note in each.result.notes)),
    )


def screen_result(study: Study, screens: Sequence[TrialResult]) -> Result:
    """Scores that date from different cuts do not compare, so seeds are merged by their places."""
    names, firsts = screens[0].trial.tokenizers, [each.result.order[0] for each in screens]
    entries = [evolve(mean_entry(study, name, screens), wins=firsts.count(name)) for name in names]
    places = {name: sum(each.result.order.index(name) for each in screens) for name in names}
    entries.sort(key=lambda entry: (entry.score is None, places[entry.name], standing(study.metric, entry)))
    result = merged(screens, entries, [each.trial.seed for each in screens])
    return _shortlisted(study, result, {name: seed_table(name, screens) for name in names})


class AloneResults:
    """The candidates that were trained alone, best first. `judgement` is None if none of them learned."""

    def __init__(self, study: Study, results: Sequence[TrialResult]) -> None:
        self._study = study
        self.by_name: dict[str, list[TrialResult]] = {}
        for each in results:
            self.by_name.setdefault(each.trial.tokenizers[0], []).append(each)
        entries = [mean_entry(study, name, own) for name, own in self.by_name.items()]
        self._entries = sorted(entries, key=lambda entry: standing(study.metric, entry))
        scored = [entry.name for entry in self._entries if entry.status is not Status.FAILED]
        self._scores = {name: seed_table(name, results) for name in scored}
        units = {name: study.validation.by_unit(own) for name, own in self._scores.items()}
        self._judgement = Judgement(study.metric, study.config.verdict, units) if units else None
        learned = any(each.result.winner for name in scored for each in self.by_name[name])
        self.judgement = self._judgement if learned else None

    @property
    def seeds(self) -> dict[str, int]:
        return {name: len(own) for name, own in self.by_name.items()}

    def entries(self) -> list[Entry]:
        return [evolve(entry, alone=self._alone(entry)) for entry in self._entries]

    def _alone(self, entry: Entry) -> Alone | None:
        if entry.score is None or self._judgement is None:
            return None
        return Alone(
            entry.score,
            *self._judgement.posterior.interval(entry.name),
            [score for score in entry.seed_scores if score is not None],
            self._judgement.chance_best[entry.name],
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
        return evolve(
            result,
            verdict="lead" if judgement.is_lead else "tie",
            winner=judgement.winner,
            tied_with=judgement.tied_with,
            margin=judgement.margin,
            outlook=judgement.outlook(),
            group_winners=group_winners(self._study, self._scores, judgement.margin, config.verdict.confidence),
            lead_over_baseline=lead,
        )
