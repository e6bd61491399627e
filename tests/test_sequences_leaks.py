"""With yoto-sequences, a sequence's other spelling is a copy of it."""

from random import Random

import pytest

import yoto_core
from sequence_files import SHORT, inspected, written
from yoto_core.data.keeping_out import kept_out


def other_strand(bases):
    return bases.translate(str.maketrans("ACGT", "TGCA"))[::-1]


@pytest.mark.parametrize("length", [100, 20_000])
def test_a_reverse_complement_is_a_copy(sequences_package, length):
    genome = "".join(Random(1).choices("ACGT", k=20_000))
    reads = [genome[start : start + length] for start in range(0, len(genome), length)]
    path = written("a.fa", "".join(f">a\n{read}\n>b\n{other_strand(read)}\n" for read in reads))
    dataset = inspected(path).dataset
    trained = " ".join(span.answer for span in dataset.train)
    assert len(trained) > 20_000
    assert not any(other_strand(span.answer[30:70]) in trained for span in (*dataset.validation, *dataset.test))


def test_a_molecules_other_spelling_is_a_copy_and_its_parts_are_not(sequences_package):
    sizes = [(first, second) for first in range(1, 13) for second in range(1, 13)]
    spelled = {f"{'C' * first}O{'C' * second}c1ccccc1": (first, second) for first, second in sizes}
    spelled |= {f"C1=CC=CC=C1{'C' * second}O{'C' * first}": (first, second) for first, second in sizes}
    dataset = inspected(written("a.smi", "\n".join(spelled))).dataset
    train, validation = ({spelled[row.answer] for row in rows} for rows in (dataset.train, dataset.validation))
    assert len(dataset.train) == 2 * len(train) > 190 and not train & validation
    first, second = min(train)
    left = kept_out(dataset, [f"O({'C' * first}){'C' * second}c2ccccc2"], "it").train
    assert {spelled[row.answer] for row in left} == train - {(first, second)}


def test_a_refit_leaves_out_the_other_strand_of_held_out_text(sequences_package):
    genome = "".join(Random(1).choices("ACGT", k=30_000))
    yoto_core.run("run", SHORT | {"data": written("a.fa", f">one\n{genome}"), "tokenizers": ["chars"]})
    trained = yoto_core.TrainedModel("run")
    fitted = " ".join(trained.training_texts({"data": [written("b.fa", f">two\n{other_strand(genome)}")]}))
    assert len(fitted) > 15_000
    assert not any(other_strand(span.answer[40:70]) in fitted for span in trained.validation_examples(20))
