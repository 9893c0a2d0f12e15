"""How an option is declared: once, as a field of a frozen dataclass that also holds its help.

The command line builds its flags from these fields. A field that is a dataclass is a group of them.
"""

from collections.abc import Iterable
from dataclasses import MISSING, dataclass, field, fields, is_dataclass, make_dataclass
from typing import Any, dataclass_transform

from neuromultiscale.study.specs import ModelSpec


@dataclass_transform(kw_only_default=True, frozen_default=True)
class Options:
    """A group of options. Each subclass is a frozen dataclass, which takes only keywords."""

    def __init_subclass__(cls) -> None:
        dataclass(frozen=True, kw_only=True)(cls)


def flag(
    help: str,
    metavar: str | None = None,
    panel: str | None = None,
    default: object = None,
    **details: object,
) -> Any:
    """Declare an optional flag. The `details` are `min`, `max`, and a `spelling` of its name."""
    metadata = {"help": help, "metavar": metavar, "rich_help_panel": panel, **details}
    return field(default=default, metadata=metadata)


def required(help: str, metavar: str) -> Any:
    return flag(help, metavar, default=MISSING)


def argument(help: str, metavar: str) -> Any:
    return flag(help, metavar, default=MISSING, positional=True)


def model_flags(specs: Iterable[ModelSpec]) -> Any:
    """Make an option group of the flags that these models declare. Each defaults to None."""
    declared = {entry.name: entry for spec in specs for entry in spec.flags}
    group = [
        (name, entry.type | None, flag(entry.help, entry.metavar, entry.panel, min=entry.minimum))
        for name, entry in declared.items()
    ]
    return make_dataclass("ModelFlags", group, frozen=True)


def flatten(options: Any) -> dict[str, Any]:
    """Return the value of each flag, whichever group it is in."""
    values: dict[str, Any] = {}
    for entry in fields(options):
        value = getattr(options, entry.name)
        values |= flatten(value) if is_dataclass(value) else {entry.name: value}
    return values
