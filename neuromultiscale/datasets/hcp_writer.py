"""Writes maps where HCP's pipelines would put the SOCIAL task's TOM-RANDOM contrast."""

from functools import cache
from pathlib import Path

import nibabel as nib
import numpy as np
from nibabel import cifti2

from neuromultiscale.io.hcp_layout import results_folder
from neuromultiscale.io.nifti import as_image
from neuromultiscale.spaces.standard import fs_lr_32k
from neuromultiscale.spaces.voxels import VoxelGrid

CONTRASTS = ("RANDOM", "TOM", "RANDOM-TOM", "neg_RANDOM", "neg_TOM", "TOM-RANDOM")
GRID = VoxelGrid((91, 109, 91), ((-2, 0, 0, 90), (0, 2, 0, -126), (0, 0, 2, -72), (0, 0, 0, 1)))

_COPE = f"cope{CONTRASTS.index('TOM-RANDOM') + 1}.feat"


def _folder(subject: Path, analysis: str, inside: str) -> Path:
    feat = results_folder(subject) / "tfMRI_SOCIAL" / f"tfMRI_SOCIAL_hp200_{analysis}.feat"
    (feat / inside).mkdir(parents=True)
    (feat / "Contrasts.txt").write_text("\n".join(CONTRASTS) + "\n")
    return feat / inside


@cache
def _dtseries_header() -> bytes:
    """Return the bytes before the values, which are slow to make and the same for everyone."""
    space = fs_lr_32k().cortex()
    axes = cifti2.SeriesAxis(0, 1, 1), space.axis
    image = cifti2.Cifti2Image(np.zeros((1, space.size), np.float32), axes)
    image.nifti_header.set_intent("ConnDenseSeries", name="ConnDenseSeries")
    return image.to_bytes()[: -4 * space.size]


def write_surface(subject: Path, values: np.ndarray) -> None:
    folder = _folder(subject, "s2_level2_MSMAll", f"GrayordinatesStats/{_COPE}")
    (folder / "zstat1.dtseries.nii").write_bytes(_dtseries_header() + values.astype("f4").tobytes())


def write_volume(subject: Path, values: np.ndarray, mask: np.ndarray) -> None:
    folder = _folder(subject, "s4_level2vol", f"{_COPE}/stats")
    volume = np.zeros(GRID.size, np.float32)
    volume[mask] = values
    nib.save(as_image(volume, GRID), folder / "zstat1.nii.gz")
    nib.save(as_image(mask.astype(np.uint8), GRID), folder / "mask.nii.gz")
