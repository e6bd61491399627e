"""A folder's manifest, result, log, model and checkpoints. Each function takes what a file holds, in any format."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from attrs import evolve

from yoto_core.present.result import Result
from yoto_core.results.entries import Status
from yoto_core.results.findings import FORMAT
from yoto_core.results.trials import Trial

Data = dict[str, Any]
Tensor = TypeVar("Tensor", bound=Any)

_WEIGHT_NAMES = {
    r"trunk\.blocks": "backbone.layers",
    "trunk": "backbone",
    "attention_norm": "input_layernorm",
    "mlp_norm": "post_attention_layernorm",
    **{old: f"self_attn.{old[0]}_proj" for old in ("query", "key", "value", "out")},
    **{old: f"mlp.{old}_proj" for old in ("gate", "up", "down")},
}
_TABLE_NAMES = {"unembedding": "lm_head", "places": "place_embedding", "heads": "value_heads"}


def has_checksums(data: Any) -> bool:
    """Format 1 kept none. `data` is what a file that says its format holds, even if that is damaged."""
    return not (isinstance(data, dict) and data.get("format") == 1)


def manifest(data: Data) -> Data:
    if data["format"] == 1:
        data = data | {"trials": data["parts"]}
    if data["kind"] != "run" or data.get("search"):
        return data
    # Before format 3 a run was held only to its number of finals.
    screen, insists = data["trials"][0], data.get("least_finals", 0) > 0
    budget = {"flops": 0, "screen_steps": screen["steps"], "screened": len(screen["tokenizers"]), "insists": insists}
    return data | {"search": budget}


def _status(pruned_at: int | None, reason: str | None) -> Status:
    if pruned_at is None:
        return Status.ACTIVE
    return Status.FAILED if (reason or "").startswith("failed") else Status.PRUNED


def _entry(entry: Data) -> Data:
    return entry | {"status": _status(entry["pruned_at"], entry["reason"])}


def _with_claims(data: Data) -> Data:
    """Before format 4 there was always a recommendation, and whether a verdict was settled went without saying."""
    is_lead = data["verdict"] == "lead" and any(entry.get("alone") for entry in data["ranking"])
    is_settled_tie = data["verdict"] == "tie" and data.get("margin") is not None and not data.get("outlook")
    recommended = data.get("recommended") or (None if data.get("adaptation") else data.get("winner"))
    return data | {"is_settled": is_lead or is_settled_tie, "recommended": recommended}


def result(data: Data, has_model: bool) -> Data:
    """Its verdict stays as it was given. It has no `stages`, which says that no finals stand behind it."""
    if data["format"] < 4:
        data = _with_claims(data)
    if data["format"] > 1:
        return data
    ranking = [_entry(entry) | {"model_folder": "." if has_model else None} for entry in data["ranking"]]
    return data | {"format": FORMAT, "ranking": ranking}


def with_trials(migrated: Result, trials: Sequence[Trial]) -> Result:
    """A job's result of format 1, with what only its manifest said. The first's model is in the job's own folder."""
    model_folders = {
        trial.tokenizers[0]: trial.folder for trial in reversed(trials) if trial.alone and trial.keeps_model
    }
    first, *rest = migrated.ranking
    rest = [evolve(entry, model_folder=model_folders.get(entry.name, entry.model_folder)) for entry in rest]
    return evolve(migrated, ranking=[first, *rest], trials=list(trials))


def event(record: Data) -> Data:
    if record["event"] == "pruned" and "status" not in record:
        return record | {"status": _status(record["step"], record["reason"])}
    return record


def _weight_name(name: str) -> str:
    if "trunk." not in name:
        return re.sub(rf"\b({'|'.join(_TABLE_NAMES)})\b", lambda match: _TABLE_NAMES[match[0]], name, count=1)
    for old, new in _WEIGHT_NAMES.items():
        name = re.sub(rf"\b{old}\b", new, name)
    return name


def model(tensors: Mapping[str, Tensor], header: Data) -> tuple[dict[str, Tensor], Data]:
    if "format" in header:
        return dict(tensors), _with_tags(header)
    names = header["candidates"]
    changes = {
        "model": header["shape"],
        "tables": {},
        "tags": {name: tag for tag, name in enumerate(names, 1)},
        "spellings": [None] * (1 + len(names)) + header["tokens"],
    }
    return {_weight_name(name): tensor for name, tensor in tensors.items()}, _with_tags(header | changes)


def _with_tags(header: Data) -> Data:
    """Before format 3, every candidate's rows started with its tag."""
    return {"tagged": [True] * len(header["tags"]), "narrow": False} | header


def checkpoint(
    tensors: Mapping[str, Tensor], state: Data, spellings: Sequence[str | None], early_problems: int
) -> tuple[dict[str, Tensor], Data]:
    """`spellings` is the vocabulary as it is now, and `early_problems` the size of an early evaluation."""
    if "format" not in state:
        tensors = _with_todays_weights(tensors, spellings)
        state = state | {"entries": list(map(_entry, state["entries"])), "best": None}
    if state["best"] and len(state["best"][1]) != early_problems:
        # In format 3 these could be a probe's scores, which may choose no step.
        state = state | {"best": None}
    # Before format 3, every checkpoint came before its step's evaluation.
    return dict(tensors), {"evaluated_at": None} | state


def _with_todays_weights(tensors: Mapping[str, Tensor], spellings: Sequence[str | None]) -> dict[str, Tensor]:
    """Format 1 named them otherwise, and had all tags before all tokens."""
    new_ids = sorted(range(len(spellings)), key=lambda token_id: spellings[token_id] is not None)
    old_ids = sorted(range(len(spellings)), key=new_ids.__getitem__)
    renamed = {_weight_name(name): tensor for name, tensor in tensors.items()}
    for name, tensor in renamed.items():
        if re.fullmatch(r"(model|average|optimizer\.(mean|square))\.(embedding|lm_head)", name):
            renamed[name] = tensor[old_ids]
    return renamed
