"""A verdict on text tokenizers, split by what they differ in. Each part is the verdict among a few of them.

Designs are compared at one vocabulary, in the model that was trained. Only the vocabulary is chosen at a target.
"""

import math
from collections.abc import Collection, Mapping
from typing import Any

from attrs import evolve

from yoto_core.config.schema import VerdictSettings
from yoto_core.results.sizes import Certainty, Question
from yoto_core.stats.posterior import Posterior
from yoto_core.stats.traits import Choices, other_choices
from yoto_core.stats.verdict import Verdict

ASKED_TRAITS = ("family", "merges", "splitting", "mix", "normalize", "size")
_SUBJECTS = ("algorithm", "pattern", "mix", "normalization", "vocabulary")


def _design(traits: Mapping[str, Any]) -> Choices:
    """Its choice on each subject, and its other traits as they are."""
    design = dict(traits)
    algorithm, mix = design.pop("family", ""), design.pop("mix", "default")
    if design.pop("merges", None) == "parity":
        # An even mix comes with that algorithm, and is no second choice.
        algorithm, mix = f"parity {algorithm}", "default" if mix == "even" else mix
    vocabulary = f"{round(math.exp2(design.pop('size'))):,}"
    choices = algorithm, design.pop("splitting"), mix, design.pop("normalize", "none"), vocabulary
    return design | dict(zip(_SUBJECTS, map(str, choices)))


def _compared(subject: str, designs: Mapping[str, Choices]) -> dict[str, str]:
    """For each choice, its first candidate. Empty if fewer than two can be compared.

    Each vocabulary has its best design. For any other subject all else is equal, as near to the top as that can be.
    """
    alike: dict[frozenset[tuple[str, str]], dict[str, str]] = {}
    for name, design in designs.items():
        held = frozenset() if subject == "vocabulary" else other_choices(design, subject)
        alike.setdefault(held, {}).setdefault(design[subject], name)
    return next((by_choice for by_choice in alike.values() if len(by_choice) > 1), {})


def _certainty(verdict: Verdict, answer: str, rival: str) -> Certainty:
    posterior = verdict.posterior
    certainty = Certainty("open", posterior.chance_best[answer], *posterior.lead(answer, rival))
    if verdict.winner != answer or not verdict.is_settled:
        return certainty
    return evolve(certainty, state="lead" if verdict.is_lead else "too_small_to_matter")


def questions_of(
    traits: Mapping[str, Mapping[str, Any]],
    trained: Collection[str],
    finished: Collection[str],
    scores: Posterior,
    at_target: Posterior | None,
    settings: VerdictSettings,
) -> list[Question]:
    """One for each subject on which the candidates differ. `scores` is at the job's own size."""
    field = {name: _design(found) for name, found in traits.items() if {"size", "splitting"} <= found.keys()}
    # Bytes are the smallest vocabulary of any design.
    learned = {name: design for name, design in field.items() if design["algorithm"] != "bytes"}
    questions = []
    for subject in _SUBJECTS:
        designs = field if subject == "vocabulary" else learned
        choices = list(dict.fromkeys(design[subject] for design in designs.values()))
        if len(choices) < 2:
            continue
        order = [name for name in (at_target or scores).centres if name in trained and name in designs]
        compared = _compared(subject, {name: designs[name] for name in order})
        question = Question(subject, left_out=[choice for choice in choices if choice not in compared])
        if names := list(compared.values()):
            here = None if at_target and subject == "vocabulary" else Verdict(scores.among(names), names, settings)
            there = at_target and Verdict(at_target.among(names), names, settings)
            deciding = here or there
            assert deciding
            answer, rival = deciding.order[:2]
            question = evolve(
                question,
                choices={designs[name][subject]: name for name in deciding.order},
                vocabulary=None if subject == "vocabulary" else round(math.exp2(traits[answer]["size"])),
                is_forecast=answer not in finished or rival not in finished,
                as_trained=_certainty(here, answer, rival) if here else None,
                at_target=_certainty(there, answer, rival) if there else None,
            )
        questions.append(question)
    return questions
