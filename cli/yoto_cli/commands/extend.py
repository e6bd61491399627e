from pathlib import Path
from typing import Any

import click

import yoto_core
from yoto_cli import launching, options


@click.command("extend")
@click.argument("run", type=options.PATH)
@options.tokenizers
@click.option("--finals", type=click.IntRange(1), help="Most further models to train alone.")
@options.budget
@click.option("--out", type=options.PATH, help="A new folder for the results. By default, one under runs/.")
@options.moved_data
@options.device
@options.executor
@options.jobs
@options.as_json
def command(run: Path, out: Path | None, as_json: bool, **given: Any) -> None:
    """Add candidates or finals to a finished run, with every model that it has."""
    files, folder = options.take_files(given), out or launching.fresh_folder("run")
    launching.attend(
        folder, lambda observers: yoto_core.extend(run, folder, files=files, observers=observers, **given), as_json
    )
