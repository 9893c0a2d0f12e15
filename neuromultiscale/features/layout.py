"""Where each column of a predictor table lies, and the way back to the brain."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from neuromultiscale.atlas.atlas import Atlas
from neuromultiscale.errors import InputError, counted, listing
from neuromultiscale.features.painting import check_suffix, write_maps
from neuromultiscale.files import PathLike
from neuromultiscale.spaces.grayordinates import Grayordinates
from neuromultiscale.spaces.maps import Space
from neuromultiscale.spaces.voxels import VoxelGrid

SIDES = np.array(["Left", "Midline", "Right"])  # By `Space.sides()` + 1.


def majority(point_of: np.ndarray, labels: np.ndarray, n_points: int) -> np.ndarray:
    """For each point, the commonest label among its columns, or -1 if none has a label."""
    span, inside = max(int(labels.max()), 0) + 1, (point_of >= 0) & (labels >= 0)
    pairs, counts = np.unique(point_of[inside] * span + labels[inside], return_counts=True)
    pairs = pairs[np.lexsort((-counts, pairs // span))]
    points, first = np.unique(pairs // span, return_index=True)
    found = np.full(n_points, -1)
    found[points] = pairs[first] % span
    return found


@dataclass(frozen=True, eq=False, repr=False)
class Layout:
    """Made by `tensorize`. A point is a vertex, a pixel, a voxel or a parcel.

    Attributes
    ----------
    name : {"surface", "flat", "voxel", "centroid"}
    space
        The vertices or voxels that `to_brain` gives values for: the 59,412 cortical vertices, the
        first map's grid, or the atlas's own.
    shape : tuple
        Of one subject in `to_tensor`.
    """

    name: str
    space: Space
    point_of: np.ndarray  # For each column of the space, or -1.
    places: pd.DataFrame  # `coords`, indexed by what makes a point's name.
    shape: tuple[int, ...]
    entries: np.ndarray  # Where each point comes in the tensor, in C order.
    prefix: str = ""  # Of names, so that those of two sizes or resolutions never match.
    atlas: Atlas | None = None  # Whose parcels the points are.

    def __len__(self) -> int:
        return len(self.places)

    def __repr__(self) -> str:
        return f"Layout({self.name!r}, {counted(len(self), 'point')}, shape={self.shape})"

    @cached_property
    def points(self) -> pd.Index:
        """The names of the points, which are the columns of `X`."""
        keys = self.places.index.to_frame().itertuples(index=False)
        return pd.Index([self.prefix + ",".join(map(str, key)) for key in keys])

    @property
    def coords(self) -> pd.DataFrame:
        """A row for each point, for `coords=`. A column of text keeps the hemispheres apart."""
        return self.places.set_axis(self.points)

    @property
    def indices(self) -> pd.DataFrame:
        """Each point's place in the tensor, for the `coords=` of a PARAFAC model."""
        return pd.DataFrame(np.transpose(np.unravel_index(self.entries, self.shape)), self.points)

    @property
    def mask(self) -> np.ndarray:
        """Which entries of the tensor are points, for `mask=`."""
        return np.isin(np.arange(np.prod(self.shape)), self.entries).reshape(self.shape)

    def only(self, kept: np.ndarray) -> "Layout":
        """With a flag for each point."""
        numbers = np.append(np.where(kept, kept.cumsum() - 1, -1), -1)
        shape, entries = self.shape, self.entries[kept]
        if len(shape) == 1:
            shape, entries = entries.shape, np.arange(entries.size)
        parts = {"point_of": numbers[self.point_of], "places": self.places[kept]}
        return replace(self, shape=shape, entries=entries, **parts)

    def points_on(self, space: Space) -> np.ndarray:
        """For each column of another space, its point or -1."""
        if self.atlas is not None:
            numbers = np.append(self.points.get_indexer(self.atlas.parcels), -1)
            return numbers[self.atlas.parcels_on(space)]
        if isinstance(self.space, Grayordinates) and isinstance(space, Grayordinates):
            return np.append(self.point_of, -1)[self.space.locate(space)]
        if isinstance(self.space, VoxelGrid) and isinstance(space, VoxelGrid):
            return self.space.resample(self.point_of, space, outside=-1)
        raise InputError(f"The {self.name} layout is for {self.space.kind}s, not {space.kind}s.")

    def by_point(self, values: Any) -> np.ndarray:
        """One map as a value for each point: from a Series by name, a tensor, or such an array."""
        if isinstance(values, pd.Series) and not pd.api.types.is_integer_dtype(values.index):
            if len(unknown := values.index.difference(self.points)):
                raise InputError(
                    f"This {self.name} layout lacks {counted(len(unknown), 'point')}: "
                    f"{listing(unknown, 3)}. Use the layout that came with X."
                )
            return values.reindex(self.points).to_numpy(float)
        values = np.asarray(values, float)
        if values.shape not in (self.shape, (len(self),)):
            raise InputError(
                f"The values have the shape {values.shape}, but this {self.name} layout has "
                f"{counted(len(self), 'point')} in the shape {self.shape}. Use the layout that "
                "came with X."
            )
        return values if values.ndim == 1 else values.ravel()[self.entries]

    def to_tensor(self, X: pd.DataFrame) -> np.ndarray:
        """The table from `tensorize` as (subjects, *shape), with zeros outside `mask`."""
        if not isinstance(X, pd.DataFrame) or not self.points.isin(X.columns).all():
            raise InputError("to_tensor takes the X that came with this layout, with every column.")
        tensor = np.zeros((len(X), np.prod(self.shape)), np.float32)
        tensor[:, self.entries] = X[self.points].to_numpy(np.float32)
        return tensor.reshape(len(X), *self.shape)

    def to_brain(self, values: Any, space: Space | None = None) -> np.ndarray:
        """One map, such as `coef_`, at each vertex or voxel. Those in no point hold zero."""
        point_of = self.point_of if space is None else self.points_on(space)
        space, painted = space or self.space, np.append(self.by_point(values), 0)[point_of]
        return painted.reshape(space.shape) if isinstance(space, VoxelGrid) else painted

    def save_maps(
        self, maps: Any, path: PathLike, *, space: Space | None = None, description: str = ""
    ) -> None:
        """Write a map, or a dict such as `level_coef_`, as `.dscalar.nii` or `.nii.gz`."""
        space, named = space or self.space, maps if isinstance(maps, dict) else {"values": maps}
        check_suffix(path, space)
        painted = {str(name): self.to_brain(own, space).ravel() for name, own in named.items()}
        write_maps(painted, space, path, description)

    def regions(self, atlas: Atlas | None = None) -> pd.DataFrame:
        """For `regions=`: each point's region at each level of an atlas, or else its hemisphere.

        A pixel or block is in the parcel that holds most of it, unless it touches none.
        """
        if atlas is None:
            inside = self.point_of >= 0
            balance = np.bincount(self.point_of[inside], self.space.sides()[inside], len(self))
            sides = np.sign(balance).astype(int) + 1
            return pd.DataFrame({"hemisphere": pd.Categorical(SIDES[sides])}, self.points)
        parcels = majority(self.point_of, atlas.parcels_on(self.space), len(self))
        if (parcels < 0).all():
            raise InputError(
                f"The maps do not overlap {atlas.name}. Register them to its space, or do without "
                "an atlas (--atlas none)."
            )
        levels = {
            level: pd.Categorical(names, names.unique()).take(parcels, allow_fill=True)
            for level, names in atlas.hierarchy.items()
        }
        return pd.DataFrame(levels, self.points)
