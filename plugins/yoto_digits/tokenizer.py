"""One tokenizer class for every design: it fits a spelling to the task's data."""

import inspect
import math
from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from functools import cached_property
from random import Random
from typing import TYPE_CHECKING, Self

from yoto_core import Chunks, Number, NumberTokenizer, Portable, Tokenizer, Traits, split_numbers
from yoto_digits import spelling
from yoto_digits.coupling import Coupling
from yoto_digits.design import Design

if TYPE_CHECKING:
    from torch import nn

_COUPLED = Design(1, ("reverse-answer", "coupled"))

# Coupled ids are trained this far beyond those of the longest number, at both ends: the outermost are met seldom.
_SPARE_POSITIONS = 2


class Digits(NumberTokenizer):
    def __init__(self, design: Design, offset: int = 0, in_answer: bool = False) -> None:
        self.design = design
        self.chunk = design.chunk
        self.pad, self.length, self.hints, self.abacus = (
            word in design.formats for word in ("pad", "length", "hints", "abacus")
        )
        self.literal = set(design.formats) <= {"ltr", "abacus", "ntl"}
        self.own_positions, self.own_loss = "coupled" in design.formats, "ntl" in design.formats
        # From 0 to 1 in a training row: how far its coupled ids are shifted, of the room that it has.
        self.shift: float | None = None
        self.offset = offset
        self.in_answer = in_answer

    @cached_property
    def spelling(self) -> spelling.Spelling:
        formats, profile = self.design.formats, self.profile
        widths = (
            self._width(profile.integer_digits),
            self._width(profile.fraction_digits),
            self._width(profile.exponent_digits),
        )
        reverse = "reverse" in formats or (self.in_answer and "reverse-answer" in formats)
        return spelling.Spelling(
            self.chunk, "ltr" in formats, reverse, self.length, self.hints, widths if self.pad else None, self.offset
        )

    def traits(self) -> Traits:
        formats = self.design.formats

        def choice(*words: str) -> str:
            return next((word for word in words if word in formats), "none")

        traits: dict[str, str | int] = {
            "chunk": self.chunk,
            "format": "-".join(formats) or "plain",
            "order": choice("ltr", "reverse", "reverse-answer"),
            "length": choice("pad", "length"),
            "place": choice("hints", "abacus"),
        }
        if self.own_positions:
            traits["positions"] = "coupled"
        if self.own_loss:
            traits["loss"] = "ntl"
        return traits

    def _chunks_in(self, digits: int) -> int:
        return math.ceil(digits / self.chunk)

    def _width(self, digits: int) -> int:
        return self._chunks_in(digits) * self.chunk

    @cached_property
    def _largest_offset(self) -> int:
        if not (self.hints or self.abacus) or self.pad:
            return 0
        return self._chunks_in(self.profile.integer_digits) - self._chunks_in(self.profile.trained_integer_digits)

    def _variant(self, offset: int, in_answer: bool) -> Self:
        variant = type(self)(self.design, offset, in_answer)
        variant.profile = self.profile
        return variant

    @cached_property
    def _shifted(self) -> list[Self]:
        return [self._variant(offset, self.in_answer) for offset in range(self._largest_offset + 1)]

    @cached_property
    def _answers(self) -> Self:
        return self._variant(self.offset, in_answer=True) if "reverse-answer" in self.design.formats else self

    def for_training(self, random: Random) -> Tokenizer:
        variant = random.choice(self._shifted) if self._largest_offset else self
        if self.own_positions and self._coupling.spare:
            # Filled first, so that no copy works them out again.
            _ = variant.spelling, variant._number_tokens, variant._answers, variant._coupling
            variant = copy(variant)
            variant.shift = random.random()
        return variant

    def for_answers(self) -> Tokenizer:
        return self._answers

    def number_tokens(self) -> Iterator[str]:
        yield from "-.e"
        for size in range(1, self.chunk + 1):
            yield from (str(value).zfill(size) for value in range(10**size))
        profile = self.profile
        if self.hints:
            lowest = -self._width(profile.fraction_digits)
            yield from (f"<p{place}>" for place in range(lowest, profile.integer_digits, self.chunk))
            yield from (f"<e{place}>" for place in range(0, profile.exponent_digits, self.chunk))
        if self.length:
            yield from (f"<len{count}>" for count in range(1, profile.integer_digits + 1))
            yield from (f"<elen{count}>" for count in range(1, profile.exponent_digits + 1))

    def encode_number(self, number: Number) -> list[str]:
        return self.spelling.encode(number)

    def decode_number(self, tokens: Sequence[str]) -> Number:
        return self.spelling.decode(tokens)

    def portable(self) -> Portable | None:
        if self.abacus or self.own_positions:
            return None
        if self.literal:
            return Portable(chunks=Chunks(self.chunk, from_right=not self.spelling.left_to_right))
        source = inspect.getsource(spelling)
        return Portable(source=f"{source}\n\nPROMPTS = {self.spelling!r}\nANSWERS = {self._answers.spelling!r}\n")

    def fit(self, texts: Iterable[str]) -> None:
        if self.abacus:
            profile = self.profile
            longest = max(profile.integer_digits, profile.fraction_digits, profile.exponent_digits)
            self.place_count = self._chunks_in(longest) + self._largest_offset

    def places(self, tokens: Sequence[str]) -> list[int]:
        """Abacus counts along each run of digits, from its start."""
        places = []
        count = 0
        for token in tokens:
            count = count + 1 if self.abacus and token.isascii() and token.isdigit() else 0
            places.append(count + self.offset if count else 0)
        return places

    @cached_property
    def _coupling(self) -> Coupling:
        profile = self.profile
        sizes = profile.integer_digits, profile.fraction_digits, profile.exponent_digits
        spare = _SPARE_POSITIONS if profile.integer_digits > profile.trained_integer_digits else 0
        integer, fraction, exponent = map(self._chunks_in, sizes)
        return Coupling(
            self.chunk, integer, fraction, exponent, self.spelling.reverse, self._answers.spelling.reverse, spare
        )

    def positions(self, prompt: Sequence[str], answer: Sequence[str]) -> list[int]:
        if not self.own_positions:
            return super().positions(prompt, answer)
        return self._coupling.positions(prompt, answer, self.shift)

    def loss(self) -> "nn.Module":
        from yoto_digits.number_token_loss import NumberTokenLoss

        step = -1 if self._answers.spelling.reverse else 1
        values = [int(token[::step]) if token.isascii() and token.isdigit() else None for token in self.tokens()]
        return NumberTokenLoss([*values, None])


class PaddedCoupling(Digits):
    """Position coupling as its authors' code has it for addition (Cho et al. 2024).

    A prompt's integers are padded with zeros to the longest of them, and the reversed answer to one digit more.
    So every digit of the answer has a digit of each operand at its position id, and the answer's length is known.
    """

    answers_follow_prompts = True
    # The digits that the integers of the current row are padded to.
    _row_width = 0

    def __init__(self, design: Design = _COUPLED, offset: int = 0, in_answer: bool = False) -> None:
        super().__init__(design, offset, in_answer)

    def traits(self) -> Traits:
        return {**super().traits(), "format": "reverse-answer-row-pad-coupled", "length": "row-pad"}

    def encode(self, text: str) -> list[str]:
        if not self.in_answer:
            lengths = [len(piece.integer) for piece in split_numbers(text) if isinstance(piece, Number)]
            self._row_width = max(lengths, default=0)
            self._answers._row_width = self._row_width + 1
        return super().encode(text)

    def encode_number(self, number: Number) -> list[str]:
        return super().encode_number(number._replace(integer=number.integer.zfill(self._row_width)))
