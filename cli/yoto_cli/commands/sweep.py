from typing import Any

import click

from yoto_cli import launching, options


@click.command("sweep")
@options.problems
@options.models
def command(**given: Any) -> None:
    """Train a model from scratch for each candidate: the ground truth."""
    launching.start("sweep", **given)
