"""A tokenizer from the Hub, a folder or a file, with what its makers say of its special tokens."""

import json
from pathlib import Path
from typing import Any

from yoto_core import InputError
from yoto_hf.foreign import from_sentencepiece, from_tiktoken, is_tiktoken
from yoto_hf.splitting import PATTERNS
from yoto_hf.wrapped import library

_FILE_NAMES = ("tokenizer.json", "tokenizer.model", "spiece.model", "sentencepiece.bpe.model")
_SUFFIXES = (".json", ".model", ".tiktoken")


def fetch(source: str) -> tuple[dict[str, Any], dict[str, Any]]:
    """Its tokenizer.json and its tokenizer_config.json."""
    library()
    name, _, splitting = source.rpartition(":")
    name, splitting = (name, splitting) if name and splitting in PATTERNS else (source, "")
    try:
        return _fetch(name, splitting)
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"cannot load the tokenizer {name}: {' '.join(str(error).split())[:300]}") from error


def _fetch(name: str, splitting: str) -> tuple[dict[str, Any], dict[str, Any]]:
    path = Path(name).expanduser()
    home: Path | str | None = path if path.is_dir() else name
    if path.is_file() or (path.suffix in _SUFFIXES and not path.is_dir()):
        # The files beside `mine.json` may belong to another tokenizer.
        home = path.parent if path.name in _FILE_NAMES else None
    elif found := next(filter(None, (_file(home, each) for each in _FILE_NAMES)), None):
        path = found
    else:
        raise InputError(f"cannot load the tokenizer {name}: found none of {', '.join(_FILE_NAMES)} there")
    roles: dict[str, Any] = {}
    if is_tiktoken(path):
        definition = from_tiktoken(path, splitting)
    elif splitting:
        raise InputError(f"{name} says itself how it splits text. Only a tiktoken file takes :{splitting}")
    elif path.suffix == ".model":
        definition, roles = from_sentencepiece(path)
    else:
        definition = json.loads(library().Tokenizer.from_file(str(path)).to_str())
    return definition, roles | _config(home, definition)


def _file(home: Path | str | None, name: str) -> Path | None:
    if not isinstance(home, str):
        return home / name if home and (home / name).is_file() else None
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import EntryNotFoundError

    try:
        return Path(hf_hub_download(home, name))
    except EntryNotFoundError:
        return None


def _config(home: Path | str | None, definition: dict[str, Any]) -> dict[str, Any]:
    def read(name: str) -> dict[str, Any]:
        path = _file(home, name)
        return json.loads(path.read_bytes()) if path else {}

    # Older tokenizers, such as GPT-2's, leave the roles to their class in transformers. Their models name them.
    model, special = read("config.json"), {each["id"]: each["content"] for each in definition["added_tokens"]}
    ids = {f"{role}_token": model.get(f"{role}_token_id") for role in ("bos", "eos", "pad")}
    config = {role: special[number] for role, number in ids.items() if isinstance(number, int) and number in special}
    config |= read("special_tokens_map.json") | read("tokenizer_config.json")
    # Older versions of transformers wrote down where the tokenizer lay, and an export would pass that on.
    config = {key: value for key, value in config.items() if not key.endswith(("name_or_path", "_file"))}
    if template := _file(home, "chat_template.jinja"):
        config["chat_template"] = template.read_text("utf-8")
    return config
