"""The 19 subcortical structures of the standard CIFTI grayordinates."""

from functools import cache, reduce
from operator import add
from typing import NamedTuple

import numpy as np
from nibabel.cifti2 import BrainModelAxis

from neuromultiscale.spaces.grayordinates import Grayordinates
from neuromultiscale.spaces.standard import BUNDLED


class Structure(NamedTuple):
    """It has these two names."""

    freesurfer: str
    cifti: str


# They have FreeSurfer's label numbers, and CIFTI's order.
STRUCTURES = {
    26: Structure("Left-Accumbens-area", "ACCUMBENS_LEFT"),
    58: Structure("Right-Accumbens-area", "ACCUMBENS_RIGHT"),
    18: Structure("Left-Amygdala", "AMYGDALA_LEFT"),
    54: Structure("Right-Amygdala", "AMYGDALA_RIGHT"),
    16: Structure("Brain-Stem", "BRAIN_STEM"),
    11: Structure("Left-Caudate", "CAUDATE_LEFT"),
    50: Structure("Right-Caudate", "CAUDATE_RIGHT"),
    8: Structure("Left-Cerebellum-Cortex", "CEREBELLUM_LEFT"),
    47: Structure("Right-Cerebellum-Cortex", "CEREBELLUM_RIGHT"),
    28: Structure("Left-VentralDC", "DIENCEPHALON_VENTRAL_LEFT"),
    60: Structure("Right-VentralDC", "DIENCEPHALON_VENTRAL_RIGHT"),
    17: Structure("Left-Hippocampus", "HIPPOCAMPUS_LEFT"),
    53: Structure("Right-Hippocampus", "HIPPOCAMPUS_RIGHT"),
    13: Structure("Left-Pallidum", "PALLIDUM_LEFT"),
    52: Structure("Right-Pallidum", "PALLIDUM_RIGHT"),
    12: Structure("Left-Putamen", "PUTAMEN_LEFT"),
    51: Structure("Right-Putamen", "PUTAMEN_RIGHT"),
    10: Structure("Left-Thalamus", "THALAMUS_LEFT"),
    49: Structure("Right-Thalamus", "THALAMUS_RIGHT"),
}


@cache
def subcortical_voxels() -> Grayordinates:
    """Return the 31,870 standard voxels, in their standard order."""
    with np.load(BUNDLED / "aseg.npz") as arrays:
        keys = arrays["volume"]
        affine = arrays["affine"]
    parts = []
    for key, structure in STRUCTURES.items():
        voxels = np.argwhere(key == keys.T)[:, ::-1]  # The first index changes fastest.
        parts.append(BrainModelAxis(structure.cifti, voxels, None, affine, keys.shape))
    return Grayordinates(reduce(add, parts))
