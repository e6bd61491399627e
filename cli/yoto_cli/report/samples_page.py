"""The page that quotes a job's data. The report is for sharing, and this one is not."""

from typing import Any

from yoto_cli import tables
from yoto_cli.report.section import Named, Section
from yoto_core.data.objectives import objective_named
from yoto_core.errors import InputError, explaining
from yoto_core.present.result import Result
from yoto_core.store.folder import Folder
from yoto_core.store.predictions import read_predictions
from yoto_core.store.sharing import to_share, without_data

SAMPLES_NAME = "samples.html"
_MOST_CANDIDATES, _MOST_GROUPS, _MISTAKES_EACH = 4, 12, 3


def samples_page(folder: Folder) -> tuple[dict[str, Any], list[Section]]:
    charts = _charts(folder)
    result = to_share(folder.result(), folder.config)
    top = {
        "headline": "Samples of the data",
        "lines": ["This page quotes the job's data, so it is as private as that. The page to share is report.html."],
        "provenance": {},
    }
    sampled = [entry for entry in tables.leaders(result) if entry.sample]
    in_tokens = [Named(entry.name, "", entry.sample) for entry in sampled]
    mistakes = Section("Sample mistakes", "The leaders' first mistakes on the validation set.", _mistakes(result))
    return top, [
        *(charts or [mistakes]),
        Section("One example in each leader's tokens", f"The tokens of {result.sample!r}.", in_tokens),
        Section("Sample tokenizations", "The leaders, on validation text. ␣ is a space.", _tokenized_spans(result)),
        Section("Notes that quote the data", "", _quoting_notes(result)),
    ]


def _charts(folder: Folder) -> list[Section]:
    """The objective's own figures of the leaders' answers. A plugin that is gone or broken costs only those."""
    records = read_predictions(folder.path, [entry.name for entry in tables.leaders(folder.result())])
    shortened = (record | {"candidate": to_share(record["candidate"], folder.config)} for record in records)
    try:
        profile, _ = folder.tokenizer_states()
        with folder.mendable(), explaining(InputError, f"objective {profile.objective!r}"):
            return [Section(*chart) for chart in objective_named(profile.objective).charts(shortened)]
    except InputError as error:
        return [Section("The task's own figures", "", [f"They are left out: {error}"])]


def _mistakes(result: Result) -> tables.PlainTable | None:
    entries = [entry for entry in result.ranking if entry.mistakes and result.measured(entry)]
    rows = [
        [entry.name, mistake.prompt, mistake.expected, "(no answer)" if mistake.given is None else mistake.given]
        for entry in entries[:_MOST_CANDIDATES]
        for mistake in entry.mistakes[:_MISTAKES_EACH]
    ]
    head = ["candidate", "prompt", "right answer", "model's answer"]
    return tables.PlainTable(head, rows, tuple(head)) if rows else None


def _tokenized_spans(result: Result) -> list[Named]:
    samples = {entry.name: entry.text.samples for entry in result.ranking[:_MOST_CANDIDATES] if entry.text}
    groups = list(next(iter(samples.values()), {}))[:_MOST_GROUPS]
    return [Named(name, group, by_group[group]) for group in groups for name, by_group in samples.items()]


def _quoting_notes(result: Result) -> list[str]:
    """In full, those that the report shows with a gap."""

    def notes(of: Result) -> list[str]:
        return [*(f"{entry.name}: {entry.reason}" for entry in of.ranking), *of.notes]

    return [whole for whole, shared in zip(notes(result), notes(without_data(result))) if whole != shared]
