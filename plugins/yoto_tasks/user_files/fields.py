"""Which fields of a record are the prompt and the answer, and what their values are as text."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from attrs import frozen

from yoto_tasks.reading.records import Numeral

# A file with two of these pairs is ambiguous. Other names count only where none of them is found.
_PAIRS = [
    ("prompt", "answer"),
    ("question", "answer"),
    ("input", "output"),
    ("context", "completion"),
    ("prompt", "completion"),
]
_PROMPTS = "prompt question problem query instruction input inputs input_text expression source source_text src q"
_ANSWERS = (
    "answer response completion output outputs output_text target targets target_text solution result label tgt "
    "final_answer ground_truth answers a"
)
# What belongs to the prompt wherever it stands beside it, in this order.
_PREAMBLES = ["system_prompt", "instruction", "context", "passage", "body"]
_CHATS = ["messages", "conversations", "conversation", "chat"]
_ASSISTANTS = {"assistant", "gpt", "chatgpt", "model", "bot"}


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

    def uses(self, name: str) -> bool:
        return any(_overlap(name.strip().lower(), own.lower()) for own in (*self.prompt, self.answer) if own)


def _overlap(first: str, second: str) -> bool:
    """Whether one is the other, or lies within it."""
    short, long = sorted((first, second), key=len)
    return long == short or long.startswith((f"{short}.", f"{short}["))


@frozen
class FieldChooser:
    prompt_field: str
    answer_field: str
    preambles: Sequence[str] = tuple(_PREAMBLES)

    def __call__(self, names: Sequence[str]) -> Fields | None:
        """Names are found in any letter case; if not at the top of a record, then within one of its fields."""
        folded = [name.strip().lower() for name in names]
        if found := self._within("", folded):
            return found
        prefixes = dict.fromkeys(name.rpartition(".")[0] + "." for name in folded if "." in name)
        nested = [found for prefix in prefixes if (found := self._within(prefix, folded))]
        if len(nested) > 1:
            raise Ambiguous
        return nested[0] if nested else None

    def _within(self, prefix: str, folded: list[str]) -> Fields | None:
        def present(names: Sequence[str]) -> list[str]:
            return [name for name in names if any(_overlap(name, each) for each in folded if each)]

        def usual(names: Sequence[str]) -> list[str]:
            return present([prefix + name for name in names])

        prompt, answer = self.prompt_field.strip().lower(), self.answer_field.strip().lower()
        parts = (
            [prompt] if prompt and prompt in folded else [each.strip() for each in prompt.split(",") if each.strip()]
        )
        if present(parts) != parts or (answer and not present([answer])):
            return None
        pairs = [(prompt or prefix + first, answer or prefix + second) for first, second in _PAIRS]
        pairs = [pair for pair in dict.fromkeys(pairs) if pair[0] != pair[1] and (prompt or present(pair[:1]))]
        if len(pairs := [pair for pair in pairs if present(pair[1:])]) > 1:
            raise Ambiguous
        if not pairs:
            prompts = [prompt] if prompt else [each for each in usual(_PROMPTS.split()) if each != answer]
            answers = [answer] if answer else [each for each in usual(_ANSWERS.split()) if each not in parts]
            pairs = [pair for pair in zip(prompts[:1], answers[:1]) if pair[0] != pair[1]]
            # A lone letter is a name only beside its partner: `a` is as often an operand.
            if pairs and not answer and pairs[0][1] == f"{prefix}a" and pairs[0][0] != f"{prefix}q":
                pairs = []
        if not pairs:
            both = usual(_CHATS) or (usual(["text"]) if len(folded) == 1 else [])
            return Fields(both[:1], "") if both and not prompt and not answer else None
        main, answer = pairs[0]
        if not parts:
            parts = [each for each in usual(self.preambles) if each != answer]
            if main not in parts:
                parts.append(main)
            elif main == f"{prefix}instruction":
                parts += usual(["input"])
        if any(folded.count(name) > 1 for name in (*parts, answer)):
            raise Ambiguous
        return Fields(parts, answer)


def as_text(value: Any) -> str:
    """A list or a record is written as JSON, with its numbers as they were. One text in a list is that text."""
    if isinstance(value, str):
        return str(value)
    if value is None or value != value:
        return ""
    if isinstance(value, list) and (turns := turns_of(value)):
        return "\n".join(text for _, text in turns)
    if isinstance(value, list) and len(value) == 1 and type(value[0]) is str:
        return value[0]
    if isinstance(value, bytes):
        return value.decode(errors="surrogateescape")
    return _as_json(value) if isinstance(value, list | dict | bool) else _scalar(value)


def _scalar(value: Any) -> str:
    # A column of whole numbers with a gap, or with one fraction, is stored as floats.
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def _as_json(value: Any) -> str:
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_as_json, value)) + "]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_as_json(key)}: {_as_json(each)}" for key, each in value.items()) + "}"
    quoted = value is None or (isinstance(value, str | bool) and not isinstance(value, Numeral))
    return json.dumps(value, ensure_ascii=False) if quoted else _scalar(value)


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


def exchange(turns: list[tuple[str, str]]) -> tuple[str, str]:
    """The last turn is the answer if it is the assistant's, and all before it is the prompt."""
    prompt = "\n".join(text for _, text in turns[:-1] if text)
    return (prompt, turns[-1][1]) if turns[-1][0] in _ASSISTANTS else (prompt or turns[-1][1], "")
