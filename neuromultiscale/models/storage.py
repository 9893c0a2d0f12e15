"""The model file: netCDF-4 with a format version, and no pickle."""

import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from neuromultiscale import __version__
from neuromultiscale.errors import InputError
from neuromultiscale.files import PathLike, staged

FORMAT_VERSION = 1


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
    checksummed = {
        f"/{name}": {
            variable: {"zlib": True, "fletcher32": True}
            for variable, values in group.data_vars.items()
            if values.dtype.kind in "fi" and values.ndim and values.size
        }
        for name, group in groups.items()
    }
    # Built in memory, because HDF5 crashes the interpreter when a disk fills under it.
    content = tree.to_netcdf(engine="h5netcdf", encoding=checksummed)
    with staged(path) as draft:
        draft.write_bytes(content)


def _unpack(tree: xr.DataTree) -> StoredModel:
    parameters = json.loads(tree.attrs["parameters"])
    for name, group in tree.children.items():
        if name.startswith("parameter_"):
            parameters[name.removeprefix("parameter_")] = _from_dataset(group.to_dataset())
    posterior, training = tree["posterior"].to_dataset(), tree["training"].to_dataset()
    return StoredModel(tree.attrs["estimator"], parameters, posterior, training)


def read_model(path: PathLike) -> StoredModel:
    if not Path(path).is_file():
        raise InputError(f"There is no model file at {path}. A result folder's is model.nc.")
    try:
        with xr.open_datatree(path, engine="h5netcdf") as tree:
            version = int(tree.attrs["format_version"])
            if version <= FORMAT_VERSION:
                return _unpack(tree.load())
    except (OSError, KeyError, ValueError, RuntimeError) as error:
        raise InputError(
            f"{path} is damaged, or is not a neuromultiscale model ({error}). Copy it again, "
            "or repeat the fit."
        ) from error
    raise InputError(
        f"{path} has format version {version}, and this neuromultiscale reads up to "
        f"{FORMAT_VERSION}. Upgrade neuromultiscale."
    )
