"""Values on the brain: each resolution's share of a fitted model, or any values of regions."""

from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from neuromultiscale.atlas.atlas import Atlas
from neuromultiscale.errors import choose
from neuromultiscale.features.layout import Layout
from neuromultiscale.features.region_values import region_values
from neuromultiscale.hierarchy import TOTAL
from neuromultiscale.models.core.interfaces import MapModel, require
from neuromultiscale.plotting.descriptions import selection_rule
from neuromultiscale.plotting.grid import MapRow, draw_rows
from neuromultiscale.plotting.scales import Limits, SplitLimits, brain_limits
from neuromultiscale.plotting.tables import align_levels, coefficient_sizes
from neuromultiscale.plotting.views import atlas_views, layout_views

# Each probability has a label for the colour bar, and a sentence for the caption.
_PROBABILITIES = {
    "inclusion": (
        "Inclusion probability",
        "The probability that a region's coefficient is not zero. Pure noise can give 0.5, and a "
        "diffuse background gives every parcel about the same.",
    ),
    "sign_probability": ("Sign probability", "The probability of a coefficient's likelier sign."),
    "boundary": (
        "Boundary probability",
        "The probability that a level's coefficient changes at a point, by however little.",
    ),
}


def plot_levels(
    model: MapModel,
    atlas: Atlas | Layout,
    statistic: str = "mean",
    *,
    surface: str | None = None,
    shared_scale: bool = False,
    title: str | None = None,
    caption: bool = True,
) -> Figure:
    """Draw a fitted model on the brain, level by level.

    What is selected has a bold outline. A multiscale model's total has none: it carries a coarse
    effect to every parcel of the region, so it does not locate one. To see where the joint
    posterior's effects are, use `plot_findings`.

    Parameters
    ----------
    model : fitted multiscale, Voronoi or PARAFAC estimator
    atlas : Atlas or Layout
        The atlas of a multiscale model. For any other, the layout that came with `X`.
    statistic : {"mean", "inclusion", "sign_probability", "boundary"}
        What to draw. Only a Voronoi model has boundaries.
    surface : {"inflated", "flat", "slices"}, optional
        The default is inflated, or slices if there is only a volume.
    shared_scale : bool
        Whether all rows have one colour scale. By default each has its own, since a coarse
        coefficient applies to many parcels and is therefore small.
    title : str, optional
        The text above the figure.
    caption : bool
        Whether to say under the figure how to read it.

    Returns
    -------
    Figure
        A row of views for each level, and one for their total.

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> import neuromultiscale as nms
    >>> atlas = nms.load_atlas("glasser360")
    >>> rng = np.random.default_rng(0)
    >>> X = pd.DataFrame(rng.standard_normal((100, 360)), columns=atlas.parcels)
    >>> y = 3 * X["L_V1_ROI"] + rng.standard_normal(100)
    >>> model = nms.MultiscaleRegressor(atlas.hierarchy, random_state=0).fit(X, y)
    >>> figure = nms.plot_levels(model, atlas)
    """
    require(model, MapModel, "plot_levels takes a fitted model of maps")
    tables = align_levels(model, atlas)
    on_offer = [name for name in _PROBABILITIES if name in next(iter(tables.values()))]
    statistic = choose(statistic, ["mean", *on_offer], "statistic")
    if isinstance(atlas, Layout):
        views = layout_views(atlas, surface, tables[TOTAL]["mean"].fillna(0).to_numpy(float))
    else:
        views = atlas_views(atlas, surface)
    tables = {level: table for level, table in tables.items() if statistic in table}
    meaning = model.interpretation()
    unit, about = _PROBABILITIES.get(statistic, (meaning.unit, "Posterior means."))
    is_outlined = statistic != "boundary"
    rows = []
    for level, table in tables.items():
        limits: Limits | SplitLimits = (0.0, 1.0)
        if statistic == "mean":
            on_scale = list(tables.values()) if shared_scale else [table]
            sizes = coefficient_sizes(on_scale, views.is_subcortical)
            limits = brain_limits(sizes, views.is_subcortical)
        name = level[:1].upper() + level[1:]
        regions = pd.factorize(table["region"])[0]
        selected = table["selected"].eq(True).to_numpy() & is_outlined
        rows.append(MapRow(name, table[statistic].to_numpy(float), regions, limits, unit, selected))
    text = f"{about} {meaning.sign} {meaning.levels}"
    if is_outlined:
        text += f" Bold outline: {selection_rule(model)}."
    return draw_rows(rows, views, title, text if caption else None)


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
        The ends of the colour scale. By default each map has its own scale, centred on zero,
        and its subcortex has another if the two parts differ more than tenfold.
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
    rows = []
    for name, (means, regions) in region_values(values, atlas).items():
        scale = limits or brain_limits(means, views.is_subcortical)
        rows.append(MapRow(name, means, regions, scale, label))
    return draw_rows(rows, views, title, "")
