"""Where the voxels of an Analyze image lie, which its header does not wholly say."""

from pathlib import Path

import nibabel as nib
import numpy as np
from scipy.io import whosmat

from neuromultiscale.errors import InputError, report
from neuromultiscale.spaces.voxels import VoxelGrid

# The MNI templates fill this box, in mm, at any resolution. Its centre is 25 mm from their origin.
_MNI_EXTENT = (182, 218, 182)
_MNI_CORNER = (90, -126, -72)

# These name no file, so that a cohort gets each once.
_RADIOLOGICAL = (
    "Analyze images do not say which way is left, unless SPM's .mat file does. They were taken to "
    "be stored from right to left (radiological order), as SPM and FSL take them. If they are not, "
    "left and right are swapped in every result: save them as NIfTI with their true orientation."
)
_NO_ORIGIN = "Analyze images that state no origin were taken to have it {}."


def _stored_voxel_sizes(image: nib.AnalyzeImage) -> np.ndarray:
    """nibabel drops their signs when it loads an image."""
    with image.file_map["header"].get_prepare_fileobj("rb") as file:
        return nib.AnalyzeHeader.from_fileobj(file, check=False)["pixdim"][1:4]


def analyze_grid(image: nib.Spm2AnalyzeImage, path: Path) -> VoxelGrid:
    """Go by SPM's .mat file if there is one, and report whatever had to be assumed."""
    shape = image.shape[:3]
    affine = image.affine.copy()
    sidecar = Path(str(image.file_map["mat"].filename))
    if sidecar.is_file() and sidecar.stat().st_size:
        # SPM99 wrote only the matrix `M`, which leaves out the flip.
        if "mat" not in [name for name, *_ in whosmat(sidecar)]:
            report(_RADIOLOGICAL)
        return VoxelGrid.from_affine(shape, affine)

    sizes = _stored_voxel_sizes(image)
    if (sizes < 0).any():
        raise InputError(
            f"{path} is an Analyze image with a negative voxel size, on whose meaning programs "
            "disagree, so it does not say which way is left. Save it as NIfTI with the program "
            "that made it."
        )
    report(_RADIOLOGICAL)
    if not image.header["origin"][:3].any():
        if np.allclose(sizes * shape, _MNI_EXTENT, rtol=0, atol=1.5):
            affine[:3, 3] = _MNI_CORNER
            report(_NO_ORIGIN.format("where the MNI templates do, since they have that size"))
        else:
            report(_NO_ORIGIN.format("at their centre. The atlas must have its origin there too"))
    return VoxelGrid.from_affine(shape, affine)
