"""Between a job and its folder: recording what it depends on, and refusing to go on if that has changed."""

import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import cattrs
from attrs import evolve

from yoto_core.config.plugin_settings import used_plugins
from yoto_core.config.schema import Config
from yoto_core.data.dataset import fingerprint
from yoto_core.data.study import Study, restored_tokenizers
from yoto_core.events import Evaluated
from yoto_core.migrations.runs import begun_trials
from yoto_core.plugins.registry import registry
from yoto_core.results.findings import JobKind
from yoto_core.results.trials import Role, Trial
from yoto_core.search.budget import Budget
from yoto_core.search.planner import Planner
from yoto_core.search.rules import Rule, Sweep
from yoto_core.search.run import Run
from yoto_core.search.verification import Verify
from yoto_core.store.data_files import data_hashes
from yoto_core.store.files import writing
from yoto_core.store.folder import Folder
from yoto_core.store.log import Log
from yoto_core.store.manifest import Manifest
from yoto_core.store.outcome import OUTCOME_FILES
from yoto_core.store.problems import keep_problems, problems_of
from yoto_core.store.staging import new_folder


def plugin_versions(config: Config) -> dict[str, str]:
    found = {f"{kind} {name}": registry().find(kind, name) for kind, name in used_plugins(config)}
    return {key: f"{installed.package} {installed.version}" for key, installed in found.items()}


def create_folder(
    path: Path,
    study: Study,
    kind: JobKind,
    trials: Sequence[Trial],
    finished: Mapping[str, Path] | None = None,
    **more: Any,
) -> None:
    """`finished` says where the files of trials that need no training are, by their new folder."""
    config = study.config
    manifest = Manifest(
        kind=kind,
        trials=list(trials),
        plugins=plugin_versions(config),
        problems=fingerprint(study.dataset),
        files=data_hashes(config),
        overrides=config.overrides,
        **more,
    )
    states = {name: tokenizer.state() for name, tokenizer in study.tokenizers.items()}
    with new_folder(path) as folder, writing(path):
        for name, source in (finished or {}).items():
            (folder / name).mkdir(parents=True)
            for file in filter(Path.exists, (source / file_name for file_name in OUTCOME_FILES)):
                shutil.copyfile(file, folder / name / file.name)
        manifest = evolve(manifest, problem_files=keep_problems(folder, study.dataset))
        Folder.write(folder, path, config, manifest, study.profile, states)


def reopen_study(folder: Folder, config: Config) -> Study:
    """`config` is the folder's own, with its data located. It may name fewer candidates."""
    plugin_versions(evolve(config, observers=[]))
    profile, states = folder.tokenizer_states()
    dataset = problems_of(folder, profile, config)
    chosen = {name: states[name] for name in config.tokenizers}
    return Study(config, dataset, profile, restored_tokenizers(config, profile, chosen))


def stored_rule(folder: Folder, study: Study) -> Rule:
    manifest = folder.manifest
    if manifest.origin:
        smaller = {str(trial.model): trial.model for trial in manifest.trials if trial.role is Role.SMALLER}
        return Verify(Planner(study), manifest.origin, list(smaller.values()))
    if manifest.kind != Run.kind:
        return Sweep(Planner(study))
    run = Run(study, cattrs.structure(manifest.search, Budget))
    run.inherited = list(begun_trials(folder.path, manifest.format, run.models_of, _evaluated_steps))
    return run


def _evaluated_steps(trial_folder: Path) -> list[int]:
    return [event.step for event in Log(trial_folder).replay() if isinstance(event, Evaluated)]


def changed_plugins(folder: Folder) -> list[str]:
    before = folder.manifest.plugins
    return [
        f"{key} came from {before[key]} and now comes from {now}; the result may differ from an unbroken run's"
        for key, now in plugin_versions(folder.config).items()
        if before.get(key, now) != now
    ]
