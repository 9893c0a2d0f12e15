"""Which files of a result folder a command wrote, and keeping the others when it is replaced."""

import json
import os
import re
import shutil
from itertools import count
from pathlib import Path
from typing import Any

RECORD = "run.json"

# Folders of version 0.1.0 do not list their files, so these are what each command could write.
_SHARED = r"run\.json|model\.nc|report\.html"
_IMAGE = r"\.(json|nii\.gz|dscalar\.nii)"
_SCORES = r"(scores|comparisons|stability|permutations|predictions)\.tsv|predictions\.json"
_OF_ACTIVATION = (
    rf"(design|clusters)\.tsv|activation\.png|(coefficients|sign_probability|uncertainty){_IMAGE}"
)
_OF_CONNECTOME = rf"(nodes|edges)\.(tsv|png)|network\.png|node_probability{_IMAGE}"
_OF_PHENOTYPES = rf"{_SCORES}|(effects|curves)\.tsv|(levels(_\d+)?|resolutions)\.png"
_OF_FIT = (
    rf"{_SCORES}|(regions|levels|covariates|curves|planted)\.tsv|regions\.json"
    r"|(levels|intervals|slices|covariates|inclusion|sign_probability|boundary|planted)\.png"
    rf"|(coefficients|uncertainty){_IMAGE}"
)


def _unlisted_names(record: dict[str, Any]) -> str:
    if "n_scans" in record:
        return _OF_ACTIVATION
    if "p_values" in record:
        return _OF_CONNECTOME
    return _OF_PHENOTYPES if "predictors" in record else _OF_FIT


def written_files(folder: Path) -> list[Path]:
    """List the files of a result folder that its command wrote."""
    record = json.loads((folder / RECORD).read_bytes())
    files = [path for path in folder.iterdir() if path.is_file()]
    if isinstance(record.get("files"), list):
        return [path for path in files if path.name in record["files"]]
    names = f"{_SHARED}|{_unlisted_names(record)}"
    return [path for path in files if re.fullmatch(names, path.name)]


def record_files(folder: Path) -> None:
    """Add the names of a new folder's files to its record."""
    path = folder / RECORD
    record = json.loads(path.read_bytes())
    record["files"] = sorted(entry.name for entry in folder.iterdir())
    path.write_text(json.dumps(record, indent=2, ensure_ascii=False) + "\n", "utf-8")


def _link(source: str | Path, destination: str | Path) -> None:
    """A hard link takes no room, and a file that is being edited stays the same file."""
    try:
        os.link(source, destination)
    except OSError:
        shutil.copy2(source, destination)


def keep_other_files(old: Path, new: Path) -> list[str]:
    """Give the new folder whatever else was put in the old one, which is left as it is.

    Return the names of what was kept. One that a new result has taken gets a prefix.
    """
    kept = []
    for path in sorted(set(old.iterdir()) - set(written_files(old))):
        destination = new / path.name
        if destination.exists():
            names = (f"kept-{number}-{path.name}" for number in count(1))
            destination = new / next(name for name in names if not (old / name).exists())
        if path.is_symlink():
            destination.symlink_to(path.readlink())
        elif path.is_dir():
            shutil.copytree(path, destination, symlinks=True, copy_function=_link)
        else:
            _link(path, destination)
        is_renamed = destination.name != path.name
        kept.append(f"{path.name} (as {destination.name})" if is_renamed else path.name)
    return kept
