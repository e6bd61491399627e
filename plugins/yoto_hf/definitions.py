"""The tokenizer.json of an export, and the format.py that goes around it where one is needed."""

import ast
import copy
import string
from importlib.resources import files
from typing import Any, NamedTuple, cast
from urllib.parse import quote

from yoto_core import TEXT_MARK, NumberTokenizer, Portable, TrainedModel, standalone_numerals
from yoto_hf.patterns import digit_splits, exponent_normalizer, split_steps

START, END, UNKNOWN = "<|start|>", "<|end|>", "<|unknown|>"
# In formatted text, spaces part the tokens, so a token's own spaces are written %20.
_UNESCAPED = string.punctuation.replace("%", "")


class Definition(NamedTuple):
    tokenizer_json: dict[str, Any]
    # The id of each of the candidate's tokens.
    ids: dict[str, int]
    # The start token and the end token, each with its id.
    start: tuple[str, int]
    end: tuple[str, int]
    size: int


def definition_of(trained: TrainedModel, portable: Portable) -> Definition:
    if portable.tokenizer_json:
        return _framed(*portable.tokenizer_json)
    ids = {token: number for number, token in enumerate(trained.vocabulary.tokens)}
    if portable.chunks:
        vocabulary, steps = ids, split_steps([*digit_splits(portable.chunks), "[^0-9]"])
    else:
        vocabulary, steps = ({quote(token, _UNESCAPED): ids[token] for token in ids}, split_steps([" "], "Removed"))
    definition = {
        "version": "1.0",
        "added_tokens": [_special(UNKNOWN, len(ids))],
        "normalizer": exponent_normalizer() if portable.chunks else None,
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": steps},
        "decoder": {"type": "Fuse"} if portable.chunks else None,
        "model": {"type": "WordLevel", "vocab": vocabulary | {UNKNOWN: len(ids)}, "unk_token": UNKNOWN},
    }
    return _framed(definition, ids)


def _special(content: str, number: int) -> dict[str, Any]:
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
    return {"id": number, "content": content, "special": True, **flags}


def _framed(original: dict[str, Any], ids: dict[str, int]) -> Definition:
    """Adds the model's end token, and its start token before every text, after all the ids there are."""
    definition = copy.deepcopy(original)
    taken = {each["content"]: each["id"] for each in definition["added_tokens"]}
    first = max([*ids.values(), *taken.values()]) + 1
    start, end = (name.replace("|>", f"_{first}|>") if name in taken or name in ids else name for name in (START, END))
    definition["added_tokens"] += [_special(start, first), _special(end, first + 1)]
    mark = {"SpecialToken": {"id": start, "type_id": 0}}
    first_text, second_text = ({"Sequence": {"id": each, "type_id": 0}} for each in "AB")
    definition["post_processor"] = {
        "type": "TemplateProcessing",
        "single": [mark, first_text],
        "pair": [mark, first_text, second_text],
        "special_tokens": {start: {"id": start, "ids": [first], "tokens": [start]}},
    }
    definition["truncation"] = definition["padding"] = None
    return Definition(definition, ids, (start, first), (end, first + 1), first + 2)


def format_module(trained: TrainedModel, source: str) -> str:
    """The very code that tokenized the training rows, with its imports gathered at the top."""
    number_tokens = cast(NumberTokenizer, trained.tokenizer).number_tokens()
    constants = (
        f"NUMBER_CHARACTERS = {''.join(token for token in number_tokens if len(token) == 1)!r}\n"
        f"TEXT_MARK = {TEXT_MARK!r}\nUNESCAPED = {_UNESCAPED!r}\n"
        f"PROMPT_END = {trained.profile.prompt_ending.strip()[-1:] or '='!r}\n"
    )
    glue = (files("yoto_hf") / "templates" / "format.py.txt").read_text("utf-8")
    imports, bodies = set(), []
    for module in (standalone_numerals(), source, constants, glue):
        opening = [node for node in ast.parse(module).body if isinstance(node, ast.Import | ast.ImportFrom | ast.Expr)]
        imports |= {ast.unparse(node) for node in opening if not isinstance(node, ast.Expr)}
        bodies.append(
            "\n".join(module.splitlines()[max((node.end_lineno or 0 for node in opening), default=0) :]).strip()
        )
    head = '"""encode(text) goes before the tokenizer, and decode(text) after it."""\n\n'
    return (
        head + "\n\n\n".join(["\n".join(sorted(each for each in imports if "yoto_core" not in each)), *bodies]) + "\n"
    )
