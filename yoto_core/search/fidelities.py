"""What a rung of the search is: a share of a model's steps, or a size of model on the way to a target."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import takewhile
from math import ceil
from typing import Any

import numpy as np
from attrs import evolve

from yoto_core.config.target import block_parameters, target_shape
from yoto_core.interfaces.searcher import Entrant, Observation
from yoto_core.results.entries import NATS
from yoto_core.results.trials import Trial
from yoto_core.search.planner import Planner
from yoto_core.search.race import Forecaster
from yoto_core.stats.curves import CurveForecaster
from yoto_core.stats.priors import fitted_priors
from yoto_core.stats.sizes import SizeForecaster, VocabularyKind
from yoto_core.store.outcome import TrialOutcome

SizeSettings = dict[str, Any]
_RUNGS = 5


def rungs_for(evaluations: int) -> list[float]:
    """A model can stop only where it is evaluated: at each fifth of its training, or as near as there is one."""
    return sorted({max(1, round(evaluations * rung / _RUNGS)) / evaluations for rung in range(1, _RUNGS + 1)})


class Fidelity(ABC):
    """`rungs` and `closing` are as in `Search`."""

    def __init__(self, planner: Planner) -> None:
        self.planner, self._study = planner, planner.study

    @property
    def closing(self) -> float:
        return 0.0

    @property
    @abstractmethod
    def rungs(self) -> list[float]: ...

    @abstractmethod
    def trials(self, name: str, seed: int, rungs: range) -> list[Trial]:
        """What takes one model through those rungs."""

    @abstractmethod
    def metrics_by_rung(self, outcomes: Sequence[TrialOutcome]) -> list[Mapping[str, float]]:
        """From the latest outcomes of one model's trials, for each rung that it has reached."""

    @abstractmethod
    def forecaster(self, entrants: Mapping[str, Entrant]) -> Forecaster: ...

    def whole_trials(self, name: str, seed: int) -> list[Trial]:
        return self.trials(name, seed, range(len(self.rungs)))

    def charge(self, name: str) -> float:
        """For taking a candidate through every rung."""
        return self.planner.charge(*self.whole_trials(name, 0))

    def observation(self, metrics: Mapping[str, float]) -> Observation:
        return Observation(metrics[self._study.metric.name], metrics.get(NATS))


class Steps(Fidelity):
    @property
    def closing(self) -> float:
        return self.planner.closing_flops / self.planner.model_flops

    @cached_property
    def rungs(self) -> list[float]:
        return rungs_for(self._study.config.eval.times)

    def _stops(self, trial: Trial) -> list[int]:
        """As the evaluations are spaced. The rounding keeps 0.6 of 5 steps from passing 3."""
        return [ceil(round(rung * trial.steps, 6)) for rung in self.rungs]

    def trials(self, name: str, seed: int, rungs: range) -> list[Trial]:
        trial = self.planner.alone(name, seed)
        step = self._stops(trial)[rungs[-1]]
        return [evolve(trial, stop_at=step) if step < trial.steps else trial]

    def metrics_by_rung(self, outcomes: Sequence[TrialOutcome]) -> list[Mapping[str, float]]:
        (outcome,) = outcomes
        (name,) = outcome.trial.tokenizers
        by_step = {event.step: event.metrics[name] for event in outcome.evaluations if name in event.metrics}
        if outcome.has_ended and outcome.candidates[name].score is not None:
            # A model that has overfitted is scored at its best.
            by_step[outcome.trial.steps] = outcome.candidates[name].metrics
        return [by_step[step] for step in self._stops(outcome.trial) if step in by_step]

    def forecaster(self, entrants: Mapping[str, Entrant]) -> CurveForecaster:
        return CurveForecaster(self._study.metric, entrants, self.rungs, fitted_priors())


class Sizes(Fidelity):
    """The job's own `model` is the largest size. `smaller` has the `model` settings of the others, smallest first."""

    def __init__(self, planner: Planner, smaller: Sequence[SizeSettings]) -> None:
        super().__init__(planner)
        self.sizes = [*smaller, {}]
        self.models = [evolve(self._study.config.model, **size) for size in self.sizes]
        self.parameters = [block_parameters(model.shape) for model in self.models]

    @cached_property
    def rungs(self) -> list[float]:
        """The share of a whole climb's cost that is spent by the end of each size."""
        planner, field = self.planner, self.planner.reference_field
        spent = np.cumsum([planner.flops(*(planner.alone(name, 0, size) for name in field)) for size in self.sizes])
        return (spent / spent[-1]).tolist()

    def trials(self, name: str, seed: int, rungs: range) -> list[Trial]:
        return [self.planner.alone(name, seed, self.sizes[rung]) for rung in rungs]

    def metrics_by_rung(self, outcomes: Sequence[TrialOutcome]) -> list[Mapping[str, float]]:
        models = [measured for outcome in outcomes for measured in outcome.candidates.values()]
        return [measured.metrics for measured in takewhile(lambda measured: measured.score is not None, models)]

    def vocabulary(self, name: str) -> VocabularyKind:
        traits = self._study.tokenizers[name].traits()
        kind = frozenset((key, str(value)) for key, value in traits.items() if key != "size")
        return VocabularyKind(self.planner.costs[name].vocabulary, kind or name)

    def forecaster(self, entrants: Mapping[str, Entrant]) -> SizeForecaster:
        field = {name: self.vocabulary(name) for name in entrants}
        target = block_parameters(target_shape(self._study.config.target))
        return SizeForecaster(self._study.metric, field, self.parameters, target)


def fidelity_for(planner: Planner, smaller_sizes: Sequence[SizeSettings] | None) -> Fidelity:
    return Steps(planner) if smaller_sizes is None else Sizes(planner, smaller_sizes)
