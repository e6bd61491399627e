"""`hf:NAME`: the tokenizer that a team has now, as it is or with another rule for numbers."""

import json
import re
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import Any

from yoto_core import Chunks, InputError, Profile, Traits, create, prepare
from yoto_hf.number_rule import with_number_rule
from yoto_hf.wrapped import Wrapped, library

_TEXTS_AT_ONCE = 10_000


class Pretrained(Wrapped):
    def __init__(self, spec: str) -> None:
        source, plus, rule = spec.rpartition("+")
        has_rule = plus and re.fullmatch(r"[\w-]+", rule) and not Path(spec).exists()
        self.source, self.rule = (source, rule) if has_rule else (spec, "")
        if not self.source:
            raise InputError("hf: needs a name or a path after it, such as hf:openai-community/gpt2")

    def traits(self) -> Traits:
        return {"family": self.source, "rule": self.rule or "own"}

    def fit(self, texts: Iterable[str]) -> None:
        chunks = self._chunks() if self.rule else None
        definition = self._fetched()
        if "dropout" in definition["model"]:
            definition["model"]["dropout"] = None
        self.use(with_number_rule(definition, chunks) if chunks else definition)

    def _chunks(self) -> Chunks:
        portable = prepare(create("tokenizer", self.rule), Profile()).portable()
        if not portable or not portable.chunks:
            raise InputError(
                f"{self.rule} cannot be the number rule of {self.source}: a tokenizer.json can split digits, but not "
                "reorder, pad or mark them. Use 1digit, 2digit, 3digit, 2digit-ltr or 3digit-ltr"
            )
        return portable.chunks

    def _fetched(self) -> dict[str, Any]:
        tokenizer, path = library().Tokenizer, Path(self.source).expanduser()
        path = path / "tokenizer.json" if path.is_dir() else path
        try:
            local = path.exists() or path.suffix == ".json"
            return json.loads(
                (tokenizer.from_file(str(path)) if local else tokenizer.from_pretrained(self.source)).to_str()
            )
        except Exception as error:
            raise InputError(
                f"cannot load the tokenizer {self.source}: {' '.join(str(error).split())[:300]}"
            ) from error

    def restrict(self, texts: Iterable[str]) -> None:
        """Keeps the tokens of the data, and those that another number of its size could need."""
        profile = self.profile
        longest = max(profile.integer_digits, profile.fraction_digits, profile.exponent_digits)
        digits = re.compile(rf"(##{'| ' * (' ' in profile.alphabet)})?[0-9]{{1,{longest}}}")
        needed = {
            number for token, number in self.id_of.items() if digits.fullmatch(token) or token in {*profile.alphabet}
        }
        remaining = iter(texts)
        while batch := set(islice(remaining, _TEXTS_AT_ONCE)):
            for encoding in self.inner.encode_batch_fast(list(batch), add_special_tokens=False):
                needed.update(encoding.ids)
        self.needed = sorted(needed)
