"""`yoto export` of a fine-tuned model: the original class, with the trained weights and rows in their places."""

import json
import shutil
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
from yoto_transformers.conventions import TEMPLATE_OPTIONS, generation_settings, listed_ids
from yoto_transformers.framing import messages_of
from yoto_transformers.loading import auto_class_name, quietly, trusts
from yoto_transformers.moved_ids import move_config_ids, with_moved_ids
from yoto_transformers.network import CausalLM
from yoto_transformers.tokenizer_files import TAG, Written, conventions_in, stop_ids, write_json, write_tokenizer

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
            # For some types of model, such as Qwen2, the config decides which class loads the tokenizer.
            backbone.model.config.save_pretrained(folder)
            written = write_tokenizer(folder, trained, backbone.tables, check.prompts)
            model = _with_trained_rows(trained, backbone, written)
            generation = _generation_settings(trained, backbone, written)
            _check(check, model, trained, written, generation)
            model.save_pretrained(folder)
            # As a file, since transformers refuses to save some settings that it loads.
            write_json(folder / "generation_config.json", generation)
            if backbone.text_path:
                for path in backbone.tables.source.processor_files():
                    shutil.copyfile(path, folder / path.name)
            lines = _explanations(trained, type(model).__name__, written, check.summary)
            lines += trained.objective.write_export_files(trained.profile, folder)
            texts = {
                "README.md": _readme(trained, backbone, written, lines, check.sample_prompt),
                "yoto-export.json": json.dumps({"tokenizer": trained.name, "form": "fine-tuned"}, ensure_ascii=False),
            }
            for name, text in without_local_paths(texts, [trained.name]).items():
                (folder / name).write_text(text, "utf-8")
        return [f"Exported {trained.name} to {out}. Its README.md shows how to load it.", *lines]


def _size(backbone: CausalLM, written: Written) -> int:
    return written.size if written.moved else max(written.size, len(backbone.tables.output))


@torch.no_grad()
def _with_trained_rows(trained: TrainedModel, backbone: CausalLM, written: Written) -> Any:
    """Tokens that the candidate does not have keep the rows that they came with."""
    end, size, shared = written.id_for(backbone.tables.end_id), _size(backbone, written), trained.model
    ids = [end, *written.tag, *(written.ids[token] for token in trained.vocabulary.tokens)]
    # The trained tables have a row for the tag, even if it was not used.
    places = [0, *range(2 - len(written.tag), len(trained.vocabulary))]
    by_layer = _rows_by_layer(backbone, places)
    model = backbone.restored(size)
    if written.moved:
        move_config_ids(model.config, written.moved)
    head = model.get_output_embeddings()
    model.get_input_embeddings().weight[ids] = shared.input_table()[places]
    # A table may be padded with rows that are no token. They were not in the softmax, and a mean is never the largest.
    padding = sorted(set(range(size)) - set(ids)) if conventions_in(trained) else []
    for table, rows in ((head.weight, shared.output_table()), (head.bias, backbone.logit_bias)):
        if rows is not None:
            table[ids] = rows[places]
            table[padding] = rows[2:].mean(0)
    if by_layer is not None:
        table = model.get_decoder().embed_tokens_per_layer.weight
        has_row = torch.tensor(ids) < len(table)
        table[torch.tensor(ids)[has_row]] = by_layer[has_row]
    model.config.dtype = torch.float32
    return model


def _rows_by_layer(backbone: CausalLM, places: list[int]) -> torch.Tensor | None:
    """In training, a new token read the row of its first piece in this table."""
    if backbone.source_ids is None:
        return None
    table, ids = backbone.model.get_decoder().embed_tokens_per_layer.weight, backbone.source_ids[places]
    # Gemma 3n's table is shorter than its vocabulary, and the tokens past its end read the first row.
    return table[torch.where(ids < len(table), ids, 0)].float()


def _generation_settings(trained: TrainedModel, backbone: CausalLM, written: Written) -> dict[str, Any]:
    tables, stops = backbone.tables, stop_ids(trained, backbone.tables)
    if not conventions_in(trained):
        # It was trained with a softmax over the candidate's tokens only.
        never_written = sorted(set(range(_size(backbone, written))) - {*stops, *written.ids.values()})
        marks = {"bos_token_id": written.tag[0], "eos_token_id": tables.end_id, "pad_token_id": tables.end_id}
        return {"max_new_tokens": trained.most_tokens, "suppress_tokens": never_written, **marks}
    settings = generation_settings(tables.source)
    if stops != listed_ids(settings.get("eos_token_id")):
        settings["eos_token_id"] = stops
    if written.moved:
        settings = with_moved_ids(settings, written.moved)
    if written.tag:
        settings["suppress_tokens"] = [*(settings.get("suppress_tokens") or []), *written.tag]
    return settings


def _check(check: ExportCheck, model: Any, trained: TrainedModel, written: Written, generation: dict[str, Any]) -> None:
    """Greedily and with no penalty, as `predict` decodes, whatever the model's own settings ask for."""
    token_of = {number: token for token, number in written.ids.items()}
    stops = listed_ids(generation["eos_token_id"])
    never_written = written.tag if conventions_in(trained) else generation["suppress_tokens"]
    model.generation_config = GenerationConfig(
        max_new_tokens=trained.most_tokens,
        eos_token_id=stops,
        pad_token_id=stops[0],
        suppress_tokens=never_written or None,
    )

    def batch_of(prompt: str) -> dict[str, torch.Tensor]:
        ids = torch.tensor([written.prompt_ids(trained, prompt)])
        return {"input_ids": ids, "attention_mask": torch.ones_like(ids)}

    def decode(ids: list[int]) -> str:
        return trained.tokenizer.for_answers().decode([token_of[number] for number in ids])

    check.require_generated(model, map(batch_of, check.prompts), stops, decode)


def _explanations(trained: TrainedModel, model_class: str, written: Written, checked: str) -> list[str]:
    lines = [f"It is a {model_class} in float32, and every old token has its id."]
    if written.moved:
        lines = [
            f"It is a {model_class} in float32, with a new vocabulary of {written.size:,} tokens. Its special tokens "
            "and generation config stay, under new ids. Text that was tokenized for the original does not fit it."
        ]
    elif conventions_in(trained):
        lines.append("It keeps the model's generation config and end tokens, and can write every old token.")
    else:
        lines.append(
            "generate() writes only the candidate's tokens, as in training. To allow all: suppress_tokens=None."
        )
    if not written.plain:
        lines.append(
            "No tokenizer of transformers can hold the number format, so there is none here: format.py turns a prompt "
            "into ids and ids into an answer. That file needs yoto; the model does not."
        )
    elif written.tag:
        lines.append(f"The tokenizer now puts {TAG} before each prompt, as in training.")
    if not written.same_class:
        lines.append("The tokenizer has the generic class, since its own would not split text as in training.")
    if trained.chats:
        lines.append("Prompts go through the chat template, as in training.")
    elif trained.candidate.ends and (ending := trained.profile.closing_mark):
        lines.append(f"End each prompt with {ending!r}, as in training.")
    return [*lines, checked, *(f"Note: {doubt}." for doubt in trained.doubts([]))]


def _readme(trained: TrainedModel, backbone: CausalLM, written: Written, lines: list[str], prompt: str) -> str:
    source, conventions = backbone.tables.source, conventions_in(trained)
    template = conventions.template if conventions else ""
    return jinja2.Template((files("yoto_transformers") / "templates" / "README.md.jinja").read_text("utf-8")).render(
        model=source.name,
        name=trained.name,
        explanations=lines,
        plain=written.plain,
        chats=trained.chats,
        auto_class=auto_class_name(backbone.model.config, whole=True),
        options="".join(f", {key}={value!r}" for key, value in TEMPLATE_OPTIONS.items() if key in template),
        trust=", trust_remote_code=True" if trusts(source) else "",
        most_tokens=trained.most_tokens,
        prompt=repr(messages_of(prompt) if trained.chats else prompt),
    )
