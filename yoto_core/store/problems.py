"""The problems that a job was started on. Its folder keeps them, so that no change to a reader or a split alters them.

Where it does not, as for a task that generates them, they are loaded again and held to their hash.
"""

import gzip
import json
from pathlib import Path

from attrs import asdict

from yoto_core.config.schema import Config
from yoto_core.data.dataset import fingerprint
from yoto_core.data.evaluation_sets import with_scored_text_apart
from yoto_core.data.study import as_fitted
from yoto_core.errors import InputError, explaining
from yoto_core.interfaces.prober import Probe
from yoto_core.interfaces.profile import Profile
from yoto_core.interfaces.task import Dataset, Groups, Task, as_stored, from_stored
from yoto_core.migrations.problems import why_read_otherwise, with_common_text, with_later_fields
from yoto_core.migrations.settings import retired_settings
from yoto_core.plugins.factory import create
from yoto_core.store.data_files import refuse_changed_data
from yoto_core.store.examples import read_examples, write_examples
from yoto_core.store.files import file_hash, reading, write_whole
from yoto_core.store.folder import Folder

_TRAIN_NAME = "train.arrow"
_REST_NAME = "problems.json.gz"
_PLAIN_FIELDS = (
    "rank_by",
    "notes",
    "documents",
    "summary",
    "left_out",
    "objective",
    "scoring",
    "train_documents",
    "parallel",
    "shortest_copy",
)


def keep_problems(folder: Path, dataset: Dataset) -> dict[str, str]:
    """Gives the hash of each file that it wrote. It writes none unless the task can restore the scoring."""
    if dataset.scoring is None:
        return {}
    rest = {name: getattr(dataset, name) for name in _PLAIN_FIELDS}
    rest |= {name: list(map(as_stored, getattr(dataset, name))) for name in ("validation", "test", "keep")}
    rest["probes"] = list(map(asdict, dataset.probes))
    rest["groups"] = asdict(dataset.groups, recurse=False) if dataset.groups else None
    write_whole(folder / _REST_NAME, gzip.compress(json.dumps(rest).encode(), compresslevel=1, mtime=0))
    write_examples(folder / _TRAIN_NAME, dataset.train)
    return {name: file_hash(folder / name) for name in (_REST_NAME, _TRAIN_NAME)}


def problems_of(folder: Folder, profile: Profile, config: Config | None = None) -> Dataset:
    """As the job's models got them. `config` is the folder's own with its data located, if the caller has it."""
    if folder.manifest.problem_files:
        return _kept(folder)
    return _loaded_again(folder, profile, config or folder.config_with_data())


def _kept(folder: Folder) -> Dataset:
    folder.check_problem_files()
    with reading(folder.path / _REST_NAME):
        rest = with_later_fields(json.loads(gzip.decompress((folder.path / _REST_NAME).read_bytes())))
    config = folder.config_for_today()
    with explaining(InputError, f"task {config.task!r}"):
        metrics, final_answer = create("task", config.task, config.plugins).restore_scoring(rest["scoring"])
    return Dataset(
        train=read_examples(folder.path / _TRAIN_NAME),
        validation=list(map(from_stored, rest["validation"])),
        test=list(map(from_stored, rest["test"])),
        keep=list(map(from_stored, rest["keep"])),
        probes=list(map(Probe.from_stored, rest["probes"])),
        groups=Groups(**rest["groups"]) if rest["groups"] else None,
        metrics=metrics,
        final_answer=final_answer,
        **{name: rest[name] for name in _PLAIN_FIELDS},
    )


def _loaded_again(folder: Folder, profile: Profile, config: Config) -> Dataset:
    manifest = folder.manifest
    # A worker may start long after the job has checked them.
    refuse_changed_data(config, folder.path, manifest.files)
    with explaining(InputError, f"task {config.task!r}"):
        task: Task = create("task", config.task, config.plugins)
        task = task.migrated(manifest.format, retired_settings(config.task, folder.config.plugins))
        dataset = with_scored_text_apart(config, task.load(config.data_seed))
    dataset = as_fitted(with_common_text(dataset, profile.common_text), profile)
    if fingerprint(dataset) != manifest.problems:
        why = why_read_otherwise(manifest.format, manifest.files)
        raise InputError(f"task {config.task!r} no longer gives the problems that {folder.path} was started on{why}")
    return dataset
