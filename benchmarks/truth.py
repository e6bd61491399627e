"""The truth of a setting: every candidate trained alone, on seeds that no run or replay uses."""

from itertools import combinations
from statistics import fmean, variance

import numpy as np
from scipy import stats

import records
from records import Job
from yoto_core.selection.verdict import margin_for

SEEDS = (0, 1, 2)
# A pair is clear if it differs by this much, and the same way on every seed. For an error, it is a share of it.
_CLEAR = {"exact_match": 0.05, "capped_mre": 0.1, "bits_per_byte": 0.01}


def jobs(setting, seeds=SEEDS):
    return [Job(setting, seed, name) for seed in seeds for name in records.study_of(setting).config.tokenizers]


def clear_pairs(metric, scores):
    """Each as the better, the worse and their gap. `scores` are by seed, and signed so that higher is better."""
    for better, worse in combinations(sorted(scores, key=lambda name: -scores[name].mean()), 2):
        gaps = scores[better] - scores[worse]
        needed = _CLEAR[metric.name] * (1 if metric.binary else abs(scores[worse].mean()))
        if gaps.mean() >= needed and (gaps > 0).all():
            yield better, worse, gaps.mean()


class Truth:
    """From the seeds that are complete. Scores are signed, so that higher is better."""

    def __init__(self, setting):
        self.setting, study = setting, records.study_of(setting)
        self.metric, self.names = study.metric, study.config.tokenizers
        found = {seed: [records.find(job) for job in jobs(setting, [seed])] for seed in SEEDS}
        # For each seed, each candidate's record.
        self.sweeps = {seed: dict(zip(self.names, own)) for seed, own in found.items() if all(own)}
        self.scores = {
            name: np.array([self.metric.sign * own[name]["ranking"][name]["score"] for own in self.sweeps.values()])
            for name in self.names
        }
        if self.sweeps:
            self.order = sorted(self.names, key=lambda name: -self.scores[name].mean())
            best = self.metric.sign * self.scores[self.order[0]].mean()
            self.margin = margin_for(self.metric, study.config.verdict, best - self.metric.perfect)
            self.sweep_flops = fmean(sum(each["flops"] for each in own.values()) for own in self.sweeps.values())

    def regret(self, name, without=None):
        """A pick that was made on one of the truth's seeds is valued `without` it."""
        own = [score for seed, score in zip(self.sweeps, self.scores[name]) if seed != without]
        best = [score for seed, score in zip(self.sweeps, self.scores[self.order[0]]) if seed != without]
        return fmean(best) - fmean(own)

    @property
    def has_clear_best(self):
        """Whether the best is ahead by three times the seeds' spread, and by more than the margin."""
        spread = fmean(variance(self.scores[name]) for name in self.order[:2]) ** 0.5
        return self.regret(self.order[1]) > max(3 * spread, self.margin)

    def spearman(self, order):
        return float(stats.spearmanr(range(len(order)), [-self.scores[name].mean() for name in order]).statistic)

    def clear_pairs_right(self, order):
        """For each clear pair, whether `order` has it the right way round."""
        pairs = clear_pairs(self.metric, self.scores)
        return [order.index(better) < order.index(worse) for better, worse, _ in pairs]
