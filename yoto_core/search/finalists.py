"""The candidates whose models alone have ended, and how a verdict on them goes into a result."""

from collections.abc import Sequence

from attrs import evolve

from yoto_core.data.study import Study, has_learned
from yoto_core.present.result import Result
from yoto_core.results.entries import Alone, Entry, Lead
from yoto_core.results.findings import UNTOUCHED, Untouched
from yoto_core.results.sizes import Question
from yoto_core.results.trials import Role
from yoto_core.search.questions import questions_of
from yoto_core.search.ranking import group_winners, mean_entry, seed_table, standing
from yoto_core.search.side_scores import fails_controls
from yoto_core.search.unjudged import has_sizes, untouched_score
from yoto_core.stats.posterior import Posterior
from yoto_core.stats.verdict import Verdict, verdict_on_seeds
from yoto_core.store.outcome import TrialOutcome


class Finalists:
    """Of the outcomes in one `role`. A model that failed counts in any.

    Attributes:
        entries: best first, with those that failed last.
        units: for each that has a score, best first, its scores as [seeds, independent parts of the validation set].
        untouched: the score of a pretrained model before any training, with its own tokenizer.
    """

    def __init__(self, study: Study, outcomes: Sequence[TrialOutcome], role: Role = Role.FINAL) -> None:
        self._study = study
        by_name: dict[str, list[TrialOutcome]] = {}
        for outcome in outcomes:
            if outcome.has_ended and (outcome.trial.role is role or outcome.has_failed):
                by_name.setdefault(outcome.trial.tokenizers[0], []).append(outcome)
        entries = [mean_entry(study, name, models) for name, models in by_name.items()]
        self.entries = sorted(entries, key=lambda entry: standing(study.metric, entry))
        scored = [entry.name for entry in self.entries if entry.score is not None]
        self._scores = {name: seed_table(name, by_name[name], study.trivial_scores) for name in scored}
        self.units = {name: study.validation.by_unit(table) for name, table in self._scores.items()}
        self.untouched = untouched_score(study, entries)
        self._models = [model for models in by_name.values() for model in models]

    def verdict(self) -> Verdict | None:
        """Where no candidate is unfinished. None if all have failed."""
        if not self.units:
            return None
        return verdict_on_seeds(self._study.metric, self._study.config.verdict, self.units, self.untouched)

    def has_learned(self, name: str) -> bool:
        study = self._study
        if fails_controls(self._models, study.ranking_set, study.metric):
            return False
        return has_learned(study, self._scores[name].mean(axis=0))

    def judged(self, result: Result, verdict: Verdict | None, scores: Posterior | None = None) -> Result:
        """`result` in the verdict's order. `scores` is at the job's own size, where the verdict is about a larger."""
        if verdict is None:
            return result
        scores, config = scores or verdict.posterior, self._study.config
        judged = [self._judged_entry(result[name], verdict, scores) for name in verdict.order]
        ranking = judged + [entry for entry in result.ranking if entry.name not in verdict.order]
        ranking.sort(key=lambda entry: (entry.score is None, not (entry.alone or entry.behind)))
        result = evolve(result, ranking=ranking, untouched=self._untouched(verdict))
        if not self.has_learned(verdict.winner):
            # There is no winner to be behind.
            return evolve(result, ranking=[evolve(entry, behind=None) for entry in ranking])
        diverged = [
            f"{entry.seed_scores.count(None)} of the {len(entry.seed_scores)} seeds of {entry.name} failed. Each such "
            "seed counts as the naive baseline."
            for entry in self.entries
            if entry.score is not None and None in entry.seed_scores
        ]
        winner_first = {name: self._scores[name] for name in (verdict.winner, *verdict.finished_rivals)}
        return evolve(
            result,
            verdict=verdict.kind,
            is_settled=verdict.is_settled,
            winner=verdict.winner,
            tied_with=verdict.tied_with,
            margin=verdict.margin,
            outlook=verdict.outlook(),
            lead_needs=verdict.lead_needs,
            group_winners=group_winners(self._study, winner_first, verdict.margin, config.verdict.confidence),
            lead_over_baseline=self._lead_over_baseline(verdict),
            questions=self._questions(ranking, verdict, scores) if has_sizes(self._study) else [],
            notes=[*result.notes, *diverged],
        )

    def _questions(self, ranking: Sequence[Entry], verdict: Verdict, scores: Posterior) -> list[Question]:
        """A candidate that was never started is forecast from its traits, so it cannot testify about them."""
        traits = {entry.name: entry.traits for entry in ranking}
        trained = [entry.name for entry in ranking if entry.alone or (entry.forecast and entry.forecast.trained)]
        at_target = None if verdict.posterior is scores else verdict.posterior
        return questions_of(traits, trained, self.units, scores, at_target, self._study.config.verdict)

    def _judged_entry(self, entry: Entry, verdict: Verdict, scores: Posterior) -> Entry:
        name = entry.name
        if name != verdict.winner and (name in self.units or (entry.forecast and entry.forecast.score is not None)):
            entry = evolve(entry, behind=Lead(name, *verdict.posterior.lead(verdict.winner, name)))
        if name not in self.units:
            return entry
        finalist = next(finalist for finalist in self.entries if finalist.name == name)
        _, low, high = scores.score(name)
        assert finalist.score is not None
        alone = Alone(
            score=finalist.score,
            low=low,
            high=high,
            seed_scores=[score for score in finalist.seed_scores if score is not None],
            chance_best=verdict.posterior.chance_best[name],
            chance_good_enough=verdict.chance_good_enough(name),
            metrics=finalist.metrics,
            test_metrics=finalist.test_metrics or {},
            groups=finalist.groups,
            by_length=finalist.by_length,
        )
        return evolve(entry, alone=alone)

    def _untouched(self, verdict: Verdict) -> Untouched | None:
        if self.untouched is None:
            return None
        return Untouched(
            self.untouched, verdict.posterior.chance_best[UNTOUCHED], verdict.chance_good_enough(UNTOUCHED)
        )

    def _lead_over_baseline(self, verdict: Verdict) -> Lead | None:
        """Where training made the baseline worse, a lead counts only from the score that it began with."""
        baseline, posterior = self._study.config.baseline, verdict.posterior
        if baseline not in verdict.finished_rivals:
            return None
        stronger = next(name for name in posterior.centres if name in (baseline, UNTOUCHED))
        return Lead(baseline, *posterior.lead(verdict.winner, stronger))
