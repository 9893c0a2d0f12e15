"""An atlas: where each parcel is, and how parcels nest."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from neuromultiscale.atlas.downloads import Download, fetch
from neuromultiscale.errors import InputError
from neuromultiscale.io.labels import LabelFile, read_labels
from neuromultiscale.spaces.grayordinates import Grayordinates
from neuromultiscale.spaces.maps import Space
from neuromultiscale.spaces.standard import medial_wall
from neuromultiscale.spaces.voxels import VoxelGrid


@dataclass(eq=False, repr=False)
class Atlas:
    """Made by `load_atlas`.

    Attributes
    ----------
    name : str
    hierarchy : DataFrame
        A row per parcel, indexed by name, and a column per level from coarse to fine.
    """

    name: str
    hierarchy: pd.DataFrame
    sources: dict[str, Download | tuple[Path, ...]] = field(default_factory=dict)  # By kind.
    parcel_of_key: dict[int, str] = field(default_factory=dict)
    aliases: dict[str, str] = field(default_factory=dict)  # Other names for parcels.
    opened: dict[str, LabelFile] = field(default_factory=dict)

    def __repr__(self) -> str:
        levels = ", ".join(f"{name}: {n}" for name, n in self.hierarchy.nunique().items())
        return f"Atlas({self.name!r}, {levels})"

    @property
    def parcels(self) -> pd.Index:
        return self.hierarchy.index

    def paths(self, kind: str) -> tuple[Path, ...]:
        """The label files for `surface` or `volume` maps, downloaded if need be."""
        if kind not in self.sources:
            remedy = {"surface": "a dlabel or GIFTI", "volume": "a NIfTI"}[kind]
            raise InputError(
                f"Atlas {self.name} has no {kind} labels. Use gordon333, which has both kinds, "
                f"or {remedy} label file."
            )
        source = self.sources[kind]
        return (fetch(source),) if isinstance(source, Download) else source

    def labels(self, kind: str | None = None) -> LabelFile:
        """The label image of that kind; by default the surface, if there is one."""
        kind = kind or next(iter(self.sources), "surface")
        if kind not in self.opened:
            self.opened[kind] = read_labels(self.paths(kind))
        return self.opened[kind]

    def parcels_on(self, space: Space) -> np.ndarray:
        """For each column of a space, its parcel's row in the hierarchy, or -1.

        The standard mesh's medial wall is in no parcel, so it does not matter whether a file
        stores it.
        """
        labels = self.labels(space.kind)
        keys, inverse = np.unique(labels.keys, return_inverse=True)
        names = [self.parcel_of_key.get(key) for key in keys.tolist()]
        own = self.parcels.get_indexer(names).astype(np.int32)[inverse]
        if isinstance(space, VoxelGrid):
            assert isinstance(labels.space, VoxelGrid)
            return own if space == labels.space else labels.space.resample(own, space, outside=-1)
        assert isinstance(labels.space, Grayordinates)
        columns = labels.space.locate(space)
        return np.where((columns >= 0) & ~medial_wall(space), own[columns], -1)
