"""The named arrays in a NumPy or MATLAB file."""

from pathlib import Path

import numpy as np
from scipy import sparse
from scipy.io import loadmat
from scipy.io.matlab import matfile_version

from neuromultiscale.errors import InputError, listing
from neuromultiscale.io.name_lists import NODE_KEYS, read_names
from neuromultiscale.io.reading import reading, require_room
from neuromultiscale.memory import require_memory

ARRAY_SUFFIXES = (".npz", ".npy", ".mat")
_HDF5_VERSION = 2

Arrays = dict[str, np.ndarray]


def _read_matlab(path: Path) -> Arrays:
    if matfile_version(path)[0] == _HDF5_VERSION:
        problem = f"{path} is a MATLAB v7.3 file, which neuromultiscale does not read."
        raise InputError(f"{problem} Save it again with -v7.")
    arrays = {}
    for name, array in loadmat(path, simplify_cells=True).items():
        if sparse.issparse(array):
            require_room(array.shape, path)
            arrays[name] = array.toarray()
        elif not name.startswith("__"):
            arrays[name] = np.asarray(array)
    return arrays


def _read_numpy(path: Path) -> Arrays:
    try:
        if path.suffix.lower() == ".npy":
            return {"its array": np.load(path, mmap_mode="r")}
        with np.load(path) as archive:
            size = sum(member.file_size for member in archive.zip.infolist())
            require_memory(size, f"Reading {path}", "Use fewer subjects or nodes.")
            return dict(archive)
    except ValueError as error:
        if "Object arrays" not in str(error) and "Python objects" not in str(error):
            raise
        raise InputError(
            f"{path} holds Python objects, which are not read since they can run code. Save plain "
            "arrays, with IDs and names as text (ids.to_numpy(str))."
        ) from error


def read_arrays(path: Path) -> Arrays:
    with reading(path, "a file of arrays"):
        return _read_matlab(path) if path.suffix.lower() == ".mat" else _read_numpy(path)


def describe_arrays(arrays: Arrays) -> str:
    return listing(f"{name} {array.shape}" for name, array in arrays.items()) or "none"


def stored_nodes(arrays: Arrays, n_nodes: int) -> list[str] | None:
    """Return the names of the nodes, if an array holds them."""
    named = {name.casefold(): array for name, array in arrays.items()}
    for key in NODE_KEYS:
        if key in named and (key in NODE_KEYS[:-2] or named[key].size == n_nodes):
            return read_names(named[key], n_nodes, "node", "the matrices")
    return None
