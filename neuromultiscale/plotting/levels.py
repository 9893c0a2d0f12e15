"""Values on the brain: each resolution's share of a fitted model, or any values of regions."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import pandas as pd
from matplotlib.figure import Figure

from neuromultiscale.atlas.atlas import Atlas
from neuromultiscale.errors import choose
from neuromultiscale.features.layout import Layout
from neuromultiscale.features.region_values import region_values
from neuromultiscale.hierarchy import TOTAL
from neuromultiscale.models.core.interfaces import MapModel, require
from neuromultiscale.plotting.combined_values import split_by_map
from neuromultiscale.plotting.descriptions import OWN_UNITS, selection_rule
from neuromultiscale.plotting.facets import Atlases, Facet, list_facets
from neuromultiscale.plotting.grid import MapRow, RowGroup, draw_groups
from neuromultiscale.plotting.scales import Limits, SplitLimits, brain_limits
from neuromultiscale.plotting.tables import coefficient_sizes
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


class RegionMaps(NamedTuple):
    """Values that are drawn on one atlas, under one heading."""

    heading: str
    values: Any
    atlas: Atlas


def _level_rows(facet: Facet, statistic: str, surface: str | None, shared_scale: bool) -> RowGroup:
    tables = facet.tables()
    if isinstance(facet.where, Layout):
        views = layout_views(facet.where, surface, tables[TOTAL]["mean"].fillna(0).to_numpy(float))
    else:
        views = atlas_views(facet.atlas, surface)
    tables = {level: table for level, table in tables.items() if statistic in table}
    unit = (
        facet.model.interpretation().unit if statistic == "mean" else _PROBABILITIES[statistic][0]
    )
    rows = []
    for level, table in tables.items():
        limits: Limits | SplitLimits = (0.0, 1.0)
        if statistic == "mean":
            on_scale = list(tables.values()) if shared_scale else [table]
            sizes = coefficient_sizes(on_scale, views.is_subcortical)
            limits = brain_limits(sizes, views.is_subcortical)
        name = facet.describe_level(level)
        name = name[:1].upper() + name[1:]
        regions = pd.factorize(table["region"])[0]
        selected = table["selected"].eq(True).to_numpy() & (statistic != "boundary")
        rows.append(MapRow(name, table[statistic].to_numpy(float), regions, limits, unit, selected))
    return RowGroup(facet.heading, rows, views)


def draw_levels(
    model: MapModel,
    facets: Sequence[Facet],
    statistic: str = "mean",
    *,
    surface: str | None = None,
    shared_scale: bool = False,
    title: str | None = None,
    caption: bool = True,
) -> Figure:
    """Draw some of a model's facets, as `plot_levels` draws them all."""
    coarsest = next(iter(facets[0].tables().values()))
    on_offer = [name for name in _PROBABILITIES if name in coarsest]
    statistic = choose(statistic, ["mean", *on_offer], "statistic")
    groups = [_level_rows(facet, statistic, surface, shared_scale) for facet in facets]
    meaning = model.interpretation()
    about = "Posterior means." if statistic == "mean" else _PROBABILITIES[statistic][1]
    text = f"{about} {meaning.sign} {meaning.levels}"
    if statistic == "mean" and facets[0].map_name:
        text += f" {OWN_UNITS}"
    if statistic != "boundary":
        text += f" Bold outline: {selection_rule(model)}."
    return draw_groups(groups, title, text if caption else None)


def plot_levels(
    model: MapModel,
    atlas: Atlases | Layout,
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
    atlas : Atlas, dict of Atlases or Layout
        The atlas of a multiscale model, or if its maps differ in that, each map's by its name. For
        any other model, the layout that came with `X`.
    statistic : {"mean", "inclusion", "sign_probability", "boundary"}
        What to draw. Only a Voronoi model has boundaries.
    surface : {"inflated", "flat", "slices"}, optional
        The default is inflated, or slices if there is only a volume.
    shared_scale : bool
        Whether all rows have one colour scale. By default each has its own, since a coarse
        coefficient applies to many parcels and is therefore small. Maps and classes never
        share one.
    title : str, optional
        The text above the figure.
    caption : bool
        Whether to say under the figure how to read it.

    Returns
    -------
    Figure
        A row of views for each level, and one for their total. Each of several maps, and each
        unordered class, has its own rows.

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
    return draw_levels(
        model,
        list_facets(model, atlas),
        statistic,
        surface=surface,
        shared_scale=shared_scale,
        title=title,
        caption=caption,
    )


def draw_regions(
    facets: Sequence[RegionMaps],
    surface: str | None,
    limits: Limits | None,
    label: str,
    title: str | None,
) -> Figure:
    """Draw values as `plot_regions` does, once they are sorted by map and class."""
    groups = []
    for heading, values, atlas in facets:
        views = atlas_views(atlas, surface)
        rows = []
        for name, (means, regions) in region_values(values, atlas).items():
            scale = limits or brain_limits(means, views.is_subcortical)
            rows.append(MapRow(name, means, regions, scale, label))
        groups.append(RowGroup(heading, rows, views))
    return draw_groups(groups, title, "")


def plot_regions(
    values: Any,
    atlas: Atlases,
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
        Parcels that are absent or NaN are grey. Names from `combine_maps`, such as
        `thickness:L_V1_ROI`, are sorted by their map.
    atlas : Atlas or dict of Atlases
        The atlas whose parcels or regions the values belong to, or each map's by its name.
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
    facets = [RegionMaps(name, *part) for name, part in split_by_map(values, atlas).items()]
    return draw_regions(facets, surface, limits, label, title)
