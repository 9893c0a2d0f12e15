"""Which columns of `X` are a hierarchy's parcels, and which regions those lie in."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from neuromultiscale.errors import InputError, counted, listing, report
from neuromultiscale.hierarchy import check_hierarchy
from neuromultiscale.models.design.centring import Features
from neuromultiscale.models.design.columns import as_floats, as_subjects, column_names
from neuromultiscale.several_maps import MAP_LEVEL, maps_of


def _match_by_name(names: pd.Index, hierarchy: pd.DataFrame) -> pd.DataFrame:
    by_last_level = hierarchy.set_axis(hierarchy.iloc[:, -1].to_numpy())
    hierarchy = max(hierarchy, by_last_level, key=lambda table: names.isin(table.index).sum())
    extra = names[~names.isin(hierarchy.index)]
    if len(extra) == len(names):
        raise InputError(
            f"No column of X ({listing(names, 3)}) is a parcel of the hierarchy "
            f"({listing(hierarchy.index, 3)}). Use the atlas that X came from, or pass "
            "X.to_numpy() to match by position."
        )
    if len(extra):
        report(f"Ignored {counted(len(extra), 'column')} outside the hierarchy: {listing(extra)}.")
    absent = hierarchy.index.difference(names, sort=False)
    if len(absent):
        report(f"Left out {counted(len(absent), 'parcel')} with no column: {listing(absent)}.")
    return hierarchy[hierarchy.index.isin(names)]


def _one_level(names: pd.Index) -> pd.DataFrame:
    return pd.DataFrame({"parcel": names}, index=names)


def map_numbers(hierarchy: pd.DataFrame) -> np.ndarray:
    """Say which of several maps each parcel is of, counting from 0."""
    if not maps_of(hierarchy):
        return np.zeros(len(hierarchy), int)
    return pd.factorize(hierarchy[MAP_LEVEL])[0]


def _match(
    X: Any, hierarchy: Any, covariates: list[str], array_names: pd.Index | None
) -> tuple[Features, pd.DataFrame]:
    table = None if hierarchy is None else check_hierarchy(hierarchy)
    if isinstance(X, pd.DataFrame):
        names = column_names(X)
        if table is not None and table.index.isin(covariates).any():
            both = listing(table.index.intersection(covariates))
            raise InputError(f"{both} is both a covariate and a parcel. Rename one.")
        parcels = names[~names.isin(covariates)]
        table = _one_level(parcels) if table is None else _match_by_name(parcels, table)
        return Features(as_subjects(X, 2), names.get_indexer(table.index), "parcel"), table
    X = as_floats(as_subjects(X, 2), 2)
    if table is not None and array_names is not None:
        table = _match_by_name(array_names, table)
        positions = array_names.get_indexer(table.index)
        return Features(X, positions, "parcel", array_names.to_numpy(str), "hierarchy"), table
    positions = np.arange(X.shape[1])
    names_from = "none" if table is None else "hierarchy"
    if table is None:
        table = _one_level(pd.Index(positions).map(str))
    if len(table) != X.shape[1]:
        raise InputError(
            f"X has {counted(X.shape[1], 'column')}, but the hierarchy has "
            f"{counted(len(table), 'parcel')}. Pass a DataFrame to match them by name."
        )
    return Features(X, positions, "parcel", table.index.to_numpy(str), names_from), table


def match_hierarchy(
    X: Any, hierarchy: Any, covariates: list[str], array_names: pd.Index | None = None
) -> tuple[Features, pd.DataFrame]:
    """Return the parcels of `X` in the hierarchy's order, and its row for each.

    A DataFrame, or an array with `array_names`, is matched by name, and anything else by position.
    """
    features, table = _match(X, hierarchy, covariates, array_names)
    return features._replace(maps=table[MAP_LEVEL].to_numpy(str) if maps_of(table) else None), table


def membership(labels: np.ndarray, regions: np.ndarray, is_used: np.ndarray) -> sparse.csc_array:
    """Say which of `regions` each parcel lies in. Parcels that are not used lie in none."""
    region_of = pd.Index(regions).get_indexer(labels)
    parcels = np.flatnonzero(is_used & (region_of >= 0))
    entries = np.ones(parcels.size), (parcels, region_of[parcels])
    return sparse.csc_array(entries, shape=(len(labels), len(regions)))
