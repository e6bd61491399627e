"""The trials that a study can have, and what each should cost."""

import re
from collections.abc import Iterable, Mapping
from functools import cached_property
from statistics import fmean
from typing import Any

from attrs import evolve, frozen

from yoto_core.config.scaling import resized, size_name
from yoto_core.config.schema import ModelSettings
from yoto_core.config.target import block_parameters, target_shape
from yoto_core.data.intrinsic import target_cost
from yoto_core.data.study import Study
from yoto_core.interfaces.evaluation import When
from yoto_core.interfaces.task import sample
from yoto_core.model.costs import SAMPLED_ROWS, Cost, candidate_costs
from yoto_core.results.entries import TargetCost
from yoto_core.results.trials import Role, Trial

# A quick screen scores one problem for this many rows that it trains on, so that scoring is a tenth of its cost.
_ROWS_A_SCORED_PROBLEM = 3
_FEWEST_SCORED_PROBLEMS = 32
# Hoffmann et al. (2022).
_TOKENS_A_PARAMETER = 20
# A candidate whose serving alone would use up the FLOPs still gets this much of the usual text, and so comes last.
_LEAST_TEXT_SHARE = 0.02


@frozen
class Overhead:
    """The time that training takes beside its matrix products, as the FLOPs that the device could do in it.

    It is charged to a budget in time, and to no other. `per_trial` is for building or loading a model, and saving it.
    Such a budget is the time of all its `workers`, and so pays for those that wait too.
    """

    per_step: float = 0.0
    per_token: float = 0.0
    is_charged: bool = False
    per_trial: float = 0.0
    workers: int = 1


class Planner:
    """The average of the first `screened` candidates is the unit of cost, so that those added later do not move it."""

    def __init__(self, study: Study, screened: int | None = None, overhead: Overhead | None = None) -> None:
        self.overhead = overhead or Overhead()
        self.study, self.reference_field = study, study.config.tokenizers[:screened]
        self._costs_by_size: dict[ModelSettings, dict[str, Cost]] = {}

    @property
    def costs(self) -> dict[str, Cost]:
        return self._costs_at(self.study.config.model)

    def _costs_at(self, model: ModelSettings) -> dict[str, Cost]:
        if model not in self._costs_by_size:
            study = evolve(self.study, config=evolve(self.study.config, model=model))
            self._costs_by_size[model] = candidate_costs(study)
        return self._costs_by_size[model]

    def screens(self, steps: int) -> list[Trial]:
        """One for each seed."""
        config, problems = self.study.config, 0
        if config.has_quick_screen:
            affordable = steps * config.train.batch_size // (_ROWS_A_SCORED_PROBLEM * len(config.tokenizers))
            problems = min(max(affordable, _FEWEST_SCORED_PROBLEMS), len(self.study.validation))
        screen = Trial(
            "", ".", config.tokenizers, config.seed, steps, alone=False, keeps_model=True, quick_problems=problems
        )
        if config.seeds > 1:
            return [evolve(screen, label=f"seed {n}", folder=f"parts/seed-{n}", seed=n) for n in config.seed_list]
        return [evolve(screen, folder="parts/screen") if config.finals else screen]

    def alone(self, name: str, seed: int, size: Mapping[str, Any] | None = None, keeps_model: bool = True) -> Trial:
        """`size` has the `model` settings of a smaller model. Its learning rates and length follow, unless set."""
        config = resized(self.study.config, size) if size else self.study.config
        folder = f"parts/{config.tokenizers.index(name)}-{re.sub(r'[^A-Za-z0-9+_-]+', '_', name)[:60]}-seed-{seed}"
        steps = max(1, round(config.train.alone_steps * self._stretch(name)))
        trial = Trial(f"{name}, seed {seed}", folder, [name], seed, steps, alone=True, keeps_model=keeps_model)
        if not size:
            return trial
        label, folder = f"{trial.label}, {size_name(config.model)}", f"{folder}-{size_name(config.model)}"
        rates = {"rate": config.train.rate, "muon_rate": config.train.muon_rate}
        return evolve(trial, label=label, folder=folder, keeps_model=False, model=dict(size), train=rates)

    def _stretch(self, name: str) -> float:
        """Its length alone, where an average candidate's is 1."""
        equal = self.study.config.train.equal
        if equal == "flops":
            average = fmean(self.costs[other].flops_per_row for other in self.reference_field)
            return average / self.costs[name].flops_per_row
        return self._text_at_target[name] if equal == "target" else 1.0

    @cached_property
    def _target_costs(self) -> tuple[dict[str, TargetCost], float]:
        """Each candidate's, and the bytes that the target trains on with an average one."""
        config, costs, field = self.study.config, self.costs, self.reference_field
        row_bytes = fmean(len(example.answer.encode()) for example in sample(self.study.dataset.train, SAMPLED_ROWS))
        bytes_per_token = {name: row_bytes / cost.tokens_per_example for name, cost in costs.items()}
        per_byte = {name: target_cost(config, cost.vocabulary, bytes_per_token[name]) for name, cost in costs.items()}

        tokens = _TOKENS_A_PARAMETER * block_parameters(target_shape(config.target))
        trained = config.target_training_bytes or tokens * fmean(bytes_per_token[name] for name in field)
        return per_byte, trained

    @property
    def target_flops(self) -> float:
        """Of training the target with an average candidate."""
        per_byte, trained = self._target_costs
        return trained * fmean(per_byte[name].training_flops_per_byte for name in self.reference_field)

    @cached_property
    def _text_at_target(self) -> dict[str, float]:
        """What equal FLOPs buy there, as shares of the mean. What a candidate saves in serving, it may train with."""
        config, field, (per_byte, trained) = self.study.config, self.reference_field, self._target_costs
        serving = {name: cost.inference_flops_per_byte * config.target_serving_bytes for name, cost in per_byte.items()}
        flops = fmean(per_byte[name].training_flops_per_byte * trained + serving[name] for name in field)
        text = {
            name: max((flops - serving[name]) / cost.training_flops_per_byte, _LEAST_TEXT_SHARE * trained)
            for name, cost in per_byte.items()
        }
        average = fmean(text[name] for name in field)
        return {name: amount / average for name, amount in text.items()}

    def costs_of(self, trial: Trial) -> list[Cost]:
        """Of its candidates, at its size of model."""
        costs = self._costs_at(self.study.model_settings(trial)) if trial.model else self.costs
        return [costs[name] for name in trial.tokenizers]

    def problems_scored(self, trial: Trial) -> int:
        """For each of its candidates, over all its evaluations."""
        if trial.role is Role.QUICK_SCREEN:
            return trial.quick_problems + self.study.further_problems(When.THROUGHOUT)
        settings, dataset = self.study.config.eval, self.study.dataset
        early = min(settings.early_size or len(dataset.validation), len(dataset.validation))
        before_the_last = min(settings.times, trial.steps) - 1
        return before_the_last * (early + self.study.further_problems(When.THROUGHOUT)) + self._closing_problems

    @cached_property
    def _closing_problems(self) -> int:
        """What only a model that ends is scored on."""
        dataset = self.study.dataset
        return len(dataset.validation) + len(dataset.test) + sum(map(self.study.further_problems, When))

    def _scoring_flops(self, trial: Trial, problems: int) -> float:
        """A forward pass is a third of a row's training, and decoding most often about as much again."""
        decoding = 0.0 if trial.role is Role.QUICK_SCREEN else self.study.objective.decoding_passes(self.study.dataset)
        return sum(cost.flops_per_row for cost in self.costs_of(trial)) * problems * (1 + decoding) / 3

    def training_flops(self, trial: Trial) -> float:
        rows = trial.steps * self.study.config.train.batch_size
        return rows * fmean(cost.flops_per_row for cost in self.costs_of(trial))

    def flops(self, *trials: Trial) -> float:
        """An estimate of all that they cost to their ends, evaluation and optimizer included."""
        return sum(
            self.training_flops(trial)
            + trial.steps * self.costs_of(trial)[0].optimizer_flops
            + self._scoring_flops(trial, self.problems_scored(trial))
            for trial in trials
        )

    def overhead_flops(self, *trials: Trial) -> float:
        """As far as each is trained."""
        total, rows = 0.0, self.study.config.train.batch_size
        for trial in trials:
            tokens = rows * fmean(cost.tokens_per_example for cost in self.costs_of(trial))
            per_step = self.overhead.per_step + self.overhead.per_token * tokens
            total += self.overhead.per_trial + trial.last_step * per_step
        return total

    def time(self, *trials: Trial) -> float:
        """How long they are likely to take, as the FLOPs that the device could do in it."""
        return self.flops(*trials) + self.overhead_flops(*trials)

    def charge(self, *trials: Trial) -> float:
        """What they should take of the budget."""
        return self.charged(self.flops(*trials), trials)

    def charged(self, flops: float, trials: Iterable[Trial]) -> float:
        """What they took of it, if they spent `flops`."""
        return flops + self.overhead_flops(*trials) if self.overhead.is_charged else flops

    @cached_property
    def model_time(self) -> float:
        """Of an average candidate trained alone."""
        return fmean(self.time(self.alone(name, 0)) for name in self.reference_field)

    @property
    def model_charge(self) -> float:
        return self.model_time if self.overhead.is_charged else self.model_flops

    def flops_alone(self, name: str) -> float:
        return self.flops(self.alone(name, 0))

    @cached_property
    def model_flops(self) -> float:
        """Of an average candidate trained alone."""
        return fmean(map(self.flops_alone, self.reference_field))

    @cached_property
    def closing_flops(self) -> float:
        """Of its evaluations at the end."""
        problems = self._closing_problems
        return fmean(self._scoring_flops(self.alone(name, 0), problems) for name in self.reference_field)
