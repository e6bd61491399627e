"""An export's tokenizer: the model's own, with a start token and the candidate's new tokens after all the old ids."""

import json
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

import tokenizers
from attrs import asdict
from transformers import AutoTokenizer

from yoto_core import TrainedModel, without_local_paths
from yoto_transformers.loading import trusts
from yoto_transformers.tables import Tables

# Training has moved the tag away from the model's own start token, which is often its end token too.
START = "<|task|>"
_GENERIC_CLASS = "PreTrainedTokenizerFast"
_DIGITS = "It is 12345678+1000.25678=x"


class Written(NamedTuple):
    # Of each of the candidate's tokens.
    ids: dict[str, int]
    start: int
    size: int
    # Whether the tokenizer itself gives the candidate's ids, and whether it still has its class.
    plain: bool
    same_class: bool


def write_tokenizer(folder: Path, trained: TrainedModel, tables: Tables, texts: Sequence[str]) -> Written:
    """A tokenizer.json holds the format if it can, and if it then loads to give the same ids for `texts`."""
    original = _load(tables.source.folder, tables)
    portable = trained.tokenizer.portable()
    if portable and portable.tokenizer_json and tables.id_of.items() <= portable.tokenizer_json[1].items():
        definition, ids = portable.tokenizer_json
        backend = tokenizers.Tokenizer.from_str(json.dumps(definition))
        start, size = _save(folder, original, backend)
        for same_class in (True, False):
            if not same_class:
                # A model's own class rebuilds its rule for splitting, whatever the file says.
                path = folder / "tokenizer_config.json"
                _write_json(path, json.loads(path.read_bytes()) | {"tokenizer_class": _GENERIC_CLASS})
            loaded, own = _load(folder, tables), trained.tokenizer
            if all(loaded(each).input_ids == [start, *map(ids.get, own.encode(each))] for each in (*texts, _DIGITS)):
                return Written({token: ids[token] for token in own.tokens()}, start, size, True, same_class)
    return _write_with_format(folder, trained, tables, original)


def _write_with_format(folder: Path, trained: TrainedModel, tables: Tables, original: Any) -> Written:
    backend: Any = tokenizers.Tokenizer.from_str(original.backend_tokenizer.to_str())
    # Under names that no text holds, so that the tokenizer splits all text as it did.
    new = {token: f"<|number {token}|>" for token in trained.vocabulary.tokens if token not in tables.id_of}
    backend.add_tokens(list(new.values()))
    ids = {
        token: backend.token_to_id(new[token]) if token in new else tables.id_of[token]
        for token in trained.vocabulary.tokens
    }
    start, size = _save(folder, original, backend)
    name = without_local_paths(trained.name, [trained.name])
    facts = {"name": name, "settings": trained.settings, "profile": asdict(trained.profile)}
    marks = {"start": start, "end": tables.end_id}
    _write_json(folder / "format.json", {**facts, "state": trained.tokenizer.state(), "ids": ids, **marks})
    (folder / "format.py").write_bytes((files("yoto_transformers") / "templates" / "format.py.txt").read_bytes())
    return Written(ids, start, size, False, True)


def _load(folder: Path, tables: Tables) -> Any:
    return AutoTokenizer.from_pretrained(folder, trust_remote_code=trusts(tables.source))


def _save(folder: Path, original: Any, backend: Any) -> tuple[int, int]:
    """`original`'s special tokens and chat template around `backend`. Gives the start token's id, and the size."""
    backend.add_special_tokens([START])
    start = backend.token_to_id(START)
    backend.post_processor = tokenizers.processors.TemplateProcessing(
        single=f"{START} $A", pair=f"{START} $A $B", special_tokens=[(START, start)]
    )
    backend.no_padding()
    backend.no_truncation()
    original.save_pretrained(folder)
    backend.save(str(folder / "tokenizer.json"))
    return start, max(backend.get_vocab().values()) + 1


def _write_json(path: Path, data: Any) -> None:
    path.write_text(json.dumps(data, indent=1) + "\n", "utf-8")
