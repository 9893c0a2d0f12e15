"""Axial slices through a volume."""

import numpy as np
from scipy import ndimage

from neuromultiscale.plotting.panels import BACKGROUND, UNLABELLED, Panel
from neuromultiscale.spaces.voxels import VoxelGrid

_SLICES = 7
_PIXELS = 440


def _anatomy(centres: np.ndarray) -> tuple[np.ndarray, VoxelGrid] | None:
    """Load the MNI template, if the labelled voxels lie in its brain and span much of it."""
    from nilearn.datasets import load_mni152_template  # It is slow to import.

    template = load_mni152_template(resolution=1)
    image = np.asarray(template.dataobj, np.float32)
    grid = VoxelGrid.from_affine(image.shape, template.affine)
    voxels = np.linalg.solve(grid.affine, np.c_[centres, np.ones(len(centres))].T)[:3]
    in_brain = ndimage.map_coordinates(image, voxels, order=0) > 0
    if in_brain.mean() < 0.8 or np.ptp(centres, axis=0).max() < 40:
        return None
    return (image / image.max()).ravel(), grid


def _heights(heights: np.ndarray, focus: np.ndarray | None) -> np.ndarray:
    """Space the slices evenly over the voxels, or else well apart through the largest values."""
    if focus is None:
        shares = (np.arange(_SLICES) + 0.5) / _SLICES
        return np.unique(np.quantile(heights, shares, method="nearest"))
    levels, level_of = np.unique(heights.round(), return_inverse=True)
    gap = np.ptp(levels) / (2 * _SLICES)
    chosen: list[float] = []
    for level in np.argsort(-np.bincount(level_of, focus**2), kind="stable"):
        if all(abs(levels[level] - other) > gap for other in chosen):
            chosen.append(heights[level_of == level].mean())
    return np.sort(chosen[:_SLICES])


def slice_panels(
    space: VoxelGrid, parts: np.ndarray, focus: np.ndarray | None, shade: np.ndarray | None = None
) -> list[Panel]:
    """Cut slices from below to above, with the subject's left on the left.

    `parts` is each voxel's parcel or point, and `focus` has a value for each of those. `shade` is
    an image from 0 to 1 that takes the place of the template.
    """
    centres = space.centres(np.flatnonzero(parts >= 0))
    anatomy = _anatomy(centres) if shade is None else None
    margin = 2 * np.abs(space.affine[:3, :3]).max()
    low = centres.min(axis=0) - margin
    high = centres.max(axis=0) + margin
    if anatomy is not None:
        low = np.minimum(low[:2] + margin, [-76, -110])
        high = np.maximum(high[:2] - margin, [76, 78])
    step = (high - low)[:2].max() / _PIXELS
    shape = (int((high[1] - low[1]) / step), int((high[0] - low[0]) / step), 1)

    panels = []
    for z in _heights(centres[:, 2], None if focus is None else focus[parts[parts >= 0]]):
        rows = [[0, step, 0, low[0]], [-step, 0, 0, high[1]], [0, 0, 1, z], [0, 0, 0, 1]]
        plane = VoxelGrid.from_affine(shape, np.array(rows))
        parcels = space.resample(parts, plane, UNLABELLED)
        light = np.ones(plane.size, np.float32)
        if shade is not None:
            light = 0.7 + 0.3 * space.resample(shade, plane, 1).astype(np.float32)
            parcels[space.resample(np.ones(space.size), plane, 0) == 0] = BACKGROUND
        if anatomy is not None:
            tissue = anatomy[1].resample(anatomy[0], plane, 0)
            # Points have no outlines, so only shading can show their anatomy.
            shaded = light if focus is None else 0.72 + 0.3 * tissue
            light = np.where(parcels >= 0, shaded.clip(max=1), 0.45 + 0.75 * tissue)
            parcels = np.where((parcels < 0) & (tissue < 0.1), BACKGROUND, parcels)
        panels.append(Panel(f"z = {z:.0f}", parcels.reshape(shape[:2]), light.reshape(shape[:2])))
    return panels
