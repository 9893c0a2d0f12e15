"""Label files: dlabel, GIFTI pairs and NIfTI."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from nibabel import cifti2

from neuromultiscale.errors import InputError, listing
from neuromultiscale.io.cifti import is_cifti, open_cifti
from neuromultiscale.io.gifti import one_array, open_pair, whole_meshes
from neuromultiscale.io.nifti import read_volume, sidecar
from neuromultiscale.io.reading import reading
from neuromultiscale.io.tables import read_table
from neuromultiscale.spaces.maps import Space


class LabelFile(NamedTuple):
    keys: np.ndarray  # Each column of the space has one. Zero and below are unlabelled.
    space: Space
    names: dict[int, str]  # Every key above zero has one, as has any that is listed but unused.


def _whole_numbers(values: np.ndarray, path: Path) -> np.ndarray:
    if values.dtype.kind != "f":
        return values.astype(np.int32)
    values = np.nan_to_num(values)
    if np.abs(values - values.round()).max() > 1e-3:
        remedy = "If it was resampled, do that again with nearest-neighbour interpolation."
        raise InputError(f"{path} holds fractions, so it is not a label image. {remedy}")
    return values.round().astype(np.int32)


def _named(keys: np.ndarray, names: dict[int, str]) -> dict[int, str]:
    numbered = {int(key): str(key) for key in np.unique(keys)}
    given = {key: name.strip() for key, name in names.items() if name.strip()}
    return {key: name for key, name in sorted((numbered | given).items()) if key > 0}


def _read_dlabel(path: Path) -> LabelFile:
    cifti = open_cifti(path)
    if not isinstance(cifti.maps, cifti2.LabelAxis) or isinstance(cifti.space, tuple):
        raise InputError(f"{path} holds no labels. A CIFTI atlas is a .dlabel.nii file.")
    if len(cifti.maps) > 1:
        raise InputError(
            f"{path} holds several parcellations ({listing(cifti.map_names)}). Extract one with "
            "wb_command -cifti-merge OUT -cifti IN -column N."
        )
    with reading(path, "a CIFTI file"):
        keys = _whole_numbers(cifti.row(0), path)
    names = {key: name for key, (name, _) in cifti.maps.label[0].items()}
    return LabelFile(keys, cifti.space, _named(keys, names))


def _read_gifti_labels(paths: Sequence[Path]) -> LabelFile:
    """Each hemisphere numbers its own labels, so the right's are moved past the left's."""
    names: dict[int, str] = {}
    unused: dict[str, int] = {}
    halves = []
    shift = 0
    for path, image in open_pair(paths).values():
        keys = _whole_numbers(one_array(path, image, None), path)
        table = _named(keys, {label.key: label.label or "" for label in image.labeltable.labels})
        used = set(np.unique(keys).tolist())
        names |= {key + shift: name for key, name in table.items() if key in used}
        unused |= {name: key + shift for key, name in table.items() if key not in used}
        halves.append(np.where(keys > 0, keys + shift, 0))
        shift = max(table, default=0)
    names |= {key: name for name, key in unused.items() if name not in names.values()}
    return LabelFile(np.concatenate(halves), whole_meshes(*map(len, halves)), names)


def _read_lookup(lookup: Path) -> dict[int, str]:
    """Read a BIDS-style table with `index` and `name` columns, if there is one."""
    if not lookup.exists():
        return {}
    table = read_table(lookup, {"index"}).cells.rename(columns=str.casefold)
    column = next((name for name in ("name", "label") if name in table), None)
    if column is None or "index" not in table or not table["index"].str.isdecimal().all():
        raise InputError(f"{lookup} must have the columns `index` (whole numbers) and `name`.")
    return dict(zip(table["index"].astype(int), table[column], strict=True))


def read_labels(paths: Sequence[Path]) -> LabelFile:
    """Read one CIFTI or NIfTI file, or two GIFTI files."""
    if paths[0].suffix.lower() == ".gii":
        return _read_gifti_labels(paths)
    if is_cifti(paths[0]):
        return _read_dlabel(paths[0])
    values, grid = read_volume(paths[0])
    keys = _whole_numbers(values, paths[0])
    return LabelFile(keys, grid, _named(keys, _read_lookup(sidecar(paths[0], ".tsv"))))
