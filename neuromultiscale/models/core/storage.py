"""The model file: netCDF-4 with a format version, and no pickle.

It has two checksums. That of its content is an attribute, and still holds when another program
saves the same content again. That of its bytes follows the netCDF data, where readers do not look,
so that a file which was damaged in a copy is refused before HDF5 reads its arrays.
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
from neuromultiscale.errors import InputError, report
from neuromultiscale.files import PathLike, check_format, staged
from neuromultiscale.memory import require_memory
from neuromultiscale.models.core.migration import (
    from_format_1,
    from_format_2,
    from_format_3,
    from_format_4,
    parameters_from_format_4,
)
from neuromultiscale.models.core.records import Values

FORMAT_VERSION = 6
_TRAILER = b"\nneuromultiscale sha256 "
_TRAILER_SIZE = len(_TRAILER) + 64
_READING_ERRORS = OSError, KeyError, ValueError, TypeError, RuntimeError, OverflowError


class StoredModel(NamedTuple):
    estimator: str
    parameters: dict[str, Any]
    posterior: xr.Dataset
    state: Values


def _parameter_group(value: pd.DataFrame | np.ndarray) -> xr.Dataset:
    """A table's text is stored as codes, since a column of regions repeats a few names."""
    if isinstance(value, np.ndarray):
        return xr.Dataset({"array": ([f"axis_{axis}" for axis in range(value.ndim)], value)})
    dataset = xr.Dataset(coords={"column": value.columns.to_numpy(str)})
    if not isinstance(value.index, pd.RangeIndex):
        dataset["row"] = value.index.to_numpy(str)
    for index, (_, column) in enumerate(value.items()):
        cells = column.to_numpy()
        if not pd.api.types.is_numeric_dtype(column):
            cells, labels = pd.factorize(column)
            dataset[f"labels_{index}"] = f"label_{index}", labels.to_numpy(str)
        dataset[f"cells_{index}"] = "row", cells
    return dataset


def _parameter(dataset: xr.Dataset) -> pd.DataFrame | np.ndarray:
    if "array" in dataset:
        return dataset["array"].values
    table = {}
    for index, name in enumerate(dataset["column"].values.tolist()):
        table[name] = cells = dataset[f"cells_{index}"].values
        if f"labels_{index}" in dataset:
            table[name] = np.array([*dataset[f"labels_{index}"].values.tolist(), None])[cells]
    return pd.DataFrame(table, dataset["row"].values if "row" in dataset.coords else None)


def _as_json(value: Any) -> str:
    return json.dumps(value, default=lambda array: array.tolist())


def _state_group(state: Values) -> xr.Dataset:
    """Arrays become variables, and the other values JSON attributes."""
    dataset = xr.Dataset()
    for name, value in state.items():
        if isinstance(value, np.ndarray):
            dataset[name] = [f"{name}_{axis}" for axis in range(value.ndim)], value
        else:
            dataset.attrs[name] = _as_json(value)
    return dataset


def _content_checksum(tree: xr.DataTree) -> str:
    """It covers what `read_model` uses, and does not depend on how that was encoded."""
    described = [tree.attrs["estimator"], tree.attrs["parameters"]]
    digest = hashlib.sha256(_as_json(described).encode())
    for group_name, group in sorted(tree.children.items()):
        digest.update(_as_json([group_name, sorted(group.attrs.items())]).encode())
        for name, variable in sorted(group.variables.items()):
            values = variable.values
            digest.update(_as_json([name, variable.dims, values.shape]).encode())
            if values.dtype.kind in "biuf":  # NaN has many bit patterns.
                digest.update(np.where(np.isnan(values), np.nan, values).astype("<f8").tobytes())
            else:
                digest.update(_as_json(values.astype(str)).encode())
    return digest.hexdigest()


def _trailer(content: bytes | memoryview) -> bytes:
    return _TRAILER + hashlib.sha256(content).hexdigest().encode()


def write_model(model: StoredModel, path: PathLike) -> None:
    """Tables and arrays among the parameters become groups, and the others one JSON attribute."""
    plain = {}
    groups = {"posterior": model.posterior, "training": _state_group(model.state)}
    for name, value in model.parameters.items():
        if isinstance(value, pd.DataFrame | np.ndarray):
            groups[f"parameter_{name}"] = _parameter_group(value)
        else:
            plain[name] = value
    tree = xr.DataTree.from_dict(groups)
    tree.attrs = {
        "format_version": FORMAT_VERSION,
        "neuromultiscale_version": __version__,
        "estimator": model.estimator,
        "parameters": _as_json(plain),
    }
    tree.attrs["content_sha256"] = _content_checksum(tree)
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
        draft.write_bytes(bytes(content) + _trailer(content))


def _unpack(tree: xr.DataTree) -> StoredModel:
    parameters = json.loads(tree.attrs["parameters"])
    for name, group in tree.children.items():
        if name.startswith("parameter_"):
            parameters[name.removeprefix("parameter_")] = _parameter(group.to_dataset())
    estimator = tree.attrs["estimator"]
    posterior = tree["posterior"].to_dataset()
    training = tree["training"]
    state: Values = {str(name): variable.values for name, variable in training.variables.items()}
    attributes = {str(name): text for name, text in training.attrs.items()}
    if tree.attrs["format_version"] == 1:
        state = from_format_1(estimator, state | attributes, posterior)
    else:
        state |= {name: json.loads(text) for name, text in attributes.items()}
    if tree.attrs["format_version"] <= 2:
        state = from_format_2(state)
    if tree.attrs["format_version"] <= 3:
        state = from_format_3(state)
    if tree.attrs["format_version"] <= 4:
        state = from_format_4(state)
        parameters = parameters_from_format_4(estimator, parameters)
    return StoredModel(estimator, parameters, posterior, state)


def _read_header(content: bytes) -> tuple[int, bool]:
    """Return the format version, and whether the file ends where its netCDF data does."""
    with suppress(*_READING_ERRORS), h5py.File(io.BytesIO(content)) as file:
        version = int(np.ravel(file.attrs["format_version"])[0])
        return version, len(file.id.get_file_image()) == len(content)
    return FORMAT_VERSION, False


def _has_its_content(tree: xr.DataTree, path: PathLike) -> bool:
    if tree.attrs["format_version"] == 1:
        report(f"{path} was saved again by another program, so it has no checksum to verify.")
        return True
    return tree.attrs["content_sha256"] == _content_checksum(tree)


def read_model(path: PathLike) -> StoredModel:
    """Read a file of this format or an earlier one, and refuse one that has been changed."""
    if not Path(path).is_file():
        raise InputError(f"There is no model file at {path}. A result folder's is model.nc.")
    job = f"Opening {path}"
    remedy = "Open it where there is more."
    require_memory(2 * Path(path).stat().st_size, job, remedy)
    content = Path(path).read_bytes()
    version, was_saved_again = _read_header(content)
    check_format(version, FORMAT_VERSION, path)
    is_intact = content[-_TRAILER_SIZE:] == _trailer(memoryview(content)[:-_TRAILER_SIZE])
    damaged = InputError(
        f"{path} is damaged, was changed by another program, or is not a neuromultiscale "
        "model: its checksum does not match. Copy it again, or repeat the fit."
    )
    if not is_intact and not was_saved_again:
        raise damaged
    try:
        with xr.open_datatree(io.BytesIO(content), engine="h5netcdf") as tree:
            require_memory(2 * tree.nbytes, job, remedy)
            if is_intact or _has_its_content(tree.load(), path):
                return _unpack(tree.load())
    except InputError:
        raise
    except _READING_ERRORS as error:
        raise damaged from error
    raise damaged
