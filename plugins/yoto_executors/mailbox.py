"""Messages through a shared file system, which is all that a Slurm job and its driver are sure to have in common."""

import base64
import os
import pickle
from pathlib import Path


class Mailbox:
    """A file that one process adds lines to, and another reads. It must be in a folder that only its user can write.

    The file is there from the start and is opened anew for each use, which makes a network file system show its news.
    """

    def __init__(self, path: Path) -> None:
        self._path, self._read = path, 0
        path.touch()

    def send(self, message: object) -> None:
        # Without O_CREAT, a sender never brings back a mailbox that was removed.
        with os.fdopen(os.open(self._path, os.O_WRONLY | os.O_APPEND), "ab") as file:
            file.write(base64.b64encode(pickle.dumps(message)) + b"\n")

    def receive(self) -> list[object]:
        with self._path.open("rb") as file:
            file.seek(self._read)
            # What is still on its way to the server can read as zeros, or end in the middle of a line.
            arrived = file.read().partition(b"\0")[0]
        whole = arrived[: arrived.rfind(b"\n") + 1]
        self._read += len(whole)
        return [pickle.loads(base64.b64decode(line)) for line in whole.splitlines()]
