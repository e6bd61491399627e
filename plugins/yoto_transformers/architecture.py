"""The backbone `hf:NAME`: its settings, and the defaults that suit it."""

from collections.abc import Mapping
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from attrs import evolve, frozen

from yoto_core import Architecture, Framing, Hardware, InputError, Shape, Tokenizer, setting
from yoto_transformers.source import ModelFiles, locate

if TYPE_CHECKING:
    import torch

    from yoto_transformers.conventions import Conventions
    from yoto_transformers.network import CausalLM

_AUTO = -1
_RANK = 16
# Full training holds seven float32 copies: the weights, their average, their best, two moments and two gradients.
# The rest is room for activations, and on a CPU for all else that runs on the machine.
_BYTES_A_WEIGHT_ON_GPU, _BYTES_A_WEIGHT_ON_CPU = 40, 80
# AdamW's learning rate falls with the width: about 2e-4 for GPT-2, and 4e-5 for a model of 7B.
_RATE_TIMES_WIDTH = 0.15
_LORA_RATE_FACTOR = 5
# At the full learning rate, five steps on sums left a chat model of 135M unable to answer anything else.
_CHAT_RATE_FACTOR = 0.1
_ROW_STARTS = ("first", "last", "mean", "average")


class _Outline(NamedTuple):
    width: int
    # Embeddings included.
    weights: int
    has_stacked_experts: bool
    is_tied: bool


@lru_cache(maxsize=4)
def _outline(source: ModelFiles, pretrained: bool) -> _Outline:
    import torch

    from yoto_transformers.loading import load_model, quietly

    with quietly(), torch.random.fork_rng([]), torch.device("meta"):
        model = load_model(source, torch.float32, pretrained=pretrained, whole=True)
    stacked = any("experts" in name and weight.ndim == 3 for name, weight in model.named_parameters())
    embedding, head = model.get_input_embeddings().weight, getattr(model.get_output_embeddings(), "weight", None)
    return _Outline(embedding.shape[1], model.num_parameters(), stacked, embedding is head)


@frozen
class Transformers(Architecture):
    name: str
    pretrained: bool = setting(True, "start from the model's weights; false takes its architecture alone")
    lora: int = setting(_AUTO, "LoRA's rank; 0 trains every weight; -1 is 0 if that fits, else 16", at_least=_AUTO)
    frozen_dtype: str = setting(
        "auto", "the weights' type under LoRA; auto is float32 if it fits", choices=["auto", "float32", "bfloat16"]
    )
    prompts: str = setting(
        "auto",
        "chat is through the model's chat template; auto is chat if it has one",
        choices=["auto", "chat", "plain"],
    )
    answers_after: str = setting(
        "auto",
        "what a chat's answer follows; auto is finished_turn if the template's generation prompt differs from that",
        choices=["auto", "finished_turn", "generation_prompt"],
    )
    input_rows: str = setting(
        "first",
        "which of its pieces counts most in a new token's embedding; average takes the whole vocabulary's mean",
        choices=_ROW_STARTS,
    )
    output_rows: str = setting(
        "auto", "the same for the output head; auto is first, unless it is tied", choices=["auto", *_ROW_STARTS]
    )
    old_rows: str = setting(
        "auto",
        "whether a corpus trains the old tokens' embeddings; auto is frozen under LoRA",
        choices=["auto", "trained", "frozen"],
    )
    revision: str = setting("", "a branch, tag or commit on the hub; a job stores the commit, or a folder's hash")
    folder: str = setting("", "where a local model is; a job stores it")
    tokenizer: str = setting("", "the candidate that revision and folder pin too; a job stores it")

    exporter = "fine-tuned"
    takes_shape = False
    local_settings = ("folder", "tokenizer")

    def __attrs_post_init__(self) -> None:
        if not self.name:
            raise InputError("hf: needs a name or a path after it, such as hf:distilbert/distilgpt2")
        if self.lora > 0 and not self.pretrained:
            raise ValueError("lora needs weights to adapt, and backbone.pretrained is false")
        if self.old_rows == "frozen" and not self.pretrained:
            raise ValueError("old_rows can be frozen only in a model's own weights, and backbone.pretrained is false")
        if self.prompts == "chat" and not self.pretrained:
            raise ValueError("prompts can be chat only for a model's own weights, and backbone.pretrained is false")

    def source(self) -> ModelFiles:
        return locate(self.name, self.revision, self.folder, self.pretrained)

    @property
    def _is_before_format_3(self) -> bool:
        """Since then a job resolves `prompts`. Before, a model had a tag, the data's tokens, and no frozen parts."""
        return self.prompts == "auto"

    def _conventions(self) -> "Conventions | None":
        from yoto_transformers.conventions import conventions_of

        if self._is_before_format_3 or not self.pretrained:
            return None
        # Jobs of format 3 left `answers_after` at auto, and took the generation prompt.
        finishes_turn = self.answers_after == "finished_turn"
        return conventions_of(self.source(), chats=self.prompts == "chat", finishes_turn=finishes_turn)

    def load_tokenizer(self) -> Any:
        """The model's own, as transformers loads it. The candidate `hf:NAME` is made of it."""
        from yoto_transformers.conventions import original_tokenizer

        return original_tokenizer(self.source())

    def fetch(self) -> None:
        if self.pretrained:
            self.source().fetch_weights()

    def resolved(self, hardware: Hardware) -> Self:
        source = self.source()
        outline = _outline(source, self.pretrained)
        if outline.is_tied and self.output_rows not in ("auto", self.input_rows):
            raise InputError(
                f"{self.name} has one table for its input and output, so backbone.output_rows cannot differ from "
                "backbone.input_rows. Set only that"
            )
        weights = outline.weights
        if source.is_local and self.pretrained:
            source.fetch_weights()
        fits = weights * (_BYTES_A_WEIGHT_ON_GPU if hardware.on_card else _BYTES_A_WEIGHT_ON_CPU) <= hardware.memory
        lora = self.lora
        if lora == _AUTO:
            lora = 0 if fits or not self.pretrained else _RANK
        dtype = self.frozen_dtype
        if dtype == "auto":
            dtype = "float32" if 4 * weights <= hardware.memory / 3 else "bfloat16"
        folder = str(source.folder) if source.is_local else ""
        pinned = evolve(self, revision=source.revision, folder=folder, tokenizer=f"hf:{self.name}")
        old_rows = self.old_rows
        if old_rows == "auto":
            old_rows = "frozen" if lora > 0 else "trained"
        return evolve(pinned, lora=lora, frozen_dtype=dtype, old_rows=old_rows)._with_prompts_resolved()

    def _with_prompts_resolved(self) -> Self:
        from yoto_transformers.conventions import conventions_of

        prompts, answers_after = self.prompts, self.answers_after
        if prompts == "auto":
            prompts = "chat" if self.pretrained and self.load_tokenizer().chat_template else "plain"
        if prompts == "chat" and answers_after == "auto":
            conventions = conventions_of(self.source(), chats=True, finishes_turn=False)
            answers_after = "generation_prompt" if conventions.prompts_as_it_finishes() else "finished_turn"
        return evolve(self, prompts=prompts, answers_after=answers_after)

    def defaults(self, hardware: Hardware) -> Mapping[str, Any]:
        width = _outline(self.source(), self.pretrained).width
        if not self.pretrained:
            return {"train": {"rate": _rounded(min(0.02, 1 / width)), "muon_rate": _rounded(min(0.02, 2 / width))}}
        rate = _RATE_TIMES_WIDTH / width * (_LORA_RATE_FACTOR if self.lora else 1)
        if self.prompts == "chat":
            rate *= _CHAT_RATE_FACTOR
        steps, rows = (2_000, 64) if hardware.on_card else (600, 32)
        length = {"steps": steps, "alone_steps": steps // 2}
        optimizer = {"optimizer": "adamw", "rate": _rounded(rate), "weight_decay": 0.0, "warmup": 0.05}
        return {
            "tokenizers": ["1digit", "1digit-reverse", "2digit", "3digit", "3digit-reverse", "xval"],
            "train": optimizer | length | {"batch_size": rows},
            "eval": {"times": 5, "batch_size": 250},
            # One takes as long as several steps, so it is written only when `checkpoint.minutes` are up.
            "checkpoint": {"times": 0},
            "for_task": {
                # A CPU's few steps of fine-tuning cannot teach the preset's long sums.
                "addition": {} if hardware.on_card else {"addition": {"max_digits": 4}},
                "text": {
                    "tokenizers": ["extend:auto", "swap:auto"],
                    "model": {"shared_tokens": True},
                    "train": {"batch_size": rows // 4},
                    "eval": {"batch_size": rows // 4},
                },
            },
        }

    def own_tokenizer(self) -> str:
        return f"hf:{self.name}" if self.pretrained else ""

    def framing(self, name: str, tokenizer: Tokenizer, has_answers: bool) -> Framing | None:
        from yoto_transformers.framing import ModelFraming
        from yoto_transformers.tables import models_tokenizer

        original = f"hf:{self.name}"
        if not (f"{name}+".startswith(f"{original}+") and (conventions := self._conventions())):
            return None
        framing = ModelFraming(conventions, tokenizer, is_own=name == original, has_answers=has_answers)
        if self.old_rows == "frozen" and not has_answers:
            framing.fixed_tokens = models_tokenizer(self.source()).id_of
        return framing

    def notes(self) -> list[str]:
        if self.lora > 0 and _outline(self.source(), self.pretrained).has_stacked_experts:
            return [
                "LoRA trains the embeddings, attention and the other linear layers. The routed experts stay frozen."
            ]
        return []

    def _loaded(self, device: "torch.device | None" = None) -> "CausalLM":
        """With no adapters yet. It is probed on `device`."""
        source = self.source()
        import torch

        from yoto_transformers.loading import load_model, quietly
        from yoto_transformers.probing import probed

        dtype = torch.bfloat16 if self.lora > 0 and self.frozen_dtype == "bfloat16" else torch.float32
        with quietly():
            model = load_model(source, dtype, pretrained=self.pretrained, whole=not self._is_before_format_3)
            conventions = self._conventions()
            end_id = conventions.end if conventions else None
            backbone = probed(model.to(device) if device else model, source, self.pretrained, end_id)
        if not self._is_before_format_3:
            backbone.freeze_other_parts()
        return backbone

    def _adapted(self, backbone: "CausalLM") -> "CausalLM":
        from yoto_transformers.loading import quietly
        from yoto_transformers.lora import add_adapters

        if self.lora > 0:
            with quietly():
                add_adapters(backbone.model, self.lora, "" if self._is_before_format_3 else backbone.text_path)
        backbone.freezes_unneeded_rows = self.lora > 0 or self.old_rows == "frozen"
        backbone.input_rows = self.input_rows
        if self.output_rows != "auto":
            backbone.output_rows = self.output_rows
        return backbone

    def build(self, shape: Shape) -> "CausalLM":
        return self._adapted(self._loaded())

    def build_for_trial(self, shape: Shape, device: "torch.device", kept: dict[Any, Any]) -> "CausalLM":
        """Under LoRA the trials share the weights on the device. Otherwise each copies them from the host."""
        import torch

        if not self.pretrained:
            return self.build(shape)
        if (self, device) not in kept:
            # A trial's random numbers must not depend on whether it is its worker's first.
            with torch.random.fork_rng([]):
                original = self._loaded(device)
            for table in original.tables.tensors:
                table.data = table.data.cpu()
            kept[self, device] = original if self.lora > 0 else original.cpu()
        return self._adapted(kept[self, device].copy(shares_weights=self.lora > 0))


def _rounded(rate: float) -> float:
    return float(f"{rate:.1g}")
