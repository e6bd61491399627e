"""A tokenizer from the Hub, a folder or a file, with what its makers say of its special tokens."""

import json
from functools import lru_cache
from pathlib import Path
from typing import Any

from yoto_core import InputError
from yoto_hf.foreign import from_tiktoken, is_tiktoken
from yoto_hf.sentencepiece_models import from_sentencepiece
from yoto_hf.splitting import PATTERNS
from yoto_hf.wrapped import library

_FILE_NAMES = ("tokenizer.json", "tokenizer.model", "spiece.model", "sentencepiece.bpe.model")
_SUFFIXES = (".json", ".model", ".tiktoken")


class _Home:
    """The folder, or the repository on the Hub, that holds a tokenizer's files.

    Offline, the Hub's cache cannot tell a file that the repository lacks from one that was never fetched. Either is
    taken as missing, and `unreachable` says that it happened.
    """

    def __init__(self, place: Path | str | None, revision: str = "") -> None:
        self._place, self._revision = place, revision
        self.unreachable = False

    def file(self, name: str) -> Path | None:
        if self._place is None:
            return None
        if isinstance(self._place, Path):
            path = self._place / name
            return path if path.is_file() else None
        from huggingface_hub import hf_hub_download
        from huggingface_hub.errors import EntryNotFoundError, LocalEntryNotFoundError

        try:
            return Path(hf_hub_download(self._place, name, revision=self._revision or None))
        except EntryNotFoundError as error:
            self.unreachable |= isinstance(error, LocalEntryNotFoundError)
            return None


def fetch(source: str, revision: str = "") -> tuple[dict[str, Any], dict[str, Any]]:
    """Its tokenizer.json and its tokenizer_config.json. `revision` is one on the Hub; empty is the latest."""
    library()
    name, _, splitting = source.rpartition(":")
    if not name or splitting not in PATTERNS:
        name, splitting = source, ""
    try:
        return _fetch(name, splitting, revision)
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"cannot load the tokenizer {name}: {' '.join(str(error).split())[:300]}") from error


def _locate(name: str, revision: str) -> tuple[Path, _Home]:
    path = Path(name).expanduser()
    if path.is_file() or (path.suffix in _SUFFIXES and not path.is_dir()):
        # The files beside `mine.json` may belong to another tokenizer.
        return path, _Home(path.parent if path.name in _FILE_NAMES else None)
    home = _Home(path if path.is_dir() else name, revision)
    for file_name in _FILE_NAMES:
        if found := home.file(file_name):
            return found, home
    if home.unreachable:
        raise InputError(
            f"cannot fetch the tokenizer {name}: the hub cannot be reached, or HF_HUB_OFFLINE is set, and the "
            "tokenizer is not in its cache"
        )
    raise InputError(f"cannot load the tokenizer {name}: found none of {', '.join(_FILE_NAMES)} there")


def _fetch(name: str, splitting: str, revision: str) -> tuple[dict[str, Any], dict[str, Any]]:
    path, home = _locate(name, revision)
    roles: dict[str, Any] = {}
    if is_tiktoken(path):
        definition = from_tiktoken(path, splitting)
    elif splitting:
        raise InputError(f"{name} says itself how it splits text. Only a tiktoken file takes :{splitting}")
    elif path.suffix == ".model":
        definition, roles = from_sentencepiece(path)
    else:
        definition = json.loads(_in_todays_form(path.read_bytes()))
    return definition, roles | _config(home, definition)


@lru_cache(maxsize=1)
def _in_todays_form(content: bytes) -> str:
    """A job reads the same file once for each format."""
    return library().Tokenizer.from_buffer(content).to_str()


def _config(home: _Home, definition: dict[str, Any]) -> dict[str, Any]:
    def read(name: str) -> dict[str, Any]:
        path = home.file(name)
        return json.loads(path.read_bytes()) if path else {}

    # Older tokenizers, such as GPT-2's, leave the roles to their class in transformers. Their models name them.
    model, special = read("config.json"), {each["id"]: each["content"] for each in definition["added_tokens"]}
    ids = {f"{role}_token": model.get(f"{role}_token_id") for role in ("bos", "eos", "pad")}
    config = {role: special[number] for role, number in ids.items() if isinstance(number, int) and number in special}
    config |= read("special_tokens_map.json") | read("tokenizer_config.json")
    # Older versions of transformers wrote down where the tokenizer lay, and an export would pass that on.
    config = {key: value for key, value in config.items() if not key.endswith(("name_or_path", "_file"))}
    if template := home.file("chat_template.jinja"):
        config["chat_template"] = template.read_text("utf-8")
    return config
