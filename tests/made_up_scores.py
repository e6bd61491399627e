"""The verdict and the finals, with scores drawn about a known truth."""

import numpy as np

from yoto_core import ANSWER_METRICS
from yoto_core.config.schema import VerdictSettings
from yoto_core.selection.finals import Field, next_finalists
from yoto_core.selection.verdict import Judgement


def judge(seed_scores, metric=ANSWER_METRICS[0], **settings):
    """No problem is harder than another here, so only the seeds leave doubt."""
    names = sorted(seed_scores, key=lambda name: -metric.sign * np.mean(seed_scores[name]))
    scores = {name: np.repeat(np.array(seed_scores[name], float)[:, None], 4, axis=1) for name in names}
    return Judgement(metric, VerdictSettings(**settings), scores)


def finals(truth, order, spread, seed, budget=12, **field):
    random, scores, judgement = np.random.default_rng(seed), {}, None
    field = Field(order, **{"sizes": dict.fromkeys(order, 10)} | field)
    while names := next_finalists(field, {name: len(own) for name, own in scores.items()}, judgement, False)[:budget]:
        for name in names:
            scores.setdefault(name, []).append(np.clip(random.normal(truth[name], spread), 0, 1))
        budget, judgement = budget - len(names), judge(scores)
    return judgement, scores
