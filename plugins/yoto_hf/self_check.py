"""Loading an export as its README does, and holding it to what `yoto predict` gives."""

import runpy
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch

from yoto_core import ExportCheck, Tokenizer, TrainedModel, YotoError
from yoto_hf.model_files import Converted


def load_transformers() -> Any:
    """None if it is not installed. Its parts are imported now, since that is slow, and no folder is open yet."""
    try:
        import transformers
        from transformers import AutoModelForCausalLM, AutoTokenizer, LlamaForCausalLM  # noqa: F401
    except ImportError:
        return None
    return transformers


@contextmanager
def _loading(transformers: Any) -> Iterator[None]:
    logging = transformers.utils.logging
    bars, verbosity = logging.is_progress_bar_enabled(), logging.get_verbosity()
    logging.disable_progress_bar()
    logging.set_verbosity_error()
    try:
        with torch.random.fork_rng([]):
            yield
    except YotoError:
        raise
    except Exception as error:
        raise ExportCheck.failure(f"fail with {type(error).__name__}: {error}") from None
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()


def _or_none(decode: Callable[[Any], str], written: Any) -> str | None:
    try:
        return decode(written)
    except (ValueError, ArithmeticError):
        return None


def check_model(
    transformers: Any, folder: Path, trained: TrainedModel, converted: Converted, check: ExportCheck
) -> None:
    """The right answers go through the tokenizer too: a weak model's own would hide a fault."""
    own = trained.tokenizer
    with _loading(transformers):
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        module = runpy.run_path(str(folder / "format.py")) if (folder / "format.py").exists() else {}
        encode, unformat = module.get("encode", str), module.get("decode", str)
        token_of = {number: token for token, number in converted.ids.items()}

        def decode(ids: list[int]) -> str:
            # A model of text has its source's special tokens among its own, and `predict` spells them out.
            text = unformat(tokenizer.decode(ids, skip_special_tokens=not trained.profile.any_text))
            if getattr(own, "adds_space", False):
                # yoto takes back the space that some tokenizers put before every text.
                ours = own.for_answers().decode([token_of[number] for number in ids])
                return ours if text == f" {ours}" else text
            return text

        for prompt, (_, answer) in zip(check.prompts, check.examples):
            ids = [converted.marks.start, *map(converted.ids.__getitem__, own.encode(prompt))]
            check.require("tokenize", prompt, tokenizer(encode(prompt)).input_ids, ids)
            tokens = own.for_answers().encode(answer)
            written = [converted.ids[token] for token in tokens]
            formatted = encode("", answer) if module else answer
            check.require("tokenize", answer, tokenizer(formatted, add_special_tokens=False).input_ids, written)
            check.require("decode", answer, _or_none(decode, written), _or_none(own.for_answers().decode, tokens))

        model = transformers.AutoModelForCausalLM.from_pretrained(folder)
        texts = list(map(encode, check.prompts))
        batches = [tokenizer(texts, return_tensors="pt", padding=True)] if texts else []
        check.require_generated(model, batches, converted.marks.end, decode)


def check_drop_in(transformers: Any, folder: Path, own: Tokenizer, ids: dict[str, int], check: ExportCheck) -> None:
    with _loading(transformers):
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder, split_special_tokens=True)
        for text in (text for example in check.examples for text in example if text):
            ours = [ids[token] for token in own.encode(text)]
            check.require("tokenize, in drop-in/,", text, tokenizer(text, add_special_tokens=False).input_ids, ours)
