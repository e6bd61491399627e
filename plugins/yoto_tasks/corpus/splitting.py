"""Holding text out: from every group, and from as many documents as there are to spare."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from yoto_tasks.corpus.storage import DOCUMENT, SpanTable
from yoto_tasks.groups import apportion

HELD_OUT_SHARE = 0.1
FEWEST_SPANS = 20
DOCUMENTS_TO_HOLD_OUT_WHOLE = 100
# A small corpus gives up to a fifth of its documents to validation, to reach this many.
_ENOUGH_DOCUMENTS = 30
# With fewer documents than this, an interval over documents says little, and blocks are the unit.
_FEWEST_UNITS = 15
_BLOCK_SPANS = 8
_ENOUGH_BLOCKS = 100

Indices = NDArray[np.intp]
HoldOut = Callable[[NDArray[np.int64], int, str, bool, np.random.Generator], tuple[Indices, Indices]]


def quotas(total: int, available: Sequence[int], shares: Sequence[float]) -> list[int]:
    """Each group's spans in a held-out set: its share, but enough for a score of its own, and what it can spare."""
    floor = min(FEWEST_SPANS, total // max(1, int(np.count_nonzero(available))))
    total = min(total, sum(available))
    wanted = apportion(total, [share if count else 0 for share, count in zip(shares, available)])
    counts = [min(count, max(share, floor, 1)) for share, count in zip(wanted, available)]
    while sum(counts) > total and max(counts) > max(floor, 1):
        counts[counts.index(max(counts))] -= 1
    return counts


def spare(spans: int) -> int:
    """What a group can give to each held-out set."""
    return max(1, int(HELD_OUT_SHARE * spans)) if spans >= 3 else 0


def has_many_documents(documents: NDArray[np.int64], clusters: NDArray[np.int64]) -> bool:
    """Whether whole clusters can be held out. Both are given for each span."""
    if len(np.unique(documents)) < DOCUMENTS_TO_HOLD_OUT_WHOLE:
        return False
    return bool(np.bincount(clusters).max() < HELD_OUT_SHARE * len(clusters))


def blocks(documents: NDArray[np.int64], length: int) -> NDArray[np.int64]:
    """Numbers runs of up to `length` spans, which never cross from one document into the next."""
    at = np.arange(len(documents))
    first_of_document = np.maximum.accumulate(np.where(np.diff(documents, prepend=-1) != 0, at, 0))
    return np.cumsum((at - first_of_document) % length == 0)


def from_documents(
    documents: NDArray[np.int64], count: int, for_validation: bool, random: np.random.Generator
) -> tuple[Indices, Indices]:
    """The spans to score, and all the spans of their documents, which training must not see."""
    names = np.unique(documents)
    most = int(HELD_OUT_SHARE * len(names))
    if for_validation:
        most = max(most, min(_ENOUGH_DOCUMENTS, len(names) // 5))
    order = random.permutation(names)
    sizes = np.bincount(documents)[order]
    # No one document may fill the set.
    cap = max(2, -(-3 * count // max(1, min(count, most))))
    enough = int(np.searchsorted(np.cumsum(np.minimum(sizes, cap)), count)) + 1
    chosen = order[: max(min(count, most), min(enough, len(names) // 5))]
    offered = random.permutation(np.flatnonzero(np.isin(documents, chosen)))
    by_document = np.argsort(documents[offered], kind="stable")
    sorted_documents = documents[offered][by_document]
    turn = np.empty(len(offered), np.intp)
    turn[by_document] = np.arange(len(offered)) - np.searchsorted(sorted_documents, sorted_documents)
    taken = np.sort(offered[turn < cap][:count])
    return taken, np.flatnonzero(np.isin(documents, documents[taken]))


def from_blocks(documents: NDArray[np.int64], count: int, random: np.random.Generator) -> Indices:
    """Short runs of spans from all over the text."""
    length = min(_BLOCK_SPANS, max(1, count // _ENOUGH_BLOCKS))
    numbers = blocks(documents, length)
    place = random.permutation(int(numbers.max(initial=0)) + 1)[numbers]
    return np.sort(np.argsort(place, kind="stable")[:count])


def units(spans: SpanTable, groups: NDArray[np.int64], block_of: NDArray[np.int64]) -> list[int]:
    """For each validation span its document; in a group with few of them, its block."""
    found = np.empty(len(spans), np.int64)
    for group in np.unique(groups):
        in_group = groups == group
        documents = spans[in_group, DOCUMENT]
        found[in_group] = 2 * documents if len(np.unique(documents)) >= _FEWEST_UNITS else 2 * block_of[in_group] + 1
    return list(map(int, np.unique(found, return_inverse=True)[1]))


def unit_blocks(spans: SpanTable) -> NDArray[np.int64]:
    return blocks(spans[:, DOCUMENT], _BLOCK_SPANS)


def hold_out(
    documents: NDArray[np.int64], count: int, name: str, whole: bool, random: np.random.Generator
) -> tuple[Indices, Indices]:
    """For the set `name`: the spans to score, and all that training must not see."""
    if whole:
        return from_documents(documents, count, name == "validation", random)
    scored = from_blocks(documents, count, random)
    return scored, scored


def split(
    documents: NDArray[np.int64],
    clusters: NDArray[np.int64],
    given: dict[str, Indices],
    groups: NDArray[np.int64],
    shares: Sequence[float],
    sizes: dict[str, int],
    seed: int,
    draw: HoldOut,
) -> tuple[dict[str, Indices], list[bool]]:
    """The spans of each set, and for each group whether its held-out documents are whole.

    A cluster of near copies is held out as one document. `given` has the spans of the training files, and of the user's
    own held-out files if there are any.
    """
    random = np.random.default_rng(seed)
    left = [given["train"][groups[given["train"]] == group] for group in range(len(shares))]
    spared = [spare(len(rows)) for rows in left]
    whole = [has_many_documents(documents[rows], clusters[rows]) for rows in left]
    sets = {}
    for name, size in sizes.items():
        taken = []
        if name in given:
            offered = [given[name][groups[given[name]] == group] for group in range(len(shares))]
            counts = [len(rows) for rows in offered]
            quota = quotas(size, counts, shares if all(shares) else counts)
            taken = [random.permutation(rows)[:count] for rows, count in zip(offered, quota)]
        else:
            for group, count in enumerate(quotas(size, spared, shares)):
                rows = left[group]
                scored, removed = draw(clusters[rows], count, name, whole[group], random)
                taken.append(rows[scored])
                left[group] = np.delete(rows, removed)
        sets[name] = np.concatenate(taken)
    return sets | {"train": np.sort(np.concatenate(left))}, whole
