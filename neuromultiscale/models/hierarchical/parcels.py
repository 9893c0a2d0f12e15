"""From the user's `X` to a complete matrix whose columns are known parcels."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from neuromultiscale.errors import InputError, counted, listing, report
from neuromultiscale.hierarchy import check_hierarchy
from neuromultiscale.models.columns import as_floats, check_shape, column_names, is_informative
from neuromultiscale.models.covariates import Adjustment, Coding
from neuromultiscale.models.validation import check_magnitude


class Predictors(NamedTuple):
    """The columns of `X` that the hierarchy names, in the order of the hierarchy."""

    centred: np.ndarray  # Missing values, and the parcels that were left out, are zero.
    adjusted: np.ndarray  # The same, with the covariates regressed out.
    adjustment: Adjustment
    hierarchy: pd.DataFrame
    record: xr.Dataset  # What `centre_like` needs to treat new subjects the same way.


def _match_by_name(names: pd.Index, hierarchy: pd.DataFrame) -> pd.DataFrame:
    by_last_level = hierarchy.set_axis(hierarchy.iloc[:, -1].to_numpy())
    hierarchy = max(hierarchy, by_last_level, key=lambda table: names.isin(table.index).sum())
    known = names.isin(hierarchy.index)
    if not known.any():
        raise InputError(
            f"No column of X ({listing(names, 3)}) is a parcel of the hierarchy "
            f"({listing(hierarchy.index, 3)}). Use the atlas that X came from, or pass "
            "X.to_numpy() to match by position."
        )
    if not known.all():
        extra = names[~known]
        report(f"Ignored {counted(len(extra), 'column')} outside the hierarchy: {listing(extra)}.")
    if len(absent := hierarchy.index.difference(names, sort=False)):
        report(f"Left out {counted(len(absent), 'parcel')} with no column: {listing(absent)}.")
    return hierarchy[hierarchy.index.isin(names)]


def _flat_hierarchy(names: pd.Index) -> pd.DataFrame:
    return pd.DataFrame({"parcel": names}, index=names)


def _report_gaps(values: np.ndarray, parcels: pd.Index) -> None:
    if (missing := np.isnan(values)).any():
        gappy = parcels[missing.any(axis=0)]
        report(
            f"Filled {counted(missing.sum(), 'missing value')} of "
            f"{counted(missing.any(axis=1).sum(), 'subject')} with the training mean, in "
            f"{counted(len(gappy), 'parcel')}: {listing(gappy)}."
        )


def prepare_predictors(X: Any, hierarchy: Any, coding: Coding) -> Predictors:
    """Match a DataFrame to the hierarchy by name, and anything else by position."""
    table = None if hierarchy is None else check_hierarchy(hierarchy)
    covariates = [covariate.name for covariate in coding.covariates]
    if isinstance(X, pd.DataFrame):
        names = column_names(X)
        brain = names[~names.isin(covariates)]
        if table is not None and len(both := table.index.intersection(covariates)):
            raise InputError(f"{listing(both)} is both a covariate and a parcel. Rename one.")
        table = _flat_hierarchy(brain) if table is None else _match_by_name(brain, table)
        values = as_floats(X.iloc[:, names.get_indexer(table.index)], 2)
        naming = "columns"
    else:
        values, naming = as_floats(X, 2), "none" if table is None else "hierarchy"
        if table is None:
            table = _flat_hierarchy(pd.RangeIndex(values.shape[1]).map(str))
        if (names := table.index).size != values.shape[1]:
            raise InputError(
                f"X has {counted(values.shape[1], 'column')}, but the hierarchy has "
                f"{counted(len(table), 'parcel')}. Pass a DataFrame to match them by name."
            )
    check_magnitude(values, "X")
    adjustment = Adjustment.learn(X if covariates else values, coding)
    used = is_informative(values)
    if not used.any():
        raise InputError("Every parcel is constant, or missing for most subjects. Check the maps.")
    if not used.all():
        report(
            f"Left out {counted((~used).sum(), 'parcel')}, constant or missing for most subjects: "
            f"{listing(table.index[~used])}."
        )
    _report_gaps(values[:, used], table.index[used])
    mean = np.zeros(len(table))
    mean[used] = np.nanmean(values[:, used], axis=0)
    centred = np.where(used & ~np.isnan(values), values - mean, 0.0)
    record = xr.Dataset(
        {
            "parcel_sd": ("parcel", centred.std(axis=0)),
            "parcel_mean": ("parcel", mean),
            "parcel_used": ("parcel", used),
            "parcel_region": (("parcel", "level"), table.to_numpy(str)),
        },
        {
            "parcel": table.index.to_numpy(str),
            "level": table.columns.to_numpy(str),
            "column": names.to_numpy(str),
        },
        {"names_from": naming, "covariates": adjustment.coding.to_json()},
    )
    return Predictors(centred, adjustment.residuals(centred), adjustment, table, record)


def centre_like(X: Any, record: xr.Dataset, estimator: str) -> np.ndarray:
    """New subjects' values of the parcels in use, less the training means."""
    used = record["parcel_used"].values
    parcels, columns = pd.Index(record["parcel"].values[used]), pd.Index(record["column"].values)
    if isinstance(X, pd.DataFrame) and record.attrs["names_from"] != "none":
        names = column_names(X)
        if len(absent := parcels.difference(names, sort=False)):
            raise InputError(
                f"X lacks {counted(len(absent), 'parcel')} that the model was fitted on: "
                f"{listing(absent)}. Parcellate the new maps with the same atlas."
            )
        values = as_floats(X.iloc[:, names.get_indexer(parcels)], 1)
    else:
        values = as_floats(X, 1)
        check_shape(values.shape[1:], columns.shape, estimator)
        values = values[:, columns.get_indexer(parcels)]
    _report_gaps(values, parcels)
    return np.nan_to_num(values - record["parcel_mean"].values[used])
