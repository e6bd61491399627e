"""Times each command and each Python call, on a small input and on a large one. Wall times need an idle machine.

The large input has ten times the usual rows, candidates, text and prompts. Models train for a few steps, so what is
timed is all that surrounds training. A command's time includes starting Python, and a call's includes no import.
"""

import json
import multiprocessing
import os
import subprocess
import sys
import sysconfig
import tempfile
from concurrent.futures import ProcessPoolExecutor, as_completed
from contextlib import chdir
from functools import partial
from pathlib import Path
from random import Random
from typing import NamedTuple

import click

from printing import table


class Size(NamedTuple):
    rows: int
    candidates: int
    text_bytes: int
    prompts: int


SIZES = {"small": Size(1_000, 3, 100_000, 1), "large": Size(300_000, 130, 20_000_000, 10_000)}
BRIEF = {"preset": "cpu", "device": "cpu", "train.alone_steps": 5, "eval.times": 1}
ON_TEXT = BRIEF | {"task": "text", "data": "corpus.txt", "finals": 1, "tokenizers": ["bytes", "bpe:1024", "bpe:4096"]}
# A sweep's time is that of its models, so more of them would show nothing new.
_SWEPT = 3


class Inputs:
    """Writes its files into the current folder."""

    def __init__(self, size):
        from yoto_core.plugins.registry import registry

        random = Random(0)
        pairs = [(random.randrange(10**5), random.randrange(10**5)) for _ in range(size.rows)]
        Path("sums.csv").write_text("prompt,answer\n" + "".join(f"{a}+{b}=,{a + b}\n" for a, b in pairs))
        # Lines in a new order, since copies of a passage would be dropped.
        sources = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
        lines = [line for path in sources for line in path.read_text().splitlines(keepends=True)]
        mean_length = sum(map(len, lines)) / len(lines)
        Path("corpus.txt").write_text("".join(random.choices(lines, k=round(size.text_bytes / mean_length))))
        self.prompts = [f"{a}+{b}=" for a, b in pairs[: size.prompts]]
        self.names = list(dict.fromkeys(["1digit", "2digit", "3digit", *registry().expand(["*"])]))[: size.candidates]
        self.on_sums = BRIEF | {"data": "sums.csv", "tokenizers": self.names, "finals": 2}
        self.swept = BRIEF | {"data": "sums.csv", "tokenizers": self.names[:_SWEPT]}


def _flags(settings):
    return [part for key, value in settings.items() for part in ("--set", f"{key}={json.dumps(value)}")]


def commands(inputs):
    names, alone = [part for name in inputs.names for part in ("--tokenizer", name)], ["--jobs", "1"]
    measured = [part for name in ON_TEXT["tokenizers"] for part in ("--tokenizer", name)]
    return {
        "--help": ["--help"],
        "list-plugins": ["list-plugins"],
        "new-plugin": ["new-plugin", "mine"],
        "check-plugin": ["check-plugin", "1digit"],
        "tokenize": ["tokenize", "1234+567=1801", *names],
        "inspect": ["inspect", "--data", "sums.csv"],
        "measure": ["measure", "--data", "corpus.txt", *measured],
        "build": ["build", "built", "--data", "corpus.txt", "--tokenizer", "bpe:4096"],
        "run --dry-run": ["run", "--dry-run", *_flags(inputs.on_sums)],
        "run": ["run", "--out", "run", *alone, *_flags(inputs.on_sums)],
        "run --task text": ["run", "--out", "text", *alone, *_flags(ON_TEXT)],
        "sweep": ["sweep", "--out", "sweep", *alone, *_flags(inputs.swept)],
        "verify": ["verify", "run", "--out", "verified", "--tokenizer", "1digit", *alone],
        "extend": ["extend", "run", "--out", "extended", "--finals", "1", *alone],
        "resume": ["resume", "run"],
        "compare": ["compare", "run", "sweep", "--out", "compared"],
        "report": ["report", "run"],
        "table": ["table", "run"],
        "predict": ["predict", "run", "--tokenizer", "1digit", *inputs.prompts],
        "export": ["export", "verified", "exported", "--tokenizer", "1digit"],
    }


def calls(inputs):
    import yoto_core as yoto
    from yoto_cli.report import write_report

    return {
        "tokenize": lambda: yoto.tokenize("1234+567=1801", inputs.names),
        "load_config": lambda: yoto.load_config(inputs.on_sums),
        "measure": lambda: yoto.measure(ON_TEXT["tokenizers"], {"data": "corpus.txt"}),
        "build": lambda: yoto.build("built", "bpe:4096", {"data": "corpus.txt"}),
        "run --dry-run": lambda: yoto.plan(inputs.on_sums),
        "run": lambda: yoto.run("run", inputs.on_sums, jobs=1),
        "run --task text": lambda: yoto.run("text", ON_TEXT, jobs=1),
        "sweep": lambda: yoto.sweep("sweep", inputs.swept, jobs=1),
        "verify --dry-run": lambda: yoto.plan_verify("run", tokenizers=["1digit"]),
        "verify": lambda: yoto.verify("run", "verified", tokenizers=["1digit"], jobs=1),
        "extend": lambda: yoto.extend("run", "extended", finals=1, jobs=1),
        "resume": lambda: yoto.resume("run"),
        "compare": lambda: yoto.compare("run", "sweep"),
        "report": lambda: write_report("run"),
        "table": lambda: yoto.resume("run").to_frame(),
        "design_effects": lambda: yoto.design_effects("run"),
        "predict": lambda: yoto.predict("run", inputs.prompts, "1digit"),
        "export": lambda: yoto.export("verified", "exported", "1digit"),
    }


def _command(arguments):
    done = subprocess.run([sys.executable, "-m", "yoto_cli", *arguments], capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr)


def _import_everything():
    """What a call would import the first time."""
    import pandas  # noqa: F401
    import scipy.stats  # noqa: F401
    from transformers import AutoModelForCausalLM, AutoTokenizer, LlamaForCausalLM  # noqa: F401

    import yoto_core.api  # noqa: F401


def _timed(action):
    """A failure is a figure too, so that it costs no other."""
    before = os.times()
    try:
        action()
    except Exception as error:
        return {"failed": str(error)}
    after = os.times()
    cpu = sum(after[:4]) - sum(before[:4])
    return {"seconds": round(after.elapsed - before.elapsed, 2), "cpu_seconds": round(cpu, 2)}


def measure(kind, size, only, out):
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        # So that nothing fitted or read earlier is found again.
        os.environ["XDG_CACHE_HOME"] = str(Path("cache").absolute())
        inputs = Inputs(SIZES[size])
        if kind == "call":
            _import_everything()
            actions = calls(inputs)
        else:
            actions = {name: partial(_command, arguments) for name, arguments in commands(inputs).items()}
        found = {}
        for name, action in actions.items():
            if not only or name in only:
                found[name] = _timed(action)
                with out.open("a") as file:
                    print(json.dumps({"kind": kind, "size": size, "name": name} | found[name]), file=file)
    return (kind, size), found


def _cell(figures, clock):
    if figures is None:
        return ""
    return "failed" if "failed" in figures else f"{figures[clock]:.1f}"


@click.command(help=__doc__)
@click.argument("only", nargs=-1)
@click.option("--kind", "kinds", multiple=True, type=click.Choice(["command", "call"]), default=["command", "call"])
@click.option("--size", "sizes", multiple=True, type=click.Choice(list(SIZES)), default=["large", "small"])
@click.option("--jobs", default=2, show_default=True, help="Columns to measure at once, each on one core.")
@click.option("--cpu", is_flag=True, help="Show CPU seconds, for a busy machine.")
@click.option("--out", type=Path, default="commands.jsonl", show_default=True, help="Gets each figure as it comes.")
def main(only, kinds, sizes, jobs, cpu, out):
    out.write_text("")
    os.environ |= {"OMP_NUM_THREADS": "1", "RAYON_NUM_THREADS": "1"}
    with ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as processes:
        work = [processes.submit(measure, kind, size, only, out.absolute()) for size in sizes for kind in kinds]
        found = dict(column.result() for column in as_completed(work))
    columns = [(kind, size) for kind in kinds for size in SIZES if size in sizes]
    names = dict.fromkeys(name for column in columns for name in found[column])
    clock = "cpu_seconds" if cpu else "seconds"
    rows = [[f"`{name}`", *(_cell(found[column].get(name), clock) for column in columns)] for name in names]
    table([clock.replace("_", " "), *(f"{kind}, {size}" for kind, size in columns)], rows)
