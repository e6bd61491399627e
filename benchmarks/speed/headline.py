"""Wall time to a right answer on two cores: yoto against Optuna driving transformers' Llama. Run it on an idle machine.

An answer is right if it is the best candidate, or within the margin of it. Replays on the kept tables give the least
cost at which three in four of a side's searches are right. Each side is then run for real with that cost, and again
with its own defaults. yoto is timed from its start to its report, and the peer from its imports to its pick.
"""

import json
import math
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import fmean, geometric_mean

import click

import printing
import records
import suite
from search import tuners
from search.replay import replayed
from speed import usual_stack
from tables import drawn_field, kept_table

TABLES = [
    "addition-230",
    "products-230",
    "subtraction-230",
    "addition",
    "multiplication",
    "harder",
    "narrow",
    "products",
]
NEEDED = records.RESULTS / "headline-costs.json"
PEER = "Optuna's TPE"
_RIGHT_SHARE = 0.75
_RUNS = 16
# In average models. Under 5, a run of 230 shortens its screen, and no such screen is kept.
_LARGE_BUDGETS, _SMALL_BUDGETS = (5, 7, 10, 14, 20), (1.5, 2, 3, 4, 5, 6, 7.5, 9, 13)
# Optuna has no default for this. Its README's example has 100.
_USUAL_TRIALS = 100
_TOY = {"train.alone_steps": 20}


def _is_right(table, field, pick, regret):
    """The best itself can have a regret, since a pick is valued on some of its seeds."""
    best = table.best_first(field)[0]
    return pick == best or regret <= table.margin(best)


def _is_enough(table, budget):
    wrong = 0
    for number in range(_RUNS):
        run = replayed(table, number, budget)
        wrong += not _is_right(table, run.field, run.verdict.winner, run.regret)
        if wrong > (1 - _RIGHT_SHARE) * _RUNS:
            return False
    return True


def yoto_budget(table):
    """The least of the budgets that is enough, or None."""
    budgets = _LARGE_BUDGETS if table.is_large else _SMALL_BUDGETS
    return next((budget for budget in budgets if _is_enough(table, budget)), None)


def peer_cost(table):
    """The exact cost that is enough, and the pruner's first rung that needs least. None if its longest is not."""
    fields, enough = [drawn_field(table, number) for number in range(_RUNS)], []
    for first_rung in tuners.PEERS[PEER][1]:
        searches = [tuners.picks(table, field, number, PEER, first_rung) for number, field in enumerate(fields)]
        for cost in {spent for picks in searches for spent, _ in picks}:
            are_right = [
                _is_right(table, field, tuners.pick_at(cost, picks), tuners.regret_at(cost, picks, table, field))
                for picks, field in zip(searches, fields)
            ]
            if fmean(are_right) >= _RIGHT_SHARE:
                enough.append((cost, first_rung))
    return min(enough, default=None)


def needed_costs(names, again):
    kept = json.loads(NEEDED.read_text()) if NEEDED.exists() else {}
    for name in names:
        if again or name not in kept:
            table = kept_table(name)
            cost, first_rung = peer_cost(table) or (None, None)
            kept[name] = {"yoto": yoto_budget(table), "peer": cost, "first_rung": first_rung}
            NEEDED.write_text(json.dumps(kept, indent=1) + "\n")
    return kept


def _wall_seconds(command):
    began = time.monotonic()
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise click.ClickException(done.stderr)
    return time.monotonic() - began, done.stdout


def _timed(table, seconds, pick):
    regret = table.regret(table.models, pick) if pick else math.inf
    is_right = _is_right(table, table.models, pick, regret)
    return {"seconds": round(seconds, 1), "pick": pick, "regret": round(regret, 3), "right": is_right}


def time_yoto(table, seed, changes, budget=None):
    settings = {"preset": "cpu", "device": "cpu", "seed": seed} | suite.SETTINGS[table.name]
    # The tables' screens were quick, whatever the length of a full one.
    settings.pop("train.steps", None)
    settings["train.alone_steps"] = records.config_of(table.name).train.alone_steps
    settings |= changes | ({"budget": f"{budget}models"} if budget else {})
    flags = [part for key, value in settings.items() for part in ("--set", f"{key}={json.dumps(value)}")]
    with tempfile.TemporaryDirectory() as scratch:
        command = [sys.executable, "-m", "yoto_cli", "run", "--json", "--jobs", str(usual_stack.CORES)]
        seconds, printed = _wall_seconds([*command, "--out", f"{scratch}/run", *flags])
    return _timed(table, seconds, json.loads(printed)["winner"])


def time_peer(table, seed, import_seconds, cost=None, first_rung=None):
    """With no `cost`, it has Optuna's own sampler and pruner, which are TPE and the median rule."""
    import optuna

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    began = time.monotonic()
    if cost:
        pick = usual_stack.search(table, tuners.optuna_study(seed, first_rung), seed, cost, len(table.models))
    else:
        search = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed))
        pick = usual_stack.search(table, search, seed, math.inf, _USUAL_TRIALS)
    return _timed(table, import_seconds + time.monotonic() - began, pick)


def _print(found, way):
    rows, shares = [], []
    for name, ways in found.items():
        ours, theirs = ways[way]["yoto"], ways[way]["peer"]
        cells = []
        for side in (ours, theirs):
            cells += [f"{side['seconds']:.0f}", f"{side['regret']:.2f}"] if side else ["never right", ""]
        if ours and theirs:
            shares.append(ours["seconds"] / theirs["seconds"])
        rows.append([name, *cells, f"{shares[-1]:.2f}" if ours and theirs else ""])
    if shares:
        rows.append(["geometric mean", "", "", "", "", f"{geometric_mean(shares):.2f}"])
    printing.table([way, "yoto: seconds", "regret", "Optuna: seconds", "regret", "yoto's share of the time"], rows)


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice(TABLES))
@click.option("--out", type=Path, default="headline.json", show_default=True, help="Written after each table.")
@click.option("--seed", default=1, show_default=True)
@click.option("--replay", is_flag=True, help="Find the costs again, as after a change to the search, and time nothing.")
@click.option("--toy", is_flag=True, help="A few steps, to try this script. Its figures mean nothing.")
def main(names, out, seed, replay, toy):
    names, changes = names or TABLES, _TOY if toy else {}
    needed, found = needed_costs(names, replay), {}
    head = ["least cost", "yoto", PEER, "its first rung"]
    printing.table(head, [[name, *needed[name].values()] for name in names])
    if replay:
        return
    imports = "import optuna; from transformers import LlamaForCausalLM"
    import_seconds = min(_wall_seconds([sys.executable, "-c", imports])[0] for _ in range(2))
    for name in names:
        table, (budget, cost, first_rung) = kept_table(name), needed[name].values()
        usual_stack.prepare(name, tuple(changes.items()))
        least = {
            "yoto": budget and time_yoto(table, seed, changes, budget),
            "peer": cost and time_peer(table, seed, import_seconds, cost, first_rung),
        }
        defaults = {"yoto": time_yoto(table, seed, changes), "peer": time_peer(table, seed, import_seconds)}
        found[name] = {"least cost": least, "defaults": defaults}
        out.write_text(json.dumps(found, indent=1) + "\n")
        click.echo(f"{name}: {found[name]}", err=True)
    _print(found, "least cost")
    _print(found, "defaults")
