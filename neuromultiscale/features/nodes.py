"""Which parcel of an atlas each node of a network is, and where it lies."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from neuromultiscale.atlas.atlas import PARCEL_ORDERS, Atlas
from neuromultiscale.atlas.naming import match_parcels
from neuromultiscale.errors import InputError, counted, listing, report
from neuromultiscale.io.connectomes import Connectomes
from neuromultiscale.io.numbers import counts_from
from neuromultiscale.spaces.fsaverage import cortex_size
from neuromultiscale.spaces.standard import column_coordinates


def _check_count(n_nodes: int, atlas: Atlas) -> None:
    if n_nodes != len(atlas.parcels):
        raise InputError(
            f"The matrices have {counted(n_nodes, 'node')} without names, and {atlas.name} has "
            f"{counted(len(atlas.parcels), 'parcel')}. Give the atlas that made them, or name "
            "them with --nodes FILE (nodes=)."
        )


def name_in_order(connectomes: Connectomes, atlas: Atlas | None, order: str) -> Connectomes:
    """Name the nodes after the atlas's parcels, in the order that the user states."""
    if atlas is None:
        raise InputError("--node-order is an order of an atlas's parcels. Give --atlas too.")
    if connectomes.nodes and not counts_from(1, connectomes.nodes):
        raise InputError("The nodes have names, and are matched by those. Leave out --node-order.")
    _check_count(connectomes.matrices.shape[1], atlas)
    names = atlas.parcels_in_order(order)
    report(f"Named the nodes after the parcels of {atlas.name}, from {names[0]} to {names[-1]}.")
    return replace(connectomes, nodes=names)


def _refuse_unnamed(atlas: Atlas) -> None:
    orders: dict[str, list[str]] = {}
    for order in PARCEL_ORDERS:
        with suppress(InputError):  # An atlas with a parcel on the midline has no left half.
            names = atlas.parcels_in_order(order)
            if names not in orders.values():
                orders[order] = names
    choices = [
        f"if they run from {names[0]} to {names[-1]} {PARCEL_ORDERS[order]}, add --node-order "
        f"{order}"
        for order, names in orders.items()
    ]
    raise InputError(
        f"The nodes have no names, and tools order the parcels of {atlas.name} differently, so "
        f"say which is which: {'; '.join(choices)}; or else list their names with --nodes FILE. "
        "In Python, fit the model with nodes=atlas.parcels_in_order(ORDER), or with their names."
    )


def parcels_of_nodes(nodes: Sequence[str], atlas: Atlas) -> pd.Index:
    """Match nodes to parcels by name, and never by position. One that is no parcel gets None."""
    if counts_from(1, nodes):
        _check_count(len(nodes), atlas)
        if list(nodes) != list(atlas.parcels):
            _refuse_unnamed(atlas)
    matched = match_parcels(nodes, atlas, "The network")
    others = [name for name in nodes if name not in matched]
    if others:
        report(f"{atlas.name} lacks {counted(len(others), 'node')}, not drawn: {listing(others)}.")
    return pd.Index([matched.get(name) for name in nodes], object)


def parcel_centres(atlas: Atlas) -> pd.DataFrame:
    """Return each parcel's centre in mm. Cortical parcels lie on the midthickness surface."""
    space = atlas.labels().space
    assert atlas.mesh is not None
    if cortex_size(space) and not atlas.has_standard_cortex:
        raise InputError(f"{atlas.name} is on no standard mesh, so it cannot be drawn.")
    parcels = atlas.parcels_on(space)
    columns = np.flatnonzero(parcels >= 0)
    coords = column_coordinates(space, columns, atlas.mesh, "midthickness")
    return pd.DataFrame(coords).groupby(atlas.parcels[parcels[columns]]).mean()
