from typing import Any

import click

from yoto_cli import launching, options


@click.command("run")
@click.option("--selector", help="gumbel (the default), bo, uniform, or a plugin's.")
@click.option("--scheduler", help="sha (the default), none, or a plugin's.")
@options.problems
@options.models
def command(**given: Any) -> None:
    """Rank the candidates in one training run."""
    launching.start("run", **given)
