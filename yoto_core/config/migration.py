"""The overrides of a job whose folder, of format 1 or 2, stored none."""

from collections.abc import Mapping
from typing import Any

from yoto_core.config.schema import SECTIONS

# Such a folder holds the value that its machine and model gave these, whoever chose it.
_FROM_THE_MACHINE = ("threads", "train.sync_every")
_FROM_THE_MODEL = (*SECTIONS, "finals", "baseline")


def guessed_overrides(stored: Mapping[str, Any], defaults: Mapping[str, Any]) -> dict[str, Any]:
    """All that it stored, but for the settings that follow the model and stand at their defaults. Keys are dotted."""
    overrides = {}
    for key, value in stored.items():
        at_default = key.partition(".")[0] in _FROM_THE_MODEL and value == defaults.get(key)
        if not at_default and key not in _FROM_THE_MACHINE:
            overrides[key] = value
    return overrides
