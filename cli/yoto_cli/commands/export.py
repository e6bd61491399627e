from pathlib import Path

import click

from yoto_cli import options, terminal


@click.command("export")
@click.argument("run", type=options.PATH)
@click.argument("folder", type=options.PATH)
@click.option("--tokenizer", metavar="NAME", help="A candidate other than the winner.")
def command(run: Path, folder: Path, tokenizer: str | None) -> None:
    """Write the winner's tokenizer and model for transformers."""
    from yoto_hf.exporting import export

    for line in export(run, folder, tokenizer):
        terminal.say(line)
