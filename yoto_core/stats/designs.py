"""A candidate's traits as a set of independent choices."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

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
