"""The `yoto` command. Nothing here imports torch: each command does so when it runs."""

import errno
import os
import pkgutil
import sys
from importlib import import_module
from typing import Any, NoReturn

import click

from yoto_cli import commands, interrupts
from yoto_cli.options import RefusingRepeats
from yoto_core.errors import InputError, YotoError
from yoto_core.present.words import printable

_WRONG_CALL = 2
_FAILED = 1


def _fail(message: str, code: int) -> NoReturn:
    rank = os.environ.get("RANK") if "WORLD_SIZE" in os.environ else None
    where = "" if rank is None else f" on rank {rank}"
    click.echo(f"Error{where}: " + "\n".join(map(printable, message.splitlines())), err=True)
    if rank is not None:
        # The other ranks may be inside a collective, which an orderly exit could wait for.
        os._exit(code)
    sys.exit(code)


class _Commands(RefusingRepeats):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            with interrupts.stopping():
                return super().invoke(ctx)
        except YotoError as error:
            _fail(str(error), _WRONG_CALL if isinstance(error, InputError) else _FAILED)
        except OSError as error:
            if error.filename is None:
                raise
            too_long = error.errno == errno.ENAMETOOLONG
            _fail(f"cannot use {error.filename}: {error.strerror}", _WRONG_CALL if too_long else _FAILED)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="yoto")
def main() -> None:
    """yoto ranks tokenizers by training with them on your data, drops the weak early, and says how sure its winner is.

    Start with `yoto run`, which needs no data of your own.
    """


for _module in pkgutil.iter_modules(commands.__path__, f"{commands.__name__}."):
    for _member in vars(import_module(_module.name)).values():
        if isinstance(_member, click.Command):
            main.add_command(_member)
