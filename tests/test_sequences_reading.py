"""How yoto-sequences reads files, and the defaults that follow from them."""

from pathlib import Path

import pandas
import pytest

from sequence_files import FASTA, FASTQ, FIRST, GENOME, MOLECULES, SECOND, configured, inspected, wrapped, written
from yoto_core import InputError, load_config
from yoto_core.data.dataset import inspect_data


def documents(data, **more):
    return [example.answer for example in inspected(data, **more).examples]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.fa", FASTA),
        ("a.txt", FASTA.replace(">", "> ")),
        ("a.FNA.gz", FASTA),
        ("a.fa", "\ufeff" + wrapped(FASTA, 60).replace("\n", "\r\n").rstrip()),
        ("a", "\n; a comment\n" + wrapped(FASTA.lower(), 20).replace("\n", " \n\n")),
        ("a.fasta", FASTA + ">empty\n>copy\n" + FIRST.lower()),
        ("a.fq", FASTQ),
        ("a.txt.gz", "\n" + FASTQ.lower().replace("\n", "\r\n") + "\n"),
        ("a.fastq", wrapped(FASTQ, 60)),
    ],
    ids=lambda value: value[:10],
)
def test_a_record_is_a_document_however_it_is_saved(sequences_package, name, text):
    assert documents(written(name, text)) == [FIRST, SECOND]


@pytest.mark.parametrize(
    ("name", "text", "more"),
    [
        ("a.smi", "SMILES Name\r\n# made up\r\nCC#N one\r\n\r\nc1ccccc1\ttwo |extension|\r\n", {}),
        ("a.csv", "Drugs\nid;Canonical_SMILES\n1; CC#N\n2;\n3;n/a\n4;c1ccccc1\n5;CC#N\n", {}),
        ("a.csv.gz", "smiles\nCC#N\nc1ccccc1\n", {}),
        ("a.txt", "id\tsmiles\n1\tCC#N\n2\tc1ccccc1\n", {}),
        ("a.jsonl", '{"smiles": "CC#N"}\n{"smiles": "c1ccccc1"}\n', {}),
        ("a.csv", "id,structure\n1,CC#N\n2,c1ccccc1\n", {"text.field": "structure"}),
        ("a.dat", "CC#N one\nc1ccccc1 two\n", {"text.format": "smiles"}),
    ],
)
def test_a_molecule_is_a_document_however_it_is_saved(sequences_package, name, text, more):
    inspection = inspected(written(name, text), **more)
    assert [example.answer for example in inspection.examples] == ["CC#N", "c1ccccc1"]
    assert "'smiles'" in inspection.dataset.summary[0]
    assert ("Skipped 1 record (not SMILES): a.csv, line 5." in inspection.dataset.notes) == ("n/a" in text)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.fa", "My genes\n" + FASTA, "line 1: a FASTA file starts with a header"),
        ("a.fa", FASTA.rstrip() + FASTA, "line 4: '>' is no base or amino acid. A header needs a line of its own"),
        ("a.fa", FASTA + "61 ACGT\n", "line 5: '6' is no base"),
        ("a.fasta", FASTA.encode("utf-16"), "line 1: this is not UTF-8"),
        ("a.fq", FASTQ[:-20], "record 2: this is not FASTQ: Lengths of sequence and quality"),
        ("a.csv", "id,smiles\n1,\n", "holds no text. Skipped 1 empty document"),
        ("a.csv", "id,smiles\n1,CCO\n2,C\0\n", "line 3: this is not UTF-8"),
        ("a.smi", "aspirin CCO\n", r"holds no text. Skipped 1 record \(not SMILES\): a.smi, line 1"),
    ],
    ids=lambda value: value[:10],
)
def test_an_error_names_its_cause(sequences_package, name, text, message):
    with pytest.raises(InputError, match=message):
        documents(written(name, text))


@pytest.mark.parametrize(
    ("name", "text"), [("a.fa", FASTA), ("a.txt.gz", FASTA), ("a.txt", FASTQ), ("a.smi", "CCO a\n")], ids=range(4)
)
def test_without_the_package_a_header_is_never_sequence(name, text):
    with pytest.raises(InputError, match=r"pip install \./plugins/yoto-sequences"):
        documents(written(f"data/{name}", text))
    assert documents(f"data/{name}", **{"text.format": "text"}) == [text]
    written("data/prose.md", "> Some\n----------")
    assert documents("data") == ["> Some\n----------"]
    assert "need the yoto-sequences package" in inspected("data").dataset.notes[0]


def test_other_text_is_read_as_before(sequences_package):
    assert documents(written("persian.fa", "سلام\n")) == ["سلام\n"]
    assert documents(written("a.csv", "id,text\n1,she smiles\n2,So\n")) == ["she smiles", "So"]
    assert documents(written("a.jsonl", '{"smiles": "CCO", "text": "Ethanol."}\n')) == ["Ethanol."]
    assert documents(written("a.log", "[10:01] up\n" * 5)) == ["[10:01] up\n" * 5]
    assert "bytes" in configured("a.jsonl").tokenizers


def test_files_beside_genomes_are_skipped_and_headers_can_group(sequences_package):
    written("data/a.fa.fai", "one\t150\t10\n")
    inspection = inspected(Path(written("data/a.fa", FASTA)).parent, group="id")
    assert [(example.answer, example.group) for example in inspection.examples] == [(FIRST, "one"), (SECOND, "two")]
    assert "Skipped 1 file (not in the format of most of the data): a.fa.fai." in inspection.dataset.notes


def test_defaults_follow_the_data_and_give_way_to_the_user(sequences_package):
    genome = configured(written("data/a.fa", f">one\n{GENOME}"))
    assert "kmer:6" in genome.tokenizers
    assert genome.train.alone_steps * genome.train.batch_size * 120 < 4 * len(GENOME)
    assert configured("data/a.fa", model="10M").train.alone_steps == genome.train.alone_steps
    spans = inspect_data(genome, 1).dataset.validation
    assert all(len(span.answer) % length == 0 for span in spans for length in (2, 3, 4, 5, 6, 8))
    assert not genome.is_set("tokenizers")
    assert "kmer:6" not in configured(written("b.fa", ">p\nMKVLAAGIVGLLLAQPSEW\n")).tokenizers
    assert configured("data/a.fa", tokenizers=["bytes"]).tokenizers == ["bytes"]
    file = written("data/run.toml", 'task = "text"\npreset = "cpu"\ndata = "a.fa"\n')
    assert load_config(file=file).tokenizers == genome.tokenizers
    for rows in (pandas.DataFrame({"smiles": MOLECULES}), ({"smiles": molecule} for molecule in MOLECULES)):
        config = configured(rows)
        assert "selfies" in config.tokenizers
        assert inspect_data(config, 1).rows == len(MOLECULES)
