"""A model's own embedding and output head, and the rows in them from which yoto's tokens start."""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor, nn

from yoto_core import InputError, Profile, Tokenizer, create, prepare
from yoto_transformers.source import ModelFiles


@lru_cache(maxsize=2)
def _own_tokenizer(source: ModelFiles) -> Tokenizer:
    return prepare(create("tokenizer", f"hf:{source.folder}"), Profile())


class Tables:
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
        embedding.weight, head.weight = (nn.Parameter(torch.zeros_like(self.input[:1]), False) for _ in range(2))
        head.register_parameter("bias", None)

    @property
    def tensors(self) -> list[Tensor]:
        return [each for each in (self.input, self.output, self.bias) if each is not None]

    def put_back(self) -> None:
        embedding, head = self._layers
        embedding.weight, head.weight, head.bias = (
            each if each is None else each.requires_grad_(False) for each in (self.input, self.output, self.bias)
        )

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
    def _tokenizer(self) -> Tokenizer:
        return _own_tokenizer(self.source)

    @property
    def id_of(self) -> dict[str, int]:
        """The id of each token of the model's own tokenizer, as yoto spells it."""
        portable = self._tokenizer.portable()
        assert portable and portable.tokenizer_json
        return portable.tokenizer_json[1]

    def _pieces(self, token: str) -> list[int]:
        if token not in self.id_of and (marked := re.fullmatch("<text (.+)>", token)):
            # A number format marks digits that are text, as in a date.
            token = marked[1]
        pieces = [token] if token in self.id_of else []
        # A lone byte is no text that a tokenizer could read.
        with suppress(UnicodeError):
            pieces = pieces or self._tokenizer.encode(token.encode().decode())
        if len(pieces) > 1 and pieces[0] == " " and token[0] != " ":
            # The tokenizer marks the start of a text with a space.
            del pieces[0]
        return [self.id_of[each] for each in pieces if self.id_of[each] < len(self.output)] or [self.start_id]

    def pieces_of(self, tokens: Sequence[str | None]) -> list[list[int]]:
        """For each token of a vocabulary, the ids of the model's own that it starts from."""
        id_of, size = self.id_of, len(self.output)
        pieces = [[self.end_id if self.end_id < size else self.start_id]]
        for token in tokens[1:]:
            if token is None:
                pieces.append([self.start_id])
            else:
                pieces.append([id_of[token]] if id_of.get(token, size) < size else self._pieces(token))
        return pieces

    def rows_for(self, tokens: Sequence[str | None], table: Tensor) -> Tensor:
        """A known token has its own row, and a tag that of the start token.

        A new token has a mean of its pieces' rows, in which each counts half as much as the one before it: a plain
        mean would give 12 and 21 one row.
        """
        pieces = self.pieces_of(tokens)
        rows = table.detach()[[own[0] for own in pieces]].float()
        for at, own in enumerate(pieces):
            if len(own) > 1:
                weights = 0.5 ** torch.arange(len(own))
                rows[at] = (weights / weights.sum()) @ table.detach()[own].float()
        return rows
