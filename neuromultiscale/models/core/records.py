"""From a fitted state, which is nested dataclasses, to named values that a file holds, and back."""

from dataclasses import fields, is_dataclass
from typing import Any, get_args, get_origin, get_type_hints

Values = dict[str, Any]  # Arrays, and whatever JSON can hold.


def as_values(record: Any) -> Values:
    """Flatten a dataclass. Its fields and those of its parts must all have different names."""
    values: Values = {}
    for field in fields(record):
        value = getattr(record, field.name)
        added = as_values(value) if is_dataclass(value) else {field.name: value}
        if added.keys() & values.keys():
            raise TypeError(f"{type(record).__name__} repeats {added.keys() & values.keys()}.")
        values |= added
    return values


def _with_named_tuples(hint: Any, value: Any) -> Any:
    """JSON keeps a named tuple as a list, so the type hint says what to rebuild."""
    if value is not None and get_origin(hint) is list:
        return [_with_named_tuples(get_args(hint)[0], item) for item in value]
    for option in get_args(hint) or [hint]:
        if value is not None and hasattr(option, "_fields"):
            return option(*map(_with_named_tuples, get_type_hints(option).values(), value))
    return value


def _field(name: str, hint: Any, values: Values) -> Any:
    if is_dataclass(hint):
        return from_values(hint, values)
    for option in filter(is_dataclass, get_args(hint)):  # Of a union, the first that was stored.
        if all(field.name in values for field in fields(option)):
            return from_values(option, values)
    return _with_named_tuples(hint, values[name])


def from_values(kind: Any, values: Values) -> Any:
    """Rebuild a dataclass of this kind from what `as_values` gave."""
    return kind(**{name: _field(name, hint, values) for name, hint in get_type_hints(kind).items()})
