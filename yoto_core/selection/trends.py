"""What becomes of a gap between two candidates as the model grows."""

import math
from collections.abc import Sequence

import numpy as np

from yoto_core.result import Gap, Trend

_Z = 1.96


def _spread(gap: Gap) -> float:
    return max((gap.high - gap.low) / (2 * _Z), 1e-9)


def within(gap: Gap, limit: float) -> Gap:
    """`limit` is the largest gap that the metric allows, either way."""
    lead, low, high = np.clip([gap.lead, gap.low, gap.high], -limit, limit).tolist()
    return Gap(gap.model, gap.parameters, lead, low, high)


def forecast(gaps: Sequence[Gap], model: str, parameters: int, limit: float = math.inf) -> Gap:
    """By a weighted line through the gaps against the logarithm of the parameters.

    The interval holds the doubt of each gap, their scatter about the line, and that past the largest size the trend
    may as well stop as double. `limit` is the largest gap that the metric allows.
    """
    sizes = np.log([gap.parameters / parameters for gap in gaps])
    leads, spreads = np.array([(gap.lead, _spread(gap)) for gap in gaps]).T
    # Errors can be huge, and a size at which both are perfect must not be the only one that counts.
    scale = float(max(np.abs(leads).max(), spreads.max()))
    leads, spreads = leads / scale, spreads / scale
    spreads = spreads.clip(min=0.1 * spreads.max())
    (slope, lead), covariance = np.polyfit(sizes, leads, 1, w=1 / spreads, cov="unscaled")
    scatter = (((leads - slope * sizes - lead) / spreads) ** 2).sum() / max(1, len(gaps) - 2)
    half = math.hypot(_Z * math.sqrt(covariance[1, 1] * max(1.0, scatter)), slope * min(0.0, sizes.max()))
    return within(Gap(model, parameters, scale * lead, scale * (lead - half), scale * (lead + half)), limit)


def trend(leader: str, rival: str, gaps: Sequence[Gap], ahead: Gap | None) -> Trend:
    """`gaps` are the leads of `leader`, which is first at the smallest size."""
    first, last = gaps[0], gaps[-1]
    if last.high < 0:
        return Trend(leader, rival, list(gaps), "crosses", ahead)
    if first.lead - last.lead > _Z * math.hypot(_spread(first), _spread(last)):
        return Trend(leader, rival, list(gaps), "shrinks", ahead)
    return Trend(leader, rival, list(gaps), "holds" if last.low > 0 and len(gaps) > 1 else "unclear", ahead)
