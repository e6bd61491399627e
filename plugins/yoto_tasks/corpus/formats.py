"""Which files of a corpus are read by plugins."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress

from attrs import frozen

from yoto_core import InputError
from yoto_core.reading import CorpusReader, DataFile

# Read as text, these would have their headers and names taken for sequence.
_SEQUENCE_SUFFIX = re.compile(r"\.(fasta|fna|faa|ffn|fastq|fq|smi|smiles)")
_SEQUENCE_START = re.compile(r"\s*(;.*\n\s*)*[>@]\S.*\n\s*([A-Z*-]{10,}|[acgtunACGTUN]{4,})\s*$", re.M)


@frozen
class Formats:
    readers: Mapping[str, CorpusReader]
    # The field that the user named, if any.
    field: str

    def of(self, file: DataFile) -> str:
        """The name of its reader. Empty if no plugin reads it."""
        if file.format != "auto":
            return file.format if file.format in self.readers else ""
        for name, reader in self.readers.items():
            # A damaged file is reported when it is read.
            with suppress(InputError):
                if reader.recognizes(file, self.field):
                    return name
        return ""

    def main_file(self, files: Iterable[DataFile]) -> DataFile | None:
        """The largest that a plugin reads, if such files are most of the bytes. The rest then only describe them."""
        if not self.readers:
            return None
        sized = sorted(((file.path.stat().st_size, file) for file in files), key=lambda pair: -pair[0])
        half = sum(size for size, _ in sized) / 2
        largest, by_plugins, by_none = None, 0, 0
        for size, file in sized:
            if self.of(file):
                largest, by_plugins = largest or file, by_plugins + size
            else:
                by_none += size
            if max(by_plugins, by_none) > half:
                break
        return largest if by_plugins > half else None


def holds_sequences(file: DataFile) -> bool:
    """`.fa` alone does not say so: it also marks Persian text."""
    if _SEQUENCE_SUFFIX.fullmatch(file.suffix) or _SEQUENCE_START.match(file.start):
        return True
    return file.suffix == ".fa" and any(line.text.startswith(">") for line in file.top)
