"""A tokenizer of the `tokenizers` library as a candidate. Tokens are spelled by their bytes, so equal ones merge."""

import json
import re
from collections.abc import Sequence
from typing import Any

from yoto_core import InputError, Portable, State, Tokenizer

_PRINTABLE = [*range(33, 127), *range(161, 173), *range(174, 256)]
_SHIFTED = [byte for byte in range(256) if byte not in _PRINTABLE]
# Byte-level tokenizers write each byte as a printable character.
BYTE_OF = {chr(byte): byte for byte in _PRINTABLE} | {chr(256 + at): byte for at, byte in enumerate(_SHIFTED)}


def library() -> Any:
    try:
        import tokenizers
    except ImportError:
        raise InputError("this tokenizer needs the hf extra. In yoto's folder: pip install '.[hf]'") from None
    return tokenizers


def loaded(definition: dict[str, Any]) -> Any:
    tokenizer = library().Tokenizer.from_str(json.dumps(definition))
    tokenizer.no_padding()
    tokenizer.no_truncation()
    # `<|endoftext|>` in the user's data is plain text.
    tokenizer.encode_special_tokens = True
    return tokenizer


def _spelled(token: str, byte_level: bool, byte_fallback: bool) -> str:
    if byte_level and set(token) <= BYTE_OF.keys():
        return bytes(map(BYTE_OF.__getitem__, token)).decode(errors="surrogateescape")
    if byte_fallback and re.fullmatch("<0x[0-9A-F]{2}>", token):
        return bytes.fromhex(token[3:5]).decode(errors="surrogateescape")
    return token.replace("▁", " ")


class Wrapped(Tokenizer):
    """Subclasses call `use` from `fit`."""

    # The source's tokenizer_config.json, with its special tokens' roles and its chat template. Empty if unknown.
    config: dict[str, Any]

    def use(self, definition: dict[str, Any], needed: list[int] | None = None) -> None:
        # Texts are ranked whole and unpadded, and so they are exported.
        self.definition = definition | {"truncation": None, "padding": None}
        self.needed = needed
        self.inner, self.config = loaded(definition), getattr(self, "config", {})
        byte_level = '"ByteLevel"' in json.dumps(definition["decoder"])
        self.id_of: dict[str, int] = {}
        for token, number in sorted(
            self.inner.get_vocab().items(), key=lambda pair: (pair[0].startswith("<0x"), pair[1])
        ):
            spelling = _spelled(token, byte_level, definition["model"].get("byte_fallback", False))
            # A fallback byte and the same character as a token must stay two tokens.
            self.id_of[f"<id {number}>" if spelling in self.id_of else spelling] = number
        self.spelling_of = {number: spelling for spelling, number in self.id_of.items()}
        probe = self.spell(self.inner, "a")
        self.adds_space = "".join(probe).startswith(" ")
        self._keeps_added_space = self.inner.decode([self.id_of[token] for token in probe]).startswith(" ")

    def spell(self, inner: Any, text: str) -> list[str]:
        return [self.spelling_of[number] for number in inner.encode(text, add_special_tokens=False).ids]

    def tokens(self) -> Sequence[str]:
        needed = sorted(self.spelling_of) if self.needed is None else self.needed
        return [self.spelling_of[number] for number in needed]

    def encode(self, text: str) -> list[str]:
        return self.spell(self.inner, text)

    def decode(self, tokens: Sequence[str]) -> str:
        text = self.inner.decode([self.id_of[token] for token in tokens], skip_special_tokens=False)
        return text.removeprefix(" ") if self._keeps_added_space else text

    def display(self, token: str) -> str:
        return token.encode(errors="surrogateescape").decode(errors="backslashreplace")

    def portable(self) -> Portable | None:
        return Portable(tokenizer_json=(self.definition, self.id_of))

    def state(self) -> State:
        # As text, so that the stored file does not take a line for each token.
        return {"definition": json.dumps(self.definition), "needed": self.needed, "config": json.dumps(self.config)}

    def restore(self, state: State) -> None:
        self.config = json.loads(state.get("config", "{}"))
        self.use(json.loads(state["definition"]), state["needed"])
