"""The answer: what result.json holds."""

from typing import Any, Literal, Self

import cattrs
from attrs import Factory, field, frozen

from yoto_core.results.entries import Alone, Entry, Estimate, Evidence, Lead
from yoto_core.results.sizes import AtTarget, Question, Trend
from yoto_core.results.trials import Flops, Role, Stage, Trial

FORMAT = 4
RESULT_NAME = "result.json"
# Among the rivals: a pretrained model as it came.
UNTOUCHED = "the untouched model"
# The controls of a probe, and what tables call them.
UNTRAINED, NGRAMS = "untrained", "ngrams"
CONTROL_NAMES = {UNTRAINED: "no training", NGRAMS: "n-gram counts"}
# A choice is settled once it has this chance that no other is more than the margin ahead. That claims less than a
# lead does, and would take many more models to prove as surely.
GOOD_ENOUGH = 0.9

JobKind = Literal["run", "sweep", "verify"]
VerdictKind = Literal["lead", "tie", "shortlist", "nothing_learned"]


@frozen
class Untouched:
    """A pretrained model as it came. Beside a screen it has no chances."""

    score: float
    chance_best: float | None = None
    chance_good_enough: float | None = None


@frozen
class NaiveBaseline:
    """The scores of a rule that needs no model, such as repeating a series' last value."""

    metrics: dict[str, float]
    test_metrics: dict[str, float]
    groups: dict[str, float]


@frozen
class Saturation:
    """Several candidates reached a perfect score. `harder` is a setting for `--set` that makes that less likely."""

    solved: list[str]
    harder: str


@frozen
class Adaptation:
    """What the candidates on a pretrained model and a corpus are held against."""

    own_tokenizer: str
    # Before any training: its score, and its bits per byte on the keep text if there is one.
    untouched_score: float | None
    untouched_kept: float | None
    keep_weight: float
    # The candidates that replace the model's vocabulary.
    swaps: list[str]

    def penalty(self, name: str, lost: float | None) -> float | None:
        """The share by which a loss on the keep text makes a score worse. None if it may not be recommended."""
        if self.untouched_kept is None:
            return None if name in self.swaps else 0.0
        return None if lost is None else self.keep_weight * max(0.0, lost)


@frozen
class SideScores:
    """The finalists by a metric that does not rank them: a probe's, or the task's own where a probe ranks."""

    metric: str
    label: str
    higher_is_better: bool
    trivial_score: float
    # Empty for the task's.
    probe: str = ""
    # False for a probe's further metrics.
    is_main: bool = True
    # Best first.
    scores: dict[str, Estimate] = Factory(dict)
    # That of the first over the job's winner, if they differ; and whether it is more than luck.
    lead: Lead | None = None
    disagrees: bool = False
    # As in `probe_controls`.
    controls: dict[str, float] = Factory(dict)


@frozen
class Outlook:
    """The chance that `models` more would settle a tie, as a lead or as a gap too small to matter."""

    models: int
    chance: float


@frozen
class LeadNeeds:
    """The conditions of a lead that the winner does not meet. One that it meets is None, or False."""

    # The chance of being best, and the gap to every rival, that it must have.
    chance: float | None = None
    gap: float | None = None
    # The strongest rival, which has no finished model.
    finished_rival: str | None = None
    second_seed: bool = False


@frozen(kw_only=True)
class Findings:
    format: int = FORMAT
    kind: JobKind = "run"
    metric: str
    metric_label: str
    higher_is_better: bool
    verdict: VerdictKind = "nothing_learned"
    # Models alone have given a lead, or a tie whose gap is too small to matter.
    is_settled: bool = False
    winner: str | None = None
    # The winner; or, among those tied with it within the margin, the simplest to deploy. None if the naive baseline or
    # the untouched model is as good.
    recommended: str | None = None
    # Of a pretrained model on a corpus. There the recommendation goes by `weighed`.
    adaptation: Adaptation | None = None
    untouched: Untouched | None = None
    saturation: Saturation | None = None
    tied_with: list[str] = Factory(list)
    # The gap that is too small to matter.
    margin: float | None = None
    outlook: Outlook | None = None
    lead_needs: LeadNeeds = LeadNeeds()
    # The groups in which another candidate is measurably ahead of the winner.
    group_winners: dict[str, str] = Factory(dict)
    ranking: list[Entry]
    side_scores: list[SideScores] = Factory(list)
    # Each probe's score with no training ("untrained", the best finalist's), and with no model ("ngrams").
    probe_controls: dict[str, dict[str, float]] = Factory(dict)
    # The metrics by which no finalist is measurably ahead of those.
    no_better_than_controls: list[str] = Factory(list)
    # A run's candidates as its screen ordered them.
    screen_order: list[str] = Factory(list)
    # Of a whole run; of one seed of a sweep or a verification.
    flops: Flops
    # All seeds, and for a verification the run that it verifies too.
    total_flops: Flops
    # Of a run: "screen" and "finals".
    stages: dict[str, Stage] = Factory(dict)
    seeds: list[int]
    steps: int
    trials: list[Trial] = Factory(list)
    # The score of always giving the same answer, or for text of knowing only how common each byte is.
    trivial_score: float | None
    # Those that the task's objective names, or the controls of a probe that ranks. Tables show them last.
    naive_baselines: dict[str, NaiveBaseline] = Factory(dict)
    # For each metric, whether higher is better.
    directions: dict[str, bool]
    baseline: str | None = None
    lead_over_baseline: Lead | None = None
    # For a verification: the winner of the run that it verifies.
    provisional_winner: str | None = None
    # For one at several sizes. All else in the result is of the largest.
    trends: list[Trend] = Factory(list)
    # The model of each entry's `text.at_target`, in words.
    target: str | None = None
    # On a corpus and from scratch: the size that the scores are of.
    model: str | None = None
    # With this, the verdict, the order and the chances are about the target.
    at_target: AtTarget | None = None
    # On a corpus and from scratch: the verdict on each thing that the candidates differ in.
    questions: list[Question] = Factory(list)
    notes: list[str] = Factory(list)
    # For each round of training in turn, the step that each trial reached in it, by the trial's label.
    rounds: list[dict[str, int]] = Factory(list)
    # The size of each set, what its examples are called, and a short one of them.
    problems: dict[str, int] = Factory(dict)
    unit: str = "problems"
    sample: str = ""
    device: str = ""
    # Wall time. It alone differs between equal jobs, so two results are compared without it.
    seconds: float | None = field(default=None, eq=False)

    def __getitem__(self, name: str) -> Entry:
        return {entry.name: entry for entry in self.ranking}[name]

    @property
    def order(self) -> list[str]:
        return [entry.name for entry in self.ranking]

    @property
    def finals(self) -> int:
        """How many models a run trained alone."""
        return self.stages["finals"].models if self.stages else 0

    @property
    def has_quick_screen(self) -> bool:
        return any(trial.role is Role.QUICK_SCREEN for trial in self.trials[:1])

    @property
    def keeps_the_model(self) -> bool:
        """Whether the advice is to use a pretrained model as it came."""
        if self.untouched is None or self.recommended is not None:
            return False
        if self.winner is not None or self.trivial_score is None:
            return self.winner is not None
        # Training left no model better than the naive baseline.
        sign = 1 if self.higher_is_better else -1
        return sign * self.untouched.score > sign * self.trivial_score

    def estimate(self, entry: Entry) -> Estimate:
        """From its models alone, or else its forecast, or else a full screen."""
        if entry.score is None:
            return Estimate("failed")
        if alone := entry.alone:
            return Estimate("alone", alone.score, alone.low, alone.high, alone.chance_best)
        if forecast := entry.forecast:
            evidence: Evidence = "not started" if forecast.score is None else "forecast"
            return Estimate(evidence, forecast.score, forecast.low, forecast.high, forecast.chance_best)
        if self.has_quick_screen:
            return Estimate("quick screen")
        return Estimate("screen" if self.kind == "run" else "alone", entry.score, entry.low, entry.high)

    def measured(self, entry: Entry) -> Alone | Entry | None:
        """Whose metrics, groups and lengths can be shown as a candidate's: never those of a quick screen."""
        if entry.score is None:
            return None
        return entry.alone or (None if self.has_quick_screen else entry)

    def weighed(self, entry: Entry) -> float | None:
        """Its score, made worse by what it loses on the keep text. None for one that may not be recommended."""
        estimate, adaptation = self.estimate(entry), self.adaptation
        deciding = "alone" if any(candidate.alone for candidate in self.ranking) else "screen"
        if adaptation is None or estimate.score is None or estimate.evidence != deciding:
            return None
        if (penalty := adaptation.penalty(entry.name, entry.trade_off.lost if entry.trade_off else None)) is None:
            return None
        return estimate.score * (1 - penalty if self.higher_is_better else 1 + penalty)

    def to_dict(self) -> dict[str, Any]:
        return cattrs.unstructure(self)

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        return cattrs.structure(data, cls)
