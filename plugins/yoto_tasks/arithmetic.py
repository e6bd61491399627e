"""Seeded `A op B = C` problems. As in Number Cookbook, each operand's length is drawn before its digits."""

from abc import abstractmethod
from collections import Counter
from random import Random

from attrs import define

from yoto_core import Dataset, Example, InputError, Number, Task, setting

_MOST_PROBLEMS = 10_000_000
_MOST_DIGITS = 100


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

    rank_by = "exact_match"

    def __attrs_post_init__(self) -> None:
        if 0 < self.test_digits <= self.max_digits:
            raise ValueError(f"test_digits must be 0 or above max_digits ({self.max_digits}), not {self.test_digits}")

    @abstractmethod
    def operands_of_length(self, digits: int) -> int: ...

    @abstractmethod
    def operand(self, digits: int, random: Random) -> Number: ...

    @abstractmethod
    def problem(self, first: Number, second: Number) -> Example: ...

    def load(self, seed: int) -> Dataset:
        random = Random(seed)
        held_out_size = self.validation_size + self.test_size
        if self.test_digits:
            train = self._draw(self.train_size, 1, self.max_digits, random)
            held_out = self._draw(held_out_size, self.max_digits + 1, self.test_digits, random)
        else:
            problems = self._draw(self.train_size + held_out_size, 1, self.max_digits, random)
            train, held_out = problems[: self.train_size], problems[self.train_size :]
        return Dataset(train, held_out[: self.validation_size], held_out[self.validation_size :], self.rank_by)

    def _pairs(self, short: int, long: int) -> int:
        count = self.operands_of_length(short)
        return count * (count + 1) // 2 if short == long else count * self.operands_of_length(long)

    def _draw(self, count: int, at_least: int, longest: int, random: Random) -> list[Example]:
        """Problems that differ in either operand order, whose longer operand has `at_least` digits or more."""
        room = {
            (short, long): self._pairs(short, long)
            for long in range(at_least, longest + 1)
            for short in range(1, long + 1)
        }
        if sum(room.values()) < count:
            raise InputError(
                f"only {sum(room.values()):,} different problems have operands of up to {longest} digits, but "
                f"{count:,} are needed: raise max_digits, or lower train_size, validation_size and test_size"
            )
        seen: set[frozenset[Number]] = set()
        used: Counter[tuple[int, int]] = Counter()
        problems: list[Example] = []
        while len(problems) < count:
            lengths = random.randint(1, longest), random.randint(1, longest)
            key = min(lengths), max(lengths)
            if used[key] == room.get(key, 0):
                continue
            while frozenset(operands := [self.operand(digits, random) for digits in lengths]) in seen:
                pass
            seen.add(frozenset(operands))
            used[key] += 1
            problems.append(self.problem(*operands))
        # Short problems run out first; unshuffled, the last set would have none.
        random.shuffle(problems)
        return problems


@define
class Addition(_Arithmetic):
    def operands_of_length(self, digits: int) -> int:
        return 10 if digits == 1 else 9 * 10 ** (digits - 1)

    def operand(self, digits: int, random: Random) -> Number:
        return Number(False, str(random.randrange(10**digits - self.operands_of_length(digits), 10**digits)))

    def problem(self, first: Number, second: Number) -> Example:
        return Example(f"{first}+{second}=", str(int(first.integer) + int(second.integer)))


@define
class Multiplication(_Arithmetic):
    min_exponent: int = setting(0, "smallest exponent of an operand", at_least=-999, at_most=999)
    max_exponent: int = setting(9, "largest exponent of an operand", at_least=-999, at_most=999)

    # One wrong exponent would swamp a plain mean.
    rank_by = "capped_mre"

    def __attrs_post_init__(self) -> None:
        super().__attrs_post_init__()
        if self.max_exponent < self.min_exponent:
            raise ValueError(f"max_exponent must be at least min_exponent ({self.min_exponent})")

    def operands_of_length(self, digits: int) -> int:
        mantissas = 9 if digits == 1 else 81 * 10 ** (digits - 2)
        return mantissas * (self.max_exponent - self.min_exponent + 1)

    def operand(self, digits: int, random: Random) -> Number:
        # No trailing zero: 1.20 would be the problem 1.2 again, perhaps in another set.
        leading = str(random.randrange(10 ** (digits - 2), 10 ** (digits - 1))) if digits > 1 else ""
        mantissa = leading + str(random.randint(1, 9))
        return Number(False, mantissa[0], mantissa[1:], random.randint(self.min_exponent, self.max_exponent))

    def problem(self, first: Number, second: Number) -> Example:
        digits = str(int(first.integer + first.fraction) * int(second.integer + second.fraction))
        exponent = len(digits) - 1 + sum((each.exponent or 0) - len(each.fraction) for each in (first, second))
        return Example(f"{first}*{second}=", str(Number(False, digits[0], digits[1:].rstrip("0"), exponent)))
