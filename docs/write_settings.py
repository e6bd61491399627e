"""`python docs/write_settings.py` writes the tables of settings.md from the code. A test keeps them current."""

import json
from pathlib import Path

import attrs

from yoto_core import load_config
from yoto_core.config.plugin_settings import setting_fields
from yoto_core.config.schema import SECTIONS, Config
from yoto_core.plugins.factory import table_name
from yoto_core.plugins.settings import fields_of

PAGE = Path(__file__).with_name("settings.md")
MARK = "<!-- docs/write_settings.py writes all that follows. -->\n"

PRESETS = ["cpu", "gpu", "paper"]
DEFAULT_PLUGINS = ["task", "selector", "scheduler", "searcher", "executor", "prober"]
# For each heading: a sentence, and the core's sections or the plugins, as (kind, name), whose settings it lists.
HEADINGS = {
    "The job": ("", [""]),
    "Model and training": ("", ["model", "train", "eval", "verdict", "checkpoint"]),
    "Built-in tasks": ("Each has the settings of `addition`.", [("task", "addition"), ("task", "mixed")]),
    "Your own problems": ("", [("task", "file")]),
    "Corpora": ("`text` also has the settings of `file` from `data` to `weights`.", [("task", "text")]),
    "Probes": ("", [("prober", "labels")]),
    "Tokenizers": (
        "`unigram` has the settings of `bpe`, except `merges`. `swap` has those of `extend`, "
        "and `p1000` and `b1999` that of `p10`.",
        [("tokenizer", name) for name in ("xval", "p10", "bittokens", "bpe:512", "extend:100")],
    ),
    "A pretrained model": ("", [("backbone", "hf:NAME")]),
    "The screen": (
        "Settings for just one selector or scheduler also choose it. `bo` needs the extra of that name.",
        [("selector", "progress"), ("selector", "bo"), ("selector", "gumbel"), ("scheduler", "sha")],
    ),
    "Clusters": ("", [("executor", "ray"), ("executor", "slurm")]),
}
# Tables that extend another one, whose settings are listed once.
EXTENDS = {"mixed": ("task", "addition"), "text": ("task", "file")}


def shown(value):
    if isinstance(value, attrs.Factory):
        value = value.factory()
    if isinstance(value, list | tuple):
        return ", ".join(value)
    return value if isinstance(value, str) else json.dumps(value)


def markdown(head, rows):
    lines = [" | ".join(["", *cells, ""]).strip() for cells in [head, *rows]]
    return "\n".join([lines[0], "|---" * len(head) + "|", *lines[1:]])


def declared(source):
    """The settings of a section or a plugin, by their dotted names."""
    if isinstance(source, str):
        table, fields = source, fields_of(SECTIONS.get(source, Config))
    else:
        kind, name = source
        table, fields = table_name(name, kind), setting_fields(kind, name)
    if table in EXTENDS:
        listed = {key: field.metadata["help"] for key, field in setting_fields(*EXTENDS[table]).items()}
        fields = {key: field for key, field in fields.items() if listed.get(key) != field.metadata["help"]}
    return {f"{table}.{key}".lstrip("."): field for key, field in fields.items() if "help" in field.metadata}


def meaning(field):
    help_text, choices = field.metadata["help"], field.metadata["choices"]
    return f"{help_text}. One of {', '.join(f'`{choice}`' for choice in choices)}" if choices else help_text


def default(key, field):
    """The core names no plugin, so the presets choose the default ones."""
    if key in DEFAULT_PLUGINS:
        return getattr(load_config({"preset": "cpu", "device": "cpu"}), key)
    return shown(field.default)


def preset_table(settings, keys):
    """The values that a job on a CPU resolves to."""
    configs = [load_config({"preset": preset, "device": "cpu"} | settings).to_dict() for preset in PRESETS]

    def value(tables, key):
        table, _, name = key.rpartition(".")
        return shown(tables[table][name] if table else tables[name])

    rows = [[f"`{key}`", *(value(tables, key) for tables in configs)] for key in keys]
    return markdown(["setting", *(f"`{preset}`" for preset in PRESETS)], rows)


def presets():
    task = load_config({"preset": "cpu", "device": "cpu"}).task
    training = ["model.size", "train.steps", "train.alone_steps", "train.batch_size"]
    problems = [f"{task}.{key}" for key in ("max_digits", "train_size", "validation_size")]
    steering = ["train.optimizer", "selector", "scheduler", "finals"]
    return [
        "## Presets",
        "The default is `gpu` where there is CUDA, and otherwise `cpu`. `paper` follows the paper to the letter.",
        preset_table({}, [*problems, *training, *steering]),
        "With `--task text`:",
        preset_table({"task": "text", "data": __file__}, [*training, "text.span"]),
        "A preset changes some other defaults below too. `--show-settings` gives the values in force.",
    ]


def current_page():
    blocks = presets()
    for heading, (sentence, sources) in HEADINGS.items():
        fields = {key: field for source in sources for key, field in declared(source).items()}
        rows = [[f"`{key}`", default(key, field), meaning(field)] for key, field in fields.items()]
        blocks += [f"## {heading}", sentence, markdown(["setting", "default", "meaning"], rows)]
    opening = PAGE.read_text().partition(MARK)[0]
    return f"{opening}{MARK}\n" + "\n\n".join(filter(None, blocks)) + "\n"


if __name__ == "__main__":
    PAGE.write_text(current_page())
