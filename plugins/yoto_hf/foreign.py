"""A tiktoken file as a tokenizer.json with the same ids."""

import base64
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from yoto_core import InputError
from yoto_hf.splitting import PATTERNS, by_name, byte_level
from yoto_hf.wrapped import BYTE_OF, library

# A tiktoken file does not hold its pattern.
_PATTERN_OF = {"r50k_base": "gpt2", "p50k_base": "gpt2", "cl100k_base": "gpt4", "o200k_base": "gpt4o"}


def merges_of(ranks: Mapping[str, float]) -> list[tuple[str, str]]:
    """Both libraries join the two neighbours whose union ranks first, so every way to halve a token is a merge."""
    halves = ((token[:at], token[at:]) for token in sorted(ranks, key=ranks.__getitem__) for at in range(1, len(token)))
    return [(left, right) for left, right in halves if left in ranks and right in ranks]


def is_tiktoken(path: Path) -> bool:
    """Llama 3 names such a file tokenizer.model. A SentencePiece model starts with a line feed."""
    return path.suffix == ".tiktoken" or (path.suffix == ".model" and path.read_bytes()[:1] != b"\n")


def from_tiktoken(path: Path, splitting: str) -> dict[str, Any]:
    character_of = {byte: character for character, byte in BYTE_OF.items()}
    try:
        lines = [line.split() for line in path.read_bytes().splitlines() if line.strip()]
        ranks = {"".join(map(character_of.__getitem__, base64.b64decode(token))): int(rank) for token, rank in lines}
    except ValueError:
        raise InputError(f"{path} is neither a SentencePiece model nor lines of a base64 token and its rank") from None
    if not (splitting := splitting or _PATTERN_OF.get(path.stem, "")):
        raise InputError(
            f"a tiktoken file does not say how it splits text. Write hf:{path}:PATTERN, with one of "
            f"{', '.join(PATTERNS)}"
        )
    model = library().models.BPE(ranks, merges_of(ranks), ignore_merges=True)
    return json.loads(byte_level(model, by_name(splitting)).to_str())
