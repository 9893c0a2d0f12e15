"""Builds a smooth, closed mesh of each subcortical structure from CIFTI's standard labels.

ENIGMA's meshes are not used. They lie up to 3 mm from these labels, and hold as little as a third
of a structure's volume.
"""

from pathlib import Path

import nibabel as nib
import numpy as np
from nibabel.affines import apply_affine
from scipy import ndimage, sparse
from sources import Sources, write_arrays

from neuromultiscale.plotting.structures import MESH_STEP
from neuromultiscale.spaces.subcortex import STRUCTURES

# These are in mm. A large structure is drawn smaller, so its mesh can be coarser.
_SPACING = 1.5
_LARGE_SPACING = 2.8
_LARGE_VOLUME = 20_000
_SMOOTHING_PASSES = 40


def _resample(mask: np.ndarray, affine: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return a smoothed mask of the same volume on a grid in RAS order, and that grid's affine."""
    voxel_size = abs(affine[0, 0])
    volume = mask.sum() * voxel_size**3
    spacing = _LARGE_SPACING if volume > _LARGE_VOLUME else _SPACING
    centres = apply_affine(affine, np.argwhere(mask))
    fine = np.diag([spacing, spacing, spacing, 1])
    fine[:3, 3] = centres.min(axis=0) - 4 * spacing
    shape = (np.ptp(centres, axis=0) / spacing).astype(int) + 9
    blurred = ndimage.gaussian_filter(mask.astype(float), spacing / voxel_size)
    values = ndimage.affine_transform(blurred, np.linalg.solve(affine, fine), output_shape=shape)
    values = values.round(6)  # So that no library's last digit decides a tie.
    inside = values >= np.sort(values, axis=None)[-round(volume / spacing**3)]
    pieces = ndimage.label(inside)[0]
    return ndimage.binary_fill_holes(pieces == np.bincount(pieces[inside]).argmax()), fine


def _boundary(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the corners and the squares of a mask's outer faces, anticlockwise from outside."""
    squares = []
    for axis in range(3):
        normal, first, second = np.roll(np.eye(3, dtype=int), -axis, axis=0)
        square = normal + np.array([0 * first, first, first + second, second])
        change = np.diff(mask.astype(int), axis=axis)
        squares.append(np.argwhere(change < 0)[:, None] + square)
        squares.append(np.argwhere(change > 0)[:, None] + square[::-1])
    corners, index = np.unique(np.vstack(squares).reshape(-1, 3), axis=0, return_inverse=True)
    return corners - 0.5, index.reshape(-1, 4)


def _smooth(points: np.ndarray, squares: np.ndarray) -> np.ndarray:
    """Step towards the neighbours' mean and back in turn, which does not shrink the mesh."""
    edges = squares.ravel(), np.roll(squares, 1, axis=1).ravel()
    neighbours = sparse.csr_array((np.ones(squares.size), edges))
    counts = neighbours.sum(axis=1)[:, None]
    for step in [0.6, -0.62] * _SMOOTHING_PASSES:
        points = points + step * (neighbours @ points / counts - points)
    return points


def build_subcortex_meshes(sources: Sources, out: Path) -> None:
    image = nib.load(sources["hcp/Atlas_ROIs.2.nii.gz"])
    keys = np.asarray(image.dataobj)
    arrays = {}
    for key in STRUCTURES:
        mask, affine = _resample(keys == key, image.affine)
        corners, squares = _boundary(mask)
        points = _smooth(apply_affine(affine, corners), squares)
        arrays[f"{key}_points"] = (points / MESH_STEP).round().astype("i2")
        arrays[f"{key}_faces"] = squares[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3).astype("u2")
    write_arrays(out / "subcortex_meshes.npz", arrays)
