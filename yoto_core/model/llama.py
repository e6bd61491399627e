"""The built-in backbone: Llama's blocks (Touvron et al. 2023), with RMSNorm, grouped queries and SwiGLU."""

from collections.abc import Callable
from functools import cache, partial

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from yoto_core.interfaces.architecture import Shape
from yoto_core.interfaces.backbone import EMBEDDING_SCALE, Backbone, Decoder, Exported, FlopRates, Layout
from yoto_core.model.attention import KVCache, attention, attention_bias, attention_kernels, product_dtype

NORM_EPSILON = 1e-12
ROPE_BASE = 10_000.0
LEARNED_POSITIONS = 2048

# Mixes queries, keys and values of [sequences, slots, heads, head_width], and gives [tokens, width].
Attend = Callable[[Tensor, Tensor, Tensor], Tensor]


class Linear(nn.Module):
    def __init__(self, inputs: int, outputs: int, gain: float = 1.0) -> None:
        super().__init__()
        weight = torch.empty(outputs, inputs)
        # An outline needs no values, and arithmetic on the meta device would import all of torch's compiler.
        if not weight.is_meta:
            weight.normal_().mul_(gain * inputs**-0.5)
        self.weight = nn.Parameter(weight)

    def forward(self, x: Tensor) -> Tensor:
        return F.linear(x, self.weight)


class RMSNorm(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(width))

    def forward(self, x: Tensor) -> Tensor:
        return F.rms_norm(x, self.weight.shape, self.weight, NORM_EPSILON)


def apply_rotary(heads: Tensor, rotation: Tensor | None) -> Tensor:
    """RoPE (Su et al. 2021) on neighbouring dimensions. `rotation` holds cosines and sines in its last one."""
    if rotation is None:
        return heads
    pairs = heads.float().unflatten(-1, (-1, 2))
    if torch.compiler.is_compiling():
        # The compiler fuses real arithmetic only; without it, one complex product is the faster.
        (x, y), (cos, sin) = pairs.unbind(-1), rotation.unbind(-1)
        pairs = torch.stack([x * cos - y * sin, x * sin + y * cos], -1)
    else:
        pairs = torch.view_as_real(torch.view_as_complex(pairs) * torch.view_as_complex(rotation))
    return pairs.flatten(-2).to(heads.dtype)


class CausalSelfAttention(nn.Module):
    def __init__(self, shape: Shape, output_gain: float) -> None:
        super().__init__()
        self.shape = shape
        self.q_proj = Linear(shape.width, shape.width)
        self.k_proj = Linear(shape.width, shape.kv_width)
        self.v_proj = Linear(shape.width, shape.kv_width)
        self.o_proj = Linear(shape.width, shape.width, output_gain)

    def project(self, x: Tensor, rotation: Tensor | None) -> tuple[Tensor, Tensor, Tensor]:
        shape = self.shape
        # One product for all three. The weights stay apart, since Muon treats each as a matrix of its own.
        fused = F.linear(x, torch.cat([self.q_proj.weight, self.k_proj.weight, self.v_proj.weight]))
        rotated, value = fused.unflatten(-1, (-1, shape.head_width)).split(
            [shape.heads + shape.kv_heads, shape.kv_heads], -2
        )
        query, key = apply_rotary(rotated, rotation).split([shape.heads, shape.kv_heads], -2)
        return query, key, value


class MLP(nn.Module):
    def __init__(self, shape: Shape, output_gain: float) -> None:
        super().__init__()
        self.gate_proj = Linear(shape.width, shape.hidden)
        self.up_proj = Linear(shape.width, shape.hidden)
        self.down_proj = Linear(shape.hidden, shape.width, output_gain)

    def forward(self, x: Tensor) -> Tensor:
        x = x.to(product_dtype(x))
        return self.down_proj(F.silu(self.gate_proj(x)) * self.up_proj(x))


class Block(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        output_gain = (2 * shape.layers) ** -0.5
        self.input_layernorm = RMSNorm(shape.width)
        self.self_attn = CausalSelfAttention(shape, output_gain)
        self.post_attention_layernorm = RMSNorm(shape.width)
        self.mlp = MLP(shape, output_gain)

    def forward(self, x: Tensor, rotation: Tensor | None, attend: Attend, wanted: Tensor | None = None) -> Tensor:
        """With `wanted`, all that follows attention runs on those slots only."""
        mixed = attend(*self.self_attn.project(self.input_layernorm(x), rotation)).flatten(-2)
        if wanted is not None:
            x, mixed = (tensor.flatten(0, -2).index_select(0, wanted) for tensor in (x, mixed))
        x = x + self.self_attn.o_proj(mixed)
        return x + self.mlp(self.post_attention_layernorm(x))


def _run_block(block: nn.Module, x: Tensor, rotation: Tensor | None, bias: Tensor, wanted: Tensor | None) -> Tensor:
    return block(x, rotation, partial(attention, bias=bias), wanted)


@cache
def _compiled_block() -> Callable[..., Tensor]:
    return torch.compile(_run_block)


class Llama(Backbone):
    packs_rows = capturable = True
    frequencies: Tensor

    def __init__(self, shape: Shape) -> None:
        super().__init__(shape.width)
        self.shape = shape
        self.layers = nn.ModuleList(Block(shape) for _ in range(shape.layers))
        self.norm = RMSNorm(shape.width)
        frequencies = ROPE_BASE ** -(torch.arange(0, shape.head_width, 2, device="cpu") / shape.head_width)
        self.register_buffer("frequencies", frequencies, persistent=False)
        if shape.positions == "learned":
            self.position_limit = LEARNED_POSITIONS
            self.position_embedding = nn.Parameter(torch.randn(LEARNED_POSITIONS, shape.width) * EMBEDDING_SCALE)
        self.activations_per_token = (shape.layers - 1) * (8 * shape.width + 4 * shape.hidden) + 4 * shape.width
        self._compiled = False

    def encode_positions(self, x: Tensor, positions: Tensor) -> tuple[Tensor, Tensor | None]:
        """The input with learned positions added, and the rotation for rotary ones."""
        if self.shape.positions == "learned":
            # A model can write on past the longest row of the data.
            return x + F.embedding(positions.clamp(max=LEARNED_POSITIONS - 1), self.position_embedding), None
        if self.shape.positions == "none":
            return x, None
        angles = positions[..., None, None] * self.frequencies
        rotation = torch.stack([angles.cos(), angles.sin()], -1)
        # A CPU multiplies several times faster without broadcasting over so short a dimension.
        heads = self.shape.heads + self.shape.kv_heads if x.is_cpu else 1
        return x, rotation.expand(*positions.shape, heads, -1, -1).contiguous()

    def forward(self, x: Tensor, layout: Layout, wanted: Tensor | None = None) -> Tensor:
        x, rotation = self.encode_positions(x, layout.positions)
        bias = attention_bias(layout.mask())
        compiled = self._compiled and torch.is_grad_enabled()
        with attention_kernels():
            for block in self.layers:
                arguments = x, rotation, bias, wanted if block is self.layers[-1] else None
                for argument in arguments:
                    if compiled and argument is not None:
                        # Compiled once for any count of sequences or targets.
                        torch._dynamo.maybe_mark_dynamic(argument, 0)
                x = (_compiled_block() if compiled else _run_block)(block, *arguments)
        return self.norm(x)

    def states_at(self, x: Tensor, layout: Layout, slots: Tensor) -> Tensor:
        return self(x, layout, slots)

    def prefill(self, x: Tensor, layout: Layout, most_tokens: int) -> tuple[Tensor, Decoder]:
        decoder = _CachedDecoder(self, KVCache(layout.rows >= 0, most_tokens))
        return decoder.prefill(x, layout), decoder

    def hidden_matrices(self) -> list[Tensor]:
        return [parameter for parameter in self.layers.parameters() if parameter.ndim == 2]

    def flop_rates(self) -> FlopRates:
        shape = self.shape
        before, after = shape.width * (shape.width + 2 * shape.kv_width), shape.width * (shape.width + 3 * shape.hidden)
        per_token = 2 * (shape.layers * before + (shape.layers - 1) * after)
        return FlopRates(per_token, 4 * shape.layers * shape.width, 2 * after)

    def compile_blocks(self) -> None:
        self._compiled = True

    @property
    def is_exportable(self) -> bool:
        return self.shape.positions == "rotary"

    def export(self, embedding: Tensor, lm_head: Tensor) -> Exported | None:
        shape = self.shape
        if not self.is_exportable:
            return None
        weights = {"model.embed_tokens.weight": embedding, "lm_head.weight": lm_head}
        for name, tensor in self.state_dict().items():
            if name.endswith(("q_proj.weight", "k_proj.weight")):
                # transformers rotates each dimension with the one half a head away, not with its neighbour.
                tensor = tensor.unflatten(0, (-1, shape.head_width // 2, 2)).transpose(1, 2).flatten(0, 2)
            weights[f"model.{name}"] = tensor.contiguous()
        config = {
            "architectures": ["LlamaForCausalLM"],
            "model_type": "llama",
            "dtype": "float32",
            "vocab_size": len(embedding),
            "hidden_size": shape.width,
            "intermediate_size": shape.hidden,
            "num_hidden_layers": shape.layers,
            "num_attention_heads": shape.heads,
            "num_key_value_heads": shape.kv_heads,
            "max_position_embeddings": 32_768,
            "rms_norm_eps": NORM_EPSILON,
            "rope_theta": ROPE_BASE,
            "tie_word_embeddings": False,
        }
        return Exported(config, weights)


class _CachedDecoder(Decoder):
    def __init__(self, llama: Llama, cache: KVCache) -> None:
        self._llama, self._cache = llama, cache

    def _run(self, x: Tensor, positions: Tensor, attend: Callable[..., Tensor], wanted: Tensor | None) -> Tensor:
        llama = self._llama
        x, rotation = llama.encode_positions(x, positions)
        with attention_kernels():
            for layer, block in enumerate(llama.layers):
                x = block(x, rotation, partial(attend, layer), wanted if block is llama.layers[-1] else None)
        return llama.norm(x)

    def prefill(self, x: Tensor, layout: Layout) -> Tensor:
        """Only attention sees the padding."""
        at = self._cache.prompt_slots
        return self._run(x[at], layout.positions[at], self._cache.fill, self._cache.lengths.cumsum(0) - 1)

    def step(self, x: Tensor, positions: Tensor) -> Tensor:
        self._cache.advance()
        return self._run(x, positions, self._cache.extend, None)

    def keep(self, rows: Tensor) -> None:
        self._cache.keep(rows)
