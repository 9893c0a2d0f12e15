"""Output that appears whole or not at all."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from neuromultiscale.errors import InputError

PathLike = str | os.PathLike[str]


def check_destination(path: PathLike) -> None:
    """Refuse a path that could not be written, without creating anything."""
    parent = next(folder for folder in Path(path).absolute().parents if folder.exists())
    if not parent.is_dir() or not os.access(parent, os.W_OK):
        raise InputError(f"Cannot write {path}: {parent} is not a writable folder. Choose another.")


def _swap(new: Path, target: Path, aside: Path) -> None:
    """Folders cannot be swapped in one step, so if Ctrl-C falls between the two, undo the first."""
    try:
        target.rename(aside)
        new.rename(target)
    finally:
        if not target.exists():
            aside.rename(target)


@contextmanager
def staged(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path for a file or folder, which takes the place of `path` on success."""
    check_destination(path)
    target = Path(path).resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{target.name}.", dir=target.parent) as scratch:
        draft = Path(scratch, target.name)
        yield draft
        if target.is_dir():
            if not draft.is_dir():
                raise InputError(f"Cannot write {path}: it is a folder. Give a file name.")
            _swap(draft, target, Path(scratch, f"{target.name}.replaced"))
        else:
            draft.replace(target)


def check_format(found: int, newest: int, path: PathLike) -> None:
    if found > newest:
        raise InputError(
            f"{path} has format version {found}, and this neuromultiscale reads up to "
            f"{newest}. Upgrade neuromultiscale."
        )
