from typing import Any

import click

from yoto_cli import launching, options


@click.command("run")
@click.option("--selector", help="uniform (the default), progress, gumbel, bo, or a plugin's.")
@click.option("--scheduler", help="none (the default), sha, or a plugin's.")
@click.option("--searcher", help="racing (the default), or a plugin's.")
@options.budget
@click.option(
    "--finals", type=click.IntRange(0), help="Most models to train alone after the screen. 0 is the paper's single run."
)
@options.problems
@options.models
def command(**given: Any) -> None:
    """Screen the candidates in one shared model, then train those who might win alone."""
    launching.start("run", **given)
