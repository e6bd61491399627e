"""What revisions 1 and 2 took a comma for. The data of a stored folder passed their checks, so none is made."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from yoto_core import Notation
from yoto_core.reading import points_may_group, sample_of
from yoto_tasks.user_files.notation import spaced_runs

_MARKED = re.compile("[0-9][.,][0-9]")


class _Side(NamedTuple):
    # A value of `Notation.comma`; or "none", "decimal or thousands" (5,285), or "decimal or separator" (3,4).
    role: str
    decimal_point: bool
    grouping_point: bool


def _side(texts: Sequence[str], semicolons: bool, *, of_answers: bool) -> _Side:
    seen: Counter[str] = Counter()
    later_groups: set[str] = set()
    for text in sample_of(list(filter(_MARKED.search, texts))):
        for match in Notation.DIGIT_RUN.finditer(text):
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
                no_list = "." in run or re.search(Notation.CURRENCY, before + after)
                zeros = ",000" in run or (not decimal and ",0" in run)
                traits = {
                    "comma": True,
                    "only grouped": grouped and not decimal,
                    "only decimal": decimal and not grouped,
                    "list": not grouped and not decimal,
                    "bracketed": before.rstrip("-")[-1:] in ("(", "[", "{") and after[:1] in (")", "]", "}"),
                    "short lead": grouped and run.index(",") < 3,
                    "no list": no_list or ",0" in run,
                    "surely grouped": grouped and not (decimal and semicolons) and (no_list or zeros),
                    "surely decimal": decimal and not grouped and (no_list or re.search(",0[0-9]", run)),
                }
                later_groups.update(run.split(",")[1:])
            seen.update(filter(traits.get, traits))
    return _Side(_role(seen, len(later_groups), of_answers), bool(seen["decimal point"]), bool(seen["grouping point"]))


def _role(seen: Counter[str], later_groups: int, of_answers: bool) -> str:
    commas, odd = seen["comma"], seen["only decimal"] + seen["list"]
    bracketed = 2 * seen["bracketed"] > commas
    if not commas:
        return "decimal" if seen["points"] and not seen["decimal point"] and seen["grouping point"] > 9 else "none"
    if not odd:
        like_a_list = later_groups >= 80 or not (seen["short lead"] or of_answers)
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


def old_notations(
    prompts: Sequence[str], answers: Sequence[str], comma: str, semicolons: bool, revision: int
) -> list[Notation]:
    sides = [_side(prompts, semicolons, of_answers=False), _side(answers, semicolons, of_answers=True)]
    notations = []
    for texts, side, other in zip((prompts, answers), sides, reversed(sides)):
        choices = side.role.split(" or ")
        if comma != "auto":
            role = "thousands" if comma == "decimal" and side.role == "none" and side.decimal_point else comma
        elif side.role == "none":
            points_group = not side.grouping_point or (revision == 2 and points_may_group(texts))
            role = "decimal" if other.role == "decimal" and not side.decimal_point and points_group else "thousands"
        elif revision == 1:
            role = choices[-1].replace("decimal", "separator")
        elif other.role in choices:
            role = other.role
        elif len(choices) == 2 and semicolons and sides[1].role == "decimal or separator":
            role = "decimal"
        else:
            role = choices[-1]
        runs = spaced_runs(texts)
        notations.append(Notation(role, bool(runs) and all(runs), composed=revision == 2))
    return notations
