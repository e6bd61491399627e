"""The `text` task: predict a corpus, scored in bits per byte."""

from pathlib import Path

import numpy as np
from attrs import define
from numpy.typing import NDArray

from yoto_core import BITS_PER_BYTE, Dataset, InputError, Task, setting
from yoto_tasks.corpus import Corpus, Spans

_BLOCK_SPANS = 32
_DOCUMENTS_TO_HOLD_OUT_WHOLE = 100
_FEWEST_SPANS = 20
_HELD_OUT_SHARE = 0.1


@define
class Text(Task):
    data: str = setting("", "a text file, a folder of them, or JSON Lines", path=True)
    val_data: str = setting("", "your own validation text", path=True)
    test_data: str = setting("", "your own test text", path=True)
    field: str = setting("text", "the key of the text in JSON Lines")
    span: int = setting(1024, "most bytes in a row", at_least=16, at_most=16_384)
    validation_size: int = setting(500, "most validation spans", at_least=_FEWEST_SPANS)
    test_size: int = setting(1_000, "most test spans", at_least=1)

    def load(self, seed: int) -> Dataset:
        if not self.data:
            raise InputError("there is no corpus: give --data PATH")
        corpus, random = Corpus(self.field), np.random.default_rng(seed)
        # Held-out text is read first, so that a document in both is dropped from training.
        paths = {"test": self.test_data, "validation": self.val_data, "train": self.data}
        sets = {name: corpus.spans(corpus.add(Path(path)), self.span) for name, path in paths.items() if path}
        share = int(_HELD_OUT_SHARE * len(sets["train"]))
        for name, size in (("test", self.test_size), ("validation", self.validation_size)):
            if name in sets:
                sets[name] = random.permutation(sets[name])[:size]
            else:
                sets[name], sets["train"] = _held_out(sets["train"], min(size, share), random)
        if min(len(sets["train"]), len(sets["validation"])) < _FEWEST_SPANS or not len(sets["test"]):
            needed = round(_FEWEST_SPANS / _HELD_OUT_SHARE) * self.span
            raise InputError(
                f"too little text to rank on: there are {len(corpus.text):,} bytes, and spans of {self.span} "
                f"need about {needed:,}"
            )
        notes = []
        if corpus.repeats:
            notes.append(f"{corpus.repeats:,} documents repeat another, and were dropped.")
        if corpus.skipped:
            notes.append(
                f"{len(corpus.skipped):,} files are not UTF-8 text, such as {corpus.skipped[0]}, and were skipped."
            )
        train, validation, test = (Spans(corpus.text, sets[name][:, :2]) for name in ("train", "validation", "test"))
        return Dataset(train, list(validation), list(test), BITS_PER_BYTE.name, [BITS_PER_BYTE], notes)


def _held_out(
    spans: NDArray[np.int64], count: int, random: np.random.Generator
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Whole documents if there are many, else contiguous blocks; and the spans that are left to train on."""
    documents = spans[:, 2]
    sizes = np.bincount(documents)
    whole = np.count_nonzero(sizes) >= _DOCUMENTS_TO_HOLD_OUT_WHOLE and sizes.max() < _HELD_OUT_SHARE * len(spans)
    units = documents if whole else np.arange(len(spans)) // max(1, min(_BLOCK_SPANS, count // 2))
    starts = np.flatnonzero(np.diff(units, prepend=-1))
    ends = np.append(starts[1:], len(spans))
    taken: list[int] = []
    left = np.ones(len(spans), bool)
    for unit in random.permutation(len(starts)):
        if len(taken) >= count:
            break
        left[starts[unit] : ends[unit]] = False
        # One block of a long document, so that no single one fills the set.
        first = int(random.integers(starts[unit], max(starts[unit], ends[unit] - _BLOCK_SPANS) + 1))
        taken += range(first, min(first + _BLOCK_SPANS, ends[unit]))
    return spans[taken[:count]], spans[left]
