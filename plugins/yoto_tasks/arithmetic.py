"""Seeded `A op B = C` problems. As in Number Cookbook, each operand's length is drawn before its digits."""

from collections import Counter
from decimal import Context
from itertools import chain
from random import Random
from typing import Any, ClassVar

from attrs import define, evolve

from yoto_core import (
    ANSWER_METRICS,
    Dataset,
    Example,
    Groups,
    InputError,
    Number,
    Task,
    counted,
    parse_weights,
    setting,
    within_tolerance,
)
from yoto_tasks.groups import apportion, describe_groups, weights_for
from yoto_tasks.operands import Decimals, Integers, Operands, Scientific

_MOST_PROBLEMS = 10_000_000
_MOST_DIGITS = 100
# An exact sum has a digit for every power of ten between its operands.
_WIDEST_EXPONENTS = 100
_EXACT = Context(prec=10 * _MOST_DIGITS)
_KINDS = ["integer", "decimal", "scientific"]
_EXACT_OPERATIONS = {
    "addition": ("+", _EXACT.add),
    "subtraction": ("-", _EXACT.subtract),
    "multiplication": ("*", _EXACT.multiply),
}
_OPERATIONS = [*_EXACT_OPERATIONS, "division", "comparison"]


@define
class _Arithmetic(Task):
    max_digits: int = setting(4, "longest operand in training", at_least=1, at_most=_MOST_DIGITS)
    test_digits: int = setting(
        0,
        "if set, validation and test have only longer operands than training, up to this length",
        at_least=0,
        at_most=_MOST_DIGITS,
    )
    train_size: int = setting(100_000, "training problems", at_least=1, at_most=_MOST_PROBLEMS)
    validation_size: int = setting(2_000, "validation problems", at_least=20, at_most=_MOST_PROBLEMS)
    test_size: int = setting(10_000, "test problems", at_least=1, at_most=_MOST_PROBLEMS)
    numbers: str = setting("integer", "the kind of operand", choices=_KINDS)
    min_exponent: int = setting(0, "smallest exponent of a scientific operand", at_least=-999, at_most=999)
    max_exponent: int = setting(9, "largest exponent of a scientific operand", at_least=-999, at_most=999)
    tolerance: float = setting(0.0, "if set, within_tolerance is reported, with this relative error", at_least=0)

    operation: ClassVar[str]

    def __attrs_post_init__(self) -> None:
        if 0 < self.test_digits <= self.max_digits:
            raise ValueError(f"test_digits must be 0 or above max_digits ({self.max_digits}), not {self.test_digits}")
        if self.max_exponent < self.min_exponent:
            raise ValueError(f"max_exponent must be at least min_exponent ({self.min_exponent})")
        adds = self.numbers == "scientific" and {"addition", "subtraction"} & set(self._operations())
        if adds and self.max_exponent - self.min_exponent > _WIDEST_EXPONENTS:
            raise ValueError(f"max_exponent may be at most {_WIDEST_EXPONENTS} above min_exponent, for exact sums")

    def _operations(self) -> list[str]:
        return [self.operation]

    def load(self, seed: int) -> Dataset:
        sizes = self.train_size, self.validation_size, self.test_size
        return self._dataset(*self._sets(self.operation, sizes, Random(seed)))

    def _dataset(self, train: list[Example], validation: list[Example], test: list[Example]) -> Dataset:
        # Few long products and quotients are ever exact, and one wrong exponent would swamp a plain mean.
        by_error = self.numbers != "integer" and set(self._operations()) <= {"multiplication", "division"}
        metrics = [*ANSWER_METRICS, within_tolerance(self.tolerance)] if self.tolerance else ANSWER_METRICS
        left_out = {} if self.tolerance else {"within_tolerance": "the task's setting tolerance is 0"}
        return Dataset(train, validation, test, "capped_mre" if by_error else "exact_match", metrics, left_out=left_out)

    def _sets(
        self, operation: str, sizes: tuple[int, ...], random: Random
    ) -> tuple[list[Example], list[Example], list[Example]]:
        train_size, validation_size, test_size = sizes
        if self.test_digits:
            train = self._draw(operation, train_size, 1, self.max_digits, random)
            held_out = self._draw(operation, validation_size + test_size, self.max_digits + 1, self.test_digits, random)
        else:
            problems = self._draw(operation, sum(sizes), 1, self.max_digits, random)
            train, held_out = problems[:train_size], problems[train_size:]
        return train, held_out[:validation_size], held_out[validation_size:]

    def _operands(self, operation: str) -> Operands:
        if self.numbers == "integer":
            return Integers(with_zero=operation != "division")
        return Decimals() if self.numbers == "decimal" else Scientific(self.min_exponent, self.max_exponent)

    def _problem(self, operation: str, operands: Operands, first: Number, second: Number) -> Example:
        values = first.value, second.value
        if operation in _EXACT_OPERATIONS:
            sign, calculate = _EXACT_OPERATIONS[operation]
            return Example(f"{first}{sign}{second}=", operands.written(calculate(*values)))
        larger, smaller = (first, second) if values[0] >= values[1] else (second, first)
        if operation == "comparison":
            return Example(f"max({first},{second})=", str(larger))
        if self.numbers == "integer":
            # The other way round, half of all answers would be 0.
            return Example(f"{larger}//{smaller}=", str(int(larger.integer) // int(smaller.integer)))
        return Example(f"{first}/{second}=", operands.written(Context(prec=self.max_digits).divide(*values)))

    def _draw(self, operation: str, count: int, at_least: int, longest: int, random: Random) -> list[Example]:
        """Problems that differ in either operand order, whose longer operand has `at_least` digits or more."""
        operands = self._operands(operation)
        counts = {digits: operands.count(digits) for digits in range(1, longest + 1)}
        room = {
            (short, long): counts[short] * (counts[short] + 1) // 2 if short == long else counts[short] * counts[long]
            for long in range(at_least, longest + 1)
            for short in range(1, long + 1)
        }
        if sum(room.values()) < count:
            raise InputError(
                f"only {sum(room.values()):,} different problems have operands of up to {counted(longest, 'digit')}, "
                f"but {count:,} are needed: raise max_digits, or lower train_size, validation_size and test_size"
            )
        seen: set[frozenset[Number]] = set()
        used: Counter[tuple[int, int]] = Counter()
        problems: list[Example] = []
        while len(problems) < count:
            lengths = random.randint(1, longest), random.randint(1, longest)
            key = min(lengths), max(lengths)
            if used[key] == room.get(key, 0):
                continue
            while frozenset(pair := [operands.draw(digits, random) for digits in lengths]) in seen:
                pass
            seen.add(frozenset(pair))
            used[key] += 1
            problems.append(self._problem(operation, operands, *pair))
        # Short problems run out first; unshuffled, the last set would have none.
        random.shuffle(problems)
        return problems


@define
class Addition(_Arithmetic):
    operation = "addition"


@define
class Subtraction(_Arithmetic):
    operation = "subtraction"


@define
class Multiplication(_Arithmetic):
    numbers: str = setting("scientific", "the kind of operand", choices=_KINDS)

    operation = "multiplication"


@define
class Division(_Arithmetic):
    operation = "division"


@define
class Maximum(_Arithmetic):
    numbers: str = setting("decimal", "the kind of operand", choices=_KINDS)

    operation = "comparison"


@define
class Mixed(_Arithmetic):
    """Each operation is a group, with an equal share of every set."""

    operations: list[str] = setting(_OPERATIONS, "the operations to mix")
    weights: Any = setting("", "each operation's share of training and of the score, as in addition=2,division=1")

    def __attrs_post_init__(self) -> None:
        super().__attrs_post_init__()
        if len(set(self.operations) & set(_OPERATIONS)) != len(self.operations) or len(self.operations) < 2:
            raise ValueError(f"operations must be two or more of {', '.join(_OPERATIONS)}, each once")
        parse_weights(self.weights, self.operations)

    def _operations(self) -> list[str]:
        return self.operations

    def load(self, seed: int) -> Dataset:
        names, random = self.operations, Random(seed)
        shares = [apportion(size, [1] * len(names)) for size in (self.train_size, self.validation_size, self.test_size)]
        drawn = [self._sets(name, sizes, random) for name, sizes in zip(names, zip(*shares))]
        train, validation, test = ([group for group, count in enumerate(part) for _ in range(count)] for part in shares)
        weights = parse_weights(self.weights, names)
        groups = Groups(names, train, validation, test, weights_for(names, weights, list(map(bool, shares[0]))))
        dataset = self._dataset(*(list(chain.from_iterable(part)) for part in zip(*drawn)))
        summary = describe_groups(names, [counted(sum(sizes), "row") for sizes in zip(*shares)], weights)
        return evolve(dataset, groups=groups, summary=[summary])
