"""A model's own embedding and output head, and the rows in them from which yoto's tokens start."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor, nn

from yoto_core import InputError, Profile, create, prepare
from yoto_transformers.source import ModelFiles


@lru_cache(maxsize=2)
def models_tokenizer(source: ModelFiles) -> Any:
    """Its own, as the `hf:` candidate."""
    name = f"hf:{source.name}"
    pinned = {"tokenizer": name, "revision": source.revision, "folder": str(source.folder) if source.is_local else ""}
    return prepare(create("tokenizer", name, {"backbone": pinned}), Profile())


class TokenTables:
    """Takes both tables out of `model`, so that they are not trained, saved or moved to a GPU.

    `end_id` closes an answer. With None it is the first that the model's configs name.
    """

    def __init__(self, model: Any, source: ModelFiles, end_id: int | None) -> None:
        self.source, self._model, self._end_id = source, model, end_id
        self._layers = embedding, head = model.get_input_embeddings(), model.get_output_embeddings()
        if not isinstance(head, nn.Linear) or head.weight.shape[1] != embedding.weight.shape[1]:
            raise InputError(f"the model {source.name} has no linear output head as wide as its embedding")
        self.input: Tensor = embedding.weight
        self.output: Tensor = head.weight
        self.bias: Tensor | None = head.bias
        self.tied = self.input is self.output
        embedding.weight, head.weight = (
            nn.Parameter(torch.zeros_like(self.input[:1]), requires_grad=False) for _ in range(2)
        )
        head.register_parameter("bias", None)

    @property
    def tensors(self) -> list[Tensor]:
        return [table for table in (self.input, self.output, self.bias) if table is not None]

    def put_back(self) -> None:
        embedding, head = self._layers
        embedding.weight, head.weight, head.bias = (
            table if table is None else table.requires_grad_(False) for table in (self.input, self.output, self.bias)
        )

    def resize(self, size: int) -> None:
        """Once they are put back. An embedding that is longer than the head, as Mllama's is by 8, stays so."""
        surplus = len(self.input) - len(self.output)
        with torch.random.fork_rng([]):
            self._model.resize_token_embeddings(size + surplus, mean_resizing=False)
        if surplus:
            head = self._model.get_output_embeddings()
            head.weight, head.out_features = nn.Parameter(head.weight[:size]), size
            self._model.config.get_text_config().vocab_size = size

    def _special_id(self, *roles: str) -> int:
        for role in roles:
            for config in (self._model.config.get_text_config(), self._model.generation_config):
                given = getattr(config, f"{role}_token_id", None)
                number = given[0] if given and isinstance(given, list) else given
                if isinstance(number, int) and 0 <= number < len(self.output):
                    return number
        if self._end_id is not None:
            return self._end_id
        raise InputError(f"the model {self.source.name} has no end token: its config.json needs an eos_token_id")

    @property
    def start_id(self) -> int:
        return self._special_id("bos", "eos")

    @property
    def end_id(self) -> int:
        return self._special_id("eos") if self._end_id is None else self._end_id

    @property
    def _tokenizer(self) -> Any:
        return models_tokenizer(self.source)

    @property
    def id_of(self) -> dict[str, int]:
        """The id of each token of the model's own tokenizer, as yoto spells it."""
        return self._tokenizer.id_of

    def _pieces(self, token: str) -> list[int]:
        if token not in self.id_of and (marked := re.fullmatch("<text (.+)>", token)):
            # A number format marks digits that are text, as in a date.
            token = marked[1]
        if token in self.id_of:
            return [self.id_of[token]]
        return [piece for piece in self._tokenizer.piece_ids(token) if piece < len(self.output)] or [self.start_id]

    def pieces_of(self, tokens: Sequence[str | None]) -> list[list[int]]:
        """For each token of a vocabulary, the ids of the model's own that it starts from."""
        end = self.end_id if self.end_id < len(self.output) else self.start_id
        return [[end], *([self.start_id] if token is None else self._pieces(token) for token in tokens[1:])]

    def rows_for(self, pieces: Sequence[Sequence[int]], table: Tensor, start: str) -> Tensor:
        """A row for each of `pieces_of`. A token with one piece has its row, and `start` says what the others have.

        One that `table` lacks, as Mllama's head lacks `<|image|>`, gets the average row, which is never the likeliest.
        """
        table = table.detach()
        first_pieces = torch.tensor([ids[0] for ids in pieces])
        rows = table[first_pieces.clamp(max=len(table) - 1)].float()
        new = [at for at, ids in enumerate(pieces) if len(ids) > 1]
        averaged = first_pieces >= len(table)
        if start == "average":
            averaged[new] = True
        else:
            for at in new:
                rows[at] = _piece_weights(len(pieces[at]), start) @ table[list(pieces[at])].float()
        rows[averaged] = table[: len(self.id_of)].mean(0, dtype=torch.float32)
        return rows


def _piece_weights(count: int, start: str) -> Tensor:
    """Under `first`, each piece counts half as much as the one before it: a plain mean gives 12 and 21 one row."""
    ratio = {"first": 0.5, "mean": 1.0, "last": 2.0}[start]
    weights = ratio ** (torch.arange(count, dtype=torch.float64) - count // 2)
    return (weights / weights.sum()).float()
