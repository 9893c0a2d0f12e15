"""A fitted model's levels as tables with a row for each parcel or point, in the order drawn."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from neuromultiscale.atlas.atlas import Atlas
from neuromultiscale.atlas.naming import match_parcels
from neuromultiscale.errors import InputError
from neuromultiscale.features.layout import Layout
from neuromultiscale.hierarchy import TOTAL
from neuromultiscale.models.reading import has_points

Tables = Iterator[tuple[str, pd.DataFrame]]


def _by_region(model: Any, atlas: Atlas) -> Tables:
    summary, totals = model.summary(), model.coef_summary()
    names = match_parcels(model.hierarchy_.index, atlas, "The model")
    hierarchy = model.hierarchy_.loc[totals.index.intersection(list(names))]
    for level in hierarchy.columns:
        regions = summary[summary["level"] == level].set_index("region", drop=False)
        table = regions.reindex(hierarchy[level]).set_axis(hierarchy.index)
        yield level, table.rename(index=names).reindex(atlas.parcels)
    totals = totals.assign(region=totals.index, selected=False)
    yield TOTAL, totals.rename(index=names).reindex(atlas.parcels)


def _by_point(model: Any, layout: Layout) -> Tables:
    """A model that was fitted on an array is matched by position."""
    in_use = model.features_in_use_
    if hasattr(model, "feature_names_in_"):
        rows = layout.by_point(pd.Series(np.arange(len(in_use)), in_use))
    else:
        entries = np.full(model.coef_.shape, np.nan)
        entries.flat[in_use] = np.arange(len(in_use))
        rows = layout.by_point(entries)
    for level in [*model.level_coef_, TOTAL]:
        table = model.coef_summary(level).reset_index(drop=True).reindex(rows)
        yield level, table.set_axis(layout.points)


def atlas_of(where: Atlas | Layout) -> Atlas | None:
    """The atlas whose parcels are drawn, unless vertices, pixels or voxels are."""
    return where if isinstance(where, Atlas) else where.atlas


def level_tables(model: Any, where: Atlas | Layout) -> dict[str, pd.DataFrame]:
    """For each level and the total. What the model left out is NaN at every level.

    `region` says where outlines run. The rows are the atlas's parcels if there is one.
    """
    atlas = atlas_of(where)
    if not has_points(model):
        if atlas is None:
            raise InputError("A multiscale model is drawn on its atlas. Give that, not a layout.")
        return dict(_by_region(model, atlas))
    if not isinstance(where, Layout):
        raise InputError("This model was fitted on points. Give the layout that came with X.")
    tables = _by_point(model, where)
    if atlas is None:
        return {level: table.assign(region=0) for level, table in tables}
    return {
        level: table.assign(region=table.index).reindex(atlas.parcels) for level, table in tables
    }
