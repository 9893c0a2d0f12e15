"""Values together with the places they belong to."""

from typing import NamedTuple

import numpy as np

from neuromultiscale.spaces.grayordinates import Grayordinates
from neuromultiscale.spaces.voxels import VoxelGrid

Space = Grayordinates | VoxelGrid


class BrainMap(NamedTuple):
    """A value for each column of a space. A parcellated map's space is its parcels' names."""

    values: np.ndarray
    space: Space | tuple[str, ...]
