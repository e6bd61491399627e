from pathlib import Path

import click
from rich.text import Text

import yoto_core
from yoto_cli import options, terminal
from yoto_cli.words import printable
from yoto_core.store.local_paths import without_local_paths

_TINTS = ("black on light_sky_blue1", "black on navajo_white1")


# A text may start with a minus sign.
@click.command("tokenize", context_settings={"ignore_unknown_options": True})
@click.argument("text")
@options.tokenizers
@click.option("--run", type=options.PATH, metavar="FOLDER", help="Use the tokenizers that this run has fitted.")
@options.as_json
def command(text: str, tokenizers: tuple[str, ...], run: Path | None, as_json: bool) -> None:
    """Show how each candidate splits a text."""
    shown = yoto_core.tokenize(text, tokenizers, run)
    if as_json:
        terminal.show_json(shown)
        return
    shown = without_local_paths(shown, shown)
    width = max(map(len, shown))
    for name, tokens in shown.items():
        pieces = (Text(printable(token).replace(" ", "␣"), _TINTS[at % 2]) for at, token in enumerate(tokens))
        line = Text(f"{printable(name):{width}} {len(tokens):3}  ") + Text(" ").join(pieces)
        terminal.console().print(line, soft_wrap=True)
