"""An export's tokenizer: the model's own, with the candidate's new tokens and any tag after all the old ids.

Only a swap moves ids.
"""

import json
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

import tokenizers
from attrs import asdict

from yoto_core import TrainedModel, without_local_paths
from yoto_transformers.conventions import TEMPLATE_OPTIONS, Conventions, load_tokenizer, with_fixed_date
from yoto_transformers.framing import ModelFraming, messages_of
from yoto_transformers.tables import Tables

# Training has moved the tag away from the model's own start token, which is often its end token too.
TAG = "<|task|>"
_GENERIC_CLASS = "PreTrainedTokenizerFast"
_DIGITS = "It is 12345678+1000.25678=x"
# Other programs read these before tokenizer.json, and they hold the old vocabulary.
_OTHER_FORMS = ("*.model", "vocab.json", "merges.txt", "added_tokens.json")


class Written(NamedTuple):
    # Of each of the candidate's tokens.
    ids: dict[str, int]
    # The tag's id, or nothing if the model was trained without one.
    tag: list[int]
    # Whether a tokenizer gives the candidate's ids, and whether it still has its class.
    plain: bool
    same_class: bool
    # After a swap, the new id of each old one that was kept. None where no id has moved.
    moved: dict[int, int] | None = None

    def id_for(self, old: int) -> int:
        return old if self.moved is None else self.moved[old]

    @property
    def size(self) -> int:
        return max([*self.ids.values(), *self.tag]) + 1

    def prompt_ids(self, trained: TrainedModel, prompt: str) -> list[int]:
        return [*self.tag, *(self.ids[token] for token in trained.candidate.encode_prompt(prompt))]


def conventions_in(trained: TrainedModel) -> Conventions | None:
    """None for a model of format 1 or 2, which was trained with a tag and on the data's tokens only."""
    framing = trained.candidate.framing
    return framing.conventions if isinstance(framing, ModelFraming) else None


def stop_ids(trained: TrainedModel, tables: Tables) -> list[int]:
    conventions = conventions_in(trained)
    return conventions.stops if conventions else [tables.end_id]


def write_tokenizer(folder: Path, trained: TrainedModel, tables: Tables, texts: Sequence[str]) -> Written:
    """A tokenizer.json holds the format if it can, and if it then loads to give the same ids for `texts`."""
    before = set(folder.iterdir())
    portable, moved = trained.tokenizer.portable(), getattr(trained.tokenizer, "moved", None)
    if portable and portable.tokenizer_json and (moved or tables.id_of.items() <= portable.tokenizer_json[1].items()):
        definition, all_ids = portable.tokenizer_json
        tag = _save(folder, trained, tables, tokenizers.Tokenizer.from_str(json.dumps(definition)), moved)
        if all_ids != tables.id_of:
            _remove_old_vocabulary(folder)
        ids = {token: all_ids[token] for token in trained.candidate.ids}
        for same_class in (True, False):
            if not same_class:
                # A model's own class rebuilds its rule for splitting, whatever the file says.
                path = folder / "tokenizer_config.json"
                write_json(path, json.loads(path.read_bytes()) | {"tokenizer_class": _GENERIC_CLASS})
            loaded, written = load_tokenizer(folder, tables.source), Written(ids, tag, True, same_class, moved)
            if all(_gives(loaded, trained, written, each, all_ids) for each in (*texts, _DIGITS)):
                return written
    # A tokenizer that loads, but splits numbers otherwise than the model learned them, would only mislead.
    for path in sorted(set(folder.rglob("*")) - before, reverse=True):
        if path.is_dir():
            path.rmdir()
        else:
            path.unlink()
    return _write_format(folder, trained, tables)


def _remove_old_vocabulary(folder: Path) -> None:
    for pattern in _OTHER_FORMS:
        for path in folder.glob(pattern):
            path.unlink()
    path = folder / "tokenizer_config.json"
    config = json.loads(path.read_bytes())
    # tokenizer.json lists them too, under their ids of today.
    config.pop("added_tokens_decoder", None)
    write_json(path, config)


def _gives(loaded: Any, trained: TrainedModel, written: Written, prompt: str, all_ids: dict[str, int]) -> bool:
    expected = written._replace(ids=all_ids).prompt_ids(trained, prompt)
    if not trained.chats:
        return loaded(prompt).input_ids == expected
    options = {**TEMPLATE_OPTIONS, "chat_template": with_fixed_date(loaded.get_chat_template())}
    return loaded.apply_chat_template(messages_of(prompt), add_generation_prompt=True, **options).input_ids == expected


def _save(folder: Path, trained: TrainedModel, tables: Tables, backend: Any, moved: dict[int, int] | None) -> list[int]:
    """The original's special tokens and chat template around `backend`. Gives the tag's id, if there is one."""
    original, conventions = load_tokenizer(tables.source.folder, tables.source), conventions_in(trained)
    tag = []
    if trained.candidate.tagged:
        backend.add_special_tokens([TAG])
        tag = [backend.token_to_id(TAG)]
        if conventions and trained.chats:
            original.chat_template = "{{ '" + TAG + "' }}" + conventions.template
    own_opening = conventions.opening if conventions else []
    if opening := tag + [moved[each] if moved else each for each in own_opening]:
        marks = [backend.id_to_token(each) for each in opening]
        backend.post_processor = tokenizers.processors.TemplateProcessing(
            single=[*marks, "$A"], pair=[*marks, "$A", "$B"], special_tokens=list(zip(marks, opening))
        )
    backend.no_padding()
    backend.no_truncation()
    original.save_pretrained(folder)
    backend.save(str(folder / "tokenizer.json"))
    return tag


def _write_format(folder: Path, trained: TrainedModel, tables: Tables) -> Written:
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
    return Written(ids, tag, False, True)


def write_json(path: Path, data: Any) -> None:
    path.write_text(json.dumps(data, indent=1) + "\n", "utf-8")
