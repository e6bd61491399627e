"""A job follows a rule, which looks at the finished trials and names the next ones. The simplest is a sweep."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from attrs import evolve

from yoto_core.present.result import Result
from yoto_core.results.entries import Entry
from yoto_core.results.findings import JobKind
from yoto_core.results.trials import Flops, Trial
from yoto_core.search.finalists import Finalists
from yoto_core.search.planner import Planner
from yoto_core.search.ranking import standing
from yoto_core.search.unjudged import learned_in, total_flops, unjudged
from yoto_core.store.outcome import TrialOutcome


class NextTrials(NamedTuple):
    """The trials to start now, and those that must end before the rule is asked again. The others train on."""

    started: Sequence[Trial] = ()
    awaited: Sequence[Trial] = ()


class Rule(ABC):
    """Resuming replays the rule, so it must depend on nothing but its study and the results that it is given.

    Example:
        class BestOnceMore(Sweep):
            def next_trials(self, outcomes):
                if len(outcomes) > len(self.first_trials()):
                    return NextTrials()
                again = self.planner.alone(self.result(outcomes).order[0], seed=99)
                return NextTrials(started=[again], awaited=[again])
    """

    kind: JobKind

    def __init__(self, planner: Planner) -> None:
        self.planner, self.study = planner, planner.study

    @abstractmethod
    def first_trials(self) -> list[Trial]:
        """These go into the folder's manifest."""

    def next_trials(self, outcomes: Sequence[TrialOutcome]) -> NextTrials:
        """The job is done once it awaits nothing.

        `outcomes` has the latest of each model, in the order in which they were first named.
        """
        return NextTrials()

    @property
    def widest_round(self) -> int:
        """The most trials that can train at once."""
        return len(self.first_trials())

    def share_spent(self, outcomes: Sequence[TrialOutcome]) -> float:
        """Of the job's budget, if it has one."""
        return 0.0

    def interim_result(self, outcomes: Sequence[TrialOutcome]) -> Result | None:
        """What to show before the next trials, if anything."""
        return None

    @abstractmethod
    def result(self, outcomes: Sequence[TrialOutcome]) -> Result: ...


class Sweep(Rule):
    """A model for each candidate and seed."""

    kind: JobKind = "sweep"

    def first_trials(self) -> list[Trial]:
        config = self.study.config
        return [
            self.planner.alone(name, seed, keeps_model=False) for seed in config.seed_list for name in config.tokenizers
        ]

    def result(self, outcomes: Sequence[TrialOutcome]) -> Result:
        config, finalists = self.study.config, Finalists(self.study, outcomes)
        wins: Counter[str] = Counter()
        for seed in config.seed_list:
            of_seed = [outcome for outcome in outcomes if outcome.trial.seed == seed]
            if any(learned_in(self.study, outcome) for outcome in of_seed):
                candidates = [candidate for outcome in of_seed for candidate in outcome.candidates.values()]
                wins[min(candidates, key=lambda candidate: standing(self.study.metric, candidate)).name] += 1
        result = unjudged(self.study, outcomes, finalists.entries, config.seed_list)
        result = finalists.judged(result, finalists.verdict())
        total, seeds = total_flops(outcomes), config.seeds
        return evolve(
            result,
            kind=self.kind,
            ranking=[evolve(_with_seed_interval(entry), wins=wins[entry.name]) for entry in result.ranking],
            steps=config.train.alone_steps,
            flops=Flops(total.training // seeds, total.evaluation // seeds, total.optimizer // seeds),
        )


def _with_seed_interval(entry: Entry) -> Entry:
    if entry.alone is None or len(entry.seed_scores) < 2:
        return entry
    return evolve(entry, low=entry.alone.low, high=entry.alone.high)
