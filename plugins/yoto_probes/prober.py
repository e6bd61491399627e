"""The `labels` prober: a probe for each label of each file."""

import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from attrs import Factory, define
from numpy.typing import NDArray

from yoto_core import InputError, Metric, Probe, Prober, Readings, find_files, setting
from yoto_core.reading import bare_name
from yoto_probes import linear
from yoto_probes.choices import ANSWER_FORMS, choice_accuracy, choice_guesses, choice_probe
from yoto_probes.counts import NgramCounts
from yoto_probes.fields import Fields
from yoto_probes.labelled import labelled_probe
from yoto_probes.parts import Ints
from yoto_probes.rows import Source, read_rows


def _not_from_answers(expected: str, given: str | None) -> float:
    raise TypeError("a probe's scores come from the model's states or likelihoods, not from an answer")


ACCURACY = Metric(
    "accuracy",
    "accuracy",
    _not_from_answers,
    higher_is_better=True,
    perfect=1.0,
    worst=0.0,
    binary=True,
    seed_spread=0.015,
)
AUROC = Metric("auroc", "AUROC", _not_from_answers, higher_is_better=True, perfect=1.0, worst=0.0, seed_spread=0.03)
RMSE = Metric("rmse", "RMSE", _not_from_answers, seed_spread=0.03)
SPEARMAN = Metric(
    "spearman", "Spearman", _not_from_answers, higher_is_better=True, perfect=1.0, worst=-1.0, seed_spread=0.03
)


@define
class Labels(Prober):
    probe: Any = setting("", "a file of labelled rows, a folder or a glob; or a list of them", path=True)
    text: list[str] = setting(Factory(list), "the fields that hold the text; several are joined")
    label: list[str] = setting(Factory(list), "the field that holds the label or the answer; several are a probe each")
    choices: list[str] = setting(Factory(list), "the field that lists the choices, or a field for each")
    split: list[str] = setting(Factory(list), "the field that says train, validation or test; by default, split")
    group: list[str] = setting(Factory(list), "the field whose values stay in one fold, such as a scaffold or a family")
    kind: str = setting("auto", "what a label is", choices=["auto", "classes", "values"])
    answers: str = setting("auto", "how an answer names its choice", choices=["auto", *ANSWER_FORMS])
    header: bool = setting(True, "whether a table has a header; if not, its fields are named from 1")
    rows: int = setting(4_000, "most rows of a probe", at_least=100)

    def read(self, seed: int, longest: int) -> Sequence[Probe]:
        given, paths, probes = Fields(self.text, self.label, self.choices, self.split, self.group), self._files(), []
        used: set[str] = set()
        for path, stem in zip(paths, _names(paths)):
            file, fields, by_label = read_rows(path, given, self.header, self.corpus.as_read)
            used.update(name.lower() for names in fields for name in names)
            for label, rows in by_label.items():
                name = _plain(f"{stem}-{label}") if len(by_label) > 1 else stem
                source = Source(name, file, fields._replace(labels=[label]), rows, self.corpus)
                if fields.choices:
                    probes.append(choice_probe(source, self.answers, self.rows, seed, longest))
                else:
                    probes.append(labelled_probe(source, self.kind, self.rows, seed, longest))
        for key, names in zip(("text", "label", "choices", "split", "group"), given):
            if unused := [name for name in names if name.lower() not in used]:
                raise InputError(f"probes.{key} names {unused[0]!r}, and no probe file has that field")
        if any(probe.data["kind"] != "choices" for probe in probes) and not find_spec("sklearn"):
            raise InputError("a linear probe needs the probes extra. In yoto's folder: pip install '.[probes]'")
        return probes

    def _files(self) -> list[Path]:
        given = self.probe if isinstance(self.probe, list | tuple) else [self.probe]
        if not all(given):
            raise InputError("there is no probe: give --probe FILE")
        files = {file.resolve(): file for path in given for file in find_files(os.fspath(path)).values()}
        return list(files.values())

    def metrics(self, probe: Probe) -> Sequence[Metric]:
        if probe.data["kind"] == "values":
            return [RMSE, SPEARMAN]
        return [AUROC, ACCURACY] if len(set(probe.data.get("labels", ()))) == 2 else [ACCURACY]

    def guesses(self, probe: Probe) -> Mapping[str, linear.Floats]:
        if probe.data["kind"] == "choices":
            return {ACCURACY.name: choice_guesses(probe)}
        guess = linear.value_guesses if probe.data["kind"] == "values" else linear.class_guesses
        return guess(probe.data["labels"], _folds(probe))

    def score(self, probe: Probe, readings: Readings) -> Mapping[str, linear.Floats]:
        if probe.data["kind"] == "choices":
            return {ACCURACY.name: choice_accuracy(probe, readings)}
        score = linear.value_scores if probe.data["kind"] == "values" else linear.class_scores
        return score(_pooled(readings.states(), probe), probe.data["labels"], _folds(probe))

    def control(self, probe: Probe) -> Readings:
        return NgramCounts(probe.texts)


def _folds(probe: Probe) -> Ints:
    """Before format 4, a probe had no parts."""
    return np.array(probe.data["folds"]) if "folds" in probe.data else linear.even_folds(probe.data["labels"])


def _pooled(states: NDArray[np.float32], probe: Probe) -> linear.Floats:
    """Each row's state, as the mean of its pieces' by their bytes."""
    counts = np.array(probe.data.get("pieces") or [1] * len(states))
    sizes, starts = np.array([[len(text.encode())] for text in probe.texts], float), np.cumsum(counts) - counts
    return np.add.reduceat(states * sizes, starts) / np.add.reduceat(sizes, starts)


def _plain(name: str) -> str:
    return re.sub(r"[^\w-]+", "_", name).strip("_") or "probe"


def _names(paths: Sequence[Path]) -> list[str]:
    """Each file's own, and where several share that, their places too."""
    names = [_plain(bare_name(path.name).removesuffix(".yoto-rows")) for path in paths]
    counts = Counter(names)
    return [f"{name}-{place}" if counts[name] > 1 else name for place, name in enumerate(names, 1)]
