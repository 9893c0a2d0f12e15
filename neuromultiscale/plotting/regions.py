"""Any values of parcels or regions, on the brain."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from neuromultiscale.atlas.atlas import Atlas
from neuromultiscale.features.region_values import region_values
from neuromultiscale.plotting.grid import Row, centred_limits, draw_rows
from neuromultiscale.plotting.views import atlas_views


def plot_regions(
    values: Any,
    atlas: Atlas,
    *,
    surface: str | None = None,
    limits: tuple[float, float] | None = None,
    label: str = "Value",
    title: str | None = None,
) -> Figure:
    """Draw values on the brain, with a row of views for each map.

    Parameters
    ----------
    values : Series, DataFrame, dict or array
        Indexed by the names of parcels, or of the regions of one level. Each column of a
        DataFrame, or entry of a dict of Series, is a map. An array follows `atlas.hierarchy`.
        Parcels that are absent or NaN are grey.
    surface : {"inflated", "flat", "slices"}, optional
        By default inflated, or slices for an atlas that has only a volume.
    limits : (low, high), optional
        By default each map has its own scale, centred on zero.
    label : str
        For the colour bars.
    """
    rows = [
        Row(
            name, *own, np.zeros(len(own.values), bool), limits or centred_limits(own.values), label
        )
        for name, own in region_values(values, atlas).items()
    ]
    return draw_rows(rows, atlas_views(atlas, surface), title, "")
