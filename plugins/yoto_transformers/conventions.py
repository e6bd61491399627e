"""What a model's tokenizer and configs say of the start and the end of a text, and of a chat."""

import json
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import transformers
from attrs import evolve, frozen
from transformers.utils.chat_template_utils import render_jinja_template

from yoto_core import InputError
from yoto_transformers.loading import load_config, quietly, trusts
from yoto_transformers.source import ModelFiles

Messages = Sequence[Mapping[str, str]]

# The data's answers hold no reasoning.
TEMPLATE_OPTIONS = {"enable_thinking": False}
# Some templates write today's date, and a resumed job must get the same rows.
_FIXED_DATE = (
    "{% macro strftime_now(pattern) %}"
    "{{ pattern | replace('%Y', '2024') | replace('%m', '07') | replace('%d', '26')"
    " | replace('%b', 'Jul') | replace('%B', 'July') }}"
    "{% endmacro %}{{ '' }}"
)
_ANSWER = "\ue000"


def with_fixed_date(template: str) -> str:
    return _FIXED_DATE + template if "strftime_now" in template else template


@frozen
class Conventions:
    """Plain JSON, so that an export can hold it. The numbers are ids of the model's own tokenizer."""

    # What the tokenizer puts before each text.
    opening: list[int]
    # What a text follows if that is nothing.
    start: int
    # What closes an answer, and all at which generation stops.
    end: int
    stops: list[int]
    # Empty where prompts are plain text.
    template: str
    special_tokens: dict[str, Any]

    def render(self, messages: Messages, asks: bool = True) -> str:
        """With `asks`, up to where the assistant's answer starts."""
        variables = {**self.special_tokens, **TEMPLATE_OPTIONS}
        conversation: Any = list(messages)
        rendered, _ = render_jinja_template(  # type: ignore[str-unpack]
            [conversation], chat_template=with_fixed_date(self.template), add_generation_prompt=asks, **variables
        )
        return rendered[0]


def load_tokenizer(folder: Path, source: ModelFiles) -> Any:
    with quietly():
        return transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=trusts(source))


@lru_cache(maxsize=2)
def original_tokenizer(source: ModelFiles) -> Any:
    return load_tokenizer(source.folder, source)


def generation_settings(source: ModelFiles) -> dict[str, Any]:
    """Its generation_config.json, or what transformers takes in its place."""
    path = source.folder / "generation_config.json"
    if path.exists():
        return json.loads(path.read_bytes())
    with quietly():
        return transformers.GenerationConfig.from_model_config(load_config(source, True)).to_diff_dict()


def listed_ids(given: int | list[int] | None) -> list[int]:
    return [given] if isinstance(given, int) else list(given or [])


@lru_cache(maxsize=4)
def conventions_of(source: ModelFiles, chats: bool) -> Conventions:
    tokenizer = original_tokenizer(source)
    stops = listed_ids(generation_settings(source).get("eos_token_id"))
    configured = listed_ids(getattr(load_config(source, True).get_text_config(), "eos_token_id", None))
    # A tokenizer's class may make up an end token that the model never saw.
    known = [each for each in (*stops, *configured) if 0 <= each < len(tokenizer)]
    end = known[0] if known and tokenizer.eos_token_id not in known else tokenizer.eos_token_id
    if end is None:
        raise InputError(f"the model {source.name} has no end token: its config.json needs an eos_token_id")
    marked, bare = tokenizer("a").input_ids, tokenizer("a", add_special_tokens=False).input_ids
    opening = marked[: marked.index(bare[0])] if bare else []
    start = end if tokenizer.bos_token_id is None else tokenizer.bos_token_id
    conventions = Conventions(opening, start, end, stops, "", {})
    if chats:
        conventions = _with_template(conventions, tokenizer, source.name)
    return evolve(conventions, stops=list(dict.fromkeys([*stops, conventions.end])))


def _with_template(plain: Conventions, tokenizer: Any, name: str) -> Conventions:
    """An answer ends with the first special token that the template writes after it."""
    if not tokenizer.chat_template:
        raise InputError(f"backbone.prompts is chat, but the model {name} has no chat template")
    try:
        chat = evolve(plain, template=tokenizer.get_chat_template(), special_tokens=tokenizer.special_tokens_map)
        exchange = chat.render([{"role": "user", "content": "a"}, {"role": "assistant", "content": _ANSWER}], False)
    except Exception as error:
        raise InputError(
            f"the chat template of {name} fails on a question and its answer: {error}. To train without it, set "
            "backbone.prompts=plain"
        ) from error
    after = tokenizer(exchange.partition(_ANSWER)[2], add_special_tokens=False).input_ids
    marks = {number for number, token in tokenizer.added_tokens_decoder.items() if token.content.strip()}
    return evolve(chat, end=next((each for each in after if each in marks), plain.end))
