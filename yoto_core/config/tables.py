"""Settings as TOML holds them, in tables, and under dotted keys such as `train.steps`."""

from collections.abc import Mapping
from typing import Any

Tables = dict[str, Any]


def merged(*layers: Tables) -> Tables:
    """Later layers win, setting by setting."""
    tables: Tables = {}
    for layer in layers:
        for key, value in layer.items():
            both_tables = isinstance(value, dict) and isinstance(tables.get(key), dict)
            tables[key] = merged(tables[key], value) if both_tables else value
    return tables


def dotted(tables: Tables) -> dict[str, Any]:
    """
    >>> dotted({"seed": 1, "train": {"steps": 5}})
    {'seed': 1, 'train.steps': 5}
    """
    settings = {}
    for name, table in tables.items():
        if isinstance(table, dict):
            settings.update({f"{name}.{key}": value for key, value in table.items()})
        else:
            settings[name] = table
    return settings


def nested(settings: Mapping[str, Any]) -> Tables:
    """The reverse of `dotted`."""
    tables: Tables = {}
    for key, value in settings.items():
        table, dot, name = key.rpartition(".")
        tables = merged(tables, {table: {name: value}} if dot else {key: value})
    return tables


def table_of(tables: Tables, name: str) -> Tables:
    """Empty if it is missing, or is no table: building the Config reports that."""
    table = tables.get(name)
    return table if isinstance(table, dict) else {}


def without(tables: Tables, *keys: str) -> Tables:
    return {key: value for key, value in tables.items() if key not in keys}
