"""Making the folder of a run that goes on from a finished one."""

from collections.abc import Sequence
from pathlib import Path

from attrs import asdict, evolve

from yoto_core.config.loading import with_tokenizers
from yoto_core.config.schema import MOST_FINALS, Config
from yoto_core.data.study import with_fitted_tokenizers
from yoto_core.errors import InputError
from yoto_core.jobs.budgets import budget_flops
from yoto_core.jobs.folders import create_folder, reopen_study
from yoto_core.jobs.timing import overhead_for
from yoto_core.plugins.registry import registry
from yoto_core.present.words import counted
from yoto_core.search.budget import Budget, default_flops
from yoto_core.search.fidelities import fidelity_for
from yoto_core.search.planner import Planner
from yoto_core.search.run import Run
from yoto_core.store.folder import Folder


def _with_newcomers(config: Config, patterns: Sequence[str]) -> Config:
    """An exclusion trims the patterns before it. The run's own candidates stay, since they share its screen."""
    if patterns and patterns[0].startswith("!"):
        raise InputError(f"{patterns[0]} has nothing before it to exclude: extend keeps every candidate of the run")
    return with_tokenizers(config, [*config.tokenizers, *(registry().expand(patterns) if patterns else [])])


def extended_run(
    source: Folder,
    before: Config,
    out: Path,
    patterns: Sequence[str],
    finals: int | None,
    budget: str,
    jobs: int | None,
) -> Run:
    """`before` is the source's settings. `finals` and `budget` are for the further models."""
    result = source.result()
    if result.kind != Run.kind:
        raise InputError(f"{source.path} is a {result.kind}, and only a run can be extended")
    config = _with_newcomers(before, patterns)
    added = config.tokenizers[len(before.tokenizers) :]
    required = list(added)
    if config.baseline and not any(trial.alone for trial in result.trials):
        required.append(config.baseline)
    if finals is not None and finals < (least := max(1, len(required))):
        raise InputError(f"finals must be at least {least}, for each new candidate and the baseline, not {finals}")
    # Where nothing was learned, all scores are equal, and so the search would count as settled.
    insists = (result.is_settled or result.winner is None) and not added
    if insists and result.is_settled and finals is None and not budget:
        raise InputError(
            f"the verdict of {source.path} is settled. Add a --tokenizer, or ask for more with --budget or --finals"
        )

    started = len({(*trial.tokenizers, trial.seed) for trial in result.trials if trial.alone})
    config = evolve(config, finals=min(MOST_FINALS, started + (finals or MOST_FINALS)))
    study = with_fitted_tokenizers(evolve(reopen_study(source, before), config=config))
    # A screen that was the whole job becomes one of its parts.
    trials = [evolve(trial, folder="parts/screen") if trial.folder == "." else trial for trial in result.trials]
    sizes = source.manifest.search.get("smaller_sizes")
    screened = len(trials[0].tokenizers)
    planner = Planner(study, screened, overhead_for(config, budget))
    if budget:
        more, planner = budget_flops(planner, budget, jobs, [])
    else:
        more = default_flops(fidelity_for(planner, sizes), finals or MOST_FINALS)
    owed = sum(map(fidelity_for(planner, sizes).charge, required))
    if budget and more < max(owed, planner.model_charge):
        needed = counted(round(max(owed / planner.model_charge, 1), 1), "model")
        raise InputError(f"a budget of {budget} is less than the {needed} that this would take at the least")
    if not budget and finals is None:
        more += owed
    flops = round(planner.charged(result.total_flops.total, trials) + more)
    run = Run(study, Budget(flops, trials[0].steps, screened, insists, sizes, planner.overhead))
    finished = {new.folder: source.path / old.folder for old, new in zip(result.trials, trials)}
    create_folder(out, study, Run.kind, trials, finished, search=asdict(run.budget))
    return run
