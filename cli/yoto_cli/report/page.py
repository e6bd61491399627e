"""What the page says, and in which order."""

import base64
import io
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jinja2
import matplotlib
import tomli_w
from matplotlib.figure import Figure

from yoto_cli import tables, terminal, text_tables, trends, words
from yoto_cli.report import histories, sizes, standings, style
from yoto_cli.report.comparison_page import comparison_page
from yoto_cli.report.design import design_section
from yoto_cli.report.section import Section
from yoto_core.config.schema import Config
from yoto_core.result import Result
from yoto_core.selection.comparison import COMPARISON_NAME, read_comparison
from yoto_core.store.checksums import checked, write_derived
from yoto_core.store.folder import Folder
from yoto_core.store.local_paths import without_local_paths
from yoto_core.store.log import Log

REPORT_NAME = "report.html"
_KINDS = {"run": "Run", "sweep": "Sweep", "verify": "Verification"}
_CANDIDATES_WITH_MISTAKES = 4


def write_report(folder: str | Path) -> Path:
    """For a finished run, sweep, verification or comparison. Gives the page's path."""
    path = Path(folder)
    files: dict[str, bytes] = {}
    with matplotlib.rc_context(style.RC), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        if (path / COMPARISON_NAME).exists():
            comparison = read_comparison(path)
            names = [*comparison.run.order, *comparison.sweep.order]
            top, sections = comparison_page(without_local_paths(comparison, names))
        else:
            top, sections = _job_page(Folder(path))
        shown = [
            (each, _drawn(each.content, each.stem, files) if isinstance(each.content, Figure) else None)
            for each in sections
            if each.content
        ]
    templates = jinja2.Environment(loader=jinja2.PackageLoader("yoto_cli.report", "."), autoescape=True)
    templates.filters["printable"] = words.printable
    files[REPORT_NAME] = templates.get_template("page.html.jinja").render(sections=shown, **top).encode()
    for kept in write_derived(path, files):
        terminal.say(f"A file that yoto cannot show it wrote is kept as {kept}.", stderr=True)
    return path / REPORT_NAME


def _drawn(figure: Figure, stem: str, files: dict[str, bytes]) -> str:
    """Adds the figure's files to `files`, and gives the SVG as base64."""
    for extension, metadata in (("pdf", {"CreationDate": None}), ("svg", {"Date": None})):
        buffer = io.BytesIO()
        figure.savefig(buffer, format=extension, metadata=metadata)
        files[f"figures/{stem}.{extension}"] = buffer.getvalue()
    return base64.b64encode(buffer.getvalue()).decode()


def _settings_to_share(config: Config) -> str:
    tables = config.to_dict()
    texts = [*config.tokenizers, config.model.backbone]
    for table in config.plugins.values():
        for value in table.values():
            values = value if isinstance(value, list) else [value]
            texts += [each for each in values if isinstance(each, str)]
    return tomli_w.dumps(without_local_paths(tables, texts))


def _job_page(folder: Folder) -> tuple[dict[str, Any], list[Section]]:
    result, config = folder.result(), folder.config
    with folder.mendable():
        checked(Log(folder.path).path)
        events = list(Log(folder.path).replay())
    # A report is for sharing, and its figures name the candidates too.
    result, events = without_local_paths((result, events), [*config.tokenizers, config.model.backbone])
    top = {
        "context": (
            f"{_KINDS[result.kind]} · task {config.task} · {len(result.ranking)} candidates · {config.model.size} "
            f"model · {result.steps:,} steps"
        ),
        "headline": words.headline(result),
        "lines": [*trends.lines(result), *words.explanations(result), words.cost(result)],
        "settings": _settings_to_share(config),
    }
    joint, several = not result.trials[0].alone, len(result.seeds) > 1
    smaller = {trial.label for trial in result.trials if trial.model}
    events = [event for event in events if event.part not in smaller]
    finals = {trial.label for trial in result.trials if trial.alone and joint}
    final_events = [event for event in events if event.part in finals]
    design = design_section(result, events)
    if joint:
        # Seeds cut at different steps, so their curves have no mean.
        events = [event for event in events if event.part == result.trials[0].label]
    where = " in the screen" if joint else ""
    which = ""
    if several:
        which = f" This is seed {result.seeds[0]}." if joint else " Means over the seeds."
    mixed = joint and len(result.ranking) > 1
    cuts = any(entry.pruned_at is not None for entry in result.ranking)

    def if_cuts(sentence: str) -> str:
        return f" {sentence}" if cuts else ""

    return top, [
        Section("Ranking", _ranking_caption(result), tables.ranking(result)),
        Section(
            "",
            "The finalists, trained alone: each seed's score, and the mean with its 95% interval. Blue: the winner "
            "and those tied with it.",
            standings.finalists(result) if finals else None,
            "finals",
        ),
        Section(
            "",
            f"Scores{where} with their 95% intervals. Blue: the winner and those who might be."
            + if_cuts("Hollow: the score dates from a cut."),
            standings.intervals(result),
            "ranking",
        ),
        Section("Gaps against size", sizes.CAPTION, sizes.gaps_against_size(result), "sizes"),
        Section("", "Parameters are counted without the embeddings.", trends.table(result)),
        Section("By group", f"On the validation set: {result.metric_label}.", tables.by_group(result)),
        *(Section(*each) for each in text_tables.sections(result)),
        Section(
            "Quality against cost",
            "Circled: the frontier, which no other candidate beats on both.",
            standings.quality_against_cost(result),
            "cost",
        ),
        Section(
            "Learning curves",
            f"Validation scores{where}." + if_cuts("A cross marks a cut.") + which,
            histories.learning_curves(result, events),
            "curves",
        ),
        Section(
            "",
            "Validation scores of the finalists alone, as means over their seeds.",
            histories.learning_curves(result, final_events) if finals else None,
            "finals-curves",
        ),
        Section(
            "Shares",
            f"Each candidate's chance of a training row.{which}",
            histories.shares(result, events) if mixed else None,
            "shares",
        ),
        design,
        Section(
            "Chunking by format",
            f"Scores{where}. Darker is better." + if_cuts("† marks a score that dates from a cut."),
            standings.heat_maps({result.metric_label: result}),
            "heat-map",
        ),
        Section(
            "By operand length",
            f"On the validation set{where}. Lengths with very few problems are left out.",
            standings.by_length(result),
            "by-length",
        ),
        Section("All metrics", f"On the validation set{where}.", _metrics(result)),
        Section("Sample tokenizations", "The leaders, on validation text. ␣ is a space.", text_tables.samples(result)),
        Section("Sample mistakes", "The leaders' first mistakes on the validation set.", _mistakes(result)),
    ]


def _ranking_caption(result: Result) -> str:
    better = "Higher" if result.higher_is_better else "Lower"
    tokens = "" if "bytes_per_token" in result.ranking[0].metrics else " Tokens are per example."
    if any(entry.alone for entry in result.ranking):
        tokens += " Best is the chance of being best alone."
    return f"{better} is better. Scores are from the validation set; the test set is scored once, at the end.{tokens}"


def _metrics(result: Result) -> tables.Table:
    rows = [
        [
            entry.name,
            *(words.number(entry.metrics.get(name)) for name in result.directions),
            f"{entry.scored_at:,}",
            f"{entry.rows:,}",
            words.flops(entry.training_flops),
        ]
        for entry in result.ranking
    ]
    return tables.Table(["candidate", *result.directions, "at step", "rows", "training"], rows, ("candidate",))


def _mistakes(result: Result) -> tables.Table | None:
    def rows() -> Iterator[list[str]]:
        for entry in [entry for entry in result.ranking if entry.mistakes][:_CANDIDATES_WITH_MISTAKES]:
            for each in entry.mistakes[:3]:
                yield [entry.name, each.prompt, each.expected, "(no answer)" if each.given is None else each.given]

    found = list(rows())
    return (
        tables.Table(["candidate", "prompt", "right answer", "model's answer"], found, ("candidate", "prompt"))
        if found
        else None
    )
