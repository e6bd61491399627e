"""run.json: what a job is to train, on which data, with which plugins and settings. It never changes."""

import hashlib
import json
from pathlib import Path
from typing import Any

import cattrs
from attrs import Factory, frozen

from yoto_core.errors import Damaged, InputError
from yoto_core.migrations import results as migrations
from yoto_core.results.findings import FORMAT, JobKind
from yoto_core.results.trials import Flops, Trial
from yoto_core.store.files import read_json, write_json

MANIFEST_NAME = "run.json"


@frozen
class Origin:
    """The run that a verification checks."""

    winner: str | None
    flops: Flops
    # Those on which it, or a job that it verifies, trained a model alone.
    seeds: list[int] = Factory(list)


@frozen(kw_only=True)
class Manifest:
    format: int = FORMAT
    kind: JobKind
    # The first trials. The job's rule names the rest from their results.
    trials: list[Trial]
    # "kind name": "package version".
    plugins: dict[str, str]
    # A hash of the problems as the task gave them, and of each file that it read, by its setting.
    problems: str
    files: dict[str, str] = Factory(dict)
    # The hash of each file in which the folder keeps its problems. Formats 1 and 2 have none.
    problem_files: dict[str, str] = Factory(dict)
    origin: Origin | None = None
    # What config.toml said, and the hash of tokenizers.json. Format 1 has neither.
    settings: dict[str, Any] | None = None
    tokenizers_hash: str | None = None
    # What the user set, from which later jobs resolve their settings. Formats 1 and 2 have none.
    overrides: dict[str, Any] | None = None
    # What the run's search was fixed to at its start, such as its budget in FLOPs.
    search: dict[str, Any] = Factory(dict)


def refuse_newer_format(path: Path, found: int) -> None:
    if found > FORMAT:
        raise InputError(f"{path} has folder format {found}, and this yoto reads up to {FORMAT}. Upgrade yoto")


def _checksum(data: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(data, sort_keys=True).encode()).hexdigest()


def write_manifest(folder: Path, manifest: Manifest) -> None:
    data = cattrs.unstructure(manifest)
    write_json(folder / MANIFEST_NAME, data | {"checksum": _checksum(data)})


def read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST_NAME
    if not path.is_file():
        problem = f"has no {MANIFEST_NAME}, so it is not a yoto folder" if folder.exists() else "does not exist"
        raise InputError(f"{folder} {problem}")
    data = read_json(path)
    try:
        refuse_newer_format(folder, data["format"])
        if migrations.has_checksums(data) and data.pop("checksum") != _checksum(data):
            raise Damaged(f"{path} is damaged: it does not match its checksum")
        return cattrs.structure(migrations.manifest(data), Manifest)
    except (cattrs.BaseValidationError, KeyError, TypeError):
        raise Damaged(f"{path} is damaged: it does not describe a yoto job") from None
