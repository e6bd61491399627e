"""An export's tokenizer: the model's own files, with the candidate's new tokens after all the old ids.

Only a swap moves ids.
"""

import json
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

import tokenizers
from attrs import asdict

from yoto_core import ExportCheck, InputError, StandardExporter, TrainedModel, without_local_paths
from yoto_transformers.configs import read_config, write_json
from yoto_transformers.conventions import Conventions, load_tokenizer, original_tokenizer
from yoto_transformers.framing import ModelFraming, messages_of
from yoto_transformers.loading import trusts
from yoto_transformers.source import ModelFiles
from yoto_transformers.tables import TokenTables

_CONFIG = "tokenizer_config.json"
# The name that transformers 4 and 5 both know.
_GENERIC_CLASS = "PreTrainedTokenizerFast"
_DIGITS = "It is 12345678+1000.25678=x"
_STEPS = ("normalizer", "pre_tokenizer", "decoder")
# They hold the old vocabulary, and some programs read them before tokenizer.json.
_OTHER_FORMS = ("*.model", "*.tiktoken", "*.vocab", "vocab.*", "merges.txt", "added_tokens.json")


class WrittenTokenizer(NamedTuple):
    # Of each of the candidate's tokens.
    ids: dict[str, int]
    # The id of the tag that the model read before each row, if it did. That is a row of the model, and no token.
    tag: list[int]
    # After a swap, the new id of each old one, or None if its token is gone. Empty where no id has moved.
    moved: Mapping[int, int | None] = {}
    # As it loads from the export. None where format.py stands in for it.
    tokenizer: Any = None
    # The ids of the special tokens that the user has added.
    added: range = range(0)

    def prompt_ids(self, trained: TrainedModel, prompt: str) -> list[int]:
        return [*self.tag, *(self.ids[token] for token in trained.candidate.encode_prompt(prompt))]


def conventions_in(trained: TrainedModel) -> Conventions | None:
    """None for a model of format 1 or 2, which was trained with a tag and on the data's tokens only."""
    framing = trained.candidate.framing
    return framing.conventions if isinstance(framing, ModelFraming) else None


def stop_ids(trained: TrainedModel, tables: TokenTables) -> list[int]:
    conventions = conventions_in(trained)
    return conventions.stops if conventions else [tables.end_id]


def write_tokenizer(
    folder: Path, trained: TrainedModel, tables: TokenTables, prompts: list[str], options: StandardExporter
) -> WrittenTokenizer:
    """The first of `_attempts` that loads with the model's old ids and splits text as in training."""
    portable, source = trained.tokenizer.portable(), tables.source
    assert portable and portable.tokenizer_json
    definition, all_ids = portable.tokenizer_json
    kept = getattr(trained.tokenizer, "moved", None)
    moved = {old: kept.get(old) for old in tables.id_of.values()} if kept else {}
    original = original_tokenizer(source)
    definition, changes = _with_special_tokens(definition, original, options)
    if "chat_template" in changes and trained.chats and trained.is_trained:
        raise InputError("this model was trained through its own chat template, so --chat-template cannot replace it")
    is_unchanged = trained.name == f"hf:{source.name}" and all_ids.items() <= tables.id_of.items() and not changes
    for _ in _attempts(folder, source, definition, changes, is_unchanged=is_unchanged):
        loaded = load_tokenizer(folder, source)
        fault = _loss(loaded, original, moved, changes) or _other_split(loaded, trained, all_ids, prompts)
        if not fault:
            options.check_chat_template(loaded)
            ids = {token: all_ids[token] for token in trained.candidate.ids}
            size = max(loaded.get_vocab().values()) + 1
            tag = [size] if trained.candidate.tagged else []
            return WrittenTokenizer(ids, tag, moved, loaded, added=range(max(all_ids.values()) + 1, size))
    raise ExportCheck.failure(fault)


def _with_special_tokens(
    definition: dict[str, Any], original: Any, options: StandardExporter
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The tokenizer.json with the user's tokens after all others, and what they change in its config."""
    if not (options.named_tokens or options.total_size or options.chat_template):
        return definition, {}
    backend = tokenizers.Tokenizer.from_str(json.dumps(definition))
    options.check_tokens(backend.get_vocab(), json.loads(original.backend_tokenizer.to_str()))
    backend.add_special_tokens([token for token in options.named_tokens if backend.token_to_id(token) is None])
    backend.add_special_tokens(options.reserved_tokens(backend.get_vocab()))
    extra = [*map(str, original.extra_special_tokens), *options.special_tokens]
    changes: dict[str, Any] = {**options.roles, "additional_special_tokens": list(dict.fromkeys(extra))}
    if template := options.read_chat_template(backend.get_vocab()):
        changes["chat_template"] = template
    return json.loads(backend.to_str()), changes


def _attempts(
    folder: Path, source: ModelFiles, definition: dict[str, Any], changes: dict[str, Any], *, is_unchanged: bool
) -> Iterator[None]:
    """Writes the tokenizer three ways in turn, each further from the original's files."""
    for path in [*source.tokenizer_files(), *(source.folder.glob("*.py") if trusts(source) else ())]:
        copy = folder / path.relative_to(source.folder)
        copy.parent.mkdir(exist_ok=True)
        shutil.copyfile(path, copy)
    config = _for_both_versions(read_config(folder / _CONFIG)) | changes
    if "chat_template" in changes:
        # These would win over the config's.
        shutil.rmtree(folder / "additional_chat_templates", ignore_errors=True)
        _remove(folder, ["chat_template.*"])
    if changes and (older := folder / "special_tokens_map.json").exists():
        write_json(older, read_config(older) | {key: changes[key] for key in changes.keys() - {"chat_template"}})
    write_json(folder / _CONFIG, config)
    if is_unchanged:
        yield

    original, had_merges = original_tokenizer(source), (folder / "merges.txt").exists()
    file_steps = _steps_in_file(folder, original, definition)
    _remove(folder, _OTHER_FORMS)
    backend = tokenizers.Tokenizer.from_str(json.dumps(definition))
    if not definition["post_processor"] and hasattr(original, "backend_tokenizer"):
        backend.post_processor = _renumbered_post_processor(original.backend_tokenizer, backend.token_to_id)
    with_file_steps = json.loads(backend.to_str()) | file_steps
    tokenizers.Tokenizer.from_str(json.dumps(with_file_steps)).save(str(folder / "tokenizer.json"))
    if had_merges:
        backend.model.save(str(folder))
    config["added_tokens_decoder"] = {
        token["id"]: {key: value for key, value in token.items() if key != "id"} for token in definition["added_tokens"]
    }
    if '"ByteLevel"' not in json.dumps(definition["pre_tokenizer"]):
        # With this setting, transformers 4 builds the tokenizer anew from tokenizer.model.
        config.pop("add_prefix_space", None)
    write_json(folder / _CONFIG, config)
    yield

    # A model's own class rebuilds its rule for splitting, whatever the file says. It also has default special tokens.
    _remove(folder, _OTHER_FORMS)
    backend.save(str(folder / "tokenizer.json"))
    config.pop("auto_map", None)
    generic = {"tokenizer_class": _GENERIC_CLASS, "model_input_names": original.model_input_names}
    write_json(folder / _CONFIG, config | original.special_tokens_map | changes | generic)
    yield


def _steps_in_file(folder: Path, original: Any, definition: dict[str, Any]) -> dict[str, Any]:
    """How the original's tokenizer.json prepares text, unless the candidate has changed that.

    A class of transformers 5 may drop a step as it loads, such as SmolLM2's for digits. Other clients follow the file.
    """
    if not ((folder / "tokenizer.json").exists() and hasattr(original, "backend_tokenizer")):
        return {}
    in_file, as_loaded = (
        json.loads((folder / "tokenizer.json").read_bytes()),
        json.loads(original.backend_tokenizer.to_str()),
    )
    is_changed = any(definition[step] != as_loaded[step] for step in _STEPS)
    return {} if is_changed else {step: in_file.get(step) for step in _STEPS}


def _for_both_versions(config: dict[str, Any]) -> dict[str, Any]:
    """transformers 4 fails on two things that version 5 saves."""
    if isinstance(config.get("extra_special_tokens"), list) and (extra := config.pop("extra_special_tokens")):
        config["additional_special_tokens"] = extra
    if config.get("tokenizer_class") == "TokenizersBackend":
        config["tokenizer_class"] = _GENERIC_CLASS
    return config


def _remove(folder: Path, patterns: Iterable[str]) -> None:
    for pattern in patterns:
        for path in folder.glob(pattern):
            path.unlink()


def _renumbered_post_processor(original: Any, id_of: Callable[[str], int | None]) -> Any:
    """A swap leaves it out, since it holds the ids of the tokens that it puts around a text."""

    def renumbered(part: dict[str, Any]) -> dict[str, Any]:
        if "ids" in part and "tokens" in part:
            return part | {"ids": list(map(id_of, part["tokens"]))}
        return part | {role: [part[role][0], id_of(part[role][0])] for role in ("cls", "sep") if role in part}

    holder = tokenizers.Tokenizer(tokenizers.models.BPE())
    holder.post_processor = original.post_processor
    return tokenizers.Tokenizer.from_str(json.dumps(json.loads(holder.to_str(), object_hook=renumbered))).post_processor


def _loss(loaded: Any, original: Any, moved: Mapping[int, int | None], changes: Mapping[str, Any]) -> str:
    """What `loaded` has lost of the original. Empty if nothing."""
    old_ids, new_ids = original.get_vocab(), loaded.get_vocab()
    if moved:
        kept = {*original.get_added_vocab(), *(token for token, old in old_ids.items() if moved.get(old) is not None)}
        old_ids = {token: moved.get(old_ids[token]) for token in kept}
    for token, number in old_ids.items():
        if number is None or new_ids.get(token) != number:
            return f"give the model's token {token!r} the id {new_ids.get(token)}, not {number}"
    for part in {*original.special_tokens_map, *loaded.special_tokens_map, "chat_template"}:
        if getattr(loaded, part, None) != changes.get(part, getattr(original, part, None)):
            return f"change the tokenizer's {part}"
    return ""


def _other_split(loaded: Any, trained: TrainedModel, ids: Mapping[str, int], prompts: list[str]) -> str:
    """Where `loaded` gives other ids than training had. Empty if nowhere."""
    conventions = conventions_in(trained)
    for prompt in [*prompts, _DIGITS]:
        expected = [ids[token] for token in trained.candidate.encode_prompt(prompt)]
        if conventions and trained.chats:
            found = loaded(conventions.before_answer(messages_of(prompt)), add_special_tokens=False).input_ids
        else:
            found = loaded(prompt, add_special_tokens=bool(conventions), split_special_tokens=True).input_ids
            if conventions:
                found = found[: len(found) - closing_tokens(loaded, conventions)]
        if found != expected:
            return f"tokenize {prompt!r} as {found}, where yoto gives {expected}"
    return ""


def closing_tokens(tokenizer: Any, conventions: Conventions) -> int:
    """How many tokens it puts after a text. A prompt had none in training."""
    return tokenizer.num_special_tokens_to_add() - len(conventions.opening)


def write_format(folder: Path, trained: TrainedModel, tables: TokenTables) -> WrittenTokenizer:
    """With no tokenizer: one that loads, but splits numbers otherwise than the model learned them, would mislead."""
    candidate, conventions = trained.candidate, conventions_in(trained)
    first_new = max(tables.id_of.values()) + 1
    new = [token for token in candidate.ids if token not in tables.id_of]
    known = tables.id_of | {token: first_new + at for at, token in enumerate(new)}
    ids = {token: known[token] for token in candidate.ids}
    tag = [first_new + len(new)] if candidate.tagged else []
    facts = {
        "name": without_local_paths(trained.name, [trained.name]),
        "settings": trained.settings,
        "profile": asdict(trained.profile),
        "state": trained.tokenizer.state(),
        "conventions": conventions and asdict(conventions),
        "has_answers": candidate.ends,
        "ids": ids,
        "tag": tag,
        "stops": stop_ids(trained, tables),
    }
    write_json(folder / "format.json", facts)
    (folder / "format.py").write_bytes((files("yoto_transformers") / "templates" / "format.py.txt").read_bytes())
    return WrittenTokenizer(ids, tag)
