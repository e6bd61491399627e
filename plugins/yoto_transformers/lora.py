"""LoRA (Hu et al. 2021), through peft."""

from typing import Any

from torch import nn
from transformers.pytorch_utils import Conv1D

MATRIX_LAYERS = (nn.Linear, Conv1D)
# A state-space layer reads the weights of these without calling them, which would pass an adapter by.
_READ_DIRECTLY = ("out_proj", "dt_proj")


def add_adapters(model: Any, rank: int, within: str) -> None:
    """On every linear layer of the submodule `within` but the output head. All else is frozen."""
    import peft

    targets = {
        f"{path}.{name}".lstrip("."): layer
        for path, parent in model.get_submodule(within).named_modules(prefix=within)
        for name, layer in parent.named_children()
        if isinstance(layer, MATRIX_LAYERS)
        and layer is not model.get_output_embeddings()
        and not (hasattr(parent, "A_log") and name in _READ_DIRECTLY)
        # Some routers are linear layers by their class, but give more than a product.
        and "Router" not in type(layer).__name__
    }
    transposed = any(isinstance(layer, Conv1D) for layer in targets.values())
    config = peft.LoraConfig(r=rank, lora_alpha=2 * rank, target_modules=list(targets), fan_in_fan_out=transposed)
    peft.inject_adapter_in_model(config, model)
    for parameter in model.parameters():
        if parameter.requires_grad:
            parameter.data = parameter.data.float()


def merge_adapters(model: Any) -> None:
    """Leaves a model of the original class, with no trace of peft."""
    if not hasattr(model, "peft_config"):
        return
    from peft.tuners.lora import LoraLayer

    for name, layer in list(model.named_modules()):
        if isinstance(layer, LoraLayer):
            layer.merge()
            model.set_submodule(name, layer.get_base_layer())
    del model.peft_config
