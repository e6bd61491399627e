"""Keeping a corpus's three sets apart, by the core's guard against leaks, and counting what that took."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from yoto_core import Excerpt, clusters_of, counted, without_copies
from yoto_tasks.corpus.splitting import DOCUMENTS_TO_HOLD_OUT_WHOLE, Indices
from yoto_tasks.corpus.storage import DOCUMENT, END, START, CorpusBytes, Spans, SpanTable, size_of
from yoto_tasks.sources import TooLittleData

_CONTEXT_CHARACTERS = 600
_CONTEXT_BYTES = 4 * _CONTEXT_CHARACTERS
_BYTES_THAT_SHOW_BOILERPLATE = 10_000_000


def clustered(text: CorpusBytes, spans: SpanTable, objective: str) -> tuple[NDArray[np.int64], list[str]]:
    """For each span, the first of its document and that document's near copies. And notes."""
    documents = spans[:, DOCUMENT]
    clusters = clusters_of((span.answer for span in Spans(text, spans)), documents, objective)
    sizes = np.bincount(clusters[np.unique(documents, return_index=True)[1]])
    if sizes.max() >= max(DOCUMENTS_TO_HOLD_OUT_WHOLE, sizes.sum() / 2):
        raise TooLittleData(
            f"the text repeats itself too much to rank on: {sizes.max():,} of its {sizes.sum():,} documents are all "
            "but the same. Give more or other text, or set text.overlap to 0 to allow that"
        )
    if sizes.max() == 1:
        return clusters, []
    found = f"{counted(sizes[sizes > 1].sum(), 'document')} in {counted((sizes > 1).sum(), 'cluster')}"
    return clusters, [f"Near copies are kept together: {found}."]


def separate(
    text: CorpusBytes,
    spans: SpanTable,
    sets: Mapping[str, Indices],
    held_out: Sequence[str],
    objective: str,
    shortest: int,
) -> tuple[SpanTable, dict[str, Indices], list[str]]:
    """The spans and the sets with no copy of a held-out span in another set, and notes.

    If two sets share a passage, it leaves training, or else the second of the two `held_out` sets.
    """
    (first, second), train, notes = held_out, spans[sets["train"]], []
    excerpts = _excerpts(text, spans, sets[first])
    # Some training text shows what is boilerplate, which the held-out sets alone are too small to do.
    searched = np.concatenate([spans[sets[second]], train[:: 1 + size_of(train) // _BYTES_THAT_SHOW_BOILERPLATE]])
    copies = without_copies(Spans(text, searched), excerpts, objective, shortest=shortest)
    scored = np.delete(sets[second], [number for number in copies if number < len(sets[second])])
    if dropped := len(sets[second]) - len(scored):
        notes.append(f"Not scored: {counted(dropped, f'{second} span')} that overlapped the {first} text.")

    excerpts += _excerpts(text, spans, scored)
    copies = without_copies(Spans(text, train), excerpts, objective, shortest=shortest)
    pieces = _pieces(text, train, copies)
    if copies:
        lost = size_of(train[list(copies)]) - size_of(pieces)
        notes.append(
            f"{counted(len(copies), 'training span')} overlapped the held-out text, so the overlap was removed: "
            f"{lost:,} bytes, {lost / size_of(train):.1%} of the training text."
        )
    trained = np.concatenate([np.delete(sets["train"], list(copies)), len(spans) + np.arange(len(pieces))])
    spans = np.concatenate([spans, pieces])
    return spans, {first: sets[first], second: scored, "train": trained[np.argsort(spans[trained, START])]}, notes


def _excerpts(text: CorpusBytes, spans: SpanTable, rows: Indices) -> list[Excerpt]:
    """Each of these spans, with what stands around it in its document."""
    firsts = np.flatnonzero(np.diff(spans[:, DOCUMENT], prepend=-1))
    runs = np.searchsorted(firsts, rows, "right") - 1
    lowest, highest = spans[firsts[runs], START], spans[np.append(firsts[1:], len(spans))[runs] - 1, END]
    excerpts = []
    for start, end, low, high in np.column_stack([spans[rows, START], spans[rows, END], lowest, highest]).tolist():
        before = text[max(low, start - _CONTEXT_BYTES) : start].decode(errors="ignore")[-_CONTEXT_CHARACTERS:]
        after = text[end : min(high, end + _CONTEXT_BYTES)].decode(errors="ignore")[:_CONTEXT_CHARACTERS]
        excerpts.append(Excerpt(before, text[start:end].decode(), after))
    return excerpts


def _pieces(text: CorpusBytes, spans: SpanTable, pieces: Mapping[int, Sequence[tuple[int, int]]]) -> SpanTable:
    """A span for each piece. Pieces are given in characters, by the number of their span."""
    rows = []
    for number, bounds in pieces.items():
        start, end, document, stratum = spans[number].tolist()
        whole = text[start:end].decode()
        for first, last in bounds:
            rows.append((start + len(whole[:first].encode()), start + len(whole[:last].encode()), document, stratum))
    return np.array(rows, np.int64).reshape(-1, spans.shape[1])
