"""A verification at several sizes of model. The job's own `model` settings are those of the largest."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from attrs import evolve

from yoto_core.config.backbones import takes_shape
from yoto_core.config.ladder import size_name
from yoto_core.config.schema import Config, ModelSettings
from yoto_core.config.shapes import SIZES
from yoto_core.config.tables import dotted
from yoto_core.config.target import block_parameters, is_shape, size_settings, target_shape
from yoto_core.data.study import Study
from yoto_core.errors import InputError
from yoto_core.interfaces.architecture import Shape
from yoto_core.outcome import TrialOutcome
from yoto_core.result import Gap, Result, Trend, Trial
from yoto_core.selection.results import AloneResults, total_flops
from yoto_core.selection.rules import Verify
from yoto_core.selection.trends import forecast, trend, within
from yoto_core.store.manifest import Origin

# With no target, the forecast is for this many times the largest model.
_FURTHER = 4

Size = dict[str, Any]


def _in_order_of_size(names: Sequence[str]) -> list[Size]:
    """Smallest first. Two shapes can have as many parameters, and then stay in the order given."""
    named: dict[Shape, str] = {}
    for name in names:
        shape = ModelSettings(**size_settings(name)).shape
        if shape in named:
            raise InputError(f"{named[shape]} and {name} are the same size: name it once")
        named[shape] = name
    return [size_settings(named[shape]) for shape in sorted(named, key=block_parameters)]


def with_sizes(config: Config, settings: Mapping[str, Any], names: Iterable[str]) -> tuple[dict[str, Any], list[Size]]:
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
    own = dotted({"model": largest})
    if smaller and (twice := own.keys() & settings.keys()):
        raise InputError(f"{min(twice)} cannot be set beside these sizes. Write each as LAYERSxWIDTH, such as 4x128")
    return own | dict(settings), smaller


class Sizes(Verify):
    """Trains each candidate at the `smaller` sizes too, on the same text or problems."""

    def __init__(self, study: Study, origin: Origin, smaller: Sequence[Size]) -> None:
        super().__init__(study, origin)
        self._sizes = [*smaller, {}]

    def _model(self, size: Size) -> ModelSettings:
        return evolve(self.study.config.model, **size)

    def first_trials(self) -> list[Trial]:
        trials = super().first_trials()
        return [self.at_size(trial, size) for size in self._sizes for trial in trials]

    def result(self, outcomes: Sequence[TrialOutcome]) -> Result:
        result = super().result([each for each in outcomes if not each.trial.model])
        by_size = {
            self._model(size): AloneResults(self.study, [each for each in outcomes if each.trial.model == size])
            for size in self._sizes
        }
        learned = {model: alone for model, alone in by_size.items() if alone.judgement}
        notes = list(result.notes)
        if unlearned := [size_name(model) for model in by_size if model not in learned]:
            notes.append(f"No gaps are given for {', '.join(unlearned)}: nothing was learned there.")
        return evolve(
            result,
            trials=[each.trial for each in outcomes],
            total_flops=result.total_flops + total_flops([each for each in outcomes if each.trial.model]),
            trends=self._trends(learned),
            notes=notes,
        )

    def _trends(self, by_size: Mapping[ModelSettings, AloneResults]) -> list[Trend]:
        """Of the first at the smallest size against each other: that is the choice which a small run would make."""
        judgements = {model: alone.judgement for model, alone in by_size.items() if alone.judgement}
        if len(judgements) < 2:
            return []
        smallest, trends = next(iter(judgements.values())), []
        for rival in smallest.rivals:
            gaps = [
                Gap(size_name(model), block_parameters(model.shape), *own.posterior.lead(smallest.winner, rival))
                for model, own in judgements.items()
                if {smallest.winner, rival} <= own.chance_best.keys()
            ]
            gaps = [within(gap, self._widest_gap) for gap in gaps]
            trends.append(trend(smallest.winner, rival, gaps, self._forecast(gaps)))
        return trends

    @property
    def _widest_gap(self) -> float:
        lowest, highest = self.study.metric.bounds
        return highest - lowest

    def _forecast(self, gaps: Sequence[Gap]) -> Gap | None:
        """A line takes two different counts of parameters."""
        if gaps[0].parameters == gaps[-1].parameters:
            return None
        if target := self.study.config.target:
            return forecast(gaps, target, block_parameters(target_shape(target)), self._widest_gap)
        return forecast(gaps, f"{_FURTHER} × {gaps[-1].model}", _FURTHER * gaps[-1].parameters, self._widest_gap)
