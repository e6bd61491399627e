"""Keeping rare strings out of a learned vocabulary. It is exported, and a token of one text would give that text away.

The trainers can only count occurrences, which a repeated row or a name that one row repeats has plenty of. So the
different texts that hold each token are counted here, after training.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import islice
from typing import Any

from yoto_hf.wrapped import loaded

FEWEST_TEXTS = 5
_TEXTS_AT_ONCE = 1_000
_SPACE_BEFORE_WORD = re.compile(r" (?=\S)")


class _Tally:
    """Counts the texts that things are in, until they are in enough."""

    def __init__(self) -> None:
        self._counts: Counter[Any] = Counter()
        self._common: set[Any] = set()

    def uncommon(self, in_text: Iterable[Any]) -> set[Any]:
        """Count a text. Gives those of its things that were not common before it."""
        found = set(in_text) - self._common
        self._counts.update(found)
        self._common.update([each for each in found if self._counts[each] >= FEWEST_TEXTS])
        return found


def without_common_words(texts: Iterable[str]) -> Iterator[str]:
    """Each different text, less the words that enough earlier ones had: their tokens are common already.

    That leaves a small part of a large sample to tokenize. It holds only for a tokenizer that starts a piece at every
    space before a word, whatever stands around it.
    """
    tally = _Tally()
    for text in dict.fromkeys(texts):
        first, *words = _SPACE_BEFORE_WORD.split(text)
        yield " ".join([first, *tally.uncommon(words)])


def token_sets(tokenizer: Any, texts: Iterable[str]) -> Iterator[list[int]]:
    """For each text, the ids of its tokens, less those that enough earlier texts had."""
    tally, unread = _Tally(), iter(texts)
    while batch := list(islice(unread, _TEXTS_AT_ONCE)):
        for encoding in tokenizer.encode_batch_fast(batch, add_special_tokens=False):
            yield list(tally.uncommon(encoding.ids))


def rare_among(id_of: dict[str, int], texts: Iterable[Iterable[int]]) -> set[str]:
    """The tokens, but for single bytes, that are in too few of these tokenized texts, whole or inside a longer one."""
    token_of = {number: token for token, number in id_of.items()}

    @cache
    def ids_within(number: int) -> list[int]:
        token = token_of[number]
        parts = (token[start:end] for end in range(2, len(token) + 1) for start in range(end - 1))
        return [id_of[part] for part in parts if part in id_of]

    rare = {number for number, token in token_of.items() if len(token) > 1}
    counts: Counter[int] = Counter()
    for ids in texts:
        # The parts of a token that is common already are common too.
        found = rare.intersection([part for number in rare.intersection(ids) for part in ids_within(number)])
        counts.update(found)
        rare -= {number for number in found if counts[number] >= FEWEST_TEXTS}
        if not rare:
            break
    return {token_of[number] for number in rare}


def rare_tokens(definition: dict[str, Any], texts: Iterable[str]) -> set[str]:
    """The tokens of a byte-level tokenizer.json, but for single bytes, that are seen in too few different texts."""
    tokenizer = loaded(definition)
    return rare_among(tokenizer.get_vocab(), token_sets(tokenizer, dict.fromkeys(texts)))


def without_rare_tokens(definition: dict[str, Any], texts: Iterable[str], size: int) -> dict[str, Any]:
    """A BPE or Unigram tokenizer.json with none of them. BPE keeps its first `size` other tokens."""
    return without_tokens(definition, rare_tokens(definition, texts), size)


def without_tokens(definition: dict[str, Any], rare: set[str], size: int) -> dict[str, Any]:
    model = definition["model"]
    if model["type"] == "Unigram":
        kept = [(piece, score) for piece, score in model["vocab"] if piece not in rare]
        return definition | {"model": model | {"vocab": kept}}
    vocabulary = {token: number for token, number in model["vocab"].items() if len(token) == 1}
    merges = []
    for left, right in model["merges"]:
        if len(vocabulary) == size:
            break
        if left + right not in rare:
            merges.append([left, right])
            vocabulary.setdefault(left + right, len(vocabulary))
    return definition | {"model": model | {"vocab": vocabulary, "merges": merges}}
