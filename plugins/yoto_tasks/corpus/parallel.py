"""Parallel text: the same sentences in several languages, on which tokenizers' costs compare fairly."""

from collections.abc import Sequence
from pathlib import Path

from attrs import evolve

from yoto_core import Dataset, InputError, counted, find_files
from yoto_core.reading import NOT_TEXT, NOT_UTF8, DataFile, bare_name, listed


def with_parallel_text(dataset: Dataset, paths: Sequence[str]) -> Dataset:
    """Each group takes the file of its name. In a corpus with no groups, every file is a language."""
    if not paths:
        return dataset
    files: dict[str, Path] = {}
    for file in (file for path in paths for file in find_files(path).values()):
        if (first := files.setdefault(bare_name(file.name), file)) != file:
            raise InputError(f"the parallel text has two files for one language: {first} and {file}")
    groups = dataset.groups.names if dataset.groups else list(files)
    names = {group: group if group in files else bare_name(Path(group).name) for group in groups}
    chosen = {group: files[name] for group, name in names.items() if name in files}
    if len(chosen) < 2:
        named = f", named as the groups are: {listed(groups)}" if dataset.groups else ""
        raise InputError(
            f"the parallel text needs a file for each of two or more languages{named}. It has {listed(list(files))}"
        )
    notes = list(dataset.notes)
    if missing := [group for group in groups if group not in chosen]:
        notes.append(f"No parallel text, so no premium: {listed(missing)}.")
    sentences = _aligned(list(chosen.values()))
    lines = counted(len(sentences[0]), "line")
    summary = [*dataset.summary, f"Parallel text: {lines} in each of {len(chosen)} languages."]
    return evolve(dataset, parallel=dict(zip(chosen, sentences)), notes=notes, summary=summary)


def _aligned(files: Sequence[Path]) -> list[list[str]]:
    """Each file's lines, without those that any file leaves blank."""
    texts = list(map(_lines, files))
    for file, lines in zip(files, texts):
        if len(lines) != len(texts[0]):
            raise InputError(
                f"parallel files must have the same sentences, line by line, but {files[0]} has {len(texts[0]):,} "
                f"lines and {file} has {len(lines):,}"
            )
    if not (rows := [row for row in zip(*texts) if all(row)]):
        raise InputError(f"the parallel text in {files[0].parent} has no line that every file fills")
    return [list(lines) for lines in zip(*rows)]


def _lines(path: Path) -> list[str]:
    file, lines = DataFile(path), []
    for number, line in file.lines():
        if NOT_TEXT.search(line):
            raise file.error(number, NOT_UTF8)
        lines.append(line.strip())
    while lines and not lines[-1]:
        lines.pop()
    return lines
