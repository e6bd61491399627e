"""The kinds of job. Each is a rule that looks at the finished trials and names the next ones."""

import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property
from statistics import fmean
from typing import Any

from attrs import evolve

from yoto_core.config.ladder import size_name
from yoto_core.config.scaling import resized
from yoto_core.config.schema import ModelSettings
from yoto_core.data.study import Study
from yoto_core.model.costs import Cost, candidate_costs
from yoto_core.outcome import TrialOutcome
from yoto_core.result import Entry, Flops, JobKind, Result, Trial
from yoto_core.selection.ranking import standing
from yoto_core.selection.results import AloneResults, learned_in, total_flops, unjudged
from yoto_core.selection.target_shares import text_at_target
from yoto_core.store.manifest import Origin


class Rule(ABC):
    """Resuming replays the rule, so it must depend on nothing but its study and the results that it is given.

    Example:
        class BestOnceMore(Sweep):
            def next_trials(self, outcomes):
                if len(outcomes) > len(self.first_trials()):
                    return []
                return [self.alone_trial(self.result(outcomes).order[0], seed=99)]
    """

    kind: JobKind
    keeps_models = True

    def __init__(self, study: Study) -> None:
        self.study = study
        self._costs_by_size: dict[ModelSettings, dict[str, Cost]] = {}

    @cached_property
    def costs(self) -> dict[str, Cost]:
        return candidate_costs(self.study)

    def costs_of(self, trial: Trial) -> dict[str, Cost]:
        """At that trial's size of model."""
        if not trial.model:
            return self.costs
        if (model := self.study.model_settings(trial)) not in self._costs_by_size:
            study = evolve(self.study, config=evolve(self.study.config, model=model))
            self._costs_by_size[model] = candidate_costs(study)
        return self._costs_by_size[model]

    @abstractmethod
    def first_trials(self) -> list[Trial]:
        """These go into the folder's manifest."""

    def next_trials(self, outcomes: Sequence[TrialOutcome]) -> list[Trial]:
        """Trials that can train at the same time, or none once the job is done.

        `outcomes` has the latest of each model, in the order in which they were first named.
        """
        return []

    @property
    def widest_round(self) -> int:
        """The most trials that can train at once."""
        return len(self.first_trials())

    def share_spent(self, outcomes: Sequence[TrialOutcome]) -> float:
        """Of the job's budget, if it has one."""
        return 0.0

    def interim_result(self, outcomes: Sequence[TrialOutcome]) -> Result | None:
        """What to show before the next trials, if anything."""
        return None

    @abstractmethod
    def result(self, outcomes: Sequence[TrialOutcome]) -> Result: ...

    @property
    def reference_field(self) -> Sequence[str]:
        """The candidates whose average is the job's unit of cost."""
        return self.study.config.tokenizers

    def problems_scored(self, trial: Trial) -> int:
        """For each of its candidates, over all its evaluations."""
        if trial.quick_problems:
            return trial.quick_problems + self.study.probe_problems(1, ends=False)
        settings, dataset = self.study.config.eval, self.study.dataset
        early = min(settings.early_size or len(dataset.validation), len(dataset.validation))
        before_the_last = min(settings.times, trial.steps) - 1
        of_probes = self.study.probe_problems(before_the_last, ends=True)
        return before_the_last * early + len(dataset.validation) + len(dataset.test) + of_probes

    def _scoring_flops(self, trial: Trial, problems: int) -> float:
        """A forward pass is a third of a row's training, and decoding most often about as much again."""
        passes = 1.0 if trial.quick_problems else 1 + self.study.objective.decoding_passes(self.study.dataset)
        return sum(self.costs_of(trial)[name].flops_per_row for name in trial.tokenizers) * problems * passes / 3

    def flops_of(self, trial: Trial) -> float:
        """An estimate of all that it costs to its end, evaluation and optimizer included."""
        costs = [self.costs_of(trial)[name] for name in trial.tokenizers]
        a_step = self.study.config.train.batch_size * fmean(cost.flops_per_row for cost in costs)
        return trial.steps * (a_step + costs[0].optimizer_flops) + self._scoring_flops(
            trial, self.problems_scored(trial)
        )

    def flops_alone(self, name: str) -> float:
        return self.flops_of(self.alone_trial(name, 0))

    @cached_property
    def model_flops(self) -> float:
        """Of an average candidate trained alone."""
        return fmean(self.flops_alone(name) for name in self.reference_field)

    @cached_property
    def closing_flops(self) -> float:
        """Of its evaluations at the end."""
        problems = len(self.study.dataset.validation) + len(self.study.dataset.test)
        problems += self.study.probe_problems(0, ends=True)
        return fmean(self._scoring_flops(self.alone_trial(name, 0), problems) for name in self.reference_field)

    def stretch(self, name: str) -> float:
        """Its length alone, where an average candidate's is 1."""
        equal = self.study.config.train.equal
        if equal == "flops":
            average = fmean(self.costs[each].flops_per_row for each in self.reference_field)
            return average / self.costs[name].flops_per_row
        return self._text_at_target[name] if equal == "target" else 1.0

    @cached_property
    def _text_at_target(self) -> dict[str, float]:
        return text_at_target(self.study, self.costs, self.reference_field)

    def alone_trial(self, name: str, seed: int) -> Trial:
        config = self.study.config
        folder = f"parts/{config.tokenizers.index(name)}-{re.sub(r'[^A-Za-z0-9+_-]+', '_', name)[:60]}-seed-{seed}"
        steps = max(1, round(config.train.alone_steps * self.stretch(name)))
        return Trial(f"{name}, seed {seed}", folder, [name], seed, steps, True, self.keeps_models)

    def at_size(self, trial: Trial, size: Mapping[str, Any]) -> Trial:
        """A model alone with these `model` settings. Its learning rates and length follow, unless the user set them."""
        if not size:
            return trial
        config, (name,) = resized(self.study.config, size), trial.tokenizers
        steps = max(1, round(config.train.alone_steps * self.stretch(name)))
        rates = {"rate": config.train.rate, "muon_rate": config.train.muon_rate}
        label, folder = f"{trial.label}, {size_name(config.model)}", f"{trial.folder}-{size_name(config.model)}"
        return evolve(trial, label=label, folder=folder, steps=steps, keeps_model=False, model=dict(size), train=rates)


class Sweep(Rule):
    """A model for each candidate and seed."""

    kind: JobKind = "sweep"
    keeps_models = False

    def first_trials(self) -> list[Trial]:
        config = self.study.config
        return [self.alone_trial(name, seed) for seed in config.seed_list for name in config.tokenizers]

    def result(self, outcomes: Sequence[TrialOutcome]) -> Result:
        config, alone = self.study.config, AloneResults(self.study, outcomes)
        wins: Counter[str] = Counter()
        for seed in config.seed_list:
            own = [each for each in outcomes if each.trial.seed == seed]
            if any(learned_in(self.study, each) for each in own):
                candidates = [candidate for each in own for candidate in each.candidates.values()]
                wins[min(candidates, key=lambda each: standing(self.study.metric, each)).name] += 1
        entries = [evolve(_with_seed_interval(entry), wins=wins[entry.name]) for entry in alone.entries()]
        total, seeds = total_flops(outcomes), config.seeds
        return evolve(
            alone.judged(unjudged(self.study, outcomes, entries, config.seed_list)),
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

    def result(self, outcomes: Sequence[TrialOutcome]) -> Result:
        result = super().result(outcomes)
        result = evolve(result, total_flops=result.total_flops + self._origin.flops)
        if repeated := [str(seed) for seed in result.seeds if seed in self._origin.seeds]:
            note = f"This is a repeat, and no new check: the job that it verifies used seed {', '.join(repeated)} too."
            return evolve(result, notes=[*result.notes, note])
        return evolve(result, provisional_winner=self._origin.winner)
