from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from yoto_cli import options, terminal
from yoto_cli.tables import PlainTable

if TYPE_CHECKING:
    from yoto_core.interfaces.task import Inspection

_WIDEST_CELL = 120


@click.command("inspect")
@options.data
@click.option("--limit", type=click.IntRange(0, 10**9), default=10, show_default=True, help="Rows to show.")
@click.option("--preset", help="cpu, gpu or paper, which set the sizes of the splits. By default, cpu.")
@options.config_file
@options.assignments
@options.as_json
def command(limit: int, config_file: Path | None, assignments: tuple[str, ...], as_json: bool, **given: Any) -> None:
    """Show how data is read, split and scored. Nothing is trained."""
    from yoto_core.config.loading import load_config
    from yoto_core.data.dataset import inspect_data
    from yoto_core.data.evaluation_sets import added_sets, rankable_metrics, ranking_metric, with_probes_read

    # Looking for a GPU would load torch.
    config = load_config({"device": "cpu"} | options.settings_from(given, assignments, "train.steps"), config_file)
    inspection = inspect_data(config, limit)
    dataset = with_probes_read(config, inspection.dataset) if len(inspection.dataset.train) else inspection.dataset
    sets = added_sets(config, dataset)
    metric, metrics = ranking_metric(config, dataset, sets).name, list(rankable_metrics(dataset, sets))
    splits = {"train": len(dataset.train), "validation": len(dataset.validation), "test": len(dataset.test)}
    if as_json:
        terminal.show_json(
            {
                "rows": inspection.rows,
                "metric": metric,
                "notes": list(dataset.notes),
                "examples": [example._asdict() for example in inspection.examples],
                "summary": list(dataset.summary),
                "metrics": metrics,
                "splits": splits,
                "groups": list(dataset.groups.names) if dataset.groups else [],
            }
        )
        return
    if inspection.examples:
        terminal.show_table(_table(inspection))
    for line in dataset.summary:
        terminal.say(line)
    if len(dataset.train) and not any("to validate" in line for line in dataset.summary):
        terminal.say("Split: {train:,} to train, {validation:,} to validate, {test:,} to test.".format(**splits))
    others = [name for name in metrics if name != metric]
    if others:
        terminal.say(f"Ranked on {metric}. Also reported: {', '.join(others)}.")
    for note in dataset.notes:
        terminal.say(f"Note: {note}")


def _table(inspection: "Inspection") -> PlainTable:
    examples = inspection.examples
    if not any(row.prompt for row in examples):
        columns = {"document": [_shortened(row.answer) for row in examples]}
    else:
        marks = "<{}>" if terminal.console().options.ascii_only else "‹{}›"
        columns = {
            f"prompt, with {marks.format('numbers')} marked": [_marked(row.prompt, marks) for row in examples],
            "answer": [_marked(row.answer, marks) for row in examples],
        }
        if any(row.scored != row.answer for row in examples):
            columns["scored"] = [_marked(row.scored, marks) for row in examples]
    if any(row.group for row in examples):
        columns["group"] = [_shortened(row.group or "") for row in examples]
    return PlainTable(list(columns), [list(row) for row in zip(*columns.values())], tuple(columns))


def _marked(text: str, marks: str) -> str:
    from yoto_core.interfaces.numerals import split_numbers

    return _shortened(
        "".join(piece if isinstance(piece, str) else marks.format(piece) for piece in split_numbers(text))
    )


def _shortened(text: str) -> str:
    """The end stays, as a final answer is there."""
    return text if len(text) <= _WIDEST_CELL else f"{text[: _WIDEST_CELL * 2 // 3]} … {text[-_WIDEST_CELL // 4 :]}"
