"""The model file: netCDF-4 with a format version, and no pickle."""

import json
from pathlib import Path
from typing import Any, NamedTuple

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


def _table_as_dataset(table: pd.DataFrame) -> xr.Dataset:
    coords = {"row": table.index.to_numpy(str), "column": table.columns.to_numpy(str)}
    return xr.Dataset({"cells": (("row", "column"), table.to_numpy(str))}, coords)


def write_model(model: StoredModel, path: PathLike) -> None:
    """Tables among the parameters become groups, and the others one JSON attribute."""
    plain, groups = {}, {"posterior": model.posterior, "training": model.training}
    for name, value in model.parameters.items():
        if isinstance(value, pd.DataFrame):
            groups[f"parameter_{name}"] = _table_as_dataset(value)
        else:
            plain[name] = value
    tree = xr.DataTree.from_dict(groups)
    tree.attrs = {
        "format_version": FORMAT_VERSION,
        "neuromultiscale_version": __version__,
        "estimator": model.estimator,
        "parameters": json.dumps(plain, default=lambda array: array.tolist()),
    }
    checksummed = {name: {"zlib": True, "fletcher32": True} for name in model.posterior.data_vars}
    # Built in memory, because HDF5 crashes the interpreter when a disk fills under it.
    content = tree.to_netcdf(engine="h5netcdf", encoding={"/posterior": checksummed})
    with staged(path) as draft:
        draft.write_bytes(content)


def _unpack(tree: xr.DataTree) -> StoredModel:
    parameters = json.loads(tree.attrs["parameters"])
    for name, group in tree.children.items():
        if name.startswith("parameter_"):
            cells = group["cells"]
            parameters[name.removeprefix("parameter_")] = pd.DataFrame(
                cells.values, cells["row"].values, cells["column"].values
            )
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
