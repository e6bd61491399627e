"""Number formats on top of text tokenizers, and tokenizers from other libraries' files."""

import base64
import json
from pathlib import Path
from random import Random

import pytest
import sentencepiece
import tiktoken
import tokenizers
import torch
from hypothesis import given, strategies

import yoto_core
from helpers import tiny
from yoto_core import Example, InputError, Profile, create, prepare
from yoto_core.interfaces.tokenizer import revive
from yoto_hf.format_loss import WidenedLoss
from yoto_hf.splitting import PATTERNS
from yoto_hf.wrapped import BYTE_OF

GPT2 = "hf:openai-community/gpt2"
WORDS = ["the", "sum", "of", "apples", "is", "naïve", "12", "345", "pears,", "we", "don't", "count.", "हिन्दी"]
LINES = [" ".join(Random(line).choices(WORDS, k=12)) for line in range(200)]
PARTS = ["0", "00", "7", "12", "3450", ".", "e", "E+", "-", " ", "\n", ",", "sum", "<p0>", "🙂", "5.69e-05", "1.50"]
TEXTS = strategies.lists(strategies.sampled_from([*PARTS, "2024-03-09"]), max_size=8).map("".join)
CORPUS = Profile(integer_digits=5, trained_integer_digits=5, fraction_digits=2, exponent_digits=1, any_text=True)


def fitted(name, profile=CORPUS, **settings):
    first = prepare(create("tokenizer", name, settings), profile, LINES)
    return revive(create("tokenizer", name, settings), profile, json.loads(json.dumps(first.state())))


def train_sentencepiece(folder, kind, **options):
    options |= {"model_type": kind, "vocab_size": 320, "hard_vocab_limit": False, "byte_fallback": True}
    prefix = folder / kind
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(LINES), model_prefix=prefix, minloglevel=2, num_threads=1, **options
    )
    return f"{prefix}.model"


@pytest.fixture(scope="module")
def llama_like(tmp_path_factory):
    keeps_all = {"normalization_rule_name": "identity", "remove_extra_whitespaces": False}
    return train_sentencepiece(tmp_path_factory.mktemp("pieces"), "bpe", **keeps_all)


@pytest.fixture(scope="module")
def on_a_corpus(llama_like):
    formats = ["1digit-reverse", "3digit-pad", "2digit-reverse-hints", "1digit-length", "1digit-abacus", "3digit"]
    return {
        name: fitted(name) for text in ("bpe:300", f"hf:{llama_like}") for name in map(f"{text}+{{}}".format, formats)
    }


@given(text=TEXTS)
def test_a_corpus_comes_back_to_the_character(on_a_corpus, text):
    for name, tokenizer in on_a_corpus.items():
        tokens = tokenizer.encode(text)
        assert tokenizer.decode(tokens) == text, name
        assert set(tokens) <= set(tokenizer.tokens()), name


def test_numbers_follow_the_format_and_text_its_source():
    tokenizer = fitted(f"{GPT2}+1digit-reverse-answer", Profile.of([Example("1.5+120=", "121.5")]))
    assert tokenizer.encode("The sum is 120.") == ["The", " sum", " is", " ", "1", "2", "0", "."]
    assert tokenizer.for_answers().encode("It is -120.") == ["It", " is", " ", "-", "0", "2", "1", "."]
    source = tokenizers.Tokenizer.from_pretrained(GPT2[3:])
    assert all(tokenizer.source_id(token) == source.token_to_id(token) for token in ("7", "-", ".", "The"))
    assert tokenizer.config["eos_token"] == "<|endoftext|>"
    assert tokenizer.source_id("<text 7>") is None


def test_new_chunks_have_no_source_id():
    tokenizer = fitted("bpe:300+3digit")
    assert tokenizer.portable().tokenizer_json
    assert tokenizer.source_id("987") is None


def test_the_first_space_is_added_once(llama_like):
    tokenizer = fitted(f"hf:{llama_like}+1digit-reverse")
    assert "".join(tokenizer.encode("the sum 12+345is")) == " the sum 21+543is"


def test_places_and_training_variation_are_the_formats():
    profile = Profile.of([Example("12+3=", "15")], [Example("12345+3=", "12348")])
    bare, on_bpe = fitted("1digit-abacus", profile), fitted("bpe:300+1digit-abacus", profile)
    for seed in range(5):
        writers = [tokenizer.for_training(Random(seed)) for tokenizer in (bare, on_bpe)]
        assert len({tuple(writer.places(writer.encode("12+3="))) for writer in writers}) == 1
    assert on_bpe.place_count == bare.place_count > 0


def test_plain_digits_keep_their_own_loss():
    assert fitted("bpe:300+1digit-ntl").own_loss


def test_a_number_outside_the_format_is_refused_but_in_a_corpus():
    with pytest.raises(InputError, match="cannot write"):
        yoto_core.tokenize("1e300", [f"{GPT2}+fp15"])
    assert "".join(fitted("bpe:300+fp15").encode("1e300")) == "1e300"


def test_a_formats_loss_sees_true_probabilities():
    loss = WidenedLoss(torch.nn.CrossEntropyLoss(reduction="none"), ["1", "+", "2"], ["a", "2", "1", "b"])
    logits = torch.randn(3, 5, generator=torch.Generator().manual_seed(0))
    chances = logits.softmax(1)
    wanted = torch.stack([chances[0, 1], chances[1, 2], chances[2, [0, 3, 4]].sum()])
    torch.testing.assert_close(loss(logits, torch.tensor([1, 2, 3])), -wanted.log())


def test_formats_on_top_train_and_predict(llama_like):
    names = [f"hf:{llama_like}+xval", "bpe:260+1digit-reverse-abacus", "bpe:260+1digit-coupled-ntl"]
    result = yoto_core.run("run", tiny(tokenizers=names))
    assert all(result[name].score is not None for name in names)
    tokenizer = yoto_core.TrainedModel("run", names[0]).tokenizer
    assert tokenizer.encode("12+34=") == [" ", "<num>", "+", "<num>", "="]
    assert tokenizer.decode(tokenizer.encode("46")) == "46"


def test_added_tokens_do_not_bypass_a_number_rule():
    old = tokenizers.Tokenizer.from_str(json.dumps(fitted("bytes").definition))
    old.add_tokens(["42", "<tool>", "365"])
    old.save("added.json")
    new = fitted("hf:added.json+3digit")
    assert new.encode("1425+3650<tool>") == ["1", "425", "+", "3", "650", "<tool>"]
    assert old.get_vocab().items() <= new.inner.get_vocab().items()


def test_a_folders_roles_and_chat_template_are_kept():
    Path("tokenizer.json").write_text(json.dumps(fitted("bytes").definition))
    Path("tokenizer_config.json").write_text('{"eos_token": "!"}')
    Path("chat_template.jinja").write_text("{{ messages }}")
    tokenizer = fitted("hf:.")
    assert tokenizer.config == {"eos_token": "!", "chat_template": "{{ messages }}"}
    before = {key: tokenizer.state()[key] for key in ("definition", "needed")}
    assert revive(create("tokenizer", "hf:."), CORPUS, before).config == {}


@pytest.mark.parametrize("kind", ["bpe", "unigram", "llama"])
def test_a_sentencepiece_model_gives_its_own_ids(tmp_path, llama_like, kind):
    path = llama_like if kind == "llama" else train_sentencepiece(tmp_path, kind)
    theirs, ours = sentencepiece.SentencePieceProcessor(path), fitted(f"hf:{path}")
    for text in [*LINES[:20], "  the  ﬁrst\tsum\nis 🙂 ", " sum"]:
        assert [ours.source_id(token) for token in ours.encode(text)] == theirs.encode(text)
    assert ours.config["eos_token"] == "</s>"


def test_a_tiktoken_file_gives_its_own_ids():
    vocabulary = fitted("bpe:330:gpt4").definition["model"]["vocab"]
    ranks = {bytes(map(BYTE_OF.get, token)): rank for token, rank in vocabulary.items()}
    Path("my.tiktoken").write_bytes(b"".join(b"%s %d\n" % (base64.b64encode(key), at) for key, at in ranks.items()))
    theirs = tiktoken.Encoding("my", pat_str=PATTERNS["gpt4"], mergeable_ranks=ranks, special_tokens={})
    ours = fitted("hf:my.tiktoken:gpt4")
    for text in [*LINES[:20], "  Sums\n\n of 1234512 🙂"]:
        assert [ours.source_id(token) for token in ours.encode(text)] == theirs.encode(text)
    with pytest.raises(InputError, match="does not say how it splits"):
        fitted("hf:my.tiktoken")


def test_splittings():
    assert fitted("bpe:400:indic").encode(" हिन्दी") == [" हिन्दी"] != fitted("bpe:400:gpt4").encode(" हिन्दी")
    assert fitted("bpe:400:custom", bpe={"pattern": "[aeiou]"}).encode("apples") == ["a", "ppl", "e", "s"]
    across = fitted("bpe:400:super")
    assert any(" " in token.strip() for token in across.encode(LINES[0]))
    assert across.decode(across.encode(LINES[0])) == LINES[0]
    assert 390 <= len(across.tokens()) <= 400
    with pytest.raises(InputError, match="no regular expression"):
        fitted("bpe:400:custom", bpe={"pattern": "("})
