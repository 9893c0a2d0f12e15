"""A cortical and a subcortical atlas as one."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from neuromultiscale.atlas.atlas import Atlas
from neuromultiscale.atlas.sources import LabelSource
from neuromultiscale.errors import InputError, listing
from neuromultiscale.hierarchy import check_hierarchy
from neuromultiscale.io.labels import LabelFile
from neuromultiscale.spaces.grayordinates import Grayordinates
from neuromultiscale.spaces.voxels import VoxelGrid


class JoinedLabels(NamedTuple):
    """The subcortex's labels are numbered from `shift` on, and win any voxel that both claim."""

    cortex: Atlas
    subcortex: Atlas
    kind: str
    shift: int

    def paths(self, download: bool = True) -> tuple[Path, ...]:
        parts = self.cortex, self.subcortex
        return tuple(path for part in parts for path in part.sources[self.kind].paths(download))

    def read(self) -> LabelFile:
        outer = self.cortex.labels(self.kind)
        inner = self.subcortex.labels(self.kind)
        outer_keys = np.where(outer.keys <= self.shift, outer.keys, 0)
        inner_keys = np.where(inner.keys > 0, inner.keys + self.shift, 0)
        if isinstance(outer.space, VoxelGrid) and isinstance(inner.space, VoxelGrid):
            grid = _finer_cover(outer.space, inner.space)
            inner_keys = inner.space.resample(inner_keys, grid, outside=0)
            outer_keys = outer.space.resample(outer_keys, grid, outside=0)
            return outer._replace(keys=np.where(inner_keys > 0, inner_keys, outer_keys), space=grid)
        assert isinstance(outer.space, Grayordinates)
        assert isinstance(inner.space, Grayordinates)
        is_vertex = outer.space.axis.surface_mask
        if (outer_keys[~is_vertex] > 0).any():
            raise InputError(f"{self.cortex.name} has a subcortex of its own. Give it alone.")
        space = Grayordinates(outer.space.axis[is_vertex] + inner.space.axis)
        return outer._replace(keys=np.append(outer_keys[is_vertex], inner_keys), space=space)


def _finer_cover(cortex: VoxelGrid, subcortex: VoxelGrid) -> VoxelGrid:
    """The subcortex's grid spans the whole brain, so it serves unless the cortex's is finer."""
    sizes = [abs(np.linalg.det(grid.affine)) for grid in (cortex, subcortex)]
    return cortex if sizes[0] < sizes[1] else subcortex


def _to_depth(hierarchy: pd.DataFrame, levels: list[str]) -> pd.DataFrame:
    """Levels that a hierarchy lacks repeat its parcels, so each region keeps its own level."""
    columns = np.minimum(np.arange(len(levels)), hierarchy.shape[1] - 1)
    return hierarchy.iloc[:, columns].set_axis(levels, axis=1)


def join_atlases(cortex: Atlas, subcortex: Atlas) -> Atlas:
    """No region holds parcels of both, so thickness is never summed with volume."""
    shared = cortex.parcels.intersection(subcortex.parcels)
    if len(shared):
        problem = f"{cortex.name} and {subcortex.name} both have {listing(shared, 3)}."
        raise InputError(f"{problem} Give one of them alone.")
    *coarser, finest = cortex.hierarchy.columns
    levels = [*coarser, *subcortex.hierarchy.columns[len(coarser) : -1], finest]
    parts = [_to_depth(part.hierarchy, levels) for part in (cortex, subcortex)]
    name = f"{cortex.name}+{subcortex.name}"

    shift = max(cortex.parcel_of_key)
    sources: dict[str, LabelSource] = {
        kind: JoinedLabels(cortex, subcortex, kind, shift) if kind in subcortex.sources else source
        for kind, source in cortex.sources.items()
    }
    shifted = {key + shift: parcel for key, parcel in subcortex.parcel_of_key.items()}
    return Atlas(
        name,
        check_hierarchy(pd.concat(parts), name),
        sources,
        cortex.parcel_of_key | shifted,
        cortex.aliases | subcortex.aliases,
        mesh=cortex.mesh,
        sides=cortex.sides | subcortex.sides,
        parts=(cortex, subcortex),
        is_builtin=cortex.is_builtin,
        only_for_tables=cortex.only_for_tables,
    )
