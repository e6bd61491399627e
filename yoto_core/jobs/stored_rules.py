"""The rule of the job that a folder holds."""

from attrs import evolve

from yoto_core.data.study import Study
from yoto_core.interfaces.searcher import Request
from yoto_core.jobs.budgets import default_flops, run_with
from yoto_core.selection.rules import Rule, Sweep, Verify
from yoto_core.selection.run import Allowance, Run
from yoto_core.selection.sizes import Sizes
from yoto_core.store.folder import Folder


def stored_rule(folder: Folder, study: Study) -> Rule:
    manifest = folder.manifest
    if manifest.origin:
        smaller = list({str(trial.model): trial.model for trial in manifest.trials if trial.model}.values())
        return Sizes(study, manifest.origin, smaller) if smaller else Verify(study, manifest.origin)
    if manifest.kind != Run.kind:
        return Sweep(study)
    return run_with(study, Allowance(**manifest.search)) if manifest.search else _migrated_run(folder, study)


def _migrated_run(folder: Folder, study: Study) -> Run:
    """A run of format 1 or 2 was held only to its number of finals. It keeps the models that it has begun."""
    screens = [trial for trial in folder.manifest.trials if not trial.alone]
    run = Run(study, Allowance(0, screens[0].steps, len(screens[0].tokenizers), folder.manifest.least_finals > 0))
    flops = sum(map(run.flops_of, screens)) + default_flops(run, study.config.finals)
    run.allowance = evolve(run.allowance, flops=round(flops))
    listed = {trial.folder for trial in folder.manifest.trials}
    possible = [
        run.final_trial(Request(name, seed, -1))
        for seed in range(study.config.finals)
        for name in study.config.tokenizers
    ]
    run.inherited = [each for each in possible if each.folder not in listed and (folder.path / each.folder).exists()]
    return run
