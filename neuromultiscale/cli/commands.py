"""The commands, each of which imports its code only when it runs."""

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


def _run(name: str, options: Options) -> None:
    resolve(f"study.commands.{name}:run_{name}")(options, typer.echo)


for name, group in COMMANDS.items():
    app.command(name, help=group.__doc__)(with_flags(group, partial(_run, name)))
