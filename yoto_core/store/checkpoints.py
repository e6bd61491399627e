"""A checkpoint is one safetensors file with its JSON state in the header and its own hash in its name."""

import re
import shutil
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from torch import Tensor

from yoto_core.store.files import file_hash, scratch_folder, sync_folder, writing
from yoto_core.store.log import Log
from yoto_core.store.tensors import read_state, write_tensors

KEPT_CHECKPOINTS = 2
_HASH_DIGITS = 16
# Any other file in the folder is the user's, such as a copy of a checkpoint.
_OWN_STEM = re.compile(rf"step-[0-9]{{10,}}-[0-9a-f]{{{_HASH_DIGITS}}}")
_UNNAMED = ".yoto-next"


def _agrees(state: Mapping[str, Any], log: Log) -> bool:
    found = log.hash_of_first(state["logged"])
    # Format 1 kept no hash.
    return state["logged"] <= log.size and state.get("log_hash", found) == found


class Checkpoints:
    def __init__(self, folder: Path) -> None:
        self._folder = folder / "checkpoints"

    def _newest_first(self, suffix: str = ".safetensors") -> list[Path]:
        found = self._folder.glob(f"step-*{suffix}")
        return sorted((path for path in found if _OWN_STEM.fullmatch(path.stem)), reverse=True)

    def save(self, step: int, tensors: Mapping[str, Tensor], state: Mapping[str, Any], log: Log) -> None:
        logged = log.flush()
        unnamed = self._folder / _UNNAMED
        write_tensors(unnamed, tensors, {**state, "logged": logged, "log_hash": log.hash_of_first(logged)})
        with writing(unnamed):
            unnamed.replace(self._folder / f"step-{step:010d}-{file_hash(unnamed)[:_HASH_DIGITS]}.safetensors")
            sync_folder(self._folder)
        for old in self._newest_first()[KEPT_CHECKPOINTS:]:
            old.unlink()

    def latest(self, log: Log, tell: Callable[[str], None]) -> Path | None:
        """The newest that is whole. Newer, unusable ones are set aside, so that they displace no good one."""
        for path in self._newest_first():
            if not path.stem.endswith(file_hash(path)[:_HASH_DIGITS]):
                tell(f"checkpoint {path.name} is damaged; going back to the one before it, or to the start")
            elif not _agrees(read_state(path), log):
                tell(
                    f"{log.path.name} is damaged before checkpoint {path.name}; going back to the one before it, or "
                    "to the start"
                )
            else:
                return path
            path.rename(path.with_suffix(".unusable"))
        return None

    def clear(self) -> None:
        """The folder goes too, unless the user keeps something in it."""
        unnamed = self._folder / _UNNAMED
        shutil.rmtree(scratch_folder(unnamed), ignore_errors=True)
        with suppress(OSError):
            for path in [*self._newest_first(), *self._newest_first(".unusable"), unnamed]:
                path.unlink(missing_ok=True)
            self._folder.rmdir()
