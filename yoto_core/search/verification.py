"""The rule of `yoto verify`: a sweep of a run's leaders, at one size of model or at several."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from attrs import evolve

from yoto_core.config.backbones import takes_shape
from yoto_core.config.scaling import size_name
from yoto_core.config.schema import Config, ModelSettings
from yoto_core.config.tables import dotted
from yoto_core.config.target import SIZES, block_parameters, is_shape, size_settings, target_shape
from yoto_core.errors import InputError
from yoto_core.interfaces.architecture import Shape
from yoto_core.present.result import Result
from yoto_core.results.findings import JobKind
from yoto_core.results.sizes import Course, Gap, Trend
from yoto_core.results.trials import Trial
from yoto_core.search.fidelities import Sizes, SizeSettings
from yoto_core.search.finalists import Finalists
from yoto_core.search.planner import Planner
from yoto_core.search.rules import Sweep
from yoto_core.search.unjudged import total_flops
from yoto_core.stats.posterior import Posterior, target_posterior
from yoto_core.stats.sizes import Scaling, SizedModel
from yoto_core.store.manifest import Origin
from yoto_core.store.outcome import TrialOutcome

# With no target, the forecast is for this many times the largest model.
_FURTHER = 4


def _in_order_of_size(names: Sequence[str]) -> list[SizeSettings]:
    """Smallest first. Two shapes can have as many parameters, and then stay in the order given."""
    named: dict[Shape, str] = {}
    for name in names:
        shape = ModelSettings(**size_settings(name)).shape
        if shape in named:
            raise InputError(f"{named[shape]} and {name} are the same size: name it once")
        named[shape] = name
    return [size_settings(named[shape]) for shape in sorted(named, key=block_parameters)]


def with_sizes(
    config: Config, settings: Mapping[str, Any], names: Iterable[str]
) -> tuple[dict[str, Any], list[SizeSettings]]:
    """`settings` with the largest of the sizes, and the `model` settings of the others, smallest first."""
    names = list(dict.fromkeys(names))
    if not names:
        return dict(settings), []
    if len(names) == 1 and not is_shape(names[0]):
        if "model.size" in settings:
            raise InputError("model.size is given twice: as a model and as a setting")
        # Any other name is a backbone's.
        model = size_settings(names[0]) if names[0] in SIZES else {"size": names[0]}
        return dotted({"model": model}) | dict(settings), []
    *smaller, largest = _in_order_of_size(names)
    if not takes_shape(config.to_dict()):
        raise InputError(f"{config.model.backbone} has one size, so it cannot be verified at others")
    of_largest = dotted({"model": largest})
    if smaller and (twice := of_largest.keys() & settings.keys()):
        raise InputError(f"{min(twice)} cannot be set beside these sizes. Write each as LAYERSxWIDTH, such as 4x128")
    return of_largest | dict(settings), smaller


class Verify(Sweep):
    """It keeps its models. Each candidate is trained at the `smaller` sizes too, on the same text or problems."""

    kind: JobKind = "verify"

    def __init__(self, planner: Planner, origin: Origin, smaller: Sequence[SizeSettings] = ()) -> None:
        super().__init__(planner)
        self.origin, self._ladder = origin, Sizes(planner, smaller)

    def first_trials(self) -> list[Trial]:
        config = self.study.config
        models = [(name, seed) for seed in config.seed_list for name in config.tokenizers]
        return [self.planner.alone(name, seed, size) for size in self._ladder.sizes for name, seed in models]

    def result(self, outcomes: Sequence[TrialOutcome]) -> Result:
        by_size = [[outcome for outcome in outcomes if outcome.trial.model == size] for size in self._ladder.sizes]
        result = super().result(by_size[-1])
        trials, flops = [outcome.trial for outcome in outcomes], total_flops(outcomes) + self.origin.flops
        result = evolve(result, trials=trials, total_flops=flops)
        if len(by_size) > 1:
            result = self._with_trends(result, [Finalists(self.study, size, size[0].trial.role) for size in by_size])
        if repeated := [str(seed) for seed in result.seeds if seed in self.origin.seeds]:
            note = f"This is a repeat, and no new check: the job that it verifies used seed {', '.join(repeated)} too."
            return evolve(result, notes=[*result.notes, note])
        return evolve(result, provisional_winner=self.origin.winner)

    def _with_trends(self, result: Result, by_size: Sequence[Finalists]) -> Result:
        """Of the first at the smallest size against each other: that is the choice which a small run would make."""
        learned, unlearned = [], []
        for model, finalists in zip(self._ladder.models, by_size):
            if (verdict := finalists.verdict()) and finalists.has_learned(verdict.winner):
                learned.append((model, finalists, verdict.posterior))
            else:
                unlearned.append(size_name(model))
        if unlearned:
            note = f"No gaps are given for {', '.join(unlearned)}: nothing was learned there."
            result = evolve(result, notes=[*result.notes, note])
        if len(learned) < 2:
            return result

        leader, *rivals = learned[0][1].units
        target, parameters, forecast = self._forecast(learned)
        trends = []
        for rival in rivals:
            gaps = [
                Gap(size_name(model), block_parameters(model.shape), *posterior.lead(leader, rival))
                for model, finalists, posterior in learned
                if {leader, rival} <= finalists.units.keys()
            ]
            # A trend takes two different counts of parameters.
            has_trend = gaps[0].parameters < gaps[-1].parameters
            ahead = Gap(target, parameters, *forecast.lead(leader, rival)) if has_trend else None
            trends.append(Trend(leader, rival, gaps, course_of(gaps), ahead))
        return evolve(result, trends=trends)

    def _forecast(self, sizes: Sequence[tuple[ModelSettings, Finalists, Posterior]]) -> tuple[str, int, Posterior]:
        """The name and the parameters of a larger model, and the posterior there."""
        metric, (largest, finalists, posterior) = self.study.metric, sizes[-1]
        target, parameters = f"{_FURTHER} × {size_name(largest)}", _FURTHER * block_parameters(largest.shape)
        if self.study.config.target:
            target = self.study.config.target
            parameters = block_parameters(target_shape(target))
        models = [
            SizedModel(name, block_parameters(model.shape), float(seed.mean()))
            for model, at_size, _ in sizes
            for name, table in at_size.units.items()
            for seed in table
        ]
        field = {name: self._ladder.vocabulary(name) for name in self.study.config.tokenizers}
        draws = Scaling(metric, posterior.scale, field, models).at(parameters)
        return target, parameters, target_posterior(metric, posterior.scale, draws, finalists.units)


def course_of(gaps: Sequence[Gap]) -> Course:
    """What becomes of a lead, from the smallest size to the largest."""
    first, last = gaps[0], gaps[-1]
    if last.high < 0:
        return "crosses"
    if first.lead - last.lead > math.hypot(first.high - first.low, last.high - last.low) / 2:
        return "shrinks"
    return "holds" if last.low > 0 and len(gaps) > 1 else "unclear"
