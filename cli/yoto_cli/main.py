"""The `yoto` command. Nothing here imports torch: each command does so when it runs."""

import sys
from typing import Any

import click

from yoto_cli.commands import (
    check_plugin,
    compare,
    export,
    list_plugins,
    new_plugin,
    predict,
    report,
    resume,
    run,
    sweep,
    tokenize,
    verify,
)
from yoto_cli.words import printable
from yoto_core.errors import InputError, YotoError

_WRONG_CALL = 2
_FAILED = 1


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except YotoError as error:
            click.echo("Error: " + "\n".join(map(printable, str(error).splitlines())), err=True)
            sys.exit(_WRONG_CALL if isinstance(error, InputError) else _FAILED)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="yoto")
def main() -> None:
    """Choose your model's tokenizer with one training run."""


for _module in (
    run,
    sweep,
    verify,
    resume,
    compare,
    report,
    predict,
    export,
    tokenize,
    list_plugins,
    check_plugin,
    new_plugin,
):
    main.add_command(_module.command)
