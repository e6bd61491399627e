"""The Task interface: the problems on which candidates are ranked."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

from attrs import frozen

from yoto_core.metrics import ANSWER_METRICS, Metric


class Example(NamedTuple):
    prompt: str
    answer: str


@frozen
class Dataset:
    """Three sets that share no problem, and how answers to them are scored."""

    train: Sequence[Example]
    validation: Sequence[Example]
    test: Sequence[Example]
    rank_by: str = "exact_match"
    metrics: Sequence[Metric] = ANSWER_METRICS
    notes: Sequence[str] = ()


class Task(ABC):
    @abstractmethod
    def load(self, seed: int) -> Dataset:
        """The same seed must give the same examples."""
