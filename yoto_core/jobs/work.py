"""A job's trials, in the form that an executor takes."""

from pathlib import Path
from typing import Any

from yoto_core.data.study import Study
from yoto_core.interfaces.executor import Emit, Stop, Work
from yoto_core.jobs.devices import device_for
from yoto_core.jobs.folders import reopen_study
from yoto_core.jobs.trial import run_trial
from yoto_core.result import Trial
from yoto_core.store.folder import Folder
from yoto_core.training.distributed import DistributedContext


class FolderWork(Work):
    def __init__(self, folder: Path, study: Study, jobs: int) -> None:
        self.folder, self.jobs = folder, jobs
        self._config = study.config
        self._study: Study | None = study

    def __getstate__(self) -> dict[str, Any]:
        """Another process reads the study from the folder."""
        return vars(self) | {"_study": None, "folder": self.folder.absolute()}

    def load(self) -> None:
        self._study = self._study or reopen_study(Folder(self.folder), self._config)

    def train(self, trial: Trial, emit: Emit, stop: Stop, slot: int = 0) -> None:
        self.load()
        assert self._study is not None
        device = device_for(self._config.device, slot)
        run_trial(self._study, trial, self.folder, device, DistributedContext(), emit, stop)
