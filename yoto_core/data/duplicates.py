"""Candidates that are the same tokenizer under two names. One would lead the other by luck."""

import json
from collections.abc import Mapping
from random import Random

from yoto_core.interfaces.tokenizer import Tokenizer
from yoto_core.plugins.names import without_settings


def _tokenizer_json(tokenizer: Tokenizer) -> str | None:
    """If that is all there is to it."""
    varies = tokenizer.for_training(Random(0)) is not tokenizer or tokenizer.for_answers() is not tokenizer
    if varies or tokenizer.place_count or tokenizer.own_positions or tokenizer.own_loss or not tokenizer.state():
        return None
    portable = tokenizer.portable()
    return json.dumps(portable.tokenizer_json[0], sort_keys=True) if portable and portable.tokenizer_json else None


def _identity(name: str, tokenizer: Tokenizer) -> str:
    made_from = [without_settings(name), dict(tokenizer.effective_settings()), tokenizer.state()]
    return _tokenizer_json(tokenizer) or json.dumps(made_from, default=repr)


def duplicates(tokenizers: Mapping[str, Tokenizer], baseline: str) -> dict[str, str]:
    """Each candidate that repeats the baseline or an earlier one, with that one's name."""
    first_with: dict[str, str] = {}
    found = {}
    for name in sorted(tokenizers, key=lambda name: name != baseline):
        first = first_with.setdefault(_identity(name, tokenizers[name]), name)
        if first != name:
            found[name] = first
    return found
