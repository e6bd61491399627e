"""One pass over a corpus: every document is counted, and offered to the sample."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator

from attrs import Factory, define

from yoto_core import InputError, InspectedExample, counted
from yoto_core.reading import DataFile, UnreadableFile, listed
from yoto_tasks.corpus.cutting import pieces
from yoto_tasks.corpus.documents import Document, DocumentReader, NeedsPlugin, NoDocuments
from yoto_tasks.corpus.sampling import Reservoir
from yoto_tasks.corpus.storage import Census
from yoto_tasks.groups import UNNAMED, refuse_many_groups
from yoto_tasks.sources import DataPath, group_by_place

_SKIPPED = {
    "empty": ("empty document", ""),
    "broken": ("broken document", " (not JSON, not UTF-8, too long a line, or with no text)"),
    "binary": ("file", " (not UTF-8 text)"),
    "textless": ("file", " (records with no text field)"),
    "unreadable": ("file", " (unreadable, in whole or from some point on)"),
    "sequences": ("file", " (FASTA, FASTQ or SMILES, which need the yoto-sequences package)"),
    "beside": ("file", " (not in the format of most of the data)"),
    "about": ("file", " (a description of the data)"),
}
_ERRORS = {NoDocuments: "textless", NeedsPlugin: "sequences", UnreadableFile: "unreadable"}


@define
class Stream:
    reader: DocumentReader
    sampler: Reservoir
    format: str
    # From a split and a group, the spans that the sample keeps of it at least.
    floor: Callable[[str, str], float]
    # For an inspection: the bytes to read of each source, and the documents to show of it.
    most_bytes: float = math.inf
    most_shown: int = 0

    census: Census = Factory(Census)
    shown: list[dict[str, InspectedExample]] = Factory(list)
    cut_short: bool = False
    _strata: dict[tuple[str, str], int] = Factory(dict)
    _skipped: Counter[str] = Factory(Counter)
    _first_skipped: dict[str, str] = Factory(dict)
    _numbered: int = 0
    _found_group: bool = False
    _stop_at: float = math.inf

    def read(self, source: DataPath) -> None:
        files, about = source.files(self.format)
        for name in about:
            self._skip("about", name)
        kept = self.reader.formats.without_companions(files) if self.reader.formats else files
        for name in sorted(files.keys() - kept.keys()):
            self._skip("beside", name)
        before, first_error = self.census.documents, None
        self._stop_at = self.census.size + self.most_bytes
        self.shown.append({})
        for name, file in kept.items():
            try:
                self._read_file(source, name, file)
            except (NoDocuments, UnreadableFile) as error:
                if source.is_one_file:
                    raise
                self._skip(_ERRORS[type(error)], name)
                first_error = first_error or error
            if self.census.size > self._stop_at:
                self.cut_short = True
                break
        if self.census.documents == before:
            raise first_error or InputError(" ".join([f"{source.path} holds no text.", *self._about_skipped()]))

    def _format_of(self, file: DataFile) -> str:
        return self.reader.formats.of(file) if self.reader.formats else ""

    def _read_file(self, source: DataPath, name: str, file: DataFile) -> None:
        by_place = group_by_place(self.reader.group, name)
        before = self.census.documents
        for document in self.reader.read(file, source.is_one_file):
            self._found_group |= bool(document.group or by_place)
            group = document.group or by_place or (UNNAMED if self.reader.group else source.group)
            if problem := document.problem or self._add(document, source.split, group):
                if problem == "binary" and source.is_one_file:
                    raise InputError(f"{file.path} is not UTF-8 text. Save it as UTF-8")
                self._skip(problem, f"{name}, {file.unit} {document.number}" if document.number else name)
            if self.census.size > self._stop_at:
                break
        if self.census.documents > before:
            self.census.files += 1
            self.census.readers = sorted({*self.census.readers, self._format_of(file)})

    def _add(self, document: Document, split: str, group: str) -> str | None:
        """Gives the reason if the document is skipped."""
        if document.text is None:
            return "broken"
        self._numbered += 1
        size, text = 0, document.text
        chunks: list[str] = []
        if showing := len(self.shown[-1]) < self.most_shown:
            text = _recorded(text, chunks)
        try:
            for piece in self._pieces(text):
                self.sampler.add(piece, self._numbered, self._stratum(split, group), not size)
                size += len(piece)
                if self.census.size + size > self._stop_at:
                    break
        except (UnicodeError, UnreadableFile) as error:
            if size:
                self.sampler.withdraw(self._numbered)
            if isinstance(error, UnreadableFile):
                raise
            return "broken" if document.number else "binary"
        if not size:
            return "empty"
        self.census.documents += 1
        self.census.size += size
        if showing:
            whole = "".join(chunks)
            self.shown[-1].setdefault(whole, InspectedExample("", whole, whole, group or None))
        return None

    def _pieces(self, text: Iterable[str]) -> Iterable[bytes]:
        return (piece for piece in pieces(text) if not piece.isspace())

    def _stratum(self, split: str, group: str) -> int:
        if (split, group) not in self._strata:
            self.census.splits.append(split)
            self.census.groups.append(group)
            refuse_many_groups(len(set(self.census.groups)), self.reader.group)
            self._strata[split, group] = self.sampler.new_stratum(self.floor(split, group), split == "train")
        return self._strata[split, group]

    def _skip(self, kind: str, where: str) -> None:
        self._skipped[kind] += 1
        self._first_skipped.setdefault(kind, where)

    def check_group(self) -> None:
        if self.reader.group and not self._found_group:
            others = f"; the others are {listed(list(self.reader.unused))}" if self.reader.unused else ""
            raise InputError(f"no document has the field {self.reader.group!r} to group by{others}")

    def finish(self) -> Census:
        """Call it once the sampler has given its pieces: only then are the repeats known."""
        census, sampler = self.census, self.sampler
        census.rows, census.sampled = sampler.seen_rows, sampler.sampled
        census.fields = list(self.reader.used)
        census.documents -= sampler.repeats
        if sampler.repeats:
            among = " from the sample" if sampler.sampled else ""
            census.notes.append(f"Dropped {counted(sampler.repeats, 'repeated document')}{among}.")
        census.notes += self._about_skipped()
        if unused := list(self.reader.unused):
            census.notes.append(f"{counted(len(unused), 'field is', 'fields are')} not used: {listed(unused)}.")
        return census

    def _about_skipped(self) -> Iterator[str]:
        for kind, count in self._skipped.items():
            noun, why = _SKIPPED.get(kind, ("record", f" ({kind})"))
            yield f"Skipped {counted(count, noun)}{why}{', such as' if count > 1 else ':'} {self._first_skipped[kind]}."


def _recorded(text: Iterable[str], chunks: list[str]) -> Iterator[str]:
    for chunk in text:
        chunks.append(chunk)
        yield chunk
