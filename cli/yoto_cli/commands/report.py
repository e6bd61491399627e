from pathlib import Path

import click

from yoto_cli import options, terminal


@click.command("report")
@click.argument("folder", type=options.PATH)
def command(folder: Path) -> None:
    """Write the HTML report and the figures of a finished folder again."""
    from yoto_cli.report import write_report

    terminal.say(str(write_report(folder)))
