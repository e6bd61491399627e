"""What took long to work out from large data, and can be worked out again."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

CACHE_VARIABLE = "YOTO_CACHE"


def cache_root() -> Path:
    home = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(os.environ.get(CACHE_VARIABLE) or Path(home) / "yoto").absolute()


def cache_file(kind: str, key: str) -> Path:
    """Where the entry `key` is cached, if it is. Deleting it may cost time, and must never change a result."""
    # The folder may hold the user's files too. No other name has a checksum of itself, not even that of a copy.
    checksum = hashlib.sha256(os.fsencode(f"{kind}/{key}")).hexdigest()[:16]
    return cache_root() / kind / f"yoto-{checksum}-{key}"


def _is_entry(kind: str, path: Path) -> bool:
    key = path.name.split("-", 2)[-1]
    return path == cache_file(kind, key) and path.is_file() and not path.is_symlink()


def make_cache_room(kind: str, keep: int) -> Path:
    """Make the folder of one kind of entry, for this user alone, and delete all but its `keep` latest entries.

    Only files that `cache_file` named are entries. Any other is left alone.
    """
    folder = cache_root() / kind
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    entries = [path for path in folder.iterdir() if _is_entry(kind, path)]
    # Another process may be doing the same.
    with suppress(FileNotFoundError):
        entries.sort(key=lambda path: path.stat().st_mtime, reverse=True)
        for stale in entries[keep:]:
            stale.unlink()
    return folder
