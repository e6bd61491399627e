"""`extend:N` and `swap:N`: a pretrained tokenizer with N more tokens, or with N in place of those that it learned."""

import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from attrs import define

from yoto_core import InputError, Tokenizer, setting
from yoto_hf.continuing import MOST_TOKENS, WORD_CHOICES, Definition, NewToken, check_continuable, extended, new_tokens
from yoto_hf.learned import MIX_HELP, up_to
from yoto_hf.rare_tokens import FEWEST_DOCUMENTS
from yoto_hf.wrapped import loaded

KINDS = ("extend", "swap")
# At about five bytes a token, this lets each new one be seen in a hundred places.
_BYTES_A_NEW_TOKEN = 500
# A text that is changed so that all candidates give it back may give a few tokens fewer.
_SAFE_SHARE = 0.9
_SIZE_DIVISORS = {"extend": (30, 10, 3, 1), "swap": (1,)}


class Adapted(NamedTuple):
    definition: Definition
    # How many of its tokens the original lacks.
    added: int
    # After a swap, the new id of each old one that was kept. None where no id has moved.
    moved: dict[int, int] | None


@define(slots=False, eq=False)
class VocabularyChange(Tokenizer):
    """It only says how `hf:NAME` changes, and is no candidate by itself."""

    spec: str
    kind: str
    sample_bytes: int = setting(10_000_000, "most training text that the new tokens are learned from", at_least=1_000)
    words: str = setting(
        "auto", "the words that new tokens come from; auto is non-latin if most letters are", choices=WORD_CHOICES
    )
    mix: str = setting("", MIX_HELP)

    adapts_own = True

    def __attrs_post_init__(self) -> None:
        self._size = int(self.spec) if self.spec.isdecimal() else 0
        if self.spec != "auto" and not 0 < self._size <= MOST_TOKENS:
            raise InputError(
                f"write {self.kind}:N, {self.kind}:N..M or {self.kind}:auto, not {self.kind}:{self.spec}. "
                f"N is the number of new tokens, from 1 to {MOST_TOKENS}"
            )

    def _needs_a_model(self) -> InputError:
        name = f"{self.kind}:{self.spec}"
        return InputError(
            f"{name} changes a pretrained model's tokenizer, and there is no such model. Add --model hf:NAME, or "
            f"name the tokenizer: hf:NAME+{name}"
        )

    def fit(self, texts: Iterable[str]) -> None:
        raise self._needs_a_model()

    def automatic_sizes(self, texts: Iterable[str]) -> list[int]:
        raise self._needs_a_model()

    def tokens(self) -> Sequence[str]:
        raise self._needs_a_model()

    def encode(self, text: str) -> list[str]:
        raise self._needs_a_model()

    def decode(self, tokens: Sequence[str]) -> str:
        raise self._needs_a_model()

    def _start(self, original: Definition, name: str) -> tuple[Definition, dict[int, int] | None]:
        check_continuable(original, name)
        return _stripped(original) if self.kind == "swap" else (original, None)

    def _learned(self, start: Definition, sample: Sequence[str]) -> list[NewToken]:
        words = "all" if self.kind == "swap" and self.words == "auto" else self.words
        return new_tokens(start, sample, words)

    def sizes_for(self, original: Definition, name: str, texts: Iterable[str]) -> list[int]:
        """What `auto` stands for: round numbers, up to the most that the text can train."""
        sample = list(up_to(texts, self.sample_bytes))
        available = len(self._learned(self._start(original, name)[0], sample))
        trainable = sum(len(text.encode()) for text in sample) // _BYTES_A_NEW_TOKEN
        largest = min(int(_SAFE_SHARE * available), trainable)
        return sorted({_first_digit_only(largest // divisor) for divisor in _SIZE_DIVISORS[self.kind]} - {0})

    def applied_to(self, original: Definition, name: str, texts: Iterable[str]) -> Adapted:
        """`name` is the original's, for errors."""
        if self.spec == "auto":
            raise InputError(f"{self.kind}:auto takes its sizes from a new run's text. Here, write {self.kind}:N")
        start, moved = self._start(original, name)
        sample = list(up_to(texts, self.sample_bytes))
        tokens = self._learned(start, sample)[: self._size]
        if len(tokens) < self._size:
            raise InputError(self._too_little(len(tokens), sample))
        known = loaded(original).get_vocab() if self.kind == "swap" else {}
        return Adapted(extended(start, tokens), sum(token.text not in known for token in tokens), moved)

    def _too_little(self, available: int, sample: Sequence[str]) -> str:
        name = f"{self.kind}:{self.spec}"
        if len(sample) == 1:
            return f"{name} learns its tokens from a run's text, and one text is too little. Name a run that has it"
        was_cut = sum(len(text.encode()) for text in sample) >= self.sample_bytes
        remedy = f"Read more text with {name}:sample_bytes=..." if was_cut else "Give more text"
        if available:
            remedy += f", or write {self.kind}:{available} at the most"
        return (
            f"the training text is too small for {name}: it has {available:,} new tokens that are seen in "
            f"{FEWEST_DOCUMENTS} documents. {remedy}"
        )


def _first_digit_only(number: int) -> int:
    return number - number % 10 ** (len(str(number)) - 1)


def _stripped(definition: Definition) -> tuple[Definition, dict[int, int]]:
    """With only its added tokens and what any text needs. Also the new id of each old one."""
    model, added = definition["model"], definition["added_tokens"]
    ids = loaded(definition).get_vocab()
    unknown = ids.get(model.get("unk_token"), model.get("unk_id"))
    reserved = {unknown, *(token["id"] for token in added)}

    def is_needed(token: str) -> bool:
        if model.get("byte_fallback"):
            return re.fullmatch("[ -~▁]|<0x[0-9A-F]{2}>", token) is not None
        return len(token) == 1

    kept = sorted((number, token) for token, number in ids.items() if number in reserved or is_needed(token))
    moved = {old: new for new, (old, _) in enumerate(kept)}
    changes: dict[str, Any]
    if model["type"] == "BPE":
        changes = {"vocab": {token: moved[old] for old, token in kept}, "merges": []}
    else:
        scores = dict(model["vocab"])
        changes = {"vocab": [[token, scores.get(token, 0.0)] for _, token in kept], "unk_id": moved.get(unknown)}
    renumbered = [token | {"id": moved[token["id"]]} for token in added]
    # A post-processor holds old ids. An export writes a new one.
    return definition | {"model": model | changes, "added_tokens": renumbered, "post_processor": None}, moved
