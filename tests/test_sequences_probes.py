"""Probes on a corpus of sequences."""

from sequence_files import GENOME, configured, written
from yoto_core.data.dataset import load_dataset
from yoto_core.data.evaluation_sets import with_scored_text_apart


def labelled_reads(spell=str, count=200):
    reads = [GENOME[start : start + 60] for start in range(0, 60 * count, 60)]
    return "sequence,label\n" + "".join(f"{spell(read)},{int(read.count('G') > 15)}\n" for read in reads)


def with_probe(data, probe, **more):
    config = configured(data, probe=probe, **more)
    return with_scored_text_apart(config, load_dataset(config))


def test_a_probes_rows_are_read_as_the_corpus_is(sequences_package):
    genome = written("g.fa", f">one\n{GENOME}\n>two\n{GENOME[::-1]}\n>three\n{GENOME[::2]}\n")
    plain, lower, spaced = (
        with_probe(genome, written("p.csv", labelled_reads(spell, 40))).probes for spell in (str, str.lower, " ".join)
    )
    assert plain == lower == spaced


def test_a_table_of_labelled_sequences_is_its_own_corpus(sequences_package):
    table = written("reads.csv", labelled_reads(str.lower))
    dataset = with_probe(table, table)
    (probe,), trained = dataset.probes, {span.answer for span in dataset.train}
    assert dataset.objective == "sequences" and len(probe.test.data["labels"]) == 200
    assert len(trained) > 60 and len(probe.kept_out) > 80
    assert trained < set(probe.texts) and not trained & set(probe.kept_out)
