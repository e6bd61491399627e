"""Kills runs with SIGKILL at random moments, resumes them, and compares every file with an unbroken run's."""

import json
import multiprocessing
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from random import Random

import click

import yoto_core

COMPARED = ("model.safetensors", "scores.safetensors", "result.json", "metrics.jsonl")
SMALL = {
    "preset": "cpu",
    "device": "cpu",
    "model.width": 32,
    "train.batch_size": 48,
    "train.steps": 120,
    "eval.times": 6,
}
SMALL |= {"tokenizers": ["1digit", "1digit-reverse", "2digit", "3digit", "xval"], "file.validation_size": 100}
KINDS = [("gumbel", "sha"), ("bo", "sha"), ("uniform", "none")]


def work(folder, settings):
    if folder.exists():
        yoto_core.resume(folder)
    else:
        yoto_core.run(folder, settings)


def half_written(folder):
    return list(folder.glob("**/.*.partial"))


def kill_once(context, folder, settings, delay, during_save):
    """Says what the run was doing, or None if it finished first."""
    leftovers = {path: path.stat().st_mtime_ns for path in half_written(folder)}
    process = context.Process(target=work, args=(folder, settings))
    process.start()
    process.join(delay)
    while during_save and process.is_alive() and not set(half_written(folder)) - set(leftovers):
        time.sleep(0.0002)
    process.kill()
    process.join()
    if process.exitcode > 0:
        raise click.ClickException("a run failed by itself")
    if (folder / "result.json").exists():
        return None
    if set(half_written(folder)) - set(leftovers):
        return "during a save"
    return "between saves" if list(folder.glob("checkpoints/step-*")) else "before the first checkpoint"


@click.command()
@click.option("--kills", default=50, show_default=True)
@click.option("--seed", default=0, show_default=True)
def main(kills, seed):
    # Children are forked with torch loaded, so that kills land in the run and not in its imports.
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["yoto_core.api", "yoto_selectors.gaussian_process", "torch._dynamo"])
    random, moments, different, runs = Random(seed), Counter(), 0, 0
    with tempfile.TemporaryDirectory() as name:
        scratch, lengths = Path(name), {}
        (scratch / "data.txt").write_text(
            "".join(f"{each}={each}\n" for each in random.sample(range(1000, 10_000), 1500))
        )
        while moments.total() < kills:
            selector, scheduler = KINDS[runs % len(KINDS)]
            settings = SMALL | {"data": scratch / "data.txt", "selector": selector, "scheduler": scheduler}
            settings |= {"sha.last_cut": 0.65} if scheduler == "sha" else {}
            unbroken, folder, runs = scratch / selector, scratch / f"run-{runs}", runs + 1
            if selector not in lengths:
                began = time.monotonic()
                work(unbroken, settings)
                lengths[selector] = time.monotonic() - began
            while moments.total() < kills and (
                moment := kill_once(
                    context, folder, settings, random.uniform(0, lengths[selector] / 2), random.random() < 0.4
                )
            ):
                moments[moment] += 1
            work(folder, settings)
            different += any((folder / each).read_bytes() != (unbroken / each).read_bytes() for each in COMPARED)
    click.echo(json.dumps({"kills": dict(moments), "runs": runs, "runs_that_differ": different}))
    sys.exit(different > 0)


if __name__ == "__main__":
    main()
