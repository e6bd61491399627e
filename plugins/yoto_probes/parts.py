"""Which rows of a probe are fitted to, which rank the candidates, and which are its test set."""

from collections.abc import Sequence
from hashlib import sha256
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from yoto_core import clusters_of, counted
from yoto_probes.rows import Row, Source

FOLDS = 5
# A row's part is the number of its fold, or one of these.
ONLY_FITTED, TEST = -1, FOLDS
_MOST_OF_THE_CORPUS = 0.5

_SPLITS = {"train": "train", "training": "train", "test": "test", "testing": "test"}
_SPLITS |= dict.fromkeys(("valid", "validation", "val", "dev", "eval"), "validation")

Ints = NDArray[np.int64]


class Parts(NamedTuple):
    """For each row: its part, the number that it shares with its group and its near copies, and its given split."""

    numbers: Ints
    units: Ints
    splits: NDArray[np.str_]
    summary: str


def parts_of(source: Source, rows: Sequence[Row], labels: Sequence[object]) -> Parts:
    """The file's own split, and what that lacks is dealt out of its training rows."""
    units, splits = _units(source, rows), np.array(_splits(source, rows))
    numbers = np.select([splits == "test", splits == "validation"], [TEST, 0], ONLY_FITTED)
    trained = np.flatnonzero(splits == "train")
    has_validation = "validation" in splits
    if not has_validation and source.corpus.share_in([row.text for row in rows]) > _MOST_OF_THE_CORPUS:
        trained = trained[~_left_to_the_corpus(rows, units)[trained]]
    dealt = _dealt(units[trained], np.array(labels)[trained], FOLDS if TEST in numbers else FOLDS + 1)
    numbers[trained] = np.where(dealt == TEST, TEST, ONLY_FITTED) if has_validation else dealt
    if not has_validation and (count := len(set(units[trained].tolist()))) < FOLDS:
        what = counted(count, "text that is no near copy", "texts that are no near copies")
        if source.fields.groups:
            what = f"{counted(count, 'value')} of {source.fields.groups[0]!r}"
        raise source.refusal(f"the rows that can be scored have {what}, too few for {FOLDS} folds")
    how = "by your split" if len(set(splits)) > 1 else "by groups" if source.fields.groups else "at random"
    ranked = int(((numbers != TEST) & (numbers != ONLY_FITTED)).sum())
    return Parts(numbers, units, splits, f" Of them, {ranked:,} validate and {(numbers == TEST).sum():,} test, {how}.")


def _left_to_the_corpus(rows: Sequence[Row], units: Ints) -> NDArray[np.bool_]:
    """No model is trained on a row that is scored, so where the rows are the corpus, half are only fitted to.

    That goes by a unit's text, so that the probes of several labels leave the same half.
    """
    least_texts: dict[int, str] = {}
    for row, unit in zip(rows, units.tolist()):
        least_texts[unit] = min(row.text, least_texts.get(unit, row.text))
    return np.array([sha256(least_texts[unit].encode()).digest()[0] < 128 for unit in units.tolist()])


def _splits(source: Source, rows: Sequence[Row]) -> list[str]:
    """A column with one value, or with none that is known, splits nothing."""
    names = [_SPLITS.get(row.split.casefold(), "") for row in rows]
    if len(set(names)) == 1:
        if source.fields.splits:
            source.notes.append(f"Probe {source.name}: {source.fields.splits[0]!r} is not used: it splits nothing.")
        return ["train"] * len(rows)
    if unknown := [row for row, name in zip(rows, names) if not name]:
        row = min(unknown)
        raise source.file.error(row.number, f"the split {row.split!r} is none of train, validation and test")
    # With no rows to fit to, those that validate are cross-validated.
    return names if "train" in names else [name.replace("validation", "train") for name in names]


def _units(source: Source, rows: Sequence[Row]) -> Ints:
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    numbers = np.arange(len(rows))
    clusters = clusters_of((row.text or "\n".join(row.choices) for row in rows), numbers, source.corpus.objective)
    firsts: dict[str, int] = {}
    groups = [
        firsts.setdefault(row.group.casefold(), number) if row.group else number for number, row in enumerate(rows)
    ]
    links = np.tile(numbers, 2), np.concatenate([clusters, groups])
    graph = coo_array((np.ones(2 * len(rows)), links), shape=(len(rows), len(rows)))
    return connected_components(graph, directed=False)[1].astype(np.int64)


def _dealt(units: Ints, labels: NDArray[np.generic], count: int) -> Ints:
    """Each unit goes to the smallest part: the largest first, and then by label, so that the parts are alike."""
    _, firsts, members, sizes = np.unique(units, return_index=True, return_inverse=True, return_counts=True)
    filled, chosen = np.zeros(count, np.int64), np.empty(len(sizes), np.int64)
    for unit in np.lexsort((labels[firsts], -sizes)).tolist():
        chosen[unit] = filled.argmin()
        filled[chosen[unit]] += sizes[unit]
    return chosen[members]
