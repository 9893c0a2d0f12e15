"""The model file: netCDF-4 with a format version, and no pickle.

The file ends in a SHA-256 of the rest, where netCDF readers do not look. HDF5's own
checksums leave out text, such as the regions' names.
"""

import hashlib
import io
import json
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np
import pandas as pd
import xarray as xr

from neuromultiscale import __version__
from neuromultiscale.errors import InputError
from neuromultiscale.files import PathLike, check_format, staged
from neuromultiscale.memory import require_memory

FORMAT_VERSION = 1
_SEAL = b"\nneuromultiscale sha256 "
_SEAL_SIZE = len(_SEAL) + 64


class StoredModel(NamedTuple):
    estimator: str
    parameters: dict[str, Any]
    posterior: xr.Dataset
    training: xr.Dataset


def _as_dataset(value: pd.DataFrame | np.ndarray) -> xr.Dataset:
    """A table's text is stored as codes, since a column of regions repeats a few names."""
    if isinstance(value, np.ndarray):
        return xr.Dataset({"array": ([f"axis_{axis}" for axis in range(value.ndim)], value)})
    dataset = xr.Dataset(coords={"column": value.columns.to_numpy(str)})
    if not isinstance(value.index, pd.RangeIndex):
        dataset["row"] = value.index.to_numpy(str)
    for place, (_, column) in enumerate(value.items()):
        cells = column.to_numpy()
        if not pd.api.types.is_numeric_dtype(column):
            cells, labels = pd.factorize(column)
            dataset[f"labels_{place}"] = f"label_{place}", labels.to_numpy(str)
        dataset[f"cells_{place}"] = "row", cells
    return dataset


def _from_dataset(dataset: xr.Dataset) -> pd.DataFrame | np.ndarray:
    if "array" in dataset:
        return dataset["array"].values
    table = {}
    for place, name in enumerate(dataset["column"].values.tolist()):
        table[name] = cells = dataset[f"cells_{place}"].values
        if f"labels_{place}" in dataset:
            table[name] = np.array([*dataset[f"labels_{place}"].values.tolist(), None])[cells]
    return pd.DataFrame(table, dataset["row"].values if "row" in dataset.coords else None)


def _seal(content: bytes | memoryview) -> bytes:
    return _SEAL + hashlib.sha256(content).hexdigest().encode()


def write_model(model: StoredModel, path: PathLike) -> None:
    """Tables and arrays among the parameters become groups, and the others one JSON attribute."""
    plain, groups = {}, {"posterior": model.posterior, "training": model.training}
    for name, value in model.parameters.items():
        if isinstance(value, pd.DataFrame | np.ndarray):
            groups[f"parameter_{name}"] = _as_dataset(value)
        else:
            plain[name] = value
    tree = xr.DataTree.from_dict(groups)
    tree.attrs = {
        "format_version": FORMAT_VERSION,
        "neuromultiscale_version": __version__,
        "estimator": model.estimator,
        "parameters": json.dumps(plain, default=lambda array: array.tolist()),
    }
    compressed = {
        f"/{name}": {
            variable: {"zlib": True}
            for variable, values in group.data_vars.items()
            if values.dtype.kind in "fi" and values.ndim and values.size
        }
        for name, group in groups.items()
    }
    # Built in memory, because HDF5 crashes the interpreter when a disk fills under it.
    content = tree.to_netcdf(engine="h5netcdf", encoding=compressed)
    with staged(path) as draft:
        draft.write_bytes(bytes(content) + _seal(content))


def _unpack(tree: xr.DataTree) -> StoredModel:
    parameters = json.loads(tree.attrs["parameters"])
    for name, group in tree.children.items():
        if name.startswith("parameter_"):
            parameters[name.removeprefix("parameter_")] = _from_dataset(group.to_dataset())
    posterior, training = tree["posterior"].to_dataset(), tree["training"].to_dataset()
    return StoredModel(tree.attrs["estimator"], parameters, posterior, training)


def _refuse_newer(content: bytes, path: PathLike) -> None:
    """A later format may be sealed in another way."""
    version = FORMAT_VERSION
    damage = OSError, KeyError, ValueError, TypeError, RuntimeError, OverflowError
    with suppress(*damage), h5py.File(io.BytesIO(content)) as file:
        version = int(np.ravel(file.attrs["format_version"])[0])
    check_format(version, FORMAT_VERSION, path)


def read_model(path: PathLike) -> StoredModel:
    if not Path(path).is_file():
        raise InputError(f"There is no model file at {path}. A result folder's is model.nc.")
    job, remedy = f"Opening {path}", "Open it where there is more."
    require_memory(2 * Path(path).stat().st_size, job, remedy)
    _refuse_newer(content := Path(path).read_bytes(), path)
    if content[-_SEAL_SIZE:] != _seal(memoryview(content)[:-_SEAL_SIZE]):
        raise InputError(
            f"{path} is damaged, was changed by another program, or is not a neuromultiscale "
            "model: its checksum does not match. Copy it again, or repeat the fit."
        )
    with xr.open_datatree(io.BytesIO(content), engine="h5netcdf") as tree:
        require_memory(2 * tree.nbytes, job, remedy)
        return _unpack(tree.load())
