"""The answer: what result.json holds."""

from typing import Any, Literal

import cattrs
from attrs import Factory, define

FORMAT = 1
RESULT_NAME = "result.json"

JobKind = Literal["run", "sweep", "verify"]
Verdict = Literal["lead", "tie", "nothing_learned"]


@define
class Mistake:
    prompt: str
    expected: str
    given: str | None


@define
class Entry:
    """One candidate. Scores are validation figures from step `scored_at`; None if it failed."""

    name: str
    score: float | None = None
    low: float | None = None
    high: float | None = None
    scored_at: int = 0
    rows: int = 0
    pruned_at: int | None = None
    metrics: dict[str, float] = Factory(dict)
    test_metrics: dict[str, float] | None = None
    # Why it was pruned, or how it failed.
    reason: str | None = None
    training_flops: int = 0
    # Its own training FLOPs by the evaluation from which it stayed at a perfect score.
    flops_to_ceiling: int | None = None
    tokens_per_example: float = 0.0
    traits: dict[str, Any] = Factory(dict)
    # The score by the length, in digits, of the longest number in the prompt.
    by_length: dict[str, float] = Factory(dict)
    mistakes: list[Mistake] = Factory(list)
    # Over several seeds: the score in each, and in how many it ranked first.
    seed_scores: list[float | None] = Factory(list)
    wins: int | None = None


@define
class Flops:
    training: int = 0
    evaluation: int = 0
    optimizer: int = 0

    @property
    def total(self) -> int:
        return self.training + self.evaluation + self.optimizer

    def __add__(self, other: "Flops") -> "Flops":
        return Flops(
            self.training + other.training, self.evaluation + other.evaluation, self.optimizer + other.optimizer
        )


@define
class Lead:
    """How far the winner is ahead of the baseline on the same problems, with its 95% interval."""

    baseline: str
    lead: float
    low: float
    high: float


@define(kw_only=True)
class Result:
    format: int = FORMAT
    kind: JobKind = "run"
    metric: str
    metric_label: str
    higher_is_better: bool
    verdict: Verdict = "nothing_learned"
    winner: str | None = None
    tied_with: list[str] = Factory(list)
    ranking: list[Entry]
    # For one seed: the mean, if there are several.
    flops: Flops
    # All seeds, and for a verification the run that it verifies too.
    total_flops: Flops
    seeds: list[int]
    steps: int
    # The score of always giving the same answer, or for text of knowing only how common each byte is.
    trivial_score: float | None
    # For each metric, whether higher is better.
    directions: dict[str, bool]
    baseline: str | None = None
    lead_over_baseline: Lead | None = None
    # For a verification: the winner of the run that it verifies.
    provisional_winner: str | None = None
    notes: list[str] = Factory(list)

    def __getitem__(self, name: str) -> Entry:
        return {entry.name: entry for entry in self.ranking}[name]

    @property
    def order(self) -> list[str]:
        return [entry.name for entry in self.ranking]

    def to_dict(self) -> dict[str, Any]:
        return cattrs.unstructure(self)

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> "Result":
        return cattrs.structure(data, cls)
