"""The Task interface: the problems on which candidates are ranked."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

from attrs import frozen

from yoto_core.metrics import ANSWER_METRICS, BITS_PER_BYTE, Metric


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

    @property
    def is_text(self) -> bool:
        """Whether answers are spans of a corpus, scored by their likelihood and never decoded."""
        return BITS_PER_BYTE in self.metrics


class Task(ABC):
    @abstractmethod
    def load(self, seed: int) -> Dataset:
        """The same seed must give the same examples."""
