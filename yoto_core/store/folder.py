"""A job's folder: filling one, opening one, and keeping a second process out."""

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

import attrs
import tomli_w

from yoto_core.config.loading import from_tables, read_toml
from yoto_core.config.schema import Config
from yoto_core.config.tables import dotted
from yoto_core.errors import Damaged, InputError
from yoto_core.interfaces.profile import Profile
from yoto_core.interfaces.state import State
from yoto_core.migrations import results as migrations
from yoto_core.migrations.problems import stored_profile
from yoto_core.migrations.settings import settings_in_trials, with_later_settings, without_retired
from yoto_core.plugins.factory import PROBES_TABLE, table_name
from yoto_core.present.result import Result
from yoto_core.results.findings import RESULT_NAME
from yoto_core.store.checksums import CHECKSUMS_NAME, check_all
from yoto_core.store.data_files import MovedFiles, keep_rows, with_located_data, with_relative_data
from yoto_core.store.files import file_hash, read_json, reading, write_json, write_whole
from yoto_core.store.manifest import MANIFEST_NAME, Manifest, read_manifest, write_manifest
from yoto_core.store.outcome import read_result
from yoto_core.store.staging import locked

_CONFIG_NAME = "config.toml"
_TOKENIZERS_NAME = "tokenizers.json"
_EXPORT_NAME = "yoto-export.json"
# No result depends on these, so a user may edit them.
_FREE_SETTINGS = {"device", "executor", "observers", "checkpoint.minutes", "train.micro_batch"}


def _say_what_it_is(path: Path) -> None:
    """For a folder with no manifest."""
    if (path / CHECKSUMS_NAME).exists():
        check_all(path)
    if (path / _EXPORT_NAME).exists():
        raise InputError(f"{path} is an export, not a run. Its README.md shows how to use it")


class Folder:
    """Reading one needs no plugin and no torch."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        with reading(self.path):
            if not (self.path / MANIFEST_NAME).exists():
                _say_what_it_is(self.path)
            self.manifest = read_manifest(self.path)
        tables = read_toml(self.path / _CONFIG_NAME)
        self._refuse_if_edited(dotted(tables))
        # As stored: the paths of data files are relative to the folder.
        self.config = from_tables(with_later_settings(tables, self.manifest.format))

    def _refuse_if_edited(self, now: Mapping[str, Any]) -> None:
        manifest = self.manifest
        if manifest.settings is None:
            before = {**now, **settings_in_trials(manifest.trials, now)}
        else:
            before = dotted(manifest.settings)
        # Data files are known by their hashes, wherever they are.
        readers = table_name(str(before.get("task"))), PROBES_TABLE
        files = {f"{table}.{key}" for table in readers for key in manifest.files}
        executors = tuple(f"{settings['executor']}." for settings in (before, now) if settings.get("executor"))
        free = _FREE_SETTINGS | (files & now.keys()) | {key for key in {**before, **now} if key.startswith(executors)}
        kept = "" if manifest.settings is None else f" ({MANIFEST_NAME} has every setting as it was)"
        for key in {**before, **now}:
            if key not in free and before.get(key) != now.get(key):
                raise InputError(
                    f"{self.path / _CONFIG_NAME} has changed since the job was started: {key} was "
                    f"{before.get(key, 'not set')} and is {now.get(key, 'not set')}. Put it back{kept}; for other "
                    "settings, start a new job with --config"
                )

    @staticmethod
    def write(
        folder: Path, path: Path, config: Config, manifest: Manifest, profile: Profile, states: Mapping[str, State]
    ) -> None:
        """Fill `folder`, which will become `path`."""
        keep_rows(config, folder)
        settings = with_relative_data(config, path).to_dict()
        write_whole(folder / _CONFIG_NAME, tomli_w.dumps(settings))
        write_json(folder / _TOKENIZERS_NAME, {"profile": attrs.asdict(profile), "states": states})
        tokenizers_hash = file_hash(folder / _TOKENIZERS_NAME)
        write_manifest(folder, attrs.evolve(manifest, settings=settings, tokenizers_hash=tokenizers_hash))

    def config_for_today(self) -> Config:
        """Without the settings that its task has retired, so that the task can be built from it."""
        return attrs.evolve(self.config, plugins=without_retired(self.config.task, self.config.plugins))

    def config_with_data(self, moved: MovedFiles | None = None) -> Config:
        return with_located_data(self.config_for_today(), self.path, self.manifest.files, moved or {})

    @property
    def finished(self) -> bool:
        return (self.path / RESULT_NAME).exists()

    def result(self) -> Result:
        if not self.finished:
            raise InputError(f"{self.path} is not finished. Continue it: yoto resume {self.path}")
        with self.mendable():
            result = read_result(self.path)
        return result if result.trials else migrations.with_trials(result, self.manifest.trials)

    @contextmanager
    def mendable(self) -> Iterator[None]:
        """Around the reading of files that a job computes."""
        try:
            yield
        except Damaged as error:
            raise Damaged(f"{error}. To compute it again: yoto resume {self.path}") from None

    def tokenizer_states(self) -> tuple[Profile, dict[str, State]]:
        path = self.path / _TOKENIZERS_NAME
        data = read_json(path)
        if self.manifest.tokenizers_hash not in (None, file_hash(path)):
            raise Damaged(f"{path} is damaged: it does not match its hash in {MANIFEST_NAME}")
        try:
            return stored_profile(data["profile"]), {name: data["states"][name] for name in self.config.tokenizers}
        except (KeyError, TypeError):
            raise Damaged(f"{path} is damaged: it does not hold the job's tokenizers") from None

    def check_problem_files(self) -> None:
        for name, expected in self.manifest.problem_files.items():
            if file_hash(self.path / name) != expected:
                raise Damaged(f"{self.path / name} is damaged: it does not match its hash in {MANIFEST_NAME}")

    def locked(self) -> AbstractContextManager[None]:
        return locked(self.path / ".lock", self.path)
