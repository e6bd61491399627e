"""Every setting of the core. The defaults here suit the `cpu` preset; presets are in presets/."""

import re
from typing import Any, Literal, NamedTuple

import attrs
from attrs import Factory, frozen

from yoto_core.config.target import SIZES, target_shape
from yoto_core.interfaces.architecture import Shape
from yoto_core.plugins.settings import setting

LARGEST_SEED = 2**32 - 1
# As `finals`, this leaves the limit to the budget.
MOST_FINALS = 1000
MOST_STEPS = 10**9

Unit = Literal["seconds", "flops", "models"]

_SECONDS = {"s": 1, "sec": 1, "second": 1, "min": 60, "minute": 60, "h": 3600, "hr": 3600, "hour": 3600}
_SECONDS |= {"d": 86_400, "day": 86_400}
_FLOPS = {f"{prefix}flop": 1000**power for power, prefix in enumerate(["", *"kmgtpez"])}
_UNITS: dict[Unit, dict[str, int]] = {"seconds": _SECONDS, "flops": _FLOPS, "models": {"model": 1}}
_BUDGET = re.compile(r"(\d+\.?\d*(?:e\+?\d{1,2})?|\.\d+) *([a-z]+?)s?")


class Limit(NamedTuple):
    amount: float
    unit: Unit


def parse_budget(text: str) -> Limit:
    """Such as `20min`, `5PFLOP` or `10models`. Raises ValueError, as the checks of settings do."""
    if match := _BUDGET.fullmatch(text.strip().lower()):
        for unit, sizes in _UNITS.items():
            if match[2] in sizes and float(match[1]) > 0:
                return Limit(float(match[1]) * sizes[match[2]], unit)
    raise ValueError(
        f"budget must be a time, FLOPs or models above 0, as in 20min, 2h, 5PFLOP or 10models, not {text!r}"
    )


@frozen
class ModelSettings:
    backbone: str = setting("", "a backbone plugin; empty is the built-in Llama")
    size: str = setting("tiny", "the size of the model", choices=list(SIZES))
    layers: int = setting(0, "transformer blocks; 0 takes the size's", at_least=0)
    width: int = setting(0, "embedding width; 0 takes the size's", at_least=0)
    heads: int = setting(0, "query heads; 0 takes the size's", at_least=0)
    kv_heads: int = setting(0, "key and value heads; 0 takes the size's, or `heads` if set", at_least=0)
    hidden: int = setting(0, "feed-forward width; 0 keeps the size's ratio to `width`", at_least=0)
    positions: str = setting("rotary", "how position ids enter", choices=["rotary", "learned", "none"])
    shared_tokens: bool = setting(True, "in the screen, tokens that are spelled alike share an embedding")

    @property
    def shape(self) -> Shape:
        named = SIZES[self.size]
        width = self.width or named.width
        return Shape(
            self.layers or named.layers,
            width,
            self.heads or named.heads,
            self.kv_heads or self.heads or named.kv_heads,
            self.hidden or named.hidden * width // named.width,
            self.positions,
        )

    def __attrs_post_init__(self) -> None:
        shape = self.shape
        if shape.width % (2 * shape.heads):
            raise ValueError(f"width must be a multiple of {2 * shape.heads} (twice the heads), not {shape.width}")
        if shape.heads % shape.kv_heads:
            raise ValueError(f"kv_heads must divide the {shape.heads} heads, and {shape.kv_heads} does not")


@frozen
class TrainSettings:
    steps: int = setting(1800, "length of a full screen", at_least=1, at_most=MOST_STEPS)
    alone_steps: int = setting(1000, "length of each model that is trained alone", at_least=1, at_most=MOST_STEPS)
    length_follows_size: bool = setting(False, "lengths that you do not set grow with the model's parameters")
    batch_size: int = setting(128, "rows in a step", at_least=1)
    optimizer: str = setting("muon", "the blocks' optimizer; the rest use AdamW", choices=["muon", "adamw"])
    rate: float = setting(0.02, "AdamW's peak learning rate", above=0)
    muon_rate: float = setting(0.02, "Muon's peak learning rate", above=0)
    beta2: float = setting(0.99, "AdamW's second moment", at_least=0, at_most=0.99999)
    weight_decay: float = setting(0.05, "decoupled decay of the blocks' matrices", at_least=0)
    warmup: float = setting(0.02, "share of the run before the cosine decay", at_least=0, at_most=1)
    embedding_warmup: float = setting(
        0.0, "share of the run in which only embeddings and output rows train", at_least=0, at_most=1
    )
    clip: float = setting(1.0, "largest gradient norm", above=0)
    precision: str = setting(
        "auto", "auto is bf16 where the device has it and gains by it", choices=["auto", "fp32", "bf16"]
    )
    compile: bool = setting(False, "compile the blocks with torch.compile; on a CPU that needs a C++ compiler")
    cuda_graph: bool = setting(False, "on a GPU, replay each step as one CUDA graph")
    micro_batch: int = setting(0, "rows that a process trains at once, adding up gradients; 0 is all", at_least=0)
    equal: str = setting(
        "rows", "what candidates get equal amounts of; target is FLOPs at `target`", choices=["rows", "flops", "target"]
    )
    sync_every: int = setting(
        0, "steps between readings of the loss; 0 is 10, or 1 for a large model on a CPU", at_least=0, at_most=1000
    )


@frozen
class EvalSettings:
    times: int = setting(10, "evaluations in a run, evenly spaced", at_least=1, at_most=100_000)
    batch_size: int = setting(1000, "problems evaluated at once", at_least=1)
    early_size: int = setting(250, "most problems in an evaluation before the last; 0 is all", at_least=0)
    keep_best: bool = setting(True, "a finalist that overfits goes back to its best evaluation")
    average: float = setting(
        0.02, "share of the run over which weights are averaged for scores before the end", at_least=0, at_most=1
    )
    min_progress: float = setting(
        0.1, "share of the way from the naive score to a perfect one that counts as learning", at_least=0, at_most=1
    )


@frozen
class VerdictSettings:
    margin: float = setting(
        0.0, "a gap too small to matter; 0 is 0.02 for a rate, else a hundredth of the winner's error", at_least=0
    )
    confidence: float = setting(0.975, "the chance of being best that makes a lead", at_least=0.5, at_most=0.999)
    keep_weight: float = setting(1.0, "the percent by which each 1% lost on the keep text worsens a score", at_least=0)


@frozen
class CheckpointSettings:
    times: int = setting(10, "least number of checkpoints in a run", at_least=0, at_most=100_000)
    minutes: float = setting(10.0, "longest time between checkpoints", above=0)


@frozen
class Config:
    preset: str = setting("", "the preset that filled in the rest")
    task: str = setting("", "the task plugin")
    tokenizers: list[str] = setting(Factory(list), "the candidates: names or globs")
    selector: str = setting("", "the selector plugin")
    scheduler: str = setting("", "the scheduler plugin")
    searcher: str = setting("", "the searcher plugin, which chooses the models that are trained alone")
    executor: str = setting("", "the executor plugin, which says where trials run")
    prober: str = setting("", "the prober plugin, which reads and scores the files of --probe")
    observers: list[str] = setting(Factory(list), "observer plugins")
    metric: str = setting("", "the metric to rank on; empty takes the task's")
    baseline: str = setting("", "the tokenizer in use now: never pruned, always a finalist")
    screen: str = setting(
        "auto",
        "auto is quick, unless you set `train.steps`, a selector, a scheduler or `finals=0`",
        choices=["auto", "quick", "full"],
    )
    finals: int = setting(MOST_FINALS, "most models to start alone after the screen", at_least=0, at_most=MOST_FINALS)
    budget: str = setting(
        "", "the most to spend, such as 20min, 2h, 5PFLOP or 10models; the default grows slowly with the field"
    )
    round_size: int = setting(
        2,
        "models that the search trains at once; a result depends on it, and never on the cores",
        at_least=1,
        at_most=1024,
    )
    target: str = setting("", "the model that you will train, which a verdict on text is about: 1B, or LAYERSxWIDTH")
    target_context: int = setting(4096, "tokens in the target's context", at_least=1)
    target_training_bytes: float = setting(0.0, "text that it will train on; 0 is 20 tokens a parameter", at_least=0)
    target_serving_bytes: float = setting(0.0, "text that it will read and write once it is trained", at_least=0)
    seed: int = setting(0, "first training seed", at_least=0, at_most=LARGEST_SEED)
    seeds: int = setting(1, "training seeds, counting up from `seed`", at_least=1, at_most=1000)
    data_seed: int = setting(0, "seed of the problems and their split", at_least=0, at_most=LARGEST_SEED)
    device: str = setting("auto", "cpu, cuda, cuda:N, or auto")
    threads: int = setting(0, "CPU threads a model; 0 is 1 if tiny or on a GPU, else all", at_least=0, at_most=1024)
    model: ModelSettings = Factory(ModelSettings)
    train: TrainSettings = Factory(TrainSettings)
    eval: EvalSettings = Factory(EvalSettings)
    verdict: VerdictSettings = Factory(VerdictSettings)
    checkpoint: CheckpointSettings = Factory(CheckpointSettings)
    # Each plugin's settings, under its name. In TOML these tables stand beside the core's.
    plugins: dict[str, dict[str, Any]] = Factory(dict)
    # What the user set, by dotted key. It is no setting: a job keeps it in its manifest. None if it is not known.
    overrides: dict[str, Any] | None = attrs.field(default=None, eq=False)

    def __attrs_post_init__(self) -> None:
        if self.target:
            target_shape(self.target)
        elif self.train.equal == "target" or self.target_training_bytes or self.target_serving_bytes:
            raise ValueError("target must be set too: it is the model whose FLOPs are counted")
        if self.budget:
            parse_budget(self.budget)

    @property
    def seed_list(self) -> list[int]:
        return list(range(self.seed, self.seed + self.seeds))

    @property
    def has_quick_screen(self) -> bool:
        """With no finals the screen is the answer, so it is a full one."""
        return self.screen == "quick" and self.finals > 0

    def is_set(self, key: str) -> bool:
        """Whether the user set `key`, such as "finals" or "train.steps", for this job or one that it comes from."""
        return key in (self.overrides or {})

    def to_dict(self) -> dict[str, Any]:
        tables = attrs.asdict(self)
        del tables["overrides"]
        return {**tables.pop("plugins"), **tables}


SECTIONS = {
    "model": ModelSettings,
    "train": TrainSettings,
    "eval": EvalSettings,
    "verdict": VerdictSettings,
    "checkpoint": CheckpointSettings,
}
