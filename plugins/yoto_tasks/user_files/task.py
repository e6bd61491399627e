"""The `file` task."""

import re
from collections.abc import Callable, Sequence
from itertools import chain
from random import Random
from typing import Any

from attrs import define, evolve

from yoto_core import (
    ANSWER_METRICS,
    Dataset,
    Example,
    Groups,
    InspectedExample,
    Inspection,
    Metric,
    Notation,
    State,
    counted,
    setting,
    within_tolerance,
)
from yoto_core.reading import RECORD_FORMATS, DataFile, listed
from yoto_tasks.groups import apportion, describe_groups, weights_for
from yoto_tasks.sources import SPLITS, FileTask, TooLittleData
from yoto_tasks.user_files.checking import Checker
from yoto_tasks.user_files.collecting import Collection
from yoto_tasks.user_files.fields import FieldChooser
from yoto_tasks.user_files.final_answers import FinalAnswer, final_answer, rules_with
from yoto_tasks.user_files.notation import AmbiguousNumber, find_notations
from yoto_tasks.user_files.reading import ProblemReader
from yoto_tasks.user_files.scoring import Scoring, choose_metrics, sole_currency, tidied
from yoto_tasks.user_files.splitting import FEWEST_TO_VALIDATE, Grouped, Splitter, size, twin_key

_COMMAS = ["auto", "thousands", "decimal", "separator"]


@define
class UserFiles(FileTask):
    format: str = setting("auto", "how to read the files", choices=["auto", "lines", "alternating", *RECORD_FORMATS])
    header: bool = setting(True, "false if the first row of a table is data, whatever it looks like")
    prompt_field: str = setting("", "the field of the prompts, if it has no usual name; or several, with commas")
    answer_field: str = setting("", "the field of the answers, if it has no usual name")
    comma: str = setting("auto", "what a comma between digits is", choices=_COMMAS)
    answer_comma: str = setting("auto", "the same for the answers, where it differs", choices=_COMMAS)
    final_answer: str = setting("auto", "the scored part of an answer: auto, whole, or a regular expression")
    tolerance: float = setting(0.01, "the relative error that within_tolerance allows", at_least=0)
    absolute_tolerance: float = setting(0.0, "the absolute error that it also allows", at_least=0)
    longest_row: int = setting(2_000, "most characters in a problem", at_least=1, at_most=32_000)
    validation_size: int = setting(2_000, "most validation problems", at_least=FEWEST_TO_VALIDATE)
    test_size: int = setting(10_000, "most problems to hold out of `data` for the test", at_least=1)

    def __attrs_post_init__(self) -> None:
        super().__attrs_post_init__()
        try:
            re.compile(self.final_answer)
        except (re.error, OverflowError, RecursionError) as error:
            raise ValueError(f"final_answer must be auto, whole or a regular expression: {error}") from None

    def load(self, seed: int) -> Dataset:
        collection = self._collected(0)
        return self._split(collection, self._understood(collection)[0], seed)

    def inspect(self, seed: int, limit: int) -> Inspection:
        collection = self._collected(limit)
        dataset, plain = self._understood(collection)
        try:
            dataset = self._split(collection, dataset, seed)
            rows = len(dataset.train) + len(dataset.validation) + len(dataset.test)
        except TooLittleData as error:
            dataset = evolve(dataset, notes=[*dataset.notes, f"A run would stop: {error}."])
            rows = sum(map(len, collection.examples.values()))
        # Training files are read last, and shown first.
        firsts = [first for _, first in sorted(collection.shown.items(), key=lambda item: item[0].split != "train")]
        counts = apportion(min(limit, sum(map(len, firsts))), [len(first) for first in firsts])
        shown = [(plain(example), group) for first, count in zip(firsts, counts) for example, group in first[:count]]
        examples = [InspectedExample(*row, dataset.scored(row.answer), group or None) for row, group in shown]
        return Inspection(rows, examples, dataset)

    def restore_scoring(self, scoring: State) -> tuple[Sequence[Metric], Callable[[str], str] | None]:
        known = {metric.name: metric for metric in (*ANSWER_METRICS, within_tolerance(*scoring["tolerance"]))}
        metrics, stored = [known[name] for name in scoring["metrics"]], scoring["final_answer"]
        if stored is None:
            return metrics, None
        final = self._final_answer_rules(stored["pattern"])[stored["rule"]]
        return [metric.on_final_answer(final) for metric in metrics], final

    def apart_from(self, train: Sequence[Example], held_out: Sequence[Example]) -> Sequence[Example]:
        taken = {self._twin_key(example.prompt) for example in held_out}
        return [example for example in train if self._twin_key(example.prompt) not in taken]

    def _twin_key(self, prompt: str) -> str:
        return twin_key(prompt)

    def _reader(self, file: DataFile) -> ProblemReader:
        return ProblemReader(
            file, FieldChooser(self.prompt_field, self.answer_field), self.group, self.rows_key, self.header
        )

    def _checker(self, reader: ProblemReader) -> Checker:
        return Checker(reader.file, self.longest_row, reader.notes)

    def _notations(self, prompts: list[str], answers: list[str], semicolons: bool, said: list[str]) -> list[Notation]:
        of_answers = self.comma if self.answer_comma == "auto" else self.answer_comma
        return find_notations(prompts, answers, [self.comma, of_answers], semicolons, said)

    def _final_answer(self, answers: Sequence[str], notes: list[str]) -> FinalAnswer | None:
        return final_answer(answers, self.final_answer, notes)

    def _final_answer_rules(self, pattern: str) -> dict[str, FinalAnswer]:
        return rules_with(pattern)

    def _metrics(self, finals: Sequence[str], notes: list[str]) -> Scoring:
        return choose_metrics(finals, notes)

    def _collected(self, most_shown: int) -> Collection:
        collection = Collection(self.group, self._reader, self._checker, most_shown)
        for source in self.sources():
            collection.read(source, self.format)
        return collection

    def _understood(self, collection: Collection) -> tuple[Dataset, Callable[[Example], Example]]:
        """Respells the collection's numbers. Gives a data set that lacks only its sets, and the respelling."""
        lists, notes, summary = list(collection.examples.values()), collection.notes(), [collection.summary()]
        semicolons = any(reader.delimiter == ";" for reader in collection.readers)
        prompts, answers = ([example[at] for example in chain.from_iterable(lists)] for at in (0, 1))
        said: list[str] = []
        try:
            of_prompts, of_answers = self._notations(prompts, answers, semicolons, said)
        except AmbiguousNumber as error:
            raise collection.at_its_row(error) from None
        currency = sole_currency(of_answers.plain(text) for text in answers if not text.isascii() or "$" in text)
        del prompts, answers

        def plain(example: Example) -> Example:
            prompt, answer = of_prompts.plain(example.prompt), tidied(of_answers.plain(example.answer), currency)
            return example if (prompt, answer) == example else Example(prompt, answer)

        for examples in lists:
            for at, example in enumerate(examples):
                examples[at] = plain(example)
        if currency:
            said.append(f"an answer's {currency} is dropped")
        if said:
            summary.append(f"Numbers: {'; '.join(said)}.")
        finals = [example.answer for example in chain.from_iterable(lists)]
        if final := self._final_answer(finals, notes):
            finals = list(map(final, finals))
            summary.append(f"Answers are trained on whole, and scored on {final.where}.")
        names, rank_by, reason, left_out = self._metrics(finals, notes)
        summary.append(f"Metric: {rank_by} by default, because {reason}.")
        # Even a new job restores its scoring, so that a resumed one cannot differ from it.
        rule = {"rule": final.rule, "pattern": final.pattern} if final else None
        scoring = {"metrics": names, "tolerance": [self.tolerance, self.absolute_tolerance], "final_answer": rule}
        metrics, scored_part = self.restore_scoring(scoring)
        dataset = Dataset([], [], [], rank_by, metrics, notes, summary=summary, left_out=left_out, scoring=scoring)
        return evolve(dataset, final_answer=scored_part, notation=of_prompts), plain

    def _split(self, collection: Collection, dataset: Dataset, seed: int) -> Dataset:
        names = self.group_order(group for _, group in collection.examples)
        given = {
            split: [collection.examples.get((split, name), []) for name in names]
            for split, key in SPLITS.items()
            if self.paths(key)
        }
        rows = [sum(len(grouped[group]) for grouped in given.values()) for group in range(len(names))]
        notes, summary, weights = list(dataset.notes), list(dataset.summary), self.shares()
        sizes = {"validation": self.validation_size, "test": self.test_size}
        sets = Splitter(Random(seed), self._twin_key, notes).split(given.pop("train"), given, sizes)
        passed = weights_for(names, weights, [bool(first and second) for first, second in zip(*sets[:2])])
        groups = None
        if len(names) > 1:
            train, validation, test = map(_group_numbers, sets)
            groups = Groups(names, train, validation, test, passed)
            summary.insert(-1, describe_groups(names, [counted(count, "row") for count in rows], weights))
            if unscored := [name for name, examples in zip(names, sets[1]) if not examples]:
                notes.append(f"No validation rows, so no score: {listed(unscored)}.")
        summary.insert(-1, "Split: {:,} to train, {:,} to validate, {:,} to test.".format(*map(size, sets)))
        flat: dict[str, Any] = {name: list(chain(*part)) for name, part in zip(("train", "validation", "test"), sets)}
        return evolve(dataset, **flat, groups=groups, notes=notes, summary=summary)


def _group_numbers(grouped: Grouped) -> list[int]:
    return [group for group, examples in enumerate(grouped) for _ in examples]
