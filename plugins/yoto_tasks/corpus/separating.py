"""Keeping the passages of held-out text out of the other sets, and counting what that took."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from yoto_core import Example
from yoto_tasks.corpus.overlap import Hashes, Overlap, Passages
from yoto_tasks.corpus.splitting import Indices
from yoto_tasks.corpus.storage import END, START, Spans, Table, Text
from yoto_tasks.sources import counted


def _sizes(spans: Table) -> NDArray[np.int64]:
    return spans[:, END] - spans[:, START]


def separate(
    text: Text, spans: Table, sets: dict[str, Indices], held_out: Sequence[str], window: int
) -> tuple[Table, dict[str, Indices], list[str]]:
    """The spans with shared passages cut out, the sets without the spans that this empties, and notes.

    Each of the `held_out` sets gives way to those before it, and the training set to them all.
    """
    spans, sets, notes = spans.copy(), dict(sets), []
    scored = np.concatenate([sets[name] for name in held_out])
    overlap = Overlap(window, Spans(text, spans[scored]), Spans(text, spans[sets["train"]]))
    if overlap.boilerplate:
        unscored = 0
        for name in held_out:
            bounds = spans[sets[name], : END + 1].tolist()
            is_boilerplate = np.array([overlap.is_boilerplate(text[start:end]) for start, end in bounds], bool)
            sets[name] = sets[name][~is_boilerplate]
            unscored += int(is_boilerplate.sum())
        note = "Passages that recur all over the text, as a licence does, stay in training."
        if unscored:
            note += f" Held-out spans with nothing else in them are not scored: {unscored:,}."
        notes.append(note)
    earlier: list[Hashes] = []
    for turn, name in enumerate([*held_out, "train"]):
        rows = sets[name]
        before = _sizes(spans[rows])
        if earlier:
            spans[rows] = overlap.without(Passages(earlier), text, spans[rows])
        after = _sizes(spans[rows])
        sets[name] = rows[after > 0]
        if name in held_out:
            earlier += overlap.passages(text, spans[sets[name]])
        if changed := int((after < before).sum()):
            own, others = name.replace("train", "training"), " or ".join(held_out[:turn])
            dropped, lost = int((after == 0).sum()), int((before - after).sum())
            notes.append(
                f"Kept apart: {counted(changed, f'{own} span')} overlapped the {others} text. Dropped {dropped:,} and "
                f"shortened {changed - dropped:,}, which takes {lost:,} bytes, {lost / before.sum():.1%} of the {own} "
                "text."
            )
    return spans, sets, notes


def apart_from(train: Spans, held_out: Sequence[Example], window: int) -> Spans:
    """Training spans without the passages of another dataset's held-out spans."""
    texts = [example.answer.encode() for example in held_out]
    borders = np.cumsum([0, *map(len, texts)])
    text, own = b"".join(texts), np.column_stack([borders[:-1], borders[1:]])
    overlap = Overlap(window, Spans(text, own), train)
    spans = overlap.without(Passages(overlap.passages(text, own)), train.text, train.bounds)
    return Spans(train.text, spans[_sizes(spans) > 0])
