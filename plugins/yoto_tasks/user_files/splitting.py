"""Three sets that share no prompt nor its twin, each with every group in proportion, whatever the order of the rows."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from itertools import chain, islice
from random import Random

from attrs import define

from yoto_core import Example, counted
from yoto_tasks.groups import apportion
from yoto_tasks.sources import TooLittleData

FEWEST_TO_VALIDATE = 10
_ENOUGH_TO_VALIDATE = 200
_HELD_OUT_SHARE = 0.1

_ARITHMETIC = re.compile(r"[-+*/()0-9]*=")
_INVISIBLE = dict.fromkeys("\xad\u200b\u200c\u200d\u200e\u200f\u2060\ufeff", "")
# Powers are spelled out, as Unicode's compatibility form would make 2² the same as 22.
_POWERS = {raised: f"^{digit}" for digit, raised in enumerate("⁰¹²³⁴⁵⁶⁷⁸⁹")}
_LOOKALIKES = dict(zip("‘’“”−–—×·÷。", "''\"\"---**/."))
_PLAIN = str.maketrans(_INVISIBLE | _POWERS | _LOOKALIKES)
# `1 + 2` is `1+2`, but `1 23` is not `12 3`.
_SPACES_BETWEEN_DIGITS = re.compile(r"(?<=\d)\s+(?=\d)")
# After a number, these may be arithmetic, as in `5!` and `1,2`.
_PUNCTUATION_AFTER_A_LETTER = re.compile(r"(?<=[^\W\d])[.,;:!?]+")

# The examples of each group.
Grouped = list[list[Example]]


def twin_key(prompt: str) -> str:
    """The same for prompts that differ only in letter case, spacing, sentence punctuation or a character's form.

    A model that was trained on one could answer the other from memory.
    """
    if _ARITHMETIC.fullmatch(prompt):
        return prompt
    if not prompt.isascii():
        prompt = unicodedata.normalize("NFKC", prompt.translate(_PLAIN))
    prompt = "".join(_SPACES_BETWEEN_DIGITS.sub("\0", prompt).casefold().split())
    return _PUNCTUATION_AFTER_A_LETTER.sub("", prompt).rstrip("=.?:") + "="


def size(grouped: Grouped) -> int:
    return sum(map(len, grouped))


def _sorted(examples: list[Example]) -> list[Example]:
    # The order of the pairs themselves, as no prompt holds a NUL; strings compare several times as fast.
    return sorted(examples, key="\0".join)


def _held_out(
    pool: list[list[str]], distinct: list[dict[str, Example]], counts: Sequence[int], held: set[str]
) -> list[str]:
    """The next prompts of each group's shuffled pool. One that several groups share counts for all of them."""
    taken: dict[str, None] = {}
    for keys, by_key, count in zip(pool, distinct, counts):
        wanted = max(0, count - sum(key in by_key for key in taken))
        taken |= dict.fromkeys(islice((key for key in keys if key not in held and key not in taken), wanted))
    return list(taken)


@define
class Splitter:
    random: Random
    # The same for prompts that must stay in one set.
    twin_key: Callable[[str], str]
    notes: list[str]

    def _key(self, example: Example) -> str:
        return self.twin_key(example.prompt)

    def _distinct(self, grouped: Grouped) -> Grouped:
        """One example for each prompt, shuffled. A repeat would make an interval look narrower than it is."""
        distinct = [list({self._key(example): example for example in _sorted(group)}.values()) for group in grouped]
        for group in distinct:
            self.random.shuffle(group)
        return distinct

    def _without(self, grouped: Grouped, *others: Grouped) -> Grouped:
        taken = {self._key(example) for other in others for example in chain.from_iterable(other)}
        return [[example for example in group if self._key(example) not in taken] for group in grouped]

    def split(self, train: Grouped, given: dict[str, Grouped], sizes: dict[str, int]) -> list[Grouped]:
        """`given` holds the user's own "test" and "validation" sets; what it lacks is taken from `train`."""
        sets, train = self._given_sets(train, given, sizes["validation"])
        train = list(map(_sorted, train))
        keys = [list(map(self._key, group)) for group in train]
        distinct = [dict(zip(*pair)) for pair in zip(keys, train)]
        pool = [list(by_key) for by_key in distinct]
        for group_keys in pool:
            self.random.shuffle(group_keys)
        different = [len(group_keys) for group_keys in pool]
        held: set[str] = set()
        for name in ("test", "validation"):
            if name not in sets:
                counts = apportion(min(sizes[name], int(_HELD_OUT_SHARE * sum(different))), different)
                if len(pool) > 1:
                    counts = [max(count, 1) if prompts >= 3 else count for count, prompts in zip(counts, different)]
                taken = _held_out(pool, distinct, counts, held)
                sets[name] = [[by_key[key] for key in taken if key in by_key] for by_key in distinct]
                held.update(taken)
        validation, test = sets["validation"], sets["test"]
        kept = [[example for key, example in zip(*pair) if key not in held] for pair in zip(keys, train)]
        scored = sum(size(sets[name]) for name in sets if name not in given)
        if repeats := size(train) - sum(different):
            differing = [
                example.prompt
                for group_keys, group, last in zip(keys, train, distinct)
                for key, example in zip(group_keys, group)
                if last[key].answer != example.answer
            ]
            conflict = f", {len(differing):,} with another answer, such as {min(differing)[:60]!r}" if differing else ""
            dropped = size(train) - size(kept) - scored
            twins = sum(len({example.prompt for example in group}) for group in train) - sum(different)
            spelled = f" Of these, {twins:,} differ in letter case, spacing or punctuation." if twins else ""
            self.notes.append(
                f"Rows that repeat another's prompt: {repeats:,}{conflict}.{spelled} "
                "No prompt is both trained on and scored."
                + (f" Repeats of a scored prompt were removed: {dropped:,}." if dropped else "")
            )
        if min(size(validation), sum(different) - scored) < FEWEST_TO_VALIDATE:
            raise TooLittleData(
                f"too few rows to rank on: {counted(sum(different) - scored, 'different problem')} to train on and "
                f"{size(validation):,} to validate on, and each needs at least {FEWEST_TO_VALIDATE}. "
                "A ranking to trust needs thousands of rows"
            )
        if (count := size(validation)) < _ENOUGH_TO_VALIDATE:
            few = f"with {count} validation problems, only large gaps will show"
            self.notes.append(f"Too few rows for a close ranking: {few}.")
        return [kept, validation, test]

    def _given_sets(self, train: Grouped, given: dict[str, Grouped], most: int) -> tuple[dict[str, Grouped], Grouped]:
        sets, notes = {}, self.notes
        for name, examples in given.items():
            sets[name] = self._distinct(examples)
            if repeats := size(examples) - size(sets[name]):
                rows = counted(repeats, f"{name} row repeats", f"{name} rows repeat")
                notes.append(f"{rows} another's prompt, which is scored once.")
            kept = self._without(train, examples)
            if size(kept) < size(train):
                shared = size(sets[name]) - size(self._without(sets[name], train))
                rows = counted(shared, f"{name} row is", f"{name} rows are")
                notes.append(f"{rows} also in the training data, and so dropped from training.")
            train = kept
        if len(sets) == 2:
            apart = self._without(sets["validation"], sets["test"])
            if shared := size(sets["validation"]) - size(apart):
                rows = counted(shared, "test row is", "test rows are")
                notes.append(f"{rows} also in the validation data, and so dropped from validation.")
            sets["validation"] = apart
        if (offered := size(sets.get("validation", []))) > most:
            notes.append(f"{most:,} of the {offered:,} validation rows are used; file.validation_size sets that.")
            counts = apportion(most, [len(group) for group in sets["validation"]])
            sets["validation"] = [group[: max(1, count)] for group, count in zip(sets["validation"], counts)]
        return sets, train
