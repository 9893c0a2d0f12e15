"""Which views of the brain a figure has, for an atlas or for a layout."""

from typing import NamedTuple

import numpy as np

from neuromultiscale.atlas.atlas import Atlas
from neuromultiscale.errors import InputError, choose, counted
from neuromultiscale.features.layout import Layout
from neuromultiscale.plotting.cortex import SURFACES, cortex_panels, is_on_standard_mesh
from neuromultiscale.plotting.panels import Panel
from neuromultiscale.spaces.voxels import VoxelGrid

_LEFT_IS_LEFT = "Left is on the left."


class Views(NamedTuple):
    panels: list[Panel]
    note: str  # What the caption must say of them.


def _slices(
    space: VoxelGrid, parts: np.ndarray, focus: np.ndarray | None, shade: np.ndarray | None = None
) -> list[Panel]:
    from neuromultiscale.plotting.slices import slice_panels  # nilearn is slow to import.

    return slice_panels(space, parts, focus, shade)


def atlas_views(atlas: Atlas, surface: str | None) -> Views:
    surface = surface or ("slices" if list(atlas.sources) == ["volume"] else "inflated")
    if (surface := choose(surface, [*SURFACES, "slices"], "surface")) == "slices":
        grid = atlas.labels("volume").space
        assert isinstance(grid, VoxelGrid)
        return Views(_slices(grid, atlas.parcels_on(grid), None), _LEFT_IS_LEFT)
    if not is_on_standard_mesh(atlas):
        raise InputError(
            f"Only atlases on the fs_LR 32k mesh can be drawn on the cortex, and {atlas.name} is "
            "not one. Resample it (wb_command -cifti-resample), or use plot_intervals."
        )
    space = atlas.labels("surface").space
    below = np.unique(atlas.parcels_on(space)[space.voxel_columns])  # type: ignore[union-attr]
    hidden = int((below >= 0).sum())
    note = f"Not shown: {counted(hidden, 'subcortical parcel')}." if hidden else ""
    return Views(cortex_panels(atlas, surface), note)


def layout_views(layout: Layout, surface: str | None, focus: np.ndarray) -> Views:
    """Slices pass through the points where `focus` is largest."""
    if isinstance(layout.space, VoxelGrid):
        choose(surface or "slices", ["slices"], "surface for a voxel layout")
        note = f"{_LEFT_IS_LEFT} The slices are those with the largest total coefficients."
        return Views(_slices(layout.space, layout.point_of, focus), note)
    surface = choose(surface or "inflated", SURFACES, f"surface for a {layout.name} layout")
    return Views(cortex_panels(layout, surface), "")


def volume_views(
    grid: VoxelGrid | None,
    shape: tuple[int, ...],
    in_use: np.ndarray,
    focus: np.ndarray,
    baseline: np.ndarray,
) -> Views:
    """Of the voxels in use, shaded by their baseline. `focus` has a value for each of them."""
    low, high = np.quantile(baseline[in_use], [0.02, 0.98])
    shade = np.nan_to_num((baseline - min(low, 0)) / (high - min(low, 0) or 1)).clip(0, 1)
    own, note = np.where(in_use, in_use.cumsum() - 1, -1), _LEFT_IS_LEFT
    if grid is None:
        grid, note = VoxelGrid.from_affine(shape, np.eye(4)), "The first axis runs to the right."
    return Views(_slices(grid, own, focus, shade), f"{note} The slices have the largest effects.")
