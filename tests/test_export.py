import json
import re
import runpy
import sys
from pathlib import Path

import pytest
import tokenizers
from hypothesis import given, settings, strategies
from transformers import AutoModelForCausalLM, AutoTokenizer

import yoto_core
from helpers import TINY, cli, finished
from yoto_core import InputError, TrainedModel
from yoto_core.interfaces.numerals import same_by_value
from yoto_core.testing import numbers
from yoto_core.testing.numbers import LARGEST
from yoto_hf.exporting import export

GPT2 = "openai-community/gpt2"
PLAIN = ["1digit", "2digit", "3digit", "3digit-ltr"]
FORMATTED = ["1digit-reverse", "3digit-reverse-answer-pad", "2digit-hints", "2digit-reverse-length"]
FRAGMENTS = [
    "0",
    "00",
    "1",
    "12",
    "345",
    "6789",
    ".",
    "e",
    "E",
    "+",
    "-",
    " ",
    "\n",
    "%",
    "\\",
    "×",
    "🙂",
    "<|end|>",
    "<p0>",
    "(",
    "=",
]
TEXTS = strategies.lists(strategies.sampled_from(FRAGMENTS), max_size=8).map("".join) | numbers().map("{0}*{0}=".format)
PROMPTS = [
    f"{first}+{first * 37 % 10 ** (1 + first % 4)}=" for first in (number**3 + number // 2 for number in range(1, 21))
]


@pytest.fixture(scope="module")
def sums(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sums") / "run"
    names = [*PLAIN[2:], *FORMATTED, f"hf:{GPT2}", f"hf:{GPT2}+3digit", "xval", "1digit-abacus"]
    sizes = {"addition.train_size": 2000, "addition.validation_size": 20, "addition.test_size": 20}
    sizes["addition.max_digits"] = 4
    model = {"model.width": 32, "model.heads": 4, "model.kv_heads": 2, "train.steps": 600, "train.batch_size": 48}
    yoto_core.run(folder, TINY | sizes | model | {"tokenizers": names, "scheduler": "none"})
    return folder


@pytest.fixture(scope="module")
def odd_exports(tmp_path_factory):
    """For each candidate: ours, the exported tokenizer, and its format module if it has one. Then a yoto form's."""
    folder = tmp_path_factory.mktemp("odd")
    widest = f"{'9' * 40}.{'9' * 40}e9999 {LARGEST} * 0123456789 {' '.join(FRAGMENTS)} x"
    (folder / "odd.jsonl").write_text(
        "".join(json.dumps({"prompt": f"{widest} {row}", "answer": "1"}) + "\n" for row in range(100))
    )
    names = [*PLAIN, *FORMATTED, "bytes"]
    yoto_core.run(folder / "run", TINY | {"data": folder / "odd.jsonl", "tokenizers": names, "train.steps": 1})
    loaded = {}
    for name in names:
        export(folder / "run", folder / name, name)
        module = runpy.run_path(folder / name / "format.py") if name in FORMATTED else None
        loaded[name] = (
            TrainedModel(folder / "run", name).tokenizer,
            AutoTokenizer.from_pretrained(folder / name),
            module,
        )
    export(folder / "run", folder / "yoto", FORMATTED[1], to="yoto")
    return loaded, TrainedModel(folder / "yoto").tokenizer


@pytest.mark.parametrize("name", [*PLAIN[2:], *FORMATTED, f"hf:{GPT2}", f"hf:{GPT2}+3digit"])
def test_transformers_generates_what_yoto_predicts(sums, name):
    cli("export", sums, "out", "--tokenizer", name)
    tokenizer, model = AutoTokenizer.from_pretrained("out"), AutoModelForCausalLM.from_pretrained("out")
    module = runpy.run_path("out/format.py") if name in FORMATTED else {"encode": str, "decode": str}
    inputs = tokenizer(list(map(module["encode"], PROMPTS)), return_tensors="pt", padding=True)
    written = tokenizer.batch_decode(model.generate(**inputs)[:, inputs.input_ids.shape[1] :], skip_special_tokens=True)
    predicted = yoto_core.predict(sums, PROMPTS, name)
    assert list(map(module["decode"], written)) == predicted
    assert len(set(predicted)) > 3


@settings(max_examples=250)
@given(prompt=TEXTS, answer=TEXTS)
def test_every_form_tokenizes_as_we_do_whatever_the_answer_holds(odd_exports, prompt, answer):
    loaded, of_yoto_form = odd_exports
    for name, (ours, theirs, module) in loaded.items():
        first, second = ours.encode(prompt), ours.for_answers().encode(answer)
        start, *ids = (theirs(module["encode"](prompt, answer)) if module else theirs(prompt, answer or None)).input_ids
        assert start == theirs.bos_token_id
        assert ids == list(map(ours.tokens().index, first + second)), name
        read, written = theirs.decode(ids[: len(first)]), theirs.decode(ids[len(first) :])
        assert same_by_value(prompt, module["decode_prompt"](read) if module else read), name
        assert same_by_value(answer, module["decode"](written) if module else written), name
        if name == FORMATTED[1]:
            assert (of_yoto_form.encode(prompt), of_yoto_form.for_answers().encode(answer)) == (first, second)


@pytest.mark.parametrize("text", ["1.2345e10", "1234E+0012", "1E2E+3", "1e-00", "007e+5", "1e+12345", "1.2.3456"])
def test_the_pattern_on_exponents(odd_exports, text):
    ours, theirs, _ = odd_exports[0]["3digit"]
    assert theirs.tokenize(text) == ours.encode(text)


@pytest.mark.parametrize("name", ["3digit", "1digit-reverse", "xval", "1digit-abacus"])
def test_the_readmes_snippet_runs(sums, name):
    said = cli("export", sums, "out", "--tokenizer", name).stdout
    snippet = re.search(r"```python\n(.*?)```", Path("out/README.md").read_text(), re.S)[1]
    needs_yoto = name in ("xval", "1digit-abacus")
    assert ("which a Llama model lacks" in said) == needs_yoto
    guard = "" if needs_yoto else "import sys; sys.modules['yoto_core'] = None\n"
    assert finished([sys.executable, "-c", guard + snippet], cwd="out").stdout.strip() == str(
        yoto_core.predict(sums, "7+5=", name)[0]
    )
    assert "not an empty folder" in cli("export", sums, "out", code=2).stderr


def test_the_incumbent_gets_rows_only_for_tokens_that_the_task_can_need(sums):
    trained = TrainedModel(sums, f"hf:{GPT2}")
    assert (
        trained.tokenizer.encode("1234+567=") == tokenizers.Tokenizer.from_pretrained(GPT2).encode("1234+567=").tokens
    )
    assert all(re.fullmatch("[0-9+=]+", token) for token in trained.vocabulary.tokens)
    assert {"7", "123"} <= set(trained.vocabulary.tokens) & set(TrainedModel(sums, "3digit").vocabulary.tokens)
    assert trained.tokenizer.encode("<|endoftext|>") == ["<", "|", "end", "of", "text", "|", ">"]


def test_a_new_number_rule_keeps_every_old_id(sums):
    export(sums, "out", f"hf:{GPT2}+3digit")
    old = tokenizers.Tokenizer.from_pretrained(GPT2)
    for folder in ("out", "out/drop-in"):
        new = AutoTokenizer.from_pretrained(folder)
        assert old.get_vocab().items() <= new.get_vocab().items()
        assert new.tokenize("1234567+1.2345e10") == ["1", "234", "567", "+", "1", ".", "234", "5", "e", "10"]
        assert all(new.tokenize(f"1{number:03}") == ["1", f"{number:03}"] for number in range(1000))
    words = "It's a naïve\n  tokenizer. 🙂"
    assert new(words).input_ids == old.encode(words).ids


def test_a_unigram_tokenizer_from_a_path_takes_a_rule_and_keeps_added_tokens():
    old = tokenizers.Tokenizer.from_pretrained("google-t5/t5-small")
    old.add_special_tokens(["<late>"])
    old.save("mine.json")
    new = yoto_core.prepare(yoto_core.create("tokenizer", "hf:mine.json+2digit"), yoto_core.Profile())
    assert new.encode("12345+1000") == [" ", "1", "23", "45", "+", "10", "00"]
    assert old.get_vocab().items() <= new.inner.get_vocab().items()


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("hf:missing.json", "cannot load the tokenizer missing.json"),
        (f"hf:{GPT2}+bytes", "no number format"),
        ("hf:", "needs a name"),
    ],
)
def test_what_cannot_be_a_candidate_says_why(name, message):
    with pytest.raises(InputError, match=message):
        yoto_core.tokenize("1", [name])
