"""What all image readers share: errors that name the file, and picking one map of several."""

import logging
import math
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from xml.parsers.expat import ExpatError

from nibabel.filebasedimages import ImageFileError
from nibabel.spatialimages import HeaderDataError
from nibabel.wrapstruct import WrapStructError

from neuromultiscale.errors import InputError, choose, listing
from neuromultiscale.memory import require_memory

_DAMAGE = (
    *(OSError, EOFError, ValueError, SyntaxError, LookupError, zlib.error, ExpatError),
    *(MemoryError, OverflowError, ImageFileError, HeaderDataError, WrapStructError),
)


def require_file(path: Path) -> None:
    if not path.is_file():
        raise InputError(f"There is no file at {path}. Check the path.")


def _is_news(record: logging.LogRecord) -> bool:
    return "pixdim" not in record.getMessage() and record.levelno < logging.ERROR


@contextmanager
def reading(path: Path, kind: str) -> Iterator[None]:
    """Turn whatever nibabel raises into one message, and quiet its remarks on CIFTI's pixdim."""
    require_file(path)
    logger = logging.getLogger("nibabel.global")
    logger.addFilter(_is_news)
    try:
        yield
    except InputError:
        raise
    except _DAMAGE as error:
        cause = str(error).split("\n")[0] or "it claims more values than memory holds"
        raise InputError(
            f"{path} is truncated, damaged or not {kind} ({cause}). Copy or download it again."
        ) from error
    finally:
        logger.removeFilter(_is_news)


def require_room(shape: Sequence[int], path: Path) -> None:
    """For the values that a header claims, as stored and in double precision."""
    require_memory(
        12.0 * math.prod(map(int, shape)),
        f"Reading the {' x '.join(f'{size:,}' for size in shape)} values of {path}",
        "Crop or resample it. If it is not so large, its header is damaged.",
    )


def pick_map(path: Path, names: Sequence[str], wanted: str | None) -> int:
    """The position of the map with the `wanted` name, or number counted from 1."""
    if wanted is None:
        if len(names) == 1:
            return 0
        if not any(names):
            raise InputError(
                f"{path} holds a time series, or {len(names):,} unnamed maps, where one map is "
                "due. Give each subject's contrast map, or pick a number with --map (map_name=)."
            )
        raise InputError(
            f"{path} holds {len(names):,} maps ({listing(names)}), where one is due. Pick one by "
            "name or number with --map (map_name=)."
        )
    if wanted not in names and wanted.isdecimal() and 1 <= int(wanted) <= len(names):
        return int(wanted) - 1
    choices = [name or str(number) for number, name in enumerate(names, 1)]
    name = choose(wanted, choices, f"map in {path}")
    if choices.count(name) > 1:
        raise InputError(f"{path} has several maps named {name!r}. Pick one by its number.")
    return choices.index(name)
