"""Where each column of a predictor table lies, and the way back to the brain."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from neuromultiscale.atlas.atlas import Atlas
from neuromultiscale.errors import InputError, counted, listing
from neuromultiscale.features.export import write_maps
from neuromultiscale.features.region_values import Values
from neuromultiscale.files import PathLike
from neuromultiscale.spaces.fsaverage import nearest_columns, standard_mesh
from neuromultiscale.spaces.grayordinates import Grayordinates
from neuromultiscale.spaces.maps import Space
from neuromultiscale.spaces.standard import Mesh
from neuromultiscale.spaces.voxels import VoxelGrid


def majority(point_of: np.ndarray, labels: np.ndarray, n_points: int) -> np.ndarray:
    """Return the commonest label among each point's columns, or -1 if none has a label."""
    span = max(int(labels.max()), 0) + 1
    inside = (point_of >= 0) & (labels >= 0)
    pairs, counts = np.unique(point_of[inside] * span + labels[inside], return_counts=True)
    pairs = pairs[np.lexsort((-counts, pairs // span))]
    points, first = np.unique(pairs // span, return_index=True)
    found = np.full(n_points, -1)
    found[points] = pairs[first] % span
    return found


@dataclass(frozen=True, eq=False, repr=False)
class Layout:
    """Where the columns of a table lie in the brain, as `tensorize` returns it.

    A point is a vertex, a pixel, a block of voxels or a parcel.

    Attributes
    ----------
    name : {"surface", "flat", "voxel", "centroid"}
        The kind of layout.
    space : Grayordinates or VoxelGrid
        The vertices or voxels that `to_brain` gives values for: the mesh's cortical vertices, the
        first map's grid, or the atlas's own.
    point_of : ndarray of shape (n_columns,)
        The point of each column of the space, or -1.
    positions : pandas.DataFrame of shape (n_points, n_coordinates)
        The `coords`, indexed by the parts of each point's name.
    shape : tuple of int
        The shape of one subject in `to_tensor`.
    entries : ndarray of shape (n_points,)
        Each point's index in the tensor, in C order.
    prefix : str
        It starts every name, so that the names of two sizes or resolutions never match.
    atlas : Atlas or None
        The atlas whose parcels are the points of a centroid layout.
    mesh : Mesh or None
        The mesh of a surface or flat layout.
    """

    name: str
    space: Space
    point_of: np.ndarray
    positions: pd.DataFrame
    shape: tuple[int, ...]
    entries: np.ndarray
    prefix: str = ""
    atlas: Atlas | None = None
    mesh: Mesh | None = None

    def __len__(self) -> int:
        return len(self.positions)

    def __repr__(self) -> str:
        return f"Layout({self.name!r}, {counted(len(self), 'point')}, shape={self.shape})"

    @cached_property
    def points(self) -> pd.Index:
        """The names of the points, which are the columns of `X`."""
        keys = self.positions.index.to_frame().itertuples(index=False)
        return pd.Index([self.prefix + ",".join(map(str, key)) for key in keys])

    @property
    def coords(self) -> pd.DataFrame:
        """The coordinates of each point, for `coords=`. A text column separates hemispheres."""
        return self.positions.set_axis(self.points)

    @property
    def indices(self) -> pd.DataFrame:
        """Each point's indices in the tensor, for the `coords=` of a PARAFAC model."""
        return pd.DataFrame(np.transpose(np.unravel_index(self.entries, self.shape)), self.points)

    @property
    def mask(self) -> np.ndarray:
        """The entries of the tensor that are points, for `mask=`."""
        return np.isin(np.arange(np.prod(self.shape)), self.entries).reshape(self.shape)

    def subset(self, kept: np.ndarray) -> "Layout":
        """Keep only some of the points.

        Parameters
        ----------
        kept : ndarray of shape (n_points,)
            It is True for the points to keep.

        Returns
        -------
        Layout
            An image or volume keeps its shape, and a row of points gets shorter.
        """
        point_of = np.append(np.where(kept, kept.cumsum() - 1, -1), -1)[self.point_of]
        entries = self.entries[kept]
        layout = replace(self, point_of=point_of, positions=self.positions[kept], entries=entries)
        if len(self.shape) > 1:
            return layout
        return replace(layout, shape=entries.shape, entries=np.arange(entries.size))

    def points_on(self, space: Space) -> np.ndarray:
        """Find the point of each vertex or voxel of another space.

        Parameters
        ----------
        space : Grayordinates or VoxelGrid
            The space of a map.

        Returns
        -------
        ndarray of shape (n_columns,)
            Each entry is the index of a point, or -1.
        """
        if self.atlas is not None:
            numbers = np.append(self.points.get_indexer(self.atlas.parcels), -1)
            return numbers[self.atlas.parcels_on(space)]
        if isinstance(self.space, Grayordinates) and isinstance(space, Grayordinates):
            is_standard = standard_mesh(space) is not None
            columns = (
                nearest_columns(self.space, space) if is_standard else self.space.locate(space)
            )
            return np.append(self.point_of, -1)[columns]
        if isinstance(self.space, VoxelGrid) and isinstance(space, VoxelGrid):
            return self.space.resample(self.point_of, space, outside=-1)
        raise InputError(f"The {self.name} layout is for {self.space.kind}s, not {space.kind}s.")

    def by_point(self, values: ArrayLike) -> np.ndarray:
        """Put the values of one map in the order of the points.

        Parameters
        ----------
        values : pandas.Series, or array of shape (n_points,) or `shape`
            A Series is matched by name, and the points that it lacks are NaN.

        Returns
        -------
        ndarray of shape (n_points,)
            The value of each point.
        """
        if isinstance(values, pd.Series) and not pd.api.types.is_integer_dtype(values.index):
            unknown = values.index.difference(self.points)
            if len(unknown):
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
        """Shape a table as images or volumes.

        Parameters
        ----------
        X : pandas.DataFrame of shape (n_subjects, n_points)
            The table that `tensorize` returned with this layout.

        Returns
        -------
        ndarray of shape (n_subjects, *shape)
            It holds zeros outside `mask`.
        """
        if not isinstance(X, pd.DataFrame) or not self.points.isin(X.columns).all():
            raise InputError("to_tensor takes the X that came with this layout, with every column.")
        tensor = np.zeros((len(X), np.prod(self.shape)), np.float32)
        tensor[:, self.entries] = X[self.points].to_numpy(np.float32)
        return tensor.reshape(len(X), *self.shape)

    def to_brain(self, values: ArrayLike, space: Space | None = None) -> np.ndarray:
        """Take one map, such as `coef_`, back to the vertices or voxels.

        Parameters
        ----------
        values : pandas.Series, or array of shape (n_points,) or `shape`
            The value of each point. A Series is matched by name.
        space : Grayordinates or VoxelGrid, optional
            The default is the layout's own space.

        Returns
        -------
        ndarray of shape (n_grayordinates,) or (x, y, z)
            Vertices and voxels that are in no point hold zero.
        """
        point_of = self.point_of if space is None else self.points_on(space)
        space = space or self.space
        dense = np.append(self.by_point(values), 0)[point_of]
        return dense.reshape(space.shape) if isinstance(space, VoxelGrid) else dense

    def save_maps(
        self, maps: Values, path: PathLike, *, space: Space | None = None, description: str = ""
    ) -> None:
        """Write maps as CIFTI, NIfTI, or a file for each hemisphere.

        Parameters
        ----------
        maps : array, pandas.Series or dict
            One map as `to_brain` takes it, or a dict of them by name, such as `level_coef_`.
        path : str or path
            It ends in `.nii.gz` for a volume. For a surface it ends in `.dscalar.nii`, or with
            `{hemi}` in it, in `.mgh`, `.mgz` or `.func.gii`.
        space : Grayordinates or VoxelGrid, optional
            The default is the layout's own space.
        description : str, optional
            It is stored in the file's header.
        """
        space = space or self.space
        named = maps if isinstance(maps, dict) else {"values": maps}
        dense = {str(name): self.to_brain(values, space).ravel() for name, values in named.items()}
        write_maps(dense, space, path, description)

    def regions(self, atlas: Atlas | None = None) -> pd.DataFrame:
        """Name each point's region at each level of an atlas, for `regions=`.

        A pixel or block is in the parcel that holds most of it, unless it touches none.

        Parameters
        ----------
        atlas : Atlas, optional
            Without one, the only level is the hemisphere.

        Returns
        -------
        pandas.DataFrame of shape (n_points, n_levels)
            Its columns are categorical, and are missing for a point in no parcel.

        """
        if atlas is None:
            inside = self.point_of >= 0
            balance = np.bincount(self.point_of[inside], self.space.sides()[inside], len(self))
            sides = np.select([balance < 0, balance > 0], ["Left", "Right"], "Midline")
            return pd.DataFrame({"hemisphere": pd.Categorical(sides)}, self.points)
        parcels = majority(self.point_of, atlas.parcels_on(self.space), len(self))
        if (parcels < 0).all():
            remedy = "Register them to its space, or do without an atlas (--atlas none)."
            raise InputError(f"The maps do not overlap {atlas.name}. {remedy}")
        levels = {}
        for level, names in atlas.hierarchy.items():
            levels[level] = pd.Categorical(names, names.unique()).take(parcels, allow_fill=True)
        return pd.DataFrame(levels, self.points)
