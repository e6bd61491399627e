"""Keeping rare strings out of a learned vocabulary. It is exported, and a token of one text would give that text away.

The trainers can only count occurrences, which a repeated row or a name that one row repeats has plenty of. So the
different texts that hold each token are counted here, after training.
"""

from collections import Counter
from collections.abc import Iterable
from functools import cache
from itertools import islice
from typing import Any

from yoto_hf.wrapped import loaded

FEWEST_TEXTS = 5
_TEXTS_AT_ONCE = 1_000


def rare_tokens(definition: dict[str, Any], texts: Iterable[str]) -> set[str]:
    """The tokens of a byte-level tokenizer.json, but for single bytes, that are seen in too few different texts."""
    tokenizer = loaded(definition)
    id_of = tokenizer.get_vocab()
    token_of = {number: token for token, number in id_of.items()}

    @cache
    def ids_within(number: int) -> list[int]:
        token = token_of[number]
        parts = (token[start:end] for end in range(2, len(token) + 1) for start in range(end - 1))
        return [id_of[part] for part in parts if part in id_of]

    rare = {number for number, token in token_of.items() if len(token) > 1}
    counts: Counter[int] = Counter()
    unread = iter(dict.fromkeys(texts))
    while rare and (batch := list(islice(unread, _TEXTS_AT_ONCE))):
        for encoding in tokenizer.encode_batch_fast(batch, add_special_tokens=False):
            # The parts of a token that is common already are common too.
            found = {part for number in rare.intersection(encoding.ids) for part in ids_within(number)}
            counts.update(found)
            rare -= {number for number in found if counts[number] >= FEWEST_TEXTS}
    return {token_of[number] for number in rare}


def without_rare_tokens(definition: dict[str, Any], texts: Iterable[str], size: int) -> dict[str, Any]:
    """A BPE or Unigram tokenizer.json with none of them. BPE keeps its first `size` other tokens."""
    model, rare = definition["model"], rare_tokens(definition, texts)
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
