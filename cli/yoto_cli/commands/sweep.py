from typing import Any

import click

from yoto_cli import launching, options


@click.command("sweep")
@options.problems
@options.models
def command(**given: Any) -> None:
    """Train each candidate alone: the ground truth."""
    launching.start("sweep", **given)
