"""Lists of subjects or nodes, which name the entries of an array in their order."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from neuromultiscale.errors import InputError, counted
from neuromultiscale.files import PathLike, user_path
from neuromultiscale.io.subject_columns import USUAL_NAMES
from neuromultiscale.io.tables import read_lines, read_rows

# These are in order of preference. The last two keys for nodes could mean other things.
SUBJECT_KEYS = ("subject", "subjects", "participant_id", "subject_id", "subject_ids", "ids", "id")
NODE_KEYS = ("nodes", "node", "node_names", "parcels", "regions", "rois", "labels", "names")
_HEADERS = (*SUBJECT_KEYS, *NODE_KEYS, "name", "label", "parcel")

Names = PathLike | Sequence[object] | np.ndarray


def _as_name(entry: object) -> str:
    """Return an entry as text. `numpy.savetxt` writes whole numbers with an exponent."""
    name = (entry.decode() if isinstance(entry, bytes) else str(entry)).strip()
    return f"{float(name):.0f}" if re.fullmatch(r"\d\.\d{18}e\+\d\d", name) else name


def _read_list(path: Path, noun: str) -> list[str]:
    """Read names from one row or one column, which may start with a header."""
    rows, _ = read_rows(path)
    names = list(filter(None, rows[0][1])) if len(rows) == 1 else read_lines(path)
    headers = (*_HEADERS, *USUAL_NAMES) if noun == "subject" else _HEADERS
    return names[1:] if names[0].casefold() in headers else names


def read_names(given: Names, count: int, noun: str, where: str) -> list[str]:
    """Read a list or a file that names each of the `count` subjects or nodes in `where`."""
    if isinstance(given, str | os.PathLike):
        names = _read_list(user_path(given), noun)
        source = str(given)
    else:
        names = np.ravel(np.asarray(given)).tolist()
        source = f"the list of {noun}s"
    if len(names) != count:
        raise InputError(
            f"There {'is' if count == 1 else 'are'} {counted(count, noun)} in {where}, but "
            f"{len(names):,} in {source}. Name each once, in their order."
        )
    return list(map(_as_name, names))
