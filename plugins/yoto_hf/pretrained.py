"""`hf:NAME`: the tokenizer that a team has now, as it is or with another format for numbers."""

import re
from collections.abc import Iterable, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

from yoto_core import InputError, Traits
from yoto_hf.fetching import fetch
from yoto_hf.formatted import Formatted, split_rule

_TEXTS_AT_ONCE = 10_000


class Pretrained(Formatted):
    """`source` is the name on the Hub, or the path."""

    _folder = ""
    _revision = ""

    def __init__(self, spec: str) -> None:
        self.source, self.rule = (spec, "") if Path(spec).exists() else split_rule(spec)
        if not self.source:
            raise InputError("hf: needs a name or a path after it, such as hf:openai-community/gpt2")

    def take_context(self, own_settings: Mapping[str, Any], backbone: Mapping[str, Any]) -> None:
        """A model's own tokenizer comes from the same files as its weights."""
        if backbone.get("tokenizer") == f"hf:{self.source}":
            self._folder, self._revision = backbone.get("folder", ""), backbone.get("revision", "")

    def traits(self) -> Traits:
        return {**self.format_traits(), "family": self.source}

    def source_definition(self, texts: Iterable[str]) -> dict[str, Any]:
        # The backbone, too, is looked for by its name once its folder is gone.
        source = self._folder if self._folder and Path(self._folder).is_dir() else self.source
        definition, self.config = fetch(source, "" if self._folder else self._revision)
        if "dropout" in definition["model"]:
            definition["model"]["dropout"] = None
        return definition

    def restrict(self, texts: Iterable[str]) -> None:
        """Keeps the tokens of the data, and those that another number of its size could need."""
        profile = self.profile
        needed = {self.id_of[character] for character in profile.alphabet if character in self.id_of}
        if self.numbers is None:
            longest = max(profile.integer_digits, profile.fraction_digits, profile.exponent_digits)
            prefix = "(##| )?" if " " in profile.alphabet else "(##)?"
            if self._chunk_size:
                # The source's other numbers cannot occur. They would dilute the softmax, and hide the relatives.
                longest, prefix = min(longest, self._chunk_size), ""
            digits = re.compile(rf"{prefix}[0-9]{{1,{longest}}}")
            needed |= {number for token, number in self.id_of.items() if digits.fullmatch(token)}
        remaining = iter(texts)
        while batch := set(islice(remaining, _TEXTS_AT_ONCE)):
            needed |= self.text_ids(batch)
        self.needed = sorted(needed)
