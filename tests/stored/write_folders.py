"""Stores a small result folder of each command, from simulated data, with what `predict` gave.

Run it for a new format version that changes `run.json`: python tests/stored/write_folders.py. Never
rewrite an older one. Figures, maps and the report are not kept, since no command reads them.
"""

import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd

import neuromultiscale as nms
from neuromultiscale.models.core.storage import FORMAT_VERSION

N_SUBJECTS = 40
SHORT = "--chains 2 --draws 8 --jobs 1"
PEOPLE = "--phenotypes people.csv"
VOLUMES = "sub-{subject}.nii"

# Each folder's name, the command that wrote it, and the arguments of `predict`, if it applies.
COMMANDS = {
    "demo": ("demo --subjects 20", "glasser.csv"),
    "fit-multiscale": (
        f"fit parcels.csv --hierarchy levels.csv {PEOPLE} --target group --covariates age,site "
        f"--cv 2 --permutations 2 {SHORT}",
        f"parcels.csv {PEOPLE}",
    ),
    "fit-voronoi": (
        f"fit {VOLUMES} --atlas none --model voronoi --cells 3,6 --moves 200 {PEOPLE} "
        f"--target score --covariates age --cv 0 {SHORT}",
        f"{VOLUMES} {PEOPLE}",
    ),
    "fit-parafac": (
        f"fit {VOLUMES} --atlas none --model parafac --rank 2 {PEOPLE} --target group --cv 0 "
        f"{SHORT}",
        VOLUMES,
    ),
    "phenotypes": (
        f"phenotypes people.csv --target score --covariates age,site --moves 100 --cv 2 {SHORT}",
        "people.csv",
    ),
    "activation": (f"activation bold.nii --events events.tsv --rank 2 --moves 20 {SHORT}", None),
    "connectome": (f"connectome networks.npz {PEOPLE} --predictors age --rank 2 {SHORT}", None),
}


def noise(*shape):
    """It comes from no random generator, whose stream could change."""
    return np.sin(np.arange(np.prod(shape)).reshape(shape) ** 2.0 % 100_003)


def write_inputs(folder):
    subjects = pd.RangeIndex(1, N_SUBJECTS + 1, name="subject")
    volumes = noise(N_SUBJECTS, 4, 4, 3)
    affine = np.diag([4.0, 4, 4, 1])
    for subject, volume in zip(subjects, volumes, strict=True):
        nib.Nifti1Image(volume.astype("f4"), affine).to_filename(folder / f"sub-{subject}.nii")

    values = volumes.reshape(N_SUBJECTS, -1)
    pd.DataFrame(values[:, :6], subjects, list("abcdef")).to_csv(folder / "parcels.csv")
    levels = pd.DataFrame({"side": list("LLLRRR"), "parcel": list("abcdef")})
    levels.to_csv(folder / "levels.csv", index=False)
    parcels = nms.load_atlas("glasser360").parcels
    pd.DataFrame(noise(N_SUBJECTS, 360), subjects, parcels).to_csv(folder / "glasser.csv")

    score = values[:, [0, 1, 20, 30]].sum(axis=1)
    people = {
        "score": score,
        "group": np.where(score > 0, "patient", "control"),
        "age": 50 + 20 * values[:, 20],
        "site": np.where(values[:, 21] > 0, "Köln", "Lund"),
    }
    pd.DataFrame(people, subjects).to_csv(folder / "people.csv")

    networks = noise(N_SUBJECTS, 6, 6)
    networks[:, :3, :3] += values[:, 20, None, None]
    np.savez(folder / "networks.npz", Y=networks + networks.mT, subject=subjects)

    scans = 100 + noise(4, 4, 3, 60)
    scans[:2, :2, :, np.arange(60) % 20 >= 12] += 2
    bold = nib.Nifti1Image(scans.astype("f4"), affine)
    bold.header.set_zooms((4, 4, 4, 2))
    bold.header.set_xyzt_units("mm", "sec")
    bold.to_filename(folder / "bold.nii")
    events = pd.DataFrame({"onset": [20, 60, 100], "duration": 16, "trial_type": "go"})
    events.to_csv(folder / "events.tsv", sep="\t", index=False)


def _run(arguments, folder):
    command = [sys.executable, "-m", "neuromultiscale", *shlex.split(arguments)]
    subprocess.run(command, cwd=folder, check=True)


def _store(name, scratch, stored):
    command, new_subjects = COMMANDS[name]
    _run(f"{command} --out {name}", scratch)
    unread = shutil.ignore_patterns("*.png", "*.html", "*.nii", "*.nii.gz")
    shutil.copytree(scratch / name, stored / name, ignore=unread)
    record = stored / name / "run.json"
    # Absolute paths would say where this ran.
    record.write_text(re.sub(r'"/[^"]*/(atlases|simulated)\b', r'"\1', record.read_text()))
    if new_subjects:
        _run(f"predict {name} {new_subjects} --out {name}.tsv", scratch)
        shutil.copy(scratch / f"{name}.tsv", stored)


if __name__ == "__main__":
    if (stored := Path(__file__).parent / f"format-{FORMAT_VERSION}" / "folders").exists():
        sys.exit(f"{stored} exists. Raise the format version first.")
    with tempfile.TemporaryDirectory() as scratch:
        write_inputs(Path(scratch))
        for name in COMMANDS:
            _store(name, Path(scratch), stored)
