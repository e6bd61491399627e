"""No pruning."""

from collections.abc import Mapping

from yoto_core import Scheduler, Standings


class KeepAll(Scheduler):
    def prune(self, standings: Standings) -> Mapping[int, str]:
        return {}
