"""What the page of a run, a sweep or a verification says, and in which order."""

from collections.abc import Iterator, Sequence
from typing import Any

import tomli_w

from yoto_cli import design, tables, text_tables, trends
from yoto_cli.answer import answer_for
from yoto_cli.glossary import Glossary
from yoto_cli.provenance import is_generated_by_yoto, provenance
from yoto_cli.report import histories, search, sizes, standings, text_plots
from yoto_cli.report.samples_page import SAMPLES_NAME
from yoto_cli.report.section import Named, Section
from yoto_core.events import Event
from yoto_core.jobs.effects import effects_of
from yoto_core.present import wording, words
from yoto_core.present.questions import questions_legend
from yoto_core.present.result import Result
from yoto_core.results.entries import Entry
from yoto_core.store.checksums import checked
from yoto_core.store.folder import Folder
from yoto_core.store.log import Log
from yoto_core.store.sharing import settings_to_share, to_share, without_data

_EXPORTS = {
    "plain": "Plain transformers loads its export.",
    "wrapped": "Transformers loads its export, with a format.py around the tokenizer.",
    "yoto": "Only yoto loads its export.",
}


def job_page(folder: Folder) -> tuple[dict[str, Any], list[Section]]:
    result, path = folder.result(), folder.path
    with folder.mendable():
        checked(Log(path).path)
        events = list(Log(path).replay())
    facts = provenance(folder, result)
    if not is_generated_by_yoto(folder):
        result = without_data(result)
    # A report is for sharing, and its figures name the candidates too.
    result, events, config = to_share((result, events, folder.config), folder.config)
    is_outside = path.is_absolute() or ".." in path.parts
    answer = answer_for(result, config, f".../{path.resolve().name}" if is_outside else str(path))
    top = {
        "headline": answer.use,
        "lines": [answer.certainty],
        "command": answer.command,
        "provenance": facts,
        "settings": tomli_w.dumps(settings_to_share(folder.config)),
    }
    smaller = {trial.label for trial in result.trials if trial.model}
    events = [event for event in events if event.part not in smaller]
    return top, [*_standings(result, events), *_histories(result, events), *_details(result)]


def _standings(result: Result, events: Sequence[Event]) -> Iterator[Section]:
    leaders, effects = tables.leaders(result), design.not_asked(result, effects_of(result, events))
    whole = tables.ranking(result, result.ranking) if len(leaders) < len(result.ranking) else None
    yield Section("By question", questions_legend(result), design.questions(result))
    yield Section("Leaders", _ranking_caption(result, leaders), tables.ranking(result, leaders), whole=whole)
    failures = [f"{entry.name} has no score: {entry.reason}" for entry in result.ranking if entry.score is None]
    lines = [f"{wording.headline(result)}.", *wording.explanations(result), *trends.lines(result)]
    notes = [*failures, *result.notes]
    said = words.once_each(notes)
    every_note = None if said == notes else tables.PlainTable(["note"], [[note] for note in notes], ("note",))
    yield Section("", "", [*lines, *said], whole=every_note)
    yield Section("", standings.intervals_caption(result), standings.intervals(result), "ranking")
    sample = f" The tokens are those of {result.sample!r}." if result.sample else ""
    yield Section(
        "What the names mean",
        f"Each part of a name is explained once, under the first name that has it.{sample}",
        _names(result),
    )
    if effects or not result.questions:
        yield Section("Which design choices mattered", "", [design.sentence(result, effects)])
        yield Section("", design.caption(result), design.table(effects))
    if result.finals:
        yield Section("The search", search.CAPTION, search.search_picture(result, events), "search")
    yield Section("Gaps against size", sizes.CAPTION, sizes.gaps_against_size(result), "sizes")
    yield Section("", "Parameters are counted without the embeddings.", trends.table(result))
    by_group = tables.by_group(result, result.ranking)
    yield Section("By group", f"On the validation set: {result.metric_label}.{_whose(result)}", by_group)
    yield from (Section(*parts) for parts in text_tables.sections(result))
    frontier = text_plots.FRONTIER + _hollow(result)
    yield Section("Quality against cost", frontier, text_plots.quality_against_cost(result), "cost")
    yield Section("Quality against fairness", frontier, text_plots.quality_against_fairness(result), "fairness")


def _hollow(result: Result) -> str:
    return " Hollow: a forecast." if any(entry.forecast for entry in result.ranking) else ""


def _whose(result: Result) -> str:
    """The models that `Result.measured` takes."""
    if result.has_quick_screen:
        return " Only candidates that were trained alone to the end have these figures."
    if result.finals:
        return " A finalist's figures are of its own models, and the rest's of the screen."
    return " The figures are of the screen." if result.kind == "run" else ""


def _ranking_caption(result: Result, leaders: Sequence[Entry]) -> str:
    head, parts = tables.ranking(result, leaders).head, [tables.ranking_legend(result)]
    meanings = {
        "best": "the chance of being the best of all",
        "nats": "the negative log probability of an answer",
        "test": "the score on the test set, which decides nothing",
        "untrained": "the score before any training",
        "tokens": "in an example",
    }
    parts += [f"{title.capitalize()}: {meaning}." for title, meaning in meanings.items() if title in head]
    causes: dict[str, list[str]] = {}
    for entry in leaders:
        if entry.alone and (cause := wording.why_wide(entry, result)):
            causes.setdefault(cause, []).append(f"#{result.order.index(entry.name) + 1}")
    for cause, places in causes.items():
        whose = places[0] if len(places) == 1 else f"each of {', '.join(places)}"
        parts.append(f"The interval of {whose} is wide because {cause}.")
    return " ".join(parts)


def _names(result: Result) -> list[Named]:
    glossary, named = Glossary(), []
    for entry in tables.leaders(result):
        meaning = [f"{word}." for word in glossary.new_words(entry.name)]
        if entry.deployment:
            meaning.append(_EXPORTS[entry.deployment.export])
        named.append(Named(entry.name, " ".join(meaning), entry.sample))
    further = [f"{word}." for name in result.order for word in glossary.new_words(name)]
    named.append(Named("Further down the ranking", " ".join(further), []))
    return [explained for explained in named if explained.meaning]


def _histories(result: Result, events: Sequence[Event]) -> Iterator[Section]:
    screen = None if result.trials[0].alone else result.trials[0]
    labels = {trial.label for trial in result.trials if trial.alone}
    curves = histories.learning_curves(result, [event for event in events if event.part in labels])
    caption = "Validation scores of the models alone, as means over the seeds that got that far."
    yield Section("Learning curves", caption, curves, "finals-curves" if screen else "curves")
    if screen is None or result.has_quick_screen:
        return
    # Seeds cut at different steps, so their curves have no mean.
    events = [event for event in events if event.part == screen.label]
    which = f" This is seed {screen.seed}." if len(result.seeds) > 1 else ""
    cuts = " A cross marks a cut." if any(entry.pruned_at is not None for entry in result.ranking) else ""
    caption = f"Validation scores in the shared model.{cuts}{which}"
    yield Section("The screen", caption, histories.learning_curves(result, events), "curves")
    if len(result.ranking) > 1:
        caption = f"Each candidate's chance of a training row.{which}"
        yield Section("", caption, histories.shares(result, events), "shares")


def _details(result: Result) -> Iterator[Section]:
    heat_map = standings.heat_maps({result.metric_label: result})
    yield Section("Chunking by format", standings.heat_map_caption([result]), heat_map, "heat-map")
    alone = result.kind != "run" or any(entry.alone and entry.alone.by_length for entry in result.ranking)
    caption = f"Validation scores of {'the models alone' if alone else 'the screen'}. Rare lengths are left out."
    yield Section("By operand length", caption, standings.by_length(result), "by-length")
    yield Section("All metrics", f"On the validation set.{_whose(result)}", _metrics(result))
    yield Section("Samples", "", [f"All that quotes the data is in {SAMPLES_NAME}, which stays in the job's folder."])


def _metrics(result: Result) -> tables.PlainTable | None:
    scored = [(entry.name, measured.metrics) for entry in result.ranking if (measured := result.measured(entry))]
    if not scored or len(result.directions) == 1:
        return None
    scored += [(name, naive.metrics) for name, naive in result.naive_baselines.items()]
    rows = [[name, *(words.number(metrics.get(metric)) for metric in result.directions)] for name, metrics in scored]
    return tables.PlainTable(["candidate", *result.directions], rows, ("candidate",))
