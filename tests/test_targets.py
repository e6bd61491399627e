"""A verdict for the model that will be trained: rules for a size, equal FLOPs at the target, and the ladder."""

import json
import math
import sysconfig
from pathlib import Path

import numpy as np
import pytest
from attrs import evolve

import yoto_core
from helpers import at_step, cli, contents, read_result
from yoto_cli.answer import answer_for
from yoto_core import BITS_PER_BYTE, InputError, Interrupted, load_config
from yoto_core.api import _new_rule, plan_job
from yoto_core.config.loading import with_settings
from yoto_core.config.schema import VerdictSettings
from yoto_core.data.intrinsic import target_cost
from yoto_core.present.questions import beyond_the_edge
from yoto_core.present.wording import explanations, headline
from yoto_core.stats.posterior import target_posterior
from yoto_core.stats.scales import scale_for
from yoto_core.stats.sizes import Scaling, SizedModel, VocabularyKind
from yoto_core.stats.verdict import Verdict
from yoto_core.stats.vocabulary_law import best_vocabularies, compute_optimal_flops

CPU = {"preset": "cpu", "device": "cpu"}
CORPUS = Path(sysconfig.get_path("stdlib")) / "argparse.py"
TEXT = CPU | {"task": "text", "data": CORPUS}
QUICK = TEXT | {
    "tokenizers": ["bytes", "bpe:320", "bpe:512"],
    "model": "1x16",
    "text.span": 32,
    "text.validation_size": 60,
    "text.test_size": 10,
    "train.batch_size": 8,
    "train.alone_steps": 30,
    "eval.times": 1,
    "eval.min_progress": 0.0,
    "checkpoint.times": 2,
    "finals": 3,
    "target": "1B",
}


def test_learning_rates_fall_with_the_width_unless_they_are_set():
    tiny = load_config(CPU)
    large = with_settings(tiny, {"model.size": "104M"}).train
    assert large.rate == pytest.approx(tiny.train.rate / 12, rel=0.03)
    assert large.muon_rate == pytest.approx(tiny.train.muon_rate / 12**0.5, rel=0.03)
    assert large.alone_steps == tiny.train.alone_steps
    held = with_settings(load_config(CPU | {"train.rate": 0.02}), {"model.size": "104M"}).train
    assert (held.rate, held.muon_rate) == (0.02, large.muon_rate)


def test_on_text_the_length_grows_with_the_parameters_unless_it_is_set():
    small, large = (load_config(TEXT | size).train for size in ({}, {"model": "10M"}))
    assert large.alone_steps / small.alone_steps == pytest.approx(12.58 / 1.1, rel=0.01)
    assert load_config(TEXT | {"model": "10M", "train.alone_steps": 9}).train.alone_steps == 9


def lengths(**settings):
    plan = plan_job(_new_rule("sweep", QUICK | {"train.alone_steps": 9000} | settings, 1))
    return plan, {trial.tokenizers[0]: trial.steps for trial in plan.trials}


def test_candidates_get_equal_flops_at_the_target_and_pay_for_serving():
    plan, steps = lengths()
    flops = [
        steps[name] * target_cost(plan.config, cost.vocabulary, 1 / cost.tokens_per_example).training_flops_per_byte
        for name, cost in plan.candidates.items()
    ]
    assert flops == pytest.approx([flops[0]] * 3, rel=0.001)
    _, serving = lengths(target_serving_bytes=1e11)
    assert serving["bpe:512"] / serving["bytes"] > 1.5 * steps["bpe:512"] / steps["bytes"]
    with pytest.raises(InputError, match="target must be set"):
        load_config(TEXT | {"target_serving_bytes": 1e11})


FIELD = {str(size): VocabularyKind(size, "bpe") for size in 2 ** np.arange(9, 17)}


def verdict(best_at, target, sizes=(1e6, 4e6, 16e6)):
    """Of made-up losses: a bowl about the vocabulary `best_at(parameters)`."""
    random, scale = np.random.default_rng(0), scale_for(BITS_PER_BYTE, np.ones(1))
    models = [
        SizedModel(name, size, 1 + 0.01 * math.log(vocabulary.size / best_at(size)) ** 2 + random.normal(0, 0.003))
        for size in sizes
        for name, vocabulary in FIELD.items()
    ]
    posterior = target_posterior(BITS_PER_BYTE, scale, Scaling(BITS_PER_BYTE, scale, FIELD, models).at(target), {})
    return Verdict(posterior, FIELD, VerdictSettings(margin=0.001))


def test_a_steady_gap_between_algorithms_is_no_claim_about_a_far_larger_model():
    # Unigram is so far ahead in our small models. Apertus found it 2.8% behind at 1B.
    field = {name: VocabularyKind(8192, name) for name in ("bpe", "unigram")}
    models = [SizedModel(name, size, bits) for size in (1e5, 4e5) for name, bits in zip(field, (2.0, 1.942))]
    scaling = Scaling(BITS_PER_BYTE, scale_for(BITS_PER_BYTE, np.ones(1)), field, models)
    near, far = (errors["unigram"] - errors["bpe"] for errors in map(scaling.at, (4e5, 1e9)))
    assert np.quantile(near, 0.975) < 0 < 0.028 < np.quantile(far, 0.975)


def test_the_forecast_follows_a_best_vocabulary_that_grows():
    found = verdict(lambda size: size**0.5, 256e6)
    assert int(found.winner) > 4096
    assert "16384" in (found.winner, *found.tied_with)


def test_uncertainty_grows_with_the_distance():
    near, far = (verdict(lambda size: size**0.5, target) for target in (16e6, 1e10))
    assert near.winner == "4096"
    assert len(near.tied_with) <= 2 < len(far.tied_with)
    assert far.kind == "tie"


def test_one_size_gives_no_lead_at_a_far_target():
    assert verdict(lambda size: 4096, 1e10, sizes=[1e6]).kind == "tie"


@pytest.fixture(scope="module")
def ladder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ladder") / "run"
    yoto_core.run(folder, QUICK, jobs=1)
    return folder


def test_a_run_with_a_target_climbs_and_speaks_of_the_target(ladder):
    result = read_result(ladder)
    found = result.at_target
    assert [size.model for size in found.sizes] == ["1x16", "2x64"]
    assert found.sizes[-1].scores.keys() <= found.sizes[0].scores.keys()
    assert found.sizes[-1].scores[result.winner] == result[result.winner].alone.score
    assert result.total_flops.total <= json.loads((ladder / "run.json").read_text())["search"]["flops"]
    assert f"{result.winner} at 1B" in headline(result)
    assert result.verdict == "tie"
    assert found.least_vocabulary < found.most_vocabulary
    assert any("published law" in line and "beyond this field" in line for line in explanations(result))
    (question,) = result.questions
    assert (question.subject, question.as_trained, question.at_target.state) == ("vocabulary", None, "open")
    assert result[result.winner].model_folder == "."


def test_no_run_is_advised_that_costs_over_a_tenth_of_the_target(ladder):
    far = read_result(ladder)
    assert far.at_target.narrowing.flops <= 0.1 * far.at_target.flops
    assert any(f"A run up to {far.at_target.narrowing.model}" in line for line in explanations(far))
    # The same target, but it trains on so little text that no further run is worth it.
    settings = QUICK | {"target_training_bytes": 10}
    result = yoto_core.run("cheap", settings, jobs=1)
    assert (result.tied_with, result.at_target.narrowing) == (far.tied_with, None)
    assert any(line.startswith("No larger run") for line in explanations(result))
    # A result of format 3 has no cost of its target, and its search set no limit.
    stored = evolve(result, at_target=evolve(result.at_target, flops=None))
    assert not any("tenth" in line for line in explanations(stored))
    for winner in ("bpe:320", "bpe:512"):
        command = answer_for(evolve(result, winner=winner, recommended=result.winner), load_config(settings), "run")
        assert command.command.startswith("yoto export")


@pytest.mark.parametrize(
    ("parameters", "width", "thousands"),
    [(3e9, 3200, [39, 43, 37]), (13e9, 5120, [83, 91, 81]), (70e9, 8192, [212, 231, 218]), (1e7, 384, [])],
)
def test_the_published_law_gives_its_papers_table(parameters, width, thousands):
    found = best_vocabularies(parameters, width, compute_optimal_flops(parameters))
    assert [round(size / 1000) for size in found] == thousands


def test_a_table_names_the_size_of_its_scores_and_of_its_chances(ladder):
    row = read_result(ladder).to_records()[0]
    assert (row["score_at"], row["chance_at"]) == ("2x64", "1B")


def test_a_verification_says_that_it_does_not_test_the_target(ladder):
    result = read_result(ladder)
    confirmed = evolve(result, at_target=None, verdict="lead", tied_with=[], provisional_winner=result.winner)
    assert any(
        "in a 2x64 model. It does not test the run's forecast for 1B" in line for line in explanations(confirmed)
    )


def test_a_ladder_resumes_to_the_same_files(ladder):
    with pytest.raises(Interrupted):
        yoto_core.run("stopped", QUICK, jobs=1, observers=[at_step(20)])
    said = cli("resume", "stopped", "--jobs", 1).stdout
    assert read_result(Path("stopped")) == read_result(ladder)
    assert contents("stopped")["scores.safetensors"] == contents(ladder)["scores.safetensors"]
    assert "at 1B" in said
    assert "next best" in said
    assert "By question" in Path("stopped/report.html").read_text()
    assert Path("stopped/figures/sizes.svg").exists()


def test_a_winner_at_the_edge_comes_with_the_command_that_widens_the_field(ladder):
    result, config = read_result(ladder), load_config(QUICK)
    assert beyond_the_edge(evolve(result, winner="bpe:320")) is None
    at_edge = evolve(result, winner="bpe:512", recommended="bpe:512")
    assert any("largest vocabulary of the field" in line for line in explanations(at_edge))
    assert answer_for(at_edge, config, "run").command == "yoto extend run --tokenizer bpe:1024 --tokenizer bpe:2048"
    wider = yoto_core.extend(ladder, "wider", tokenizers=["bpe:1024"], finals=1, jobs=1)
    assert all("bpe:1024" in size.scores for size in wider.at_target.sizes)


@pytest.mark.parametrize("verdict", ["lead", "tie"])
def test_a_winner_at_the_edge_is_never_called_settled(ladder, verdict):
    def opening(winner):
        result = evolve(read_result(ladder), verdict=verdict, is_settled=True, winner=winner, recommended=winner)
        return answer_for(result, load_config(QUICK), "run")

    at_edge, within = opening("bpe:512"), opening("bpe:320")
    assert (at_edge.use, within.use) == ("Use bpe:512 at 1B, for now", "Use bpe:320 at 1B")
    assert at_edge.certainty.startswith("Not settled: bpe:512 is the best of this field only, and a larger")


def test_a_larger_budget_reaches_a_larger_size_with_its_own_learning_rate():
    settings = {key: value for key, value in QUICK.items() if key not in ("model", "train.alone_steps")}
    low, high = (_new_rule("run", settings | {"budget": budget}, 1) for budget in ("6models", "60models"))
    assert (low.study.config.model.shape.width, high.study.config.model.shape.width) == (88, 128)
    climb = high.fidelity.whole_trials("bytes", 0)
    rates = [trial.train.get("rate", high.study.config.train.rate) for trial in climb]
    assert rates == pytest.approx([0.02, 0.015, 0.01], rel=0.05)
    assert climb[0].steps < climb[1].steps < climb[2].steps


def test_without_a_target_the_headline_names_the_size():
    result = yoto_core.run("run", QUICK | {"target": "", "finals": 1, "tokenizers": ["bytes", "bpe:320"]}, jobs=1)
    assert result.at_target is None
    assert "in a 1x16 model" in headline(result)
    assert [question.subject for question in result.questions] == ["vocabulary"]
