"""Any values of parcels or regions, on the brain."""

from typing import Any

from matplotlib.figure import Figure

from neuromultiscale.atlas.atlas import Atlas
from neuromultiscale.features.region_values import region_values
from neuromultiscale.plotting.grid import MapRow, centred_limits, draw_rows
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
    values : Series, DataFrame, dict or array of shape (n_parcels,)
        Indexed by the names of parcels, or of the regions of one level. Each column of a
        DataFrame, or entry of a dict of Series, is a map. An array follows `atlas.hierarchy`.
        Parcels that are absent or NaN are grey.
    atlas : Atlas
        The atlas whose parcels or regions the values belong to.
    surface : {"inflated", "flat", "slices"}, optional
        The default is inflated, or slices for an atlas that has only a volume.
    limits : (low, high), optional
        The ends of the colour scale. By default each map has its own scale, centred on zero.
    label : str
        The label of the colour bars.
    title : str, optional
        The text above the figure.

    Returns
    -------
    Figure
        A row of views and a colour bar for each map.

    Examples
    --------
    >>> import neuromultiscale as nms
    >>> atlas = nms.load_atlas("glasser360")
    >>> figure = nms.plot_regions({"L_V1_ROI": 1.0, "R_V1_ROI": -0.5}, atlas)
    >>> figure.savefig("regions.png")
    """
    views = atlas_views(atlas, surface)
    rows = [
        MapRow(name, means, regions, limits or centred_limits(means), label)
        for name, (means, regions) in region_values(values, atlas).items()
    ]
    return draw_rows(rows, views, title, "")
