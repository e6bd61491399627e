"""Evenly spaced parts of the validation set, for evaluations that must be cheap."""

import numpy as np
from attrs import evolve

from yoto_core.data.rows import Ints
from yoto_core.data.study import Study
from yoto_core.result import Trial


def evenly_spaced(count: int, total: int) -> Ints:
    count = min(count, total)
    return np.arange(count) * total // count


def as_scored_in(trial: Trial, study: Study) -> Study:
    """The study with that trial's training settings, and only the validation problems on which it is scored."""
    if trial.train:
        study = evolve(study, config=evolve(study.config, train=evolve(study.config.train, **trial.train)))
    if not trial.quick_problems:
        return study
    dataset = study.dataset
    kept = evenly_spaced(trial.quick_problems, len(dataset.validation)).tolist()
    dataset = evolve(dataset, validation=[dataset.validation[at] for at in kept])
    if groups := dataset.groups:
        dataset = evolve(dataset, groups=evolve(groups, validation=[groups.validation[at] for at in kept]))
    if (documents := dataset.documents) is not None:
        dataset = evolve(dataset, documents=[documents[at] for at in kept])
    return evolve(study, dataset=dataset)
