"""Each resolution's share of a fitted model, on the brain."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from neuromultiscale.atlas.atlas import Atlas
from neuromultiscale.atlas.naming import match_parcels
from neuromultiscale.errors import choose
from neuromultiscale.hierarchy import TOTAL
from neuromultiscale.models.reading import CORRECTIONS, coefficient_meaning, coefficient_unit
from neuromultiscale.plotting.grid import Row, centred_limits, draw_rows

_PROBABILITIES = {
    "inclusion": (
        "Inclusion probability",
        "The probability that a region's coefficient is not zero. Under the default prior, pure "
        "noise can give 0.5.",
    ),
    "sign_probability": ("Sign probability", "The probability of a coefficient's likelier sign."),
}


def by_parcel(model: Any, atlas: Atlas) -> Iterator[tuple[str, pd.DataFrame]]:
    """For each level and the total, its summary with a row for each parcel of the atlas.

    Parcels that the model left out are NaN at every level.
    """
    summary, totals = model.summary(), model.coef_summary()
    names = match_parcels(model.hierarchy_.index, atlas, "The model")
    hierarchy = model.hierarchy_.loc[totals.index.intersection(list(names))]
    for level in hierarchy.columns:
        regions = summary[summary["level"] == level].set_index("region", drop=False)
        table = regions.reindex(hierarchy[level]).set_axis(hierarchy.index)
        yield level, table.rename(index=names).reindex(atlas.parcels)
    totals = totals.assign(region=totals.index, selected=False)
    yield TOTAL, totals.rename(index=names).reindex(atlas.parcels)


def coefficient_limits(tables: list[pd.DataFrame]) -> tuple[float, float]:
    """At least two SDs of a typical region that is in the model, so that noise stays pale."""
    typical = [
        (2 * table["sd"] / np.sqrt(table["inclusion"])).dropna().median() for table in tables
    ]
    return centred_limits(np.array(typical), *(table["mean"].to_numpy(float) for table in tables))


def plot_levels(
    model: Any,
    atlas: Atlas,
    statistic: str = "mean",
    *,
    surface: str | None = None,
    shared_scale: bool = False,
    title: str | None = None,
    caption: bool = True,
) -> Figure:
    """Draw a fitted multiscale model: a row of views for each level, and one for their total.

    Selected regions have a bold outline. The total has none: it carries a coarse effect to every
    parcel of the region, so it does not locate one.

    Parameters
    ----------
    statistic : {"mean", "inclusion", "sign_probability"}
    surface : {"inflated", "flat", "slices"}, optional
        By default inflated, or slices for an atlas that has only a volume.
    shared_scale : bool
        One colour scale for all rows. By default each has its own, since a coarse coefficient
        applies to many parcels and is therefore small.
    caption : bool
        Say under the figure how to read it.
    """
    statistic = choose(statistic, ["mean", *_PROBABILITIES], "statistic")
    tables = dict(by_parcel(model, atlas))
    unit, meaning = _PROBABILITIES.get(statistic) or (coefficient_unit(model), "")
    rows = []
    for level, table in tables.items():
        limits = coefficient_limits(list(tables.values()) if shared_scale else [table])
        rows.append(
            Row(
                level[:1].upper() + level[1:],
                table[statistic].to_numpy(float),
                pd.factorize(table["region"])[0],
                table["selected"].eq(True).to_numpy(),
                limits if statistic == "mean" else (0.0, 1.0),
                unit,
            )
        )
    text = f"{meaning or 'Posterior means.'} {coefficient_meaning(model)} {CORRECTIONS}"
    text += " Bold outline: sign probability at least 0.95."
    return draw_rows(rows, atlas, surface, title, text if caption else None)
