"""How large each region of an atlas is, and where it lies."""

from typing import NamedTuple, cast

import nibabel as nib
import numpy as np
import pandas as pd

from neuromultiscale.atlas.atlas import Atlas
from neuromultiscale.io.formats import NIFTI, image_format
from neuromultiscale.spaces.fsaverage import cortex_size
from neuromultiscale.spaces.grayordinates import Grayordinates
from neuromultiscale.spaces.maps import Space
from neuromultiscale.spaces.standard import column_coordinates

_MNI_CODE = 4  # It is NIFTI_XFORM_MNI_152.
# The subcortical voxels of HCP's standard grayordinates lie on this grid.
_MNI_2MM = [[-2, 0, 0, 90], [0, 2, 0, -126], [0, 0, 2, -72], [0, 0, 0, 1]]


class Locations(NamedTuple):
    table: pd.DataFrame  # Each `level` and `region` has its `size`, `x`, `y` and `z`.
    unit: str  # It is what `size` counts.
    space: str  # It is what the coordinates are.

    def columns(self) -> dict[str, str]:
        """Say what the columns mean."""
        centre = f"Of the region's point that is nearest to its centroid: {self.space}."
        size = f"The region's number of {self.unit} in the atlas's label file."
        return {"size": size} | dict.fromkeys("xyz", centre)


def _has_coordinates(atlas: Atlas, space: Space) -> bool:
    return not getattr(space, "mesh_sizes", None) or atlas.has_standard_cortex


def _name_space(atlas: Atlas, space: Space) -> str:
    """Call coordinates MNI only if the atlas, its mesh or its header shows that they are."""
    if isinstance(space, Grayordinates):
        if not _has_coordinates(atlas, space):
            return "unknown, since the atlas is on neither fs_LR 32k nor fsaverage"
        if not cortex_size(space) and np.allclose(space.axis.affine, _MNI_2MM):
            return "MNI coordinates in mm"
        cortex = "MNI coordinates in mm, on the HCP S1200 average midthickness surface"
        if space.voxel_columns.size and not np.allclose(space.axis.affine, _MNI_2MM):
            return f"{cortex}, but the label file's own coordinates for subcortical voxels"
        return cortex
    if atlas.is_builtin:
        return "MNI coordinates in mm"
    path = atlas.paths("volume")[0]
    if image_format(path) == NIFTI:
        header = cast(nib.Nifti1Image, nib.load(path)).header
        if (header["sform_code"] or header["qform_code"]) == _MNI_CODE:
            return "MNI coordinates in mm"
    return "the label file's own coordinates in mm, which its header does not call MNI"


def _central(points: np.ndarray) -> np.ndarray:
    """The centroid of a folded or scattered region can lie outside it, and this point cannot."""
    if not len(points):
        return np.full(3, np.nan)
    return points[np.square(points - points.mean(axis=0)).sum(axis=1).argmin()]


def locate_regions(atlas: Atlas, kind: str | None = None) -> Locations:
    """Measure every region of every level, in the atlas's `surface` or `volume` labels."""
    space = atlas.labels(kind).space
    parcels = atlas.parcels_on(space)
    columns = np.flatnonzero(parcels >= 0)
    points = np.full((len(columns), 3), np.nan)
    if atlas.mesh and _has_coordinates(atlas, space):
        points = column_coordinates(space, columns, atlas.mesh, "midthickness")

    rows = []
    for level, names in atlas.hierarchy.items():
        codes, regions = pd.factorize(names)
        region_of = codes[parcels[columns]]
        for code, region in enumerate(regions):
            inside = points[region_of == code]
            rows.append((level, region, len(inside), *_central(inside).round(1)))
    table = pd.DataFrame(rows, columns=["level", "region", "size", "x", "y", "z"])
    is_empty = table["size"] == 0  # Two of Schaefer's 1,000 parcels have no vertex on fs_LR.
    if (
        is_empty.any()
        and atlas.is_builtin
        and space.kind == "surface"
        and "volume" in atlas.sources
    ):
        table.loc[is_empty, [*"xyz"]] = locate_regions(atlas, "volume").table[[*"xyz"]]
    unit = "voxels"
    if isinstance(space, Grayordinates) and space.mesh_sizes:
        unit = "grayordinates" if space.voxel_columns.size else "vertices"
    return Locations(table, unit, _name_space(atlas, space))
