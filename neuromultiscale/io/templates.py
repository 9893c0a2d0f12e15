"""Paths with `{subject}` and `{hemi}` in them."""

import glob
import os
import re
from pathlib import Path

from neuromultiscale.errors import InputError, listing
from neuromultiscale.hierarchy import HEMISPHERE_PATTERN

_FIELDS = {"{subject}": r"(?P<subject>[^/]+?)", "{hemi}": f"(?P<hemi>{HEMISPHERE_PATTERN})"}


def expand(template: str) -> dict[str, tuple[Path, ...]]:
    """Return each subject's files, left before right. `*` stands for any part of a name."""
    if "\0" in template:
        raise InputError(f"{template!r} is not a path, since it holds a null character.")
    expanded = os.path.expanduser(template)  # noqa: PTH111 (a Path would lose a last slash)
    pieces = re.split(r"(\{[^{}]*\}|\*+)", Path(expanded).as_posix())
    if "{subject}" in template and not re.search(r"(?<!\*)\{subject\}(?!\*)", template):
        remedy = "Put the character that separates them between {subject} and *, as in {subject}_*."
        raise InputError(f"{template} does not show where a subject's ID ends. {remedy}")
    search = pattern = ""
    for index, piece in enumerate(pieces):
        search += "*" if index % 2 else glob.escape(piece)
        if index % 2 == 0:
            pattern += re.escape(piece)
        elif piece.startswith("*"):
            pattern += "[^/]*"
        elif piece not in _FIELDS:
            raise InputError(f"{template} has {piece}. Only {{subject}} and {{hemi}} are known.")
        else:
            pattern += f"(?P={piece[1:-1]})" if piece in pieces[:index] else _FIELDS[piece]
    found: dict[str, dict[str, Path]] = {}
    for path in sorted(map(Path, glob.glob(re.sub(r"\*+", "*", search)))):  # noqa: PTH207
        match = re.fullmatch(pattern, path.as_posix())
        if match:
            subject = match.groupdict().get("subject", "")
            side = match.groupdict().get("hemi", "")[:1].upper()
            first = found.setdefault(subject, {}).setdefault(side, path)
            if first != path and not subject:
                problem = f"{template} matches several files: {listing([first, path])}."
                raise InputError(f"{problem} Put {{subject}} in the place of the ID.")
            if first != path:
                problem = f"Subject {subject} appears twice: {listing([first, path])}."
                raise InputError(f"{problem} Make the template match one map a subject.")
    if not found:
        raise InputError(f"No file matches {template}. Check the path and its letter case.")
    return {subject: tuple(files[s] for s in sorted(files)) for subject, files in found.items()}
