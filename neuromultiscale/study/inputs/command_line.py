"""From options back to the words of a command line."""

from dataclasses import Field, fields

from neuromultiscale.study.inputs.flags import Options
from neuromultiscale.study.inputs.options import Names


def spelling(field: Field) -> str:
    return field.metadata.get("spelling", "--" + field.name.replace("_", "-"))


def as_arguments(group: Options) -> list[str]:
    """Spell out the options of one group that differ from their defaults. None may be a switch."""
    arguments: list[str] = []
    flags: list[str] = []
    for field in fields(group):  # type: ignore[arg-type]
        value = getattr(group, field.name)
        if value == field.default:
            continue
        if field.type == Names:
            value = ",".join(value)
        for each in value if isinstance(value, list | tuple) else [value]:
            if field.metadata.get("positional"):
                arguments.append(str(each))
            else:
                flags += [spelling(field), str(each)]
    return arguments + flags
