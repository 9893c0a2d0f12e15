"""An atlas: where each parcel is, and how parcels nest."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from neuromultiscale.atlas.sources import LabelSource
from neuromultiscale.errors import InputError, choose, listing
from neuromultiscale.hierarchy import SIDE_NAMES, named_sides
from neuromultiscale.io.labels import LabelFile
from neuromultiscale.spaces.fsaverage import FSAVERAGE, cortex_size, nearest_columns, standard_mesh
from neuromultiscale.spaces.grayordinates import Grayordinates
from neuromultiscale.spaces.maps import Space
from neuromultiscale.spaces.standard import Mesh
from neuromultiscale.spaces.voxels import VoxelGrid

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
        The labels for `surface` maps and for `volume` maps, where the atlas has them. Those for
        `fsaverage` are apart if they were published beside labels on fs_LR.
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
    parts : tuple of Atlas
        The cortical and the subcortical atlas, if it joins two.
    is_builtin : bool
        Whether it loads by name, and so lies in MNI space.
    only_for_tables : str
        Why maps must not be averaged in its parcels, if they must not.
    """

    name: str
    hierarchy: pd.DataFrame
    sources: dict[str, LabelSource] = field(default_factory=dict)
    parcel_of_key: dict[int, str] = field(default_factory=dict)
    aliases: dict[str, str] = field(default_factory=dict)
    opened: dict[str, LabelFile] = field(default_factory=dict)
    mesh: Mesh | None = None
    sides: dict[str, str] = field(default_factory=dict)
    parts: tuple["Atlas", ...] = ()
    is_builtin: bool = False
    only_for_tables: str = ""

    def __repr__(self) -> str:
        levels = ", ".join(f"{name}: {n}" for name, n in self.hierarchy.nunique().items())
        return f"Atlas({self.name!r}, {levels})"

    @property
    def parcels(self) -> pd.Index:
        """The names of the parcels, in the order of the hierarchy."""
        return self.hierarchy.index

    @property
    def has_standard_cortex(self) -> bool:
        """Whether it has labels on fs_LR 32k or on an fsaverage mesh, which can be drawn."""
        if self.mesh is None or "surface" not in self.sources:
            return False
        return self.mesh.holds(self.labels("surface").space)

    @property
    def lookups(self) -> list[Path]:
        """The files, other than label files, that gave the parcels their names."""
        atlases = self.parts or [self]
        return [path for each in atlases for file in each.opened.values() for path in file.lookups]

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
            It holds one file, one for each hemisphere, or those of two joined atlases.
        """
        return self._source(kind).paths()

    def _source(self, kind: str) -> LabelSource:
        if kind not in self.sources:
            remedy = {"surface": "a dlabel or GIFTI", "volume": "a NIfTI"}[kind]
            raise InputError(
                f"Atlas {self.name} has no {kind} labels. Use one that has both kinds, such as "
                f"gordon333 or schaefer400, or {remedy} label file."
            )
        return self.sources[kind]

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
            self.opened[kind] = self._source(kind).read()
        return self.opened[kind]

    def labels_for(self, space: Space) -> LabelFile:
        """Read the labels that suit a space best.

        Parameters
        ----------
        space : Grayordinates or VoxelGrid
            The space of a map.

        Returns
        -------
        LabelFile
        """
        is_fsaverage = cortex_size(space) in FSAVERAGE and "fsaverage" in self.sources
        return self.labels("fsaverage" if is_fsaverage else space.kind)

    def parcels_on(self, space: Space) -> np.ndarray:
        """Find the parcel of each vertex or voxel of a space.

        The mesh's medial wall is in no parcel, so it does not matter whether a file stores it.

        Parameters
        ----------
        space : Grayordinates or VoxelGrid
            The space of a map. Labels are resampled to it by nearest neighbour, in a volume or
            between fs_LR 32k and the fsaverage meshes.

        Returns
        -------
        ndarray of shape (n_columns,)
            Each entry is a row of the hierarchy, or -1 outside all parcels.
        """
        labels = self.labels_for(space)
        codes, keys = pd.factorize(labels.keys)
        names = [self.parcel_of_key.get(key) for key in keys.tolist()]
        rows = self.parcels.get_indexer(names).astype(np.int32)[codes]
        if isinstance(space, VoxelGrid):
            assert isinstance(labels.space, VoxelGrid)
            return rows if space == labels.space else labels.space.resample(rows, space, outside=-1)
        assert isinstance(labels.space, Grayordinates)
        assert self.mesh is not None
        mesh = standard_mesh(space) if self.has_standard_cortex else None
        columns = nearest_columns(labels.space, space) if mesh else labels.space.locate(space)
        return np.where((columns >= 0) & ~(mesh or self.mesh).medial_wall(space), rows[columns], -1)
