"""Equal shares, alone or as a floor under another selector's."""

from yoto_core import Floats, Mask, Selector


class Uniform(Selector):
    def shares(self, active: Mask) -> Floats:
        return active / active.sum()


def with_floor(shares: Floats, active: Mask, floor: float) -> Floats:
    """Whoever gets more rows looks better, so part of the rows is spread evenly whatever the scores."""
    return floor * active / active.sum() + (1 - floor) * shares
