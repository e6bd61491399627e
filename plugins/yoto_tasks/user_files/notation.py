"""How a data set types its numbers. `5,285` alone is three things; all the numbers together mostly tell which."""

import re
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from operator import methodcaller
from typing import NamedTuple

from yoto_core import InputError, Notation, as_number, cached_by_shape

CURRENCY = Notation.CURRENCY
_RUN = re.compile(r"[0-9]+(?:[.,][0-9]+)+")
_SPACED_RUN = re.compile(r"(?<![0-9.,])[0-9]+(?: [0-9]+)+")
_SPACED_THOUSANDS = re.compile(r"[1-9][0-9]{0,2}(?: [0-9]{3})+")
_AMOUNT = re.compile(rf"({CURRENCY})\s?([-+]?[0-9.]+)|([-+]?[0-9.]+)\s?({CURRENCY})|\(({CURRENCY})\s?([0-9.]+)\)")
_LOOSE = re.compile(r"([-+−]?)([0-9]*)(\.[0-9]+|\.(?=$))?([eE][-+]?[0-9]+)?")
_MARKED = re.compile("[0-9][.,][0-9]")
_JUDGED_TEXTS = 20_000
_SHORTCUTS: list[Callable[[str], str]] = [str, methodcaller("replace", ",", ""), methodcaller("replace", ",", ".")]
# One group of three digits in ten starts with 0. Among this many different ones, none does once in 5,000 times.
_GROUPS_THAT_SHOW_A_ZERO = 80


class _Evidence(NamedTuple):
    """What the prompts, or the answers, show about their commas."""

    # A value of `Notation.comma`; or "none", "decimal or thousands" (5,285), or "decimal or separator" (3,4).
    role: str
    example: str
    # The share of the texts that have a comma between digits.
    share: float
    # A point that cannot group thousands, and one that can.
    decimal_point: str
    grouping_point: str


def _judged(texts: Iterable[str]) -> tuple[list[str], int]:
    """A sample by checksum, so that the order of the rows changes nothing; and the number of them all."""
    every = list(texts)
    one_in = 1 + len(every) // _JUDGED_TEXTS
    return sorted([text for text in every if not zlib.crc32(text.encode()) % one_in] or set(every)), len(every)


def comma_evidence(texts: Sequence[str], semicolons: bool, of_answers: bool) -> _Evidence:
    judged, marked = _judged(text for text in texts if ("," in text or "." in text) and _MARKED.search(text))
    seen: Counter[str] = Counter()
    examples: dict[str, str] = {}
    later_groups: set[str] = set()
    for text in judged:
        for match in _RUN.finditer(text):
            run, before, after = match[0], text[: match.start()][-2:], text[match.end() :][:2]
            grouped, decimal = Notation.THOUSANDS.fullmatch(run), Notation.DECIMAL_COMMA.fullmatch(run)
            if "," not in run:
                one = run.count(".") == 1
                traits = {
                    "decimal point": one and not decimal,
                    "grouping point": decimal,
                    "points": decimal and not one,
                }
            else:
                priced = re.search(CURRENCY, before + after)
                traits = {
                    "comma": True,
                    "only grouped": grouped and not decimal,
                    "only decimal": decimal and not grouped,
                    "list": not grouped and not decimal,
                    "bracketed": before.rstrip("-")[-1:] in ("(", "[", "{") and after[:1] in (")", "]", "}"),
                    "short lead": grouped and run.index(",") < 3,
                    # No list has `1,012`, or a currency sign on its first item.
                    "no list": ",0" in run or "." in run or priced,
                    "surely grouped": grouped
                    and (not decimal or not semicolons)
                    and (",000" in run or "." in run or priced or (not decimal and ",0" in run)),
                    "surely decimal": decimal and not grouped and (re.search(r",0[0-9]|\.", run) or priced),
                }
                later_groups.update(run.split(",")[1:])
            for trait in filter(traits.get, traits):
                seen[trait] += 1
                examples.setdefault(trait, run)
    share = sum(bool(re.search("[0-9],[0-9]", text)) for text in judged) / max(1, len(judged)) * marked / len(texts)
    role = _role(seen, len(later_groups), of_answers)
    example = examples.get("only decimal") or examples.get("comma", "")
    return _Evidence(role, example, share, examples.get("decimal point", ""), examples.get("grouping point", ""))


def _role(seen: Counter[str], later_groups: int, of_answers: bool) -> str:
    commas, odd = seen["comma"], seen["only decimal"] + seen["list"]
    bracketed = 2 * seen["bracketed"] > commas
    if not commas:
        return "decimal" if seen["points"] and not seen["decimal point"] and seen["grouping point"] > 9 else "none"
    if not odd:
        like_a_list = later_groups >= _GROUPS_THAT_SHOW_A_ZERO or not (seen["short lead"] or of_answers)
        if not seen["no list"] and (bracketed or like_a_list):
            return "separator"
        return "thousands" if seen["only grouped"] or seen["decimal point"] else "decimal or thousands"
    if seen["surely grouped"] > odd:
        return "thousands"
    if 50 * (seen["list"] + seen["only grouped"]) > commas:
        return "separator"
    if seen["surely decimal"] and not seen["decimal point"]:
        return "decimal"
    return "separator" if bracketed else "decimal or separator"


def _settled(own: _Evidence, other: _Evidence, semicolons: bool, of_answers: bool) -> str:
    if own.role == "none":
        return "decimal" if other.role == "decimal" and not own.decimal_point + own.grouping_point else "thousands"
    choices = own.role.split(" or ")
    if len(choices) == 1 or other.role in choices:
        return choices[0] if len(choices) == 1 else other.role
    # Spreadsheets part fields with semicolons where the comma is the decimal mark.
    if semicolons and (own if of_answers else other).role == "decimal or separator":
        return "decimal"
    if semicolons or (of_answers and choices[1] == "separator" and own.share > 0.5):
        as_other = own.example.replace(",", "") if choices[1] == "thousands" else own.example.replace(",", " and ")
        raise InputError(
            f"the comma is ambiguous: {own.example!r} in {'an answer' if of_answers else 'a prompt'} may be "
            f"{own.example.replace(',', '.')} or {as_other}. Say which with --set file.comma=decimal or "
            f"--set file.comma={choices[1]}"
        )
    return choices[1]


def _points_may_group(own: _Evidence, texts: Sequence[str]) -> bool:
    """Decimals would not be `987` below a thousand and `5.410` above it."""
    if own.decimal_point or not own.grouping_point:
        return False
    numbers = [text.removeprefix("-") for text in texts]
    whole = {len(each) for each in numbers if each.isdigit()}
    return max(whole, default=0) == 3 and any(re.fullmatch(r"[0-9]{1,3}\.[0-9]{2}0", each) for each in numbers)


def _spaces_group(texts: Sequence[str]) -> bool:
    """`1 234` is as often a list, but no list has `1 034`."""
    judged, _ = _judged(text for text in texts if " 0" in text)
    if not any(
        " 0" in run and _SPACED_THOUSANDS.fullmatch(run) for text in judged for run in _SPACED_RUN.findall(text)
    ):
        return False
    judged, _ = _judged(text for text in texts if " " in text)
    return all(_SPACED_THOUSANDS.fullmatch(run) for text in judged for run in _SPACED_RUN.findall(text))


def find_notations(
    prompts: Sequence[str], answers: Sequence[str], comma: str, semicolons: bool
) -> tuple[list[Notation], list[str]]:
    """That of the prompts and that of the answers, and what to say of them."""
    sides = {"prompts": prompts, "answers": answers}
    found = [comma_evidence(texts, semicolons, side == "answers") for side, texts in sides.items()]
    notations, said = [], []
    for (side, texts), own, other in zip(sides.items(), found, found[::-1]):
        role = _settled(own, other, semicolons, side == "answers") if comma == "auto" else comma
        if comma == "auto" and own.role == "none" and _points_may_group(own, texts):
            if other.role != "decimal":
                raise InputError(
                    f"the point is ambiguous: {own.grouping_point!r} in the {side} may be a decimal, or "
                    f"{own.grouping_point.replace('.', '')}. Set file.comma=thousands if it is a decimal, and "
                    "file.comma=decimal if points group thousands"
                )
            role = "decimal"
        if role == "decimal" and own.decimal_point and own.role == "none":
            role = "thousands"
        if role == "decimal" and own.decimal_point and own.grouping_point:
            raise InputError(
                f"the {side} have both decimal commas and decimal points, such as {own.decimal_point}, so "
                f"{own.grouping_point} is ambiguous. Write all numbers one way"
            )
        notations.append(notation := Notation(role, _spaces_group(texts), composed=True))
        if example := own.example or (own.grouping_point if role == "decimal" else ""):
            plain = notation.plain(example)
            said.append(f"{example!r} in {side} is {plain if plain != example else 'not one number'}")
        if notation.spaces:
            said.append(f"spaces group thousands in {side}")
    return notations, said


def sole_currency(answers: Iterable[str]) -> str:
    """The sign of the answers that are an amount of money. Where there are two, they are part of the answer."""
    signs = {match[1] or match[4] or match[5] for match in map(_AMOUNT.fullmatch, answers) if match}
    return signs.pop() if len(signs) == 1 else ""


def tidied(answer: str, currency: str) -> str:
    """An answer such as `+5`, `5.` or `$5` as a plain number. Any other stays as it is."""
    plain = answer
    if currency and (amount := _AMOUNT.fullmatch(answer)):
        plain = amount[2] or amount[3] or f"-{amount[6]}"
    elif answer[0] != "+" and answer[-1] != ".":
        return answer
    if not (match := _LOOSE.fullmatch(plain)):
        return answer
    sign, integer, fraction, exponent = match.groups("")
    if not integer and len(fraction) < 2:
        return answer
    number = ("-" if sign in ("-", "−") else "") + (integer or "0") + fraction.rstrip(".") + exponent
    return number if as_number(number) else answer


def by_shape(respell: Callable[[str], str]) -> Callable[[str], str]:
    """The same function, but quicker: a shape is mostly respelled by one replacement, or by none."""

    @cached_by_shape
    def shortcut(text: str) -> Callable[[str], str]:
        plain = respell(text)
        return next((each for each in _SHORTCUTS if each(text) == plain), respell)

    return lambda text: shortcut(text)(text)
