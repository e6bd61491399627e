"""A model with its optimizer: one training step, and the tensors that a checkpoint holds."""

import copy
from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor

from yoto_core.config import TrainSettings
from yoto_core.engine.batch import Batch
from yoto_core.engine.model import Guesses, Model
from yoto_core.engine.optimizer import Optimizer


class Step(NamedTuple):
    """Still on the device: reading any of it waits for the step."""

    row_losses: Tensor
    guesses: Guesses
    applied: Tensor


class Learner:
    def __init__(self, model: Model, settings: TrainSettings) -> None:
        self.model = model
        self._settings = settings
        matrices: list[Tensor] = [parameter for parameter in model.trunk.parameters() if parameter.ndim == 2]
        self.optimizer = Optimizer(model, matrices, settings)

    def step(self, batch: Batch, rate_factor: float) -> Step:
        row_losses, guesses = self.model(batch)
        loss = row_losses.mean()
        loss.backward()
        return Step(row_losses.detach(), guesses, self.optimizer.step(rate_factor, loss.detach()))

    def is_finite_on(self, batch: Batch) -> bool:
        """Whether the loss and every gradient are finite. Changes nothing."""
        loss = self.model(batch)[0].mean()
        trained = [parameter for parameter in self.model.parameters() if parameter.requires_grad]
        gradients = [each for each in torch.autograd.grad(loss, trained, allow_unused=True) if each is not None]
        return bool((loss + torch.nn.utils.get_total_norm(gradients)).isfinite())

    def fork(self) -> "Learner":
        fork = Learner(copy.deepcopy(self.model), self._settings)
        fork.optimizer.restore(self.optimizer.state)
        return fork

    def tensors(self) -> dict[str, Tensor]:
        model = {f"model.{name}": tensor for name, tensor in self.model.state_dict().items()}
        return model | {f"optimizer.{name}": tensor for name, tensor in self.optimizer.state.items()}

    def restore(self, tensors: Mapping[str, Tensor]) -> None:
        self.model.load_state_dict(under("model.", tensors))
        self.optimizer.restore(under("optimizer.", tensors))


def under(prefix: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {name.removeprefix(prefix): tensor for name, tensor in tensors.items() if name.startswith(prefix)}
