"""The figures that a task's objective draws of the leaders' answers."""

from yoto_cli import tables
from yoto_cli.report.section import Section
from yoto_core.data.objectives.lookup import objective_named
from yoto_core.errors import InputError, explaining
from yoto_core.result import Result
from yoto_core.store.folder import Folder
from yoto_core.store.predictions import read_predictions
from yoto_core.store.sharing import to_share


def chart_sections(folder: Folder, result: Result) -> list[Section]:
    """`result` is as stored. A plugin that is gone or broken costs the page only its own figures."""
    records = read_predictions(folder.path, [entry.name for entry in tables.leaders(result)])
    shared = (each | {"candidate": to_share(each["candidate"], folder.config)} for each in records)
    try:
        profile, _ = folder.tokenizer_states()
        with folder.mendable(), explaining(InputError, f"objective {profile.objective!r}"):
            return [Section(*chart) for chart in objective_named(profile.objective).charts(shared)]
    except InputError as error:
        return [Section("The task's own figures", "", [f"They are left out: {error}"])]
