"""What the marks between digits are in free text. The prompts are judged together, and so are the answers.

`5,285` is a number, a decimal or a list. But no list has `1,012`, `1.234,5` or `$3,60`, so those tell.
"""

import re
import zlib
from collections.abc import Sequence
from typing import NamedTuple

from yoto_core import InputError, Notation

_MARKED = re.compile(r"\d(?:[.,]|\{,\})\d")
_COMMA = re.compile(r"\d,\d")
_ZERO_OR_POINT = re.compile(r",0[0-9]|\.[0-9]+[.,]|,[0-9]+\.")
# In LaTeX, `$1,2, 3$` and `$10,20$` are no prices.
_AMOUNT = r"[0-9.]+(?:,[0-9]{2,3})++(?![0-9])"
_PRICE = re.compile(rf"(?<={Notation.CURRENCY}){_AMOUNT}(?!\$|, [0-9])|{_AMOUNT}(?:\s{Notation.CURRENCY}|€)")
# A brace after a command, as in `\boxed{1,234}`, opens no set.
_IN_BRACKETS = re.compile(r"(?:(?<=[(\[])|(?<=[(\[]-)|(?<=\{)(?<![\w}^]\{))[0-9.,]+\\?[)\]}]")
_SPACED_RUN = re.compile(r"(?<![0-9.,])[0-9]+(?: [0-9]+)+")
_SPACED_THOUSANDS = re.compile(r"[1-9][0-9]{0,2}(?: [0-9]{3})+")
_LONG_MEMBER = re.compile(r"(?:^|,)[0-9]{3}")
_JUDGED_TEXTS = 20_000
# One group of three digits in ten starts with 0. Among this many different numbers, none does once in 5,000 times.
_ENOUGH_TO_SHOW_A_ZERO = 80
# Up to this share, numbers that do not fit are taken for slips, and stay as they are typed.
_RARE = 0.05


class AmbiguousNumber(InputError):
    """`number` is as it is typed in the `side`, "prompts" or "answers"."""

    def __init__(self, message: str, number: str = "", side: str = "") -> None:
        super().__init__(message)
        self.number, self.side = number, side


class _Clues(NamedTuple):
    """What the numbers of one side show."""

    # A value of `Notation.comma`. Empty where the numbers show none.
    role: str
    example: str = ""
    # Whether commas could as well be decimal marks.
    open: bool = False
    # Whether that ambiguity, or a contradiction, is too much to go on.
    unsafe: bool = False


def sample_of(texts: Sequence[str]) -> list[str]:
    """By checksum, so that the order of the rows changes nothing."""
    one_in = 1 + len(texts) // _JUDGED_TEXTS
    return [text for text in texts if not zlib.crc32(text.encode()) % one_in] or sorted(set(texts))


def points_may_group(texts: Sequence[str]) -> bool:
    """Decimals would not be `987` below a thousand and `5.410` above it."""
    longest_whole = max((len(text.lstrip("-")) for text in texts if text.lstrip("-").isdigit()), default=0)
    return longest_whole == 3 and any(re.fullmatch(r"-?[0-9]{1,3}\.[0-9]{2}0", text) for text in texts)


def spaced_runs(texts: Sequence[str]) -> list[bool]:
    """Whether each run of digits with spaces is grouped in threes. Empty unless one is no list, as `1 034` is."""
    runs = _SPACED_RUN.findall("\n".join(sample_of([text for text in texts if " 0" in text])))
    if not any(" 0" in run and _SPACED_THOUSANDS.fullmatch(run) for run in runs):
        return []
    runs = _SPACED_RUN.findall("\n".join(sample_of([text for text in texts if " " in text])))
    return [bool(_SPACED_THOUSANDS.fullmatch(run)) for run in runs]


def _evidence(texts: Sequence[str], *, semicolons: bool, of_answers: bool) -> _Clues:
    marked = [text for text in texts if ("," in text or "." in text) and _MARKED.search(text)]
    in_most_rows = 2 * len(list(filter(_COMMA.search, marked))) > len(texts)
    sample = Notation(all_scripts=True).plain("\n".join(sample_of(marked)).replace("{,}", ","))
    matches = list(Notation.DIGIT_RUN.finditer(sample))
    runs = {match[0] for match in matches}
    commas = {run for run in runs if "," in run}
    points = {run for run in runs - commas if run.count(".") == 1}
    grouped = set(filter(Notation.THOUSANDS.fullmatch, commas))
    decimal = {run for run in runs if Notation.DECIMAL_COMMA.fullmatch(run) and not re.match("0[0-9]", run)}
    priced = {match[0] for match in matches if _PRICE.match(sample, match.start())}
    no_lists = {run for run in grouped | decimal if run in priced or _ZERO_OR_POINT.search(run)}
    bracketed = commas & {match[0] for match in matches if _IN_BRACKETS.match(sample, match.start())}
    if len(bracketed & no_lists) < _RARE * len(bracketed):
        grouped, decimal = grouped - bracketed, decimal - bracketed
    either, only_decimal = decimal & (grouped | points), decimal - grouped - points
    lists = commas - grouped
    # `47,250` is one of the lists only if they have such members too, and, in answers, if lists are the rule.
    like_the_lists = any(map(_LONG_MEMBER.search, lists)) and (in_most_rows or not of_answers)
    surely_lists = like_the_lists or (len(grouped) >= _ENOUGH_TO_SHOW_A_ZERO and not grouped & no_lists)
    ambiguous = set() if surely_lists else {run for run in grouped if ",0" not in run}
    # Spreadsheets part fields with semicolons where the comma is the decimal mark. `0,125` shows what `5,285` is.
    no_slips = len(only_decimal) >= len(grouped) or semicolons or any(run[-4:-3] == "," for run in only_decimal)
    if len(only_decimal) > len(runs - decimal) and no_slips:
        if not only_decimal & no_lists and not (semicolons and of_answers):
            unsafe = semicolons or (of_answers and in_most_rows) or bool(no_lists or ambiguous)
            return _Clues("separator", min(either & no_lists or ambiguous or only_decimal), open=True, unsafe=unsafe)
        if either and (grouped | points) - decimal:
            return _Clues("decimal", min(either), unsafe=True)
        return _Clues("decimal", min(only_decimal))
    if not commas:
        if runs and runs == either:
            return _Clues("", min(runs), open=True, unsafe=points_may_group(texts))
        return _Clues("")
    if not grouped & no_lists and not len(lists) < len(grouped) < _ENOUGH_TO_SHOW_A_ZERO:
        return _Clues("separator", min(ambiguous or commas), unsafe=bool(ambiguous))
    if runs == either:
        return _Clues("thousands", min(grouped), open=True, unsafe=semicolons)
    against = only_decimal if runs == decimal else only_decimal & no_lists
    mixed = len(against) > _RARE * len(runs) or (in_most_rows and len(lists) > _RARE * len(commas))
    if len(lists) < len(grouped):
        return _Clues("thousands", min(grouped), unsafe=mixed)
    return _Clues("both", min(ambiguous or grouped), unsafe=mixed or bool(ambiguous))


def _settled(evidence: _Clues, other: _Clues, side: str) -> str:
    """What the other side shows closes an open reading. But it never makes a decimal of `5,285`."""
    role, example = evidence.role, evidence.example
    shown = "" if other.open else other.role
    # Lists on the other side say what `3,4` is, but not what `47,250` is.
    agrees = shown == role and not (role == "separator" and Notation.THOUSANDS.fullmatch(example))
    if evidence.open and shown and (agrees or (role, shown) == ("separator", "decimal")):
        return shown
    if not evidence.unsafe and not (evidence.open and shown == "decimal"):
        return role or "thousands"
    setting = "file.answer_comma" if side == "answers" and other.role else "file.comma"
    values = [Notation(meaning).plain(example) for meaning in ("decimal", "thousands", "separator")]
    message = (
        f"the {'comma' if ',' in example else 'point'} is ambiguous: {example!r} in the {side} may be "
        f"{' or '.join(dict.fromkeys(value.replace(',', ' and ') for value in values))}. Say which with "
        f"--set {setting}=decimal, {setting}=thousands or {setting}=separator"
    )
    raise AmbiguousNumber(message, example, side)


def find_notations(
    prompts: Sequence[str], answers: Sequence[str], settings: Sequence[str], semicolons: bool, said: list[str]
) -> list[Notation]:
    """That of the prompts and that of the answers, each by its setting. What was found is added to `said`."""
    sides = {"prompts": prompts, "answers": answers}
    found = [_evidence(texts, semicolons=semicolons, of_answers=side == "answers") for side, texts in sides.items()]
    notations = []
    for (side, texts), evidence, other, setting in zip(sides.items(), found, reversed(found), settings):
        role = _settled(evidence, other, side) if setting == "auto" else setting
        if not evidence.example and "decimal" in (role, other.role):
            # Decimal points stay. A side with no marks at all is typed as the other is.
            role = "thousands" if any(map(_MARKED.search, texts)) else "decimal"
        fits = spaced_runs(texts)
        notation = Notation(role, spaces=sum(fits) > (1 - _RARE) * len(fits), composed=True, all_scripts=True)
        notations.append(notation)
        if role == "both":
            said.append(f"the {side} hold lists, so only a number such as 1,050, which is none, loses its commas")
        elif (plain := notation.plain(evidence.example)) != evidence.example or "," in plain:
            said.append(f"{evidence.example!r} in {side} is {'not one number' if ',' in plain else plain}")
        if notation.spaces:
            said.append(f"spaces group thousands in {side}")
    return notations
