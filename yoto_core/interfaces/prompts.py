"""Typed prompts: reading a conversation, and how far a prompt is from those that a model was trained on."""

import json
import string
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from yoto_core.errors import InputError
from yoto_core.interfaces.framing import Conversation
from yoto_core.interfaces.numerals import Number, split_numbers
from yoto_core.interfaces.profile import Profile

Prompt = str | Sequence[Mapping[str, str]]


def _strange_characters(profile: Profile, prompt: str) -> list[str]:
    known = profile.prompt_characters or profile.alphabet
    return [character for character in dict.fromkeys(prompt) if character not in known]


def made_up_prompt(profile: Profile) -> str:
    known = set(profile.alphabet).intersection(profile.prompt_characters or profile.alphabet)
    operator = next((mark for mark in "+*-×/, " if mark in known), "")
    return profile.read_prompt(f"7{operator}5")


class ReadPrompt(str):
    """A prompt as models get it. `predict` takes it as it is, and gives the greedy answer as the model wrote it."""


def why_unanswerable(profile: Profile, prompt: str) -> str | None:
    """Why any answer would be noise. `prompt` is as `Profile.read_prompt` gives it."""
    trained_on_empty = profile.shortest_prompt == len(prompt)
    if prompt == profile.closing_mark and not trained_on_empty:
        return "it is empty"
    # A held-out prompt may hold a rare character, and must still get its answer.
    strange = [
        character
        for character in _strange_characters(profile, prompt)
        if character not in profile.alphabet + string.digits
    ]
    return f"no training prompt has {strange[0]!r}" if strange else None


def novelties(profile: Profile, prompt: str) -> Iterator[str]:
    """What `prompt` has that no training prompt had. Each goes on from "a prompt"."""
    limits = profile.prompt_integer_digits, profile.prompt_fraction_digits, profile.prompt_exponent_digits
    numbers = [piece for piece in split_numbers(prompt) if isinstance(piece, Number)]
    sizes = [(len(n.integer), len(n.fraction), 0 if n.exponent is None else len(str(abs(n.exponent)))) for n in numbers]
    found = [
        f"has a {max(lengths)}-digit {part}, longer than any in a training prompt"
        for part, lengths, limit in zip(("number", "fraction", "exponent"), zip(*sizes), limits)
        if max(lengths) > limit
    ]
    yield from found
    if strange := _strange_characters(profile, prompt):
        yield f"has {strange[0]!r}, which no training prompt has"
    elif not profile.prompt_has_negatives and any(number.negative for number in numbers):
        yield "has a negative number, which no training prompt has"
    if not found and not profile.shortest_prompt <= len(prompt) <= profile.longest_prompt:
        side = "longer" if len(prompt) > profile.longest_prompt else "shorter"
        yield f"is {side} than any in training"


def _is_message(value: Any) -> bool:
    return isinstance(value, Mapping) and all(isinstance(value.get(key), str) for key in ("role", "content"))


def _messages_in(text: str) -> list[Any] | None:
    """A command line has only text, so there a conversation is a JSON list of objects."""
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return None
    is_meant = isinstance(value, list) and any(isinstance(item, dict) and "role" in item for item in value)
    return value if is_meant else None


def as_prompt(given: Prompt, chats: bool) -> str:
    """Text stays text. `chats` is whether the model takes a conversation."""
    messages: Any = given
    if isinstance(given, str):
        messages = _messages_in(given) if chats else None
        if messages is None:
            return given
    if not (isinstance(messages, Sequence) and messages and all(map(_is_message, messages))):
        raise InputError('a prompt is text, or a list of messages such as [{"role": "user", "content": "12+34"}]')
    if not chats:
        raise InputError("this model was not trained through a chat template, so it takes no conversation")
    return Conversation(messages)
