"""The rule of `yoto run --target` on text: the searcher's rungs are sizes of model, and its verdict is the target's."""

from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
from attrs import evolve

from yoto_core.config.ladder import larger_sizes, parameters_of, size_name
from yoto_core.config.target import block_parameters, size_settings, target_shape
from yoto_core.interfaces.searcher import Curve, Observation, Request
from yoto_core.outcome import TrialOutcome
from yoto_core.result import AtTarget, Entry, Forecast, Gap, Lead, Narrowing, Result, SizeScores, Stage, Trial
from yoto_core.selection.results import AloneResults, total_flops, unjudged
from yoto_core.selection.run import Run, default_models, with_screen
from yoto_core.selection.scaling import Point, Scaling, Vocabulary
from yoto_core.selection.target_verdict import TargetVerdict
from yoto_core.selection.verdict import margin_for


class _Standing(NamedTuple):
    """`verdict` is None until a model of the largest size has ended."""

    curves: list[Curve]
    scaling: Scaling
    verdict: TargetVerdict | None


class Ladder(Run):
    """The job's own `model` is the largest size. A candidate climbs to it through the allowance's `smaller_sizes`."""

    @cached_property
    def _sizes(self) -> list[dict[str, Any]]:
        """As changes to the job's model."""
        return [*(self.allowance.smaller_sizes or []), {}]

    def _climb(self, name: str, seed: int) -> list[Trial]:
        return [self.at_size(self.alone_trial(name, seed), size) for size in self._sizes]

    def final_flops(self, name: str) -> float:
        return sum(map(self.flops_of, self._climb(name, 0)))

    @cached_property
    def rungs(self) -> list[float]:
        """The share of a whole climb's cost that is spent by the end of each size."""
        costs = [[self.flops_of(trial) for trial in self._climb(name, 0)] for name in self.reference_field]
        spent = list(accumulate(np.sum(costs, axis=0).tolist()))
        return [each / spent[-1] for each in spent]

    def next_trials(self, outcomes: Sequence[TrialOutcome]) -> list[Trial]:
        curves, scaling, verdict = self._standing(outcomes)
        failed = {curve.candidate for curve in curves if curve.has_ended and len(curve.points) < len(self._sizes)}
        draws = scaling.at(self._target_parameters)
        losses = {name: own for name, own in zip(scaling.names, draws.T) if name not in failed}
        search = self.search(outcomes, curves, losses, verdict is not None and verdict.is_settled)
        requests = self.ask(search) or ([] if verdict else search.first_to_finish())
        return [trial for request in requests for trial in self._steps(request, search.reached(*request[:2]))]

    def _steps(self, request: Request, reached: int) -> list[Trial]:
        return self._climb(request.candidate, self.first_seed + request.seed)[reached : request.rung + 1]

    @property
    def _target_parameters(self) -> int:
        return block_parameters(target_shape(self.study.config.target))

    def _parameters(self, trial: Trial) -> int:
        return block_parameters(self.study.model_settings(trial).shape)

    def _standing(self, outcomes: Sequence[TrialOutcome]) -> _Standing:
        study, entrants = self.study, self.screened(outcomes)[1].entrants
        finals = [each for each in outcomes if each.trial.alone]
        points, climbs = [], dict[tuple[str, int], list[float | None]]()
        for each in finals:
            (name,) = each.trial.tokenizers
            score = each.candidates[name].score
            climbs.setdefault((name, each.trial.seed - self.first_seed), []).append(score)
            if score is not None:
                points.append(Point(name, self._parameters(each.trial), -study.metric.sign * score))
        curves = []
        for key, scores in climbs.items():
            seen = [Observation(score) for score in scores if score is not None]
            curves.append(Curve(*key, seen, len(scores) == len(self._sizes) or None in scores))
        scaling = Scaling({name: self._vocabulary(name) for name in entrants}, points)

        largest = [each for each in finals if not each.trial.model]
        finalists = {name: own for each in largest for name, own in each.candidates.items() if own.score is not None}
        if not finalists:
            return _Standing(curves, scaling, None)
        best = min(abs(own.score - study.metric.perfect) for own in finalists.values() if own.score is not None)
        margin, confidence = margin_for(study.metric, study.config.verdict, best), study.config.verdict.confidence
        spread = self._validation_spread(largest)
        verdict = TargetVerdict(scaling, self._target_parameters, list(finalists), margin, confidence, spread)
        return _Standing(curves, scaling, verdict)

    def _vocabulary(self, name: str) -> Vocabulary:
        traits = self.study.tokenizers[name].traits()
        kind = frozenset((key, str(value)) for key, value in traits.items() if key != "size")
        return Vocabulary(self.costs[name].vocabulary, kind or name)

    def _validation_spread(self, outcomes: Sequence[TrialOutcome]) -> float:
        """How far a candidate's gap to the others would move on other validation text."""
        tables = [table for each in outcomes for table in each.scores.values() if not np.isnan(table).any()]
        units = self.study.validation.by_unit(np.concatenate(tables))
        if min(units.shape) < 2:
            return 0.0
        gaps = units - units.mean(axis=0)
        variance = gaps.var(axis=1, ddof=1).mean() * len(units) / (len(units) - 1)
        return float(np.sqrt(variance / units.shape[1]))

    def result(self, outcomes: Sequence[TrialOutcome]) -> Result:
        study, (screen, _) = self.study, self.screened(outcomes)
        finals = [each for each in outcomes if each.trial.alone]
        curves, scaling, verdict = self._standing(outcomes)
        largest = AloneResults(study, [each for each in finals if not each.trial.model])
        entries = {entry.name: entry for entry in screen.ranking}
        # One that `extend` added may have failed at a smaller size.
        entries = {entry.name: entry for entry in AloneResults(study, finals).entries()} | entries
        entries |= {entry.name: with_screen(entry, screen) for entry in largest.entries()}
        ranking = list(entries.values())
        if verdict:
            ranking = [self._with_chance(entries[name], curves, scaling, verdict) for name in verdict.order]
            ranking += [entry for entry in entries.values() if entry.name not in verdict.order]
        ranking.sort(key=lambda entry: entry.score is None)
        stages = screen.stages | {"finals": Stage(total_flops(finals), len(finals))}
        result = evolve(unjudged(study, outcomes, ranking, screen.seeds), screen_order=screen.order, stages=stages)
        if verdict is None or largest.judgement is None:
            return result
        baseline, lead = study.config.baseline, None
        if baseline in verdict.order[1:]:
            lead = Lead(baseline, *verdict.behind(baseline))
        return evolve(
            result,
            verdict=verdict.verdict,
            winner=verdict.winner,
            tied_with=verdict.tied_with,
            # With no margin, a tie is not settled.
            margin=verdict.margin if verdict.is_settled else None,
            lead_over_baseline=lead,
            at_target=self._at_target(finals, verdict),
        )

    def _with_chance(self, entry: Entry, curves: Sequence[Curve], scaling: Scaling, verdict: TargetVerdict) -> Entry:
        """Its score is for the largest size, and its chance for the target."""
        chance = verdict.chance_best[entry.name]
        if entry.alone:
            return evolve(entry, alone=evolve(entry.alone, chance_best=chance))
        losses = scaling.at(block_parameters(self.study.config.model.shape))[:, scaling.names.index(entry.name)]
        middle, low, high = np.quantile(-self.study.metric.sign * losses, [0.5, 0.025, 0.975]).tolist()
        reached = max((len(curve.points) for curve in curves if curve.candidate == entry.name), default=0)
        return evolve(entry, forecast=Forecast(middle, low, high, chance, [0.0, *self.rungs][reached]))

    def _at_target(self, finals: Sequence[TrialOutcome], verdict: TargetVerdict) -> AtTarget:
        config, sizes = self.study.config, []
        for size in self._sizes:
            own = AloneResults(self.study, [each for each in finals if each.trial.model == size]).entries()
            scores = {entry.name: entry.score for entry in own if entry.score is not None}
            model = evolve(config.model, **size)
            sizes.append(SizeScores(size_name(model), block_parameters(model.shape), scores))
        behind = {name: Gap(config.target, self._target_parameters, *verdict.behind(name)) for name in verdict.order}
        vocabularies = [len(self.study.tokenizers[name].tokens()) for name in (verdict.winner, *verdict.tied_with)]
        narrowing = None if verdict.is_settled else self._narrowing(verdict)
        return AtTarget(config.target, sizes, behind, min(vocabularies), max(vocabularies), narrowing)

    def _narrowing(self, verdict: TargetVerdict) -> Narrowing | None:
        found = verdict.narrowed_by({size: parameters_of(size) for size in larger_sizes(self.study.config)})
        if found is None:
            return None
        size, left = found
        trials = [self.at_size(self.alone_trial(name, 0), size_settings(size)) for name in self.reference_field]
        models = round(default_models(len(self.study.config.tokenizers)))
        return Narrowing(size, models, round(models * fmean(map(self.flops_of, trials))), left)
