import json
import shutil
from pathlib import Path
from random import Random

import pytest

import yoto_core
from helpers import Notices, StopAt, cli, contents, flags, read_result, tiny
from yoto_core import Interrupted, Screened, Trained


class NewModels(yoto_core.Observer):
    def __init__(self):
        self.labels = set()

    def on_event(self, event):
        if isinstance(event, Trained) and not event.replayed:
            self.labels.add(event.part)


@pytest.fixture(scope="module")
def settings(easy):
    """Here 1digit-pad spells every number as 1digit does."""
    return easy | {
        "finals": 12,
        "tokenizers": ["1digit", "3digit", "1digit-pad", "xval"],
        "train.steps": 90,
        "train.alone_steps": 70,
    }


@pytest.fixture(scope="module")
def finals_run(settings, tmp_path_factory):
    folder = tmp_path_factory.mktemp("finals") / "run"
    yoto_core.run(folder, settings)
    return folder


def test_a_tokenizer_ties_with_its_copy_and_the_result_says_how(finals_run):
    result = json.loads((finals_run / "result.json").read_text())
    first, second, *_ = result["ranking"]
    assert (result["verdict"], result["winner"], result["tied_with"]) == ("tie", first["name"], [second["name"]])
    assert {first["name"], second["name"]} == {"1digit", "1digit-pad"}
    assert first["alone"]["low"] <= first["alone"]["score"] <= first["alone"]["high"]
    finalists = [entry["alone"] for entry in result["ranking"] if entry["alone"]]
    stopped = [trial for trial in result["trials"] if trial["stop_at"]]
    assert all(entry["alone"] for entry in result["ranking"][: len(finalists)])
    assert sum((entry["alone"] or entry["forecast"])["chance_best"] for entry in result["ranking"]) == pytest.approx(1)
    screen, finals = result["stages"]["screen"], result["stages"]["finals"]
    assert finals["models"] == sum(len(finalist["seed_scores"]) for finalist in finalists) + len(stopped) < 12
    assert result["flops"] == {key: screen["flops"][key] + finals["flops"][key] for key in screen["flops"]}
    assert "too small to matter" in cli("resume", finals_run).stdout
    assert (finals_run / "figures" / "search.svg").exists()


def test_predict_takes_a_finalists_own_model(finals_run):
    shutil.rmtree(shutil.copytree(finals_run, Path("run")) / "parts" / "screen")
    for name in ("1digit", "1digit-pad"):
        assert yoto_core.predict("run", "4821", name) == ["4821"]


def test_the_dry_run_bounds_the_cost(settings, finals_run):
    plan = yoto_core.plan(settings)
    assert plan.least_flops < read_result(finals_run).flops.total < plan.most_flops
    assert "In all: at most" in cli("run", "--dry-run", *flags(settings)).stdout


def test_finals_resume_exactly_and_on_any_number_of_workers(settings, finals_run):
    with pytest.raises(Interrupted):
        yoto_core.run("run", settings, observers=[StopAt(lambda event: isinstance(event, Screened))])
    with pytest.raises(Interrupted):
        yoto_core.resume(
            "run", observers=[StopAt(lambda event: "seed 1000" in event.part and getattr(event, "step", 0) > 30)]
        )
    yoto_core.resume("run", jobs=2)
    assert contents("run") == contents(finals_run)


def test_the_screens_ranking_comes_before_the_finals():
    outcome = cli("run", "--out", "run", "--json", *flags(tiny(finals=4)))
    assert outcome.stderr.index("The screen's ranking") < outcome.stderr.index("Training alone")
    assert json.loads(outcome.stdout)["stages"]["finals"]["models"] <= 4


def test_only_finalists_can_show_that_nothing_is_learned(easy):
    screen_only = yoto_core.run("screen", tiny())
    assert (screen_only.verdict, screen_only.winner) == ("shortlist", screen_only.order[0])
    assert "learned little" in screen_only.notes[-1]
    assert "Nothing was learned" in cli("run", "--out", "run", *flags(tiny(finals=4))).stdout
    assert read_result(Path("run")).winner is None
    assert "learned nothing" in cli("verify", "run", code=2).stderr
    assert yoto_core.extend("run", "more", budget="2models").finals > read_result(Path("run")).finals

    late = yoto_core.run("late", easy | {"finals": 6, "train.steps": 6, "train.alone_steps": 60})
    assert max(entry.score for entry in late.ranking) < 0.1
    assert late.winner in ("1digit", "1digit-reverse")


def test_extend_reuses_every_model(settings, finals_run):
    yoto_core.run("screen", settings | {"finals": 0})
    before, new = contents("screen"), NewModels()
    extended, whole = yoto_core.extend("screen", "finals", finals=12, observers=[new]), read_result(finals_run)
    assert contents("screen") == before
    assert new.labels == {trial.label for trial in whole.trials if trial.alone}
    assert (extended.ranking[:3], extended.verdict) == (whole.ranking[:3], whole.verdict)
    assert extended.flops.training == whole.flops.training

    assert "is settled" in cli("extend", "finals", "--out", "no", code=2).stderr
    assert yoto_core.extend("finals", "more", finals=1).finals == whole.finals + 1
    cli("extend", "finals", "--tokenizer", "1digit-reverse", "--finals", 2, "--out", "wider")
    wider = read_result(Path("wider"))
    assert wider["1digit-reverse"].alone.score > 0.9
    assert wider.stages["screen"] == extended.stages["screen"]
    assert yoto_core.predict("wider", "4821", "1digit-reverse") == ["4821"]


def test_extending_a_screen_counts_the_model_that_its_baseline_is_owed():
    yoto_core.run("screen", tiny(baseline="xval"))
    assert "at least 2" in cli("extend", "screen", "--tokenizer", "3digit", "--finals", 1, code=2).stderr


def test_verify_takes_names_and_a_dry_run(finals_run):
    names = ["--tokenizer", "xval", "--tokenizer", "2digit"]
    plan = json.loads(cli("verify", finals_run, *names, "--seeds", 2, "--dry-run", "--json").stdout)
    assert [trial["tokenizers"] for trial in plan["trials"]] == [["xval"], ["2digit"]] * 2
    assert not list(Path().iterdir())
    cli("verify", finals_run, *names, "--steps", 5, "--out", "check")
    assert set(read_result(Path("check")).order) == {"xval", "2digit"}


def test_a_model_that_overfits_is_scored_at_its_best():
    random = Random(0)
    words = ["".join(random.choices("abcdefgh", k=5)) for _ in range(60)]
    Path("small.txt").write_text(" ".join(random.choices(words, k=1200)))
    settings = {key: value for key, value in tiny().items() if not key.startswith("addition")}
    settings |= {"task": "text", "data": "small.txt", "text.span": 32, "tokenizers": ["bpe:400"], "model.width": 32}
    settings |= {"train.alone_steps": 150, "eval.times": 10}
    best, last = (yoto_core.sweep(str(keep), settings | {"eval.keep_best": keep}).ranking[0] for keep in (True, False))
    assert best.scored_at < last.scored_at == 150
    assert best.score < 0.9 * last.score
    assert best.test_metrics["bits_per_byte"] < 0.9 * last.test_metrics["bits_per_byte"]


def test_each_group_has_its_scores():
    random = Random(0)
    copies = [f"copy,c{number},{number}" for number in random.sample(range(1000, 10_000), 1500)]
    constants = [f"seven,s{number},7" for number in random.sample(range(1000, 10_000), 1500)]
    Path("both.csv").write_text("\n".join(["op,prompt,answer", *copies, *constants]))
    settings = {key: value for key, value in tiny().items() if not key.startswith(("addition", "task"))}
    settings |= {"data": "both.csv", "group": "op", "tokenizers": ["1digit", "3digit"], "model.width": 32}
    settings |= {"train.steps": 120, "train.batch_size": 48, "finals": 4}
    notices = Notices()
    result = yoto_core.run("run", settings, observers=[notices])
    assert result["3digit"].alone.groups["seven"] == 1 > 0.2 > result["3digit"].alone.groups["copy"]
    assert result["1digit"].groups.keys() == {"copy", "seven"}
    assert any("op" in text for text in notices.texts)
    assert "seven" in cli("resume", "run").stdout


def test_a_leader_that_has_met_no_rival_is_only_shortlisted_and_extend_takes_it_on(settings):
    field = {"tokenizers": ["1digit", "2digit", "3digit", "3digit-reverse"], "finals": 1, "train.steps": 6}
    result = yoto_core.run("run", settings | field | {"baseline": "1digit", "train.alone_steps": 35})
    assert (result.verdict, result.winner) == ("shortlist", "1digit")
    assert not result.tied_with and all(entry.forecast for entry in result.ranking[1:])
    outcome = cli("resume", "run")
    assert "might beat it were not trained to the end" in outcome.stdout
    advice = outcome.stdout.partition("Next: yoto ")[2].splitlines()[0].split()
    cli(*advice, "--out", "more")
    assert read_result(Path("more")).finals > 1


def test_verifying_at_several_sizes_takes_every_finalist(finals_run):
    result = read_result(finals_run)
    finalists = {entry.name for entry in result.ranking if entry.alone}

    def trained(**chosen):
        return {trial.tokenizers[0] for trial in yoto_core.plan_verify(finals_run, **chosen).trials}

    assert trained(models=["1x24", "2x32"]) == finalists > set(result.order[:2])
    assert trained(models=["1x24", "2x32"], top=2) == trained(models=["2x32"]) == set(result.order[:2])
