"""xVal's embedding and regression head (Golkar et al. 2023).

The authors multiply the token's embedding by the value, and add a position embedding. With rotary positions nothing
is added, and the first norm would take the value's size out again. So here it scales a direction that is added.
"""

import torch
from torch import Tensor, nn

from yoto_core import ValueHead

# Brings the gradient to about the size of a digit candidate's. Alone, the optimizer undoes any weight.
_WEIGHT = 30.0
# Slows the head's learning: at the rate that suits embeddings, its guesses would jitter.
_OUTPUT_GAIN = 0.05
# Speeds the scale's learning, so that it keeps up with an error that falls by orders of magnitude.
_SCALE_GAIN = 5.0


class NumberHead(ValueHead):
    capturable = True

    def __init__(self, width: int) -> None:
        super().__init__()
        self.direction = nn.Parameter(torch.randn(width))
        self.read = nn.Parameter(torch.zeros(1, width))
        self.bias = nn.Parameter(torch.zeros(1))
        self.log_scale = nn.Parameter(torch.full((1,), -0.3))

    def embed(self, values: Tensor) -> Tensor:
        return values * self.direction

    def loss(self, hidden: Tensor, values: Tensor) -> Tensor:
        """Squared error over a learned scale. At the best scale this is the root mean square error.

        A plain squared error's gradient fades as it falls, and the digit candidates then drown it out.
        """
        scale = (_SCALE_GAIN * self.log_scale).exp()
        return _WEIGHT / 2 * ((self.predict(hidden) - values).squeeze(1) ** 2 / scale + scale)

    def predict(self, hidden: Tensor) -> Tensor:
        return nn.functional.linear(hidden, self.read, self.bias) * _OUTPUT_GAIN
