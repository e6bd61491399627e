"""Finding passages of held-out text in other text, in time that grows as that text does.

This is the n-gram test of language modelling, with Karp-Rabin hashes: every window of the held-out text is indexed, and
every window of the other text is looked up. White space and the case of ASCII letters are left out of both, so a copy
is found however it is cut, wrapped or indented. So is boilerplate, such as a licence or a log's prefix: new text will
have it too, so to learn it is no leak.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from yoto_tasks.corpus.cutting import trimmed
from yoto_tasks.corpus.storage import END, START, Spans, Table, Text

Hashes = NDArray[np.uint64]
Places = NDArray[np.int64]

# Odd, so that it has an inverse in 64-bit arithmetic.
_BASE = 0x9E3779B97F4A7C15
_BYTES_AT_ONCE = 1 << 18
# Boilerplate is in this many held-out spans, and in this share both of them and of a sample of the training spans.
_BOILERPLATE_SPANS, _BOILERPLATE_SHARE = 10, 0.02
_SAMPLED_SPANS = 1_000
# How many windows' length of text is read on each side of a span.
_CONTEXT = 6
# A span that keeps less than this share is dropped.
_SMALLEST_REST = 0.25
_IS_COUNTED = np.array([not bytes([byte]).isspace() for byte in range(256)])


class Passages:
    """A set of hashes. A table of their top bits turns most look-ups away before the binary search."""

    def __init__(self, parts: Sequence[Hashes]) -> None:
        self._sorted = hashes = np.sort(_joined(parts))
        bits = min(26, len(hashes).bit_length() + 4)
        self._shift = np.uint64(64 - bits)
        self._present = np.zeros(1 << bits, bool)
        self._present[hashes >> self._shift] = True

    def find(self, hashes: Hashes) -> Places:
        """The places of those that are in the set."""
        likely = np.flatnonzero(self._present[(hashes >> self._shift).view(np.int64)])
        nearest = np.searchsorted(self._sorted, hashes[likely]).clip(max=len(self._sorted) - 1)
        return likely[self._sorted[nearest] == hashes[likely]]


class _Windows(NamedTuple):
    """Passages of some spans that are laid end to end. Places count only the bytes that are not white space."""

    hashes: Hashes
    starts: Places
    ends: Places

    def cover(self, passages: Passages, size: int) -> NDArray[np.bool_]:
        """For each place, whether it is in one of the passages."""
        hits = passages.find(self.hashes)
        if not len(hits):
            return np.zeros(size, bool)
        opened = np.bincount(self.starts[hits], minlength=size + 1)
        closed = np.bincount(self.ends[hits], minlength=size + 1)
        return np.cumsum(opened - closed)[:size] > 0


class _Folded:
    """Spans end to end, in lower case and without white space."""

    def __init__(self, texts: list[bytes]) -> None:
        data = np.frombuffer(b"".join(texts).lower(), np.uint8)
        # For each place, its offset in the joined texts.
        self.offsets = np.flatnonzero(_IS_COUNTED[data])
        self.symbols = data[self.offsets]
        # Where each span starts, and the last one ends: as offsets, and as places.
        self.text_borders = np.cumsum([0, *map(len, texts)])
        self.borders = np.searchsorted(self.offsets, self.text_borders)


class Overlap:
    """Compares spans of text. A passage is `window` bytes long, or is a whole span that has fewer."""

    def __init__(self, window: int, held_out: Spans, train: Spans) -> None:
        """What recurs all over both sets is boilerplate."""
        self._window = window
        self._powers = self._inverses = np.empty(0, np.uint64)
        self.boilerplate: Passages | None = None
        recurring = self._recurring(held_out, _BOILERPLATE_SPANS)
        if len(recurring):
            some = train[:: max(1, len(train) // _SAMPLED_SPANS)]
            recurring = np.intersect1d(recurring, self._recurring(some, 2))
        if len(recurring):
            self.boilerplate = Passages([recurring])

    def _recurring(self, spans: Spans, fewest: int) -> Hashes:
        hashes, counts = np.unique(_joined(self.passages(spans.text, spans.bounds)), return_counts=True)
        return hashes[counts >= max(fewest, _BOILERPLATE_SHARE * len(spans))]

    def _sums(self, symbols: NDArray[np.uint8]) -> Hashes:
        """A passage's hash is the difference of two of these, over the power at its start. Sums wrap around."""
        size = len(symbols)
        if size > len(self._powers):
            self._powers = np.full(2 * size, _BASE, np.uint64).cumprod()
            self._inverses = np.full(2 * size, pow(_BASE, -1, 2**64), np.uint64).cumprod() * np.uint64(_BASE)
        sums = np.zeros(size + 1, np.uint64)
        np.cumsum((symbols + np.uint64(1)) * self._powers[:size], out=sums[1:])
        return sums

    def _windows(self, folded: _Folded, counted: Places) -> _Windows:
        """Those that the `counted` places make."""
        window, borders = self._window, folded.borders
        count, sums = max(0, len(counted) - window + 1), self._sums(folded.symbols[counted])
        sliding = _Windows(
            (sums[window:] - sums[:count]) * self._inverses[:count], counted[:count], counted[window - 1 :] + 1
        )
        is_short = (np.diff(np.searchsorted(counted, borders)) < window) & (np.diff(borders) > 0)
        if not is_short.any():
            return sliding
        starts, ends, sums = borders[:-1][is_short], borders[1:][is_short], self._sums(folded.symbols)
        whole = _Windows((sums[ends] - sums[starts]) * self._inverses[starts], starts, ends)
        return _Windows(*(np.concatenate(pair) for pair in zip(sliding, whole)))

    def _own_places(self, folded: _Folded) -> Places:
        """Those that are not in boilerplate."""
        places = np.arange(len(folded.symbols))
        if not self.boilerplate:
            return places
        return places[~self._windows(folded, places).cover(self.boilerplate, len(places))]

    def passages(self, text: Text, spans: Table) -> list[Hashes]:
        """Each span's different ones. They reach half a window beyond it, to find a copy that is cut elsewhere."""
        found, reach = [], _CONTEXT * self._window
        for start, end in spans[:, : END + 1].tolist():
            folded = _Folded([text[max(0, start - reach) : start], text[start:end], text[end : end + reach]])
            windows = self._windows(folded, self._own_places(folded))
            middles = (windows.starts + windows.ends) // 2
            found.append(np.unique(windows.hashes[(folded.borders[1] <= middles) & (middles < folded.borders[2])]))
        return found

    def is_boilerplate(self, span: bytes) -> bool:
        """Whether it has nothing else."""
        folded = _Folded([span])
        return len(folded.symbols) > 0 and not len(self._own_places(folded))

    def without(self, passages: Passages, text: Text, spans: Table) -> Table:
        """The spans, each cut to its longest stretch with none of the passages. One with little left becomes empty."""
        result = spans.copy()
        for row, start, end in self._free_stretches(passages, text, spans):
            span = text[spans[row, START] : spans[row, END]]
            start, end = trimmed(span, start, end)
            if end - start < _SMALLEST_REST * len(span):
                end = start
            result[row, [START, END]] = spans[row, START] + start, spans[row, START] + end
        return result

    def _free_stretches(self, passages: Passages, text: Text, spans: Table) -> Iterator[tuple[int, int, int]]:
        """For each span that has some of the passages: its row, and the longest stretch within it that has none."""
        sizes = np.cumsum(spans[:, END] - spans[:, START])
        first = 0
        while first < len(spans):
            last = int(np.searchsorted(sizes, sizes[first] + _BYTES_AT_ONCE))
            # Passages run across spans, so a batch is read with its neighbours.
            before = min(first, int(np.searchsorted(sizes, sizes[first - 1] - _CONTEXT * self._window)))
            after = int(np.searchsorted(sizes, sizes[last - 1] + _CONTEXT * self._window)) + 1
            texts = [text[start:end] for start, end in spans[before:after, : END + 1].tolist()]
            for at, start, end in self._free_in_batch(passages, texts):
                if first <= before + at < last:
                    yield before + at, start, end
            first = last

    def _free_in_batch(self, passages: Passages, texts: list[bytes]) -> Iterator[tuple[int, int, int]]:
        folded = _Folded(texts)
        borders, offsets = folded.borders, folded.offsets
        taken = np.flatnonzero(self._windows(folded, self._own_places(folded)).cover(passages, len(offsets)))
        taken_before = np.searchsorted(taken, borders)
        for at in np.flatnonzero(np.diff(taken_before)).tolist():
            own = taken[taken_before[at] : taken_before[at + 1]]
            walls = np.concatenate([[borders[at] - 1], own, [borders[at + 1]]])
            widest = int(np.diff(walls).argmax())
            first, last = walls[widest] + 1, walls[widest + 1] - 1
            if first > last:
                yield at, 0, 0
            else:
                span_start = folded.text_borders[at]
                yield at, int(offsets[first] - span_start), int(offsets[last] + 1 - span_start)


def _joined(parts: Sequence[Hashes]) -> Hashes:
    return np.concatenate([np.empty(0, np.uint64), *parts])
