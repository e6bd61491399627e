"""From rows with a label to a probe of classes or of values."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain
from statistics import fmean
from typing import Any

import numpy as np

from yoto_core import InputError, Probe
from yoto_core.reading import column_numbers, listed
from yoto_probes.parts import FOLDS, ONLY_FITTED, TEST, Ints, parts_of
from yoto_probes.rows import Row, Source, pieces_of

_MISSING = {"", "na", "n/a", "#n/a", "nan", "<na>", "null", "?", "-"}
_CLASS_FIELDS = ("class", "category")
_NEUTRAL_FIELDS = ("label", "labels", "target", "y")
_VALUE_FIELDS = ("value", "score")
# More different numbers than this are values, unless they number the classes.
_MOST_CLASSES = 20
# One in each fold, and one in the test set.
_FEWEST_OF_A_CLASS = FOLDS + 1


def labelled_probe(source: Source, kind: str, most_rows: int, seed: int, longest: int) -> Probe:
    source.leave_out([row for row in source.rows if not row.text], "having no text")
    source.leave_out([row for row in source.rows if row.label.lower() in _MISSING], "having no label")
    source.require_enough_rows()
    numbers = _numbers(source, kind)
    if kind == "auto":
        kind = "values" if _are_values(source, numbers) else "classes"
    random = np.random.default_rng(seed)
    if kind == "values":
        labels: dict[int, float] | dict[int, str] = _values(source, numbers)
    else:
        labels = _classes(source, numbers)
    source.require_enough_rows()
    if len({labels[row.number] for row in source.rows}) < 2:
        raise source.refusal(f"every row has the same {source.fields.labels[0]!r}, so there is nothing to predict")
    # By their text, so that the order of the file changes nothing.
    by_text = sorted(source.rows, key=lambda row: row.text)
    rows = [by_text[at] for at in random.permutation(len(by_text))]
    if kind == "classes" and len(rows) > most_rows:
        rows = _with_every_class_first(rows, [str(labels[row.number]) for row in rows])
    rows = rows[:most_rows]
    return _probe(source, kind, rows, [labels[row.number] for row in rows], longest)


def _probe(source: Source, kind: str, rows: Sequence[Row], labels: Sequence[Any], longest: int) -> Probe:
    parts = parts_of(source, rows, labels)
    summary = _summary(source, kind, labels) + parts.summary
    if len(rows) < len(source.rows):
        summary += (
            f" They are a sample of {len(source.rows):,}, whose rest may be trained on; probes.rows sets its size."
        )
    # Two classes have other metrics than more, so a part of more must not be left with two.
    fewest_labels = min(3, len(set(labels))) if kind == "classes" else 2

    def probe_of(chosen: Ints, folds: Ints) -> Probe | None:
        """None if its rows have too few labels to tell apart."""
        scored, chosen_labels = chosen[folds != ONLY_FITTED], [labels[at] for at in chosen]
        if len({labels[at] for at in scored}) < 2 or len(set(chosen_labels)) < fewest_labels:
            return None
        pieces = [pieces_of(rows[at].text, longest) for at in chosen]
        data = {"kind": kind, "labels": chosen_labels, "folds": folds.tolist(), "pieces": list(map(len, pieces))}
        return Probe(source.name, list(chain(*pieces)), [], data, units=parts.units[scored].tolist())

    is_test, is_only_fitted = parts.numbers == TEST, parts.numbers == ONLY_FITTED
    ranking = probe_of(np.flatnonzero(~is_test), parts.numbers[~is_test])
    if not ranking:
        raise source.refusal(f"the rows that validate have too few values of {source.fields.labels[0]!r}")
    # As is usual, a split's validation rows are not fitted to for its test.
    tested = np.flatnonzero(parts.splits != "validation")
    test = probe_of(tested, np.where(is_test[tested], 0, ONLY_FITTED))
    return source.finished(ranking, test, [rows[at].text for at in np.flatnonzero(~is_only_fitted).tolist()], summary)


def _numbers(source: Source, kind: str) -> list[float | None]:
    def complain(row: int, problem: str) -> InputError:
        return source.file.error(source.rows[row].number, f"{problem}. Write plain numbers, such as 1250 or 1.25")

    # Classes are only told apart, so an ambiguous comma does not matter.
    return column_numbers([row.label for row in source.rows], complain, "thousands" if kind == "classes" else "auto")


def _are_values(source: Source, numbers: list[float | None]) -> bool:
    found, field = [number for number in numbers if number is not None], source.fields.labels[0]
    distinct = sorted(set(found))
    if 2 * len(found) <= len(numbers) or len(distinct) <= 2:
        return False
    if field.lower() in _VALUE_FIELDS or not all(number.is_integer() for number in distinct):
        return True
    if len(distinct) <= _MOST_CLASSES or field.lower() in _CLASS_FIELDS:
        return False
    # Classes are numbered from about 0, and have several rows each.
    if field.lower() not in _NEUTRAL_FIELDS or not 0 <= distinct[0] <= distinct[-1] / 10 or len(distinct) == len(found):
        return True
    if distinct[0] <= 1 and distinct[-1] - distinct[0] == len(distinct) - 1 and field.lower().startswith("label"):
        return False
    raise source.refusal(
        f"the {len(distinct):,} whole numbers in {field!r} may be classes or values. Give --set probes.kind=classes or "
        "--set probes.kind=values"
    )


def _repeats(source: Source) -> list[list[Row]]:
    """The rows that the model would read alike. A probe that is fitted to one of them has seen the others."""
    found: dict[str, list[Row]] = {}
    for row in source.rows:
        found.setdefault(" ".join(row.text.split()), []).append(row)
    return [alike for alike in found.values() if len(alike) > 1]


def _values(source: Source, numbers: list[float | None]) -> dict[int, float]:
    """By the rows' numbers. Rows with one text become one, with their mean."""
    values = {}
    for row, number in zip(source.rows, numbers):
        if number is None:
            raise source.file.error(row.number, f"{row.label!r} is no number. For classes: --set probes.kind=classes")
        values[row.number] = number
    repeats = _repeats(source)
    values |= {alike[0].number: fmean(values[row.number] for row in alike) for alike in repeats}
    source.leave_out([row for alike in repeats for row in alike[1:]], "repeating a text, which gets the mean value")
    return values


def _classes(source: Source, numbers: list[float | None]) -> dict[int, str]:
    """By the rows' numbers. `1` and `1.0` are one class, and so are `Yes` and `yes`."""
    classes = {}
    for row, number in zip(source.rows, numbers):
        classes[row.number] = " ".join(row.label.casefold().split()) if number is None else f"{number:.15g}"
    repeats = _repeats(source)
    unclear = [row for alike in repeats if len({classes[copy.number] for copy in alike}) > 1 for row in alike]
    source.leave_out(unclear, "a text that has several classes")
    source.leave_out([row for alike in _repeats(source) for row in alike[1:]], "repeating a text")
    counts = Counter(classes[row.number] for row in source.rows)
    rare = [row for row in source.rows if counts[classes[row.number]] < _FEWEST_OF_A_CLASS]
    if 2 * len(rare) > len(source.rows):
        field = source.fields.labels[0]
        raise source.refusal(
            f"{field!r} is no class: most of its {len(counts):,} values are in fewer than {_FEWEST_OF_A_CLASS} rows"
        )
    source.leave_out(rare, f"a class with fewer than {_FEWEST_OF_A_CLASS} rows")
    return classes


def _with_every_class_first(rows: list[Row], classes: list[str]) -> list[Row]:
    """So that a sample from the start has each class in each fold.

    Two classes alternate while both last: AUROC does not depend on their shares, and is surest with equal ones.
    """
    lead = len(rows) if len(set(classes)) == 2 else _FEWEST_OF_A_CLASS
    seen: Counter[str] = Counter()
    turns = []
    for name in classes:
        turns.append(min(seen[name], lead))
        seen[name] += 1
    return [rows[at] for at in np.argsort(turns, kind="stable")]


def _summary(source: Source, kind: str, labels: Sequence[str | float]) -> str:
    counts = Counter(labels)
    if kind == "values":
        what = f"values from {min(counts):g} to {max(counts):g}"
    elif len(counts) == 2:
        what = " and ".join(f"{count:,} of {name!r}" for name, count in counts.most_common())
    else:
        what = f"{len(counts):,} classes"
    texts, label = listed(source.fields.texts), source.fields.labels[0]
    return f"Probe {source.name}: {len(labels):,} rows, with the text in {texts} and {what} in {label!r}."
