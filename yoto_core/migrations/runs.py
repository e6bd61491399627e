"""An unfinished run of an earlier format. Its searcher chose otherwise than today's, and its models must stay."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import count, takewhile
from pathlib import Path

from yoto_core.results.findings import FORMAT, RESULT_NAME
from yoto_core.results.trials import Trial


def begun_trials(
    folder: Path,
    format: int,
    models_of: Callable[[int], Iterable[Sequence[Trial]]],
    evaluated_steps: Callable[[Path], Collection[int]],
) -> Iterator[Trial]:
    """Each as far as the rung that it has passed. Before format 3 no model stopped, so those go to their end.

    Args:
        models_of: for the number of a seed, each candidate's model as a trial for each rung.
        evaluated_steps: of the trial in a folder.
    """
    if format == FORMAT:
        return
    for seed in count():
        begun = {}
        for rungs in models_of(seed):
            for trial in takewhile(lambda trial: (folder / trial.folder).exists(), rungs):
                path = folder / trial.folder
                goes_to_its_end = format < 3 or (path / RESULT_NAME).exists()
                if goes_to_its_end or trial.folder not in begun or trial.last_step in evaluated_steps(path):
                    begun[trial.folder] = trial
        if not begun:
            return
        yield from begun.values()
