"""One class for every design: chunk the digits of each part of a number, then format the chunks."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from random import Random

from yoto_core import Number, NumberTokenizer, Tokenizer, Traits
from yoto_digits.design import Design


class Digits(NumberTokenizer):
    def __init__(self, design: Design, offset: int = 0, in_answer: bool = False) -> None:
        self.design = design
        self.chunk = design.chunk
        formats = design.formats
        self.left_to_right = "ltr" in formats
        self.reverse = "reverse" in formats or (in_answer and "reverse-answer" in formats)
        self.pad = "pad" in formats
        self.length = "length" in formats
        self.hints = "hints" in formats
        self.abacus = "abacus" in formats
        self.literal = set(formats) <= {"ltr", "abacus"}
        # In chunks. Training shifts the places so that those of longer numbers are learned too.
        self.offset = offset
        self.in_answer = in_answer

    def traits(self) -> Traits:
        formats = self.design.formats

        def choice(*words: str) -> str:
            return next((word for word in words if word in formats), "none")

        return {
            "chunk": self.chunk,
            "format": "-".join(formats) or "plain",
            "order": choice("ltr", "reverse", "reverse-answer"),
            "length": choice("pad", "length"),
            "place": choice("hints", "abacus"),
        }

    def _chunks_in(self, digits: int) -> int:
        return -(-digits // self.chunk)

    def _width(self, digits: int) -> int:
        return self._chunks_in(digits) * self.chunk

    @cached_property
    def _largest_offset(self) -> int:
        if not (self.hints or self.abacus) or self.pad:
            return 0
        return self._chunks_in(self.profile.integer_digits) - self._chunks_in(self.profile.trained_integer_digits)

    def _variant(self, offset: int, in_answer: bool) -> "Digits":
        variant = Digits(self.design, offset, in_answer)
        variant.profile = self.profile
        return variant

    @cached_property
    def _shifted(self) -> list["Digits"]:
        return [self._variant(offset, self.in_answer) for offset in range(self._largest_offset + 1)]

    @cached_property
    def _answers(self) -> "Digits":
        return self._variant(self.offset, True) if "reverse-answer" in self.design.formats else self

    def for_training(self, random: Random) -> Tokenizer:
        return random.choice(self._shifted) if self._largest_offset else self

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
        tokens = ["-"] if number.negative else []
        if self.length:
            tokens.append(f"<len{len(number.integer)}>")
        profile = self.profile
        tokens += self._format(number.integer, number.fraction, profile.integer_digits, profile.fraction_digits, "p")
        if number.exponent is not None:
            digits = str(abs(number.exponent))
            tokens += ["e", "-"] if number.exponent < 0 else ["e"]
            if self.length:
                tokens.append(f"<elen{len(digits)}>")
            tokens += self._format(digits, "", profile.exponent_digits, 0, "e")
        return tokens

    def _format(self, integer: str, fraction: str, width: int, fraction_width: int, mark: str) -> list[str]:
        size = self.chunk
        if self.pad:
            if len(integer) > self._width(width) or len(fraction) > self._width(fraction_width):
                raise ValueError("a number is longer than the width that this tokenizer pads to")
            integer = integer.zfill(self._width(width))
            fraction = fraction.ljust(self._width(fraction_width), "0")
        if size == 1:
            whole, part = list(integer), list(fraction)
        else:
            first = size if self.left_to_right else len(integer) % size or size
            whole = [integer[:first], *(integer[at : at + size] for at in range(first, len(integer), size))]
            part = [fraction[at : at + size] for at in range(0, len(fraction), size)]
        tokens = [*whole, ".", *part] if part else whole
        if self.reverse:
            tokens = [token[::-1] for token in reversed(tokens)]
        if not self.hints:
            return tokens
        offset = self.offset if mark == "p" else 0
        places = range(len(whole) - 1 + offset, -len(part) - 1 + offset, -1)
        hints = (f"<{mark}{place * size}>" for place in (reversed(places) if self.reverse else places))
        return [each for token in tokens for each in ([token] if token == "." else [next(hints), token])]

    def decode_number(self, tokens: Sequence[str]) -> Number:
        mantissa, e, exponent = "".join(token for token in tokens if token[0] != "<").partition("e")
        if self.reverse:
            mantissa, exponent = _unreversed(mantissa), _unreversed(exponent)
        if self.pad and "." in mantissa:
            mantissa = mantissa.rstrip("0").removesuffix(".")
        if self.pad and exponent.lstrip("-").isdigit():
            exponent = str(int(exponent))
        return Number.parse(mantissa + e + exponent)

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
            count = count + 1 if token.isascii() and token.isdigit() else 0
            places.append(count + self.offset if count else 0)
        return places


def _unreversed(digits: str) -> str:
    return "-" + digits[:0:-1] if digits.startswith("-") else digits[::-1]
