"""Candidates' traits: as independent choices, and how alike they make two candidates."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from yoto_core.interfaces.metric import Scores
from yoto_core.interfaces.tokenizer import Traits

NONE = "none"
Choices = dict[str, Any]


def other_choices(design: Choices, trait: str) -> frozenset[tuple[str, str]]:
    """All else that a design chooses. A trait that it lacks is the same as "none"."""
    return frozenset((key, str(value)) for key, value in design.items() if key != trait and value != NONE)


def _is_summary(trait: str, designs: Iterable[Choices]) -> bool:
    """Whether it only repeats other traits: they determine it, and it is written in their words, as `reverse-pad` is.

    That they determine it is not enough, since in a small field that happens by chance.
    """
    choices: dict[frozenset[tuple[str, str]], set[str]] = defaultdict(set)
    in_their_words = False
    for design in designs:
        if isinstance(design.get(trait), str):
            others = other_choices(design, trait)
            choices[others].add(design[trait])
            their_words = {word for _, value in others for word in value.split("-")}
            in_their_words |= their_words.issuperset(design[trait].split("-"))
    return in_their_words and all(len(values) == 1 for values in choices.values())


def without_summaries(designs: dict[str, Choices]) -> dict[str, Choices]:
    """With a summary among the traits, no pair would differ in just one of those that it repeats."""
    traits = dict.fromkeys(trait for design in designs.values() for trait in design)
    counts = {trait: len({str(design.get(trait, NONE)) for design in designs.values()}) for trait in traits}
    # A summary has at least as many values as each of its parts, so it is tried before them.
    for trait in sorted(counts, key=counts.__getitem__, reverse=True):
        if _is_summary(trait, designs.values()):
            designs = {name: {key: design[key] for key in design if key != trait} for name, design in designs.items()}
    return designs


def _trait_likeness(values: Sequence[object]) -> Scores:
    """From 0 to 1 for each pair. A candidate that lacks the trait is like no other in it."""
    present = np.array([value is not None for value in values])
    if all(isinstance(value, int | float | None) for value in values):
        numbers = np.array(values, float)
        distances = np.abs(numbers[:, None] - numbers) / (numbers[present].std() or 1.0)
        return np.nan_to_num(np.exp(-distances))
    labels = np.array([str(value) for value in values])
    return (labels[:, None] == labels) * np.outer(present, present).astype(float)


def _explained_share(likeness: Scores, screen: Scores) -> float:
    """Of the screen's variance, by the mean score of the other candidates that are alike in one trait."""
    others = likeness - np.diag(np.diag(likeness))
    predicted = others @ screen / others.sum(axis=1).clip(1e-9)
    return float(max(0.0, 1 - ((screen - predicted) ** 2).sum() / (screen @ screen))) if screen.any() else 0.0


def likeness_of(traits: Sequence[Traits], screen: Scores) -> Scores:
    """The weighted share of their traits that two candidates have in common, as a matrix of cosines.

    `screen` has each candidate's loss there, less their mean. The traits that explain it weigh more.
    """
    designs = list(without_summaries({str(index): dict(design) for index, design in enumerate(traits)}).values())
    keys = sorted({key for design in designs for key in design})
    shared = np.zeros((len(designs), len(designs)))
    for key in keys:
        likeness = _trait_likeness([design.get(key) for design in designs])
        shared += (1 / len(keys) + _explained_share(likeness, screen)) * likeness
    lengths = np.sqrt(np.diag(shared)).clip(1e-9)
    cosines = shared / np.outer(lengths, lengths)
    np.fill_diagonal(cosines, 1.0)
    return cosines
