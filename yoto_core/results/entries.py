"""What is known of one candidate."""

from enum import StrEnum
from typing import Any, Literal

from attrs import Factory, fields_dict, frozen

# In a candidate's metrics: the negative log probability of a whole answer. It compares across lossless tokenizers.
NATS = "nats"
# Plain transformers loads it; it does, with a format.py around the tokenizer; or only yoto does.
ExportForm = Literal["plain", "wrapped", "yoto"]
Evidence = Literal["alone", "forecast", "not started", "screen", "quick screen", "failed"]


class Status(StrEnum):
    ACTIVE = "active"
    PRUNED = "pruned"
    FAILED = "failed"


@frozen
class Mistake:
    prompt: str
    expected: str
    given: str | None


@frozen
class Alone:
    """A candidate's own models. The interval and the chance allow for the seeds and for the choice of problems."""

    score: float
    low: float
    high: float
    seed_scores: list[float]
    chance_best: float
    metrics: dict[str, float]
    test_metrics: dict[str, float]
    groups: dict[str, float]
    by_length: dict[str, float] = Factory(dict)
    # That no rival is more than the margin ahead. None before format 4.
    chance_good_enough: float | None = None


@frozen
class Lead:
    """How far the winner is ahead of `baseline`, with the 95% interval of that paired gap."""

    baseline: str
    lead: float
    low: float
    high: float


@frozen
class Deployment:
    """What it takes to use a candidate. The tokens are counted on the same problems for all."""

    export: ExportForm
    tokens_per_example: float
    vocabulary: int


@frozen
class Estimate:
    """The best that a job knows of a candidate's score, and what that rests on. A quick screen gives no score."""

    evidence: Evidence
    score: float | None = None
    low: float | None = None
    high: float | None = None
    chance_best: float | None = None


@frozen
class Compression:
    """What a tokenizer makes of some validation text, with no model."""

    bytes_per_token: float
    tokens_per_word: float
    # Of a count of token pairs in training text. None before format 4.
    bigram_bits_per_byte: float | None = None


@frozen
class TargetCost:
    """In the model that `target` names."""

    training_flops_per_byte: float
    inference_flops_per_byte: float
    embedding_parameters: int
    context_bytes: float


@frozen
class TextFigures:
    """Of a candidate on a corpus. `overall` follows the groups' weights."""

    overall: Compression
    groups: dict[str, Compression]
    # Tokens a byte in the least compressed group over those in the most; None with fewer than two.
    worst_to_best: float | None
    vocabulary: int
    # The share of the vocabulary that occurs in `used_in_bytes` of training text.
    used: float
    used_in_bytes: int
    # The start of a validation span of each group, as tokens. Under "" if there are no groups.
    samples: dict[str, list[str]]
    at_target: TargetCost | None = None
    # On the parallel text: each language's tokens over the cheapest one's, and the Gini coefficient of those.
    premiums: dict[str, float] = Factory(dict)
    gini: float | None = None
    # How many of its tokens no text gives; None if it cannot tell.
    unreachable: int | None = None
    # The tokens of a long number and of an indented line, under "digits" and "indentation".
    cuts: dict[str, list[str]] = Factory(dict)


@frozen
class TradeOff:
    """Of a candidate on a pretrained model and a corpus, against the model's own tokenizer."""

    # As a share of the own tokenizer's tokens on the validation text.
    tokens_saved: float
    # FLOPs for a byte of that text, as a multiple of the own tokenizer's.
    generation_cost: float
    added_parameters: int
    # How much worse it is on the keep text than the untouched model, as a share. None if that was not measured.
    lost: float | None


@frozen
class Forecast:
    """What a candidate that no model alone has finished would score, from its curves, its traits and the screen.

    It has no score if it was never started and the screen was too short to tell of it.
    """

    score: float | None
    low: float | None
    high: float | None
    chance_best: float
    # The share of a model's training that it got before it was stopped; 0 if it was never started.
    trained: float


@frozen
class Measured:
    """One candidate in one trial. Scores are validation figures from step `scored_at`; None if it failed."""

    name: str
    status: Status = Status.ACTIVE
    score: float | None = None
    low: float | None = None
    high: float | None = None
    scored_at: int = 0
    rows: int = 0
    pruned_at: int | None = None
    metrics: dict[str, float] = Factory(dict)
    test_metrics: dict[str, float] | None = None
    groups: dict[str, float] = Factory(dict)
    # Of a pretrained model, before any training.
    untrained_score: float | None = None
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
    text: TextFigures | None = None
    # Bits per byte on the keep text after training; and before it, for the model's own tokenizer.
    kept: float | None = None
    untrained_kept: float | None = None


@frozen
class Entry(Measured):
    """One candidate over a whole job. In a run, its own scores are the screen's."""

    alone: Alone | None = None
    forecast: Forecast | None = None
    # The winner's lead over it, at the size that the verdict is about.
    behind: Lead | None = None
    # Over several seeds: the score in each, and in how many it ranked first.
    seed_scores: list[float | None] = Factory(list)
    wins: int | None = None
    # The folder that holds its best model, relative to the job's; None if none was kept.
    model_folder: str | None = None
    deployment: Deployment | None = None
    trade_off: TradeOff | None = None
    # Its score on each probe, if it was trained to the end.
    probes: dict[str, float] = Factory(dict)
    # The result's `sample`, in its tokens.
    sample: list[str] = Factory(list)

    @classmethod
    def of(cls, measured: Measured, **more: Any) -> "Entry":
        return cls(**{name: getattr(measured, name) for name in fields_dict(Measured)} | more)
