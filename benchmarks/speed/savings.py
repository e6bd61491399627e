"""Savings in a step, each beside the plain way, in CPU seconds of one thread. The contenders take turns."""

import json
import tempfile
import time
from statistics import median
from unittest import mock

import click
import numpy as np
import torch

import yoto_core
from speed import step
from speed.large_vocabulary import Widened
from yoto_core.data.study import new_study
from yoto_core.model import newton_schulz
from yoto_core.model.llama import Llama
from yoto_core.model.shared import SharedModel
from yoto_core.tokens.loader import Loader, Sampler
from yoto_core.tokens.vocabulary import Vocabulary
from yoto_core.training import lazy_rows
from yoto_core.training.distributed import DistributedContext
from yoto_core.training.step import TrainStep
from yoto_core.training.weights import WeightAverage

SHORT = {"threads": 1, "train.precision": "fp32", "addition.train_size": 5000, "tokenizers": ["1digit"]}
NEVER = 10**9


@click.group(help=__doc__)
def main():
    torch.set_num_threads(1)


def _sweep_seconds(settings):
    with tempfile.TemporaryDirectory() as folder:
        began = time.process_time()
        yoto_core.sweep(f"{folder}/sweep", {"preset": "cpu", "device": "cpu", "seeds": 1} | SHORT | settings, jobs=1)
        return time.process_time() - began


@main.command()
@click.option("--turns", default=2, show_default=True)
def muon(turns):
    """A whole sweep of one short 10M model in float32, with the plain iterations and with those on the Gram matrix."""
    settings = {"model.size": "10M", "train.alone_steps": 10, "train.batch_size": 16, "eval.times": 1}
    settings |= {"addition.validation_size": 20, "addition.test_size": 20}
    shortest = {"yoto": newton_schulz._SHORTEST_FOR_BANDS, "plain": NEVER}
    seconds = {name: [] for name in shortest}
    # It pays for the imports.
    _sweep_seconds({"train.alone_steps": 10})
    for name in list(shortest) * turns:
        with mock.patch.object(newton_schulz, "_SHORTEST_FOR_BANDS", shortest[name]):
            seconds[name].append(_sweep_seconds(settings))
    click.echo(json.dumps({name: round(min(taken), 1) for name, taken in seconds.items()}))


@main.command()
@click.option("--unused", default=128_000, show_default=True)
def rows(unused):
    """Steps of a one-layer model of width 384, whose tables also hold the rows of a candidate that is never drawn."""
    config, first, drawn, batches = step.prepared(SHORT | {"model.size": "10M", "model.layers": 1}, 9)
    tokenizer = first.model.vocabulary.candidates[0].tokenizer

    def contender(size, fewest_lazy_rows):
        vocabulary = Vocabulary({"used": tokenizer, "unused": Widened(tokenizer, size)})
        with mock.patch.object(lazy_rows, "_FEWEST_ROWS", fewest_lazy_rows):
            train = TrainStep(SharedModel(Llama(config.model.shape), vocabulary), config.train, DistributedContext())
        return train, WeightAverage(train.parameters, 20, train.optimizer.lazy), []

    contenders = {
        "no unused rows": contender(0, NEVER),
        "lazy": contender(unused, 0),
        "whole": contender(unused, NEVER),
    }
    for turn, which in enumerate(batches, 1):
        for train, average, seconds in contenders.values():
            began = time.process_time()
            train(lambda which=which: drawn.take(which), 0.01)
            average.update(turn)
            seconds.append(time.process_time() - began)
    click.echo(
        json.dumps({name: round(1000 * median(taken)) for name, (*_, taken) in contenders.items()} | {"unit": "ms"})
    )


@main.command()
@click.option("--processes", default=8, show_default=True)
@click.option("--steps", default=120, show_default=True)
def tokenizing(processes, steps):
    """What the training process itself spends on the rows of a step of the gpu preset's screen, none of them kept."""
    study = new_study(yoto_core.load_config({"preset": "gpu", "device": "cpu"}))
    train, count = study.dataset.train, len(study.tokenizers)
    drawn = np.random.default_rng(0).integers(count, size=steps * study.config.train.batch_size)
    table = [column.reshape(steps, -1) for column in (drawn, *Sampler(len(train), count, 0).examples(drawn, 0 * drawn))]
    milliseconds = {}
    # The processes go first, so that they do not inherit parsed numbers.
    for helpers in (processes, 0):
        loader = Loader(study.vocabulary(study.tokenizers), train)
        with loader.with_processes(helpers):
            began = time.process_time()
            fetch = loader.steps(*table, seed=0)
            for _ in range(steps):
                fetch()
            milliseconds[f"with {helpers} processes"] = round(1000 * (time.process_time() - began) / steps, 1)
    click.echo(json.dumps(milliseconds | {"unit": "ms"}))
