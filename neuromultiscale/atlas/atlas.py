"""An atlas: where each parcel is, and how parcels nest."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from neuromultiscale.atlas.downloads import Download, fetch
from neuromultiscale.errors import InputError, choose, listing
from neuromultiscale.hierarchy import SIDE_NAMES, named_sides
from neuromultiscale.io.labels import LabelFile, read_labels
from neuromultiscale.spaces.grayordinates import Grayordinates
from neuromultiscale.spaces.maps import Space
from neuromultiscale.spaces.standard import Mesh
from neuromultiscale.spaces.voxels import VoxelGrid

Sources = dict[str, Download | tuple[Path, ...]]

PARCEL_ORDERS = {
    "labels": "by label number",
    "left-first": "with the whole left hemisphere first",
}


@dataclass(eq=False, repr=False)
class Atlas:
    """A parcellation and its hierarchy, as `load_atlas` returns them.

    Attributes
    ----------
    name : str
        The name of a built-in atlas, or of the label file.
    hierarchy : pandas.DataFrame of shape (n_parcels, n_levels)
        It has a row per parcel, indexed by name, and a column per level from coarse to fine.
    sources : dict
        The label files for `surface` maps and for `volume` maps, where the atlas has them.
    parcel_of_key : dict
        The parcel that each label number stands for.
    aliases : dict
        Other names by which a table may call the parcels.
    opened : dict
        The label files that have been read so far.
    mesh : Mesh or None
        The mesh that gives surface labels their geometry and medial wall, if they are on it. An
        atlas that is only a hierarchy has none.
    sides : dict
        The hemisphere that each parcel lies in: `L`, `R` or `both`.
    """

    name: str
    hierarchy: pd.DataFrame
    sources: Sources = field(default_factory=dict)
    parcel_of_key: dict[int, str] = field(default_factory=dict)
    aliases: dict[str, str] = field(default_factory=dict)
    opened: dict[str, LabelFile] = field(default_factory=dict)
    mesh: Mesh | None = None
    sides: dict[str, str] = field(default_factory=dict)

    def __repr__(self) -> str:
        levels = ", ".join(f"{name}: {n}" for name, n in self.hierarchy.nunique().items())
        return f"Atlas({self.name!r}, {levels})"

    @property
    def parcels(self) -> pd.Index:
        """The names of the parcels, in the order of the hierarchy."""
        return self.hierarchy.index

    @property
    def lookups(self) -> list[Path]:
        """The files, other than label files, that gave the parcels their names."""
        return [path for labels in self.opened.values() for path in labels.lookups]

    def parcels_in_order(self, order: str) -> list[str]:
        """List the parcels in an order that other tools use, to name the nodes of a matrix.

        Parameters
        ----------
        order : {"labels", "left-first"}
            With "labels" they follow their numbers in the label file, and a pair of files has
            the left one first. "left-first" has the left hemisphere's parcels in that order, and
            then the right's. Glasser's label file has the right hemisphere first.

        Returns
        -------
        list of str
            The names of the parcels.
        """
        numbered = [name for _, name in sorted(self.parcel_of_key.items()) if name in self.parcels]
        names = numbered or list(self.parcels)
        if choose(order, PARCEL_ORDERS, "order of parcels") == "labels":
            return names
        sides = self.sides | named_sides(names)
        unsided = [name for name in names if sides.get(name) not in SIDE_NAMES]
        if unsided:
            raise InputError(
                f"{self.name} has parcels in neither hemisphere ({listing(unsided, 3)}), which "
                "left-first does not place. List the nodes' names with --nodes FILE (nodes=)."
            )
        return sorted(names, key=lambda name: sides[name] == "R")

    def paths(self, kind: str) -> tuple[Path, ...]:
        """Find the label files, and download them if need be.

        Parameters
        ----------
        kind : {"surface", "volume"}
            The kind of map that the labels are for.

        Returns
        -------
        tuple of pathlib.Path
            It holds one file, or a GIFTI pair.
        """
        if kind not in self.sources:
            remedy = {"surface": "a dlabel or GIFTI", "volume": "a NIfTI"}[kind]
            raise InputError(
                f"Atlas {self.name} has no {kind} labels. Use gordon333, which has both kinds, "
                f"or {remedy} label file."
            )
        source = self.sources[kind]
        return (fetch(source),) if isinstance(source, Download) else source

    def labels(self, kind: str | None = None) -> LabelFile:
        """Read the label image.

        Parameters
        ----------
        kind : {"surface", "volume"}, optional
            The default is the surface, if the atlas has one.

        Returns
        -------
        LabelFile
            It has the `space`, label `keys` of shape (n_columns,), and the keys' `names`.
        """
        kind = kind or next(iter(self.sources), "surface")
        if kind not in self.opened:
            self.opened[kind] = read_labels(self.paths(kind), needs_names=not self.parcel_of_key)
        return self.opened[kind]

    def parcels_on(self, space: Space) -> np.ndarray:
        """Find the parcel of each vertex or voxel of a space.

        The mesh's medial wall is in no parcel, so it does not matter whether a file stores it.

        Parameters
        ----------
        space : Grayordinates or VoxelGrid
            The space of a map. Volume labels are resampled to it by nearest neighbour.

        Returns
        -------
        ndarray of shape (n_columns,)
            Each entry is a row of the hierarchy, or -1 outside all parcels.
        """
        labels = self.labels(space.kind)
        keys, inverse = np.unique(labels.keys, return_inverse=True)
        names = [self.parcel_of_key.get(key) for key in keys.tolist()]
        rows = self.parcels.get_indexer(names).astype(np.int32)[inverse]
        if isinstance(space, VoxelGrid):
            assert isinstance(labels.space, VoxelGrid)
            return rows if space == labels.space else labels.space.resample(rows, space, outside=-1)
        assert isinstance(labels.space, Grayordinates)
        assert self.mesh is not None
        columns = labels.space.locate(space)
        return np.where((columns >= 0) & ~self.mesh.medial_wall(space), rows[columns], -1)
