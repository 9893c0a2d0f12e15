"""Hierarchy tables: a row per parcel, and a column per level from coarse to fine."""

from itertools import pairwise
from typing import Any

import pandas as pd

from neuromultiscale.errors import InputError, listing

# Results have these beside the levels: their sum, and the module that comes before them.
TOTAL = "total"
COVARIATES = "covariates"


def check_hierarchy(hierarchy: Any, source: str = "The hierarchy") -> pd.DataFrame:
    """Return the hierarchy as a table of text, or refuse it if it is not nested.

    If the last column still groups parcels, the index becomes a last level named `parcel`.
    """
    if not isinstance(hierarchy, pd.DataFrame | dict) or pd.DataFrame(hierarchy).empty:
        raise InputError(
            f"{source} must be a DataFrame with a row per parcel and a column per level, such as "
            f"`atlas.hierarchy`, but it is {'empty' if hierarchy is None else hierarchy!r:.60}."
        )
    table = pd.DataFrame(hierarchy).rename(columns=str, index=str)
    if table.columns.has_duplicates or table.columns.isin([TOTAL, COVARIATES]).any():
        remedy = f"Give each its own name, other than {TOTAL!r} and {COVARIATES!r}."
        raise InputError(f"{source} has the levels {listing(table.columns)}. {remedy}")
    if table.index.has_duplicates:
        twice = table.index[table.index.duplicated()].unique()
        raise InputError(f"{source} lists {listing(twice)} more than once. Keep one row for each.")
    if table.isna().any(axis=None):
        level = table.isna().any().idxmax()
        raise InputError(
            f"{source} has no {level} for {listing(table.index[table[level].isna()])}. Fill it "
            "in. If a region is named 'None', read the table with keep_default_na=False."
        )
    table = table.astype(str)
    for coarse, fine in pairwise(table.columns):
        links = table[[coarse, fine]].drop_duplicates()
        if links[fine].duplicated().any():
            region = links.loc[links[fine].duplicated(), fine].iloc[0]
            names = links.loc[links[fine] == region, coarse]
            raise InputError(
                f"{source} is not nested: {fine} {region!r} lies in more than one {coarse} "
                f"({listing(names)}). Order the columns from coarse to fine, and give each "
                f"{fine} a name that no other {coarse} uses."
            )
    if table.iloc[:, -1].duplicated().any():
        table["parcel" if "parcel" not in table else "item"] = table.index
    return table
