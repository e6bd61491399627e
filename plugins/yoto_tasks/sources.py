"""The settings that say where a task's files are and how their rows are grouped."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from attrs import define

from yoto_core import InputError, Task, find_files, parse_weights, setting
from yoto_core.reading import DataFile
from yoto_tasks.groups import source_names

# Held-out rows are read first, so that one which is also in the training data leaves that.
SPLITS = {"test": "test_data", "validation": "val_data", "train": "data"}
# What `save_to_disk` and dataset cards put beside the shards.
_BESIDE_SHARDS = {"dataset_info.json", "dataset_infos.json", "dataset_dict.json", "state.json"}


class TooLittleData(InputError):
    """The data was read, but cannot be split. An inspection still shows it."""


class DataPath(NamedTuple):
    """One path of `data`, `val_data` or `test_data`."""

    split: str
    path: str
    # Empty unless several paths make groups.
    group: str

    @property
    def is_one_file(self) -> bool:
        return Path(self.path).is_file()

    def files(self, format: str) -> tuple[dict[str, DataFile], list[str]]:
        """By their names within the path; and the names of those that only describe the data."""
        files = {name: DataFile(path, format) for name, path in find_files(self.path).items()}
        sharded = any(file.suffix in (".arrow", ".parquet") for file in files.values())
        about = [name for name, file in files.items() if sharded and file.path.name in _BESIDE_SHARDS]
        return {name: file for name, file in files.items() if name not in about}, about


def group_by_place(field: str, name: str) -> str | None:
    """`--group file` and `--group folder` group by where a row is, if it has no field of that name."""
    return {"file": name, "folder": name.partition("/")[0] if "/" in name else "."}.get(field.lower())


@define
class FileTask(Task):
    # Each is a path or a list of paths.
    data: Any = setting("", "a file, a folder or a glob; several are groups", path=True)
    val_data: Any = setting("", "your own validation split", path=True)
    test_data: Any = setting("", "your own test split", path=True)
    rows_key: str = setting("", "in a JSON file with several lists, the key of the rows")
    group: str = setting("", "the field whose values are scored apart; or file, or folder")
    weights: Any = setting("", "each group's share of training and of the score, as in en=2,de=1")

    retired_settings: ClassVar[tuple[str, ...]] = ("revision",)

    def __attrs_post_init__(self) -> None:
        self.shares()

    def paths(self, key: str) -> list[str]:
        given = getattr(self, key)
        paths = given if isinstance(given, list | tuple) else [given]
        if not all(isinstance(path, str | os.PathLike) for path in paths):
            raise ValueError(f"{key} must be a path or a list of paths")
        return [os.fspath(path) for path in paths if path]

    def shares(self) -> dict[str, float]:
        data = self.paths("data")
        return parse_weights(self.weights, source_names(data) if data and self.weights and not self.group else [])

    def group_order(self, found: Iterable[str]) -> list[str]:
        """Files stay in their order, and a field's values are sorted, so that the order of the rows changes nothing."""
        sources = sorted(self.sources(), key=lambda source: source.split != "train")
        return sorted(set(found)) if self.group else list(dict.fromkeys(source.group for source in sources))

    def sources(self) -> list[DataPath]:
        """As many held-out paths as training paths belong to the same groups, in order. Others make their own."""
        paths = {split: self.paths(key) for split, key in SPLITS.items()}
        if not paths["train"]:
            raise InputError("there is no training data: give --data PATH")
        if self.group or max(map(len, paths.values())) == 1:
            return [DataPath(split, path, "") for split, given in paths.items() for path in given]
        return [
            DataPath(split, path, name)
            for split, given in paths.items()
            if given
            for path, name in zip(given, source_names(paths["train"] if len(given) == len(paths["train"]) else given))
        ]
