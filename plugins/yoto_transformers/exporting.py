"""`yoto export` of a fine-tuned model: the original class, with the trained weights and rows in their places."""

import shutil
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2
import torch
import transformers
from attrs import asdict, define

from yoto_core import (
    Backbone,
    Export,
    ExportCheck,
    ExportForm,
    InputError,
    StandardExporter,
    Tokenizer,
    TrainedModel,
    counted,
    create,
    new_export,
    why_only_yoto_runs,
)
from yoto_transformers.configs import move_config_ids, with_moved_ids, write_json
from yoto_transformers.conventions import TEMPLATE_OPTIONS, generation_settings, listed_ids, original_tokenizer
from yoto_transformers.framing import messages_of
from yoto_transformers.loading import auto_class_name, quietly, stored_dtypes, trusts
from yoto_transformers.network import CausalLM
from yoto_transformers.tokenizer_files import (
    WrittenTokenizer,
    closing_tokens,
    conventions_in,
    stop_ids,
    write_format,
    write_tokenizer,
)

# Fewer than for a small model, since each is generated twice on the CPU.
_CHECKED_PROMPTS = 8
# Each is read whole when it is rounded.
_SHARD_SIZE = "10GB"


@define
class FineTuned(StandardExporter):
    """It hands a candidate that is not on the model's own tokenizer to the exporter `transformers`."""

    def form(self, name: str, tokenizer: Tokenizer, backbone: Backbone) -> ExportForm:
        if not (isinstance(backbone, CausalLM) and _is_on_its_tokenizer(name, tokenizer, backbone)):
            return super().form(name, tokenizer, backbone)
        return "plain" if tokenizer.portable() else "wrapped"

    def write(self, trained: TrainedModel, out: Path) -> list[str]:
        backbone = trained.model.backbone
        if not (isinstance(backbone, CausalLM) and _is_on_its_tokenizer(trained.name, trained.tokenizer, backbone)):
            return create("exporter", "transformers", {"transformers": asdict(self)}).write(trained, out)
        form = self.form(trained.name, trained.tokenizer, backbone)
        if self.refit:
            raise InputError("a pretrained model keeps its tokenizer: it cannot be refitted")
        if form == "wrapped" and self != FineTuned():
            raise InputError(f"{trained.name} is exported with a format.py for a tokenizer, which takes no options")
        check, tables = ExportCheck(trained, _CHECKED_PROMPTS), backbone.tables
        with new_export(out, trained, form) as export, quietly(), check.explaining():
            export.title = f"{tables.source.name}, {'fine-tuned ' if trained.is_trained else ''}with `{trained.name}`"
            if form == "plain":
                # The config decides which class loads the tokenizer.
                shutil.copyfile(tables.source.folder / "config.json", export.folder / "config.json")
                written = write_tokenizer(export.folder, trained, tables, check.prompts, self)
            else:
                written = write_format(export.folder, trained, tables)
            _write_model(export.folder, trained, backbone, written, self.roles)
            _check_model(export.folder, trained, backbone, written, check)
            dtype, dtypes = stored_dtypes(tables.source)
            export.round_weights(dtype, dtypes)
            _describe(export, trained, backbone, written, dtype)
            export.lines += [*trained.objective.write_export_files(trained.profile, export.folder), check.summary]
            export.snippet = _snippet(trained, backbone, written, check.sample_prompt)
        return export.message()


def _is_on_its_tokenizer(name: str, tokenizer: Tokenizer, backbone: CausalLM) -> bool:
    is_on_top = backbone.pretrained and f"{name}+".startswith(f"hf:{backbone.tables.source.name}+")
    return is_on_top and not why_only_yoto_runs(tokenizer)


def _size(backbone: CausalLM, written: WrittenTokenizer) -> int:
    """The head's rows. It grows only for new tokens: a model may lack a row for one of its own, such as an image's."""
    if written.moved:
        return max([*written.ids.values(), *written.added, *written.tag]) + 1
    new_ids = [number for token, number in written.ids.items() if token not in backbone.tables.id_of]
    return max([len(backbone.tables.output) - 1, *new_ids, *written.added, *written.tag]) + 1


def _write_model(
    folder: Path, trained: TrainedModel, backbone: CausalLM, written: WrittenTokenizer, roles: Mapping[str, str]
) -> None:
    generation = _generation_settings(trained, backbone, written)
    model = _with_trained_rows(trained, backbone, written)
    for role, token in roles.items():
        key, number = f"{role}_id", written.tokenizer.convert_tokens_to_ids(token)
        setattr(model.config.get_text_config(), key, number)
        # The model still writes the end tokens that it knows.
        generation[key] = list(dict.fromkeys([number, *listed_ids(generation[key])])) if role == "eos_token" else number
    config = backbone.config_json()
    # transformers refuses to save some generation settings that it loads.
    model.generation_config = transformers.GenerationConfig()
    model.save_pretrained(folder, max_shard_size=_SHARD_SIZE)
    write_json(folder / "config.json", config | {"architectures": [type(model).__name__]})
    write_json(folder / "generation_config.json", generation)
    if backbone.text_path:
        for path in backbone.tables.source.processor_files():
            shutil.copyfile(path, folder / path.name)


@torch.no_grad()
def _with_trained_rows(trained: TrainedModel, backbone: CausalLM, written: WrittenTokenizer) -> Any:
    """Tokens that the candidate does not have keep the rows that they came with."""
    size, shared = _size(backbone, written), trained.model
    end = written.moved.get(backbone.tables.end_id, backbone.tables.end_id)
    ids = torch.tensor([end, *written.tag, *(written.ids[token] for token in trained.vocabulary.tokens)])
    # The trained tables have a row for the tag, even if it was not used.
    places = [0, *range(2 - len(written.tag), len(trained.vocabulary))]
    by_layer = _rows_by_layer(backbone, places)
    model = backbone.restored(size)
    if written.moved:
        move_config_ids(model.config, written.moved)

    def put(table: torch.Tensor, rows: torch.Tensor) -> None:
        has_row = ids < len(table)
        table[ids[has_row]] = rows[has_row]

    head = model.get_output_embeddings()
    put(model.get_input_embeddings().weight, shared.input_table()[places])
    model.get_input_embeddings().weight[list(written.added)] = shared.input_table()[2:].mean(0)
    # A table may be padded with rows that are no token. They were not in the softmax, and a mean is never the largest.
    padding = sorted(set(range(size)) - set(ids.tolist())) if conventions_in(trained) else []
    for table, rows in ((head.weight, shared.output_table()), (head.bias, backbone.logit_bias)):
        if rows is not None:
            put(table, rows[places])
            table[padding] = rows[2:].mean(0)
    if by_layer is not None:
        put(model.get_decoder().embed_tokens_per_layer.weight, by_layer)
    return model


def _rows_by_layer(backbone: CausalLM, places: list[int]) -> torch.Tensor | None:
    """In training, a new token read the row of its first piece in this table."""
    if backbone.source_ids is None:
        return None
    table, ids = backbone.model.get_decoder().embed_tokens_per_layer.weight, backbone.source_ids[places]
    # Gemma 3n's table is shorter than its vocabulary, and the tokens past its end read the first row.
    return table[torch.where(ids < len(table), ids, 0)].float()


def _generation_settings(trained: TrainedModel, backbone: CausalLM, written: WrittenTokenizer) -> dict[str, Any]:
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


def _check_model(
    folder: Path, trained: TrainedModel, backbone: CausalLM, written: WrittenTokenizer, check: ExportCheck
) -> None:
    """Greedily and with no penalty, as `predict` decodes, whatever the model's own settings ask for."""
    token_of = {number: token for token, number in written.ids.items()}

    def batch_of(prompt: str) -> dict[str, torch.Tensor]:
        ids = torch.tensor([written.prompt_ids(trained, prompt)])
        return {"input_ids": ids, "attention_mask": torch.ones_like(ids)}

    def decode(ids: list[int]) -> str:
        return trained.tokenizer.for_answers().decode([token_of[number] for number in ids])

    auto_class = getattr(transformers, auto_class_name(backbone.model.config, whole=True))
    model = check.load_model(auto_class, folder, trust_remote_code=trusts(backbone.tables.source))
    stops = listed_ids(model.generation_config.eos_token_id)
    never_written = written.tag if conventions_in(trained) else model.generation_config.suppress_tokens
    model.generation_config = transformers.GenerationConfig(
        max_new_tokens=trained.most_tokens,
        eos_token_id=stops,
        pad_token_id=stops[0],
        suppress_tokens=never_written or None,
    )
    check.require_generated(model, map(batch_of, check.prompts), stops, decode)


def _describe(
    export: Export, trained: TrainedModel, backbone: CausalLM, written: WrittenTokenizer, dtype: torch.dtype
) -> None:
    conventions, say = conventions_in(trained), export.lines.append
    model = f"It is a {type(backbone.model).__name__} in {str(dtype).removeprefix('torch.')}"
    if written.moved:
        say(
            f"{model}, with a new vocabulary of {len(written.tokenizer):,} tokens. Its special tokens and generation "
            "config stay, under new ids. Text that was tokenized for the original does not fit it."
        )
    else:
        say(f"{model}, and every old token has its id. It keeps the model's end tokens.")
    if trained.tokenizer.traits().get("added_tokens") and not getattr(trained.tokenizer, "rule", ""):
        say(
            "llama.cpp's converter knows a tokenizer by its ids for one text, which new tokens can change. If it does "
            "not recognise this one, give its get_vocab_base_pre the original's: yoto's docs/export.md has the lines."
        )
    if not trained.is_trained:
        say("Nothing was trained: the rows of its new tokens are only started. Train the model before you use it.")
    elif written.added:
        added = counted(len(written.added), "token was", "tokens were")
        say(f"Its last {added} not trained: each has the average of the other rows.")
    if not conventions:
        say("generate() writes only the candidate's tokens, as in training. To allow all: suppress_tokens=None.")
    if written.tokenizer is None:
        say(
            "No tokenizer of transformers can hold the number format, so there is none here: format.py turns a prompt "
            "into ids and ids into an answer. That file needs yoto; the model does not."
        )
    elif type(written.tokenizer) is not type(original_tokenizer(backbone.tables.source)):
        say(
            "AutoTokenizer loads it as a general tokenizer class, since the model's own class would split text "
            "differently than in training."
        )
    if written.tag and written.tokenizer is not None:
        say(
            "The tokenizer is ready to ship, but the model is not: it was trained with a tag before each text, id "
            f"{written.tag[0]}, which the tokenizer does not have. The README's snippet adds it. For a model that "
            "needs none, run yoto verify with this --tokenizer, and export that."
        )
    if conventions and trained.chats and conventions.finishes_turn and written.tokenizer is not None:
        say(
            "Prompts go through the chat template. Answers were trained where it puts them in a finished exchange, "
            "and its generation prompt differs from that: see the README's snippet."
        )
    elif trained.chats:
        say("Prompts go through the chat template, as in training.")
    elif trained.candidate.ends and (ending := trained.profile.closing_mark):
        say(f"End each prompt with {ending!r}, as in training.")


def _snippet(trained: TrainedModel, backbone: CausalLM, written: WrittenTokenizer, prompt: str) -> str:
    conventions, has_tokenizer = conventions_in(trained), written.tokenizer is not None
    template = conventions.template if conventions else ""
    return jinja2.Template((files("yoto_transformers") / "templates" / "snippet.py.jinja").read_text("utf-8")).render(
        has_tokenizer=has_tokenizer,
        tag=written.tag,
        opens=bool(conventions),
        closing=closing_tokens(written.tokenizer, conventions) if conventions and has_tokenizer else 0,
        chats=trained.chats,
        finishes_turn=trained.chats and conventions and conventions.finishes_turn,
        auto_class=auto_class_name(backbone.model.config, whole=True),
        options="".join(f", {key}={value!r}" for key, value in TEMPLATE_OPTIONS.items() if key in template),
        trust=", trust_remote_code=True" if trusts(backbone.tables.source) else "",
        most_tokens=trained.most_tokens,
        prompt=repr(messages_of(prompt) if trained.chats else prompt),
    )
