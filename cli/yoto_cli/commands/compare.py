from pathlib import Path

import click

import yoto_core
from yoto_cli import comparing, launching, options, terminal
from yoto_cli.fitting import Screen
from yoto_cli.tables import LEADERS
from yoto_core.store.local_paths import without_local_paths


def _show(comparison: "yoto_core.Comparison") -> None:
    names = [*comparison.run.order, *comparison.sweep.order, comparison.run_model, comparison.sweep_model]
    comparison, screen = without_local_paths(comparison, names), Screen()
    screen.say(f"{comparing.headline(comparison)}.", "bold")
    screen.say_all(comparing.findings(comparison))
    both = comparing.side_by_side(comparison)
    for table in (both._replace(rows=both.rows[:LEADERS]), comparing.costs(comparison)):
        screen.table(table)
    screen.table(comparing.correlations(comparison))
    if screen.left_out or len(both.rows) > LEADERS:
        terminal.say("The report has the rest.")


@click.command("compare")
@click.argument("run", type=options.PATH)
@click.argument("sweep", type=options.PATH)
@click.option("--out", type=options.PATH, help="A new folder for the comparison. By default, one under runs/.")
@options.as_json
def command(run: Path, sweep: Path, out: Path | None, as_json: bool) -> None:
    """Measure how well a run's ranking matches a sweep's."""
    from yoto_cli.report import write_report

    folder = out or launching.fresh_folder("compare")
    comparison = yoto_core.compare(run, sweep, folder)
    if as_json:
        terminal.show_json(comparison.to_dict())
    else:
        _show(comparison)
    terminal.say(f"Report: {write_report(folder)}", stderr=True)
