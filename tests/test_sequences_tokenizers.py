"""The tokenizers of yoto-sequences: their tokens, their ranking and their exports."""

import importlib
import json
import re
import textwrap

import pytest
import selfies
import tokenizers
from hypothesis import given, settings, strategies

import yoto_core
from helpers import ROOT, cli
from sequence_files import GENOME, MOLECULES, PARTS, SHORT, wrapped, written
from yoto_core import Example, InputError, Profile, create, prepare
from yoto_core.testing import check_plugin


def fitted(name, texts):
    """Stored and restored, as in a job."""
    profile = Profile.of([Example("", text) for text in texts])
    state = prepare(create("tokenizer", name), profile, texts).state()
    restored = create("tokenizer", name)
    restored.profile = profile
    restored.restore(json.loads(json.dumps(state)))
    return restored


def test_its_own_tests_pass(sequences_package, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "plugins" / "yoto-sequences" / "tests")
    for name in importlib.import_module("test_contracts").NAMES:
        check_plugin(name)


def round_trips(tokenizer, texts):
    """And an export's tokenizer.json gives the same tokens."""
    portable, declared = tokenizer.portable(), set(tokenizer.tokens())
    exported = portable and tokenizers.Tokenizer.from_str(json.dumps(portable.tokenizer_json[0]))

    @settings(max_examples=25)
    @given(texts)
    def check(text):
        tokens = tokenizer.encode(text)
        assert declared.issuperset(tokens)
        assert tokenizer.decode(tokens) == text
        if exported:
            ids = exported.encode(text).ids
            assert ids == [portable.tokenizer_json[1][token] for token in tokens]
            assert exported.decode(ids) == text

    check()


@pytest.mark.parametrize(
    ("name", "size"),
    [("chars", 6), ("kmer:3", 70), ("chars+bpe:16", 16), ("chars+unigram:16", 16), ("kmer:2+bpe:64", 64)],
)
def test_dna_comes_back(sequences_package, name, size):
    tokenizer = fitted(name, [*textwrap.wrap(GENOME[:4000], 50), "ACNNT"])
    assert len(tokenizer.tokens()) == size
    round_trips(tokenizer, strategies.text("ACGTN", max_size=60))


@pytest.mark.parametrize("name", ["smiles", "selfies", "smiles+bpe:64", "smiles+unigram:64", "selfies+bpe:128"])
def test_molecules_come_back(sequences_package, name):
    # In any order and number, so that many are no molecules.
    parts = strategies.sampled_from([*PARTS, "(", "1", "=", "[Cl]", "[CH]"])
    round_trips(fitted(name, MOLECULES[:80]), strategies.lists(parts, max_size=8).map("".join))


def test_a_small_unigram_reads_less_unless_it_is_told_otherwise(sequences_package):
    def bytes_read(name, **table):
        texts = iter(["ACGT" * 250] * 600)
        prepare(create("tokenizer", name, {"chars+unigram": table}), Profile(any_text=True), texts)
        return 600_000 - len("".join(texts))

    assert list(map(bytes_read, ["chars+unigram:16", "chars+unigram:100", "chars"])) == [64_000, 100_000, 500_000]
    assert bytes_read("chars+unigram:16", sample_bytes=90_000) == 90_000


def test_units_are_those_of_the_field(sequences_package):
    assert yoto_core.tokenize("ACGTNACGTA", ["kmer:3"]) == {"kmer:3": ["ACG", "T", "N", "ACG", "T", "A"]}
    atoms = ["Cl", "C", "(", "=", "O", ")", "[O-]", "c", "%12"]
    assert yoto_core.tokenize("".join(atoms), ["smiles"]) == {"smiles": atoms}


def test_selfies_tells_spellings_apart_and_is_selfies_without_them(sequences_package):
    spellings = ["c1ccccc1", "C1=CC=CC=C1", "C2=CC=CC=C2", "C=1C=CC=CC=1", "[O-][N+](=O)c1ccc2c(c1)-c1ccccc1C2"]
    spellings += ["C1CC1C1CC1C1CC1", "C1CC1C2CC2C3CC3", "N[C@@H](C)C(=O)O.Cl", "F/C=C\\F", "C12CC1C2", "C12CC2C1"]
    tokenizer = fitted("selfies", MOLECULES[:20] + spellings)
    for smiles in spellings:
        tokens = tokenizer.encode(smiles)
        assert re.sub(r"\{.*?\}", "", "".join(tokens)) == selfies.encoder(smiles)
        assert tokenizer.decode(tokens) == smiles
    # A program's own way to number rings is paid for once at most.
    assert ["".join(tokenizer.encode(spelling)).count("{") for spelling in spellings[5:7]] == [0, 1]
    # Whatever a model writes is a molecule.
    assert tokenizer.decode(["[O]", "[=C]{c}", "[=O]", "[C]"]) == "O=C=O"


@pytest.mark.parametrize("name", ["smiles+bpe:4000", "smiles+unigram:4000"])
def test_no_token_gives_a_rare_molecule_away(sequences_package, name):
    tokenizer = fitted(name, [*MOLECULES[:60], *["[Au]SPSPSP"] * 50])
    assert not [token for token in tokenizer.tokens() if "SP" in token or "Au" in token]
    assert "not 4,000" in tokenizer.notes()[0]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("kmer:3:stride=1", "Overlapping k-mers are not offered"),
        ("kmer:3:overlap", "Overlapping k-mers are not offered"),
        ("kmer:12", "Choose a smaller K"),
        ("chars+bpe:15", "a size from 16"),
        ("selfies", "selfies cannot hold 100% of the text"),
    ],
)
def test_an_unfit_candidate_is_refused(sequences_package, name, message):
    with pytest.raises(InputError, match=message):
        yoto_core.run(
            "run", SHORT | {"data": written("a.fa", f">one\n{GENOME}"), "text.span": 32, "tokenizers": [name]}
        )


def test_one_genome_is_ranked_and_exported(sequences_package):
    names = ["chars", "kmer:1", "kmer:3"]
    data = written("a.fa", wrapped(f">one\n{GENOME}", 70))
    result = yoto_core.run("run", SHORT | {"data": data, "text.span": 30, "tokenizers": names})
    # Random bases take two bits each, whatever the tokens. kmer:1 is chars, and is trained once.
    assert {entry.name: entry.score for entry in result.ranking} == pytest.approx(
        {"chars": 2.2, "kmer:3": 2.2}, abs=0.25
    )
    assert "Plain transformers loads it" in cli("export", "run", "out", "--tokenizer", "kmer:3").stdout
    assert tokenizers.Tokenizer.from_file("out/drop-in/tokenizer.json").encode("ACGTTTA").tokens == ["ACG", "TTT", "A"]


def test_molecules_are_ranked_on_their_own_bytes_and_exported(sequences_package):
    data = written("a.smi", "\n".join(MOLECULES))
    result = yoto_core.run("run", SHORT | {"data": data, "tokenizers": ["smiles+bpe:64", "selfies"]})
    trained = yoto_core.TrainedModel("run", "selfies")
    texts = [example.answer for example in trained.validation_examples(20)]
    assert set(texts) < set(MOLECULES)
    assert trained.candidate.ends
    tokens = sum(len(trained.tokenizer.encode(text)) for text in texts)
    assert result["selfies"].text.overall.bytes_per_token == pytest.approx(len("".join(texts)) / tokens)
    assert "yoto form" in cli("export", "run", "one", "--tokenizer", "selfies").stdout
    assert "Plain transformers loads it" in cli("export", "run", "two", "--tokenizer", "smiles+bpe:64").stdout
