"""Which fields of a record are the prompt and the answer, and what their values are as text."""

import json
from collections.abc import Sequence
from itertools import permutations
from typing import Any, NamedTuple

from attrs import frozen

# A file with two of these pairs is ambiguous. Other names count only where none of them is found.
_PAIRS = {"answer": ["prompt", "question"], "output": ["input"], "completion": ["context", "prompt"]}
_PROMPTS = "prompt question problem query instruction input inputs input_text expression source source_text src q"
_ANSWERS = (
    "answer response completion output outputs output_text target targets target_text solution result label tgt "
    "final_answer ground_truth answers a"
)
# What belongs to the prompt wherever it stands beside it, in this order.
_BEFORE = ("system_prompt", "system", "instruction", "context", "passage", "paragraph", "story", "body", "table")
_AFTER = ("choices", "options")
# A shorter text may stand within another by chance.
_SHORTEST_REPEAT = 15
_CHATS = ["messages", "conversations", "conversation", "chat"]


class Ambiguous(Exception):
    """Several fields could be the prompt or the answer."""


class Fields(NamedTuple):
    prompt: Sequence[str]
    # Empty where the one field of `prompt` holds both: the turns of a chat, or a line such as `1+2=3`.
    answer: str

    def __str__(self) -> str:
        if not self.answer:
            return f"prompts and answers are in {self.prompt[0]!r}"
        return f"the prompt is {' and '.join(map(repr, self.prompt))}, the answer {self.answer!r}"

    def uses(self, name: str, group: str) -> bool:
        return any(_overlap(name.strip().lower(), own.lower()) for own in (*self.prompt, self.answer, group) if own)


def _overlap(first: str, second: str) -> bool:
    """Whether one is the other, or lies within it."""
    short, long = sorted((first, second), key=len)
    return long == short or long.startswith((f"{short}.", f"{short}["))


@frozen
class FieldChooser:
    prompt_field: str
    answer_field: str
    before: Sequence[str] = _BEFORE
    after: Sequence[str] = _AFTER

    def __call__(self, names: Sequence[str]) -> Fields | None:
        """Names are found in any letter case; if not at the top of a record, then within one of its fields."""
        folded = [name.strip().lower() for name in names]
        if folded == ["1", "2"] and not self.prompt_field + self.answer_field:
            return Fields(["1"], "2")
        if found := self._within("", folded):
            return found
        prefixes = dict.fromkeys(name.rpartition(".")[0] + "." for name in folded if "." in name)
        nested = [found for prefix in prefixes if (found := self._within(prefix, folded))]
        if len(nested) > 1:
            raise Ambiguous
        return nested[0] if nested else None

    def joined(self, parts: list[Any]) -> str:
        """Of fields that the user did not name, one that another repeats is left out."""
        texts = [as_text(part).strip() for part in parts if part not in ([], {})]
        if not self.prompt_field:
            for own, other in permutations(range(len(texts)), 2):
                if len(texts[own]) >= _SHORTEST_REPEAT and texts[own] in texts[other]:
                    texts[own] = ""
        return " ".join(filter(None, texts))

    def _within(self, prefix: str, folded: list[str]) -> Fields | None:
        def present(names: Sequence[str], prefix: str = "") -> list[str]:
            return [prefix + name for name in names if any(_overlap(prefix + name, each) for each in folded if each)]

        prompt, answer = self.prompt_field.strip().lower(), self.answer_field.strip().lower()
        named = [prompt] if prompt in folded else prompt.split(",")
        parts = [each.strip() for each in named if each.strip()]
        if present(parts) != parts or (answer and not present([answer])):
            return None
        pairs = [
            (prompt or prefix + first, answer or prefix + second) for second, own in _PAIRS.items() for first in own
        ]
        pairs = [pair for pair in dict.fromkeys(pairs) if pair[0] != pair[1] and (prompt or present(pair[:1]))]
        if len(pairs := [pair for pair in pairs if present(pair[1:])]) > 1:
            raise Ambiguous
        if not pairs:
            prompts = [prompt] if prompt else [each for each in present(_PROMPTS.split(), prefix) if each != answer]
            answers = [answer] if answer else [each for each in present(_ANSWERS.split(), prefix) if each not in parts]
            pairs = [pair for pair in zip(prompts[:1], answers[:1]) if pair[0] != pair[1]]
            # A lone letter is a name only beside its partner: `a` is as often an operand.
            if pairs and not answer and pairs[0][1] == f"{prefix}a" and pairs[0][0] != f"{prefix}q":
                pairs = []
        if not pairs:
            both = present(_CHATS, prefix) or (present(["text"], prefix) if len(folded) == 1 else [])
            return Fields(both[:1], "") if both and not prompt and not answer else None
        main, answer = pairs[0]
        if not parts:
            parts = [each for each in present(self.before, prefix) if each != answer]
            if main not in parts:
                parts.append(main)
            elif main == f"{prefix}instruction":
                parts += present(["input"], prefix)
            parts += [each for each in present(self.after, prefix) if each != answer]
        if any(folded.count(name) > 1 for name in (*parts, answer)):
            raise Ambiguous
        return Fields(parts, answer)


def as_text(value: Any) -> str:
    """A list or a record is written as JSON, with its numbers as they were. One text in a list is that text."""
    if isinstance(value, str | bytes):
        return value.decode(errors="surrogateescape") if isinstance(value, bytes) else str(value)
    if value is None or value != value:
        return ""
    if turns := turns_of(value):
        return "\n".join(text for _, text in turns)
    return value[0] if isinstance(value, list) and len(value) == 1 and type(value[0]) is str else _as_json(value)


def _as_json(value: Any) -> str:
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_as_json, value)) + "]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_as_json(key)}: {_as_json(each)}" for key, each in value.items()) + "}"
    if value is None or type(value) in (str, bool):
        return json.dumps(value, ensure_ascii=False)
    # A column of whole numbers with a gap, or with one fraction, is stored as floats.
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def turns_of(value: Any) -> list[tuple[str, str]]:
    """The speaker and the text of each turn, in OpenAI's style or ShareGPT's. Empty for anything else."""
    turns = []
    for turn in value if isinstance(value, list) else ():
        if not isinstance(turn, dict) or not isinstance(role := turn.get("role", turn.get("from")), str):
            return []
        content = turn.get("content", turn.get("value"))
        if isinstance(content, list) and all(isinstance(part, dict) and "text" in part for part in content):
            content = "\n".join(as_text(part["text"]) for part in content)
        turns.append((role.lower(), as_text(content).strip()))
    return turns
