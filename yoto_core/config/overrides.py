"""What the user set: the form in which a job stores it, and what a later job takes over."""

import re
from collections.abc import Mapping
from typing import Any

from attrs import evolve

from yoto_core.config.plugin_settings import file_settings
from yoto_core.config.schema import Config
from yoto_core.config.tables import Tables, dotted, nested

# Alone, or in a name such as `hf:/models/mine`.
_ABSOLUTE_PATH = re.compile(r"(^|[:=+,!])\s*/")
# The settings and tables that defaults depend on.
_DECIDE_DEFAULTS = ("preset", "task", "model", "backbone", "target")


def with_overrides(config: Config, overrides: Mapping[str, Any]) -> Config:
    """Records those that the job uses. Data and absolute paths become None, which stands for the job's own value."""
    used = dotted(config.to_dict())
    data = {f"{table}.{key}" for table, key in file_settings(config)}
    recorded = {}
    for key, value in overrides.items():
        if key in used:
            recorded[key] = None if key in data or _has_absolute_path(value) else value
    return evolve(config, overrides=recorded)


def _has_absolute_path(value: Any) -> bool:
    if isinstance(value, dict):
        return _has_absolute_path([*value, *value.values()])
    if isinstance(value, list | tuple):
        return any(map(_has_absolute_path, value))
    return isinstance(value, str) and bool(_ABSOLUTE_PATH.search(value))


def as_tables(overrides: Mapping[str, Any], stored: Tables) -> Tables:
    """A job's overrides, with its `stored` settings in the place of None."""
    values = dotted(stored)
    kept = {key: value for key, value in overrides.items() if key in values}
    return nested({key: values[key] if value is None else value for key, value in kept.items()})


def changes_defaults(given: Tables, stored: Tables) -> bool:
    """Whether `given` names another preset, task, model or target, so that what a job resolved no longer holds."""
    before = dotted(stored)
    deciding = dotted({name: table for name, table in given.items() if name in _DECIDE_DEFAULTS})
    return any(value != before.get(key) for key, value in deciding.items())


def basis_of(stored: Tables) -> Tables:
    """A job's preset, task and backbone, which hold until another is named, whoever chose them."""
    keys = ("preset", "task", "model.backbone")
    return nested({key: value for key, value in dotted(stored).items() if key in keys or key.startswith("backbone.")})
