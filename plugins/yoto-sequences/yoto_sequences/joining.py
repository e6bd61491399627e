"""BPE and Unigram over symbols of one character each, with no bytes to fall back on."""

import json
from collections.abc import Sequence
from typing import Any

from tokenizers import Tokenizer, models, trainers

# A vocabulary is exported, and a token that only a few documents have would give those away.
FEWEST_DOCUMENTS = 5
_LONGEST_TOKEN = 24
# The Unigram trainer gives each unused symbol a score this much above the last one's, in an order that varies.
_UNUSED_STEP = 1e-4

# The `model` of a tokenizer.json.
Model = dict[str, Any]
TokenDocuments = Sequence[Sequence[str]]


def learn(algorithm: str, texts: Sequence[str], documents: TokenDocuments, symbols: Sequence[str], size: int) -> Model:
    """A model of at most `size` tokens, which has every symbol. `documents` has the texts of each document."""
    options: dict[str, Any] = {"vocab_size": size, "initial_alphabet": list(symbols), "show_progress": False}
    trainer: Any
    if algorithm == "bpe":
        tokenizer, trainer = Tokenizer(models.BPE()), trainers.BpeTrainer(max_token_length=_LONGEST_TOKEN, **options)
    else:
        tokenizer, trainer = Tokenizer(models.Unigram()), trainers.UnigramTrainer(**options)
    tokenizer.train_from_iterator(texts, trainer)
    model = json.loads(tokenizer.to_str())["model"]
    return _cleaned_bpe(model, documents) if algorithm == "bpe" else _cleaned_unigram(model, documents, len(symbols))


def loaded(model: Model) -> Any:
    return Tokenizer.from_str(json.dumps({"model": model}))


def _is_common(token: str, documents: TokenDocuments) -> bool:
    if len(token) == 1:
        return True
    holders = (texts for texts in documents if any(token in text for text in texts))
    return all(next(holders, None) for _ in range(FEWEST_DOCUMENTS))


def _cleaned_bpe(model: Model, documents: TokenDocuments) -> Model:
    """The parts of a common token are common too, so the merges that stay need none that go."""
    kept = [token for token in sorted(model["vocab"], key=model["vocab"].get) if _is_common(token, documents)]
    ids = {token: number for number, token in enumerate(kept)}
    return model | {"vocab": ids, "merges": [pair for pair in model["merges"] if "".join(pair) in ids]}


def _cleaned_unigram(model: Model, documents: TokenDocuments, symbols: int) -> Model:
    """Rounded and sorted, so that the same texts give the same model."""
    lowest = min(score for _, score in model["vocab"])
    pieces = []
    for piece, score in model["vocab"]:
        if len(piece) == 1 and score <= lowest + 2 * symbols * _UNUSED_STEP:
            pieces.append([piece, round(lowest, 3)])
        elif _is_common(piece, documents):
            pieces.append([piece, round(score, 3)])
    return model | {"vocab": sorted(pieces)}
