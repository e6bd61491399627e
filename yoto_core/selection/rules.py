"""The kinds of job. Each is a rule that looks at the finished trials and names the next ones."""

import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from statistics import fmean

from attrs import evolve

from yoto_core.data.study import Study
from yoto_core.model.costs import Cost, candidate_costs
from yoto_core.result import Entry, Flops, JobKind, Result, Stage, Trial
from yoto_core.selection.finals import SHORTLIST, has_lead, next_finalists, untested
from yoto_core.selection.ranking import TrialResult, standing
from yoto_core.selection.results import AloneResults, field_of, merged, screen_result, total_flops
from yoto_core.store.manifest import Manifest, Origin

# A run's finals have seeds of their own, so that a sweep or a verification is a check on them, and no repeat.
_FINALS_SEEDS = 1000


class Rule(ABC):
    """Resuming replays the rule, so it must depend on nothing but its study and the results that it is given.

    Example:
        class BestOnceMore(Sweep):
            def next_trials(self, finished):
                if len(finished) > len(self.first_trials()):
                    return []
                return [self.alone_trial(self.result(finished).order[0], seed=99)]
    """

    kind: JobKind
    keeps_models = True

    def __init__(self, study: Study) -> None:
        self.study = study

    @cached_property
    def costs(self) -> dict[str, Cost]:
        return candidate_costs(self.study)

    def costs_of(self, trial: Trial) -> dict[str, Cost]:
        """At that trial's size of model."""
        return self.costs

    @abstractmethod
    def first_trials(self) -> list[Trial]:
        """These go into the folder's manifest."""

    def next_trials(self, finished: Sequence[TrialResult]) -> list[Trial]:
        """Trials that can train at the same time, or none once the job is done. `finished` is in the order named."""
        return []

    def later_models(self) -> tuple[int, int]:
        """The least and the most models alone that can follow the first trials."""
        return 0, 0

    def interim_result(self, finished: Sequence[TrialResult]) -> Result | None:
        """What to show before the next trials, if anything."""
        return None

    @abstractmethod
    def result(self, finished: Sequence[TrialResult]) -> Result: ...

    def alone_trial(self, name: str, seed: int) -> Trial:
        config, stretch = self.study.config, 1.0
        if config.train.equal == "flops":
            stretch = fmean(cost.flops_per_row for cost in self.costs.values()) / self.costs[name].flops_per_row
        folder = f"parts/{config.tokenizers.index(name)}-{re.sub(r'[^A-Za-z0-9+_-]+', '_', name)[:60]}-seed-{seed}"
        steps = max(1, round(config.train.alone_steps * stretch))
        return Trial(f"{name}, seed {seed}", folder, [name], seed, steps, True, self.keeps_models)


class Sweep(Rule):
    """A model for each candidate and seed."""

    kind: JobKind = "sweep"
    keeps_models = False

    def first_trials(self) -> list[Trial]:
        config = self.study.config
        return [self.alone_trial(name, seed) for seed in config.seed_list for name in config.tokenizers]

    def result(self, finished: Sequence[TrialResult]) -> Result:
        config, alone = self.study.config, AloneResults(self.study, finished)
        wins: Counter[str] = Counter()
        for seed in config.seed_list:
            own = [each.result for each in finished if each.trial.seed == seed]
            if any(result.winner for result in own):
                wins[min(own, key=lambda result: standing(self.study.metric, result.ranking[0])).order[0]] += 1
        entries = [evolve(_with_seed_interval(entry), wins=wins[entry.name]) for entry in alone.entries()]
        total, seeds = total_flops(finished), config.seeds
        return evolve(
            alone.judged(merged(finished, entries, config.seed_list)),
            kind=self.kind,
            steps=config.train.alone_steps,
            flops=Flops(total.training // seeds, total.evaluation // seeds, total.optimizer // seeds),
        )


def _with_seed_interval(entry: Entry) -> Entry:
    return (
        evolve(entry, low=entry.alone.low, high=entry.alone.high)
        if len(entry.seed_scores) > 1 and entry.alone
        else entry
    )


class Verify(Sweep):
    """A sweep of a run's leaders, which keeps their models."""

    kind: JobKind = "verify"
    keeps_models = True

    def __init__(self, study: Study, origin: Origin) -> None:
        super().__init__(study)
        self._origin = origin

    def result(self, finished: Sequence[TrialResult]) -> Result:
        result = super().result(finished)
        return evolve(
            result, provisional_winner=self._origin.winner, total_flops=result.total_flops + self._origin.flops
        )


class Run(Rule):
    """A screen for each seed, then finals until the verdict is settled or `finals` models are spent."""

    kind: JobKind = "run"

    def __init__(self, study: Study, least_finals: int = 0) -> None:
        super().__init__(study)
        self._least_finals = least_finals

    def first_trials(self) -> list[Trial]:
        config = self.study.config
        screens = [
            Trial(f"seed {seed}", f"parts/seed-{seed}", config.tokenizers, seed, config.train.steps, False, True)
            for seed in config.seed_list
        ]
        if len(screens) > 1:
            return screens
        return [evolve(screens[0], label="", folder="parts/screen" if config.finals else ".")]

    def later_models(self) -> tuple[int, int]:
        config = self.study.config
        return min(config.finals, len(config.tokenizers), SHORTLIST), config.finals

    def _stages(self, finished: Sequence[TrialResult]) -> tuple[Result, list[TrialResult]]:
        screen = screen_result(self.study, [each for each in finished if not each.trial.alone])
        return screen, [each for each in finished if each.trial.alone]

    def next_trials(self, finished: Sequence[TrialResult]) -> list[Trial]:
        config, (screen, finals) = self.study.config, self._stages(finished)
        alone, insist = AloneResults(self.study, finals), len(finals) < self._least_finals
        names = next_finalists(field_of(self.study, screen), alone.seeds, alone.judgement, insist)
        first_seed = _FINALS_SEEDS * (config.seed + 1)
        trials = [self.alone_trial(name, first_seed + alone.seeds.get(name, 0)) for name in names]
        return trials[: max(0, config.finals - len(finals))]

    def interim_result(self, finished: Sequence[TrialResult]) -> Result | None:
        screen, finals = self._stages(finished)
        return None if finals else screen

    def result(self, finished: Sequence[TrialResult]) -> Result:
        screen, finals = self._stages(finished)
        if not finals:
            return screen
        alone = AloneResults(self.study, finals)
        finalists = [_with_screen(entry, screen) for entry in alone.entries()]
        rest = [entry for entry in screen.ranking if entry.name not in alone.by_name]
        ranking = sorted([*finalists, *rest], key=lambda entry: entry.score is None)
        result = evolve(
            merged(finished, ranking, screen.seeds),
            steps=screen.steps,
            screen_order=screen.order,
            stages=screen.stages | {"finals": Stage(total_flops(finals), len(finals))},
        )
        field = field_of(self.study, screen)
        unmet = [name for name in field.shortlist() if name not in alone.by_name]
        if alone.judgement and not alone.judgement.rivals and unmet:
            # One finalist has beaten nobody.
            return evolve(result, verdict="shortlist", winner=ranking[0].name, tied_with=unmet)
        if unmet := untested(field, alone.seeds, alone.judgement):
            names = ", ".join(unmet)
            result.notes.append(f"The finals ended before {names} could be trained alone. To go on: yoto extend.")
        result = alone.judged(result)
        if result.verdict == "lead" and not has_lead(field, alone.seeds, alone.judgement):
            return evolve(result, verdict="shortlist", tied_with=unmet)
        return result


def _with_screen(finalist: Entry, screen: Result) -> Entry:
    """A finalist's entry keeps the screen's figures, unless it has none there or failed alone."""
    if finalist.alone is None or finalist.name not in screen.order or screen[finalist.name].score is None:
        return finalist
    own = {key: getattr(finalist, key) for key in ("alone", "model_folder", "mistakes", "test_metrics")}
    return evolve(screen[finalist.name], **own)


def rule_for(manifest: Manifest, study: Study) -> Rule:
    if manifest.origin:
        return Verify(study, manifest.origin)
    return Run(study, manifest.least_finals) if manifest.kind == Run.kind else Sweep(study)
