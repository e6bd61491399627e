"""checksums.json: the SHA-256 of each file that a finished folder holds, so that damage is seen on reading."""

import hashlib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from yoto_core.errors import Damaged
from yoto_core.migrations import results as migrations
from yoto_core.results.findings import RESULT_NAME
from yoto_core.store.files import file_hash, read_json, set_aside, write_json, write_whole, writing

CHECKSUMS_NAME = "checksums.json"
CARD_NAME = "yoto-model.json"
# The same, for the files that are made from a finished folder and never read, such as its report.
_DERIVED_NAME = ".yoto-derived.json"
# The files that say a folder's format: that of a trial or a job, of an export, and of a comparison.
_WITH_FORMAT = (RESULT_NAME, CARD_NAME, "comparison.json")


def write_checksums(folder: Path, written: Iterable[str], coming: Mapping[str, bytes]) -> None:
    """Of the files that are there, and of those that will mark the folder as finished."""
    hashes = {name: file_hash(folder / name) for name in written}
    write_json(
        folder / CHECKSUMS_NAME, hashes | {name: hashlib.sha256(data).hexdigest() for name, data in coming.items()}
    )


def _checksums(folder: Path) -> dict[str, str] | None:
    """None for a folder whose format has none."""
    if not (folder / CHECKSUMS_NAME).exists():
        stated = [read_json(folder / name) for name in _WITH_FORMAT if (folder / name).exists()]
        if not any(map(migrations.has_checksums, stated)):
            return None
    hashes = read_json(folder / CHECKSUMS_NAME)
    if not isinstance(hashes, dict) or not hashes:
        raise Damaged(f"{folder / CHECKSUMS_NAME} is damaged: it lists no files")
    return hashes


def checked(path: Path) -> Path:
    """Raises Damaged unless the file is as it was written."""
    hashes = _checksums(path.parent)
    if not path.is_file() or not path.stat().st_size:
        raise Damaged(f"{path} is {'empty' if path.exists() else 'missing'}")
    if hashes is not None and hashes.get(path.name) != file_hash(path):
        raise Damaged(f"{path} is damaged: it does not match {CHECKSUMS_NAME}")
    return path


def listed(folder: Path) -> list[str]:
    """The files that the folder was finished with. Empty if its format has no checksums."""
    return list(_checksums(folder) or ())


def check_all(folder: Path) -> None:
    """Raises Damaged for the first listed file that is not as it was written."""
    for name in listed(folder):
        checked(folder / name)


def _hashes_in(path: Path) -> dict[str, str]:
    """Empty if the list is missing or damaged."""
    with suppress(Damaged):
        if isinstance(hashes := read_json(path), dict):
            return hashes
    return {}


def discard(folder: Path, names: Iterable[str]) -> list[Path]:
    """Take a finished folder's files away, to compute them again.

    One that is not as it was written may be the user's work, so it is set aside. Gives the new paths of those.
    """
    hashes, kept = _hashes_in(folder / CHECKSUMS_NAME), []
    for name in names:
        path = folder / name
        if not path.exists():
            continue
        is_as_written = bool(hashes) if name == CHECKSUMS_NAME else hashes.get(name) == file_hash(path)
        if is_as_written:
            with writing(path):
                path.unlink()
        else:
            kept.append(set_aside(path))
    return kept


def write_derived(folder: Path, files: Mapping[str, bytes]) -> list[Path]:
    """Write files such as the report, by their names within `folder`.

    One that is there already, and not as yoto last wrote it, is set aside. Gives the new paths of those.
    """
    hashes, kept = _hashes_in(folder / _DERIVED_NAME), []
    for name, data in files.items():
        path, new_hash = folder / name, hashlib.sha256(data).hexdigest()
        if path.exists() and file_hash(path) not in (hashes.get(name), new_hash):
            kept.append(set_aside(path))
        write_whole(path, data)
        hashes[name] = new_hash
    write_json(folder / _DERIVED_NAME, hashes)
    return kept
