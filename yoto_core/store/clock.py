"""How long a job has taken, over all the times that it was resumed."""

import time
from contextlib import suppress
from pathlib import Path

from yoto_core.errors import YotoError
from yoto_core.store.files import read_json, write_json

_CLOCK_NAME = "seconds.json"


class Clock:
    """A job that is killed loses the time since the last `save`."""

    def __init__(self, folder: Path, began: float) -> None:
        self._path, self._began = folder / _CLOCK_NAME, began
        with suppress(YotoError, TypeError, ValueError):
            self._began -= float(read_json(self._path))

    @property
    def seconds(self) -> float:
        return round(time.monotonic() - self._began, 3)

    def save(self) -> None:
        # No result depends on it, so a full disk is left for the job's own files to report.
        with suppress(YotoError, OSError):
            write_json(self._path, self.seconds)
