"""The rule of `yoto run`: a screen, then the models that its searcher asks for, within its budget."""

from collections.abc import Iterator, Sequence

from attrs import evolve

from yoto_core.config.loading import plugin_or_default
from yoto_core.config.schema import Config
from yoto_core.data.study import Study
from yoto_core.errors import RunFailed, explaining
from yoto_core.interfaces.metric import INVALID_RATE
from yoto_core.interfaces.searcher import Curve, Entrant, Request
from yoto_core.plugins.factory import create
from yoto_core.present.result import Result
from yoto_core.results.entries import Entry, Forecast
from yoto_core.results.findings import JobKind
from yoto_core.results.trials import Role, Stage, Trial
from yoto_core.search.adaptation import penalties
from yoto_core.search.budget import FEWEST_TO_SCREEN, Budget, default_flops
from yoto_core.search.fidelities import Sizes, fidelity_for
from yoto_core.search.finalists import Finalists
from yoto_core.search.ladder import at_target
from yoto_core.search.planner import Planner
from yoto_core.search.race import History, Race, Standing
from yoto_core.search.recommendation import export_form
from yoto_core.search.rules import NextTrials, Rule
from yoto_core.search.schedule import Schedule
from yoto_core.search.unjudged import screen_result, total_flops, unjudged
from yoto_core.stats.priors import fitted_priors
from yoto_core.store.outcome import TrialOutcome
from yoto_core.tokens.vocabulary import has_likelihood

# A run's finals have seeds of their own, so that a sweep or a verification is a check on them, and no repeat.
_FINALS_SEEDS = 1000


def widest_round(config: Config) -> int:
    return max(config.seeds, min(config.round_size, config.finals))


class Run(Rule):
    """`inherited` are models that an earlier release began in this folder. The search goes on from them.

    A budget of 0 FLOPs stands for the default.
    """

    kind: JobKind = "run"

    def __init__(self, study: Study, budget: Budget) -> None:
        super().__init__(Planner(study, budget.screened, budget.overhead))
        self.budget, self.fidelity = budget, fidelity_for(self.planner, budget.smaller_sizes)
        if not budget.flops:
            flops = self.planner.flops(*self.first_trials()) + default_flops(self.fidelity, study.config.finals)
            self.budget = evolve(budget, flops=round(flops))
        self.first_seed = _FINALS_SEEDS * (study.config.seed + 1)
        self.inherited: Sequence[Trial] = ()
        self._screened: tuple[Result, Race] | None = None
        self._schedule: Schedule | None = None
        # How often a stopped model has been taken up again.
        self._restarts = 0

    @property
    def widest_round(self) -> int:
        return widest_round(self.study.config)

    def first_trials(self) -> list[Trial]:
        return self.planner.screens(self.budget.screen_steps)

    def models_of(self, seed: int) -> Iterator[list[Trial]]:
        """Each candidate's model of that number, as a trial for each rung."""
        rungs = [range(rung, rung + 1) for rung in range(len(self.fidelity.rungs))]
        for name in self.study.config.tokenizers:
            yield [trial for rung in rungs for trial in self.fidelity.trials(name, self.first_seed + seed, rung)]

    def share_spent(self, outcomes: Sequence[TrialOutcome]) -> float:
        return self._spent(outcomes) / self.budget.flops

    def _spent(self, outcomes: Sequence[TrialOutcome]) -> float:
        planner = self.planner
        spent = planner.charged(total_flops(outcomes).total, (outcome.trial for outcome in outcomes))
        idle = self._schedule.idle * planner.model_time if self._schedule else 0.0
        return spent + self._restarts * planner.overhead.per_trial + idle

    def next_trials(self, outcomes: Sequence[TrialOutcome]) -> NextTrials:
        config, trained = self.study.config, {outcome.trial.folder: outcome.trial.last_step for outcome in outcomes}
        if not config.finals:
            return NextTrials()
        if owed := [trial for trial in self.inherited if trained.get(trial.folder, 0) < trial.last_step]:
            return NextTrials(started=owed, awaited=owed)
        race, history = self._after_the_screen(outcomes)[1], self._history(outcomes, Finalists(self.study, outcomes))
        budget = (self.budget.flops - self._spent(outcomes)) / self.planner.model_charge
        name = plugin_or_default(config, "searcher")
        with explaining(RunFailed, f"searcher {name!r}"):
            if self._schedule is None:
                self._schedule = Schedule(race, create("searcher", name, config.plugins), self.planner.overhead.workers)
            earlier = self._schedule.running
            ended = self._schedule.advance(history, budget)
        started = [request for request in (*ended, *self._schedule.running) if request not in earlier]
        reached = {(curve.candidate, curve.seed): len(curve.points) for curve in history.curves}

        def trials_for(requests: Sequence[Request]) -> list[Trial]:
            trials = []
            for candidate, seed, rung in requests:
                rungs = range(reached.get((candidate, seed), 0), rung + 1)
                trials += self.fidelity.trials(candidate, self.first_seed + seed, rungs)
            return trials

        awaited = trials_for(ended)
        self._restarts += sum(trial.folder in trained for trial in awaited)
        return NextTrials(trials_for(started), awaited)

    def _history(self, outcomes: Sequence[TrialOutcome], finalists: Finalists) -> History:
        models: dict[tuple[str, int], list[TrialOutcome]] = {}
        for outcome in outcomes:
            if outcome.trial.alone:
                models.setdefault((outcome.trial.tokenizers[0], outcome.trial.seed - self.first_seed), []).append(
                    outcome
                )
        curves = []
        for (name, seed), trials in models.items():
            is_finished = trials[-1].has_ended and trials[-1].trial.role is Role.FINAL
            has_ended = is_finished or any(outcome.has_failed for outcome in trials)
            rungs = self.fidelity.metrics_by_rung(trials)
            invalid_rates = [metrics.get(INVALID_RATE.name, 0.0) for metrics in rungs]
            curves.append(Curve(name, seed, list(map(self.fidelity.observation, rungs)), has_ended, invalid_rates))
        return History(curves, finalists.units, finalists.untouched, penalties(self.study, outcomes))

    def _after_the_screen(self, outcomes: Sequence[TrialOutcome]) -> tuple[Result, Race]:
        if self._screened is None:
            config, fidelity = self.study.config, self.fidelity
            screen = screen_result(self.study, [outcome for outcome in outcomes if not outcome.trial.alone])
            is_telling = outcomes[0].trial.role is Role.SCREEN or self.budget.screened >= FEWEST_TO_SCREEN
            entries: dict[str, Entry | None] = {
                entry.name: entry for entry in screen.ranking if entry.score is not None
            }
            entries |= {name: None for name in config.tokenizers if name not in screen.order}
            entrants = {name: self._entrant(name, entry, is_telling) for name, entry in entries.items()}
            race = Race(
                self.study.metric,
                config.verdict,
                entrants,
                fidelity.rungs,
                fidelity.forecaster(entrants),
                fitted_priors().seeds,
                round_size=config.round_size,
                most_models=config.finals,
                closing=fidelity.closing,
                insists=self.budget.insists,
            )
            self._screened = screen, race
        return self._screened

    def _entrant(self, name: str, screened: Entry | None, is_telling: bool) -> Entrant:
        study, tokenizer, planner = self.study, self.study.tokenizers[name], self.planner
        trials = self.fidelity.whole_trials(name, 0)
        return Entrant(
            tokenizer.traits(),
            cost=planner.charge(*trials) / planner.model_charge,
            has_likelihood=study.objective.decodes and has_likelihood(tokenizer),
            screen=self.fidelity.observation(screened.metrics) if screened and is_telling else None,
            required=screened is None or name == study.config.baseline,
            needs_yoto=export_form(study, name) == "yoto",
            time=planner.time(*trials) / planner.model_time,
        )

    def interim_result(self, outcomes: Sequence[TrialOutcome]) -> Result | None:
        return None if any(outcome.trial.alone for outcome in outcomes) else self._after_the_screen(outcomes)[0]

    def result(self, outcomes: Sequence[TrialOutcome]) -> Result:
        finals = [outcome for outcome in outcomes if outcome.trial.alone]
        if not finals:
            return screen_result(self.study, outcomes)
        (screen, race), finalists = self._after_the_screen(outcomes), Finalists(self.study, finals)
        entries = {entry.name: entry for entry in screen.ranking}
        entries |= {entry.name: _with_screen(entry, screen) for entry in finalists.entries}
        ranking = sorted(entries.values(), key=lambda entry: entry.score is None)
        stages = screen.stages | {"finals": Stage(total_flops(finals), len(finals))}
        result = evolve(unjudged(self.study, outcomes, ranking, screen.seeds), screen_order=screen.order, stages=stages)

        history = self._history(outcomes, finalists)
        standing = race.standing(history)
        if standing is None:
            return result
        if standing.verdict is None:
            note = "No model alone was trained to its end, so this is the screen's order."
            return evolve(result, verdict="shortlist", winner=ranking[0].name, notes=[*result.notes, note])
        ranking = [evolve(entry, forecast=_forecast(entry.name, race, history, standing)) for entry in ranking]
        result = finalists.judged(evolve(result, ranking=ranking), standing.verdict, standing.scores)
        if isinstance(self.fidelity, Sizes) and result.winner:
            return evolve(result, at_target=at_target(self.fidelity, race, history, standing.verdict))
        return result


def _forecast(name: str, race: Race, history: History, standing: Standing) -> Forecast | None:
    """None for a candidate that has finished or failed."""
    if name in history.finals or name not in standing.posterior.centres:
        return None
    reached = max((len(curve.points) for curve in history.curves if curve.candidate == name), default=0)
    is_known = reached or race.entrants[name].screen
    score, low, high = standing.scores.score(name) if is_known else (None, None, None)
    return Forecast(score, low, high, standing.posterior.chance_best[name], trained=[0.0, *race.rungs][reached])


def _with_screen(finalist: Entry, screen: Result) -> Entry:
    """A finalist's entry keeps the screen's figures, unless it has none there or failed alone."""
    if finalist.score is None or finalist.name not in screen.order or screen[finalist.name].score is None:
        return finalist
    changes = {key: getattr(finalist, key) for key in ("model_folder", "mistakes", "test_metrics")}
    if finalist.untrained_score is not None:
        changes["untrained_score"] = finalist.untrained_score
    return evolve(screen[finalist.name], **changes)
