"""Fitting a job to this machine: the device, the settings left on auto, and how much fits in memory."""

import math
import os
from functools import cache
from pathlib import Path

import psutil
import torch
from attrs import evolve

from yoto_core.config.backbones import host_memory
from yoto_core.config.loading import plugin_or_default
from yoto_core.config.schema import Config
from yoto_core.errors import InputError
from yoto_core.interfaces.backbone import Backbone
from yoto_core.interfaces.executor import Executor
from yoto_core.model.backbones import outline_backbone
from yoto_core.model.shared import trained_rows
from yoto_core.plugins.factory import create
from yoto_core.results.trials import Trial
from yoto_core.tokens.vocabulary import Vocabulary

_FLOAT32 = 4
_GIGABYTE = 1e9
_SMALL_MODEL = 1_000_000
# Below this width a CPU spends more on converting to bf16 than it gains.
_NARROWEST_FOR_BF16 = 64
_NVIDIA_DEVICES = Path("/dev")
_ANOTHER_BUILD = "Install a build of torch that suits the GPU and its driver (see docs/gpus.md), or use --device cpu"


def executor_of(config: Config) -> Executor:
    return create("executor", plugin_or_default(config, "executor"), config.plugins)


def is_remote(config: Config) -> bool:
    return executor_of(config).is_remote


def has_remote_gpus(config: Config) -> bool:
    """Then this machine needs none, as a cluster's login node has none."""
    return config.device.lower() == "cuda" and is_remote(config)


def training_device(config: Config) -> torch.device:
    return torch.device("cuda") if has_remote_gpus(config) else device_for(config.device)


def device_for(setting: str, worker: int = 0) -> torch.device:
    """Workers, and the ranks of torchrun, take the GPUs in turn."""
    name = setting.lower()
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() or _has_gpu() else "cpu"
    kind, colon, number = name.partition(":")
    if name == "cpu":
        return torch.device("cpu")
    if kind != "cuda" or (colon and not number.isdecimal()):
        raise InputError(f"device must be auto, cpu, cuda or cuda:N, not {setting!r}")
    if not torch.cuda.is_available():
        if _has_gpu():
            raise InputError(f"there is an NVIDIA GPU, but torch {torch.__version__} cannot use it. {_ANOTHER_BUILD}")
        raise InputError(f"device is {setting}, but torch {torch.__version__} finds no CUDA GPU. Use --device cpu")
    count, ranks = torch.cuda.device_count(), int(os.environ.get("LOCAL_WORLD_SIZE", "1"))
    if ranks > (1 if number else count):
        gpus = f"device is {setting}" if number else f"its count of GPUs is {count}"
        raise InputError(f"each rank needs a GPU of its own, but this machine runs {ranks} ranks and {gpus}")
    index = int(number) if number else (worker + int(os.environ.get("LOCAL_RANK", "0"))) % count
    if index >= count:
        raise InputError(f"device is {setting}, but the GPUs are numbered 0 to {count - 1}")
    _try_gpu(index)
    torch.cuda.set_device(index)
    return torch.device("cuda", index)


def _has_gpu() -> bool:
    hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    return not hidden and any(_NVIDIA_DEVICES.glob("nvidia[0-9]*"))


@cache
def _try_gpu(index: int) -> None:
    """torch reports a GPU as available even if its build has no kernels for it."""
    try:
        ones = torch.ones(8, 8, device=f"cuda:{index}")
        (ones @ ones).sum().item()
    except (RuntimeError, AssertionError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"torch {torch.__version__} cannot use cuda:{index}: {cause}. {_ANOTHER_BUILD}") from None


def device_name(device: torch.device) -> str:
    return f"{device} ({torch.cuda.get_device_name(device)})" if device.type == "cuda" else "the CPU"


def with_supported_precision(config: Config) -> Config:
    """A GPU without bf16 trains in float32, whatever was asked for."""
    is_here = not has_remote_gpus(config) and device_for(config.device).type == "cuda"
    if is_here and not torch.cuda.is_bf16_supported(including_emulation=False):
        return evolve(config, train=evolve(config.train, precision="fp32"))
    return config


def resolve_auto(config: Config, jobs: int | None = None) -> Config:
    """Replace each auto that a result depends on by its value here, so that a resumed job keeps it."""
    config = with_supported_precision(config)
    on_gpu = training_device(config).type == "cuda"
    backbone = outline_backbone(config.model, config.plugins)
    small = sum(weight.numel() for weight in backbone.parameters()) < _SMALL_MODEL
    precision = config.train.precision
    if precision == "auto":
        precision = "bf16" if on_gpu or (_cpu_has_bf16() and backbone.width >= _NARROWEST_FOR_BF16) else "fp32"
    if small or on_gpu:
        sync_every, threads = 10, 1
    else:
        sync_every, threads = 1, max(1, torch.get_num_threads() // (jobs or 1))
    train = evolve(config.train, precision=precision, sync_every=config.train.sync_every or sync_every)
    # With one candidate there is nothing for finals to decide.
    finals = config.finals if len(config.tokenizers) > 1 else 0
    return evolve(config, train=train, threads=config.threads or threads, finals=finals)


def _cpu_has_bf16() -> bool:
    return any(torch.cpu.get_capabilities().get(flag) for flag in ("avx512_bf16", "amx_bf16"))


def free_workers(config: Config) -> int:
    """How many models can train at once: one a GPU, or as many as the cores and the memory allow."""
    if device_for(config.device).type == "cuda":
        return 1 if ":" in config.device else torch.cuda.device_count()
    process = psutil.Process()
    cores = len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else psutil.cpu_count()
    # A worker holds what this process holds, and a model in training.
    room = min(psutil.virtual_memory().available, host_memory()) // (2 * process.memory_info().rss)
    return max(1, min(cores // config.threads, room))


def trained_bytes(config: Config, backbone: Backbone, vocabulary: Vocabulary | None, trial: Trial | None) -> int:
    """Of the trained weights with all that a checkpoint has for each. Without a trial, the least of any."""
    # The weight and AdamW's two moments.
    copies = 3
    if trial and config.eval.average and not trial.quick_problems:
        copies += 1
    if trial and trial.alone and config.eval.keep_best:
        copies += 1
    values = copies * _trained_weights(backbone, vocabulary)
    if config.train.optimizer == "muon":
        # Muon has one moment.
        values -= sum(matrix.numel() for matrix in backbone.hidden_matrices())
    return _FLOAT32 * values


def weight_bytes(config: Config, backbone: Backbone, vocabulary: Vocabulary | None, trial: Trial | None) -> int:
    """What training holds beside its activations: `trained_bytes`, the gradients and the frozen weights."""
    gradients = _FLOAT32 * _trained_weights(backbone, vocabulary)
    frozen = sum(weight.nbytes for weight in backbone.parameters() if not weight.requires_grad)
    if vocabulary is not None and trained_rows(backbone, vocabulary) < len(vocabulary):
        frozen += _FLOAT32 * _embedding_weights(backbone, len(vocabulary))
    return trained_bytes(config, backbone, vocabulary, trial) + gradients + frozen


def model_file_bytes(backbone: Backbone, vocabulary: Vocabulary) -> int:
    """A tied table is stored twice."""
    copy = backbone.width * trained_rows(backbone, vocabulary) if backbone.ties_embeddings else 0
    return _FLOAT32 * (_trained_weights(backbone, vocabulary) + copy)


def _trained_weights(backbone: Backbone, vocabulary: Vocabulary | None) -> int:
    rows = 0 if vocabulary is None else trained_rows(backbone, vocabulary)
    in_blocks = sum(weight.numel() for weight in backbone.parameters() if weight.requires_grad)
    return in_blocks + _embedding_weights(backbone, rows)


def _embedding_weights(backbone: Backbone, rows: int) -> int:
    return (1 if backbone.ties_embeddings else 2) * backbone.width * rows


def refuse_if_too_large(config: Config, backbone: Backbone, weights: int, tokens_a_row: float, ranks: int) -> None:
    """By a low estimate, so that what is refused could not have run. `weights` is from `weight_bytes`."""
    if is_remote(config):
        return
    device, train = device_for(config.device), config.train
    total = torch.cuda.mem_get_info(device)[1] if device.type == "cuda" else host_memory()
    rows = min(train.micro_batch or train.batch_size, math.ceil(train.batch_size / ranks))
    saved_a_token = (2 if train.precision == "bf16" else 4) * backbone.activations_per_token
    activations = rows * saved_a_token * tokens_a_row
    drawn_rows = 16 * train.batch_size * min(train.sync_every, train.steps) * tokens_a_row
    if weights + activations + drawn_rows > total:
        remedy = "lower train.micro_batch (the rows that are trained at once) or train.batch_size"
        if weights > activations:
            remedy = "choose a smaller model" if config.model.backbone else "lower model.size or model.width"
        raise InputError(
            f"this needs at least {(weights + activations + drawn_rows) / _GIGABYTE:,.0f} GB, and {device} has "
            f"{total / _GIGABYTE:,.0f} GB: {remedy}"
        )
