"""`--task series`: its settings, and the choices that they leave to the data."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import cycle, islice
from typing import Any

import numpy as np
from attrs import define, fields

from yoto_core import Dataset, Groups, InputError, Metric, Recoded, State, Task, counted, setting
from yoto_series import history
from yoto_series.metrics import MASE, METRICS, errors_of_baselines
from yoto_series.points import Series
from yoto_series.reading import Reader, Reading
from yoto_series.scaling import Scaler
from yoto_series.splitting import ENOUGH_UNITS, SplitSettings, usual
from yoto_series.times import Timeline
from yoto_series.windows import Window, WindowSets

_CANDIDATES = ["1digit", "2digit", "3digit", "xval", "bins:16", "bins:64", "bins:256", "bins:64:quantile"]
_USUAL_HORIZON, _SHORTEST_CONTEXT, _LONGEST_CONTEXT = 8, 24, 64
_FEWEST_VALUES = 30
_MOST_GROUPS = 12
_MOST_REPEATS = 16
_NOTABLE_CLIPPING = 0.01


@define
class TimeSeries(Reader, SplitSettings, Task):
    data: Any = setting("", "a table, a folder or a glob; with none, a made-up series", path=True)
    val_data: Any = setting("", "how the series go on, for validation", path=True)
    test_data: Any = setting("", "how they go on after that, for the test", path=True)
    horizon: int = setting(0, "steps to forecast; 0 is the file's, or else up to 8", at_least=0, at_most=1_000)
    context: int = setting(0, "steps that a forecast is made from; 0 follows the season", at_least=0, at_most=10_000)
    season: int = setting(0, "steps in a season; 0 takes the calendar's, or finds it in training", at_least=0)
    precision: int = setting(3, "digits of a scaled value", at_least=1, at_most=9)
    samples: int = setting(16, "forecasts drawn for each window", at_least=1, at_most=1_000)
    train_size: int = setting(1_000, "most training windows, with repeats", at_least=1, covers_training=True)
    validation_size: int = setting(200, "most validation windows", at_least=2)
    test_size: int = setting(100, "most test windows", at_least=1)

    def __attrs_post_init__(self) -> None:
        super().__attrs_post_init__()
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
        reading = self._reading(seed)
        notes = list(reading.notes)
        sets, random = self._window_sets(reading, notes), np.random.default_rng(seed)
        sizes = {"train": self.train_size, "validation": self.validation_size, "test": self.test_size}
        drawn = {part: sets.drawn(part, most, random) for part, most in sizes.items()}
        train, validation, test = (windows for windows, _ in drawn.values())
        if len({window.unit for window in validation}) < 2:
            raise InputError(
                "the validation set has room for one forecast only, which gives no interval. Lower series.horizon, "
                "or give more data to validate on"
            )
        repeated = list(islice(cycle(train), min(self.train_size, _MOST_REPEATS * len(train))))
        groups = None
        if 1 < len(reading.series) <= _MOST_GROUPS:
            numbers = ([window.series for window in windows] for windows in (repeated, validation, test))
            groups = Groups([series.name for series in reading.series], *numbers)
        held_out = {part: [sets.held_out(window, part) for window in drawn[part][0]] for part in ("validation", "test")}
        reader = {field.name: getattr(self, field.name) for field in fields(Reader)}
        return Dataset(
            list(sets.for_training(repeated, random)),
            held_out["validation"],
            held_out["test"],
            MASE.name,
            METRICS,
            notes=[*notes, *_notes(sets, validation)],
            groups=groups,
            documents=[window.unit for window in validation],
            summary=[*reading.summary, *_summary(sets, drawn, held_out)],
            objective="forecast",
            scoring={"scaling": sets.scaler._asdict(), "samples": self.samples, "reader": reader},
        )

    def _reading(self, seed: int) -> Reading:
        held_out = {"validation": _paths(self.val_data), "test": _paths(self.test_data)}
        if not self.data and any(held_out.values()):
            raise InputError("there is no training data: give --data PATH")
        if not self.data:
            return _made_up(seed)
        reading = self.read(_paths(self.data), held_out)
        for part, paths in held_out.items():
            if paths and not any(part in series.starts for series in reading.series):
                raise InputError(f"{', '.join(paths)} has no values beyond the earlier data, so there is no {part} set")
        return reading

    def _window_sets(self, reading: Reading, notes: list[str]) -> WindowSets:
        if (known := sum(int(np.isfinite(series.values).sum()) for series in reading.series)) < _FEWEST_VALUES:
            raise InputError(f"there are {known} values, and splitting them by time takes {_FEWEST_VALUES} or more")
        horizon = self.horizon or reading.horizon
        if self.split == "last" and not horizon:
            horizon = max(1, min(_USUAL_HORIZON, usual([len(series.values) for series in reading.series]) // 10))
        parts = self.parts(reading, horizon, notes)
        trained, validated, tested = ([part.length for part in column] for column in zip(*parts))
        season = self.season or reading.season
        if not self.season and not 0 < 2 * season <= usual(trained):
            season = history.best_lag([series.values[:end] for series, end in zip(reading.series, trained)])
        room = min(usual(validated) // 2, sum(validated) // ENOUGH_UNITS, usual(tested))
        horizon = horizon or max(1, min(_USUAL_HORIZON, room))
        wanted = max(_SHORTEST_CONTEXT, 3 * horizon, min(2 * season, _LONGEST_CONTEXT))
        context = self.context or max(2, min(wanted, usual(trained) // 3))
        return WindowSets(reading.series, parts, Scaler(context, horizon, self.precision), season)


def _paths(given: Any) -> list[str]:
    return [str(path) for path in (given if isinstance(given, list | tuple) else [given]) if path]


def _made_up(seed: int) -> Reading:
    steps, random = np.arange(3_000), np.random.default_rng(seed)
    values = 20 + 3 * np.sin(2 * np.pi * steps / 12) + random.normal(0, 0.1, len(steps)).cumsum()
    values += random.normal(0, 0.6, len(steps))
    series = Series("made up", values.round(2), steps.astype(float), [f"step {step}" for step in steps])
    note = "No --data was given, so this is a made-up series: a wave, a drift and noise."
    return Reading([series], Timeline(), season=12, horizon=0, summary=[], notes=[note])


def _summary(
    sets: WindowSets, drawn: Mapping[str, tuple[list[Window], int]], held_out: Mapping[str, list[Recoded]]
) -> Iterator[str]:
    values, (context, horizon, precision, _) = np.concatenate([series.values for series in sets.series]), sets.scaler
    yield (
        f"{len(sets.series):,} series, with {len(values):,} steps in all, {np.isnan(values).sum():,} of them missing. "
        f"Season: {sets.season}."
    )
    steps, digits = counted(horizon, "step"), counted(precision, "digit")
    yield f"A window forecasts {steps} from the {context} before, each scaled to {digits}."
    starts = {}
    for part in held_out:
        first = drawn[part][0][0].series
        labels = sets.series[first].labels[getattr(sets.parts[first], part).first :]
        starts[part] = next(filter(None, labels))
    units = ("series", "series") if sets.units_are_series else ("stretch of time", "stretches of time")
    count = len({window.unit for window in drawn["validation"][0]})
    whose = f"In {sets.series[drawn['validation'][0][0].series].name!r}, v" if len(sets.series) > 1 else "V"
    yield f"{whose}alidation is from {starts['validation']}, and the test from {starts['test']}."
    used = [f"{len(windows):,} of {total:,} for {part}" for part, (windows, total) in drawn.items()]
    yield f"Different windows: {', '.join(used)}. Intervals rest on {counted(count, *units)}."
    for part, windows in held_out.items():
        scores = [f"the {name} {found[MASE.name].mean():.3f}" for name, found in errors_of_baselines(windows).items()]
        yield f"MASE with no model, on the {part} set: {', '.join(scores)}."


def _notes(sets: WindowSets, validation: list[Window]) -> Iterator[str]:
    scored = zip(sets.series, sets.parts, sets.mase_scales["validation"])
    if unscored := [series.name for series, parts, scale in scored if not scale or not parts.validation.length]:
        yield (
            f"{len(unscored):,} of the series, such as {unscored[0]!r}, are not scored: they end before validation, or "
            "in training they are too short or too flat to give MASE a scale."
        )
    if sets.units_are_series:
        yield "The validation period is short, so intervals take the series as independent, which they may not be."
    if sets.season > sets.scaler.context:
        yield f"A model sees less than the season of {sets.season} steps. To show it one, raise series.context."
    if (clipped := sets.share_clipped(validation)) >= _NOTABLE_CLIPPING:
        yield (
            f"{clipped:.0%} of the validation values lie too far outside their context's range for the default scaling "
            "to write. They are scored as they are. A longer series.context may help."
        )
