"""`yoto export` of a fine-tuned model: the original class, with the trained weights and rows in their places."""

import json
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2
import torch
from attrs import Factory, asdict, define
from transformers import GenerationConfig

from yoto_core import (
    ExportCheck,
    Exporter,
    InputError,
    TrainedModel,
    create,
    export_folder,
    setting,
    without_local_paths,
)
from yoto_transformers.loading import quietly, trusts
from yoto_transformers.network import CausalLM
from yoto_transformers.tokenizer_files import START, Written, write_tokenizer

# Fewer than for a small model, since each is generated twice on the CPU.
_CHECKED_PROMPTS = 8


@define
class FineTuned(Exporter):
    """Its settings are for the exporter `transformers`, which gets every model that is not on its own tokenizer."""

    refit: int = setting(0, "as transformers.refit")
    data: list[str] = setting(Factory(list), "as transformers.data")
    special_tokens: list[str] = setting(Factory(list), "as transformers.special_tokens")

    def export(self, run: Path, out: Path, tokenizer: str | None) -> list[str]:
        trained = TrainedModel(run, tokenizer)
        backbone, own = trained.model.backbone, trained.tokenizer
        if not (
            isinstance(backbone, CausalLM)
            and backbone.pretrained
            and f"{trained.name}+".startswith(f"hf:{backbone.tables.source.name}+")
            and not (own.value_token is not None or own.place_count or own.own_positions)
        ):
            del trained, backbone
            return create("exporter", "transformers", {"transformers": asdict(self)}).export(run, out, tokenizer)
        if self != FineTuned():
            raise InputError("a pretrained model keeps its tokenizer: it cannot be refitted or given special tokens")
        check = ExportCheck(trained, _CHECKED_PROMPTS)
        with export_folder(out) as folder, quietly():
            written = write_tokenizer(folder, trained, backbone.tables, check.prompts)
            model = _with_trained_rows(trained, backbone, written)
            _check(check, model, trained, written)
            model.save_pretrained(folder)
            lines = _explanations(trained, type(model).__name__, written, check.summary)
            texts = {
                "README.md": _readme(trained, backbone, written, lines, check.sample_prompt),
                "yoto-export.json": json.dumps({"tokenizer": trained.name, "form": "fine-tuned"}, ensure_ascii=False),
            }
            for name, text in without_local_paths(texts, [trained.name]).items():
                (folder / name).write_text(text, "utf-8")
        return [f"Exported {trained.name} to {out}. Its README.md shows how to load it.", *lines]


@torch.no_grad()
def _with_trained_rows(trained: TrainedModel, backbone: CausalLM, written: Written) -> Any:
    """Tokens that the candidate does not use keep the rows that they came with."""
    end, size = backbone.tables.end_id, max(written.size, len(backbone.tables.output))
    model, shared = backbone.restored(size), trained.model
    head = model.get_output_embeddings()
    ids = [written.ids[token] for token in trained.vocabulary.tokens]
    tables = (model.get_input_embeddings().weight, shared.embedding), (head.weight, shared.lm_head)
    for table, rows in (*tables, (head.bias, backbone.logit_bias)):
        if rows is not None:
            table[ids] = rows[2:]
            table[end], table[written.start] = rows[:2]
    model.config.dtype = torch.float32
    model.generation_config = GenerationConfig(
        max_new_tokens=trained.most_tokens,
        bos_token_id=written.start,
        eos_token_id=end,
        pad_token_id=end,
        # It was trained with a softmax over the candidate's tokens only.
        suppress_tokens=sorted(set(range(size)) - {end, *ids}),
    )
    return model


def _check(check: ExportCheck, model: Any, trained: TrainedModel, written: Written) -> None:
    own = trained.tokenizer
    token_of = {number: token for token, number in written.ids.items()}

    def batch_of(prompt: str) -> dict[str, torch.Tensor]:
        ids = torch.tensor([[written.start, *(written.ids[token] for token in own.encode(prompt))]])
        return {"input_ids": ids, "attention_mask": torch.ones_like(ids)}

    def decode(ids: list[int]) -> str:
        return own.for_answers().decode([token_of[number] for number in ids])

    check.require_generated(model, map(batch_of, check.prompts), model.generation_config.eos_token_id, decode)


def _explanations(trained: TrainedModel, model_class: str, written: Written, checked: str) -> list[str]:
    lines = [
        f"It is a {model_class} in float32. Every old token has its id, and the special tokens and any chat template "
        f"are kept. The tokenizer now puts {START} before each text, as in training.",
        "generate() writes only the candidate's tokens. To allow all: suppress_tokens=None.",
    ]
    if not written.plain:
        lines.append(
            "This tokenizer cannot hold the number format, so format.py turns a prompt into ids and ids into an "
            "answer. That file needs yoto; the model does not."
        )
    if not written.same_class:
        lines.append("The tokenizer has the generic class, since its own would bring back the old rule for digits.")
    if (ending := trained.profile.closing_mark) and not trained.profile.any_text:
        lines.append(f"End each prompt with {ending!r}, as in training.")
    return [*lines, checked, *(f"Note: {doubt}." for doubt in trained.doubts([]))]


def _readme(trained: TrainedModel, backbone: CausalLM, written: Written, lines: list[str], prompt: str) -> str:
    source = backbone.tables.source
    return jinja2.Template((files("yoto_transformers") / "templates" / "README.md.jinja").read_text("utf-8")).render(
        model=source.name,
        name=trained.name,
        explanations=lines,
        plain=written.plain,
        trust=", trust_remote_code=True" if trusts(source) else "",
        prompt=repr(prompt),
    )
