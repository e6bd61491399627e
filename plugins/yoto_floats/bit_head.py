"""A double's bits in as plus and minus one, and out by a sigmoid each (Kreitner et al. 2025)."""

import torch
from torch import Tensor, nn

from yoto_core import ValueHead

_BITS = 64
# On the mean over the bits, which is small beside the cross-entropy of a row of digits.
_WEIGHT = 10.0


class BitHead(ValueHead):
    """The bits go in through a learned linear map, not as they are: a model may be narrower than they are many."""

    capturable = True
    shifts: Tensor

    def __init__(self, width: int, reciprocal: bool) -> None:
        super().__init__()
        self.reciprocal = reciprocal
        self.register_buffer("shifts", torch.arange(8), persistent=False)
        self.write = nn.Linear(2 * _BITS if reciprocal else _BITS, width, bias=False)
        self.read = nn.Linear(width, _BITS)

    def _bits(self, octets: Tensor) -> Tensor:
        return (octets.long()[..., None] >> self.shifts & 1).flatten(1).float()

    def embed(self, values: Tensor) -> Tensor:
        octets = values.to(torch.uint8).contiguous()
        if self.reciprocal:
            octets = torch.cat([octets, octets.view(torch.float64).reciprocal().view(torch.uint8)], 1)
        return self.write(2 * self._bits(octets) - 1)

    def loss(self, hidden: Tensor, values: Tensor) -> Tensor:
        logits, bits = self.read(hidden), self._bits(values)
        return _WEIGHT * nn.functional.binary_cross_entropy_with_logits(logits, bits, reduction="none").mean(1)

    def predict(self, hidden: Tensor) -> Tensor:
        return ((self.read(hidden) > 0).long().unflatten(1, (-1, 8)) << self.shifts).sum(2).float()
