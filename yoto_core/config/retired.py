"""Settings that a task once had, and that older folders and their config.toml still hold."""

from collections.abc import Mapping
from typing import Any

from yoto_core.plugins.factory import table_name
from yoto_core.plugins.registry import registry


def retired_settings(task: str, tables: Mapping[str, Any]) -> dict[str, Any]:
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
