"""A fitted model's levels as tables with a row for each parcel or point, in the order drawn."""

from typing import cast

import numpy as np
import pandas as pd

from neuromultiscale.atlas.atlas import Atlas
from neuromultiscale.atlas.naming import match_parcels
from neuromultiscale.errors import InputError
from neuromultiscale.features.layout import Layout
from neuromultiscale.hierarchy import TOTAL
from neuromultiscale.models.core.interfaces import MapModel, ParcelModel
from neuromultiscale.plotting.scales import Limits, centred_limits


def atlas_of(where: Atlas | Layout) -> Atlas | None:
    """Return the atlas whose parcels are drawn, or None if vertices, pixels or voxels are."""
    return where.atlas if isinstance(where, Layout) else where


def _rows_of_points(model: MapModel, layout: Layout) -> np.ndarray:
    """Find each point's row among the features in use. An array's features go by position."""
    in_use = model.features_in_use_
    if not pd.api.types.is_integer_dtype(in_use):
        return layout.by_point(pd.Series(np.arange(len(in_use)), in_use))
    entries = np.full(model.coef_.shape, np.nan)
    entries.flat[in_use] = np.arange(len(in_use))
    return layout.by_point(entries)


def align_levels(model: MapModel, where: Atlas | Layout) -> dict[str, pd.DataFrame]:
    """Give each level, and the total, a row for each parcel or point that is drawn.

    What the model left out is NaN at every level. Outlines run between rows whose `region` differs.
    """
    tables = model.level_tables()
    atlas = atlas_of(where)
    if "region" in tables[TOTAL]:
        if not isinstance(atlas, Atlas):
            raise InputError("A multiscale model is drawn on its atlas. Give that, not a layout.")
        names = match_parcels(cast(ParcelModel, model).hierarchy_.index, atlas, "The model")
        known = {level: table[table.index.isin(list(names))] for level, table in tables.items()}
        return {level: known[level].rename(index=names).reindex(atlas.parcels) for level in known}
    if not isinstance(where, Layout):
        raise InputError("This model was fitted on points. Give the layout that came with X.")
    rows = _rows_of_points(model, where)
    aligned = {}
    for level, table in tables.items():
        table = table.reset_index(drop=True).reindex(rows).set_axis(where.points)
        table["region"] = table.index if atlas else 0
        aligned[level] = table.reindex(atlas.parcels) if atlas else table
    return aligned


def coefficient_sizes(tables: list[pd.DataFrame], is_subcortical: np.ndarray | None) -> np.ndarray:
    """Find what a colour scale must span for each parcel or point, over these levels.

    It is at least two SDs of a typical region that is in the model, so that noise stays pale. The
    cortex and the subcortex each have their typical region, since their units may differ.
    """
    sizes = []
    for table in tables:
        spreads = 2 * table["sd"] / np.sqrt(table["inclusion"])
        parts = np.zeros(len(table)) if is_subcortical is None else is_subcortical
        sizes += [spreads.groupby(parts).transform("median"), table["mean"].abs()]
    return np.fmax.reduce(np.array(sizes, float))


def coefficient_limits(tables: list[pd.DataFrame]) -> Limits:
    return centred_limits(coefficient_sizes(tables, None))
