"""The `text` task: predict a corpus, scored in bits per byte."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from itertools import chain
from typing import Any

import numpy as np
from attrs import define, evolve
from numpy.typing import NDArray

from yoto_core import (
    BITS_PER_BYTE,
    PASSAGE_LETTERS,
    Dataset,
    Example,
    Groups,
    InputError,
    Inspection,
    Metric,
    State,
    content_hash,
    counted,
    find_files,
    setting,
    size_in_words,
)
from yoto_core.reading import RECORD_FORMATS, CorpusReader, corpus_readers, listed
from yoto_tasks.corpus import storage
from yoto_tasks.corpus.cutting import cut_between_words
from yoto_tasks.corpus.documents import DocumentReader
from yoto_tasks.corpus.formats import Formats
from yoto_tasks.corpus.parallel import with_parallel_text
from yoto_tasks.corpus.sampling import Reservoir, counted_documents
from yoto_tasks.corpus.separating import clustered, separate
from yoto_tasks.corpus.splitting import FEWEST_SPANS, HELD_OUT_SHARE, Indices, hold_out, split, unit_blocks, units
from yoto_tasks.corpus.storage import DOCUMENT, END, START, STRATUM, Census, Sample, Spans, SpanTable, size_of
from yoto_tasks.corpus.streaming import Stream
from yoto_tasks.groups import apportion, describe_groups, weights_for
from yoto_tasks.sources import FileTask, TooLittleData

# A smaller corpus is read again sooner than it is found in the cache.
CACHED_FROM_BYTES = 64_000_000
_INSPECTED_BYTES = 100_000_000
# However rare a group is, the sample has this share of it, so that it can be scored.
_SMALLEST_SHARE = 0.01
_OWN_FORMATS = ["auto", "text", "lines", *RECORD_FORMATS]
# Of a longer keep text, a sample of this many is read.
_KEEP_SPANS = 10_000


@define
class Text(FileTask):
    format: str = setting("auto", "how to read the files: a built-in format, or a reader plugin")
    field: str = setting("text", "the field that holds the text")
    span: int = setting(1024, "most bytes in a row", at_least=16, at_most=16_384)
    validation_size: int = setting(500, "most validation spans", at_least=FEWEST_SPANS)
    test_size: int = setting(1_000, "most test spans", at_least=1)
    sample_rows: int = setting(
        500_000, "spans to keep of a larger corpus", at_least=1_000, at_most=10**12, covers_training=True
    )
    overlap: int = setting(
        PASSAGE_LETTERS, "letters that make a passage a leak; 0 allows any leak", at_least=0, at_most=1_000
    )
    keep: Any = setting("", "text that a pretrained model must stay good at", path=True)
    parallel: Any = setting("", "a file for each language, with the same sentences line by line", path=True)

    def defaults_for_data(self) -> Mapping[str, Any]:
        """Those of the plugin that reads the training data, if one does."""
        # Missing data is reported when it is loaded.
        with suppress(InputError):
            formats = self._formats()
            if formats and formats.readers:
                return formats.defaults(
                    source.files(self.format)[0] for source in self.sources() if source.split == "train"
                )
        return {}

    def load(self, seed: int) -> Dataset:
        # A file's name can set its format and its group.
        sources = [
            (source.split, source.group, list(find_files(source.path)), content_hash(source.path))
            for source in self.sources()
        ]
        settings = [self.format, self.rows_key, self.group, self.shares(), type(self).__name__, self.field, self.span]
        settings.append(list(corpus_readers()))
        sizes = [self.sample_rows, self.validation_size, self.test_size]
        key = hashlib.sha256(json.dumps([sources, settings, sizes, seed]).encode()).hexdigest()
        keep = self._keep_spans(seed)
        return evolve(self._dataset(storage.remembered(key) or self._sample(self._stream(seed), key), seed), keep=keep)

    def _keep_spans(self, seed: int) -> list[Example]:
        if not self.paths("keep"):
            return []
        task = evolve(self, data=self.keep, val_data="", test_data="", group="", weights="", sample_rows=_KEEP_SPANS)
        sample = task._sample(task._stream(seed), None)
        return list(Spans(sample.text, sample.spans))

    def inspect(self, seed: int, limit: int) -> Inspection:
        stream = self._stream(seed)
        stream.most_bytes, stream.most_shown = _INSPECTED_BYTES / len(self.sources()), limit
        sample = self._sample(stream, None)
        census = sample.census
        if stream.cut_short:
            census.notes.append(
                f"Only the first {size_in_words(census.size)} were read, and counted. A run reads it all."
            )
        try:
            dataset = self._dataset(sample, seed)
        except TooLittleData as error:
            notes = [*census.notes, f"A run would stop: {error}."]
            dataset = Dataset([], [], [], BITS_PER_BYTE.name, [BITS_PER_BYTE], notes, summary=_what_was_read(census))
        counts = [len(documents) for documents in stream.shown]
        shares = apportion(min(limit, sum(counts)), counts)
        shown = (list(documents.values())[:count] for documents, count in zip(stream.shown, shares))
        return Inspection(census.documents, list(chain.from_iterable(shown)), dataset)

    def restore_scoring(self, scoring: State) -> tuple[Sequence[Metric], None]:
        return [BITS_PER_BYTE], None

    def _formats(self) -> Formats | None:
        readers = corpus_readers(self.format)
        if not readers and self.format not in _OWN_FORMATS:
            known = ", ".join([*_OWN_FORMATS, *corpus_readers()])
            raise InputError(f"text.format must be one of {known}, not {self.format!r}")
        return Formats(readers, "" if self.field == "text" else self.field)

    def _stream(self, seed: int) -> Stream:
        shares = self.shares()

        def floor(split: str, group: str) -> float:
            if shares and group not in shares:
                raise InputError(
                    f"the group {group!r} has no weight; the weights are of {listed(list(shares))}"
                    if group
                    else "weights need groups: give --group FIELD, or --data more than once"
                )
            enough_to_score = FEWEST_SPANS / HELD_OUT_SHARE
            if split != "train":
                return max(_SMALLEST_SHARE * self.sample_rows, 10 * max(self.validation_size, self.test_size))
            return max(enough_to_score, shares.get(group, _SMALLEST_SHARE) * self.sample_rows)

        reader = DocumentReader(self.field, self.group, self.rows_key, self._formats())
        sampler = Reservoir(seed, self.span, 0 if shares else self.sample_rows)
        return Stream(reader, sampler, self.format, floor)

    def _sample(self, stream: Stream, key: str | None) -> Sample:
        with closing(stream.sampler) as sampler:
            for source in self.sources():
                stream.read(source)
            stream.check_group()
            if key is None or stream.census.size < CACHED_FROM_BYTES:
                return Sample(*storage.in_memory(sampler.kept(), self.span, self._cut), stream.finish())
            sample = Sample(*storage.in_cache(sampler.kept(), self.span, self._cut, key), stream.finish())
        storage.remember(sample, key)
        return sample

    def _cut(self, text: bytes, start: int, size: int) -> tuple[int, int]:
        return cut_between_words(text, start, size)

    def _hold_out(
        self, documents: NDArray[np.int64], count: int, name: str, whole: bool, random: np.random.Generator
    ) -> tuple[Indices, Indices]:
        return hold_out(documents, count, name, whole, random)

    def _split(
        self,
        sample: Sample,
        given: dict[str, Indices],
        groups: SpanTable,
        shares: list[float],
        objective: str,
        seed: int,
    ) -> tuple[SpanTable, dict[str, Indices], bool, list[str]]:
        """The spans, with each cluster as one document; the sets; whether documents are held out whole; and notes."""
        spans, notes = sample.spans, list[str]()
        documents, clusters = spans[:, DOCUMENT], spans[:, DOCUMENT].copy()
        if self.overlap:
            clusters[given["train"]], notes = clustered(sample.text, spans[given["train"]], objective)
        sizes = {"test": self.test_size, "validation": self.validation_size}
        sets, whole = split(documents, clusters, given, groups, shares, sizes, seed, self._hold_out)
        if _too_small(sets):
            raise TooLittleData(
                f"too little text to rank on: there are {size_of(spans):,} bytes, and "
                f"spans of {self.span} need about {round(FEWEST_SPANS / HELD_OUT_SHARE) * self.span:,}"
            )
        if not self.overlap:
            return spans, sets, all(whole), notes
        # If both held-out sets have a passage, it leaves the one that was drawn, and stays in the user's.
        held_out = sorted(["test", "validation"], key=lambda name: name not in given)
        spans, sets, about_copies = separate(sample.text, spans, sets, held_out, objective, self.overlap)
        if _too_small(sets):
            left = "{train:,} spans to train, {validation:,} to validate and {test:,} to test".format_map(
                {name: len(rows) for name, rows in sets.items()}
            )
            raise TooLittleData(
                f"the text repeats itself too much to rank on: keeping the sets apart leaves {left}, and the first "
                f"two need {FEWEST_SPANS} each. {' '.join(about_copies)} Give more or other text; or, if passages of "
                f"{self.overlap} letters recur in it by nature, raise text.overlap, or set it to 0 to allow any"
            )
        spans[:, DOCUMENT] = clusters[np.searchsorted(documents, spans[:, DOCUMENT])]
        return spans, sets, all(whole), [*notes, *about_copies]

    def _dataset(self, sample: Sample, seed: int) -> Dataset:
        spans, census, strata = sample.spans, sample.census, sample.spans[:, STRATUM]
        names = self.group_order(census.groups)
        group_of = np.array([names.index(group) for group in census.groups], np.int64)
        groups, trained = group_of[strata], np.array(census.splits) == "train"
        given = {name: np.flatnonzero((np.array(census.splits) == name)[strata]) for name in set(census.splits)}
        kept_rows = np.bincount(strata, minlength=len(group_of))
        natural = np.bincount(group_of, np.where(trained, census.rows if census.sampled else kept_rows, 0))
        weights = self.shares()
        shares = [weights.get(name, float(rows)) for name, rows in zip(names, natural)]
        reader = corpus_readers().get(census.readers[0]) if len(census.readers) == 1 else None
        objective = reader.objective if reader else CorpusReader.objective
        spans, sets, whole, about_copies = self._split(sample, given, groups, shares, objective, seed)
        groups, notes = group_of[spans[:, STRATUM]], [*census.notes, *about_copies]
        train, validation, test = (sets[name] for name in ("train", "validation", "test"))
        documents = units(spans[validation], groups[validation], unit_blocks(spans)[validation])
        summary = _what_was_read(census)
        if census.sampled:
            summary.append(
                f"A seeded sample of {size_in_words(size_of(sample.spans))} is kept; text.sample_rows sets its size."
            )
        dataset = Dataset(
            Spans(sample.text, spans[train]),
            list(Spans(sample.text, spans[validation])),
            list(Spans(sample.text, spans[test])),
            BITS_PER_BYTE.name,
            [BITS_PER_BYTE],
            notes,
            documents=documents,
            objective=objective,
            scoring={},
            shortest_copy=self.overlap,
            train_documents=counted_documents(
                spans[train, DOCUMENT], spans[train, END] - spans[train, START], groups[train]
            ),
        )
        if len(names) > 1 or weights:
            usable = [group in groups[train] and group in groups[validation] for group in range(len(names))]
            passed = weights_for(names, weights, usable)
            # Small groups have more than their share of the sample and of the held-out sets. Weights undo that.
            if not passed and "validation" not in given:
                passed = (natural * usable / (natural * usable).sum()).tolist()
            dataset = evolve(
                dataset,
                groups=Groups(
                    names,
                    groups[train].tolist(),
                    groups[validation].tolist(),
                    groups[test].tolist(),
                    weights=passed,
                    natural=(natural / natural.sum()).tolist(),
                ),
            )
            summary.append(
                describe_groups(names, [f"{rows / natural.sum():.0%} of the text" for rows in natural], weights)
            )
            if unscored := [name for group, name in enumerate(names) if group not in groups[validation]]:
                dataset = evolve(dataset, notes=[*notes, f"No validation text, so no score: {listed(unscored)}."])
        how = "held out whole" if whole else "in short blocks"
        if "validation" in given:
            how = "your own"
        summary.append(
            f"Spans of up to {self.span:,} bytes: {len(train):,} to train, {len(test):,} to test, and "
            f"{len(validation):,} to validate from {counted(len(np.unique(spans[validation, DOCUMENT])), 'document')}"
            f" ({how})."
        )
        dataset = evolve(dataset, summary=[*summary, "Metric: bits per byte, which does not depend on the tokens."])
        return with_parallel_text(dataset, self.paths("parallel"))


def _too_small(sets: dict[str, Indices]) -> bool:
    return min(len(sets["train"]), len(sets["validation"])) < FEWEST_SPANS or not len(sets["test"])


def _what_was_read(census: Census) -> list[str]:
    documents, files = counted(census.documents, "document"), counted(census.files, "file")
    line = f"Read {documents} ({size_in_words(census.size)}) from {files}."
    if readers := list(filter(None, census.readers)):
        line += f" The format is {listed(readers)}."
    if census.fields:
        line += f" The text is the field {listed(census.fields)}."
    return [line]
