"""The live state of a trial: each candidate's rows, cost, latest scores and status. A checkpoint holds it."""

from typing import Any

import cattrs
import numpy as np
from attrs import asdict, evolve

from yoto_core.data.evaluation_sets import KEPT
from yoto_core.interfaces.evaluation import When, score_key
from yoto_core.interfaces.metric import Scores
from yoto_core.interfaces.numerals import Number, split_numbers
from yoto_core.interfaces.selector import Mask
from yoto_core.interfaces.task import original_of
from yoto_core.results.entries import Measured, Mistake, Status
from yoto_core.results.trials import Flops
from yoto_core.stats.intervals import score_interval
from yoto_core.tokens.rows import Ints
from yoto_core.tokens.vocabulary import Candidate, Vocabulary
from yoto_core.training.evaluation import Evaluation, Evaluator

_MISTAKES_KEPT = 5
_FEWEST_OF_A_LENGTH = 5


class TrialState:
    def __init__(self, vocabulary: Vocabulary, evaluator: Evaluator) -> None:
        self._candidates, self._evaluator = vocabulary.candidates, evaluator
        self._lengths = np.array([_longest_number(example.prompt) for example in evaluator.study.ranking_set.examples])
        self.step = 0
        self.evaluated_at: int | None = None
        self.flops = Flops()
        self.skipped_in_a_row = 0
        self.candidates = [Measured(candidate.name) for candidate in self._candidates]
        # Each candidate's score on each validation problem, from its last whole evaluation.
        self.scores = np.full((len(self.candidates), len(evaluator.study.validation)), np.nan)
        # And its answers. No checkpoint holds them: those that are kept come from the last evaluation.
        self.answers: dict[str, list[str | None]] = {}
        self.raw: dict[str, list[str | None]] = {}
        # Nor the scores by every metric of every set, each under its `score_key`.
        self.table: dict[str, Scores] = {}
        # Of a model alone: its best early evaluation's step, and its scores on the task's validation set.
        self.best: tuple[int, list[float]] | None = None

    @property
    def is_active(self) -> Mask:
        return np.array([candidate.status is Status.ACTIVE for candidate in self.candidates])

    @property
    def active(self) -> list[Candidate]:
        return [candidate for candidate, active in zip(self._candidates, self.is_active) if active]

    @property
    def rows(self) -> Ints:
        return np.array([candidate.rows for candidate in self.candidates])

    def _update(self, index: int, **changes: Any) -> None:
        self.candidates[index] = evolve(self.candidates[index], **changes)

    def count_rows(self, candidates: Ints, flops: Ints) -> None:
        """Rows that were trained on, with the cost of each."""
        for index in np.unique(candidates).tolist():
            before, costs = self.candidates[index], flops[candidates == index]
            self._update(index, rows=before.rows + len(costs), training_flops=before.training_flops + int(costs.sum()))
        self.flops += Flops(training=int(flops.sum()))

    def record(self, candidate: Candidate, found: Evaluation, step: int, *, is_early: bool) -> None:
        """Enter an evaluation of the weights of `step`, on the sets that are scored throughout."""
        evaluator, study, before = self._evaluator, self._evaluator.study, self.candidates[candidate.index]
        held_out = study.validation.take(evaluator.early_ranked) if is_early else study.validation
        score, low, high = score_interval(held_out, study.metric, found.scores[study.metric.name])
        to_ceiling = before.flops_to_ceiling or before.training_flops
        self.flops += Flops(evaluation=found.flops)
        self._update(
            candidate.index,
            score=score,
            low=low,
            high=high,
            scored_at=step,
            metrics=found.means | evaluator.costs(candidate),
            untrained_score=score if step == 0 else before.untrained_score,
            flops_to_ceiling=to_ceiling if study.metric.at_ceiling(score) else None,
        )
        if not is_early:
            self._record_whole(candidate, found)

    def _record_whole(self, candidate: Candidate, found: Evaluation) -> None:
        study, length = self._evaluator.study, float(self._evaluator.rows(candidate).lengths.mean())
        scores = self.scores[candidate.index] = found.scores[study.metric.name]
        self.answers[candidate.name], self.raw[candidate.name] = found.answers, found.raw
        self._enter(candidate, found, When.THROUGHOUT)
        wrong = np.flatnonzero(scores != study.metric.perfect)[:_MISTAKES_KEPT].tolist() if found.answers else []
        self._update(
            candidate.index,
            tokens_per_example=length - candidate.tag_length - candidate.ends,
            groups=study.validation.by_group(scores),
            by_length=self._by_length(scores),
            mistakes=[Mistake(*original_of(study.ranking_set.examples[at]), found.answers[at]) for at in wrong],
        )

    def record_once(self, candidate: Candidate, found: Evaluation, when: When) -> None:
        """Enter an evaluation on a set that is not scored throughout."""
        index = candidate.index
        self.flops += Flops(evaluation=found.flops)
        self._enter(candidate, found, when)
        if when is When.AS_TEST:
            self._update(index, test_metrics=(self.candidates[index].test_metrics or {}) | found.means)
        elif KEPT.name in found.means:
            self._update(index, **{"untrained_kept" if when is When.UNTRAINED else "kept": found.means[KEPT.name]})

    def _enter(self, candidate: Candidate, found: Evaluation, when: When) -> None:
        self.table |= {score_key(metric, candidate.name, when): scores for metric, scores in found.scores.items()}

    def _by_length(self, scores: Scores) -> dict[str, float]:
        lengths, counts = np.unique(self._lengths[self._lengths > 0], return_counts=True)
        return {
            str(length): float(scores[self._lengths == length].mean())
            for length in lengths[counts >= _FEWEST_OF_A_LENGTH]
        }

    def drop(self, index: int, reason: str, status: Status) -> None:
        if status is Status.FAILED:
            # It keeps its cost, and no score.
            before = self.candidates[index]
            self.candidates[index] = Measured(before.name, rows=before.rows, training_flops=before.training_flops)
            self.scores[index] = np.nan
        self._update(index, status=status, pruned_at=self.step, reason=reason)

    def measured(self) -> dict[str, Measured]:
        return {
            measured.name: evolve(measured, traits=dict(candidate.tokenizer.traits()))
            for candidate, measured in zip(self._candidates, self.candidates)
        }

    def state_dict(self) -> dict[str, Any]:
        """All but `scores`, which a checkpoint keeps as a tensor."""
        return {
            "step": self.step,
            "evaluated_at": self.evaluated_at,
            "skipped": self.skipped_in_a_row,
            "best": self.best,
            "flops": asdict(self.flops),
            "entries": list(map(asdict, self.candidates)),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.step, self.skipped_in_a_row, self.best = state["step"], state["skipped"], state["best"]
        self.evaluated_at = state["evaluated_at"]
        self.flops = cattrs.structure(state["flops"], Flops)
        self.candidates = cattrs.structure(state["entries"], list[Measured])


def _longest_number(text: str) -> int:
    numbers = [piece for piece in split_numbers(text) if isinstance(piece, Number)]
    return max((len(number.integer + number.fraction) for number in numbers), default=0)
