"""A finished job on one screen: the answer, the leaders, and as much of the rest as fits."""

import shlex
from collections.abc import Iterator
from pathlib import Path

from yoto_cli import design, probe_tables, tables, terminal, text_tables, trade_offs, trends
from yoto_cli.answer import answer_for
from yoto_cli.fitting import Screen
from yoto_cli.glossary import Glossary
from yoto_core.jobs.effects import effects_of
from yoto_core.present import wording, words
from yoto_core.present.questions import questions_legend
from yoto_core.present.result import Result
from yoto_core.store.folder import Folder
from yoto_core.store.log import Log
from yoto_core.store.sharing import to_share

_ROWS_OF_LESSER_TABLES = 3


def show_result(result: Result, path: Path) -> None:
    config = Folder(path).config
    effects = to_share(design.not_asked(result, effects_of(result, Log(path).replay())), config)
    result, config = to_share((result, config), config)
    answer, leaders, screen = answer_for(result, config, str(path)), tables.leaders(result), Screen()
    screen.say(f"{answer.use}.", "bold", always=True)
    screen.say(answer.certainty, always=True)
    screen.command(f"Next: {answer.command}")
    screen.table(design.questions(result), questions_legend(result), always=True)
    screen.table(tables.ranking(result, leaders), tables.ranking_legend(result), always=True)
    screen.table(trade_offs.table(result, leaders), trade_offs.caption(result), always=True)
    screen.table(probe_tables.main_scores(result, leaders), always=True)
    screen.say("")
    for line in [f"{wording.headline(result)}.", *wording.explanations(result), *trends.lines(result)]:
        # With two tables above them, these could find no room.
        screen.say(line, always=bool(result.adaptation or result.side_scores or result.at_target))
    if result.winner and (effects or not result.questions):
        screen.say(design.sentence(result, effects))
    screen.say_all([*_failures(result), *words.once_each(result.notes)])
    took = "" if result.seconds is None else f" It took {words.duration(result.seconds)} on {result.device}."
    screen.say(f"Cost: {wording.cost(result)}.{took}")
    if not result.ranking[0].text:
        screen.say_all(_meaning(result))

    few = tables.leaders(result, _ROWS_OF_LESSER_TABLES)
    screen.table(trends.table(result))
    screen.table(text_tables.at_target(result, few), f"Costs at {result.target}.")
    screen.table(tables.by_group(result, few))
    screen.table(text_tables.overview(text_tables.figures_of(few)))
    if len(leaders) < len(result.ranking):
        terminal.say_unbroken(f"All {len(result.ranking)} candidates: yoto table {shlex.quote(str(path))}")
    if screen.left_out:
        terminal.say("The report has the notes and tables that did not fit here.")


def _failures(result: Result) -> Iterator[str]:
    if failed := [entry for entry in result.ranking if entry.score is None]:
        more = f" {len(failed) - 1} more failed too." if len(failed) > 1 else ""
        yield f"{failed[0].name} has no score: {(failed[0].reason or 'it failed').rstrip('.')}.{more}"


def _meaning(result: Result) -> Iterator[str]:
    if result.recommended and (meanings := Glossary().new_words(result.recommended)):
        yield " ".join(f"{meaning}." for meaning in meanings)
