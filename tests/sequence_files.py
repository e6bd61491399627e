"""Made-up genomes and molecules, and files of them."""

import gzip
import textwrap
from pathlib import Path
from random import Random

from helpers import TINY
from yoto_core import load_config
from yoto_core.data.dataset import inspect_data

GENOME = "".join(Random(0).choices("ACGT", k=12_000))
FIRST, SECOND = GENOME[:150], GENOME[150:230]
FASTA = f">one gene\n{FIRST}\n>two\n{SECOND}\n"
FASTQ = f"@one\n{FIRST}\n+\n{'@' * 150}\n@two\n{SECOND}\n+two\n{'+' * 80}\n"
PARTS = ["C", "CC", "N", "O", "C(=O)", "C(Cl)", "c1ccc(cc1)", "C1CCC(CC1)", "[C@@H](Br)", "c1cc([nH]c1)", "C(C#N)"]
SHORT = TINY | {"task": "text", "train.steps": 2, "text.validation_size": 20, "text.test_size": 5}


def made_up_molecules():
    random = Random(0)
    return list(dict.fromkeys("".join(random.choices(PARTS, k=random.randint(2, 5))) + "C" for _ in range(300)))


MOLECULES = made_up_molecules()


def written(name, text):
    Path(name).parent.mkdir(exist_ok=True)
    content = text if isinstance(text, bytes) else text.encode()
    Path(name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
    return name


def configured(data, **more):
    return load_config({"task": "text", "preset": "cpu", "data": data, **more})


def inspected(data, **more):
    return inspect_data(configured(data, **more), 10)


def wrapped(text, width):
    return "".join(f"{line}\n" for sequence in text.splitlines() for line in textwrap.wrap(sequence, width))
