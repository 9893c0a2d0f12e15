"""Where an atlas's labels come from: a user's files, a download, or the package."""

from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from neuromultiscale.atlas.downloads import Download, fetch
from neuromultiscale.io.labels import LabelFile, read_labels
from neuromultiscale.spaces.fsaverage import nearest_vertices
from neuromultiscale.spaces.grayordinates import whole_meshes
from neuromultiscale.spaces.standard import fs_lr_32k
from neuromultiscale.spaces.subcortex import subcortical_voxels
from neuromultiscale.spaces.voxels import VoxelGrid


class LabelSource(Protocol):
    def paths(self, download: bool = True) -> tuple[Path, ...]:
        """Find its files. Without `download`, leave out those that are fetched."""

    def read(self) -> LabelFile: ...


class LabelFiles(NamedTuple):
    """One label file, or one for each hemisphere, whose parcels are known by their numbers."""

    files: tuple[Path, ...]

    def paths(self, download: bool = True) -> tuple[Path, ...]:
        return self.files

    def read(self) -> LabelFile:
        return read_labels(self.files, needs_names=False)


class DownloadedLabels(NamedTuple):
    file: Download

    def paths(self, download: bool = True) -> tuple[Path, ...]:
        return (fetch(self.file),) if download else ()

    def read(self) -> LabelFile:
        return read_labels(self.paths(), needs_names=False)


def _surface_labels(arrays: np.lib.npyio.NpzFile) -> LabelFile:
    """Labels that were published only on fsaverage go to the nearest vertices of fs_LR."""
    if "surface" not in arrays and "fsaverage" not in arrays:
        space = subcortical_voxels()
        volume = arrays["grayordinates" if "grayordinates" in arrays else "volume"]
        return LabelFile(volume[*space.axis.voxel.T], space, {})
    mesh = fs_lr_32k()
    if "surface" in arrays:
        keys = arrays["surface"]
    else:
        nearest = nearest_vertices(arrays["fsaverage"].shape[1], mesh.size)
        keys = np.take_along_axis(arrays["fsaverage"], nearest, axis=1)
    return LabelFile(keys[np.array([mesh.left.cortex, mesh.right.cortex])], mesh.cortex(), {})


class BundledLabels(NamedTuple):
    """The `surface`, `fsaverage` or `volume` labels in a file that `atlases/build.py` wrote."""

    file: Path
    kind: str
    renumbering: str = ""  # It names the array of each label's number in another version.

    def paths(self, download: bool = True) -> tuple[Path, ...]:
        return (self.file,)

    def read(self) -> LabelFile:
        with np.load(self.file) as arrays:
            if self.kind == "surface":
                labels = _surface_labels(arrays)
            elif self.kind == "fsaverage":
                keys = arrays["fsaverage"]
                labels = LabelFile(keys.ravel(), whole_meshes(*map(len, keys)), {})
            else:
                keys = arrays["volume"]
                grid = VoxelGrid.from_affine(keys.shape, arrays["affine"])
                labels = LabelFile(keys.ravel(), grid, {})
            keys = arrays[self.renumbering][labels.keys] if self.renumbering else labels.keys
        return labels._replace(keys=keys.astype(np.int32))
