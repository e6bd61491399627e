"""Between a study and its folder: recording what it depends on, and refusing to go on if that has changed."""

from collections.abc import Mapping
from pathlib import Path

from attrs import evolve

from yoto_core.config import Config
from yoto_core.errors import InputError
from yoto_core.factory import file_settings, table_name, used_plugins, with_files
from yoto_core.jobs.planning import Plan
from yoto_core.registry import registry
from yoto_core.store.files import content_hash
from yoto_core.store.folder import Folder
from yoto_core.store.manifest import Manifest, Origin
from yoto_core.study import Study, fingerprint, load_dataset, restored_tokenizers


def plugin_versions(config: Config) -> dict[str, str]:
    found = {f"{kind} {name}": registry().find(kind, name) for kind, name in used_plugins(config)}
    return {key: f"{each.package} {each.version}" for key, each in found.items()}


def create_folder(path: Path, study: Study, plan: Plan, origin: Origin | None) -> None:
    config = study.config
    manifest = Manifest(
        kind=plan.kind,
        parts=plan.parts,
        plugins=plugin_versions(config),
        problems=fingerprint(study.dataset),
        files={key: content_hash(file) for (_, key), file in file_settings(config).items()},
        origin=origin,
    )
    states = {name: tokenizer.state() for name, tokenizer in study.tokenizers.items()}
    Folder.create(path, config, manifest, study.profile, states)


def located(folder: Folder, moved: Mapping[str, str | Path]) -> Config:
    """The folder's settings, with its data files found and unchanged. `moved` gives new places, by setting."""
    config, hashes = folder.config, folder.manifest.files
    table = table_name(config.task)
    for key in moved.keys() - hashes.keys():
        raise InputError(f"{folder.path} was made without a {key} file")
    paths = {}
    for key, expected in hashes.items():
        path = Path(moved.get(key) or folder.path / config.plugins[table][key])
        if not path.exists():
            raise InputError(f"the {key} file {path} is not there. Say where it is with --{key.replace('_', '-')}")
        if content_hash(path) != expected:
            raise InputError(f"the {key} file {path} has changed since {folder.path} was started")
        paths[table, key] = path.resolve()
    return with_files(config, paths)


def reopened(folder: Folder, config: Config) -> Study:
    """`config` is the folder's own, as `located` gives it."""
    plugin_versions(evolve(config, observers=[]))
    dataset = load_dataset(config)
    if fingerprint(dataset) != folder.manifest.problems:
        raise InputError(f"task {config.task!r} no longer gives the problems that {folder.path} was started on")
    profile, states = folder.tokenizer_states()
    return Study(
        config, dataset, profile, restored_tokenizers(config, profile, {n: states[n] for n in config.tokenizers})
    )


def changed_plugins(folder: Folder) -> list[str]:
    before = folder.manifest.plugins
    return [
        f"{key} came from {before[key]} and now comes from {now}; the result may differ from an unbroken run's"
        for key, now in plugin_versions(folder.config).items()
        if before.get(key, now) != now
    ]
