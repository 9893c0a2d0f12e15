"""The commands, each of which imports its code only when it runs."""

import atexit
import gc
import sys
from collections.abc import Callable
from functools import partial
from typing import Annotated

import typer

from neuromultiscale import __version__
from neuromultiscale.cli.signatures import with_flags
from neuromultiscale.study.inputs.flags import Options
from neuromultiscale.study.inputs.options import COMMANDS
from neuromultiscale.study.specs import resolve

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(__version__)
        raise typer.Exit


_FLAG = typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")


@app.callback()
def _root(version: Annotated[bool, _FLAG] = False) -> None:
    """Find whether brain maps predict a phenotype, where, and at what scale."""


def _load(name: str) -> Callable[..., None]:
    """Import a command, and keep the garbage collector from searching the libraries' objects.

    They live as long as the process, and searching them again and again takes seconds.
    """
    command = f"study.commands.{name}:run_{name}"
    if "numpy" in sys.modules:  # Another program has called this one, and its objects are its own.
        return resolve(command)
    gc.disable()
    run = resolve(command)
    gc.freeze()
    gc.enable()
    atexit.register(gc.freeze)
    return run


def _run(name: str, options: Options) -> None:
    _load(name)(options, typer.echo)


for name, group in COMMANDS.items():
    app.command(name, help=group.__doc__)(with_flags(group, partial(_run, name)))
