"""Three sets that share no prompt, whatever order the rows came in."""

from collections.abc import Sequence
from random import Random

from yoto_core import Example, InputError

FEWEST_TO_VALIDATE = 10
_ENOUGH_TO_VALIDATE = 200
_HELD_OUT_SHARE = 0.1


def _key(example: Example) -> str:
    return example.prompt.replace(" ", "")


def _distinct(examples: Sequence[Example], random: Random) -> list[Example]:
    """One example for each prompt, shuffled. A repeat would make an interval look narrower than it is."""
    distinct = list({_key(example): example for example in sorted(examples)}.values())
    random.shuffle(distinct)
    return distinct


def _without(examples: Sequence[Example], others: Sequence[Example]) -> list[Example]:
    taken = set(map(_key, others))
    return [example for example in examples if _key(example) not in taken]


def split(
    train: Sequence[Example], given: dict[str, list[Example]], sizes: dict[str, int], seed: int, notes: list[str]
) -> tuple[list[Example], list[Example], list[Example]]:
    """`given` holds the user's own "test" and "validation" sets; what it lacks is taken from `train`."""
    random = Random(seed)
    sets: dict[str, list[Example]] = {}
    for name, examples in given.items():
        sets[name] = _distinct(examples, random)
        if repeats := len(examples) - len(sets[name]):
            notes.append(f"{repeats:,} {name} rows repeat another's prompt, and are scored once.")
        kept = _without(train, examples)
        if len(kept) < len(train):
            shared = len(sets[name]) - len(_without(sets[name], train))
            notes.append(f"{shared:,} {name} rows are also in the training data, and were dropped from training.")
        train = kept
    if len(sets) == 2:
        apart = _without(sets["validation"], sets["test"])
        if shared := len(sets["validation"]) - len(apart):
            notes.append(f"{shared:,} test rows are also in the validation data, and were dropped from validation.")
        sets["validation"] = apart
    if len(sets.get("validation", ())) > sizes["validation"]:
        notes.append(
            f"{sizes['validation']:,} of the {len(sets['validation']):,} validation rows are used; "
            "file.validation_size sets that."
        )
        sets["validation"] = sets["validation"][: sizes["validation"]]

    pool = _distinct(train, random)
    different = len(pool)
    for name in ("test", "validation"):
        if name not in sets:
            count = min(sizes[name], int(_HELD_OUT_SHARE * different))
            sets[name], pool = pool[:count], pool[count:]
    validation, test = sets["validation"], sets["test"]
    if min(len(validation), len(pool)) < FEWEST_TO_VALIDATE:
        raise InputError(
            f"too few rows to rank on: there are {len(pool):,} different problems to train on and "
            f"{len(validation):,} to validate on, and each needs at least {FEWEST_TO_VALIDATE}. "
            "A ranking to trust needs thousands of rows"
        )
    if len(validation) < _ENOUGH_TO_VALIDATE:
        notes.append(
            f"Too few rows for a close ranking: with {len(validation)} validation problems, only large gaps will show."
        )
    return sorted(_without(train, [*validation, *test])), validation, test
