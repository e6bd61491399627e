"""What every model of a job shares: the settings, the problems, the metric and the candidates."""

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain

import numpy as np
from attrs import frozen

from yoto_core.config import Config
from yoto_core.errors import InputError, explaining, unknown
from yoto_core.factory import create
from yoto_core.metrics import Metric
from yoto_core.profile import Profile
from yoto_core.round_trip import check_round_trip
from yoto_core.state import State
from yoto_core.task import Dataset, Example
from yoto_core.tokenizer import Tokenizer, prepare, revive

_CHECKED_EXAMPLES = 300
_HASHED_EXAMPLES = 10_000


@frozen
class Study:
    config: Config
    dataset: Dataset
    profile: Profile
    tokenizers: Mapping[str, Tokenizer]

    @property
    def metric(self) -> Metric:
        return ranking_metric(self.config, self.dataset)


def ranking_metric(config: Config, dataset: Dataset) -> Metric:
    metrics = {metric.name: metric for metric in dataset.metrics}
    name = config.metric or dataset.rank_by
    if name not in metrics:
        raise unknown("metric", name, metrics)
    return metrics[name]


def load_dataset(config: Config) -> Dataset:
    with explaining(InputError, f"task {config.task!r}"):
        dataset: Dataset = create("task", config.task, config.plugins).load(config.data_seed)
        for name in ("train", "validation", "test"):
            if not len(getattr(dataset, name)):
                raise InputError(f"task {config.task!r} gave an empty {name} set")
    ranking_metric(config, dataset)
    return dataset


def profile_of(dataset: Dataset) -> Profile:
    held_out = chain(dataset.validation, dataset.test)
    if not dataset.is_text:
        return Profile.of(dataset.train, held_out)
    profile = Profile.of(sample(dataset.train, _CHECKED_EXAMPLES), held_out)
    profile.any_text = True
    return profile


def sample(examples: Sequence[Example], count: int) -> list[Example]:
    """Evenly spaced, so the same every time."""
    return [examples[index] for index in range(0, len(examples), -(-len(examples) // count))]


def training_texts(dataset: Dataset) -> Iterator[str]:
    """Shuffled, so that a tokenizer which stops early has read a fair sample."""
    for index in np.random.default_rng(0).permutation(len(dataset.train)):
        yield from filter(None, dataset.train[int(index)])


def fingerprint(dataset: Dataset) -> str:
    sets = sample(dataset.train, _HASHED_EXAMPLES), list(dataset.validation), list(dataset.test)
    return hashlib.sha256(json.dumps([len(dataset.train), *sets]).encode()).hexdigest()


def new_study(config: Config) -> Study:
    """Load the problems and fit the candidates. Refuses one that does not give the problems back."""
    dataset = load_dataset(config)
    profile = profile_of(dataset)
    states = {}
    for name in config.tokenizers:
        with explaining(InputError, f"tokenizer {name!r}"):
            fitted = prepare(create("tokenizer", name, config.plugins), profile, training_texts(dataset))
            if not dataset.is_text:
                fitted.restrict(chain.from_iterable(chain(dataset.train, dataset.validation, dataset.test)))
            states[name] = json.loads(json.dumps(fitted.state()))
    # Even a new job uses restored tokenizers, so that a resumed one cannot differ from it.
    tokenizers = restored_tokenizers(config, profile, states)
    examples = sample(dataset.train, _CHECKED_EXAMPLES) + sample(dataset.validation, _CHECKED_EXAMPLES)
    for name, tokenizer in tokenizers.items():
        with explaining(InputError, f"tokenizer {name!r}"):
            check_round_trip(name, tokenizer, examples, exact=dataset.is_text)
    return Study(config, dataset, profile, tokenizers)


def restored_tokenizers(config: Config, profile: Profile, states: Mapping[str, State]) -> dict[str, Tokenizer]:
    tokenizers = {}
    for name, state in states.items():
        with explaining(InputError, f"tokenizer {name!r}"):
            tokenizers[name] = revive(create("tokenizer", name, config.plugins), profile, state)
    return tokenizers
