"""What a tokenizer may know of a task's data before it declares its tokens."""

import re
from collections.abc import Iterable
from itertools import chain
from os.path import commonprefix
from typing import Any

from attrs import Factory, define, field

from yoto_core.interfaces.notation import Notation
from yoto_core.interfaces.numerals import Number, cached_by_shape, split_numbers
from yoto_core.interfaces.task import ANSWERS, CORPUS, Dataset, Example

_SPACES_BESIDE_TEXT = re.compile(r"(?<![0-9 ]) +| +(?![0-9 ])")


@define
class Profile:
    """The limits of the data, over all three sets unless a field says otherwise.

    A run stores it, so every field is plain JSON and has a default for the runs that lack it.

    >>> profile = Profile.of([Example("12.5+3=", "15.5")])
    >>> profile.alphabet, profile.integer_digits, profile.read_prompt("1,000 + 2")
    ('+=', 2, '1000+2=')
    """

    # Every character that occurs outside a number.
    alphabet: str = ""
    # The most digits in each part of a number; 0 where no number has that part.
    integer_digits: int = 1
    fraction_digits: int = 0
    exponent_digits: int = 0
    # Less than `integer_digits` where a task tests on longer numbers than it trains on.
    trained_integer_digits: int = 1
    # The size of every number but zero lies between 10**smallest_power and 10**largest_power.
    smallest_power: int = 0
    largest_power: int = 1
    # The precision of answers: decimal places of plain ones, digits of scientific ones (0 if there are none).
    answer_decimals: int = 0
    answer_significant_digits: int = 0
    # The text that ends every prompt, such as "=".
    prompt_ending: str = ""
    # True for a corpus: the figures above come from a sample, and any character may occur.
    any_text: bool = False
    # For a corpus with parallel text, the bytes that each language takes for it.
    parallel_bytes: dict[str, int] = Factory(dict)

    # Of the training prompts alone.
    shortest_prompt: int = 0
    longest_prompt: int = 0
    # Those of numbers too.
    prompt_characters: str = ""
    prompt_integer_digits: int = 0
    prompt_fraction_digits: int = 0
    prompt_exponent_digits: int = 0
    prompt_has_negatives: bool = False
    # The `Notation` that the task applied to its prompts. `prompt_comma` is empty where it applied none.
    prompt_comma: str = ""
    prompt_spaces: bool = False
    prompt_composed: bool = False
    prompt_all_scripts: bool = False

    # For the core: whether some candidate does not give a corpus back, how a job up to format 3 changed the corpus so
    # that all did, and what fitting had to say.
    is_changed_by_a_candidate: bool = False
    common_text: dict[str, Any] = Factory(dict)
    notes: list[str] = Factory(list)
    # The task's, so that a stored model is prompted as it was trained.
    objective: str = field()
    # JSON data that the objective needs again in `predict`. Exports hold it, so it must quote none of the data.
    objective_state: dict[str, Any] = Factory(dict)

    @objective.default
    def _objective_of_the_data(self) -> str:
        return CORPUS if self.any_text else ANSWERS

    @classmethod
    def of(cls, train: Iterable[Example], held_out: Iterable[Example] = ()) -> "Profile":
        """Measure the training examples and the held-out ones. Each is read once."""
        profile, of_prompts = cls(), cls(integer_digits=0)
        texts: set[str] = set()
        endings: set[str] = set()
        characters: set[str] = set()
        lengths: set[int] = set()

        @cached_by_shape
        def take_in_answer(answer: str) -> None:
            profile._take_in(split_numbers(answer), texts, in_answer=True)

        def take_in_prompt(prompt: str, into: Profile) -> None:
            pieces = split_numbers(prompt)
            endings.add(pieces[-1][::-1] if pieces and isinstance(pieces[-1], str) else "")
            into._take_in(pieces, texts, in_answer=False)

        @cached_by_shape
        def take_in_trained(prompt: str) -> None:
            take_in_prompt(prompt, of_prompts)
            lengths.add(len(prompt))
            if any(isinstance(piece, Number) and piece.negative for piece in split_numbers(prompt)):
                profile.prompt_has_negatives = True

        @cached_by_shape
        def take_in_held_out(prompt: str) -> None:
            take_in_prompt(prompt, profile)

        for prompt, answer in train:
            characters.update(prompt)
            take_in_trained(prompt)
            take_in_answer(answer)
        profile._take_in_prompts(of_prompts)
        profile.trained_integer_digits = profile.integer_digits
        for prompt, answer in held_out:
            take_in_held_out(prompt)
            take_in_answer(answer)
        profile.alphabet = "".join(sorted(set(chain.from_iterable(texts))))
        profile.prompt_ending = commonprefix(list(endings))[::-1]  # noqa: RUF071
        profile.prompt_characters = "".join(sorted(characters))
        profile.shortest_prompt, profile.longest_prompt = min(lengths, default=0), max(lengths, default=0)
        return profile

    @property
    def closing_mark(self) -> str:
        """The `=` that ends every prompt, or else the punctuation that does. Empty if there is none."""
        mark = re.search(r" *=[= ]*\Z", self.prompt_ending) or re.search(r"\W+\Z", self.prompt_ending)
        return mark[0] if mark else ""

    def read_prompt(self, typed: str) -> str:
        """A typed prompt as training would have read it: numbers in their plain spelling, and one closing mark.

        Spaces around operators go if no training prompt has a space. Nothing else is added or removed, and reading
        the result again leaves it as it is.
        """
        known = self.prompt_characters or self.alphabet
        prompt = typed.strip()
        if self.prompt_comma:
            notation = Notation(self.prompt_comma, self.prompt_spaces, self.prompt_composed, self.prompt_all_scripts)
            prompt = notation.plain(prompt)
        else:
            plain = Notation("separator" if "," in known else "thousands").plain(prompt)
            # The task's own prompts were not respelled, so a mark that they hold must stay.
            prompt = prompt if (set(prompt) - set(plain)) & set(known) else plain
        if " " not in known:
            prompt = _SPACES_BESIDE_TEXT.sub("", prompt)
        mark = self.closing_mark
        if mark.strip().endswith("="):
            return re.sub(r"[=\s]+\Z", "", prompt) + mark
        return prompt.removesuffix(mark.strip()).rstrip() + mark

    def _take_in_prompts(self, prompts: "Profile") -> None:
        self.prompt_integer_digits = prompts.integer_digits
        self.prompt_fraction_digits = prompts.fraction_digits
        self.prompt_exponent_digits = prompts.exponent_digits
        for name in ("integer_digits", "fraction_digits", "exponent_digits", "largest_power"):
            setattr(self, name, max(getattr(self, name), getattr(prompts, name)))
        self.smallest_power = min(self.smallest_power, prompts.smallest_power)

    def _take_in(self, pieces: Iterable[str | Number], texts: set[str], in_answer: bool) -> None:
        for piece in pieces:
            if isinstance(piece, str):
                texts.add(piece)
                continue
            _, integer, fraction, exponent = piece
            if len(integer) > self.integer_digits:
                self.integer_digits = len(integer)
            if exponent is None and not fraction:
                if len(integer) > self.largest_power:
                    self.largest_power = len(integer)
                continue
            self.fraction_digits = max(self.fraction_digits, len(fraction))
            significant = len((integer + fraction).lstrip("0"))
            if significant:
                power = significant - len(fraction) + (exponent or 0)
                self.smallest_power = min(self.smallest_power, power - 1)
                self.largest_power = max(self.largest_power, power)
            if exponent is not None:
                self.exponent_digits = max(self.exponent_digits, len(str(abs(exponent))))
            if in_answer and exponent is None:
                self.answer_decimals = max(self.answer_decimals, len(fraction))
            elif in_answer:
                self.answer_significant_digits = max(self.answer_significant_digits, significant, 1)


def profile_of(dataset: Dataset) -> Profile:
    """From every example."""
    profile = Profile.of(dataset.train, chain(dataset.validation, dataset.test))
    if notation := dataset.notation:
        profile.prompt_comma, profile.prompt_spaces = notation.comma, notation.spaces
        profile.prompt_composed, profile.prompt_all_scripts = notation.composed, notation.all_scripts
    return profile
