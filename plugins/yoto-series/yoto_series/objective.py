"""Forecasts: drawn from the model, put back into the series' units, and scored there."""

import inspect
import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, cast

import numpy as np
from attrs import evolve

from yoto_core import Chart, Dataset, Example, InputError, Metric, Objective, Profile, Recoded, Responses, State, Study
from yoto_series import scaling as scaling_module
from yoto_series.cells import as_text, typed_values
from yoto_series.grid import Floats
from yoto_series.metrics import INVALID_RATE, LEVELS, MEDIAN, errors, errors_of_guesses
from yoto_series.reading import Reader
from yoto_series.scaling import Frame, Scaling

_MOST_TYPED = 1_000_000
_MOST_EPOCHS = 2


def _scaling(state: State | None) -> Scaling:
    """From a dataset's `scoring`, which a profile keeps as its `objective_state`."""
    assert state is not None
    return Scaling(**state["scaling"])


def _samples(dataset: Dataset) -> int:
    assert dataset.scoring is not None
    return dataset.scoring["samples"]


class Forecasting(Objective):
    """Its held-out examples are `Recoded`, as `Windows.held_out` makes them."""

    unit = "windows"
    longest_typed = _MOST_TYPED

    def score(self, dataset: Dataset, responses: Responses) -> Mapping[str, Floats]:
        scaling, windows = _scaling(dataset.scoring), cast(Sequence[Recoded], responses.examples)
        forecasts, invalid = [], []
        for window, answers in zip(windows, responses.samples(_samples(dataset))):
            context = typed_values(window.original.prompt)
            forecasts.append(scaling.quantiles(context, answers, LEVELS))
            frame = scaling.frame(context)
            invalid.append(np.mean([not _is_whole(frame, answer, scaling.horizon) for answer in answers]))
        details = [
            {
                "series": window.details["series"],
                "start": window.details["start"],
                "quantiles": dict(zip(map(str, LEVELS), forecast)),
                "guesses": {name: guess["forecast"] for name, guess in window.details["guesses"].items()},
            }
            for window, forecast in zip(windows, forecasts)
        ]
        responses.keep([as_text(forecast[MEDIAN]) for forecast in forecasts], details)
        return errors(windows, np.array(forecasts)) | {INVALID_RATE.name: np.array(invalid)}

    def guesses(self, dataset: Dataset, metric: Metric) -> Iterable[Floats]:
        return [own[metric.name] for own in errors_of_guesses(cast(Sequence[Recoded], dataset.validation)).values()]

    def decoding_passes(self, dataset: Dataset) -> float:
        context, horizon, _ = _scaling(dataset.scoring)
        return (context + _samples(dataset) * horizon) / (context + horizon)

    def training_errors(self, dataset: Dataset, metric: Metric, responses: Responses) -> Floats:
        """The mean miss as a share of the frame. A training row keeps no original to be scored against."""
        top = 10 ** _scaling(dataset.scoring).precision - 1
        frame, found = Frame(0.0, 1 / top, top), []
        for example, answer in zip(responses.examples, responses.answers()):
            truth = frame.read(example.answer)
            misses = [abs(right - written) for right, written in zip(truth, frame.read(answer))]
            found.append((sum(misses) + len(truth) - len(misses)) / len(truth))
        return np.array(found)

    def profile(self, dataset: Dataset) -> Profile:
        """The frame's limits are the data's, so no window has to be read."""
        context, horizon, precision = _scaling(dataset.scoring)
        limits = ("0", "9" * precision)
        extremes = [Example(" ".join([each] * context) + "=", " ".join([each] * horizon)) for each in limits]
        return evolve(
            Profile.of(extremes), prompt_characters=" 0123456789=", objective_state=dict(dataset.scoring or {})
        )

    def warnings(self, study: Study, rows: Mapping[str, int]) -> list[str]:
        if (epochs := max(rows.values()) / len(study.dataset.train)) <= _MOST_EPOCHS:
            return []
        return [
            f"A model reads each training window about {epochs:.0f} times in the same tokens, so it may learn them by "
            "heart. That favours the candidates that learn slowly. Give more data, or fewer steps."
        ]

    def read_prompt(self, profile: Profile, typed: str) -> str:
        try:
            return _scaling(profile.objective_state).prompt(typed_values(typed))
        except ValueError as error:
            raise InputError(str(error)) from None

    def why_unanswerable(self, profile: Profile, prompt: str) -> None:
        """Once it is scaled, every context is like those of training."""

    def novelties(self, profile: Profile, prompt: str) -> Iterable[str]:
        return []

    def sample_count(self, profile: Profile) -> int:
        return profile.objective_state["samples"]

    def predicted(self, profile: Profile, typed: str, answers: Sequence[str | None]) -> str | None:
        scaling, values = _scaling(profile.objective_state), typed_values(typed)
        if not any(map(scaling.frame(values).read, answers)):
            return None
        return as_text(scaling.forecast(values, answers))

    def prompts_in(self, profile: Profile, path: Path) -> Mapping[str, str]:
        """The end of each series in it."""
        scaling, prompts = _scaling(profile.objective_state), {}
        for series in Reader(**profile.objective_state["reader"]).read([str(path)]).series:
            values = series.values[-scaling.context :].tolist()
            try:
                scaling.filled(values)
            except ValueError as error:
                raise InputError(f"{path}, series {series.name!r}: {error}") from None
            prompts[series.name] = as_text(values)
        return prompts

    def made_up_prompt(self, profile: Profile) -> str:
        scaling = _scaling(profile.objective_state)
        return scaling.prompt([math.sin(step) for step in range(scaling.context)])

    def write_export_files(self, profile: Profile, folder: Path) -> list[str]:
        scaling = _scaling(profile.objective_state)
        (folder / "scaling.py").write_text(f"{inspect.getsource(scaling_module)}\n\nSCALING = {scaling!r}\n", "utf-8")
        return [
            "The model reads and writes scaled values, so `SCALING` of scaling.py goes around it. "
            f"`SCALING.prompt(values)` makes the prompt from a series' last {scaling.context} values. Generate answers "
            f"with `do_sample=True, top_k=0, num_return_sequences={self.sample_count(profile)}`; "
            f"`SCALING.forecast(values, answers)` is then the next {scaling.horizon}, in the series' units."
        ]

    def charts(self, predictions: Iterable[Mapping[str, Any]]) -> list[Chart]:
        from yoto_series.chart import forecast_chart

        records = list(predictions)
        return [forecast_chart(records)] if records else []


def _is_whole(frame: Frame, answer: str | None, horizon: int) -> bool:
    return answer is not None and len(frame.read(answer)) == len(answer.split()) == horizon
