"""What all readers share: errors that name the file, an opened image, and picking one map."""

import logging
import math
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from xml.parsers.expat import ExpatError
from zipfile import BadZipFile

import numpy as np
from nibabel.cifti2 import Cifti2HeaderError
from nibabel.filebasedimages import ImageFileError
from nibabel.spatialimages import HeaderDataError
from nibabel.wrapstruct import WrapStructError
from scipy.io.matlab import MatReadError

from neuromultiscale.errors import InputError, choose, listing
from neuromultiscale.memory import require_memory
from neuromultiscale.spaces.maps import MapSpace

_DAMAGE = (
    *(OSError, EOFError, ValueError, SyntaxError, LookupError, zlib.error, ExpatError),
    *(MemoryError, OverflowError, ImageFileError, HeaderDataError, WrapStructError),
    *(TypeError, NotImplementedError, BadZipFile, MatReadError, Cifti2HeaderError),
)


class ImageFile(NamedTuple):
    """This is what the reader of every image format returns."""

    path: Path
    space: MapSpace | int  # A number is that of the vertices of one hemisphere's whole mesh.
    map_names: list[str]  # A map that has no name has an empty one.
    read: Callable[[int], np.ndarray]  # It returns the map at an index.
    side: str  # It is `L`, `R` or `both`, or empty if the file does not state it.
    label_names: dict[int, str]
    is_labels: bool  # The file says that it holds labels, and not measurements.


def require_file(path: Path) -> None:
    if not path.is_file():
        raise InputError(f"There is no file at {path}. Check the path.")


def _is_worth_logging(record: logging.LogRecord) -> bool:
    return "pixdim" not in record.getMessage() and record.levelno < logging.ERROR


@contextmanager
def reading(path: Path, kind: str, remedy: str = "Copy or download it again.") -> Iterator[None]:
    """Turn what a library raises on a bad file into one message.

    nibabel's remarks on the pixdim of CIFTI files are silenced too.
    """
    require_file(path)
    logger = logging.getLogger("nibabel.global")
    logger.addFilter(_is_worth_logging)
    try:
        yield
    except InputError:
        raise
    except PermissionError as error:
        raise InputError(f"You may not read {path}. Ask its owner for permission.") from error
    except _DAMAGE as error:
        cause = str(error).split("\n")[0] or "it claims more values than memory holds"
        message = f"{path} is truncated, damaged or not {kind} ({cause}). {remedy}"
        raise InputError(message) from error
    finally:
        logger.removeFilter(_is_worth_logging)


def require_room(shape: Sequence[int], path: Path) -> None:
    """Refuse a file whose values would not fit in memory, as stored and in double precision."""
    job = f"Reading the {' x '.join(f'{size:,}' for size in shape)} values of {path}"
    remedy = "Crop or resample it. If it is not so large, its header is damaged."
    require_memory(12.0 * math.prod(map(int, shape)), job, remedy)


def pick_map(path: Path, names: Sequence[str], wanted: str | None) -> int:
    """Return the index of the map with the `wanted` name, or number counted from 1."""
    if wanted is None:
        if len(names) == 1:
            return 0
        if not any(names):
            raise InputError(
                f"{path} holds a time series, or {len(names):,} unnamed maps, where one map is "
                "due. Give each subject's contrast map, or pick a number with --map (map_name=)."
            )
        problem = f"{path} holds {len(names):,} maps ({listing(names)}), where one is due."
        raise InputError(f"{problem} Pick one by name or number with --map (map_name=).")
    if wanted not in names and wanted.isdecimal() and 1 <= int(wanted) <= len(names):
        return int(wanted) - 1
    choices = [name or str(number) for number, name in enumerate(names, 1)]
    name = choose(wanted, choices, f"map in {path}")
    if choices.count(name) > 1:
        raise InputError(f"{path} has several maps named {name!r}. Pick one by its number.")
    return choices.index(name)
