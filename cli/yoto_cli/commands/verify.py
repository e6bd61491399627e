from pathlib import Path
from typing import Any

import click

import yoto_core
from yoto_cli import launching, options


@click.command("verify")
@click.argument("run", type=options.PATH)
@click.option("--top", type=click.IntRange(1), default=2, show_default=True, help="Leaders to train.")
@options.models
@options.moved_data
def command(
    run: Path, top: int, out: Path | None, assignments: tuple[str, ...], jobs: int, as_json: bool, **given: Any
) -> None:
    """Train a run's leaders, and its baseline, from scratch."""
    files = options.take_files(given)
    settings = options.settings_from(given, assignments, "train.alone_steps")
    folder = out or launching.fresh_folder("verify")
    launching.attend(
        folder,
        lambda observers: yoto_core.verify(run, folder, settings, top=top, files=files, jobs=jobs, observers=observers),
        as_json,
    )
