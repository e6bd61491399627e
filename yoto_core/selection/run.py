"""The rule of `yoto run`: a screen, then the models that its searcher asks for, within its budget."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from math import ceil, log
from typing import Any

import numpy as np
from attrs import evolve, frozen

from yoto_core.config.loading import plugin_or_default
from yoto_core.data.study import Study
from yoto_core.data.vocabulary import has_likelihood
from yoto_core.errors import RunFailed, explaining
from yoto_core.interfaces.searcher import Curve, Entrant, Observation, Request, Search
from yoto_core.outcome import TrialOutcome
from yoto_core.plugins.factory import create
from yoto_core.result import NATS, Entry, Forecast, JobKind, Result, Stage, Trial
from yoto_core.selection.recommendation import export_form
from yoto_core.selection.results import AloneResults, screen_result, total_flops, unjudged
from yoto_core.selection.rules import Rule
from yoto_core.selection.search import Field, next_round, rungs_for
from yoto_core.selection.verdict import Judgement
from yoto_core.statistics import Scores

# A run's finals have seeds of their own, so that a sweep or a verification is a check on them, and no repeat.
_FINALS_SEEDS = 1000
# A quick screen scores one problem for this many rows that it trains on, so that scoring is a tenth of its cost.
_ROWS_A_SCORED_PROBLEM = 3
_FEWEST_SCORED_PROBLEMS = 32
# With fewer candidates, the search starts nearly all of them anyway, and a quick screen tells it nothing more.
FEWEST_TO_SCREEN = 30
_LIKELY_AS_GOOD = 0.2


@frozen
class Allowance:
    """What a run is held to. Its manifest stores this, so that a budget in time is measured only once.

    Attributes:
        flops: for the whole job.
        screened: how many of the candidates were in the screen. `extend` adds the rest.
        insists: the search goes on even if its verdict is settled, as `extend` may ask.
        smaller_sizes: for a ladder to a target, the `model` settings of each size below the job's.
    """

    flops: int
    screen_steps: int
    screened: int
    insists: bool = False
    smaller_sizes: list[dict[str, Any]] | None = None


def default_models(candidates: int) -> float:
    """What the search may spend if the user gives no limit. It ends sooner once its verdict is settled."""
    return max(6.0, 2.5 * log(candidates))


class Run(Rule):
    """`inherited` are models that an earlier release began in this folder. They are finished first."""

    kind: JobKind = "run"

    def __init__(self, study: Study, allowance: Allowance, inherited: Sequence[Trial] = ()) -> None:
        super().__init__(study)
        self.allowance, self.inherited = allowance, inherited
        self.first_seed = _FINALS_SEEDS * (study.config.seed + 1)
        self._screen: tuple[Result, Field] | None = None

    @cached_property
    def rungs(self) -> list[float]:
        return rungs_for(self.study.config.eval.times)

    def final_flops(self, name: str) -> float:
        """Of taking a candidate through every rung."""
        return self.flops_alone(name)

    @property
    def reference_field(self) -> Sequence[str]:
        return self.study.config.tokenizers[: self.allowance.screened]

    @property
    def widest_round(self) -> int:
        config = self.study.config
        return max(config.seeds, min(config.round_size, config.finals))

    def first_trials(self) -> list[Trial]:
        config, steps, problems = self.study.config, self.allowance.screen_steps, 0
        if config.has_quick_screen:
            affordable = steps * config.train.batch_size // (_ROWS_A_SCORED_PROBLEM * len(config.tokenizers))
            problems = min(max(affordable, _FEWEST_SCORED_PROBLEMS), len(self.study.validation))
        screen = Trial("", ".", config.tokenizers, config.seed, steps, False, True, quick_problems=problems)
        if config.seeds > 1:
            return [evolve(screen, label=f"seed {n}", folder=f"parts/seed-{n}", seed=n) for n in config.seed_list]
        return [evolve(screen, folder="parts/screen") if config.finals else screen]

    def final_trial(self, request: Request) -> Trial:
        trial = self.alone_trial(request.candidate, self.first_seed + request.seed)
        step = _step_at(self.rungs[request.rung], trial.steps)
        return evolve(trial, stop_at=step) if step < trial.steps else trial

    def next_trials(self, outcomes: Sequence[TrialOutcome]) -> list[Trial]:
        config, finals = self.study.config, [each for each in outcomes if each.trial.alone]
        if not config.finals:
            return []
        if owed := [trial for trial in self.inherited if trial not in [each.trial for each in finals]]:
            return owed
        _, field = self.screened(outcomes)
        curves = [self._curve(each) for each in finals]
        alone = AloneResults(self.study, finals, field, curves)
        search = self.search(outcomes, curves, alone.losses, alone.standing is not None and alone.standing.is_settled)
        return [self.final_trial(each) for each in self.ask(search) or self._last_requests(search, alone.standing)]

    def search(
        self, outcomes: Sequence[TrialOutcome], curves: Sequence[Curve], losses: Mapping[str, Scores], settled: bool
    ) -> Search:
        config, entrants = self.study.config, self.screened(outcomes)[1].entrants
        # The last evaluations of a model cost more than its share of steps says, so a round's are held back.
        held_back = min(config.round_size, config.finals) * self.closing_flops
        budget = (self.allowance.flops - total_flops(outcomes).total - held_back) / self.model_flops
        models, settled = config.finals - len(curves), settled and not self.allowance.insists
        return Search(entrants, self.rungs, curves, budget, models, config.round_size, losses, settled)

    def ask(self, search: Search) -> list[Request]:
        name = plugin_or_default(self.study.config, "searcher")
        with explaining(RunFailed, f"searcher {name!r}"):
            return next_round(create("searcher", name, self.study.config.plugins), search)

    def _last_requests(self, search: Search, judgement: Judgement | None) -> list[Request]:
        """What the answer still lacks once the searcher is done."""
        if judgement is None:
            # Costs are estimates, and a small miss of one must not leave the run with no finished model.
            return search.first_to_finish()
        as_good = [judgement.winner, *judgement.tied_with] if judgement.is_draw else []
        if not as_good or any(export_form(self.study, name) != "yoto" for name in as_good):
            return []
        # Only yoto can load any of the best, so one that others can load gets its chance to be as good.
        for name in search.best_first():
            request = search.to_the_end(name, 0)
            is_open = search.reached(name, 0) < len(search.rungs) and (search.models > 0 or search.curves_of(name))
            is_likely = judgement.posterior.chance_close(name, judgement.winner, judgement.margin) >= _LIKELY_AS_GOOD
            if (
                is_open
                and is_likely
                and search.cost(request) <= search.budget
                and export_form(self.study, name) != "yoto"
            ):
                return [request]
        return []

    def share_spent(self, outcomes: Sequence[TrialOutcome]) -> float:
        return total_flops(outcomes).total / self.allowance.flops

    def screened(self, outcomes: Sequence[TrialOutcome]) -> tuple[Result, Field]:
        if self._screen is None:
            study = self.study
            screen = screen_result(study, [each for each in outcomes if not each.trial.alone])
            added = [name for name in study.config.tokenizers if name not in screen.order]
            entrants = {each.name: self._entrant(each.name, each) for each in screen.ranking if each.score is not None}
            entrants |= {name: self._entrant(name, None) for name in added}
            self._screen = screen, Field(study.metric, study.config.verdict, entrants, self.rungs)
        return self._screen

    def _entrant(self, name: str, screened: Entry | None) -> Entrant:
        tokenizer = self.study.tokenizers[name]
        is_telling = not self.study.config.has_quick_screen or self.allowance.screened >= FEWEST_TO_SCREEN
        return Entrant(
            tokenizer.traits(),
            self.final_flops(name) / self.model_flops,
            self.study.objective.decodes and has_likelihood(tokenizer),
            self._observation(screened.metrics) if screened and is_telling else None,
            required=screened is None or name == self.study.config.baseline,
            starts_late=tokenizer.value_token is not None,
        )

    def _observation(self, metrics: Mapping[str, float]) -> Observation:
        return Observation(metrics[self.study.metric.name], metrics.get(NATS))

    def _curve(self, outcome: TrialOutcome) -> Curve:
        trial, (name,) = outcome.trial, outcome.trial.tokenizers
        by_step = {each.step: each.metrics[name] for each in outcome.evaluations if name in each.metrics}
        if outcome.has_ended and outcome.candidates[name].score is not None:
            # One that has overfitted is scored at its best.
            by_step[trial.steps] = outcome.candidates[name].metrics
        steps = [_step_at(rung, trial.steps) for rung in self.rungs]
        points = [self._observation(by_step[step]) for step in steps if step in by_step]
        return Curve(name, trial.seed - self.first_seed, points, outcome.has_ended)

    def interim_result(self, outcomes: Sequence[TrialOutcome]) -> Result | None:
        return None if any(each.trial.alone for each in outcomes) else self.screened(outcomes)[0]

    def result(self, outcomes: Sequence[TrialOutcome]) -> Result:
        finals = [each for each in outcomes if each.trial.alone]
        if not finals:
            return screen_result(self.study, outcomes)
        screen, field = self.screened(outcomes)
        curves = [self._curve(each) for each in finals]
        alone = AloneResults(self.study, finals, field, curves)
        stages = screen.stages | {"finals": Stage(total_flops(finals), len(finals))}
        finalists = {entry.name: with_screen(entry, screen) for entry in alone.entries()}
        rest = [entry for entry in screen.ranking if entry.name not in finalists]
        if alone.standing:
            rest = [self._with_forecast(entry, alone.standing, curves) for entry in rest]
            rest.sort(key=lambda entry: float(np.median(alone.losses.get(entry.name, np.inf))))
        ranking = sorted([*finalists.values(), *rest], key=lambda entry: entry.score is None)
        result = evolve(unjudged(self.study, outcomes, ranking, screen.seeds), screen_order=screen.order, stages=stages)
        if alone.standing is None and ranking[0].score is not None:
            note = "No model alone was trained to its end, so this is the screen's order."
            return evolve(result, verdict="shortlist", winner=ranking[0].name, notes=[*result.notes, note])
        return alone.judged(result)

    def _with_forecast(self, entry: Entry, judgement: Judgement, curves: Sequence[Curve]) -> Entry:
        if entry.name not in judgement.chance_best:
            return entry
        rungs = max((len(curve.points) for curve in curves if curve.candidate == entry.name), default=0)
        trained = self.rungs[rungs - 1] if rungs else 0.0
        forecast = Forecast(*judgement.posterior.estimate(entry.name), judgement.chance_best[entry.name], trained)
        return evolve(entry, forecast=forecast)


def _step_at(share: float, steps: int) -> int:
    """As the evaluations are spaced. The rounding keeps 0.6 of 5 steps from passing 3."""
    return ceil(round(share * steps, 6))


def with_screen(finalist: Entry, screen: Result) -> Entry:
    """A finalist's entry keeps the screen's figures, unless it has none there or failed alone."""
    if finalist.alone is None or finalist.name not in screen.order or screen[finalist.name].score is None:
        return finalist
    own = {key: getattr(finalist, key) for key in ("alone", "model_folder", "mistakes", "test_metrics")}
    if finalist.untrained_score is not None:
        own["untrained_score"] = finalist.untrained_score
    return evolve(screen[finalist.name], **own)
