"""The commands that use or ship tokenizers and models: tokenize, predict, export and build."""

import re
import shlex
from pathlib import Path
from typing import Any

import click
from rich.text import Text

import yoto_core
from yoto_cli import options, terminal
from yoto_core.present.wording import why_recommended
from yoto_core.present.words import printable
from yoto_core.store.local_paths import without_local_paths

_PREFIXES = " kmgt"


_TINTS = ("black on light_sky_blue1", "black on navajo_white1")


def _mention_the_recommendation(run: Path, tokenizer: str | None) -> None:
    """If the winner is not the recommendation. Nothing is said to one who has named a candidate, or of an export."""
    from yoto_core.store.folder import Folder
    from yoto_core.store.manifest import MANIFEST_NAME
    from yoto_core.store.sharing import to_share

    if tokenizer or not (run / MANIFEST_NAME).exists():
        return
    folder = Folder(run)
    result = to_share(folder.result(), folder.config)
    if why := why_recommended(result):
        option = f"--tokenizer {shlex.quote(str(result.recommended))}"
        terminal.say(f"Note: this is the winner, {result.winner}. {why} To take that one: {option}", stderr=True)


# A text may start with a minus sign.
@click.command("tokenize", context_settings={"ignore_unknown_options": True})
@click.argument("text")
@options.tokenizers
@click.option("--run", type=options.PATH, metavar="FOLDER", help="Use the tokenizers that this run has fitted.")
@options.as_json
def tokenize(text: str, tokenizers: tuple[str, ...], run: Path | None, as_json: bool) -> None:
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


# A prompt may start with a minus sign.
@click.command("predict", context_settings={"ignore_unknown_options": True})
@click.argument("run", type=options.PATH)
@click.argument("prompts", nargs=-1)
@click.option("--data", type=options.PATH, help="In place of prompts, a file to make them from, such as a series.")
@click.option("--tokenizer", metavar="NAME", help="A candidate other than the winner.")
@click.option("--table", "as_table", is_flag=True, help="Print CSV, as --data does: for a series, with quantiles.")
def predict(run: Path, prompts: tuple[str, ...], data: Path | None, tokenizer: str | None, as_table: bool) -> None:
    """Answer prompts with the winner, one answer a line. A ? means that the model wrote no answer."""
    from yoto_cli.table_formats import as_csv

    if bool(prompts) == bool(data):
        raise click.UsageError("give either prompts or --data")
    trained = yoto_core.TrainedModel(run, tokenizer)
    objective, profile, names = trained.objective, trained.profile, prompts
    if data:
        named = objective.prompts_in(profile, data)
        names, prompts = tuple(named), tuple(named.values())
    answers = trained.predict(prompts, warn=False)
    _mention_the_recommendation(run, tokenizer)
    for doubt in without_local_paths(trained.doubts(prompts), [trained.name]):
        terminal.say(f"Note: {doubt}.", stderr=True)
    if data or as_table:
        rows = [row for answered in zip(names, prompts, answers) for row in objective.answer_rows(profile, *answered)]
        click.echo(as_csv(rows), nl=False)
        return
    for answer in answers:
        click.echo("?" if answer is None else printable(answer))


def _bytes(_: click.Context, __: click.Parameter, text: str | None) -> int | None:
    if text is None:
        return None
    match = re.fullmatch(r"([0-9]{1,15}(?:\.[0-9]+)?) ?(?:([kmgt])(i)?)?b?", text.strip().lower())
    size = 0.0
    if match:
        number, prefix, binary = match.groups()
        base = 1024 if binary else 1000
        size = float(number) * base ** _PREFIXES.index(prefix or " ")
    if not 1_000 <= size <= 1e12:
        raise click.BadParameter(f"write a size from 1kB to 1TB, such as 500MB, not {text!r}")
    return round(size)


@click.command("export")
@click.argument("run", type=options.PATH)
@click.argument("folder", type=options.PATH)
@click.option("--tokenizer", metavar="NAME", help="A candidate other than the winner.")
@click.option("--refit", metavar="SIZE", callback=_bytes, help="Fit the tokenizer again on this much text, as in 1GB.")
@click.option("--data", type=options.PATH, multiple=True, help="The text to refit on. By default, the run's.")
@options.shipping
def export(run: Path, folder: Path, tokenizer: str | None, **shipping: Any) -> None:
    """Write the winner's tokenizer and model for transformers."""
    from yoto_core.store.folder import Folder
    from yoto_core.store.manifest import MANIFEST_NAME

    lines = yoto_core.export(run, folder, tokenizer, **shipping)
    if (run / MANIFEST_NAME).exists():
        lines = without_local_paths(lines, Folder(run).config.tokenizers)
    for line in lines:
        terminal.say(line)
    _mention_the_recommendation(run, tokenizer)


@click.command("build")
@click.argument("folder", type=options.PATH)
@options.corpus
@click.option("--tokenizer", metavar="NAME", required=True, help="Such as bpe:32768:gpt4, or extend:2000 with --model.")
@click.option("--model", metavar="hf:NAME", help="A pretrained model to write too, with its new rows started.")
@options.shipping
@options.assignments
def build(
    folder: Path,
    data: tuple[Path, ...],
    group: str | None,
    parallel: tuple[Path, ...],
    tokenizer: str,
    model: str | None,
    assignments: tuple[str, ...],
    **shipping: Any,
) -> None:
    """Fit a tokenizer on a corpus and write it, with no run."""
    given = {"data": data, "group": group, "parallel": parallel, "model": model}
    settings = options.settings_from(given, assignments, "train.steps")
    for line in yoto_core.build(folder, tokenizer, settings, **shipping):
        terminal.say(line)
