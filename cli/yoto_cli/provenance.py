"""Where a result came from, with no path of this machine."""

import re
import shlex
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path

from yoto_cli.options import DATA_FILES
from yoto_core.config.schema import Config
from yoto_core.events import Event, Observer, Started
from yoto_core.plugins.factory import table_name
from yoto_core.present import wording, words
from yoto_core.present.result import Result
from yoto_core.store.files import write_whole
from yoto_core.store.folder import Folder
from yoto_core.store.sharing import settings_to_share, to_share

_COMMAND_NAME = "command.txt"
_DATA_OPTIONS = [f"--{name.replace('_', '-')}" for name in DATA_FILES]
_OUTSIDE = r"(?:\.\.|~\w*)?/"
# A folder's name may hold a comma or a quote, so those end a path only where a list's next item plainly starts.
_NEXT_ITEM = rf"""["']\s*,\s*["']|,\s*(?:\w+:|{_OUTSIDE})"""
# The folders of a path that leaves the working folder: alone, after `hf:` or `--data=`, or in a list.
_FOLDERS = re.compile(rf"""(?:^|(?<=[=:,\["'])){_OUTSIDE}(?:(?:(?!{_NEXT_ITEM}).)*/)?""")


def without_folders(argument: str) -> str:
    return _FOLDERS.sub(".../", argument)


def _shortened(arguments: Sequence[str]) -> Iterator[str]:
    """Data is named as in the report's settings: without its folders, even those within the working folder."""
    for before, argument in pairwise(["", *arguments]):
        start = next((f"{option}=" for option in _DATA_OPTIONS if argument.startswith(f"{option}=")), "")
        path = Path(argument.removeprefix(start))
        if (start or before in _DATA_OPTIONS) and len(path.parts) > 1:
            yield f"{start}.../{path.name}"
        else:
            yield without_folders(argument)


class CommandRecord(Observer):
    """Keeps the command that started a job in its folder. It is not in the result, which equal jobs share."""

    def __init__(self, arguments: Sequence[str]) -> None:
        self._command = shlex.join(["yoto", *_shortened(arguments)])

    def on_event(self, event: Event) -> None:
        if isinstance(event, Started):
            write_whole(event.folder / _COMMAND_NAME, words.printable(self._command) + "\n")


def model_in_words(config: Config) -> str:
    model, backbone = config.model, config.plugins.get("backbone", {})
    if not model.backbone:
        return f"Llama from scratch, {words.counted(model.shape.layers, 'layer')} of width {model.shape.width}"
    if "pretrained" not in backbone:
        return model.backbone
    if not backbone["pretrained"]:
        return f"{model.backbone}, from scratch"
    return f"{model.backbone}, pretrained" + (f", with LoRA of rank {backbone['lora']}" if backbone.get("lora") else "")


def is_generated_by_yoto(folder: Folder) -> bool:
    """Whether the problems are those of a built-in task, and so nobody's secret."""
    package = folder.manifest.plugins.get(f"task {folder.config.task}", "").partition(" ")[0]
    return package == "yoto" and not folder.manifest.files


def _data(folder: Folder, result: Result) -> str:
    config = folder.config
    table = settings_to_share(config).get(table_name(config.task), {})
    files = []
    for value in filter(None, map(table.get, folder.manifest.files)):
        files += [Path(path).name for path in (value if isinstance(value, list) else [value])]
    said = words.listed(files) if files else f"the task {config.task}"
    if is_generated_by_yoto(folder) and "max_digits" in table:
        said += f", with operands of up to {words.counted(table['max_digits'], 'digit')}"
        if longer := table.get("test_digits"):
            said += f" in training and {longer} in scoring"
    if not result.problems:
        return said
    sizes = "{train:,} to train, {validation:,} to validate and {test:,} to test".format(**result.problems)
    return f"{said}; {result.unit}: {sizes}"


def provenance(folder: Folder, result: Result) -> dict[str, str]:
    """What an older folder did not record is left out."""
    config, command = folder.config, folder.path / _COMMAND_NAME
    steps = config.train.alone_steps if result.finals else result.steps
    length = f"{words.counted(steps, 'step')} of {words.counted(config.train.batch_size, 'row')}"
    facts = {
        "Model": f"{model_in_words(to_share(config, config))}; {length}",
        "Data": _data(folder, result),
        "Command": command.read_text("utf-8", "replace").strip() if command.is_file() else "",
        "Version": ", ".join(sorted(set(folder.manifest.plugins.values()))),
        "Device": result.device or config.device,
        "Time": "" if result.seconds is None else words.duration(result.seconds),
        "Cost": wording.cost(result),
    }
    return {title: fact for title, fact in facts.items() if fact}
