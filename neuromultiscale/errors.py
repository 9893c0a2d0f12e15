"""How the package tells users about their input."""

import warnings
from collections.abc import Collection, Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """A mistake in a file or an argument. The message says what, where, and the remedy."""


class DataWarning(UserWarning):
    """Part of the input was left out or filled in."""


def report(message: str) -> None:
    """Tell the user what was left out or filled in. Commands show and record these."""
    warnings.warn(message, DataWarning, stacklevel=3)


def listing(items: Iterable[object], most: int = 6) -> str:
    """Name the first few items and count the rest."""
    names = [str(item) for item in items]
    shown = ", ".join(names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most} more"


def counted(count: int, noun: str) -> str:
    """`1 parcel`, `1,200 parcels`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def choose(wanted: str, choices: Collection[str], what: str) -> str:
    """Return the choice that `wanted` names, in any letter case, or say what is on offer."""
    if wanted in choices:
        return wanted
    alike = [choice for choice in choices if choice.casefold() == wanted.strip().casefold()]
    if len(alike) == 1:
        return alike[0]
    near = alike or (get_close_matches(wanted, choices) if len(choices) > 12 else [])
    hint = f"Did you mean {listing(near)}?" if near else f"Choose from: {listing(choices, 30)}."
    raise InputError(f"There is no {what} named {wanted!r}. {hint}")
