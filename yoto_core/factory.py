"""Building plugins with their settings."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from attrs import evolve

from yoto_core.config import Config
from yoto_core.errors import InputError, YotoError, describe
from yoto_core.hooks import Kind
from yoto_core.registry import registry
from yoto_core.settings import build, fields_of


def table_name(plugin_name: str) -> str:
    """The table that holds a plugin's settings: `hf` for `hf:gpt2`."""
    return plugin_name.partition(":")[0]


def create(kind: Kind, name: str, tables: Mapping[str, Mapping[str, Any]] | None = None) -> Any:
    """An instance of an installed plugin. `tables` holds settings under each plugin's name."""
    installed = registry().find(kind, name)
    assert installed.plugin is not None
    after_prefix = [name.removeprefix(installed.name)] if installed.name.endswith(":") else []
    values = (tables or {}).get(table_name(name), {})
    try:
        return build(installed.factory(), table_name(name), values, *after_prefix, **installed.plugin.arguments)
    except YotoError:
        raise
    except Exception as error:
        raise InputError(f"{kind} {name!r} from {installed.package} is broken: {describe(error)}") from error


def used_plugins(config: Config) -> list[tuple[Kind, str]]:
    used: list[tuple[Kind, str]] = [
        ("task", config.task),
        ("selector", config.selector),
        ("scheduler", config.scheduler),
    ]
    used += [("observer", name) for name in config.observers]
    used += [("tokenizer", name) for name in config.tokenizers]
    return used


def _setting_fields(kind: Kind, name: str) -> dict[str, Any]:
    installed = registry().find(kind, name)
    assert installed.plugin is not None
    fields = list(fields_of(installed.factory()).items())[installed.name.endswith(":") :]
    return {key: field for key, field in fields if key not in installed.plugin.arguments}


def file_settings(config: Config) -> dict[tuple[str, str], Path]:
    """The files that the task reads, by table and setting."""
    table = table_name(config.task)
    values = config.plugins.get(table, {})
    fields = _setting_fields("task", config.task)
    return {(table, key): Path(values[key]) for key in fields if fields[key].metadata.get("path") and values.get(key)}


def with_files(config: Config, paths: Mapping[tuple[str, str], Path | str]) -> Config:
    tables = {name: dict(table) for name, table in config.plugins.items()}
    for (table, key), path in paths.items():
        tables[table][key] = str(path)
    return evolve(config, plugins=tables)


def complete_settings(config: Config, file_folder: Path, overrides: Mapping[str, Any]) -> Config:
    """Check the settings of each plugin in use, spell out its defaults, and drop the tables of the rest."""
    tables: dict[str, dict[str, Any]] = {}
    for kind, name in used_plugins(config):
        instance = create(kind, name, config.plugins)
        values = {key: getattr(instance, key) for key in _setting_fields(kind, name)}
        # TOML cannot say None; leaving such a default out means the same.
        if values := {key: value for key, value in values.items() if value is not None}:
            tables[table_name(name)] = values
    config = evolve(config, plugins=tables)
    from_file = {
        (table, key): file_folder / path
        for (table, key), path in file_settings(config).items()
        if key not in overrides.get(table, {})
    }
    return with_files(config, from_file)
