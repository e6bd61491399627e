"""Which design choices mattered: the gaps within pairs of candidates that differ in one trait alone."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from math import hypot
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from attrs import evolve, frozen

from yoto_core.events import Evaluated, Event
from yoto_core.present.result import Result
from yoto_core.results.entries import Entry
from yoto_core.stats.intervals import mean_interval
from yoto_core.stats.traits import NONE, other_choices, without_summaries
from yoto_core.store.checksums import checked
from yoto_core.store.folder import Folder
from yoto_core.store.log import Log

# For each screen, each candidate's score by step.
Curves = list[dict[str, dict[int, float]]]


@frozen
class Effect:
    """What taking `choice` for `against` does to the ranking metric, with all other traits the same.

    Attributes:
        change: the mean over the pairs.
        low, high: its 95% interval, from how the pairs differ. None with one pair.
        finding: "better" or "worse" if the interval leaves out zero, else "unclear".
    """

    trait: str
    choice: str
    against: str
    pairs: int
    change: float
    low: float | None
    high: float | None
    finding: str


def design_effects(folder: str | Path) -> list[Effect]:
    """Of a finished job: from its full screen if it had one, and else from the models trained alone to the end.

    Example:
        [effect.choice for effect in design_effects("runs/first") if effect.finding == "better"]
    """
    opened = Folder(folder)
    result, log = opened.result(), Log(opened.path)
    with opened.mendable():
        checked(log.path)
        return effects_of(result, log.replay())


def effects_of(result: Result, events: Iterable[Event]) -> list[Effect]:
    """Empty if nothing was learned. `events` give the scores that a pair had when the first of them was cut."""
    if result.winner is None:
        return []
    designs = without_summaries({entry.name: entry.traits for entry in result.ranking if entry.traits})
    entries = [evolve(entry, traits=designs[entry.name]) for entry in _comparable(result) if entry.traits]
    curves = [] if result.has_quick_screen else _screen_curves(result, events)
    traits = dict.fromkeys(trait for entry in entries for trait in entry.traits)
    return [effect for trait in traits for effect in _trait_effects(trait, entries, curves, result)]


def _comparable(result: Result) -> list[Entry]:
    """A quick screen's scores are of a few steps, and forecasts follow from the traits: neither shows an effect."""
    if result.has_quick_screen:
        finalists = [(entry, entry.alone) for entry in result.ranking if entry.alone]
        return [evolve(entry, score=alone.score, low=alone.low, high=alone.high) for entry, alone in finalists]
    screened = set(result.screen_order or result.order)
    return [entry for entry in result.ranking if entry.score is not None and entry.name in screened]


def why_no_effects(result: Result) -> str:
    if result.winner is None:
        return "nothing was learned"
    if result.has_quick_screen:
        return "a quick screen cannot show any, and no two models trained to the end differ in one trait alone"
    return "no two of its candidates differ in one trait alone"


def _screen_curves(result: Result, events: Iterable[Event]) -> Curves:
    curves: dict[str, dict[str, dict[int, float]]] = {
        trial.label: defaultdict(dict) for trial in result.trials if not trial.alone
    }
    for event in events:
        if isinstance(event, Evaluated) and event.part in curves:
            for name, metrics in event.metrics.items():
                curves[event.part][name][event.step] = metrics[result.metric]
    return list(curves.values())


def _gap(first: Entry, second: Entry, curves: Curves) -> float:
    """Scores from different steps do not compare, so a pair that was cut apart is taken at its last step together."""
    gaps = []
    if len(curves) > 1 or first.scored_at != second.scored_at:
        for seed_curves in curves:
            if steps := seed_curves[first.name].keys() & seed_curves[second.name].keys():
                gaps.append(seed_curves[first.name][max(steps)] - seed_curves[second.name][max(steps)])
    return fmean(gaps) if gaps else (first.score or 0.0) - (second.score or 0.0)


def _in_order(choice: Any) -> tuple[Any, ...]:
    return choice != NONE, isinstance(choice, str), choice


def _trait_effects(trait: str, entries: list[Entry], curves: Curves, result: Result) -> Iterator[Effect]:
    # By all the other traits, then by this one. Of candidates that are alike in all, the first by name stands.
    alike: dict[frozenset[Any], dict[Any, Entry]] = defaultdict(dict)
    for entry in sorted(entries, key=lambda entry: entry.name):
        choice = entry.traits.get(trait, NONE)
        if not isinstance(choice, int | float):
            choice = str(choice)
        alike[other_choices(entry.traits, trait)].setdefault(choice, entry)
    choices = sorted(
        {choice for by_choice in alike.values() if len(by_choice) > 1 for choice in by_choice}, key=_in_order
    )
    for choice in choices[1:]:
        if pairs := [
            (by_choice[choice], by_choice[choices[0]])
            for by_choice in alike.values()
            if {choice, choices[0]} <= by_choice.keys()
        ]:
            yield _effect(trait, str(choice), str(choices[0]), pairs, curves, result.higher_is_better)


def _effect(
    trait: str, choice: str, against: str, pairs: list[tuple[Entry, Entry]], curves: Curves, higher_is_better: bool
) -> Effect:
    change, _, high = mean_interval(np.array([_gap(*pair, curves) for pair in pairs]))
    if len(pairs) < 2:
        return Effect(trait, choice, against, 1, change, None, None, "unclear")
    # A few pairs can agree by chance, and are still no surer than their scores.
    half_widths = [((entry.high or 0.0) - (entry.low or 0.0)) / 2 for pair in pairs for entry in pair]
    half_width = max(high - change, hypot(*half_widths) / len(pairs))
    finding = "unclear"
    if abs(change) > half_width:
        finding = "better" if (change > 0) == higher_is_better else "worse"
    return Effect(trait, choice, against, len(pairs), change, change - half_width, change + half_width, finding)
