"""Finding one candidate's model in a job's folder or in an export."""

from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any, NamedTuple

from attrs import asdict, evolve

from yoto_core.errors import InputError, unknown
from yoto_core.plugins.factory import table_name
from yoto_core.present.words import counted
from yoto_core.results.findings import FORMAT
from yoto_core.store.candidate_names import matching_names, the_candidate
from yoto_core.store.checksums import CARD_NAME, checked, write_checksums
from yoto_core.store.files import read_json, reading, write_json
from yoto_core.store.folder import Folder
from yoto_core.store.local_paths import short_forms, without_local_paths
from yoto_core.store.manifest import refuse_newer_format
from yoto_core.store.outcome import MODEL_NAME


class ModelSource(NamedTuple):
    # What the candidate needs beside its weights. An export keeps it as yoto-model.json.
    card: dict[str, Any]
    model_folder: Path
    # None for an export.
    run: Folder | None

    def mendable(self) -> AbstractContextManager[None]:
        return self.run.mendable() if self.run else nullcontext()


def find_model(path: Path, tokenizer: str | None) -> ModelSource:
    with reading(path):
        is_export = (path / CARD_NAME).exists()
    if not is_export:
        run = Folder(path)
        return ModelSource(*_card_of(run, tokenizer), run)
    card = read_json(checked(path / CARD_NAME))
    refuse_newer_format(path, card["format"])
    name, model = card["name"], card["name"].rpartition("+")[0]
    if tokenizer is not None and name not in short_forms(tokenizer) and not matching_names(tokenizer, [name], model):
        raise unknown("candidate", tokenizer, [name])
    return ModelSource(card, path, None)


def shorten_card_paths(export: Path) -> None:
    """In a saved model, whose candidate may be named by its path on this machine."""
    card = read_json(export / CARD_NAME)
    named = {"name": card["name"], "doubts": card["doubts"]}
    write_json(export / CARD_NAME, card | without_local_paths(named, [card["name"]]))
    write_checksums(export, [MODEL_NAME, CARD_NAME], {})


def _card_of(folder: Folder, tokenizer: str | None) -> tuple[dict[str, Any], Path]:
    """What a candidate needs beside its weights, and the folder that holds those."""
    result = folder.result()
    name = the_candidate(folder, tokenizer) if tokenizer else result.order[0]
    if result[name].score is None:
        raise InputError(f"{name} has no model: it {result[name].reason}")
    if (model_folder := result[name].model_folder) is None:
        raise InputError(
            f"{folder.path} is a {result.kind}, which keeps no model. To train its best: yoto verify {folder.path}"
        )
    doubts = ["this run learned nothing"] if result.winner is None else []
    if (cut := result[name].pruned_at) is not None and not result[name].alone:
        doubts.append(f"{name} was cut at step {cut}, and the model has moved on since")
    if result.has_quick_screen and not result[name].alone:
        doubts.append(
            f"{name} is barely trained: its only model is the quick screen's, which all candidates shared for "
            f"{counted(result.steps, 'step')}. yoto verify with this --tokenizer trains one of its own"
        )
    profile, states = folder.tokenizer_states()
    settings = {table: values for table, values in folder.config.plugins.items() if table == table_name(name)}
    card = {
        "format": FORMAT,
        "name": name,
        "settings": settings,
        # The notes quote the data, and no model needs either field.
        "profile": asdict(evolve(profile, notes=[], common_text={})),
        "state": states[name],
        "doubts": doubts,
    }
    return card, folder.path / model_folder
