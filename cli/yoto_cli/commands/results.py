"""The commands that show finished jobs: report, table and compare."""

from pathlib import Path
from typing import Literal

import attrs
import click

import yoto_core
from yoto_cli import comparing, launching, options, terminal
from yoto_cli.fitting import Screen
from yoto_cli.table_formats import FORMATS
from yoto_cli.tables import LEADERS
from yoto_core.errors import InputError
from yoto_core.present import wording
from yoto_core.present.result import records
from yoto_core.store.local_paths import without_local_paths


@click.command("report")
@click.argument("folder", type=options.PATH)
def report(folder: Path) -> None:
    """Write the HTML report and the figures of a finished folder again."""
    from yoto_cli.report import write_report

    terminal.say(str(write_report(folder)))


@click.command("table")
@click.argument("folder", type=options.PATH)
@click.option("--format", "format_", type=click.Choice(list(FORMATS)), default="markdown", show_default=True)
@click.option(
    "--by",
    type=click.Choice(["metric", "group", "design"]),
    default="metric",
    show_default=True,
    help="A column for each metric or group, or a row for each design choice.",
)
def table(folder: Path, format_: str, by: Literal["metric", "group", "design"]) -> None:
    """Print a finished job's results as CSV, Markdown or LaTeX."""
    from yoto_core.store.folder import Folder
    from yoto_core.store.sharing import to_share

    opened = Folder(folder)
    result = to_share(opened.result(), opened.config)
    if by == "design":
        from yoto_core.jobs.effects import design_effects, why_no_effects

        if not (rows := list(map(attrs.asdict, to_share(design_effects(folder), opened.config)))):
            raise InputError(f"{folder} shows no effect of a design choice: {why_no_effects(result)}")
    else:
        rows = records(result, by, details=format_ == "csv")
    terminal.console().out(FORMATS[format_](rows), end="")
    # A table alone would hide a tie.
    for line in filter(None, [f"{wording.headline(result)}.", wording.why_recommended(result)]):
        terminal.say(line, stderr=True)


def _show(comparison: "yoto_core.Comparison") -> None:
    names = [*comparison.run.order, *comparison.sweep.order, comparison.run_model, comparison.sweep_model]
    comparison, screen = without_local_paths(comparison, names), Screen()
    screen.say(f"{comparing.headline(comparison)}.", "bold")
    screen.say_all(comparing.findings(comparison))
    both = comparing.side_by_side(comparison)
    screen.table(both._replace(rows=both.rows[:LEADERS]))
    screen.table(comparing.costs(comparison))
    screen.table(comparing.correlations(comparison))
    if screen.left_out or len(both.rows) > LEADERS:
        terminal.say("The report has the rest.")


@click.command("compare")
@click.argument("run", type=options.PATH)
@click.argument("sweep", type=options.PATH)
@click.option("--out", type=options.PATH, help="A new folder for the comparison. By default, one under runs/.")
@options.as_json
def compare(run: Path, sweep: Path, out: Path | None, as_json: bool) -> None:
    """Measure how well a run's ranking matches a sweep's."""
    from yoto_cli.report import write_report

    folder = out or launching.fresh_folder("compare")
    comparison = yoto_core.compare(run, sweep, folder)
    if as_json:
        terminal.show_json(comparison.to_dict())
    else:
        _show(comparison)
    terminal.say(f"Report: {write_report(folder)}", stderr=True)
