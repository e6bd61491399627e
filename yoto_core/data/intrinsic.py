"""What can be said of a tokenizer on a corpus with no model: compression, bigram bits, fairness, vocabulary, costs."""

import re
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from yoto_core.config.schema import Config
from yoto_core.config.target import block_parameters, target_shape
from yoto_core.data.restoring import restoring_bits
from yoto_core.interfaces.evaluation import HeldOut
from yoto_core.interfaces.metric import Scores
from yoto_core.interfaces.task import CORPUS, Dataset, sample
from yoto_core.interfaces.tokenizer import Tokenizer
from yoto_core.present.words import counted
from yoto_core.results.entries import Compression, TargetCost, TextFigures
from yoto_core.tokens.rows import Ints

# Chinese and Japanese have no spaces, so each of their characters counts as a word.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U000323af"
_WORD = re.compile(rf"[{_UNSPACED}]|[^\s{_UNSPACED}]+")
_COUNTED_SPANS = 8_000
_TEXTS_AT_ONCE = 8_000
_DISCOUNT = 0.75
_CUT_TEXTS = {"digits": "1234567", "indentation": ":\n        x"}
_SAMPLE_CHARACTERS = 60


def target_cost(config: Config, vocabulary: int, bytes_per_token: float) -> TargetCost:
    """A token attends to half of the context on average. Input and output embeddings are not tied."""
    shape, context = target_shape(config.target), config.target_context
    forward = 2 * (block_parameters(shape) + shape.width * vocabulary + shape.layers * shape.width * context)
    per_byte = forward / bytes_per_token
    return TargetCost(3 * per_byte, per_byte, 2 * shape.width * vocabulary, context * bytes_per_token)


def target_in_words(config: Config) -> str | None:
    if not config.target:
        return None
    shape = target_shape(config.target)
    blocks = f"{counted(shape.layers, 'layer')} of width {shape.width:,}"
    return f"{config.target} ({blocks}, {config.target_context:,} tokens of context)"


def text_figures(
    tokenizer: Tokenizer, dataset: Dataset, held_out: HeldOut, counted_spans: int = _COUNTED_SPANS
) -> TextFigures:
    """The bigram and the use of the vocabulary are counted in up to `counted_spans` of the training set."""
    writer, vocabulary = tokenizer.for_answers(), len(tokenizer.tokens())
    training = [span.answer for span in sample(dataset.train, counted_spans)]
    texts = [span.answer for span in dataset.validation]
    seen, scored = TokenStream.of(writer, training), TokenStream.of(writer, texts)
    # A tokenizer that changes the text would otherwise win by what it drops.
    bits = bigram_bits(seen, scored, vocabulary) + restoring_bits(tokenizer, dataset, dataset.validation)
    sizes, words = [len(text.encode()) for text in texts], [len(_WORD.findall(text)) for text in texts]
    totals, members = np.column_stack([sizes, scored.lengths, words, bits]), held_out.members()
    groups = {group: _compression(*totals[spans].sum(axis=0)) for group, spans in members.items()}
    rates = [group.bytes_per_token for group in groups.values()]
    costs = {language: len(TokenStream.of(writer, lines).ids) for language, lines in dataset.parallel.items()}
    firsts = {group: texts[spans[0]] for group, spans in members.items()} or {"": texts[0]}
    unreachable = tokenizer.unreachable()

    def shown(text: str) -> list[str]:
        return list(map(writer.display, writer.encode(text)))

    return TextFigures(
        overall=_compression(*held_out.weights @ totals),
        groups=groups,
        worst_to_best=max(rates) / min(rates) if len(rates) > 1 else None,
        vocabulary=vocabulary,
        used=int(np.count_nonzero(np.bincount(seen.ids))) / vocabulary,
        used_in_bytes=sum(len(text.encode()) for text in training),
        samples={group: shown(text[:_SAMPLE_CHARACTERS]) for group, text in firsts.items()},
        premiums={language: cost / min(costs.values()) for language, cost in costs.items()},
        gini=gini(list(costs.values())) if costs else None,
        unreachable=None if unreachable is None else len(unreachable),
        cuts={kind: shown(text) for kind, text in _CUT_TEXTS.items()} if dataset.objective == CORPUS else {},
    )


def _compression(size: float, tokens: float, words: float, bits: float) -> Compression:
    return Compression(float(size / tokens), float(tokens / (words or 1)), float(bits / size))


def gini(costs: Sequence[float]) -> float:
    """Half the mean gap between two costs, over the mean cost. It is 0 if all are equal.

    >>> gini([1, 3])
    0.25
    """
    return float(np.abs(np.subtract.outer(costs, costs)).mean() / (2 * np.mean(costs)))


class TokenStream(NamedTuple):
    """The ids of some texts, end to end, and how many each text has."""

    ids: Ints
    lengths: Ints

    @classmethod
    def of(cls, tokenizer: Tokenizer, texts: Sequence[str]) -> "TokenStream":
        parts, lengths = [], list[int]()
        for start in range(0, len(texts), _TEXTS_AT_ONCE):
            rows = tokenizer.encode_ids(texts[start : start + _TEXTS_AT_ONCE])
            parts.append(np.fromiter(chain.from_iterable(rows), np.int64))
            lengths += map(len, rows)
        return cls(np.concatenate(parts), np.array(lengths))

    def previous_ids(self, start_id: int) -> Ints:
        previous = np.roll(self.ids, 1)
        previous[(np.cumsum(self.lengths) - self.lengths)[self.lengths > 0]] = start_id
        return previous


def bigram_bits(seen: TokenStream, scored: TokenStream, vocabulary: int) -> Scores:
    """For each text of `scored`, by the pairs of `seen`: absolute discounting, backed by an add-one unigram count."""
    start_id = int(max(seen.ids.max(), scored.ids.max())) + 1
    base = start_id + 1
    pairs, pair_counts = np.unique(seen.previous_ids(start_id) * base + seen.ids, return_counts=True)
    previous = scored.previous_ids(start_id)
    wanted = previous * base + scored.ids
    nearest = np.searchsorted(pairs, wanted).clip(max=len(pairs) - 1)
    discounted = np.where(pairs[nearest] == wanted, pair_counts[nearest] - _DISCOUNT, 0)
    context_counts = np.bincount(pairs // base, pair_counts, base)[previous]
    followers = np.bincount(pairs // base, minlength=base)[previous]
    unigram = (np.bincount(seen.ids, minlength=base)[scored.ids] + 1) / (len(seen.ids) + vocabulary)
    bigram = (discounted + _DISCOUNT * followers * unigram) / context_counts.clip(min=1)
    bits = -np.log2(np.where(context_counts > 0, bigram, unigram))
    texts = np.arange(len(scored.lengths))
    return np.bincount(np.repeat(texts, scored.lengths), bits, len(texts)).astype(float)
