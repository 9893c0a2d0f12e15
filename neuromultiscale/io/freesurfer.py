"""FreeSurfer's MGH images, annotations and curv files."""

import math
from collections.abc import Mapping
from pathlib import Path

import nibabel as nib
import numpy as np
from nibabel.arrayproxy import ArrayProxy
from nibabel.freesurfer import mghformat

from neuromultiscale.errors import InputError, listing, report
from neuromultiscale.io.reading import ImageFile, reading, require_room
from neuromultiscale.spaces.fsaverage import FSAVERAGE
from neuromultiscale.spaces.voxels import VoxelGrid

_LONGEST_VOLUME = 1000  # No slice of a brain has so many voxels in a row.
_CURV_HEADER_BYTES = 15


def is_overlay(shape: tuple[int, ...]) -> bool:
    """Say whether a 3D image holds a hemisphere's vertices, with the first index changing fastest.

    They are one row of voxels, unless FreeSurfer reshaped them for formats with short axes. It
    folds them into a few slices, or fsaverage's into 42 x 47 x 83.
    """
    size = math.prod(shape)
    is_folded = shape[1] == 1 and shape[0] > _LONGEST_VOLUME
    return size == max(shape) or is_folded or size in FSAVERAGE


def open_mgh(path: Path) -> ImageFile:
    """Frames are read one at a time, from a file that stays open so that it is unpacked once."""
    with reading(path, "an MGH image"):
        with nib.openers.ImageOpener(str(path)) as file:
            start = file.read(mghformat.header_dtype.itemsize)
        # The header object would put a default in the place of a missing orientation.
        (fields,) = np.frombuffer(start, mghformat.header_dtype)
        # Recent versions of FreeSurfer say what an image is for in the version's higher bytes.
        if fields["version"] % 256 != 1 or fields["dims"].min() < 1:
            raise ValueError("its header is not one of MGH")
        header = mghformat.MGHHeader(start, check=False)
        *sizes, n_frames = fields["dims"].tolist()
        shape = tuple(sizes)
        require_room(shape, path)
        require_room([n_frames], path)
        layout = (*shape, n_frames), header.get_data_dtype(), header.get_data_offset()
        frames = ArrayProxy(str(path), layout, keep_file_open=True)
    is_surface = is_overlay(shape)
    if not is_surface and fields["goodRASFlag"] <= 0:
        problem = f"{path} does not say which way is left (its header has no orientation)."
        raise InputError(f"{problem} Restore it, for example with mri_convert --in_orientation.")

    def read(index: int) -> np.ndarray:
        with reading(path, "an MGH image"):
            return frames[..., index].ravel("F" if is_surface else "C")

    space = math.prod(shape) if is_surface else VoxelGrid.from_affine(shape, header.get_affine())
    return ImageFile(path, space, [""] * n_frames, read, "", {}, False)


def open_curv(path: Path) -> ImageFile:
    """nibabel returns what there is of a truncated file, which would pass for a smaller mesh."""
    with reading(path, "a FreeSurfer curv file"):
        (n_vertices,) = np.fromfile(path, ">i4", count=1, offset=3).tolist()
        if n_vertices < 1 or path.stat().st_size < _CURV_HEADER_BYTES + 4 * n_vertices:
            raise ValueError(f"it lacks some of its {n_vertices:,} values")
        values = nib.freesurfer.read_morph_data(path)
    return ImageFile(path, n_vertices, [""], lambda _: values, "", {}, False)


def _read_annotation(path: Path) -> tuple[np.ndarray, list[int], list[str]]:
    """Return each vertex's colour, and the colour and name of each entry of the table.

    nibabel's own numbering would give a colour that the table lacks to another label.
    """
    with reading(path, "a FreeSurfer annotation with a colour table"):
        try:
            of_vertices, table, names = nib.freesurfer.read_annot(path, orig_ids=True)
        except Exception as error:  # It raises no narrower kind for a missing table.
            raise error if isinstance(error, OSError) else ValueError(error) from None
        if len(table) > len(names):
            # Numbers that the table skips have empty rows, and no names. A black label comes first.
            is_listed = table.any(axis=1)
            is_listed[0] |= is_listed.sum() < len(names)
            table = table[is_listed]
        if len(table) != len(names):
            raise ValueError("its names do not match its colours")
    return of_vertices, table[:, -1].tolist(), [name.decode(errors="replace") for name in names]


def open_annotation(path: Path) -> ImageFile:
    """Labels count the table's entries from 1, since the first may be a parcel like any other."""
    of_vertices, colours, names = _read_annotation(path)
    used, positions = np.unique(of_vertices, return_inverse=True)
    keys = np.zeros(len(used), np.int32)
    for index, colour in enumerate(used.tolist()):
        if colour <= 0:  # FreeSurfer gives this to vertices with no label.
            continue
        entries = [entry for entry, listed in enumerate(colours) if listed == colour]
        if len({names[entry] for entry in entries}) > 1:
            raise InputError(
                f"{path} gives one colour to {listing(names[entry] for entry in entries)}, and an "
                "annotation tells labels apart only by colour. Make it again with distinct colours."
            )
        if entries:
            keys[index] = entries[0] + 1
        else:
            report(f"Left out the vertices of {path} whose colour is not in its table.")
    labels = dict(enumerate(names, 1))
    return ImageFile(path, len(positions), [""], lambda _: keys[positions], "", labels, True)


def write_overlay(path: Path, maps: Mapping[str, np.ndarray]) -> None:
    """Write one hemisphere, with a frame for each map. MGH cannot name its frames."""
    frames = np.stack(list(maps.values()), axis=-1, dtype=np.float32)[:, np.newaxis, np.newaxis]
    nib.MGHImage(frames if len(maps) > 1 else frames[..., 0], np.eye(4)).to_filename(path)
