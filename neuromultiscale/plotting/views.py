"""Which views of the brain a figure has, for an atlas or for a layout."""

from typing import NamedTuple

import numpy as np

from neuromultiscale.atlas.atlas import Atlas
from neuromultiscale.errors import InputError, choose, counted
from neuromultiscale.features.layout import Layout
from neuromultiscale.models.core.interfaces import require
from neuromultiscale.plotting.cortex import SURFACES, cortex_panels
from neuromultiscale.plotting.panels import Panel
from neuromultiscale.plotting.slices import slice_panels
from neuromultiscale.spaces.standard import Mesh, fs_lr_32k
from neuromultiscale.spaces.voxels import VoxelGrid

_LEFT_IS_LEFT = "Left is on the left."


class Views(NamedTuple):
    panels: list[Panel]
    note: str  # The caption must say this of them.


def mesh_of(where: Atlas | Layout) -> Mesh | None:
    """Return the mesh to draw an atlas or a layout on, if any. It is fs_LR for fsaverage too."""
    atlas = where if isinstance(where, Atlas) else where.atlas
    is_cortical = atlas.has_standard_cortex if atlas else where.mesh is not None
    return fs_lr_32k() if is_cortical else None


def is_drawable(atlas: Atlas) -> bool:
    """Say whether an atlas has default views: on the cortex, or on slices."""
    return list(atlas.sources) == ["volume"] or mesh_of(atlas) is not None


def _on_cortex(where: Atlas | Layout, surface: str) -> list[Panel]:
    mesh = mesh_of(where)
    if mesh is None:
        raise InputError(
            f"Only atlases on fs_LR 32k or fsaverage can be drawn on the cortex, and {where.name} "
            "is not one. Resample it (wb_command -cifti-resample), or use plot_intervals."
        )
    return cortex_panels(where, mesh, surface)


def atlas_views(atlas: Atlas, surface: str | None, focus: np.ndarray | None = None) -> Views:
    """Choose the views of an atlas. Slices pass through the parcels where `focus` is largest."""
    require(atlas, Atlas, "This figure takes an atlas from load_atlas")
    default = "slices" if list(atlas.sources) == ["volume"] else "inflated"
    surface = choose(surface or default, [*SURFACES, "slices"], "surface")
    if surface == "slices":
        grid = atlas.labels("volume").space
        assert isinstance(grid, VoxelGrid)
        return Views(slice_panels(grid, atlas.parcels_on(grid), focus), _LEFT_IS_LEFT)
    panels = _on_cortex(atlas, surface)
    space = atlas.labels("surface").space
    subcortical = np.unique(atlas.parcels_on(space)[space.voxel_columns])  # type: ignore[union-attr]
    hidden = int((subcortical >= 0).sum())
    return Views(panels, f"Not shown: {counted(hidden, 'subcortical parcel')}." if hidden else "")


def layout_views(layout: Layout, surface: str | None, focus: np.ndarray) -> Views:
    """Choose the views of a layout. Slices pass through the points where `focus` is largest."""
    if layout.atlas:
        return atlas_views(layout.atlas, surface)
    if isinstance(layout.space, VoxelGrid):
        choose(surface or "slices", ["slices"], "surface for a voxel layout")
        note = f"{_LEFT_IS_LEFT} The slices are those with the largest total coefficients."
        return Views(slice_panels(layout.space, layout.point_of, focus), note)
    surface = choose(surface or "inflated", SURFACES, f"surface for a {layout.name} layout")
    return Views(_on_cortex(layout, surface), "")


def volume_views(
    grid: VoxelGrid | None, in_use: np.ndarray, focus: np.ndarray, baseline: np.ndarray
) -> Views:
    """Slice the voxels that the 3D mask `in_use` marks, and shade them by their baseline.

    `focus` has a value for each voxel in use.
    """
    mask = in_use.ravel()
    low, high = np.quantile(baseline[mask], [0.02, 0.98])
    shade = np.nan_to_num((baseline - min(low, 0)) / (high - min(low, 0) or 1)).clip(0, 1)
    note = _LEFT_IS_LEFT if grid else "The first axis runs to the right."
    grid = grid or VoxelGrid.from_affine(in_use.shape, np.eye(4))
    panels = slice_panels(grid, np.where(mask, mask.cumsum() - 1, -1), focus, shade)
    return Views(panels, f"{note} The slices have the largest effects.")
