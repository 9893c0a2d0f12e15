"""Each resolution's share of a fitted model, on the brain."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from neuromultiscale.atlas.atlas import Atlas
from neuromultiscale.errors import choose
from neuromultiscale.features.layout import Layout
from neuromultiscale.hierarchy import TOTAL
from neuromultiscale.models.reading import coefficient_meaning, coefficient_unit, corrections
from neuromultiscale.plotting.grid import Row, centred_limits, draw_rows
from neuromultiscale.plotting.tables import atlas_of, level_tables
from neuromultiscale.plotting.views import atlas_views, layout_views

_PROBABILITIES = {
    "inclusion": (
        "Inclusion probability",
        "The probability that a region's coefficient is not zero. Under the default prior, pure "
        "noise can give 0.5.",
    ),
    "sign_probability": ("Sign probability", "The probability of a coefficient's likelier sign."),
    "boundary": (
        "Boundary probability",
        "The probability that a level's coefficient changes at a point, by however little.",
    ),
}


def coefficient_limits(tables: list[pd.DataFrame]) -> tuple[float, float]:
    """At least two SDs of a typical region that is in the model, so that noise stays pale."""
    typical = [
        (2 * table["sd"] / np.sqrt(table["inclusion"])).dropna().median() for table in tables
    ]
    return centred_limits(np.array(typical), *(table["mean"].to_numpy(float) for table in tables))


def plot_levels(
    model: Any,
    atlas: Atlas | Layout,
    statistic: str = "mean",
    *,
    surface: str | None = None,
    shared_scale: bool = False,
    title: str | None = None,
    caption: bool = True,
) -> Figure:
    """Draw a fitted model: a row of views for each level, and one for their total.

    What is selected has a bold outline. A multiscale model's total has none: it carries a coarse
    effect to every parcel of the region, so it does not locate one.

    Parameters
    ----------
    atlas : Atlas, or for a Voronoi or PARAFAC model the Layout that came with X
    statistic : {"mean", "inclusion", "sign_probability", "boundary"}
        Only a Voronoi model has boundaries.
    surface : {"inflated", "flat", "slices"}, optional
        By default inflated, or slices if there is only a volume.
    shared_scale : bool
        One colour scale for all rows. By default each has its own, since a coarse coefficient
        applies to many parcels and is therefore small.
    caption : bool
        Say under the figure how to read it.
    """
    tables = level_tables(model, atlas)
    on_offer = [name for name in _PROBABILITIES if name in next(iter(tables.values()))]
    statistic = choose(statistic, ["mean", *on_offer], "statistic")
    if parcels := atlas_of(atlas):
        views = atlas_views(parcels, surface)
    else:
        assert isinstance(atlas, Layout)
        views = layout_views(atlas, surface, tables[TOTAL]["mean"].fillna(0).to_numpy(float))
    tables = {level: table for level, table in tables.items() if statistic in table}
    unit, meaning = _PROBABILITIES.get(statistic) or (coefficient_unit(model), "")
    rows = []
    for level, table in tables.items():
        limits = coefficient_limits(list(tables.values()) if shared_scale else [table])
        rows.append(
            Row(
                level[:1].upper() + level[1:],
                table[statistic].to_numpy(float),
                pd.factorize(table["region"])[0],
                table["selected"].eq(True).to_numpy() & (statistic != "boundary"),
                limits if statistic == "mean" else (0.0, 1.0),
                unit,
            )
        )
    text = f"{meaning or 'Posterior means.'} {coefficient_meaning(model)} {corrections(model)}"
    text += " Bold outline: sign probability at least 0.95." * (statistic != "boundary")
    return draw_rows(rows, views, title, text if caption else None)
