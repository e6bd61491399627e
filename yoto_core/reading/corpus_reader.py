"""The CorpusReader interface: a file format that a plugin adds to `--task text`."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, ClassVar, NamedTuple

from yoto_core.errors import InputError
from yoto_core.interfaces.task import CORPUS
from yoto_core.plugins.factory import create
from yoto_core.plugins.registry import registry
from yoto_core.reading.files import DataFile


class Record(NamedTuple):
    """One document of a file.

    Attributes:
        number: its place, in the file's `unit`.
        text: what is trained on and scored.
        fields: what else the file says of it. `--group` may name one.
        problem: why it is no document, as in "not SMILES". It is then skipped, and counted in the notes.
    """

    number: int
    text: str
    fields: Mapping[str, Any] = {}
    problem: str = ""


class CorpusReader(ABC):
    """A plugin of kind `reader`. Its name is also a value of `text.format`. It has no settings and no state.

    Example:
        class Verses(CorpusReader):
            example = "a.verses", "1 In the beginning\\n2 And then\\n"

            def recognizes(self, file, field):
                return file.suffix == ".verses"

            def records(self, file, field):
                return (Record(number, line.partition(" ")[2].strip()) for number, line in file.lines())
    """

    # The name and the text of a small file, on which `yoto check-plugin` tries it.
    example: ClassVar[tuple[str, str]]
    # The objective of a corpus that it alone reads: `Corpus`, or a plugin that subclasses it.
    objective: ClassVar[str] = CORPUS

    @abstractmethod
    def recognizes(self, file: DataFile, field: str) -> bool:
        """Whether the file is in this format. Every file of a corpus is offered, so look only at its name and start.

        Args:
            field: the one that the user named as holding the text. Empty if there is none.
        """

    @abstractmethod
    def records(self, file: DataFile, field: str) -> Iterator[Record]:
        """The file's documents. Raise `file.error(number, problem)` where it cannot be read on."""

    def defaults(self, files: Sequence[DataFile]) -> Mapping[str, Any]:
        """Tables as in a preset, such as {"tokenizers": ["bytes"]}, for a corpus that is trained on these files."""
        return {}


def corpus_readers(format: str = "auto") -> dict[str, CorpusReader]:
    """By name: the reader that `format` names, if any. For "auto", all that work."""
    names = registry().names("reader")
    if format != "auto":
        return {format: create("reader", format)} if format in names else {}
    readers = {}
    for name in names:
        # A broken one harms only those who ask for it.
        with suppress(InputError):
            readers[name] = create("reader", name)
    return readers
