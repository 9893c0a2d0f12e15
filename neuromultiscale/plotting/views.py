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
from neuromultiscale.plotting.structures import (
    stored_parcels,
    structure_parcels,
    subcortical_parcels,
    voxel_space,
)
from neuromultiscale.plotting.subcortex import subcortex_panels
from neuromultiscale.spaces.standard import Mesh, fs_lr_32k
from neuromultiscale.spaces.voxels import VoxelGrid

_LEFT_IS_LEFT = "Left is on the left."
_MOVED_APART = (
    "Subcortical structures have FreeSurfer's borders, and are moved apart and drawn at different "
    "sizes."
)
_LEAST_PIXELS = 50  # A parcel that has fewer, about 3 square mm, is lost in its outline.


class Views(NamedTuple):
    lines: list[list[Panel]]  # A map has a line of panels, and another if it has a subcortex too.
    note: str  # The caption must say this of them.
    is_subcortical: np.ndarray | None = None  # For each parcel, if they are an atlas's views.


def _has_cortex(atlas: Atlas) -> bool:
    """Say whether any parcel has vertices. A file may store the cortex and leave it unlabelled."""
    if voxel_space(atlas) is None:
        return "surface" in atlas.sources
    return bool((stored_parcels(atlas)[0] >= 0).any())


def mesh_of(where: Atlas | Layout) -> Mesh | None:
    """Return the mesh to draw the cortex on, if any. It is fs_LR for fsaverage too."""
    atlas = where if isinstance(where, Atlas) else where.atlas
    if atlas is None:
        return None if where.mesh is None else fs_lr_32k()
    return fs_lr_32k() if atlas.has_standard_cortex and _has_cortex(atlas) else None


def is_drawable(atlas: Atlas) -> bool:
    """Say whether an atlas has default views: on meshes, or on slices."""
    if _has_cortex(atlas):
        return atlas.has_standard_cortex
    return bool(atlas.sources)


def _default_surface(atlas: Atlas) -> str:
    on_meshes = not atlas.sources or _has_cortex(atlas) or structure_parcels(atlas)
    return "inflated" if on_meshes else "slices"


def hidden_parcels(atlas: Atlas, panels: list[Panel] | None = None) -> np.ndarray:
    """Flag the parcels with subcortical voxels that the panels, by default the meshes, miss."""
    numbers = np.arange(len(atlas.parcels))
    if voxel_space(atlas) is None:
        return np.zeros(len(numbers), bool)
    counts = np.zeros(len(numbers))
    for panel in subcortex_panels(atlas) if panels is None else panels:
        counts += np.bincount(panel.parcels[panel.parcels >= 0], minlength=len(numbers))
    return np.isin(numbers, stored_parcels(atlas)[1]) & (counts < _LEAST_PIXELS)


def _on_cortex(where: Atlas | Layout, surface: str) -> list[Panel]:
    mesh = mesh_of(where)
    if mesh is None:
        raise InputError(
            f"Only atlases on fs_LR 32k or fsaverage can be drawn on the cortex, and {where.name} "
            "is not one. Resample it (wb_command -cifti-resample), or use plot_intervals."
        )
    return cortex_panels(where, mesh, surface)


def _on_meshes(atlas: Atlas, surface: str) -> Views:
    subcortex = subcortex_panels(atlas)
    cortex = _on_cortex(atlas, surface) if _has_cortex(atlas) or not subcortex else []
    notes = [_MOVED_APART] if subcortex else []
    hidden = hidden_parcels(atlas, subcortex)
    if hidden.any():
        missed = counted(int(hidden.sum()), "subcortical parcel")
        notes.append(f"Not shown: {missed}, for which there are slices.")
    lines = [line for line in (cortex, subcortex) if line]
    return Views(lines, " ".join(notes), subcortical_parcels(atlas))


def _on_slices(atlas: Atlas, focus: np.ndarray | None) -> Views:
    """An atlas that has no volume is sliced through the voxels of its CIFTI labels.

    Unless there is a focus, those slices pass through any parcels that the meshes miss.
    """
    note = _LEFT_IS_LEFT
    space = None if "volume" in atlas.sources else voxel_space(atlas)
    if space is None:
        grid = atlas.labels("volume").space
        assert isinstance(grid, VoxelGrid)
        parts = atlas.parcels_on(grid)
    else:
        grid = VoxelGrid.from_affine(space.axis.volume_shape, space.axis.affine)
        voxels = np.ravel_multi_index(space.axis.voxel[space.voxel_columns].T, grid.shape)
        parts = np.full(grid.size, -1)
        parts[voxels] = stored_parcels(atlas)[1]
        if parts.max() < 0:
            raise InputError(f"Atlas {atlas.name} labels no voxel, so draw it on a surface.")
        note += " The cortex is not shown." if _has_cortex(atlas) else ""
        hidden = hidden_parcels(atlas)
        if focus is None and hidden.any():
            focus = hidden.astype(float)
    return Views([slice_panels(grid, parts, focus)], note, subcortical_parcels(atlas))


def atlas_views(atlas: Atlas, surface: str | None, focus: np.ndarray | None = None) -> Views:
    """Choose the views of an atlas. Slices pass through the parcels where `focus` is largest."""
    require(atlas, Atlas, "This figure takes an atlas from load_atlas")
    surface = choose(surface or _default_surface(atlas), [*SURFACES, "slices"], "surface")
    return _on_slices(atlas, focus) if surface == "slices" else _on_meshes(atlas, surface)


def layout_views(layout: Layout, surface: str | None, focus: np.ndarray) -> Views:
    """Choose the views of a layout. Slices pass through the points where `focus` is largest."""
    if layout.atlas:
        return atlas_views(layout.atlas, surface)
    if isinstance(layout.space, VoxelGrid):
        choose(surface or "slices", ["slices"], "surface for a voxel layout")
        note = f"{_LEFT_IS_LEFT} The slices are those with the largest total coefficients."
        return Views([slice_panels(layout.space, layout.point_of, focus)], note)
    surface = choose(surface or "inflated", SURFACES, f"surface for a {layout.name} layout")
    return Views([_on_cortex(layout, surface)], "")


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
    return Views([panels], f"{note} The slices have the largest effects.")
