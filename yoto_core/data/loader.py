"""Training rows: which example each candidate gets next, and its tokens."""

import hashlib
from collections.abc import Sequence
from random import Random

import numpy as np

from yoto_core.data.rows import Ints, Rows, encode, spans
from yoto_core.data.vocabulary import Vocabulary
from yoto_core.interfaces.task import Example, Groups

_CHUNK_ROWS = 256
_CACHED_TOKENS = 64_000_000
# The cache has an entry for each candidate and example. With more than this, few rows are ever read twice.
_CACHE_ENTRIES = 16_000_000
_MOST_REPEATS = 10


class Sampler:
    """Each candidate walks the training set on its own, so its position is just the rows that it has had.

    They start at different points, so that the shared model meets as many different problems as it can.
    """

    def __init__(self, examples: int, candidates: int, seed: int, groups: Groups | None = None) -> None:
        self._candidates, self._seed = candidates, seed
        random = np.random.default_rng([seed, 0])
        order = random.permutation(_weighted(groups, random) if groups and groups.weights else np.arange(examples))
        self._epoch = len(order)
        self._chunks = np.array_split(order, -(-len(order) // _CHUNK_ROWS))
        self._sizes = np.array([len(chunk) for chunk in self._chunks])

    def examples(self, drawn: Ints, rows_had: Ints) -> tuple[Ints, Ints]:
        """For each candidate in `drawn`: the number of its next example, and how many rows it had before that."""
        parts, positions = [], []
        for index, count in zip(*(each.tolist() for each in np.unique(drawn, return_counts=True))):
            position, end = int(rows_had[index]), int(rows_had[index] + count)
            positions.append(np.arange(position, end))
            while position < end:
                parts.append(self._rest_of_chunk(index, position)[: end - position])
                position += len(parts[-1])
        unsort = np.argsort(np.argsort(drawn, kind="stable"))
        return np.concatenate(parts)[unsort], np.concatenate(positions)[unsort]

    def _rest_of_chunk(self, candidate: int, position: int) -> Ints:
        epoch, position = divmod(position, self._epoch)
        count = len(self._chunks)
        order = np.random.default_rng([self._seed, 1, epoch]).permutation(count)
        order = np.roll(order, -(candidate * count // self._candidates))
        ends = np.cumsum(self._sizes[order])
        turn = int(np.searchsorted(ends, position, side="right"))
        chunk = int(order[turn])
        within = np.random.default_rng([self._seed, 2, epoch, chunk, candidate]).permutation(self._sizes[chunk])
        return self._chunks[chunk][within[position - ends[turn] :]]


def _weighted(groups: Groups, random: np.random.Generator) -> Ints:
    """An epoch in which each group has its share: those that have too few examples repeat them."""
    members = [np.flatnonzero(np.asarray(groups.train) == group) for group in range(len(groups.names))]
    present = [(own, weight) for own, weight in zip(members, groups.weights) if len(own) and weight]
    longest = _MOST_REPEATS * len(groups.train) / sum(weight for _, weight in present)
    length = min(max(len(own) / weight for own, weight in present), longest)
    return np.concatenate([np.resize(random.permutation(own), round(weight * length)) for own, weight in present])


class _RowRandom(Random):
    """A row's own random stream. It costs nothing until it is drawn from, as it is for most tokenizers."""

    def __init__(self, *key: int) -> None:
        self._key, self.draws, self.gauss_next = key, 0, None

    def getrandbits(self, bits: int, /) -> int:
        self.draws += 1
        size = -(-bits // 8)
        digest = hashlib.shake_128(repr((self._key, self.draws)).encode()).digest(size)
        return int.from_bytes(digest) >> (8 * size - bits)

    def random(self) -> float:
        return self.getrandbits(53) / 2**53


class Loader:
    """Tokenizes only the rows that are asked for, and keeps those that do not vary at random."""

    def __init__(self, vocabulary: Vocabulary, examples: Sequence[Example]) -> None:
        self._candidates, self._examples = vocabulary.candidates, examples
        cached = len(self._candidates) * len(examples) <= _CACHE_ENTRIES
        # For each candidate and example: where its tokens start in `_tokens`, its length (0 until it is kept) and
        # its prompt's length.
        self._index = np.zeros((3, len(self._candidates), len(examples)), np.int32) if cached else None
        self._used = 0
        self._tokens: list[np.ndarray | None] = [None] * 4
        self._value_size = max(each.tokenizer.value_size for each in self._candidates)

    def rows(self, candidates: Ints, examples: Ints, positions: Ints, seed: int) -> Rows:
        """One row for each entry. `positions` and `seed` decide the rows that vary, which differ in each epoch."""
        known = np.zeros(len(candidates), bool) if self._index is None else self._index[1, candidates, examples] > 0
        parts = [self._cached(candidates[known], examples[known])] if known.any() else []
        if known.all():
            return parts[0]
        order = [np.flatnonzero(known)]
        for index in np.unique(candidates[~known]).tolist():
            order.append(np.flatnonzero(~known & (candidates == index)))
            numbers = examples[order[-1]]
            randoms = [_RowRandom(seed, position) for position in positions[order[-1]].tolist()]
            parts.append(encode(self._candidates[index], map(self._examples.__getitem__, numbers.tolist()), randoms))
            if not any(random.draws for random in randoms):
                self._keep(parts[-1], numbers)
        return Rows.join(parts).take(np.argsort(np.concatenate(order)))

    def _cached(self, candidates: Ints, examples: Ints) -> Rows:
        assert self._index is not None
        starts, lengths, prompt_lengths = self._index[:, candidates, examples]
        tokens = spans(starts, lengths)
        ids, places, shifts, values = (None if each is None else each[tokens] for each in self._tokens)
        assert ids is not None
        return Rows(ids, places, shifts, values, lengths, prompt_lengths, candidates)

    def _keep(self, rows: Rows, examples: Ints) -> None:
        room, end = _CACHED_TOKENS // max(1, self._value_size), self._used + len(rows.ids)
        if self._index is None or end > room:
            return
        for kind, array in enumerate(rows.per_token):
            if array is not None:
                kept = self._tokens[kind]
                if kept is None:
                    # Pages of zeros take no memory until they are written.
                    kept = self._tokens[kind] = np.zeros((room, self._value_size)[: array.ndim], array.dtype)
                kept[self._used : end, *map(slice, array.shape[1:])] = array
        self._index[:, rows.candidates, examples] = self._used + rows.starts, rows.lengths, rows.prompt_lengths
        self._used = end
