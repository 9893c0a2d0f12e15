"""Coefficients with their intervals, for hierarchies that have no geometry."""

import textwrap

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from neuromultiscale.models.core.interfaces import MapModel, require
from neuromultiscale.plotting import canvas
from neuromultiscale.plotting.descriptions import OWN_UNITS, selection_rule, subcortical_regions
from neuromultiscale.plotting.facets import Facet, list_facets
from neuromultiscale.plotting.scales import SplitLimits, brain_limits
from neuromultiscale.plotting.tables import without_map
from neuromultiscale.thresholds import INTERVAL

# These are in inches.
_ROW_HEIGHT = 0.17
_GAP = 0.75


def surest_first(summary: pd.DataFrame) -> pd.DataFrame:
    """Sort by sign probability, and break ties by how many SDs the mean is from zero."""
    ranked = summary.assign(z=summary["mean"].abs() / summary["sd"])
    return ranked.sort_values(["sign_probability", "z"], ascending=False).drop(columns="z")


def _panels(facet: Facet) -> dict[str, pd.DataFrame]:
    """A level has one panel, or two if one axis would hide its cortex or its subcortex."""
    summary = facet.summary()
    if facet.map_name:
        summary = summary.assign(region=summary["region"].map(without_map))
    panels = {}
    for name, table in summary.groupby("level", sort=False):
        level = ": ".join(filter(None, [facet.heading, facet.describe_level(str(name))]))
        is_subcortical = table["region"].isin(subcortical_regions()).to_numpy()
        sizes = table[["lower", "mean", "upper"]].abs().max(axis=1).to_numpy()
        if isinstance(brain_limits(sizes, is_subcortical), SplitLimits):
            panels[f"{level}, cortex"] = table[~is_subcortical]
            panels[f"{level}, subcortex"] = table[is_subcortical]
        else:
            panels[level] = table
    return panels


def plot_intervals(model: MapModel, *, most: int = 20, title: str | None = None) -> Figure:
    """Draw each level's coefficients with their credible intervals. It needs no atlas.

    Parameters
    ----------
    model : fitted multiscale, Voronoi, PARAFAC or functional estimator
    most : int
        The largest number of regions to draw at a level. Those whose sign is surest are drawn.
    title : str, optional
        The text above the figure.

    Returns
    -------
    Figure
        A panel for each level, with a row for each region. The subcortex has its own panel if its
        coefficients and those of the cortex differ more than tenfold. Each of several maps, and
        each unordered class, has its own panels.

    Examples
    --------
    >>> import numpy as np
    >>> import neuromultiscale as nms
    >>> rng = np.random.default_rng(0)
    >>> X = rng.standard_normal((80, 4))
    >>> y = X[:, :2].sum(axis=1) + rng.standard_normal(80)
    >>> hierarchy = {"side": list("LLRR"), "parcel": list("abcd")}
    >>> model = nms.MultiscaleRegressor(hierarchy, random_state=0).fit(X, y)
    >>> len(nms.plot_intervals(model).axes)
    2
    """
    require(model, MapModel, "plot_intervals takes a fitted model of maps")
    facets = list_facets(model)
    levels = {name: table for facet in facets for name, table in _panels(facet).items()}
    meaning = model.interpretation()
    lines = canvas.wrap_caption(
        f"Posterior means and {INTERVAL} intervals. {meaning.sign} {meaning.regions} In colour: "
        f"{selection_rule(model)}. {OWN_UNITS if facets[0].map_name else ''}"
    )
    heights = [_ROW_HEIGHT * (min(len(table), most) + 1) for table in levels.values()]
    top = 0.35 + (0.3 if title else 0)
    total = top + sum(heights) + _GAP * len(heights) + canvas.CAPTION_LINE * len(lines) - 0.1
    figure = canvas.new_figure(total, title, lines)
    for (level, table), height in zip(levels.items(), heights, strict=True):
        shown = surest_first(table).head(most).sort_values("mean")
        axes = figure.add_axes((0.3, 1 - (top + height) / total, 0.66, height / total))
        by_sign = np.where(shown["mean"] > 0, canvas.RED, canvas.BLUE)
        colours = np.where(shown["selected"], by_sign, "0.55").tolist()
        rows = np.arange(len(shown))
        axes.axvline(0, color="0.2", linewidth=0.6)
        axes.hlines(rows, shown["lower"], shown["upper"], colours, linewidth=1.4)
        axes.scatter(shown["mean"], rows, 14, colours, zorder=3)
        names = [canvas.plain(textwrap.wrap(name, 44)[0]) for name in shown["region"]]
        axes.set_yticks(rows, names)
        axes.set_ylim(-1, len(shown))
        count = f" ({len(shown)} of {len(table):,})" if len(shown) < len(table) else ""
        axes.set_title(canvas.plain(level) + count, loc="left", fontsize=10, pad=3)
        axes.set_xlabel(meaning.unit, fontsize=8, labelpad=2)
        top += height + _GAP
    canvas.despine(figure.axes, labelsize=8)
    return figure
