import itertools
import os
from pathlib import Path

import numpy as np
import torch

from yoto_core import (
    Architecture,
    Backbone,
    Dataset,
    Example,
    Number,
    NumberTokenizer,
    Observer,
    Scheduler,
    Selector,
    Task,
)
from yoto_xval.head import NumberHead
from yoto_xval.tokenizer import XVal


class Plain(NumberTokenizer):
    def number_tokens(self):
        return "0123456789-.e"

    def encode_number(self, number):
        return list(str(number))

    def decode_number(self, tokens):
        return Number.parse("".join(tokens))


class DropsZeros(Plain):
    def encode_number(self, number):
        return list(str(number._replace(integer=number.integer.rstrip("0") or "0")))


class Undeclared(Plain):
    def number_tokens(self):
        return "0123456789-e"


class Erratic(Plain):
    turns = itertools.cycle([[], ["0"], ["0", "0"], [], ["0"]])

    def encode_number(self, number):
        return ["-"] * number.negative + next(self.turns) + list(str(number).lstrip("-"))


class Forgetful(Plain):
    def fit(self, texts):
        self.extra = ["<seen>"] if any(texts) else []

    def number_tokens(self):
        return [*super().number_tokens(), *self.extra]


class RaisesLate(Plain):
    def __init__(self):
        self.training_rows = 0

    def for_training(self, random):
        self.training_rows += 1
        if self.training_rows > 300:
            raise KeyError("planted")
        return self


class _Spoiled(XVal):
    def head(self, width):
        head = NumberHead(width)
        sound, calls = head.loss, itertools.count()
        head.loss = lambda hidden, values: self.spoil(sound(hidden, values), next(calls))
        return head


class NanGradient(_Spoiled):
    def spoil(self, loss, call):
        return loss + (loss * 0).sqrt()


class TurnsNan(_Spoiled):
    def spoil(self, loss, call):
        return loss * torch.nan if call >= 25 else loss


class HeadRaises(_Spoiled):
    def spoil(self, loss, call):
        if call == 25:
            raise ZeroDivisionError("planted")
        return loss


class Greedy(_Spoiled):
    def spoil(self, loss, call):
        return loss + torch.empty(1 << 58).sum() if call == 2 else loss


class Clingy(Selector):
    def shares(self, active):
        return np.ones(len(active)) / len(active)


class Amnesiac(Selector):
    def start(self, traits):
        self.weights = np.ones(len(traits))

    def shares(self, active):
        return self.weights * active / (self.weights @ active)

    def observe_scores(self, standings):
        self.weights[standings.best_first()[1]] += 1


class Ruthless(Scheduler):
    def prune(self, standings):
        return dict.fromkeys(standings.scores, "everyone")


class Leaky(Task):
    def load(self, seed):
        examples = [Example(f"{number}+1=", str(number + 1)) for number in range(100)]
        return Dataset(examples, examples[:20], examples[20:40])


class Crashing(Observer):
    def on_event(self, event):
        raise RuntimeError("planted")

    def close(self):
        Path("crashing-was-closed").touch()


class GreedyOnRankOne(_Spoiled):
    def spoil(self, loss, call):
        return loss + torch.empty(1 << 58).sum() if os.environ.get("RANK") == "1" else loss


class _CausalConvolution(Backbone):
    def __init__(self, width):
        super().__init__(width)
        self.convolution = torch.nn.Conv1d(width, width, kernel_size=6, padding=5)

    def forward(self, x, layout):
        return self.convolution(x.mT).mT[:, : x.shape[1]].tanh()


class Convolution(Architecture):
    def build(self, shape):
        return _CausalConvolution(shape.width)
