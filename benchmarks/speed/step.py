"""Times a training step beside transformers' LlamaForCausalLM, on the same mixed batches, taking turns."""

import json
import time
from statistics import median

import click
import numpy as np
import torch

import yoto_core
from speed.peer import PeerLlama, grouped, packed, padded
from suite import SHORT_SUMS
from yoto_core.data.study import new_study
from yoto_core.jobs.devices import device_for, resolve_auto
from yoto_core.model.flops import FlopCounter
from yoto_core.model.llama import Llama
from yoto_core.model.shared import SharedModel
from yoto_core.tokens.loader import Loader, Sampler
from yoto_core.training.distributed import DistributedContext
from yoto_core.training.step import TrainStep


def seconds(work, device):
    began = time.perf_counter()
    work()
    if device.type == "cuda":
        torch.cuda.synchronize()
    return time.perf_counter() - began


def peak_flops(device, precision):
    """Of a large matrix product in the step's precision."""
    size = 8192 if device.type == "cuda" else 2048
    matrix = torch.randn(size, size, device=device, dtype=torch.bfloat16 if precision == "bf16" else torch.float32)
    return 2 * size**3 / min(seconds(lambda: matrix @ matrix.T, device) for _ in range(5))


def prepared(settings, steps, device=None):
    """The settings, yoto's step, and `steps` batches of rows from all candidates."""
    config = resolve_auto(yoto_core.load_config({"preset": "cpu"} | SHORT_SUMS | settings))
    study, count = new_study(config), len(config.tokenizers)
    torch.set_num_threads(config.threads)
    torch.set_flush_denormal(True)
    vocabulary = study.vocabulary(config.tokenizers)
    drawn = np.random.default_rng(0).integers(count, size=steps * config.train.batch_size)
    examples, positions = Sampler(len(study.dataset.train), count, 0).examples(drawn, np.zeros(count, int))
    rows = Loader(vocabulary, study.dataset.train).rows(drawn, examples, positions, 0)
    model = SharedModel(Llama(config.model.shape), vocabulary, config.train.precision == "bf16")
    step = TrainStep(model.to(device or device_for(config.device)), config.train, DistributedContext())
    return config, step, rows, np.arange(len(rows)).reshape(steps, -1)


def measure(settings, rounds, steps, peers):
    """Milliseconds a step for each contender: the median over `rounds` of `steps` different batches."""
    config, ours, rows, batches = prepared(settings, steps)
    device, vocabulary = ours.model.device, ours.model.vocabulary
    sequences = max(len(packed(rows, which)["labels"]) for which in batches) if "packed_compiled" in peers else 0
    layouts = {
        "padded": lambda which: [padded(rows, which)],
        "grouped": lambda which: grouped(rows, which),
        "packed": lambda which: [packed(rows, which)],
        "packed_compiled": lambda which: [packed(rows, which, sequences)],
    }
    contenders = {"yoto": lambda turn: ours(lambda: rows.take(batches[turn]), 0.01)}
    for name in peers:
        peer = PeerLlama(
            config, len(vocabulary), device, in_bf16=config.train.precision == "bf16", compiled="compiled" in name
        )
        contenders[name] = peer.stepping_on(map(layouts[name], batches))
    times = {name: [] for name in contenders}
    for _ in range(1 + rounds):
        for name, step in contenders.items():
            times[name].append(seconds(lambda step=step: [step(turn) for turn in range(steps)], device) / steps)
    # The first round warms up and compiles.
    taken = {name: median(by_round[1:]) for name, by_round in times.items()}
    flops = FlopCounter(ours.model.backbone, vocabulary).training(rows).sum() / steps
    return {
        "milliseconds": {name: round(1000 * duration, 2) for name, duration in taken.items()},
        "first_round_seconds": round(times["yoto"][0] * steps, 1),
        "threads": config.threads,
        "precision": config.train.precision,
        "flops_per_second": round(flops / taken["yoto"]),
        "peak_flops_per_second": round(peak_flops(device, config.train.precision)),
    }


@click.command(help=__doc__)
@click.option("--size", "sizes", multiple=True, default=["tiny", "10M"])
@click.option("--optimizer", default="muon", show_default=True, help="For every contender.")
@click.option("--quick", is_flag=True, help="Only the padded peer, so nothing is compiled.")
@click.option("--compile", "compile_ours", is_flag=True, help="Turn yoto's train.compile on.")
@click.option("--json", "as_json", is_flag=True)
def main(sizes, optimizer, quick, compile_ours, as_json):
    peers = ["padded"] if quick else ["padded", "grouped", "packed", "packed_compiled"]
    threads, found = torch.get_num_threads(), {}
    for size in sizes:
        torch.set_num_threads(threads)
        rounds, steps = (7, 10) if size == "tiny" else (3, 2)
        found[size] = measure(
            {"model.size": size, "train.optimizer": optimizer, "train.compile": compile_ours}, rounds, steps, peers
        )
    times = {size: measured["milliseconds"] for size, measured in found.items()}
    figures = {
        "speedup": {size: round(taken["padded"] / taken["yoto"], 2) for size, taken in times.items()},
        "speedup_over_best_peer": {
            size: round(min(taken[name] for name in peers) / taken["yoto"], 2) for size, taken in times.items()
        },
        "share_of_peak": {
            size: round(measured["flops_per_second"] / measured["peak_flops_per_second"], 2)
            for size, measured in found.items()
        },
        "optimizer": optimizer,
        "details": found,
    }
    click.echo(json.dumps(figures) if as_json else "\n".join(f"{key}: {value}" for key, value in figures.items()))
