"""Columns that are the voxels of a volume."""

from dataclasses import dataclass

import numpy as np
from nibabel.affines import apply_affine, voxel_sizes
from nibabel.orientations import apply_orientation, inv_ornt_aff, io_orientation
from scipy import ndimage

# A voxel centre halfway between two others goes right, forward and up, whatever the rounding.
_TIE_BREAK = 1e-3


@dataclass(frozen=True)
class VoxelGrid:
    """The columns are all the voxels of a 3D image, in C order."""

    shape: tuple[int, ...]
    rows: tuple[tuple[float, ...], ...]  # The affine is kept as tuples, so that grids compare.

    kind = "volume"

    @classmethod
    def from_affine(cls, shape: tuple[int, ...], affine: np.ndarray) -> "VoxelGrid":
        return cls(tuple(map(int, shape)), tuple(map(tuple, affine.tolist())))

    def __str__(self) -> str:
        upright = self.upright()
        origin = ", ".join(f"{row[3]:g}" for row in upright.rows[:3])
        sizes = " x ".join(f"{size:.3g}" for size in voxel_sizes(upright.affine))
        return f"{' x '.join(map(str, upright.shape))} voxels of {sizes} mm from ({origin})"

    @property
    def affine(self) -> np.ndarray:
        return np.array(self.rows)

    @property
    def size(self) -> int:
        return int(np.prod(self.shape))

    def centres(self, columns: np.ndarray) -> np.ndarray:
        """Return the world coordinates of these columns in mm, with shape (n_columns, 3)."""
        return apply_affine(self.affine, np.transpose(np.unravel_index(columns, self.shape)))

    def x(self) -> np.ndarray:
        """Return each voxel's world coordinate in mm from left to right, with shape (n_voxels,)."""
        row = self.rows[0]
        i, j, k = np.indices(self.shape, sparse=True)
        return (row[0] * i + row[1] * j + row[2] * k + row[3]).ravel()

    def sides(self) -> np.ndarray:
        """Return -1 for each voxel left of the midline, 1 right of it, and 0 on it."""
        return np.sign(self.x()).astype(np.int8)

    def upright(self) -> "VoxelGrid":
        """Return the same voxels in RAS order: left to right, back to front, bottom to top."""
        orientation = io_orientation(self.affine)
        shape = tuple(np.array(self.shape)[np.argsort(orientation[:, 0])])
        return VoxelGrid.from_affine(shape, self.affine @ inv_ornt_aff(orientation, self.shape))

    def matches(self, other: "VoxelGrid") -> bool:
        """Return whether the voxels are the same, however either grid stores them."""
        ours = self.upright()
        theirs = other.upright()
        return ours.shape == theirs.shape and np.allclose(ours.affine, theirs.affine, atol=0.01)

    def resample(self, values: np.ndarray, onto: "VoxelGrid", outside: float) -> np.ndarray:
        """Return our `values` at the voxels of `onto`, by nearest neighbour, in any orientation."""
        upright = apply_orientation(values.reshape(self.shape), io_orientation(self.affine))
        matrix = np.linalg.solve(self.upright().affine, onto.affine)
        offset = matrix[:3, 3] + _TIE_BREAK
        return ndimage.affine_transform(
            upright, matrix[:3, :3], offset, onto.shape, order=0, mode="grid-constant", cval=outside
        ).ravel()
