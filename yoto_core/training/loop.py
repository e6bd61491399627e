"""The training loop of one trial. Comments give the lines of algorithm 1 in "You Only Train Once" (2025).

All randomness follows from the seed and the step, and a checkpoint says whether its step was evaluated.
That is why a trial that is resumed, or that stops and goes on later, is exact.
"""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import partial
from itertools import product

import numpy as np
import torch

from yoto_core.data.study import Study, has_learned
from yoto_core.errors import CandidateFailed
from yoto_core.events import Evaluated, Event, Notice, Pruned, Trained
from yoto_core.interfaces.evaluation import When
from yoto_core.interfaces.metric import Scores
from yoto_core.interfaces.scheduler import Standings
from yoto_core.interfaces.selector import Floats, Outcomes
from yoto_core.migrations import results as migrations
from yoto_core.model.backbones import trial_backbone
from yoto_core.model.flops import FlopCounter
from yoto_core.model.shared import SharedModel
from yoto_core.results.entries import NATS, Status
from yoto_core.results.findings import FORMAT
from yoto_core.results.trials import Flops, Trial
from yoto_core.stats.intervals import is_ahead
from yoto_core.store.tensors import under
from yoto_core.tokens.loader import Loader, Sampler
from yoto_core.tokens.rows import Ints
from yoto_core.tokens.tokenizing_processes import spare_cores
from yoto_core.tokens.vocabulary import Candidate, has_likelihood
from yoto_core.training.checkpointing import Checkpointer, Snapshot, Timetable
from yoto_core.training.distributed import DistributedContext
from yoto_core.training.evaluation import Evaluation, Evaluator
from yoto_core.training.faults import Faults
from yoto_core.training.optimizer import Optimizer, warmup_cosine
from yoto_core.training.responses import BatchRunner, TrainedResponses
from yoto_core.training.state import TrialState
from yoto_core.training.steering import Steering
from yoto_core.training.step import StepResult, TrainStep
from yoto_core.training.weights import WeightAverage, WeightCopy


class Trainer:
    def __init__(
        self,
        study: Study,
        trial: Trial,
        device: torch.device,
        context: DistributedContext,
        emit: Callable[[Event], None],
    ) -> None:
        self.study, self.trial, self._context, self._emit = study, trial, context, emit
        config = self._config = study.config
        self.timetable = Timetable(config, trial)
        # Lines 2 and 3.
        vocabulary = study.vocabulary(trial.tokenizers)
        torch.manual_seed(trial.seed)
        backbone = trial_backbone(study.model_settings(trial), config.plugins, device, study.kept)
        self._counter = FlopCounter(backbone, vocabulary)
        self.model = SharedModel(backbone, vocabulary, config.train.precision == "bf16").to(device).train()
        self.steering = Steering(config, vocabulary)
        self._sampler = Sampler(len(study.dataset.train), len(trial.tokenizers), trial.seed, study.dataset.groups)
        self._loader = Loader(vocabulary, study.dataset.train)
        runner = BatchRunner(self.model, self._counter, context, config.eval.batch_size)
        self.evaluator = Evaluator(study, runner, one_pass=bool(trial.quick_problems))
        self.step = TrainStep(self.model, config.train, context, study.objective.decodes and not trial.alone)
        self.state = TrialState(vocabulary, self.evaluator)
        self._faults = Faults(trial.label, self.state, self.step, self._counter, context, emit)
        window = config.eval.average * trial.steps
        self.average: WeightAverage | None = None
        if window and not trial.quick_problems:
            self.average = WeightAverage(self.step.parameters, window, self.step.optimizer.lazy)
        self.best_weights = WeightCopy(self.step.parameters) if trial.alone and config.eval.keep_best else None
        self._has_likelihood = np.array([has_likelihood(candidate.tokenizer) for candidate in vocabulary.candidates])
        # Called before each long piece of an evaluation.
        self._stop_if_asked: Callable[[], None] = lambda: None

    def run(self, checkpointer: Checkpointer) -> None:
        """Train to the trial's last step, from the last checkpoint if there is one."""
        state, trial = self.state, self.trial
        # Where finals follow a screen, their models decide.
        decides = not trial.stop_at and (trial.alone or not self._config.finals)
        # A new trainer has the untrained weights, even if a checkpoint is about to replace them.
        untrained = self._score_once(When.UNTRAINED) if decides else []
        self._stop_if_asked = checkpointer.stop_if_asked
        checkpointer.restore(trial.label, self._load_snapshot)
        if state.step == 0 and self.model.backbone.pretrained and not trial.quick_problems:
            self._evaluate(is_early=False)
        with self._loader.with_processes(spare_cores(self.model.device)):
            for step in self.timetable.pauses(state.step, trial.last_step):  # Line 4.
                if step > state.step:
                    self.train_until(step)  # Lines 5 to 11.
                    if step != trial.stop_at:
                        checkpointer.save_if_due(step, self._snapshot, is_planned=step in self.timetable.saves)
                if step in self.timetable.evaluations and step < trial.steps and step != state.evaluated_at:
                    self.evaluate_and_prune()  # Lines 12 to 19.
        if trial.stop_at:
            checkpointer.save(state.step, self._snapshot)
            return
        self.finish()  # Line 22.
        if decides:
            for candidate, found, when in [*untrained, *self._score_once(When.AT_END | When.AS_TEST)]:
                state.record_once(candidate, found, when)

    def train_until(self, last_step: int) -> None:
        """The shares are fixed for these steps, so the host prepares each one while the device runs the one before."""
        state, size, first_step = self.state, self._config.train.batch_size, self.state.step + 1
        picked, drawn, shares = self._draw((last_step - state.step) * size)  # Line 7.
        examples, positions = self._sampler.examples(drawn, state.rows)  # Line 5.
        batches = np.arange(len(drawn)).reshape(-1, size)
        results = []
        shard = batches[:, self._context.shard(size)]
        tokenize = self._loader.steps(drawn[shard], examples[shard], positions[shard], self.trial.seed)  # Line 8.
        for step in range(first_step, last_step + 1):
            lr_factor = warmup_cosine(step, self.trial.steps, self._config.train.warmup)
            results.append(self.step(tokenize, lr_factor, self._body_factor(step)))  # Lines 9 to 11, for the model.
            if self.average:
                self.average.update(step)

        applied = np.array(torch.stack([result.applied for result in results]).tolist())
        losses, nats, targets, flops = self._by_row(results)
        state.step = last_step
        state.count_rows(drawn, flops.ravel().astype(np.int64))  # Line 8, the budgets.
        body_steps = sum(self._body_factor(step) > 0 for step in range(first_step, last_step + 1))
        state.flops += Flops(optimizer=body_steps * self.step.optimizer.flops_per_step)
        loss = float(losses[applied].mean()) if applied.any() else None
        share_of = {candidate.name: float(shares[candidate.index]) for candidate in state.active}
        self._emit(Trained(self.trial.label, last_step, loss, share_of))
        nats[~self._has_likelihood[drawn[batches]]] = np.nan
        for at in np.flatnonzero(applied).tolist():  # Lines 10 and 11, for the selector.
            which, mean_losses = batches[at], losses[at] / np.maximum(targets[at], 1)
            errors = partial(self._training_errors, results[at], examples[which])
            self.steering.observe_rows(
                Outcomes(first_step + at, self.trial.steps, picked[which], drawn[which], mean_losses, errors, nats[at])
            )
        self._faults.explain_skips([result for result, done in zip(results, applied) if not done], any(applied))

    def evaluate_and_prune(self) -> None:
        state, evaluator, metric = self.state, self.evaluator, self.study.metric
        early = self.study.validation.take(evaluator.early_ranked)
        self.step.optimizer.catch_up()
        with self.average.applied() if self.average else nullcontext():
            found = self._evaluate(is_early=True)  # Line 12.
            scores = {index: by_metric[metric.name] for index, by_metric in found.items()}
            if self.best_weights:
                self._remember_if_best(self.best_weights, found[0][self.study.task_metric.name])
            likelihoods = {
                index: -early.weighted(by_metric[NATS])
                for index, by_metric in found.items()
                if NATS in by_metric and metric is self.study.task_metric
            }
            standings = Standings(
                state.step,
                self.trial.steps,
                entrants=len(state.candidates),
                rows={index: state.candidates[index].rows for index in scores},
                scores={index: metric.sign * early.weighted(by_problem) for index, by_problem in scores.items()},
                learned=any(has_learned(self.study, values, evaluator.early_ranked) for values in scores.values()),
                log_likelihoods=likelihoods,
                last_chance=state.step == self.timetable.last_cut,
            )
            for index, reason in self.steering.prune(standings).items():  # Lines 13 to 19.
                candidate = self.model.vocabulary.candidates[index]
                if self._score(candidate, state.step, is_early=False):
                    state.drop(index, reason, Status.PRUNED)
                    self._emit(Pruned(self.trial.label, state.step, candidate.name, reason))

    def _remember_if_best(self, weights: WeightCopy, scores: Scores) -> None:
        """By the task's validation set, whichever ranks: no step is chosen on the rows of a probe."""
        state, held_out = self.state, self.evaluator.early.held_out
        if not state.best or self.study.task_metric.sign * held_out.mean(scores - np.array(state.best[1])) > 0:
            state.best = state.step, scores.tolist()
            weights.move_to_parameters()

    def finish(self) -> None:
        """Score the survivors on the whole validation set. A model alone that has got worse goes back to its best."""
        state, evaluator, metric = self.state, self.evaluator, self.study.task_metric
        self.step.optimizer.catch_up()
        found = self._evaluate(is_early=False)
        if self.best_weights and state.best:
            step, best = state.best
            last = found[0][metric.name][evaluator.early_problems]
            if is_ahead(evaluator.early.held_out, metric, np.array(best), last, self._config.eval.times):
                self.best_weights.swap()
                self._score(state.active[0], step, is_early=False)

    def _beside_the_model(self) -> dict[str, Optimizer | WeightCopy]:
        parts = {"optimizer": self.step.optimizer, "average": self.average, "best": self.best_weights}
        return {name: part for name, part in parts.items() if isinstance(part, Optimizer | WeightCopy)}

    def _snapshot(self) -> Snapshot:
        parts = {name: part.state_dict() for name, part in self._beside_the_model().items()}
        parts["model"] = self.model.trained_state()
        tensors = {f"{part}.{name}": tensor for part, named in parts.items() for name, tensor in named.items()}
        tensors["scores"] = torch.from_numpy(self.state.scores)
        return tensors, {"format": FORMAT} | self.state.state_dict() | self.steering.state_dict()

    def _load_snapshot(self, snapshot: Snapshot) -> None:
        early_problems = len(self.evaluator.early_problems)
        tensors, state = migrations.checkpoint(*snapshot, self.model.vocabulary.spellings, early_problems)
        weights = under("model.", tensors)
        self.model.load_state_dict({name: weights[name] for name in self.model.trained_state()}, strict=False)
        for name, part in self._beside_the_model().items():
            part.load_state_dict(under(f"{name}.", tensors))
        self.state.load_state_dict(state)
        self.state.scores = tensors["scores"].numpy().copy()
        self.steering.load_state_dict(state)

    def _body_factor(self, step: int) -> float:
        """0 while only the embeddings train. Then it rises as the learning rate did, since the optimizer is cold."""
        settings, steps = self._config.train, self.trial.steps
        waiting, rising = round(settings.embedding_warmup * steps), round(settings.warmup * steps)
        if waiting == 0:
            return 1.0
        return min(1.0, max(0, step - waiting) / max(1, rising))

    def _random(self, *purpose: int) -> np.random.Generator:
        random = np.random.default_rng([self.trial.seed, 3, self.state.step, *purpose])
        torch.manual_seed(int(random.integers(2**63)))
        return random

    def _draw(self, count: int) -> tuple[Ints, Ints, Floats]:
        """Which of the selector's draws are used, their candidates, and the shares."""
        random = self._random()
        drawn, shares = self.steering.draw(count, self.state.is_active, random)
        if self._config.train.equal == "rows":
            return np.arange(count), drawn, shares
        cheapness = np.zeros(len(shares))
        for candidate in self.state.active:
            cheapness[candidate.index] = 1 / self._counter.training(self.evaluator.rows(candidate)).mean()
        picked = random.choice(count, count, p=cheapness[drawn] / cheapness[drawn].sum())
        return picked, drawn[picked], shares * cheapness / (shares @ cheapness)

    def _by_row(self, results: Sequence[StepResult]) -> Floats:
        """The losses, the nats, the targets and the FLOPs of all ranks' rows: [4, steps, rows]."""
        shard = self._context.shard(self._config.train.batch_size)
        table = np.zeros((4, len(results), shard.stop - shard.start))
        for at, result in enumerate(results):
            if result.rows is not None:
                table[2:, at] = result.rows.answer_lengths, self._counter.training(result.rows)
        if outputs := [(at, which, output) for at, result in enumerate(results) for which, output in result.outputs]:
            steps = np.concatenate([np.full(len(which), at) for at, which, _ in outputs])
            values = torch.cat([output.losses for *_, output in outputs] + [output.nats for *_, output in outputs])
            table[:2, steps, np.concatenate([which for _, which, _ in outputs])] = values.cpu().view(2, -1).numpy()
        return np.concatenate(self._context.all_gather(table), axis=2)

    def _training_errors(self, result: StepResult, numbers: Ints) -> Floats:
        study = self.study

        def errors_of_this_rank() -> Floats:
            assert result.rows is not None
            shard, errors = numbers[self._context.shard(len(numbers))], np.ones(len(result.rows))
            for which, output in result.outputs:
                examples = [study.dataset.train[number] for number in shard[which].tolist()]
                responses = TrainedResponses(self.model.vocabulary, result.rows.take(which), output, examples)
                errors[which] = study.objective.training_errors(study.dataset, study.task_metric, responses)
            return errors

        try:
            return np.concatenate(self._context.on_each(errors_of_this_rank))
        except CandidateFailed as failure:
            self._faults.fail({failure.candidate: failure.reason})
            return np.ones(len(numbers))

    def _evaluate(self, *, is_early: bool) -> dict[int, dict[str, Scores]]:
        """Score the active candidates. Gives each one's scores by metric."""
        state = self.state
        if not torch.nn.utils.get_total_norm(list(self.step.parameters.values())).isfinite():
            raise self._faults.diverged()
        self._random(1)
        found = {
            candidate.index: scores
            for candidate in state.active
            if (scores := self._score(candidate, state.step, is_early=is_early))
        }
        state.evaluated_at = state.step
        scored = [state.candidates[index] for index in found]
        metrics = {candidate.name: candidate.metrics for candidate in scored}
        rows = {candidate.name: candidate.rows for candidate in scored}
        flops = {candidate.name: candidate.training_flops for candidate in scored}
        self._emit(Evaluated(self.trial.label, state.step, metrics, rows, flops, state.flops))
        return found

    def _score(self, candidate: Candidate, step: int, *, is_early: bool) -> dict[str, Scores] | None:
        """On the sets that are scored throughout. None if the candidate failed at it."""
        self._stop_if_asked()
        try:
            sets = self.evaluator.early_sets if is_early else self.study.sets(When.THROUGHOUT)
            found = self.evaluator.evaluate(candidate, sets)
        except CandidateFailed as failure:
            self._faults.fail({candidate.name: failure.reason})
            return None
        self.state.record(candidate, found, step, is_early=is_early)
        return found.scores

    def _score_once(self, times: When) -> list[tuple[Candidate, Evaluation, When]]:
        """No ranking rests on these, so a candidate that fails at one only lacks that score."""
        scored = []
        for candidate, when in product(self.state.active, times):
            for evaluation_set in self.study.sets(when):
                self._stop_if_asked()
                try:
                    scored.append((candidate, self.evaluator.evaluate(candidate, [evaluation_set]), when))
                except CandidateFailed as failure:
                    # Until the checkpoint is restored, nothing may be logged.
                    if when is not When.UNTRAINED:
                        self._emit(Notice(self.trial.label, f"No score on {evaluation_set.name} for {failure}"))
        return scored
