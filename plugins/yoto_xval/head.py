"""xVal's embedding and regression head."""

import os

import torch
from torch import Tensor, nn

from yoto_core import ValueHead

MODE = os.environ.get("XV", "l1")
K = float(os.environ.get("XK", "10"))
IN = float(os.environ.get("XI", "1"))


class NumberHead(ValueHead):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.direction = nn.Parameter(torch.randn(width))
        self.read = nn.Linear(width, 2)
        nn.init.zeros_(self.read.weight)

    def embed(self, values: Tensor) -> Tensor:
        return values * IN * self.direction

    def loss(self, hidden: Tensor, values: Tensor) -> Tensor:
        error = (self.predict(hidden) - values).abs().squeeze(1)
        if MODE == "l1":
            return K * error
        if MODE == "l2":
            return K * error**2
        return K * torch.log1p(error / float(MODE))

    def predict(self, hidden: Tensor) -> Tensor:
        return self.read(hidden)[:, :1] * float(os.environ.get("XO", "0.05"))
