"""Which parcel of an atlas each node of a network is, and where it lies."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from neuromultiscale.atlas.atlas import Atlas
from neuromultiscale.atlas.naming import match_parcels
from neuromultiscale.errors import InputError, counted, listing, report
from neuromultiscale.io.numbers import counts_from
from neuromultiscale.spaces.standard import column_coordinates


def parcels_of_nodes(nodes: Sequence[str], atlas: Atlas) -> pd.Index:
    """Nodes that are only counted from 1 follow the atlas. One that is no parcel gets None."""
    if counts_from(1, nodes):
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
    others = [name for name in nodes if name not in matched]
    if others:
        report(f"{atlas.name} lacks {counted(len(others), 'node')}, not drawn: {listing(others)}.")
    return pd.Index([matched.get(name) for name in nodes], object)


def parcel_centres(atlas: Atlas) -> pd.DataFrame:
    """Return each parcel's centre in mm. Cortical parcels lie on the midthickness surface."""
    space = atlas.labels().space
    assert atlas.mesh is not None
    if space.kind == "surface" and not atlas.mesh.holds(space):
        raise InputError(f"{atlas.name} is not on the {atlas.mesh.name} mesh, so cannot be drawn.")
    parcels = atlas.parcels_on(space)
    columns = np.flatnonzero(parcels >= 0)
    coords = column_coordinates(space, columns, atlas.mesh, "midthickness")
    return pd.DataFrame(coords).groupby(atlas.parcels[parcels[columns]]).mean()
