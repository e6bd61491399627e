"""How much text each candidate could train on for the same FLOPs in the target model."""

from collections.abc import Mapping, Sequence
from statistics import fmean

from yoto_core.config.target import block_parameters, target_shape
from yoto_core.data.dataset import sample
from yoto_core.data.intrinsic import target_cost
from yoto_core.data.study import Study
from yoto_core.model.costs import SAMPLED_ROWS, Cost

# Hoffmann et al. (2022).
_TOKENS_A_PARAMETER = 20
# One whose serving alone would use up the FLOPs still gets this much of the usual text, and so comes last.
_LEAST_SHARE = 0.02


def text_at_target(study: Study, costs: Mapping[str, Cost], field: Sequence[str]) -> dict[str, float]:
    """As shares of the mean over `field`. What a candidate saves in serving, it may spend on training."""
    config = study.config
    row_bytes = fmean(len(example.answer.encode()) for example in sample(study.dataset.train, SAMPLED_ROWS))
    bytes_per_token = {name: row_bytes / cost.tokens_per_example for name, cost in costs.items()}
    per_byte = {name: target_cost(config, cost.vocabulary, bytes_per_token[name]) for name, cost in costs.items()}

    tokens = _TOKENS_A_PARAMETER * block_parameters(target_shape(config.target))
    trained = config.target_training_bytes or tokens * fmean(bytes_per_token[name] for name in field)
    serving = {name: own.inference_flops_per_byte * config.target_serving_bytes for name, own in per_byte.items()}
    flops = fmean(per_byte[name].training_flops_per_byte * trained + serving[name] for name in field)
    text = {
        name: max((flops - serving[name]) / own.training_flops_per_byte, _LEAST_SHARE * trained)
        for name, own in per_byte.items()
    }
    average = fmean(text[name] for name in field)
    return {name: own / average for name, own in text.items()}
