"""Output that appears whole or not at all, and whose drafts do not outlive their process."""

import errno
import os
import platform
import shutil
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from neuromultiscale.errors import InputError

PathLike = str | os.PathLike[str]

_PREFIX = ".neuromultiscale-draft-"
# A scratch folder holds the lock of its process, the draft, and briefly what the draft replaces.
_LOCK = "lock"
_NEW = "new"
_OLD = "old"
_DAY = 24 * 3600

_NOT_WRITABLE = "Get permission to write there, or choose another folder."
_REMEDIES = {
    errno.ENOSPC: "Free some space on that disk, or write to another.",
    errno.EDQUOT: "Free some of your quota, or write to another disk.",
    errno.EFBIG: "Raise the limit on the size of a file (ulimit -f), or write to another disk.",
    errno.EACCES: _NOT_WRITABLE,
    errno.EPERM: _NOT_WRITABLE,
    errno.EROFS: _NOT_WRITABLE,
    errno.ENAMETOOLONG: "Choose a shorter name.",
}
FULL_DISK = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)

_open_scratch: dict[Path, int] = {}  # Each has the process that made it, since a fork copies this.
_swept: set[Path] = set()


class WriteError(OSError):
    """A file could not be written. The message has its path, the cause and the remedy."""

    def __init__(self, number: int | None, cause: str, path: PathLike) -> None:
        super().__init__(number, cause, os.fspath(path))

    def __str__(self) -> str:
        other = "Check that the disk has room and can be written to, and try again."
        remedy = _REMEDIES.get(self.errno or 0, other)
        return f"Cannot write {self.filename}: {self.strerror}. {remedy}"


def user_path(path: PathLike) -> Path:
    """Expand `~`. pathlib's own method raises for a name such as `~old.csv`."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def check_destination(path: PathLike) -> None:
    """Refuse a path that could not be written, without creating anything."""
    parent = next(filter(os.path.exists, Path(path).absolute().parents))
    if not parent.is_dir() or not os.access(parent, os.W_OK | os.X_OK):
        raise InputError(f"Cannot write {path}: {parent} is not a writable folder. Choose another.")


def _take_lock(file: BinaryIO) -> bool:
    """Return whether it was taken. The system frees a lock when its process ends, however."""
    if sys.platform == "win32":
        return False
    import fcntl

    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        return False
    return True


def _discard(scratch: Path) -> None:
    """Remove a scratch folder. What was set aside goes back, unless the draft took its place."""
    with suppress(OSError):
        for old in (scratch / _OLD).glob("*"):
            if (scratch / _NEW / old.name).exists():
                old.rename(scratch.parent / old.name)
        # The lock goes last, so that the next run can finish a removal that was cut short.
        for part in (_OLD, _NEW):
            shutil.rmtree(scratch / part, ignore_errors=True)
        shutil.rmtree(scratch)


def _is_abandoned(scratch: Path) -> bool:
    """Some shared disks keep a lock to the machine that took it, so another's draft must be old."""
    try:
        with (scratch / _LOCK).open("r+b") as lock:
            is_local = lock.read() == platform.node().encode()
            is_old = time.time() - os.fstat(lock.fileno()).st_mtime > _DAY
            return (is_local or is_old) and _take_lock(lock)
    except OSError:
        return False


def remove_abandoned_drafts(folder: Path) -> None:
    """Remove the drafts in a folder whose processes were killed."""
    for scratch in folder.glob(f"{_PREFIX}*"):
        if scratch not in _open_scratch and not scratch.is_symlink() and _is_abandoned(scratch):
            _discard(scratch)


def _terminate(number: int, frame: object) -> None:
    """Remove this process's drafts, and then end as the signal would have ended it."""
    signal.signal(number, signal.SIG_IGN)
    for scratch, process in reversed(list(_open_scratch.items())):
        if process == os.getpid():
            _discard(scratch)
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
    sys.exit(128 + number)  # The first process of a container outlives its own signal.


@contextmanager
def _handling_sigterm() -> Iterator[None]:
    """A program that has its own handler keeps it."""
    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        yield
        return
    signal.signal(signal.SIGTERM, _terminate)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """Yield a hidden folder, which goes at the end, on SIGTERM, or after SIGKILL in a later run."""
    if parent not in _swept:  # Listing a folder of checkpoints for each new one would be slow.
        _swept.add(parent)
        remove_abandoned_drafts(parent)
    with _handling_sigterm():
        scratch = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent))
        _open_scratch[scratch] = os.getpid()
        try:
            # The lock gets its name only once it is held, so no other run can find it free.
            with (scratch / f"{_LOCK}.new").open("wb") as lock:
                lock.write(platform.node().encode())
                lock.flush()
                if _take_lock(lock):
                    Path(lock.name).rename(scratch / _LOCK)
                (scratch / _NEW).mkdir()
                yield scratch / _NEW
        finally:
            _discard(scratch)
            del _open_scratch[scratch]


def _write_error(error: OSError, path: PathLike, draft: Path | None) -> WriteError:
    """Name the file as the user would find it, and not as it is in the draft."""
    failed = Path(error.filename) if isinstance(error.filename, str) else None
    if failed and draft and failed.is_relative_to(draft):
        path = Path(path, failed.relative_to(draft))
    return WriteError(error.errno, error.strerror or str(error), path)


@contextmanager
def staged(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path for a file or folder, which takes the place of `path` on success."""
    check_destination(path)
    target = Path(path).resolve()
    draft = None
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with scratch_folder(target.parent) as folder:
            draft = folder / target.name
            yield draft
            if target.is_dir():
                if not draft.is_dir():
                    raise InputError(f"Cannot write {path}: it is a folder. Give a file name.")
                # Folders cannot be swapped in one step. If the second fails, the first is undone.
                aside = folder.with_name(_OLD)
                aside.mkdir()
                target.rename(aside / target.name)
            draft.replace(target)
    except OSError as error:
        raise _write_error(error, path, draft) from error


def check_format(found: int, newest: int, path: PathLike) -> None:
    if found > newest:
        raise InputError(
            f"{path} has format version {found}, and this neuromultiscale reads up to "
            f"{newest}. Upgrade neuromultiscale."
        )
