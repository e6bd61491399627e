"""Budgets, the quick screen, and models that stop and go on, in real runs."""

import json
import shutil
import threading
from pathlib import Path
from random import Random

import pytest
import torch
from attrs import evolve

import yoto_core
from helpers import StopAt, cli, contents, flags, read_result, tiny
from yoto_core import Evaluated, InputError, Interrupted
from yoto_core.config.schema import parse_budget
from yoto_core.data.study import new_study
from yoto_core.jobs.devices import resolve_auto
from yoto_core.jobs.trial import run_trial
from yoto_core.search.planner import Planner
from yoto_core.store.checkpoints import Checkpoints
from yoto_core.store.outcome import read_trial
from yoto_core.training.distributed import DistributedContext


@pytest.fixture(scope="module")
def settings(easy):
    left_out = ("finals", "train.steps", "selector", "scheduler", "sha.last_cut")
    kept = {key: value for key, value in easy.items() if key not in left_out}
    return kept | {"train.alone_steps": 50, "eval.times": 5, "checkpoint.times": 1, "budget": "4models"}


@pytest.fixture(scope="module")
def budget_run(settings, tmp_path_factory):
    folder = tmp_path_factory.mktemp("budget") / "run"
    yoto_core.run(folder, settings)
    return folder


def stored_flops(folder):
    return json.loads((Path(folder) / "run.json").read_text())["search"]["flops"]


@pytest.mark.parametrize(
    ("text", "read"),
    [
        ("20min", (1200, "seconds")),
        (" 1.5 Hours", (5400, "seconds")),
        ("90s", (90, "seconds")),
        ("5PFLOP", (5e15, "flops")),
        ("2e12 flops", (2e12, "flops")),
        ("10models", (10, "models")),
        ("1 model", (1, "models")),
    ],
)
def test_a_budget_is_read_as_people_type_it(text, read):
    assert parse_budget(text) == read


@pytest.mark.parametrize("text", ["10", "10m", "0models", "-1h", "ten models", "1,5h"])
def test_a_budget_that_is_unclear_is_refused(text):
    assert "as in 20min" in cli("run", "--budget", text, "--dry-run", code=2).stderr


def test_a_budget_that_is_too_small_is_refused_before_any_training(settings):
    with pytest.raises(InputError, match="the screen and one model alone would take"):
        yoto_core.run("run", settings | {"budget": "0.5models"})
    assert not Path("run").exists()
    with pytest.raises(InputError, match="takes no budget"):
        yoto_core.sweep("sweep", settings)


def test_a_run_keeps_its_budget_and_stops_the_hopeless(settings, budget_run):
    result, plan = read_result(budget_run), yoto_core.plan(settings)
    assert result.total_flops.total <= stored_flops(budget_run) == pytest.approx(4 * plan.model_flops)
    assert result.winner in ("1digit", "1digit-reverse")
    screen, *finals = result.trials
    assert screen.quick_problems and screen.steps < 50
    stopped = [result[trial.tokenizers[0]] for trial in finals if trial.stop_at]
    assert stopped and all(0 < entry.forecast.trained < 1 and not entry.alone for entry in stopped)
    assert sum((entry.alone or entry.forecast).chance_best for entry in result.ranking) == pytest.approx(1)
    assert not list(budget_run.glob("parts/*/checkpoints"))
    assert "stopped at" in cli("resume", budget_run).stdout


def test_a_search_resumes_exactly_and_tells_each_evaluation_once(settings, budget_run):
    class Evaluations(yoto_core.Observer, list):
        def on_event(self, event):
            if isinstance(event, Evaluated):
                self.append((event.part, event.step))

    with pytest.raises(Interrupted):
        yoto_core.run("run", settings, observers=[StopAt(lambda event: getattr(event, "step", 0) == 30)])
    told = Evaluations()
    yoto_core.resume("run", observers=[told])
    assert contents("run") == contents(budget_run)
    assert len(told) == len(set(told)) == Path("run/metrics.jsonl").read_text().count('"evaluated"')


def test_a_stopped_models_damaged_log_is_computed_again(settings, budget_run):
    shutil.copytree(budget_run, "run")
    stopped = next(trial for trial in read_result(budget_run).trials if trial.stop_at)
    log = Path("run") / stopped.folder / "metrics.jsonl"
    whole = log.read_bytes()
    log.write_bytes(whole[:-9])
    yoto_core.resume("run", files={"data": settings["data"]})
    assert log.read_bytes() == whole
    assert contents("run") == contents(budget_run)


def test_a_trial_that_stops_and_goes_on_equals_an_unbroken_one():
    study = new_study(resolve_auto(yoto_core.load_config(tiny(**{"train.alone_steps": 20, "eval.times": 4}))))
    trial = evolve(Planner(study).alone("2digit-hints", 0), keeps_model=True)

    def train(folder, stop_at):
        shortened = evolve(trial, stop_at=stop_at)
        run_trial(
            study, shortened, Path(folder), torch.device("cpu"), DistributedContext(), lambda _: None, lambda: False
        )
        return read_trial(Path(folder), shortened)

    train("unbroken", None)
    first = train("stopped", 5)
    assert not first.has_ended and [evaluation.step for evaluation in first.evaluations] == [5]
    assert read_trial(Path("stopped"), trial) is None
    train("stopped", 15)
    assert train("stopped", None).has_ended
    assert contents(Path("stopped", trial.folder)) == contents(Path("unbroken", trial.folder))
    assert read_trial(Path("stopped"), first.trial) == first


def test_a_time_becomes_flops_once(settings):
    stop = StopAt(lambda event: isinstance(event, yoto_core.Trained))
    for folder, budget in (("short", "10min"), ("long", "1000h")):
        with pytest.raises(Interrupted):
            yoto_core.run(folder, settings | {"budget": budget}, observers=[stop])
    assert stored_flops("long") > 100 * stored_flops("short") > 0
    assert "Time on this machine: about" in cli("run", "--dry-run", *flags(settings)).stdout


def test_a_time_pays_for_each_loading_and_saving_of_a_model(settings, monkeypatch):
    # As for a large model on a slow disk: beside this, the training takes no time.
    monkeypatch.setattr("yoto_core.jobs.timing._seconds_a_checkpoint", lambda size: 1000)
    never_settled = {"verdict.confidence": 0.999, "verdict.margin": 1e-5, "round_size": 1}
    result = yoto_core.run("run", settings | never_settled | {"budget": "7500s"}, jobs=1)
    assert 5 <= sum(map(len, result.rounds)) <= 8


def test_a_time_pays_for_a_worker_that_waits(settings, monkeypatch):
    monkeypatch.setattr("yoto_core.jobs.timing._seconds_a_checkpoint", lambda size: 1000)

    def one_at_a_time(self, search):
        return [] if search.running else [search.to_the_end(next(iter(search.entrants)), len(search.curves))]

    monkeypatch.setattr("yoto_searchers.racing.Racing.ask", one_at_a_time)
    result = yoto_core.run("run", settings | {"budget": "5500s"}, jobs=2)
    # Each takes 1,000 seconds, after as many for the screen. Two busy workers would finish eight.
    assert 4 <= sum(trial.alone for trial in result.trials) <= 5


def test_with_no_checkpoints_planned_only_a_stopped_model_is_saved(settings, monkeypatch):
    saved, save = [], Checkpoints.save
    monkeypatch.setattr(Checkpoints, "save", lambda *arguments: (saved.append(arguments[1]), save(*arguments)))
    result = yoto_core.run("run", settings | {"checkpoint.times": 0}, jobs=1)
    stops = [step for trials in result.rounds[1:] for step in trials.values() if step < settings["train.alone_steps"]]
    assert sorted(saved) == sorted(stops) != []


def test_a_plan_bounds_the_disk_that_the_weights_take(settings):
    class Disk(yoto_core.Observer, list):
        def on_event(self, event):
            self.append(sum(path.stat().st_size for path in Path("run").rglob("*.safetensors")))

    yoto_core.run("run", settings, jobs=1, observers=[sizes := Disk()])
    assert max(sizes) < yoto_core.plan(settings).disk_bytes < 4 * max(sizes)


def test_with_no_finals_the_screen_takes_the_budget(settings):
    plan = yoto_core.plan(settings | {"finals": 0, "budget": "20models"})
    assert not plan.trials[0].quick_problems
    assert 0.8 * 20 < plan.most_flops / plan.model_flops <= 20


@pytest.mark.parametrize(
    "chosen", [{"train.steps": 70}, {"selector": "gumbel", "scheduler": "sha"}, {"screen": "full"}]
)
def test_a_screen_that_the_user_shapes_is_a_full_one(settings, chosen):
    config = yoto_core.load_config(settings | chosen | {"budget": ""})
    (screen,) = yoto_core.plan(config).trials
    assert (screen.steps, screen.quick_problems) == (config.train.steps, 0)


def test_extend_takes_a_budget(budget_run):
    before = read_result(budget_run)
    after = yoto_core.extend(budget_run, "more", budget="2models")
    assert stored_flops("more") == pytest.approx(before.total_flops.total + stored_flops(budget_run) / 2)
    assert before.total_flops.total < after.total_flops.total <= stored_flops("more")


def test_extend_excludes_only_from_what_it_adds(budget_run):
    assert "keeps every candidate" in cli("extend", budget_run, "--tokenizer", "!xval", "--out", "no", code=2).stderr
    assert not Path("no").exists()
    wider = yoto_core.extend(budget_run, "wider", tokenizers=["[12]digit", "3digit-hints", "!*-hints", "!1*"], finals=1)
    assert set(wider.order) == {*read_result(budget_run).order, "2digit"}
    assert yoto_core.resume("wider") == wider


def test_a_newcomer_gets_the_flops_that_the_others_got():
    settings = tiny(finals=2, tokenizers=["1digit", "2digit"]) | {"train.equal": "flops", "train.alone_steps": 40}
    yoto_core.run("run", settings | {"eval.times": 1})
    wider = yoto_core.extend("run", "wider", tokenizers=["1digit-pad-hints"], finals=1)
    spent = [read_result(Path("wider", trial.folder)).flops.training for trial in wider.trials if trial.alone]
    assert len(spent) == 3 and max(spent) < 1.1 * min(spent)


def test_runs_in_threads_do_not_change_each_other():
    yoto_core.run("alone", tiny())
    threads = [threading.Thread(target=yoto_core.run, args=(f"thread-{n}", tiny(seed=n))) for n in (0, 1)]
    for thread in threads:
        thread.start()
    while any(thread.is_alive() for thread in threads):
        torch.rand(1)
        threads[0].join(0.001)
    assert contents("thread-0") == contents("alone") != contents("thread-1")


def test_a_run_with_finals_finishes_a_model_however_tight_its_budget():
    result = yoto_core.run("run", tiny(finals=1))
    assert [trial.stop_at for trial in result.trials if trial.alone] == [None]


def test_a_wide_round_does_not_cost_a_run_its_budget(settings):
    result = yoto_core.run("run", settings | {"round_size": 128, "tokenizers": ["[123]digit", "xval"], "budget": ""})
    assert all(entry.alone for entry in result.ranking)


def test_a_candidate_that_was_never_started_shows_no_score(settings):
    result = yoto_core.run("run", settings | {"baseline": "1digit", "budget": "", "finals": 1, "train.alone_steps": 35})
    assert {result.estimate(entry).evidence for entry in result.ranking[1:]} == {"not started"}
    assert all(entry.forecast.score is None and entry.behind is None for entry in result.ranking[1:])
    assert "no other candidate was trained to its end" in " ".join(cli("resume", "run").stdout.split())


@pytest.mark.parametrize("answers", ["0123", "7"])
def test_the_next_command_runs_where_nothing_is_learned(answers):
    rows = [f"{number}+1,{Random(number).choice(answers)}" for number in range(1000, 1400)]
    Path("rows.csv").write_text("\n".join(["question,answer", *rows]))
    settings = {"data": "rows.csv", "model": "1x16", "tokenizers": ["1digit"], "train.alone_steps": 5, "eval.times": 1}
    settings |= {"train.batch_size": 64, "file.validation_size": 20, "file.test_size": 10}
    budget = f"{1.5 * yoto_core.plan(settings).model_flops:.0f}flops"
    said = cli("run", "--out", "run", *flags(settings | {"budget": budget})).stdout
    assert ("One constant answer is right" in said) == (answers == "7")
    cli(*said.partition("Next: yoto ")[2].splitlines()[0].split())
    cli("sweep", "--config", "run/config.toml", "--dry-run")
