"""`yoto export`: a winner in the plainest form that can hold it."""

from collections.abc import Iterable
from importlib.resources import files
from pathlib import Path
from typing import Any, cast

import jinja2
from attrs import Factory, define

from yoto_core import (
    ExportCheck,
    Exporter,
    InputError,
    NumberTokenizer,
    Portable,
    TrainedModel,
    create,
    export_folder,
    setting,
    without_local_paths,
)
from yoto_hf import model_files, refitting, self_check
from yoto_hf.definitions import Definition
from yoto_hf.formatting import write_format
from yoto_hf.older_vocabularies import rare_token_warnings

_RECORD_NAME = "yoto-export.json"


def export(
    run: str | Path,
    out: str | Path,
    tokenizer: str | None = None,
    *,
    to: str | None = None,
    refit: int = 0,
    data: str | Path | Iterable[str | Path] = (),
    special_tokens: str | Iterable[str] = (),
) -> list[str]:
    """Write the new folder `out`. Gives what a user needs to know about it, which its README says too.

    Args:
        run: a finished run or verification.
        tokenizer: a candidate other than the winner.
        to: an exporter plugin. By default the one that the model's backbone names, or else that for transformers.
        refit: bytes of text on which the tokenizer in drop-in/ is fitted again.
        data: that text, read as the run's was. By default, the run's own.
        special_tokens: reserved beside those for the start, the end and padding.

    Example:
        export("runs/corpus", "exported", refit=10**9, special_tokens=["<|user|>", "<|assistant|>"])
    """
    name = to or TrainedModel.exporter_for(run, tokenizer)
    given = {
        "refit": refit,
        "data": list(map(str, [data] if isinstance(data, str | Path) else data)),
        "special_tokens": [special_tokens] if isinstance(special_tokens, str) else list(special_tokens),
    }
    exporter = create("exporter", name, {name: {key: value for key, value in given.items() if value}})
    return exporter.export(Path(run), Path(out), tokenizer)


class ForYoto(Exporter):
    """The form that holds any model, and needs yoto and the plugins to load."""

    def export(self, run: Path, out: Path, tokenizer: str | None) -> list[str]:
        return _export_for_yoto(TrainedModel(run, tokenizer), out, "it was asked for")


@define
class ForTransformers(Exporter):
    refit: int = setting(0, "bytes of text to fit the tokenizer on again; 0 keeps it", at_least=0, at_most=10**12)
    data: list[str] = setting(Factory(list), "the text to refit on; empty is the run's")
    special_tokens: list[str] = setting(Factory(list), "tokens to reserve beside start, end and padding")

    def export(self, run: Path, out: Path, tokenizer: str | None) -> list[str]:
        if self.data and not self.refit:
            raise InputError("--data is the text to refit on: say how much of it, as in --refit 1GB")
        trained = TrainedModel(run, tokenizer)
        portable = trained.tokenizer.portable()
        if portable and portable.source and not isinstance(trained.tokenizer, NumberTokenizer):
            raise InputError(f"{trained.name} gives Portable(source=...), which is for a NumberTokenizer only")
        converted = model_files.convert(trained, portable, self.special_tokens) if portable else None
        if portable and converted:
            return self._export(trained, portable, converted, out)
        cause = _why_not_transformers(trained, portable)
        if self.refit or self.special_tokens:
            raise InputError(f"{trained.name} cannot be refitted or given special tokens in an export: {cause}")
        return _export_for_yoto(trained, out, cause)

    def _export(
        self, trained: TrainedModel, portable: Portable, converted: model_files.Converted, out: Path
    ) -> list[str]:
        transformers = self_check.load_transformers()
        with export_folder(out) as folder:
            warnings = rare_token_warnings(trained)
            own, refitted = refitting.refit(trained, self.refit, self.data) if self.refit else (trained.tokenizer, None)
            check = ExportCheck(trained)
            model_files.write_model(folder, converted, trained.most_tokens)
            lines = ["Plain transformers loads it, with no yoto and no remote code."]
            if portable.source:
                write_format(folder, cast(NumberTokenizer, trained.tokenizer), portable.source)
                lines.append(
                    "A tokenizer.json cannot reorder, pad or mark digits, so format.py goes around the tokenizer: "
                    "encode(prompt) before it, and decode(answer) after. A training row is encode(prompt, answer)."
                )
            if (mark := trained.profile.closing_mark) and not trained.profile.any_text:
                lines.append(f"End each prompt with {mark!r}, as in training.")
            lines += trained.objective.write_export_files(trained.profile, folder)
            if fitted := refitting.fitted_in_run(trained):
                lines.append(f"The model's tokenizer was fitted on {fitted}.")
            definition = converted.definition
            if portable.tokenizer_json:
                definition, ids = model_files.define_tokenizer(own, own.portable() or portable, self.special_tokens)
                model_files.write_tokenizer(folder / "drop-in", definition)
                lines += _about_drop_in(definition, refitted)
                if transformers:
                    self_check.check_drop_in(transformers, folder / "drop-in", own, ids, check)
            lines.append(_about_special_tokens(definition))
            if transformers:
                self_check.check_model(transformers, folder, trained, converted, check)
                lines.append(check.summary)
            else:
                lines.append("It was not checked against yoto predict, since transformers is not installed.")
            record = {
                "form": "format" if portable.source else "plain",
                "fitted_on": fitted and fitted._asdict(),
                "refitted_on": refitted and refitted._asdict(),
            }
            return _finish(folder, out, trained, lines + warnings, check.sample_prompt, record)


def _export_for_yoto(trained: TrainedModel, out: Path, cause: str) -> list[str]:
    with export_folder(out) as folder:
        warnings = rare_token_warnings(trained)
        check = ExportCheck(trained)
        trained.save(folder)
        check.require_answers(TrainedModel(folder).predict(check.prompts, warn=False))
        lines = [f"This is the yoto form, which needs yoto and the tokenizer's plugin: {cause}.", check.summary]
        return _finish(folder, out, trained, lines + warnings, check.sample_prompt, {"form": "yoto"})


def _finish(
    folder: Path, out: Path, trained: TrainedModel, lines: list[str], prompt: str, record: dict[str, Any]
) -> list[str]:
    lines = lines + [f"Note: {doubt}." for doubt in trained.doubts([])]
    template = jinja2.Template((files("yoto_hf") / "templates" / "README.md.jinja").read_text("utf-8"))
    readme = template.render(name=trained.name, form=record["form"], explanations=lines, prompt=repr(prompt))
    readme, record = without_local_paths((readme, {"tokenizer": trained.name, **record}), [trained.name])
    (folder / "README.md").write_text(readme + "\n", "utf-8")
    model_files.write_json(folder / _RECORD_NAME, record)
    return [f"Exported {trained.name} to {out}. Its README.md shows how to load it.", *lines]


def _why_not_transformers(trained: TrainedModel, portable: Portable | None) -> str:
    own = trained.tokenizer
    if own.value_token is not None:
        return "it has its own embedding and head for numbers, which a Llama model lacks"
    if own.place_count:
        return "it adds place embeddings, which a Llama model lacks"
    if own.own_positions:
        return "it sets its own position ids, which generate() in transformers does not"
    if portable:
        return "transformers has no class for this model"
    return "its plugin does not say how to tokenize without yoto"


def _about_drop_in(definition: Definition, refitted: refitting.Fitted | None) -> list[str]:
    lines = [
        "The tokenizer here puts this model's start token before each text. For a model of your own, take the one "
        f"in drop-in/, which has {definition.size:,} tokens."
    ]
    if refitted:
        lines.append(f"That one was fitted again, on {refitted}. Its ids do not fit the model here.")
    return lines


def _about_special_tokens(definition: Definition) -> str:
    config, roles = definition.config, {"bos_token": "start", "eos_token": "end", "pad_token": "padding"}
    named = [f"`{config[role]}` ({word})" for role, word in roles.items() if role in config]
    extra = [f"`{token}`" for token in config.get("extra_special_tokens", [])]
    extra = extra if len(extra) <= 8 else [f"{len(extra)} more"]
    sentence = f"Special tokens: {', '.join(named + extra)}."
    return f"{sentence} The chat template is kept." if "chat_template" in config else sentence
