"""SMILES from a .smi file, or from a column of a table. A document is one molecule, as it is written."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import islice
from typing import Any

from yoto_core.reading import (
    NOT_TEXT,
    NOT_UTF8,
    CorpusReader,
    DataFile,
    MissingFields,
    Record,
    keys_of,
    read_table,
    value_at,
)
from yoto_sequences.smiles import is_smiles

_LIST_SUFFIXES = (".smi", ".smiles", ".ism", ".cxsmiles")
_TABLE_SUFFIXES = (".csv", ".tsv")
_SEARCHED_ROWS = 20
_DEFAULTS = {
    "tokenizers": ["chars", "smiles", "selfies", "smiles+bpe:256", "smiles+bpe:1024", "smiles+unigram:256"],
    # A piece of a molecule is no molecule, so none is cut: neither to a span, nor where it shares a part with another.
    "text": {"span": 4096, "overlap": 0},
}


class Smiles(CorpusReader):
    example = "two.smi", "CC(=O)Oc1ccccc1C(=O)O aspirin\nCCO\tethanol\n"
    objective = "molecules"

    def recognizes(self, file: DataFile, field: str) -> bool:
        if file.suffix in _LIST_SUFFIXES:
            return True
        if file.kind == "auto" and file.suffix not in _TABLE_SUFFIXES:
            return _is_list(file)
        # Parsing every JSON file of a corpus would take long.
        name = field.rpartition(".")[2].lower() or "smiles"
        if file.kind not in ("parquet", "arrow") and not any(name in line.text.lower() for line in file.top):
            return False
        try:
            first = list(islice(_of_table(file, field), _SEARCHED_ROWS))
        except MissingFields:
            return False
        has_text = any(other.lower() == "text" for record in first for other in record.fields)
        molecules = [record for record in first if record.text and not record.problem]
        return 2 * len(molecules) > len(first) and (bool(field) or not has_text)

    def records(self, file: DataFile, field: str) -> Iterator[Record]:
        if field or file.suffix in _TABLE_SUFFIXES or DataFile(file.path).kind != "auto":
            return _of_table(file, field)
        return _of_list(file)

    def defaults(self, file: DataFile) -> Mapping[str, Any]:
        return _DEFAULTS


def _column(field: str, names: Sequence[str]) -> str:
    """The one that the user named; or `smiles`; or else the first with that word, such as `canonical_smiles`."""
    exact = [name for name in names if name.strip().lower() == (field.strip().lower() or "smiles")]
    similar = [name for name in names if not field and _names_smiles(name)]
    return next(iter(exact + similar), "")


def _names_smiles(name: str) -> bool:
    """A title, such as `SMILES of all drugs`, does not."""
    name = name.strip().lower()
    return name.endswith("smiles") or name.startswith("smiles_")


def _has_column(field: str, names: Sequence[str]) -> bool:
    return bool(_column(field, names))


def _is_list(file: DataFile) -> bool:
    """Under any name, a file whose lines nearly all start with a molecule of some size."""
    firsts = [_first_word(line.text) for line in file.top]
    molecules = [word for word in firsts if is_smiles(word)]
    has_structure = sum(any(mark in word for mark in "(=1") for word in molecules) > len(molecules) / 2
    return has_structure and len(molecules) >= max(3, 0.9 * len(firsts) - 1)


def _first_word(text: str) -> str:
    """What follows is a name, or the extension of CXSMILES."""
    return next(iter(text.split()), "")


def _record(number: int, smiles: str, fields: Mapping[str, Any]) -> Record:
    return Record(number, smiles, fields, "not SMILES" if smiles and not is_smiles(smiles) else "")


def _of_list(file: DataFile) -> Iterator[Record]:
    for number, line in file.lines():
        smiles = _first_word(line.replace(",", " ").replace(";", " ")).strip('"')
        if NOT_TEXT.search(smiles):
            raise file.error(number, NOT_UTF8)
        if smiles and not smiles.startswith("#") and not _names_smiles(smiles):
            yield _record(number, smiles, {})


def _of_table(file: DataFile, field: str) -> Iterator[Record]:
    try:
        table = read_table(DataFile(file.path), partial(_has_column, field))
    except MissingFields as error:
        raise MissingFields(f"{error}. Name the one with SMILES: --set text.field=NAME") from None
    column = _column(field, table.fields)
    for number, row in table.rows:
        file.unit = table.file.unit
        keys = keys_of(row, column)
        cell = value_at(row, keys) if keys else None
        others = {name: value for name, value in row.items() if name and name != column}
        yield _record(number, "" if cell is None else _first_word(str(cell)), others)
