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

from ahocorasick_rs import AhoCorasick, Implementation

from yoto_hf.wrapped import loaded

FEWEST_TEXTS = 5
_TEXTS_AT_ONCE = 1_000
# A word ends where each named pattern starts a new piece, whatever stands around: at a space that follows no white
# space, or where a Latin letter meets another ASCII character than a letter or an apostrophe.
_WORD = re.compile(
    r"""
    \s*+
    (?: [^\sA-Za-z]++ | [A-Za-z]++ (?=['\x80-\U0010ffff]) | [^\S\ ] \s*+ )*+
    [A-Za-z]*+
    """,
    re.VERBOSE,
)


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


def uncommon_words(texts: Iterable[str]) -> Iterator[list[str]]:
    """Each different text's words, less those that enough earlier ones had: their tokens are common already.

    That leaves a small part of a large sample to tokenize. It holds for the named patterns only.
    """
    tally = _Tally()
    return (list(tally.uncommon(_WORD.findall(text))) for text in dict.fromkeys(texts))


def whole_texts(texts: Iterable[str]) -> Iterator[list[str]]:
    """Each different text as one word, for any tokenizer."""
    return ([text] for text in dict.fromkeys(texts))


def token_sets(tokenizer: Any, texts: Iterable[list[str]]) -> Iterator[list[int]]:
    """For each text's words, the ids of their tokens, less those that enough earlier texts had."""
    tally, unread = _Tally(), iter(texts)
    while batch := list(islice(unread, _TEXTS_AT_ONCE)):
        for encoding in tokenizer.encode_batch_fast(batch, is_pretokenized=True, add_special_tokens=False):
            yield list(tally.uncommon(encoding.ids))


def rare_among(id_of: dict[str, int], texts: Iterable[Iterable[int]]) -> set[str]:
    """The tokens, but for single bytes, that are in too few of these tokenized texts, whole or inside a longer one."""
    token_of = {number: token for token, number in id_of.items() if len(token) > 1}
    numbers, finder = (
        list(token_of),
        AhoCorasick(list(token_of.values()), implementation=Implementation.NoncontiguousNFA),
    )

    @cache
    def ids_within(number: int) -> list[int]:
        return [numbers[at] for at, _, _ in finder.find_matches_as_indexes(token_of[number], overlapping=True)]

    rare = set(token_of)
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
    return rare_among(tokenizer.get_vocab(), token_sets(tokenizer, whole_texts(texts)))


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
