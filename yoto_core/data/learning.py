"""Whether a model has learned anything."""

import numpy as np

from yoto_core.data.rows import Ints
from yoto_core.data.study import Study
from yoto_core.statistics import Scores


def has_learned(study: Study, scores: Scores, problems: Ints | None = None) -> bool:
    """Whether scores on these validation problems, or on all, are clearly better than a guess with no model."""
    if problems is None:
        problems = np.arange(len(study.validation))
    held_out, trivial, metric = study.validation.take(problems), study.trivial_scores[problems], study.metric
    needed = study.config.eval.min_progress * abs(metric.perfect - held_out.mean(trivial))
    return metric.sign * held_out.mean(scores - trivial) >= needed and held_out.is_ahead(metric, scores, trivial)
