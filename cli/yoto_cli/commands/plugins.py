"""The commands for plugins: list-plugins, new-plugin and check-plugin."""

import re
import sys
from pathlib import Path
from typing import get_args

import click

from yoto_cli import options, terminal
from yoto_cli.tables import PlainTable
from yoto_core.config.schema import SECTIONS, Config
from yoto_core.errors import InputError
from yoto_core.plugins.hooks import Kind
from yoto_core.plugins.registry import registry
from yoto_core.plugins.settings import fields_of

_KINDS = get_args(Kind)
_COLUMNS = ["kind", "name", "package", "version", "summary"]


@click.command("list-plugins")
@options.as_json
def list_plugins(as_json: bool) -> None:
    """List the installed tokenizers, tasks and other plugins."""
    listed = [
        {
            "kind": installed.kind,
            "name": installed.name,
            "package": installed.package,
            "version": installed.version,
            "summary": installed.plugin.summary if installed.plugin else "",
            "sets": list(installed.plugin.sets) if installed.plugin else [],
            "error": installed.problem,
            "disabled": installed.disabled,
        }
        for installed in registry().installed
    ]
    if as_json:
        terminal.show_json(listed)
        return
    for row, installed in zip(listed, registry().installed):
        if installed.plugin:
            row["summary"] = "; in @".join([installed.plugin.summary, *installed.plugin.sets])
        if row["disabled"] or row["error"]:
            row["summary"] = "switched off" if row["disabled"] else f"BROKEN: {row['error']}"
    terminal.show_table(PlainTable(_COLUMNS, [[str(row[key]) for key in _COLUMNS] for row in listed], tuple(_COLUMNS)))


@click.command("new-plugin")
@click.argument("name")
@click.option("--kind", type=click.Choice(_KINDS, case_sensitive=False), default="tokenizer", show_default=True)
def new_plugin(name: str, kind: str) -> None:
    """Write an installable package with a working example in the folder NAME."""
    from jinja2 import Environment, PackageLoader

    from yoto_core.store.files import write_whole
    from yoto_core.store.staging import new_folder

    if not re.fullmatch(r"[A-Za-z0-9]+([-_][A-Za-z0-9]+)*", name):
        raise InputError(f"a plugin's name is letters and digits, with single - or _ between them, not {name!r}")
    if name in fields_of(Config) or name in (*SECTIONS, "backbone"):
        raise InputError(f"{name!r} is the name of one of yoto's settings. Choose another")
    for installed in registry().installed:
        if name == installed.name.removesuffix(":"):
            raise InputError(f"{installed.package} already has a {installed.kind} named {name!r}. Choose another")
    # A suffix of its own, so that no name can shadow another package.
    module = f"yoto_{name.lower().replace('-', '_')}_plugin"
    title = "".join(word.capitalize() for word in re.split("[-_]", name)) + kind.capitalize()
    title = title if title.isidentifier() else f"My{title}"
    templates = Environment(loader=PackageLoader("yoto_cli", "scaffold"), keep_trailing_newline=True)
    files = {
        "pyproject.toml": "pyproject.toml",
        "README.md": "README.md",
        f"{module}/__init__.py": "hooks.py",
        f"{module}/{kind}.py": f"{kind}.py",
        "tests/test_plugin.py": "test.py",
    }
    with new_folder(Path(name)) as folder:
        for path, template in files.items():
            text = templates.get_template(f"{template}.jinja").render(name=name, kind=kind, module=module, title=title)
            write_whole(folder / path, text)
    terminal.say(f"Wrote {name}/. The {kind} is in {name}/{module}/{kind}.py. Next:")
    terminal.say(f"  pip install -e ./{name} && yoto check-plugin {name}")


@click.command("check-plugin")
@click.argument("name")
@click.option("--set", "assignments", multiple=True, metavar="A.B=VALUE", help="A setting of the plugin.")
@click.option("--kind", type=click.Choice(_KINDS), help="For a name of several kinds, such as hf:NAME.")
def check_plugin(name: str, assignments: tuple[str, ...], kind: Kind | None) -> None:
    """Test an installed plugin against the contract of its kind."""
    from yoto_core.testing import run_checks

    findings = run_checks(name, options.settings_from({}, assignments, ""), kind)
    for finding in findings:
        terminal.say(f"{'FAILED' if finding.problem else 'ok':7}{finding.check}", "red" if finding.problem else "")
        if finding.problem:
            terminal.say(f"       {finding.problem}")
    if any(finding.problem for finding in findings):
        sys.exit(1)
