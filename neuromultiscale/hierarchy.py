"""Hierarchy tables, with a column per level from coarse to fine, and the sides that names give."""

import re
from collections.abc import Iterable
from itertools import pairwise
from typing import Any

import pandas as pd

from neuromultiscale.errors import InputError, listing

# Results have these beside the levels: their sum, and the module that comes before them.
TOTAL = "total"
COVARIATES = "covariates"

SIDE_NAMES = {"L": "left", "R": "right"}
_SIDE_OF_WORD = {"left": "L", "right": "R", "lh": "L", "rh": "R", "l": "L", "r": "R"}
HEMISPHERE_PATTERN = f"(?i:{'|'.join(_SIDE_OF_WORD)})"
SIDE_WORD = re.compile(rf"(?<![^\W_]){HEMISPHERE_PATTERN}(?![^\W_])")
_JOINED_WORD = re.compile(f"({'|'.join(map(str.title, SIDE_NAMES.values()))})(?![a-z])")


def side_of_word(word: str) -> str:
    """Return `L` or `R` for a word such as `lh` or `Right`, and an empty string for any other."""
    return _SIDE_OF_WORD.get(word.casefold(), "")


def _side_words(name: str) -> list[str]:
    """Letters have other meanings, as in `Right-L-Sg` and `R_Default_l`, so they come last."""
    words = SIDE_WORD.findall(_JOINED_WORD.sub(r" \1 ", name))
    longer = [word for word in words if len(word) > 1]
    return longer or [word for word in words if word.isupper()] or words


def named_side(name: str) -> str:
    """Return `L` or `R` if a name says one side, and an empty string if it says none or both."""
    sides = set(map(side_of_word, _side_words(name)))
    return sides.pop() if len(sides) == 1 else ""


def named_sides(names: Iterable[str]) -> dict[str, str]:
    """Return the side of each name of one atlas or level that says one.

    A lone letter may mean lateral or rostral. It is a side if most of the names have one, or if
    another name differs from it only in its side.
    """
    distinct = dict.fromkeys(names)
    sides = {name: named_side(name) for name in distinct if named_side(name)}
    if 2 * len(sides) > len(distinct):
        return sides
    stems = {name: SIDE_WORD.sub("", name) for name in sides}
    present = {(stems[name], side) for name, side in sides.items()}
    twinned = {stem for stem, side in present if side == "L" and (stem, "R") in present}
    return {
        name: side
        for name, side in sides.items()
        if len(_side_words(name)[0]) > 1 or (stems[name] and stems[name] in twinned)
    }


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
