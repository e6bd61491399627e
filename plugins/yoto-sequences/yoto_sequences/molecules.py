"""SMILES from a .smi file, or from a column of a table. A document is one molecule, as it is written."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

from yoto_core import InputError
from yoto_core.reading import NOT_TEXT, NOT_UTF8, CorpusReader, DataFile, Record, Table
from yoto_sequences.columns import SEARCHED_ROWS, Column
from yoto_sequences.smiles import is_smiles, without_name

_LIST_SUFFIXES = (".smi", ".smiles", ".ism", ".cxsmiles")
_COLUMN = Column("smiles", re.compile(r"([\w.]+|(canonical|isomeric|ligand) )?smiles(_\w+)?", re.I))
_DEFAULTS = {
    "tokenizers": ["chars", "smiles", "selfies", "smiles+bpe:256", "smiles+bpe:1024", "smiles+unigram:256"],
    # A piece of a molecule is no molecule, so none is cut to a span.
    "text": {"span": 4096},
}


class Smiles(CorpusReader):
    example = "two.smi", "CC(=O)Oc1ccccc1C(=O)O aspirin\nCCO\tethanol\n"
    objective = "molecules"

    def recognizes(self, file: DataFile, field: str) -> bool:
        if file.suffix in _LIST_SUFFIXES:
            return True
        table = _COLUMN.table(file, field)
        if table is None:
            return file.kind == "auto" and not field and _is_list(file)
        if not field and "text" in map(str.lower, table.fields):
            return False
        if not field and _says_so_at_once(file):
            return True
        filled = [record for record in islice(_of_table(file, table, field), SEARCHED_ROWS) if record.text]
        return sum(not record.problem for record in filled) > len(filled) / 2

    def records(self, file: DataFile, field: str) -> Iterator[Record]:
        if table := _COLUMN.table(file, field):
            return _of_table(file, table, field)
        if field or DataFile(file.path).kind != "auto":
            raise InputError(f"{file.path} has no field {field or 'smiles'!r}. Name one with --set text.field=NAME")
        return _of_list(file)

    def defaults(self, files: Sequence[DataFile]) -> Mapping[str, Any]:
        return _DEFAULTS


def _of_table(file: DataFile, table: Table, field: str) -> Iterator[Record]:
    for cell in _COLUMN.cells(file, table, field):
        yield _record(cell.number, without_name(cell.text), cell.fields)


def _says_so_at_once(file: DataFile) -> bool:
    """Further down, or in plain text, the word may be prose, and only the cells can tell."""
    return file.suffix in (".csv", ".tsv") and "smiles" in file.top[0].text.lower()


def _first_word(line: str) -> str:
    return re.split(r"[\s,;|]", line.strip(), maxsplit=1)[0].strip('"')


def _is_list(file: DataFile) -> bool:
    """Under any name, a file whose lines nearly all start with a molecule, and most with one that is no mere word."""
    words = [_first_word(line.text) for line in file.top[:SEARCHED_ROWS]]
    molecules = list(filter(is_smiles, words))
    with_structure = [smiles for smiles in molecules if re.search(r"[Cc][(=1]", smiles)]
    return len(molecules) >= max(3, 0.9 * len(words) - 1) and len(with_structure) > len(molecules) / 2


def _of_list(file: DataFile) -> Iterator[Record]:
    for number, line in file.lines():
        smiles = _first_word(line)
        if NOT_TEXT.search(smiles):
            raise file.error(number, NOT_UTF8)
        if smiles and not smiles.startswith("#") and not _COLUMN.others.fullmatch(smiles):
            yield _record(number, smiles, {})


def _record(number: int, smiles: str, fields: Mapping[str, Any]) -> Record:
    return Record(number, smiles, fields, "not SMILES" if smiles and not is_smiles(smiles) else "")
