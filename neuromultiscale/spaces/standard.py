"""Cortical meshes, the standard fs_LR 32k one, and where the bundled files are."""

from functools import cache
from pathlib import Path
from typing import NamedTuple, TypeGuard

import numpy as np
from nibabel.affines import apply_affine

from neuromultiscale.spaces.grayordinates import CORTEX, Grayordinates
from neuromultiscale.spaces.maps import Space
from neuromultiscale.spaces.voxels import VoxelGrid

# An install holds the folder inside the package, and a checkout beside it.
_PACKAGE = Path(__file__).parents[1]
BUNDLED = (_PACKAGE if (_PACKAGE / "atlases").is_dir() else _PACKAGE.parent) / "atlases"
SPHERE_STEP = 0.01  # In mm. Registered spheres are stored as whole numbers of it.


class Hemisphere(NamedTuple):
    """Coordinates have the shape (n_vertices, 3), and faces the shape (n_triangles, 3)."""

    midthickness: np.ndarray
    inflated: np.ndarray
    sphere: np.ndarray
    flat: np.ndarray
    faces: np.ndarray
    flat_faces: np.ndarray  # These leave out the medial wall and the cuts.
    sulcal_depth: np.ndarray  # It is negative in sulci.
    cortex: np.ndarray  # It is False on the medial wall.

    @property
    def on_flat_map(self) -> np.ndarray:
        """The vertices that have a place on the flat map."""
        if len(self.flat_faces):
            return np.unique(self.flat_faces)
        return np.flatnonzero(np.isfinite(self.flat[:, 0]))


class Mesh(NamedTuple):
    """A cortical surface mesh, whose two hemispheres have the same number of vertices."""

    name: str
    left: Hemisphere
    right: Hemisphere

    def hemisphere(self, side: str) -> Hemisphere:
        """Return the left hemisphere for "L", and the right one for "R"."""
        return {"L": self.left, "R": self.right}[side]

    @property
    def size(self) -> int:
        """The number of vertices in a hemisphere."""
        return len(self.left.cortex)

    def cortex(self) -> Grayordinates:
        """Return the space of the vertices off the medial wall, left before right."""
        return Grayordinates.from_masks({side: self.hemisphere(side).cortex for side in CORTEX})

    def holds(self, space: object) -> TypeGuard[Grayordinates]:
        """Return whether a space has cortex, and all of it is on this mesh."""
        if not isinstance(space, Grayordinates):
            return False
        return {space.mesh_sizes.get(name) for name in CORTEX.values()} - {None} == {self.size}

    def medial_wall(self, space: Grayordinates) -> np.ndarray:
        """Flag the columns of a space that lie on this mesh's medial wall."""
        wall = np.zeros(space.size, bool)
        for side, structure in CORTEX.items():
            if space.mesh_sizes.get(structure) == self.size:
                columns = space.surface_columns[structure][~self.hemisphere(side).cortex]
                wall[columns[columns >= 0]] = True
        return wall


@cache
def hemisphere(side: str) -> Hemisphere:
    """Load the `L` or `R` hemisphere of the fs_LR 32k mesh."""
    with np.load(BUNDLED / "fs_LR_32k.npz") as arrays:
        return Hemisphere(*(arrays[f"{side}_{name}"] for name in Hemisphere._fields))


@cache
def fs_lr_32k() -> Mesh:
    """Load the fs_LR 32k mesh, with the geometry of the HCP S1200 group average."""
    return Mesh("fs_LR 32k", hemisphere("L"), hemisphere("R"))


def column_coordinates(space: Space, columns: np.ndarray, mesh: Mesh, surface: str) -> np.ndarray:
    """Locate vertices on the mesh's `sphere` or `midthickness`, and voxels in mm.

    The result has the shape (n_columns, 3).
    """
    if isinstance(space, VoxelGrid):
        return space.centres(columns)
    coords = np.zeros((space.size, 3))
    for side, structure in CORTEX.items():
        on_side = space.axis.name == structure
        coords[on_side] = getattr(mesh.hemisphere(side), surface)[space.axis.vertex[on_side]]
    voxels = space.voxel_columns
    if voxels.size:
        coords[voxels] = apply_affine(space.axis.affine, space.axis.voxel[voxels])
    return coords[columns]
