import json
import sys
import time
from operator import eq
from pathlib import Path
from statistics import fmean

import pytest
import torch

import yoto_core
from helpers import cli, contents, events, finished, flags, read_result, tiny, unpruned
from yoto_core.data.study import new_study
from yoto_core.jobs.devices import resolve_auto
from yoto_core.jobs.folders import create_folder
from yoto_core.jobs.job import run_job
from yoto_core.search.planner import Planner
from yoto_core.search.rules import NextTrials, Sweep
from yoto_core.store.folder import Folder
from yoto_core.training.distributed import DistributedContext


def test_a_run_ranks_prunes_and_predicts(easy_run):
    result = read_result(easy_run)
    assert result.winner in ("1digit", "1digit-reverse")
    assert result[result.winner].test_metrics["exact_match"] > 0.9
    assert set(result.order[:2]) == {"1digit", "1digit-reverse"}
    for entry in result.ranking:
        assert entry.low <= entry.score <= entry.high
        assert (entry.test_metrics is None) == (entry.pruned_at is not None) == (entry.name not in result.order[:2])
        assert entry.scored_at == (entry.pruned_at or 120)
    assert sum(entry.rows for entry in result.ranking) == 120 * 48
    assert cli("predict", easy_run, "4821=", " 7305 ").stdout == "4821\n7305\n"


def test_a_pruned_candidate_is_never_drawn_again(easy_run):
    result = read_result(easy_run)
    for cut in events(easy_run, "pruned"):
        (evaluation,) = (event for event in events(easy_run, "evaluated") if event["step"] == cut["step"])
        assert evaluation["rows"][cut["candidate"]] == result[cut["candidate"]].rows
    assert len(events(easy_run, "pruned")) == 3


def test_a_folders_config_reruns_it_exactly(easy_run):
    outcome = cli("run", "--config", easy_run / "config.toml", "--out", "again", "--json")
    assert contents("again") == contents(easy_run)
    assert json.loads(outcome.stdout) == json.loads(Path("again/result.json").read_text())
    assert not any(str(easy_run.parent.parent).encode() in path.read_bytes() for path in easy_run.glob("*.*"))


def test_another_seed_gives_another_run_and_leaves_the_callers_torch_alone():
    before = torch.get_rng_state()
    for seed in (0, 1):
        yoto_core.run(f"seed{seed}", tiny(seed=seed))
    assert contents("seed0")["model.safetensors"] != contents("seed1")["model.safetensors"]
    assert torch.equal(before, torch.get_rng_state())


@pytest.mark.parametrize("scheduler", ["sha", "none"])
@pytest.mark.parametrize("selector", ["gumbel", "bo", "progress", "uniform"])
def test_every_combination_steers_and_cuts(easy, scheduler, selector):
    settings = (easy if scheduler == "sha" else unpruned(easy)) | {"selector": selector, "train.steps": 90}
    result = yoto_core.run("run", settings)
    assert result.winner in ("1digit", "1digit-reverse")
    assert bool(events("run", "pruned")) == (scheduler == "sha")
    assert any(len(set(event["shares"].values())) > 1 for event in events("run", "trained")) == (selector != "uniform")


def test_multiplication_is_ranked_on_its_error():
    result = yoto_core.run("run", tiny("multiplication"))
    assert (result.metric, result.higher_is_better) == ("capped_mre", False)


def test_a_backbone_that_is_no_transformer_trains_and_predicts(planted, easy):
    settings = {"model.backbone": "Convolution", "tokenizers": ["1digit", "3digit"], "selector": "uniform"}
    result = yoto_core.run("run", unpruned(easy) | settings)
    assert result.winner == "1digit"
    assert result[result.winner].score > 0.8
    assert result.flops.training > 0
    assert yoto_core.predict("run", "4821") == ["4821"]


def test_a_job_follows_a_rule_that_adds_a_trial():
    class BestOnceMore(Sweep):
        def next_trials(self, finished):
            again = [] if len(finished) > 3 else [self.planner.alone(self.result(finished).order[0], seed=99)]
            return NextTrials(started=again, awaited=again)

    rule = BestOnceMore(Planner(new_study(resolve_auto(yoto_core.load_config(tiny())))))
    create_folder(Path("job"), rule.study, rule.kind, rule.first_trials())
    result = run_job(Folder("job"), rule, 1, [], DistributedContext(), time.monotonic())
    assert [trial.seed for trial in result.trials] == [0, 0, 0, 99]
    assert sorted(len(entry.seed_scores) for entry in result.ranking) == [1, 1, 2]


def test_answers_that_are_not_decoded_are_those_that_decoding_gives(easy_run):
    """Evaluation skips the decoding of a right answer that has over half the probability."""
    result, config = read_result(easy_run), Folder(easy_run).config_with_data()
    examples = new_study(config).dataset.validation
    answers = yoto_core.predict(easy_run, [example.prompt for example in examples], "1digit")
    assert result["1digit"].score == pytest.approx(fmean(map(eq, answers, (example.answer for example in examples))))
    assert result["1digit"].metrics["nats"] < 1 < result["3digit"].metrics["nats"]
    assert "nats" not in result["xval"].metrics


def test_the_paper_preset_runs_scaled_down_and_warns():
    outcome = cli("run", "--out", "run", *flags(tiny(preset="paper") | {"model.size": "tiny", "train.micro_batch": 8}))
    assert "departs from yoto's defaults" in outcome.stderr
    assert "Shortlist: " in outcome.stdout
    assert all(event["loss"] > 0 for event in events("run", "trained"))


def test_longer_operands_are_ranked_on():
    settings = {
        "addition.max_digits": 2,
        "addition.test_digits": 4,
        "tokenizers": ["1digit-pad", "1digit-hints", "1digit-reverse-abacus"],
    }
    assert all(set(entry.by_length) == {"3", "4"} for entry in yoto_core.run("run", tiny() | settings).ranking)


def test_the_dry_run_trains_nothing_and_foresees_the_flops():
    settings = tiny(selector="uniform") | {"train.steps": 40}
    plan = json.loads(cli("run", "--dry-run", "--json", *flags(settings)).stdout)
    assert (
        "parameters and a vocabulary of"
        in cli("run", "--dry-run", "--preset", "gpu", *flags({"addition.train_size": 99})).stdout
    )
    assert not list(Path().iterdir())
    assert yoto_core.run("run", settings).flops.training == pytest.approx(plan["training_flops"], rel=0.1)


def test_settings_for_one_selector_choose_it_unless_another_is_named():
    Path("mine.toml").write_text("[sha]\nsurvivors = 3\n")
    config = yoto_core.load_config({"gumbel.floor": 0.5}, "mine.toml")
    assert (config.selector, config.scheduler) == ("gumbel", "sha")
    assert yoto_core.load_config({"scheduler": "none"}, "mine.toml").scheduler == "none"


def test_set_wins_over_the_file_which_wins_over_the_preset():
    Path("mine.toml").write_text("\ufeff[sha]\neta = 2\nsurvivors = 3\n[addition]\nmax_digits = 5\n")
    config = yoto_core.load_config({"preset": "cpu", "sha.eta": 4}, "mine.toml")
    assert (config.plugins["sha"]["eta"], config.plugins["sha"]["survivors"]) == (4, 3)
    assert (config.plugins["addition"]["max_digits"], config.plugins["addition"]["train_size"]) == (5, 30_000)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--selector gumble", "Did you mean gumbel"),
        ("--tokenizer 1digit-revers", "Did you mean 1digit-reverse"),
        ("--tokenizer 9*", "unknown tokenizer"),
        ("--metric exact", "Did you mean exact_match"),
        ("--model 11M", "one of tiny, small, 10M"),
        ("--preset cpuu", "Did you mean cpu"),
        ("--set train.step=5", "Did you mean train.steps"),
        ("--set steps=5", "Did you mean train.steps"),
        ("--set gumbel.floor=2", "gumbel.floor must be at least 0 and at most 1, not 2.0"),
        ("--set train.batch_size=2.5", "must be a whole number"),
        ("--set train.rate=nan", "must be a finite number"),
        ("--selector gumbel --set bo.floor=0.1", "does not use bo"),
        ("--set model.width=30", "multiple of 8"),
        ("--set model.width=1000000", "lower model.size"),
        ("--set train.batch_size=2000000000", "lower train.micro_batch"),
        ("--steps " + "9" * 400, "train.steps must be at least 1 and at most"),
        ("--seed -1", "seed must be at least 0"),
        ("--config missing.toml", "cannot read missing.toml"),
        ("--data missing.csv", "cannot read missing.csv"),
        ("--task addition --data x.csv", "reads no data file"),
        ("--device tpu", "must be auto, cpu, cuda"),
        pytest.param(
            "--device cuda", "finds no CUDA", marks=pytest.mark.skipif(torch.cuda.is_available(), reason="has CUDA")
        ),
    ],
)
def test_a_wrong_call_is_explained_before_anything_is_written(arguments, message):
    assert message in cli("run", *arguments.split(), code=2).stderr
    assert not list(Path().iterdir())


def test_nothing_is_overwritten(easy_run):
    before = contents(easy_run)
    assert "already holds a run" in cli("run", "--out", easy_run, code=2).stderr
    assert "not an empty folder" in cli("sweep", "--out", easy_run.parent, code=2).stderr
    assert contents(easy_run) == before


def test_predict_explains_what_it_cannot_do(easy_run, easy_sweep):
    assert "unlike anything in the run's data" in cli("predict", easy_run, "12?=", code=2).stderr
    assert "7-digit number" in cli("predict", easy_run, "1234567=").stderr
    assert "was cut at step" in cli("predict", easy_run, "1234=", "--tokenizer", "xval").stderr
    assert "keeps no model" in cli("predict", easy_sweep, "1234=", code=2).stderr


def test_help_and_listing_import_no_torch():
    script = (
        "import sys; from yoto_cli.main import main\n"
        "for call in (['--help'], ['run', '--help'], ['list-plugins'], ['tokenize', '12']): main(call, "
        "standalone_mode=False)\n"
        "assert 'torch' not in sys.modules"
    )
    assert "gumbel" in finished([sys.executable, "-c", script]).stdout
