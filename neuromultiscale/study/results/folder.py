"""Where results may be written."""

import hashlib
import json
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from neuromultiscale.errors import InputError, listing
from neuromultiscale.files import check_destination, remove_abandoned_drafts, staged
from neuromultiscale.study.inputs.options import FolderOptions
from neuromultiscale.study.notes import Say
from neuromultiscale.study.results.contents import RECORD, keep_other_files, record_files

_NO_BEARING_ON_RESULTS = {"out", "jobs", "scheduler", "overwrite"}


def is_result_folder(folder: Path) -> bool:
    try:
        return "neuromultiscale" in json.loads((folder / RECORD).read_bytes())["versions"]
    except (OSError, ValueError, LookupError, TypeError):
        return False


def refuse_inputs(out: Path, inputs: Iterable[Path]) -> None:
    inside = [path for path in inputs if path.resolve().is_relative_to(out.resolve())]
    if inside:
        raise InputError(f"Writing {out} would replace {inside[0]}, which is in use. Change --out.")


def check_folder(options: FolderOptions, inputs: Iterable[Path] = ()) -> None:
    """Only an empty folder, or with `overwrite` a result folder, is ever replaced."""
    out = options.out
    check_destination(out)
    remove_abandoned_drafts(out.resolve().parent)
    remove_abandoned_drafts(out.resolve())
    if not out.exists():
        return
    if out.is_file() or (any(out.iterdir()) and not is_result_folder(out)):
        raise InputError(f"{out} exists and is not a result folder. Give --out a new folder.")
    if any(out.iterdir()) and not options.overwrite:
        raise InputError(f"{out} already holds results. Add --overwrite, or change --out.")
    refuse_inputs(out, [Path.cwd(), *inputs])


def _unfinished_folder(out: Path) -> Path:
    """Checkpoints go beside the result folder, which must appear whole or not at all."""
    out = out.resolve()
    return out.with_name(f".{out.name}.unfinished")


def checkpoint_folder(record: dict[str, Any], out: Path) -> Path:
    """Name a folder for this run's inputs and options, and remove any that is for others."""
    options = {k: v for k, v in record["options"].items() if k not in _NO_BEARING_ON_RESULTS}
    atlases = record.get("atlas") or record.get("several_maps")
    identity = json.dumps([options, record["inputs_sha256"], atlases], default=str)
    folder = _unfinished_folder(out) / hashlib.sha256(identity.encode()).hexdigest()[:16]
    if not folder.exists():
        shutil.rmtree(folder.parent, ignore_errors=True)
    return folder


@contextmanager
def publishing(options: FolderOptions, say: Say) -> Iterator[Path]:
    """Yield a folder to fill, which then becomes `--out`. The user's files in that are kept."""
    out = options.out
    kept = []
    with staged(out) as folder:
        folder.mkdir()
        yield folder
        record_files(folder)
        check_folder(options)  # It may have appeared meanwhile.
        if is_result_folder(out):
            kept = keep_other_files(out, folder)
    shutil.rmtree(_unfinished_folder(out), ignore_errors=True)
    if kept:
        say(f"Kept what else was in {out}: {listing(kept)}.")
    say(f"Results are in {out}. Start with {out / 'report.html'}.")
