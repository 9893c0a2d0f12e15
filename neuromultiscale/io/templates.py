"""Paths with `{subject}`, `{session}` and `{hemi}` in them."""

import glob
import os
import re
from pathlib import Path

from neuromultiscale.errors import InputError, listing, name_row
from neuromultiscale.hierarchy import HEMISPHERE_PATTERN
from neuromultiscale.io.sessions import SESSION_FIELD, RowKey, subject_of

_FIELDS = {
    "{subject}": r"(?P<subject>[^/]+?)",
    SESSION_FIELD: r"(?P<session>[^/]+?)",
    "{hemi}": f"(?P<hemi>{HEMISPHERE_PATTERN})",
}
_NEIGHBOURS = re.compile(r"\{(subject|session)\}([^{}*/]*)\{(subject|session)\}")


def _check_fields(template: str) -> None:
    if "\0" in template:
        raise InputError(f"{template!r} is not a path, since it holds a null character.")
    for field, what in {"{subject}": "a subject's ID", SESSION_FIELD: "a session"}.items():
        if field in template and not re.search(rf"(?<!\*){re.escape(field)}(?!\*)", template):
            remedy = f"Put the character that separates them between {field} and *"
            raise InputError(
                f"{template} does not show where {what} ends. {remedy}, as in {field}_*."
            )


def _check_division(template: str, match: re.Match[str]) -> None:
    """`{subject}_{session}` could divide `NYU_01_pre` at either underscore."""
    neighbours = _NEIGHBOURS.search(template)
    if neighbours:
        first, between, second = neighbours.groups()
        is_repeated = any(template.count(f"{{{name}}}") > 1 for name in (first, second))
        if between in match[second] and not is_repeated:
            raise InputError(
                f"{template} does not show where the {first} ends and the {second} starts in "
                f"{match[0]}. Rename the files, with something between the two that is in neither."
            )


def _refuse_second(template: str, row: RowKey, paths: list[Path]) -> None:
    if not subject_of(row):
        problem = f"{template} matches several files: {listing(paths)}."
        raise InputError(f"{problem} Put {{subject}} in the place of the ID.")
    problem = f"Subject {name_row(row)} appears twice: {listing(paths)}."
    if isinstance(row, tuple):
        raise InputError(f"{problem} Make the template match one map a session.")
    remedy = f"Make the template match one map a subject, or put {SESSION_FIELD} where they differ."
    raise InputError(f"{problem} {remedy}")


def expand_rows(template: str) -> dict[RowKey, tuple[Path, ...]]:
    """Return the files of each subject, or of each subject and session, left before right.

    `*` stands for any part of a name. Without `{subject}`, the subject is empty.
    """
    _check_fields(template)
    expanded = os.path.expanduser(template)  # noqa: PTH111 (a Path would lose a last slash)
    pieces = re.split(r"(\{[^{}]*\}|\*+)", Path(expanded).as_posix())
    search = pattern = ""
    for index, piece in enumerate(pieces):
        search += "*" if index % 2 else glob.escape(piece)
        if index % 2 == 0:
            pattern += re.escape(piece)
        elif piece.startswith("*"):
            pattern += "[^/]*"
        elif piece not in _FIELDS:
            known = "{subject}, {session} and {hemi}"
            raise InputError(f"{template} has {piece}. Only {known} are known.")
        else:
            pattern += f"(?P={piece[1:-1]})" if piece in pieces[:index] else _FIELDS[piece]
    found: dict[RowKey, dict[str, Path]] = {}
    for path in sorted(map(Path, glob.glob(re.sub(r"\*+", "*", search)))):  # noqa: PTH207
        match = re.fullmatch(pattern, path.as_posix())
        if match:
            _check_division(template, match)
            subject = match.groupdict().get("subject", "")
            row = (subject, match["session"]) if SESSION_FIELD in template else subject
            side = match.groupdict().get("hemi", "")[:1].upper()
            first = found.setdefault(row, {}).setdefault(side, path)
            if first != path:
                _refuse_second(template, row, [first, path])
    if not found:
        raise InputError(f"No file matches {template}. Check the path and its letter case.")
    return {row: tuple(files[side] for side in sorted(files)) for row, files in found.items()}


def expand(template: str) -> dict[str, tuple[Path, ...]]:
    """Return each subject's files, for an input that has no sessions."""
    if SESSION_FIELD in template:
        problem = f"{template} has {SESSION_FIELD}, which only maps and parcel tables take."
        raise InputError(f"{problem} Write one session in its place.")
    return {subject_of(row): paths for row, paths in expand_rows(template).items()}
