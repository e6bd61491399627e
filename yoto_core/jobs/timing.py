"""How long a job would take on this machine, from a few steps of its models."""

import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import median_low
from typing import NamedTuple

import torch

from yoto_core.config.schema import Config, parse_budget
from yoto_core.data.study import as_scored_in
from yoto_core.errors import CandidateFailed, Diverged
from yoto_core.jobs.devices import device_for, trained_bytes, training_device
from yoto_core.jobs.trial import own_torch_state
from yoto_core.model.backbones import outline_backbone
from yoto_core.results.trials import Trial
from yoto_core.search.planner import Overhead, Planner
from yoto_core.store.checkpoints import Checkpoints
from yoto_core.store.log import Log
from yoto_core.store.tensors import read_tensors
from yoto_core.training.distributed import DistributedContext
from yoto_core.training.loop import Trainer

# The steps that warm up and those that are timed: of a small model, and of a large one.
_STEPS, _FEW_STEPS = (3, 12), (2, 3)
# For a model with more FLOPs a step, timing a matrix product is far quicker. That will do, but for a budget in time.
_MOST_FLOPS_TO_STEP = 2e10
_PRODUCT_SIDE = 1024
# A larger checkpoint is timed by a part of this size: for an estimate, and for a budget in time.
_BYTES_TO_ESTIMATE, _BYTES_TO_CHARGE = 2**26, 2**29
# The share of the products' pace that training keeps.
_EFFICIENCY = 0.6
# Starting Python, torch and the workers, and writing the report.
FIXED_SECONDS = 10.0
# What the host spends on a step and on a token of a small model, and the FLOP/s of a core and of a GPU. They only
# weigh one candidate against another, so their ratios need be right only roughly.
_STEP_SECONDS, _TOKEN_SECONDS = 2.5e-3, 3e-6
_CORE_FLOPS, _GPU_FLOPS = 4e10, 2e14


def overhead_for(config: Config, budget: str) -> Overhead:
    is_charged = bool(budget) and parse_budget(budget).unit == "seconds"
    if training_device(config).type == "cuda":
        # Other processes tokenize while a GPU trains.
        return Overhead(_STEP_SECONDS * _GPU_FLOPS, 0.0, is_charged)
    speed = _CORE_FLOPS * config.threads
    return Overhead(_STEP_SECONDS * speed, _TOKEN_SECONDS * speed, is_charged)


class Pace(NamedTuple):
    """On one worker. The screen is slower, since it has many candidates.

    Attributes:
        screen, alone: seconds for a unit of `Planner.time`, apart from `Overhead.per_trial`.
        a_trial: seconds to load a model alone and to save it.
    """

    screen: float
    alone: float
    a_trial: float


def measure_pace(planner: Planner, screens: Sequence[Trial]) -> Pace:
    config = planner.study.config
    device, backbone = device_for(config.device), outline_backbone(config.model, config.plugins)
    typical = median_low((planner.flops_alone(name), name) for name in config.tokenizers)[1]
    alone = planner.alone(typical, config.seed)
    is_small = planner.flops_alone(typical) / alone.steps <= _MOST_FLOPS_TO_STEP and not backbone.pretrained
    with own_torch_state(config.threads, device):
        checkpoint_bytes = trained_bytes(config, backbone, planner.study.vocabulary([typical]), alone)
        timed_bytes = min(checkpoint_bytes, _BYTES_TO_CHARGE if planner.overhead.is_charged else _BYTES_TO_ESTIMATE)
        # Only once: a second would reuse the first one's memory, which a job's checkpoints cannot.
        a_trial = _seconds_a_checkpoint(timed_bytes) * checkpoint_bytes / timed_bytes
        if is_small or planner.overhead.is_charged:
            try:
                pace = _seconds_a_flop(planner, alone, device, _STEPS if is_small else _FEW_STEPS)
                if is_small and screens:
                    return Pace(_seconds_a_flop(planner, screens[0], device, _STEPS), pace, a_trial)
                return Pace(pace, pace, a_trial)
            except (CandidateFailed, Diverged):
                # The job itself will say what is wrong.
                pass
        pace = _seconds_a_product_flop(device, config.train.precision) / _EFFICIENCY
    return Pace(pace, pace, a_trial)


def _seconds_a_checkpoint(size: int) -> float:
    """To make one of so many bytes, save it and load it."""
    with tempfile.TemporaryDirectory() as folder:
        checkpoints, log, began = Checkpoints(Path(folder)), Log(Path(folder)), time.perf_counter()
        weights = torch.ones(size, dtype=torch.uint8)
        checkpoints.save(0, {"weights": weights}, {}, log)
        if path := checkpoints.latest(log, lambda notice: None):
            weights.copy_(read_tensors(path)[0]["weights"])
    return time.perf_counter() - began


def _seconds(action: Callable[[], object], device: torch.device) -> float:
    began = time.perf_counter()
    action()
    if device.type == "cuda":
        torch.cuda.synchronize(device)
    return time.perf_counter() - began


def _seconds_a_flop(planner: Planner, trial: Trial, device: torch.device, steps: tuple[int, int]) -> float:
    warm, timed = steps
    trainer = Trainer(as_scored_in(trial, planner.study), trial, device, DistributedContext(), lambda event: None)
    trainer.train_until(warm)
    a_step = _seconds(lambda: trainer.train_until(warm + timed), device) / timed
    evaluator, candidate = trainer.evaluator, trainer.state.active[0]
    a_problem = _seconds(lambda: evaluator.evaluate(candidate, [evaluator.early]), device) / len(
        evaluator.early_problems
    )
    problems = len(trial.tokenizers) * planner.problems_scored(trial)
    return (trial.steps * a_step + problems * a_problem) / (planner.time(trial) - planner.overhead.per_trial)


def _seconds_a_product_flop(device: torch.device, precision: str) -> float:
    side = _PRODUCT_SIDE * (4 if device.type == "cuda" else 1)
    matrix = torch.ones(side, side, device=device, dtype=torch.bfloat16 if precision == "bf16" else torch.float32)
    return min(_seconds(lambda: matrix @ matrix, device) for _ in range(4)) / (2 * side**3)
