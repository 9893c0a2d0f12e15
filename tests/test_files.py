"""Drafts do not outlive their process, and a failed write is explained."""

import errno
import os
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from neuromultiscale.files import remove_abandoned_drafts, staged

WRITER = """
import sys
from pathlib import Path
from neuromultiscale.files import staged

def wait(*_):
    print(flush=True)
    sys.stdin.read()

with staged(sys.argv[1]) as draft:
    draft.mkdir()
    (draft / "new.txt").touch()
    if sys.argv[2] == "writing":
        wait()
    else:
        Path.replace = wait
"""


@contextmanager
def writer(out, moment):
    """Start a process that stops while it is `writing` a folder, or `swapping` it for the old."""
    out.mkdir()
    (out / "old.txt").touch()
    command = [sys.executable, "-c", WRITER, out, moment]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        yield process


def content(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*"))


@pytest.mark.parametrize("moment", ["writing", "swapping"])
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_killed_run_leaves_the_old_folder_and_no_draft(number, moment, tmp_path):
    with writer(tmp_path / "out", moment) as process:
        process.send_signal(number)
        assert process.wait() == -number
    if number == signal.SIGKILL:
        assert list(tmp_path.glob(".*"))
        remove_abandoned_drafts(tmp_path)
    assert content(tmp_path) == ["out", "out/old.txt"]


def test_a_live_draft_and_the_users_hidden_folders_are_left_alone(tmp_path):
    others = [".neuromultiscale-draft-notes", ".out.backup01", ".out.unfinished"]
    for name in others:
        (tmp_path / name).mkdir()
    with writer(tmp_path / "out", "writing") as process:
        remove_abandoned_drafts(tmp_path)
    assert process.returncode == 0
    assert content(tmp_path) == [*others, "out", "out/new.txt"]


def test_a_draft_of_another_machine_is_removed_only_once_it_is_old(tmp_path):
    with writer(tmp_path / "out", "writing") as process:
        process.kill()
    (lock,) = tmp_path.glob(".*/lock")
    lock.write_text("another machine")
    remove_abandoned_drafts(tmp_path)
    assert lock.exists()
    os.utime(lock, (0, 0))
    remove_abandoned_drafts(tmp_path)
    assert not lock.parent.exists()


@pytest.mark.parametrize(
    ("number", "remedy"),
    [(errno.ENOSPC, "Free some space"), (errno.EDQUOT, "quota"), (errno.EFBIG, "ulimit -f")],
)
def test_a_failed_write_names_the_final_path_and_the_remedy(number, remedy, tmp_path, monkeypatch):
    def write():
        with staged("out") as folder, staged(folder / "model.nc"):
            raise OSError(number, os.strerror(number))

    monkeypatch.chdir(tmp_path)
    with pytest.raises(OSError, match=f"^Cannot write out/model.nc: .*{remedy}") as error:
        write()
    assert error.value.errno == number
    assert not content(Path())
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
