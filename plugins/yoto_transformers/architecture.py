"""The backbone `hf:NAME`: its settings, and the defaults that suit it."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Self

from attrs import evolve, frozen

from yoto_core import Architecture, Hardware, InputError, Shape, setting
from yoto_transformers.source import ModelFiles, locate

if TYPE_CHECKING:
    from yoto_transformers.network import CausalLM

_AUTO = -1
_RANK = 16
# Full training holds seven float32 copies: the weights, their average, their best, two moments and two gradients.
# The rest is room for activations, and on a CPU for all else that runs on the machine.
_BYTES_A_WEIGHT_ON_GPU, _BYTES_A_WEIGHT_ON_CPU = 40, 80
# AdamW's learning rate falls with the width: about 2e-4 for GPT-2, and 4e-5 for a model of 7B.
_RATE_TIMES_WIDTH = 0.15
_LORA_RATE_FACTOR = 5


@frozen
class Transformers(Architecture):
    name: str
    pretrained: bool = setting(True, "start from the model's weights; false takes its architecture alone")
    lora: int = setting(_AUTO, "LoRA's rank; 0 trains every weight; -1 is 0 if that fits, else 16", at_least=_AUTO)
    frozen_dtype: str = setting(
        "auto", "of the weights under LoRA; auto is float32 if that fits", choices=["auto", "float32", "bfloat16"]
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

    def source(self) -> ModelFiles:
        return locate(self.name, self.revision, self.folder, self.pretrained)

    def _outline(self) -> tuple[int, int]:
        """The width, and the count of weights."""
        source = self.source()
        import torch

        from yoto_transformers.loading import load_model, quietly

        with quietly(), torch.random.fork_rng([]), torch.device("meta"):
            model = load_model(source, self.pretrained, torch.float32)
        return model.get_input_embeddings().weight.shape[1], model.num_parameters(exclude_embeddings=True)

    def resolved(self, hardware: Hardware) -> Self:
        source, (_, weights) = self.source(), self._outline()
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
        return evolve(pinned, lora=lora, frozen_dtype=dtype)

    def defaults(self, hardware: Hardware) -> Mapping[str, Any]:
        width, _ = self._outline()
        if not self.pretrained:
            return {"train": {"rate": _rounded(min(0.02, 1 / width)), "muon_rate": _rounded(min(0.02, 2 / width))}}
        rate = _RATE_TIMES_WIDTH / width * (_LORA_RATE_FACTOR if self.lora else 1)
        steps, rows = (2_000, 64) if hardware.on_card else (600, 32)
        length = {"steps": steps, "alone_steps": steps // 2}
        optimizer = {"optimizer": "adamw", "rate": _rounded(rate), "weight_decay": 0.0, "warmup": 0.05}
        return {
            "tokenizers": ["1digit", "1digit-reverse", "2digit", "3digit", "3digit-reverse", "xval"],
            "train": optimizer | length | {"batch_size": rows},
            "eval": {"times": 5, "batch_size": 250},
            "checkpoint": {"times": 5},
            "for_task": {
                "text": {
                    "tokenizers": ["1digit", "3digit"],
                    "train": {"batch_size": rows // 4},
                    "eval": {"batch_size": rows // 4},
                }
            },
        }

    def own_tokenizer(self) -> str:
        return f"hf:{self.name}" if self.pretrained else ""

    def build(self, shape: Shape) -> "CausalLM":
        source = self.source()
        import torch

        from yoto_transformers.loading import load_model, quietly
        from yoto_transformers.lora import add_adapters
        from yoto_transformers.probing import probed

        dtype = torch.bfloat16 if self.lora > 0 and self.frozen_dtype == "bfloat16" else torch.float32
        with quietly():
            backbone = probed(load_model(source, self.pretrained, dtype), source, self.pretrained)
            if self.lora > 0:
                add_adapters(backbone.model, self.lora)
        return backbone


def _rounded(rate: float) -> float:
    return float(f"{rate:.1g}")
