"""The standard fs_LR 32k mesh, and where the bundled files are."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from nibabel.affines import apply_affine

from neuromultiscale.spaces.grayordinates import CORTEX, Grayordinates

MESH_SIZE = 32_492

# An install holds the folder inside the package, and a checkout beside it.
_PACKAGE = Path(__file__).parents[1]
BUNDLED = (_PACKAGE if (_PACKAGE / "atlases").is_dir() else _PACKAGE.parent) / "atlases"


class Hemisphere(NamedTuple):
    """The HCP S1200 group average. Coordinates are (vertices, 3), and faces (triangles, 3)."""

    midthickness: np.ndarray
    inflated: np.ndarray
    sphere: np.ndarray
    flat: np.ndarray
    faces: np.ndarray
    flat_faces: np.ndarray  # Without the medial wall and the cuts.
    sulcal_depth: np.ndarray  # Negative in sulci.
    cortex: np.ndarray  # False on the medial wall.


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


@cache
def hemisphere(side: str) -> Hemisphere:
    """`L` or `R`."""
    with np.load(BUNDLED / "fs_LR_32k.npz") as arrays:
        return Hemisphere(*(arrays[f"{side}_{name}"] for name in Hemisphere._fields))


@cache
def fs_lr_32k() -> Mesh:
    """Load the fs_LR 32k mesh, with the geometry of the HCP S1200 group average."""
    return Mesh("fs_LR 32k", hemisphere("L"), hemisphere("R"))


@cache
def standard_cortex() -> Grayordinates:
    """HCP's 59,412 cortical grayordinates."""
    return Grayordinates.from_masks({side: hemisphere(side).cortex for side in CORTEX})


def is_standard(space: object) -> bool:
    """Whether a space has cortex, and all of it on the standard mesh."""
    if not isinstance(space, Grayordinates):
        return False
    return {space.mesh_sizes.get(name) for name in CORTEX.values()} - {None} == {MESH_SIZE}


def column_places(space: Grayordinates, surface: str) -> np.ndarray:
    """(columns, 3): cortical vertices on the `sphere` or `midthickness`, and voxels in mm."""
    places = np.zeros((space.size, 3))
    for side, structure in CORTEX.items():
        own = space.axis.name == structure
        places[own] = getattr(hemisphere(side), surface)[space.axis.vertex[own]]
    if (below := space.voxel_columns).size:
        places[below] = apply_affine(space.axis.affine, space.axis.voxel[below])
    return places


def medial_wall(space: Grayordinates) -> np.ndarray:
    """The columns of a space that lie on the standard mesh's medial wall."""
    wall = np.zeros(space.size, bool)
    for side, structure in CORTEX.items():
        if space.mesh_sizes.get(structure) == MESH_SIZE:
            columns = space.surface_columns[structure][~hemisphere(side).cortex]
            wall[columns[columns >= 0]] = True
    return wall
