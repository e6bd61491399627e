"""What a finished model or job leaves behind. result.json is written last, and marks it as finished."""

from collections.abc import Mapping
from pathlib import Path

import safetensors.numpy

from yoto_core.result import RESULT_NAME, Result
from yoto_core.statistics import Scores
from yoto_core.store.checkpoints import Checkpoints
from yoto_core.store.files import write_json, write_whole
from yoto_core.store.log import Log

_SCORES_NAME = "scores.safetensors"


def save_outcome(folder: Path, log: Log, result: Result, scores: Mapping[str, Scores]) -> None:
    """`scores` holds each candidate's validation scores as [seeds, problems]."""
    log.flush()
    write_whole(folder / _SCORES_NAME, safetensors.numpy.save({name: own.copy() for name, own in scores.items()}))
    write_json(folder / RESULT_NAME, result.to_dict())
    Checkpoints(folder).clear()


def load_scores(folder: Path) -> dict[str, Scores]:
    return safetensors.numpy.load_file(folder / _SCORES_NAME)
