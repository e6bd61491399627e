"""`--task series`: its settings, and the choices that they leave to the data."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import cycle, islice
from statistics import median_low
from typing import Any

import numpy as np
from attrs import define, fields

from yoto_core import Dataset, Groups, InputError, Metric, Recoded, State, Task, setting
from yoto_series import history
from yoto_series.metrics import MASE, METRICS, errors_of_guesses, mase_of_the_median
from yoto_series.reading import Reader, Reading, Series
from yoto_series.scaling import Scaling
from yoto_series.splitting import ENOUGH_UNITS, Split, split_by_time
from yoto_series.windows import Window, Windows

_CANDIDATES = ["1digit", "2digit", "3digit", "xval", "bins:16", "bins:64", "bins:256", "bins:64:quantile"]
_USUAL_HORIZON, _SHORTEST_CONTEXT, _LONGEST_CONTEXT = 8, 24, 64
_FEWEST_VALUES = 30
_MOST_GROUPS = 12
_MOST_REPEATS = 16
_NOTABLE_CLIPPING = 0.01


@define
class TimeSeries(Reader, Task):
    data: Any = setting("", "a table, a folder or a glob; with none, a made-up series", path=True)
    horizon: int = setting(0, "steps to forecast; 0 is 8, or fewer for a short series", at_least=0, at_most=1_000)
    context: int = setting(0, "steps that a forecast is made from; 0 follows the season", at_least=0, at_most=10_000)
    season: int = setting(0, "steps in a season; 0 takes the calendar's, or finds it in training", at_least=0)
    precision: int = setting(3, "digits of a scaled value", at_least=1, at_most=9)
    samples: int = setting(16, "forecasts drawn for each window", at_least=1, at_most=1_000)
    validation_share: float = setting(0.15, "of the values, before the test's", above=0, at_most=0.45)
    test_share: float = setting(0.15, "of the values, the last ones", above=0, at_most=0.45)
    train_size: int = setting(1_000, "most training windows, with repeats", at_least=1, covers_training=True)
    validation_size: int = setting(200, "most validation windows", at_least=2)
    test_size: int = setting(100, "most test windows", at_least=1)

    def __attrs_post_init__(self) -> None:
        if self.context == 1:
            raise ValueError("context must be 2 or more, since its range gives the scale")

    @classmethod
    def defaults(cls, preset: str) -> Mapping[str, Any]:
        # No forecast is perfect, so a small gain on the guesses is learning, once it is measurable.
        tables: dict[str, Any] = {"tokenizers": _CANDIDATES, "eval": {"min_progress": 0.02, "times": 5}}
        if preset != "cpu":
            sizes = {"validation_size": 2_000, "test_size": 2_000}
            return tables | {"train": {"steps": 3_600, "alone_steps": 2_000, "batch_size": 128}, "series": sizes}
        tables["eval"]["early_size"] = 50
        return tables | {"train": {"steps": 360, "alone_steps": 200, "batch_size": 32}}

    def restore_scoring(self, scoring: State) -> tuple[Sequence[Metric], None]:
        return METRICS, None

    def load(self, seed: int) -> Dataset:
        paths = self.data if isinstance(self.data, list | tuple) else [self.data]
        reading = self.read(list(map(str, paths))) if self.data else _made_up(seed)
        windows = self._windows(reading)
        random = np.random.default_rng(seed)
        sizes = {"train": self.train_size, "validation": self.validation_size, "test": self.test_size}
        train, validation, test = (windows.drawn(part, most, random) for part, most in sizes.items())
        if len({window.unit for window in validation}) < 2:
            raise InputError(
                "the validation set has room for one forecast only, which gives no interval. Lower series.horizon, "
                "raise series.validation_share, or give more data"
            )
        repeated = list(islice(cycle(train), min(self.train_size, _MOST_REPEATS * len(train))))
        groups = None
        if 1 < len(reading.series) <= _MOST_GROUPS:
            numbers = ([window.series for window in own] for own in (repeated, validation, test))
            groups = Groups([each.name for each in reading.series], *numbers)
        held_out = list(map(windows.held_out, validation))
        reader = {field.name: getattr(self, field.name) for field in fields(Reader)}
        return Dataset(
            list(windows.for_training(repeated, random)),
            held_out,
            list(map(windows.held_out, test)),
            MASE.name,
            METRICS,
            notes=[*reading.notes, *_notes(windows, validation, held_out)],
            groups=groups,
            documents=[window.unit for window in validation],
            summary=[*reading.summary, *_summary(windows, len(train), validation, held_out)],
            objective="forecast",
            scoring={"scaling": windows.scaling._asdict(), "samples": self.samples, "reader": reader},
        )

    def _windows(self, reading: Reading) -> Windows:
        series = reading.series
        if (known := sum(int(np.isfinite(each.values).sum()) for each in series)) < _FEWEST_VALUES:
            raise InputError(f"there are {known} values, and splitting them by time takes {_FEWEST_VALUES} or more")
        splits = split_by_time(series, self.validation_share, self.test_share)
        trained = _usual([split.train.length for split in splits])
        season = self.season or self._found_season(reading, splits, trained)
        validated = [split.validation.length for split in splits]
        horizon = self.horizon or max(1, min(_USUAL_HORIZON, _usual(validated) // 2, sum(validated) // ENOUGH_UNITS))
        wanted = max(_SHORTEST_CONTEXT, 3 * horizon, min(2 * season, _LONGEST_CONTEXT))
        context = self.context or max(2, min(wanted, trained // 3))
        return Windows(series, splits, Scaling(context, horizon, self.precision), season)

    @staticmethod
    def _found_season(reading: Reading, splits: list[Split], trained: int) -> int:
        if reading.season and 2 * reading.season <= trained:
            return reading.season
        return history.best_lag([each.values[: split.train.end] for each, split in zip(reading.series, splits)])


def _usual(lengths: list[int]) -> int:
    return median_low([length for length in lengths if length] or [0])


def _made_up(seed: int) -> Reading:
    steps, random = np.arange(3_000), np.random.default_rng(seed)
    values = 20 + 3 * np.sin(2 * np.pi * steps / 12) + random.normal(0, 0.1, len(steps)).cumsum()
    values += random.normal(0, 0.6, len(steps))
    series = Series("made up", values.round(2), steps.astype(float), [f"step {step}" for step in steps])
    return Reading([series], 12, [], ["No --data was given, so this is a made-up series: a wave, a drift and noise."])


def _summary(windows: Windows, trained: int, validation: list[Window], held_out: list[Recoded]) -> Iterator[str]:
    series, (context, horizon, precision) = windows.series, windows.scaling
    steps, missing = sum(len(each.values) for each in series), sum(np.isnan(each.values).sum() for each in series)
    yield f"{len(series):,} series, with {steps:,} steps in all, {missing:,} of them missing. Season: {windows.season}."
    yield f"A window forecasts {horizon} steps from the {context} before, each scaled to {precision} digits."
    units = "series" if windows.units_are_series else "stretches of time"
    first = held_out[0].details["start"]
    count = len({window.unit for window in validation})
    yield f"Training has {trained:,} different windows. Validation is from {first}, in {count:,} {units}."
    scores = [f"the {name} {own[MASE.name].mean():.3f}" for name, own in errors_of_guesses(held_out).items()]
    yield f"MASE with no model: {', '.join(scores)}."


def _notes(windows: Windows, validation: list[Window], held_out: list[Recoded]) -> Iterator[str]:
    unscored = [each.name for each, scale in zip(windows.series, windows.mase_scales) if not scale]
    if unscored:
        yield (
            f"{len(unscored):,} of the series, such as {unscored[0]!r}, are not scored: in training they are too "
            "short or too flat to give MASE a scale."
        )
    if windows.units_are_series:
        yield "The validation period is short, so intervals take the series as independent, which they may not be."
    if windows.season > windows.scaling.context:
        yield f"A model sees less than the season of {windows.season} steps. To show it one, raise series.context."
    if (clipped := windows.share_clipped(validation)) >= _NOTABLE_CLIPPING:
        yield (
            f"{clipped:.0%} of the validation values lie too far outside their context's range for any candidate to "
            "write. They are scored as they are. A longer series.context may help."
        )
    median = mase_of_the_median(held_out)
    if all(median < own[MASE.name].mean() for own in errors_of_guesses(held_out).values()):
        yield (
            f"The median of the context has a MASE of {median:.3f}, which beats both guesses with no model. A "
            "candidate that does no better has learned only to average."
        )
