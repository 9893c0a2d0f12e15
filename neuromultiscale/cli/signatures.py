"""From a command's dataclass of options to the signature that Typer reads, and back."""

import re
from collections.abc import Callable, Iterator
from dataclasses import MISSING, Field, fields, is_dataclass
from inspect import Parameter, Signature
from pathlib import Path
from typing import Any

import typer

from neuromultiscale.study.inputs.command_line import spelling


def _names(texts: list[str]) -> tuple[str, ...]:
    """Split a flag that may be repeated, and may each time hold several names."""
    return tuple(filter(None, (name.strip() for name in ",".join(texts).split(","))))


def _whole_numbers(text: str) -> tuple[int, ...]:
    if not re.fullmatch(r"\s*[0-9]+(\s*[,xX]\s*[0-9]+)*\s*", text):
        raise ValueError("Give whole numbers, as in 69x180 or 20,80,320.")
    return tuple(map(int, re.findall("[0-9]+", text)))


def _not_zero(jobs: int) -> int:
    if jobs == 0:
        raise typer.BadParameter("Give 1 or more, or -1 for every core.")
    return jobs


# Typer cannot parse these types. Each has the type that it parses instead, and the conversion.
_CONVERTED: dict[object, tuple[object, Callable[[Any], tuple]]] = {
    tuple[Path, ...]: (list[Path], tuple),
    tuple[str, ...]: (list[str], _names),
    tuple[str, ...] | None: (str, lambda text: _names([text])),
    tuple[int, ...] | None: (str, _whole_numbers),
}
_CHECKS = {"jobs": _not_zero}


def _flags(group: Any) -> Iterator[Field]:
    for field in fields(group):
        yield from _flags(field.type) if is_dataclass(field.type) else [field]


def _parameter(field: Field) -> Parameter:
    details = {name: value for name, value in field.metadata.items() if name != "spelling"}
    default = field.default
    annotation = field.type
    if field.type in _CONVERTED:
        default = MISSING if default is MISSING else None
        annotation = _CONVERTED[field.type][0]
    if details.pop("positional", False):
        info = typer.Argument(**details)
    else:
        default = ... if default is MISSING else default
        info = typer.Option(default, spelling(field), callback=_CHECKS.get(field.name), **details)
    return Parameter(field.name, Parameter.KEYWORD_ONLY, default=info, annotation=annotation)


def _convert(field: Field, value: object) -> object:
    if field.type not in _CONVERTED:
        return value
    try:
        return field.default if value is None else _CONVERTED[field.type][1](value)
    except ValueError as error:
        raise typer.BadParameter(str(error), param_hint=spelling(field)) from error


def _build(group: Any, parsed: dict[str, object]) -> Any:
    values = {}
    for field in fields(group):
        if is_dataclass(field.type):
            values[field.name] = _build(field.type, parsed)
        else:
            values[field.name] = _convert(field, parsed[field.name])
    return group(**values)


def with_flags(group: Any, run: Callable[[Any], None]) -> Callable[..., None]:
    """Give a function of options a parameter for each flag, with the required ones first."""

    def command(**parsed: object) -> None:
        run(_build(group, parsed))

    flags = sorted(_flags(group), key=lambda field: field.default is not MISSING)
    command.__signature__ = Signature(list(map(_parameter, flags)))  # type: ignore[attr-defined]
    return command
