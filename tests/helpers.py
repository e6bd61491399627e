import json
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path
from random import Random

from click.testing import CliRunner

import yoto_core
from yoto_cli.main import main
from yoto_core import Evaluated, Trained
from yoto_core.store.folder import read_result  # noqa: F401
from yoto_core.tokens.vocabulary import Vocabulary

TESTS = Path(__file__).parent
ROOT = TESTS.parent
YOTO = [sys.executable, "-m", "yoto_cli"]

TINY = {
    "preset": "cpu",
    "device": "cpu",
    "model.width": 16,
    "model.heads": 2,
    "train.batch_size": 16,
    "train.steps": 6,
    "finals": 0,
    "eval.times": 2,
    "checkpoint.times": 2,
}
EASY = TINY | {
    "tokenizers": ["1digit", "1digit-reverse", "3digit", "3digit-pad", "xval"],
    "model.width": 32,
    "train.batch_size": 48,
    "train.steps": 120,
    "eval.times": 6,
    "checkpoint.times": 6,
    "file.validation_size": 100,
    "file.test_size": 50,
    "selector": "gumbel",
    "scheduler": "sha",
    "sha.last_cut": 0.65,
}


def tiny(task="addition", **settings):
    sizes = {f"{task}.train_size": 200, f"{task}.validation_size": 20, f"{task}.test_size": 20}
    sizes |= {"addition.max_digits": 4} if task == "addition" else {}
    return TINY | {"task": task, "tokenizers": ["1digit", "2digit-hints", "xval"]} | sizes | settings


def unpruned(settings):
    return {key: value for key, value in settings.items() if not key.startswith("sha.")} | {"scheduler": "none"}


def write_copy_task(path):
    path.write_text("".join(f"{number}={number}\n" for number in Random(0).sample(range(1000, 10_000), 1500)))
    return path


def flags(settings):
    return [part for key, value in settings.items() for part in ("--set", f"{key}={json.dumps(value)}")]


def cli(*arguments, code=0):
    """Runs a command in this process. An exception that would be a traceback fails the test."""
    outcome = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert outcome.exit_code == code, outcome.output
    return outcome


def started(*arguments, **options):
    return subprocess.Popen(
        [*YOTO, *map(str, arguments)], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options
    )


def finished(command, code=0, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=300, **options)
    assert done.returncode == code, done.stdout + done.stderr
    return done


def wait_for(condition, process):
    deadline = time.monotonic() + 120
    while not condition():
        assert process.poll() is None, process.communicate()
        assert time.monotonic() < deadline
        time.sleep(0.01)


def distribution(site, name, entry_points):
    info = site / f"{name}-1.2.3.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.2.3\n")
    (info / "entry_points.txt").write_text(
        "[yoto]\n" + "".join(f"{key} = {value}\n" for key, value in entry_points.items())
    )
    return site


def pip_install(target, *sources):
    options = ["--quiet", "--no-deps", "--no-build-isolation", "--no-index", "--target", target]
    finished([sys.executable, "-m", "pip", "install", *options, *sources])
    return target


def contents(folder):
    """What must be equal, to the bit, between two runs: all but the time that they took."""
    names = ("result.json", "metrics.jsonl", "model.safetensors", "scores.safetensors")
    found = {name: (Path(folder) / name).read_bytes() for name in names if (Path(folder) / name).exists()}
    if "result.json" in found:
        found["result.json"] = re.sub(rb'\n "seconds": .*', b"", found["result.json"])
    return found


def events(folder, kind):
    lines = map(json.loads, (Path(folder) / "metrics.jsonl").read_text().splitlines())
    return [line for line in lines if line["event"] == kind]


def vocabulary_for(names, examples):
    profile = yoto_core.Profile.of(examples)
    return Vocabulary({name: yoto_core.prepare(yoto_core.create("tokenizer", name), profile) for name in names})


class StopAt(yoto_core.Observer):
    """Sends this process a real SIGTERM at the first event that `condition` accepts."""

    def __init__(self, condition):
        self.condition = condition

    def on_event(self, event):
        if not event.replayed and self.condition(event):
            os.kill(os.getpid(), signal.SIGTERM)


def at_step(step, kind=yoto_core.Trained):
    return StopAt(lambda event: isinstance(event, kind) and event.step >= step)


class Notices(yoto_core.Observer):
    def __init__(self):
        self.texts = []

    def on_event(self, event):
        if isinstance(event, yoto_core.Notice):
            self.texts.append(event.text)


class StepWatcher(Notices):
    """Calls `action` once, when the screen has reached `step`."""

    def __init__(self, step=0, action=None):
        super().__init__()
        self.heard, self._step, self._action = [], step, action

    def on_event(self, event):
        super().on_event(event)
        if isinstance(event, Trained | Evaluated):
            self.heard.append((type(event).__name__, event.part, event.step))
            if self._action and event.step >= self._step and not event.replayed:
                action, self._action = self._action, None
                action()
