"""Which parcel of an atlas each node of a network is, and where it lies."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from neuromultiscale.atlas.atlas import Atlas
from neuromultiscale.atlas.naming import match_parcels
from neuromultiscale.errors import InputError, counted, listing, report
from neuromultiscale.spaces.standard import column_places, is_standard
from neuromultiscale.spaces.voxels import VoxelGrid


def parcels_of_nodes(nodes: Sequence[str], atlas: Atlas) -> pd.Index:
    """Nodes that are only counted from 1 follow the atlas. One that is no parcel gets None."""
    if list(nodes) == [str(number + 1) for number in range(len(nodes))]:
        if len(nodes) != len(atlas.parcels):
            raise InputError(
                f"The matrices have {counted(len(nodes), 'node')} without names, and {atlas.name} "
                f"has {counted(len(atlas.parcels), 'parcel')}. Give the atlas that made them, or "
                "name them with --nodes FILE (nodes=)."
            )
        first, *_, last = atlas.parcels
        report(
            f"The nodes have no names, so took them in the order of {atlas.name}, from {first} to "
            f"{last}. If theirs differs, name them with --nodes FILE (nodes=)."
        )
        return atlas.parcels
    matched = match_parcels(nodes, atlas, "The network")
    if others := [name for name in nodes if name not in matched]:
        report(f"{atlas.name} lacks {counted(len(others), 'node')}, not drawn: {listing(others)}.")
    return pd.Index([matched.get(name) for name in nodes], object)


def parcel_centres(atlas: Atlas) -> pd.DataFrame:
    """In mm. Cortical parcels lie on the group's midthickness surface."""
    space = atlas.labels().space
    parcels = atlas.parcels_on(space)
    columns = np.flatnonzero(parcels >= 0)
    if isinstance(space, VoxelGrid):
        places = space.centres(columns)
    elif isinstance(space, tuple) or not is_standard(space):
        raise InputError(f"{atlas.name} is not on the fs_LR 32k mesh, so it cannot be drawn.")
    else:
        places = column_places(space, "midthickness")[columns]
    return pd.DataFrame(places).groupby(atlas.parcels[parcels[columns]]).mean()
