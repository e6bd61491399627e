"""A pretrained model on a corpus: the keep text, the trade-off and the recommendation."""

import json
import math
import shutil
from random import Random

import pytest
import torch
import transformers
from attrs import evolve

import yoto_core
from helpers import at_step, cli, contents
from tiny_models import save_model
from yoto_cli import trade_offs
from yoto_cli.glossary import Glossary
from yoto_core import Entry, InputError, Interrupted, Result
from yoto_core.present.wording import explanations, what_to_use, why_not_to_export
from yoto_core.results.entries import Alone, TradeOff
from yoto_core.results.findings import Adaptation, Untouched
from yoto_core.results.trials import Flops
from yoto_core.search.recommendation import recommended
from yoto_core.store.examples import read_examples


def sentences(letters, count, seed):
    random = Random(seed)
    words = ["".join(random.choices(letters, k=random.randint(3, 6))) for _ in range(40)]
    return [" ".join(random.choices(words, k=8)) + "." for _ in range(count)]


@pytest.fixture(scope="module")
def settings(tmp_path_factory):
    """The corpus holds ten of the keep text's lines."""
    folder, keep = tmp_path_factory.mktemp("keep"), sentences("stuvwxyz", 12, 1)
    corpus = sentences("abcdefgh", 500, 0) + keep[:10]
    Random(0).shuffle(corpus)
    (folder / "corpus.txt").write_text("\n".join(corpus))
    (folder / "keep.jsonl").write_text("".join(json.dumps({"text": line}) + "\n" for line in keep))
    return {
        "device": "cpu",
        "task": "text",
        "model": f"hf:{save_model(folder / 'model', 'gpt2')}",
        "tokenizers": ["bpe:400"],
        "data": str(folder / "corpus.txt"),
        "keep": str(folder / "keep.jsonl"),
        "text.span": 64,
        "text.validation_size": 20,
        "text.test_size": 5,
        "train.alone_steps": 12,
        "train.rate": 0.02,
        "eval.times": 2,
        "finals": 2,
        "budget": "4models",
    }


@pytest.fixture(scope="module")
def run(settings, tmp_path_factory):
    folder = tmp_path_factory.mktemp("kept") / "run"
    return folder, yoto_core.run(folder, settings, jobs=1)


def test_the_untouched_figure_is_that_of_transformers(settings, run):
    path = settings["model"].removeprefix("hf:")
    model = transformers.AutoModelForCausalLM.from_pretrained(path).eval()
    tokenizer, nats, lines = transformers.AutoTokenizer.from_pretrained(path), 0.0, sentences("stuvwxyz", 12, 1)
    for line in lines:
        ids = torch.tensor([[tokenizer.eos_token_id, *tokenizer.encode(line)]])
        nats += model(ids, labels=ids).loss.item() * (ids.shape[1] - 1)
    assert run[1].adaptation.untouched_kept == pytest.approx(nats / math.log(2) / len("".join(lines)), rel=1e-4)


def test_each_finalist_has_its_trade_off(settings, run):
    folder, result = run
    baseline, swap = result[settings["model"]], result["bpe:400"]
    assert baseline.trade_off == TradeOff(0, 1, 0, pytest.approx(baseline.kept / result.adaptation.untouched_kept - 1))
    assert baseline.trade_off.lost > 0
    assert result.adaptation.swaps == ["bpe:400"]
    assert swap.trade_off.added_parameters == 16 * (swap.text.vocabulary - baseline.text.vocabulary)
    assert 0.5 < swap.trade_off.tokens_saved < 1
    assert swap.trade_off.generation_cost == pytest.approx(1 - swap.trade_off.tokens_saved, rel=0.2)
    assert trade_offs.table(result, result.ranking).rows[-1][0] == "untouched model"
    head = cli("table", folder, "--format", "csv").stdout.splitlines()[0]
    assert "kept,tokens_saved,generation_cost,added_parameters,lost,weighed" in head


def test_the_keep_text_is_not_trained_on(run):
    trained = "\n".join(span.answer for span in read_examples(run[0] / "train.arrow"))
    assert trained and not any(line[:20] in trained or line[-20:] in trained for line in sentences("stuvwxyz", 12, 1))


def test_a_job_goes_on_once_the_keep_file_has_moved(settings, run, tmp_path):
    shutil.copy(settings["keep"], "keep.jsonl")
    with pytest.raises(Interrupted):
        yoto_core.run("run", settings | {"keep": "keep.jsonl"}, jobs=1, observers=[at_step(6)])
    shutil.move("keep.jsonl", "moved.jsonl")
    assert "Say where it is with --keep" in cli("resume", "run", code=2).output
    yoto_core.resume("run", files={"keep": "moved.jsonl"}, jobs=1)
    assert contents("run") == contents(run[0])
    verified = yoto_core.verify("run", "verified", {"train.alone_steps": 2}, files={"keep": "moved.jsonl"}, jobs=1)
    assert verified.adaptation.untouched_kept == run[1].adaptation.untouched_kept


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"model": "tiny"}, "needs one: give --model"),
        ({"baseline": "bpe:400"}, "the baseline must be hf:"),
        ({"keep": "absent.txt"}, "no such file"),
    ],
)
def test_keep_text_that_cannot_be_measured_is_refused(settings, change, message):
    with pytest.raises(InputError, match=message):
        yoto_core.run("run", settings | change)


def made_up(keep, weight=1.0, **candidates):
    """Each is its score, its generation cost and what it loses. The first is the winner."""
    ranking = [
        Entry(
            name,
            score=score,
            alone=Alone(score, score, score, [score], 0.5, {}, {}, {}),
            trade_off=TradeOff(1 - cost, cost, 0, lost if keep else None),
        )
        for name, (score, cost, lost) in candidates.items()
    ]
    result = Result(
        metric="bits_per_byte",
        metric_label="bits per byte",
        higher_is_better=False,
        verdict="lead",
        is_settled=True,
        untouched=Untouched(3.0, 0.0, 0.0),
        winner=ranking[0].name,
        margin=0.02,
        adaptation=Adaptation("own", 3.0, 1.0 if keep else None, weight, ["swap"]),
        ranking=ranking,
        flops=Flops(),
        total_flops=Flops(),
        seeds=[0],
        steps=1,
        trivial_score=5.0,
        directions={},
    )
    return Result.from_dict(evolve(result, recommended=recommended(result)).to_dict())


FIELD = {"swap": (1.8, 0.3, 0.5), "extended": (2.0, 0.5, 0.05), "own": (2.2, 1.0, 0.02)}


@pytest.mark.parametrize(
    ("result", "name", "said"),
    [
        (made_up(False, **FIELD), "extended", "Forgetting was not measured"),
        (made_up(True, **FIELD), "extended", "it has 2.100 against the winner's 2.700"),
        (made_up(True, 0.1, **FIELD), "swap", "50.0% worse than the untouched model"),
        (made_up(True, 5, **FIELD), "own", "Not extending is best"),
        (made_up(False, own=(2.0, 1.0, 0), extended=(2.01, 0.5, 0)), "extended", "cheaper to generate with"),
        (made_up(False, own=(2.0, 1.0, 0), extended=(2.1, 0.5, 0)), "own", "Not extending is best"),
        (made_up(True, swap=(1.8, 0.3, None), own=(2.0, 1.0, 0)), "own", "cannot write the keep text"),
        (made_up(False, swap=(1.8, 0.3, 0)), None, "no swap is recommended"),
        (made_up(True, 50, **FIELD), None, "did not clearly improve on the model as it came"),
    ],
)
def test_the_recommendation_weighs_what_is_lost(result, name, said):
    assert result.recommended == name
    advice = f"Use {name}" if name else "Keep the model as it is"
    assert what_to_use(result) == (advice if name == result.winner else f"{advice}, for now")
    assert said in " ".join(explanations(result))


def test_an_export_is_warned_of_where_the_model_should_be_kept():
    assert why_not_to_export(made_up(True, **FIELD)) is None
    said = why_not_to_export(made_up(True, 50, **FIELD))
    assert "keeping the model as it came" in said and "50.0% worse on the keep text" in said


def test_an_extension_is_not_explained_as_the_models_own_tokenizer():
    baseline, extension, *_ = Glossary().new_words("hf:a/b+extend:2000+3digit")
    assert baseline == "hf:a/b: that model's own tokenizer"
    assert extension.startswith("extend:2000: 2000 more tokens")
