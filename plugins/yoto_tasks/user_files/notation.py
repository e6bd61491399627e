"""How the prompts and the answers type their numbers: by the settings, or else by what the numbers show."""

import re
from collections.abc import Sequence

from yoto_core import InputError, Notation
from yoto_core.reading import read_commas, read_commas_beside, sample_of

_MARKED = re.compile(r"\d(?:[.,]|\{,\})\d")
_SPACED_RUN = re.compile(r"(?<![0-9.,])[0-9]+(?: [0-9]+)+")
_SPACED_THOUSANDS = re.compile(r"[1-9][0-9]{0,2}(?: [0-9]{3})+")
# Spaces group thousands if over this share of the runs of digits with spaces fit that.
_NEARLY_ALL = 0.95


class AmbiguousNumber(InputError):
    """`number` is as it is typed in the `side`, "prompts" or "answers"."""

    def __init__(self, message: str, number: str = "", side: str = "") -> None:
        super().__init__(message)
        self.number, self.side = number, side


def spaced_runs(texts: Sequence[str]) -> list[bool]:
    """Whether each run of digits with spaces is grouped in threes. Empty unless one is no list, as `1 034` is."""
    runs = _SPACED_RUN.findall("\n".join(sample_of([text for text in texts if " 0" in text])))
    if not any(" 0" in run and _SPACED_THOUSANDS.fullmatch(run) for run in runs):
        return []
    runs = _SPACED_RUN.findall("\n".join(sample_of([text for text in texts if " " in text])))
    return [bool(_SPACED_THOUSANDS.fullmatch(run)) for run in runs]


def _ambiguous(number: str, side: str, setting: str) -> AmbiguousNumber:
    values = [Notation(comma).plain(number) for comma in ("decimal", "thousands", "separator")]
    message = (
        f"the {'comma' if ',' in number else 'point'} is ambiguous: {number!r} in the {side} may be "
        f"{' or '.join(dict.fromkeys(value.replace(',', ' and ') for value in values))}. Say which with "
        f"--set {setting}=decimal, {setting}=thousands or {setting}=separator"
    )
    return AmbiguousNumber(message, number, side)


def find_notations(
    prompts: Sequence[str], answers: Sequence[str], settings: Sequence[str], semicolons: bool, said: list[str]
) -> list[Notation]:
    """That of the prompts and that of the answers, each by its setting. What was found is added to `said`."""
    texts = {"prompts": prompts, "answers": answers}
    readings = {
        side: read_commas(texts[side], allow_lists=True, semicolons=semicolons, of_answers=side == "answers")
        for side in texts
    }
    notations = []
    for side, other_side, setting in zip(texts, reversed(texts), settings):
        other = readings[other_side]
        reading = read_commas_beside(readings[side], other, texts[other_side], semicolons=semicolons)
        if setting == "auto" and reading.is_ambiguous:
            deciding = "file.answer_comma" if side == "answers" and other.comma else "file.comma"
            raise _ambiguous(reading.example, side, deciding)
        comma = (reading.comma or "thousands") if setting == "auto" else setting
        if not reading.example and "decimal" in (comma, other.comma):
            # Decimal points stay. A side with no marks at all is typed as the other is.
            comma = "thousands" if any(map(_MARKED.search, texts[side])) else "decimal"
        fits = spaced_runs(texts[side])
        notation = Notation(comma, spaces=sum(fits) > _NEARLY_ALL * len(fits), composed=True, all_scripts=True)
        notations.append(notation)
        if comma == "both":
            said.append(f"the {side} hold lists, so only a number such as 1,050, which is none, loses its commas")
        elif (plain := notation.plain(reading.example)) != reading.example or "," in plain:
            said.append(f"{reading.example!r} in {side} is {'not one number' if ',' in plain else plain}")
        if notation.spaces:
            said.append(f"spaces group thousands in {side}")
    return notations
