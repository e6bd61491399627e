"""The settings of older folders, and of a config.toml that is taken from one."""

from collections.abc import Mapping, Sequence
from typing import Any

from yoto_core.plugins.factory import table_name
from yoto_core.plugins.registry import registry
from yoto_core.results.trials import Trial

# What format 1 did, in the settings that came later.
_OF_FORMAT_1 = {"finals": 0, "model": {"shared_tokens": True}, "eval": {"early_size": 0, "keep_best": False}}
# A folder of format 1 or 2 holds the value that its machine and model gave these, whoever chose it.
_FROM_THE_MACHINE = ("threads", "train.sync_every")
_FROM_THE_MODEL = ("model", "train", "eval", "verdict", "checkpoint", "finals", "baseline")


def with_later_settings(tables: dict[str, Any], format: int) -> dict[str, Any]:
    if format > 1:
        return tables
    added = {
        key: default | tables.get(key, {}) if isinstance(default, dict) else default
        for key, default in _OF_FORMAT_1.items()
    }
    return tables | added


def settings_in_trials(trials: Sequence[Trial], stored: Mapping[str, Any]) -> dict[str, Any]:
    """The few that a folder of format 1, which kept no copy of its settings, can be held to. Keys are dotted."""
    seeds = {trial.seed for trial in trials}
    names = list(dict.fromkeys(name for trial in trials for name in trial.tokenizers))
    length = {"train.alone_steps" if trials[0].alone else "train.steps": trials[0].steps}
    stretched = trials[0].alone and stored.get("train.equal") == "flops"
    return {"tokenizers": names, "seed": min(seeds), "seeds": len(seeds)} | ({} if stretched else length)


def guessed_overrides(stored: Mapping[str, Any], defaults: Mapping[str, Any]) -> dict[str, Any]:
    """What the user set, which formats 1 and 2 did not record. Keys are dotted.

    It is all that they stored, but for the settings that follow the model and stand at their defaults.
    """
    overrides = {}
    for key, value in stored.items():
        at_default = key.partition(".")[0] in _FROM_THE_MODEL and value == defaults.get(key)
        if not at_default and key not in _FROM_THE_MACHINE:
            overrides[key] = value
    return overrides


def retired_settings(task: str, tables: Mapping[str, Any]) -> dict[str, Any]:
    """Those that the task once had, and that these tables still hold."""
    table = tables.get(table_name(task))
    if not isinstance(table, dict):
        return {}
    names = getattr(registry().find("task", task).factory(), "retired_settings", ())
    return {name: table[name] for name in names if name in table}


def without_retired(task: str, tables: Mapping[str, Any]) -> dict[str, Any]:
    retired, name = retired_settings(task, tables), table_name(task)
    if not retired:
        return dict(tables)
    return {**tables, name: {key: value for key, value in tables[name].items() if key not in retired}}
