"""A network response's edges, as matrices and as lines through the brain."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from neuromultiscale.atlas.atlas import Atlas
from neuromultiscale.errors import counted
from neuromultiscale.features.nodes import parcel_centres, parcels_of_nodes
from neuromultiscale.models.core.interfaces import NetworkModel, require
from neuromultiscale.plotting.canvas import RED, SMALL, journal_style
from neuromultiscale.plotting.chart_text import LINE, inches
from neuromultiscale.plotting.colour_bars import add_colour_bar
from neuromultiscale.plotting.grid import show_matrix
from neuromultiscale.plotting.hosts import Chart
from neuromultiscale.plotting.scales import DIVERGING, centred_limits, colour_scale
from neuromultiscale.plotting.style import Host
from neuromultiscale.thresholds import AT_LEAST, SELECTION_THRESHOLD

_MOST_NAMES = 40
_MOST_EDGES = 100
# The coronal, sagittal and axial views: the MNI axis along which each looks, and the two it shows.
_PLANES = {"y": [0, 2], "x": [1, 2], "z": [0, 1]}


def edge_limits(model: NetworkModel, predictor: str) -> tuple[float, float]:
    """Span at least a typical edge's separate estimate, so that a null result looks pale."""
    edges = model.edge_summary()
    edges = edges[edges["predictor"] == predictor]
    return centred_limits(edges["mean"].to_numpy(), np.array([edges["separate"].abs().median()]))


@journal_style()
def plot_network(
    model: NetworkModel, *, title: str | None = None, ax: Host | None = None
) -> Figure:
    """Draw each predictor's most probable nodes beside its matrix of effects. It needs no atlas.

    Parameters
    ----------
    model : fitted NetworkResponseRegressor
    title : str, optional
        The text above the figure.
    ax : Axes or SubFigure, optional
        Where to draw it, without a caption. By default it gets a figure of its own.

    Returns
    -------
    Figure
        A row for each predictor, with the nodes' probabilities and the edges' effects.

    Examples
    --------
    >>> import numpy as np
    >>> import neuromultiscale as nms
    >>> rng = np.random.default_rng(0)
    >>> X = rng.standard_normal((60, 1))
    >>> Y = rng.standard_normal((60, 8, 8))
    >>> Y[:, :3, :3] += X[:, :, None]
    >>> model = nms.NetworkResponseRegressor(rank=2, random_state=0).fit(X, Y + Y.mT)
    >>> nms.plot_network(model).savefig("network.png")
    """
    require(model, NetworkModel, "plot_network takes a fitted NetworkResponseRegressor")
    caption = (
        "Left: the posterior probability that a node is related to the predictor, in colour if it "
        f"is {AT_LEAST}. Right: the posterior mean effect on each edge, with the nodes in their "
        "input order. Grey: no data."
    )
    chart = Chart(ax, title, 3.4 * len(model.predictors_), caption)
    rows = chart.panels([1, 1.7], [1] * len(model.predictors_))
    n_names = int(np.clip((inches(rows[0, 0])[1] - 0.6) / LINE - 1, 3, _MOST_NAMES))
    n_nodes = len(model.nodes_)
    effects = np.where(np.isnan(model.coef_sd()), np.nan, model.coef_)
    extent = (0.5, n_nodes + 0.5, n_nodes + 0.5, 0.5)
    for index, (name, (bars, matrix)) in enumerate(zip(model.predictors_, rows, strict=True)):
        probability = pd.Series(model.node_probability_[index], model.nodes_).dropna()
        shown = probability.sort_values(ascending=False, kind="stable").head(n_names)
        colours = np.where(shown >= SELECTION_THRESHOLD, RED, "0.65")
        bars.barh(range(len(shown)), shown, color=colours)
        bars.set_yticks(range(len(shown)), [chart.name(node, 0.25) for node in shown.index])
        bars.axvline(SELECTION_THRESHOLD, color="0.2", linewidth=0.6, linestyle=":")
        label = "Probability"
        if len(shown) < len(probability):
            label += f" (top {len(shown)} of {n_nodes:,} nodes)"
        bars.set(xlim=(0, 1), ylim=(len(shown), -1), xlabel=label)
        image = show_matrix(matrix, effects[index], DIVERGING, edge_limits(model, name), extent)
        matrix.set_xlabel("Node number")
        matrix.spines[:].set_visible(True)
        matrix.locator_params(integer=True)
        chart.head(matrix, name)
        add_colour_bar(matrix, image, model.effect_unit())
    return chart.finish()


def _draw_glass_brain(
    axes: Axes, direction: str, points: np.ndarray, is_selected: np.ndarray
) -> None:
    """Draw the brain's outline, seen along one MNI axis, and the (nodes, 2) points in it."""
    from nilearn.plotting.glass_brain import plot_brain_schematics  # It is slow to import.

    left, right, bottom, top = plot_brain_schematics(axes, direction, alpha=0.5)
    for outline in axes.patches:
        outline.set_linewidth(outline.get_linewidth() / 2)
    colours = np.where(is_selected, "black", "0.6").tolist()
    sizes = np.where(is_selected, 8, 2)
    axes.scatter(points[:, 0], points[:, 1], sizes, colours, linewidths=0, zorder=3)
    axes.set(xlim=(left, right), ylim=(bottom, top), aspect="equal")
    axes.set_axis_off()
    if direction != "x":
        axes.text(left, top, "L", fontsize=SMALL, ha="left", va="top")
        axes.text(right, top, "R", fontsize=SMALL, ha="right", va="top")


@journal_style()
def plot_edges(
    model: NetworkModel, atlas: Atlas, *, title: str | None = None, ax: Host | None = None
) -> Figure:
    """Draw the largest selected edge effects as lines between their parcels' centres.

    Parameters
    ----------
    model : fitted NetworkResponseRegressor
    atlas : Atlas
        Nodes are matched to its parcels by name, so the model needs its `nodes`.
    title : str, optional
        The text above the figure.
    ax : Axes or SubFigure, optional
        Where to draw it, without a caption. By default it gets a figure of its own.

    Returns
    -------
    Figure
        A glass brain for each predictor, with at most 100 edges.

    Examples
    --------
    >>> import numpy as np
    >>> import neuromultiscale as nms
    >>> atlas = nms.load_atlas("glasser360")
    >>> rng = np.random.default_rng(0)
    >>> X = rng.standard_normal((60, 1))
    >>> Y = rng.standard_normal((60, 8, 8))
    >>> Y[:, :3, :3] += X[:, :, None]
    >>> model = nms.NetworkResponseRegressor(rank=2, nodes=list(atlas.parcels[:8]), random_state=0)
    >>> figure = nms.plot_edges(model.fit(X, Y + Y.mT), atlas)
    """
    require(model, NetworkModel, "plot_edges takes a fitted NetworkResponseRegressor")
    require(atlas, Atlas, "plot_edges takes an atlas from load_atlas")
    parcels = parcels_of_nodes(model.nodes_, atlas)
    centres = parcel_centres(atlas).reindex(parcels).to_numpy()
    drawn = np.flatnonzero(np.isfinite(centres[:, 0]))
    caption = (
        f"An edge is selected when the posterior probability of its sign is {AT_LEAST}. At most "
        f"the {_MOST_EDGES} largest are drawn. Black nodes are related to the predictor with "
        f"probability {AT_LEAST}."
    )
    chart = Chart(ax, title, 2.3 * len(model.predictors_), caption)
    rows = chart.panels([1, 1.2, 0.9], [1] * len(model.predictors_))
    selected_effects = np.where(model.sign_probability() >= SELECTION_THRESHOLD, model.coef_, 0)
    for index, (name, row) in enumerate(zip(model.predictors_, rows, strict=True)):
        effects = np.triu(selected_effects[index][np.ix_(drawn, drawn)])
        pairs = np.argwhere(effects)
        largest = pairs[np.argsort(abs(effects[effects != 0]))[-_MOST_EDGES:]]
        scale = colour_scale(edge_limits(model, name))
        colours = scale.to_rgba(effects[largest[:, 0], largest[:, 1]])
        is_selected = model.node_probability_[index, drawn] >= SELECTION_THRESHOLD
        for axes, direction in zip(row, _PLANES, strict=True):
            points = centres[drawn][:, _PLANES[direction]]
            _draw_glass_brain(axes, direction, points, is_selected)
            axes.add_collection(
                LineCollection(list(points[largest]), colors=colours, linewidths=0.8)
            )
        if len(pairs):
            add_colour_bar(row[-1], scale, model.effect_unit())
        part = f"{_MOST_EDGES} of " if len(pairs) > _MOST_EDGES else ""
        chart.head(row[0], f"{name}: {part}{counted(len(pairs), 'selected edge')}", "left")
    return chart.finish()
