"""`TEXT+FORMAT`: numbers as a number format says, and the text around them as a text tokenizer does."""

import copy
import re
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import groupby, tee
from random import Random
from typing import TYPE_CHECKING, Any

from yoto_core import (
    TEXT_MARK,
    InputError,
    Number,
    Portable,
    State,
    Tokenizer,
    Traits,
    Writable,
    create,
    prepare,
    split_numbers,
)
from yoto_hf.mixing import Mixer, Piece, as_written, marked, read_number, write_number
from yoto_hf.number_rule import first_free_id, with_number_rule
from yoto_hf.splitting import for_the_middle
from yoto_hf.wrapped import Wrapped, loaded

if TYPE_CHECKING:
    from torch import nn

    from yoto_core import ValueHead

_DECLARATIONS = ("lossy", "value_token", "value_size", "place_count", "own_positions", "own_loss")


def split_rule(spec: str) -> tuple[str, str]:
    """`gpt2+3digit` as `gpt2` and `3digit`. The second is empty if there is no number format."""
    match = re.fullmatch(r"(.*)\+([\w-]+(?::[^/+]*)?)", spec)
    return (match[1], match[2]) if match else (spec, "")


@lru_cache(maxsize=4)
def _between_numbers(texts: frozenset[str]) -> set[str]:
    """It is the same for each format of a job."""
    return {piece for text in texts for piece in split_numbers(text) if isinstance(piece, str)}


class Formatted(Wrapped):
    """A text tokenizer, the source, with a number format on top if `rule` names one.

    Plain chunks of digits become part of the tokenizer.json where they can. Any other format goes around it.

    Attributes:
        rule: the name of the number format, or "".
        numbers: that format, if it goes around the tokenizer.json; else None.
        definition, id_of, config: the tokenizer.json, the id in it of each token, and its tokenizer_config.json.

    Example:
        tokenizer = prepare(create("tokenizer", "hf:openai-community/gpt2+xval"), profile)
        tokenizer.source_id(" the"), tokenizer.source_id("<num>")  # 262, None
    """

    rule = ""
    numbers: Tokenizer | None = None
    # Ids from here on are chunks of digits that the source lacks.
    _first_new: int | None = None
    # After `fit`, the most digits in a token if the rule became part of the tokenizer.json.
    _chunk_size = 0

    @abstractmethod
    def source_definition(self, texts: Iterable[str]) -> dict[str, Any]:
        """The source's tokenizer.json."""

    @property
    def writable(self) -> Writable:  # type: ignore[override]
        """The format's. In a corpus, a number that it cannot write stays text."""
        in_corpus = hasattr(self, "profile") and self.profile.any_text
        return create("tokenizer", self.rule).writable if self.rule and not in_corpus else Tokenizer.writable

    def format_traits(self) -> Traits:
        """The format's design choices, or its name if it has none. The family is the source's."""
        if not self.rule:
            return {}
        numbers = self.numbers or create("tokenizer", self.rule)
        return {key: value for key, value in numbers.traits().items() if key != "family"} or {"rule": self.rule}

    def effective_settings(self) -> Mapping[str, Any]:
        """The format's. All that the source's settings did is in the state."""
        return {} if self.numbers is None else self.numbers.effective_settings()

    def source_id(self, token: str) -> int | None:
        """A token's id in the source, or None if it is new."""
        number = self.id_of.get(token)
        return None if number is None or (self._first_new is not None and number >= self._first_new) else number

    def fit(self, texts: Iterable[str]) -> None:
        if not self.rule:
            return self.use(self.source_definition(texts))
        for_numbers, texts = tee(texts)
        numbers = create("tokenizer", self.rule)
        if isinstance(numbers, Wrapped):
            raise InputError(f"{self.rule} is no number format. After the +, write one such as 3digit or xval")
        if numbers.answers_follow_prompts:
            raise InputError(f"{self.rule} writes whole rows, so it cannot go on top of a text tokenizer")
        portable = prepare(numbers, self.profile, for_numbers).portable()
        source = self.source_definition(texts)
        # Its tokens may be plain chunks while it is trained in a way of its own.
        plain = not any(getattr(numbers, name) for name in _DECLARATIONS) and numbers.for_training(Random(0)) is numbers
        if plain and portable and portable.chunks and (chunked := with_number_rule(source, portable.chunks)):
            self._first_new = first_free_id(source)
            self._chunk_size = portable.chunks.size
            return self.use(chunked)
        self.use(source)
        self._go_around(numbers)

    def _go_around(self, numbers: Tokenizer) -> None:
        self.numbers, self._mixer = numbers, Mixer(numbers)
        middle = for_the_middle(self.definition)
        self._middle = self.inner if middle == self.definition else loaded(middle)
        for name in _DECLARATIONS:
            setattr(self, name, getattr(numbers, name))

    def state(self) -> State:
        state = super().state()
        if self.numbers is not None:
            state["numbers"] = self.numbers.state()
        if self._first_new is not None:
            state["first_new"] = self._first_new
        return state

    def restore(self, state: State) -> None:
        super().restore(state)
        self._first_new = state.get("first_new")
        if "numbers" in state:
            numbers = create("tokenizer", self.rule)
            numbers.profile = self.profile
            if state["numbers"]:
                numbers.restore(state["numbers"])
            else:
                numbers.fit(())
            self._go_around(numbers)

    def tokens(self) -> Sequence[str]:
        text = super().tokens()
        if self.numbers is None:
            return text
        marks = [marked(token) for token in text if marked(token) in self._mixer.unmarked]
        return list(dict.fromkeys([*self._mixer.tokens, *text, *marks]))

    def text_ids(self, texts: Iterable[str]) -> set[int]:
        """The ids in the tokenizer.json that these texts need."""
        inner = self.inner if self.numbers is None else self._middle
        if self.numbers is not None and (self.profile.any_text or self.adds_space):
            texts = {written for text in texts for written, tokens, _ in self._split(text) if not tokens}
        elif self.numbers is not None:
            texts = _between_numbers(frozenset(texts))
        return self.ids_used(inner, frozenset(texts))

    def _split(self, text: str) -> Iterator[tuple[str, list[str], Number | None]]:
        """Each number with its tokens, and the text between them with none."""
        waiting = " " if text and self.adds_space else ""
        for written, number in as_written(text):
            if tokens := number and self._number_tokens(written, number):
                if waiting:
                    yield waiting, [], None
                waiting = ""
                yield written, tokens, number
            else:
                waiting += written
        if waiting:
            yield waiting, [], None

    def _number_tokens(self, written: str, number: Number) -> list[str]:
        assert self.numbers is not None
        if not self.profile.any_text:
            return write_number(self.numbers, number)
        # A corpus must come back to the character, so a number that the format would respell is text.
        with suppress(ValueError):
            tokens = write_number(self.numbers, number)
            if self._mixer.tokens.keys() >= set(tokens) and str(read_number(self.numbers, tokens)) == written:
                return tokens
        return []

    def encode(self, text: str) -> list[str]:
        if self.numbers is None:
            return super().encode(text)
        pieces: list[Piece] = [
            (tokens or self.spell(self._middle, written), number) for written, tokens, number in self._split(text)
        ]
        return self._mixer.join(self.numbers, pieces)

    def encode_ids(self, texts: Sequence[str]) -> list[list[int]]:
        return super().encode_ids(texts) if self.numbers is None else Tokenizer.encode_ids(self, texts)

    def unreachable(self) -> list[str] | None:
        return super().unreachable() if self.numbers is None else None

    def encode_template(self, text: str) -> list[str]:
        """A chat template's text, in which the name of a special token is that token. No format goes around it."""
        inner = self.inner if self.numbers is None else self._middle
        inner.encode_special_tokens = False
        try:
            return self.spell(inner, text)
        finally:
            inner.encode_special_tokens = True

    def unrestricted(self) -> "Formatted":
        """With all of the source's tokens, whatever `restrict` has dropped."""
        whole = copy.copy(self)
        whole.needed = None
        return whole

    def _unmarked(self, token: str) -> str:
        return token if self.numbers is None else self._mixer.unmarked.get(token, token)

    def decode(self, tokens: Sequence[str]) -> str:
        if self.numbers is None:
            return super().decode(tokens)
        text = "".join(
            self._mixer.read(self.numbers, list(run))
            if is_number
            else self._middle.decode([self.id_of[self._unmarked(token)] for token in run], skip_special_tokens=False)
            for is_number, run in groupby(tokens, self._mixer.tokens.__contains__)
        )
        return text.removeprefix(" ") if self.adds_space else text

    def display(self, token: str) -> str:
        if self.numbers is not None and token in self._mixer.tokens:
            return self.numbers.display(token)
        return super().display(self._unmarked(token))

    def portable(self) -> Portable | None:
        return super().portable() if self.numbers is None else None

    def _with(self, numbers: Tokenizer) -> "Formatted":
        if numbers is self.numbers:
            return self
        variant = copy.copy(self)
        variant.numbers = numbers
        return variant

    def for_answers(self) -> Tokenizer:
        return self if self.numbers is None else self._with(self.numbers.for_answers())

    def for_training(self, random: Random) -> Tokenizer:
        return self if self.numbers is None else self._with(self.numbers.for_training(random))

    def _for_the_format(self, tokens: Sequence[str]) -> list[str]:
        """Digits that are text, as in a date, get the mark that the format knows."""
        plain = ((token, self._unmarked(token)) for token in tokens)
        return [
            TEXT_MARK + bare if token not in self._mixer.tokens and (bare != token or bare.isdigit()) else token
            for token, bare in plain
        ]

    def places(self, tokens: Sequence[str]) -> list[int]:
        if self.numbers is None:
            return super().places(tokens)
        # A run of digits that is text can be longer than any number.
        return [min(place, self.place_count) for place in self.numbers.places(self._for_the_format(tokens))]

    def positions(self, prompt: Sequence[str], answer: Sequence[str]) -> list[int]:
        if self.numbers is None:
            return super().positions(prompt, answer)
        return self.numbers.positions(self._for_the_format(prompt), self._for_the_format(answer))

    def head(self, width: int) -> "ValueHead":
        assert self.numbers is not None
        return self.numbers.head(width)

    def loss(self) -> "nn.Module":
        from yoto_hf.format_loss import WidenedLoss

        assert self.numbers is not None
        return WidenedLoss(self.numbers.loss(), self.numbers.tokens(), self.tokens())
