"""Learning rates and length for one size of model, from those of another."""

from collections.abc import Mapping
from typing import Any

from attrs import evolve

from yoto_core.config.schema import Config, TrainSettings
from yoto_core.config.shapes import SIZES
from yoto_core.config.target import block_parameters
from yoto_core.interfaces.architecture import Shape

# Every candidate must get the same length, so embeddings are counted for one vocabulary.
_NOMINAL_VOCABULARY = 4096
# The rules are not followed below this size, where they are untested.
_SMALLEST = SIZES["tiny"]


def _parameters(shape: Shape) -> int:
    return block_parameters(shape) + 2 * shape.width * _NOMINAL_VOCABULARY


def scaled_training(train: TrainSettings, reference: Shape, shape: Shape) -> dict[str, Any]:
    """The `train` settings that follow the size, for `shape`, if `train` suits `reference`.

    AdamW's learning rate falls as 1 / width (Yang et al. 2022). Muon's falls as its square root, which keeps the two
    updates in proportion (Liu et al. 2025). The length grows as the parameters do (Hoffmann et al. 2022).

    >>> scaled_training(TrainSettings(), SIZES["tiny"], SIZES["104M"])
    {'rate': 0.0017, 'muon_rate': 0.0058}
    """
    narrower = max(reference.width, _SMALLEST.width) / max(shape.width, _SMALLEST.width)
    scaled: dict[str, Any] = {}
    if narrower != 1:
        scaled["rate"] = float(f"{train.rate * narrower:.2g}")
        scaled["muon_rate"] = float(f"{train.muon_rate * narrower**0.5:.2g}")
    if train.length_follows_size:
        least = _parameters(_SMALLEST)
        longer = max(_parameters(shape), least) / max(_parameters(reference), least)
        scaled["steps"] = max(1, round(train.steps * longer))
        scaled["alone_steps"] = max(1, round(train.alone_steps * longer))
    return scaled


def resized(config: Config, size: Mapping[str, Any]) -> Config:
    """With these `model` settings. Learning rates and lengths follow, but for those that the user set."""
    model = evolve(config.model, **size)
    scaled = scaled_training(config.train, config.model.shape, model.shape)
    held = {key for key in scaled if config.is_set(f"train.{key}")}
    if "steps" in held:
        held.add("alone_steps")
    train = evolve(config.train, **{key: value for key, value in scaled.items() if key not in held})
    return evolve(config, model=model, train=train)
