"""Holding a tokenizer to its word on real examples, before any training."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from yoto_core.errors import InputError
from yoto_core.interfaces.numerals import Number, same_by_value, split_numbers
from yoto_core.interfaces.task import Dataset, Example
from yoto_core.interfaces.tokenizer import Tokenizer

_LONGEST_SHOWN = 60


class _EncodedExample(NamedTuple):
    writer: Tokenizer
    text: str
    tokens: list[str]
    is_prompt: bool


def given_back(name: str, tokenizer: Tokenizer, text: str) -> str:
    """A span of a corpus, encoded and decoded."""
    if tokenizer.value_token is not None:
        raise InputError(
            f"tokenizer {name!r} cannot be ranked on a corpus: bits per byte would not count the values of its numbers"
        )
    writer = tokenizer.for_answers()
    try:
        return writer.decode(writer.encode(text))
    except ValueError as error:
        raise InputError(f"tokenizer {name!r} cannot decode its own tokens for {text!r}: {error}") from None


def _encoded(name: str, tokenizer: Tokenizer, examples: Iterable[Example]) -> Iterator[_EncodedExample]:
    """Each prompt and each answer. Raises InputError at a token that is not declared."""
    declared = set(tokenizer.tokens())
    for prompt, answer in examples:
        for writer, text, is_prompt in ((tokenizer, prompt, True), (tokenizer.for_answers(), answer, False)):
            tokens = writer.encode(text)
            for stray in (token for token in tokens if token not in declared):
                raise InputError(f"tokenizer {name!r} gives {stray!r} for {text!r}, a token that it does not declare")
            yield _EncodedExample(writer, text, tokens, is_prompt)


def check_declared(name: str, tokenizer: Tokenizer, examples: Iterable[Example]) -> None:
    list(_encoded(name, tokenizer, examples))


def check_round_trip(name: str, tokenizer: Tokenizer, examples: Sequence[Example]) -> None:
    for writer, text, tokens, is_prompt in _encoded(name, tokenizer, examples):
        if tokenizer.lossy:
            continue
        try:
            back = writer.decode(tokens)
        except ValueError as error:
            raise InputError(f"tokenizer {name!r} cannot decode its own tokens for {text!r}: {error}") from None
        # A prompt is never decoded, so a tokenizer may lose its spacing.
        ignored = " " if is_prompt else ""
        if not same_by_value(text, back) and not same_by_value(text.replace(ignored, ""), back.replace(ignored, "")):
            raise InputError(f"tokenizer {name!r} is not declared lossy, but {difference(text, back)}")


def difference(text: str, back: str) -> str:
    first = next((at for at, pair in enumerate(zip(text, back)) if pair[0] != pair[1]), min(len(text), len(back)))
    start = max(0, first - 30)
    return f"{text[start : first + 30]!r} comes back as {back[start : first + 30]!r}"


def refuse_unwritable(name: str, tokenizer: Tokenizer, dataset: Dataset) -> None:
    """Raises InputError at the first number of any set that is outside `tokenizer.writable`."""
    if tokenizer.writable.covers(tokenizer.profile):
        return
    for split, examples in (("training", dataset.train), ("validation", dataset.validation), ("test", dataset.test)):
        for piece in chain.from_iterable(map(split_numbers, chain.from_iterable(examples))):
            if isinstance(piece, Number) and (objection := tokenizer.writable.objection(piece)):
                shown = str(piece) if len(str(piece)) <= _LONGEST_SHOWN else f"{piece.value:.6e}"
                raise InputError(
                    f"tokenizer {name!r} cannot write {shown}, which is in the {split} set: {objection}. "
                    f"To leave it out of a glob or a set, add --tokenizer '!{name}'"
                )
