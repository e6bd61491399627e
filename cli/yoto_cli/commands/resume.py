from pathlib import Path
from typing import Any

import click

import yoto_core
from yoto_cli import launching, options


@click.command("resume")
@click.argument("folder", type=options.PATH)
@options.moved_data
@options.device
@options.executor
@options.jobs
@click.option("--micro-batch", type=click.IntRange(1), help="Rows to train at once, after running out of memory.")
@options.as_json
def command(folder: Path, as_json: bool, **given: Any) -> None:
    """Continue a run, a sweep or a verification that was stopped."""
    files = options.take_files(given)
    launching.attend(
        folder, lambda observers: yoto_core.resume(folder, files=files, observers=observers, **given), as_json
    )
