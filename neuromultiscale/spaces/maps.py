"""Values together with the space that they belong to."""

from typing import NamedTuple

import numpy as np

from neuromultiscale.spaces.grayordinates import Grayordinates
from neuromultiscale.spaces.voxels import VoxelGrid

Space = Grayordinates | VoxelGrid
MapSpace = Space | tuple[str, ...]  # The space of a parcellated map is its parcels' names.


class BrainMap(NamedTuple):
    """A map has a value for each column of its space."""

    values: np.ndarray
    space: MapSpace


def kind_of(space: MapSpace) -> str:
    """Return `surface`, `volume` or `parcel`."""
    return "parcel" if isinstance(space, tuple) else space.kind
