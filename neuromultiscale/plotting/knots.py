"""A free-knot curve, with its knots and its pieces."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from neuromultiscale.errors import InputError
from neuromultiscale.plotting.bands import BLUE, RED, tidy
from neuromultiscale.plotting.canvas import captioned_figure, plain


def plot_knots(
    model: Any, X: Any = None, y: Any = None, *, label: str = "X", title: str | None = None
) -> Figure:
    """Draw a `FreeKnotRegressor`: its bands, its knot density, and its number and order of pieces.

    The data are drawn too if given. `label` is for the horizontal axis.
    """
    if not hasattr(model, "knot_density"):
        raise InputError("plot_knots takes a fitted FreeKnotRegressor.")
    density, grid = (
        model.knot_density(),
        np.linspace(model.range_[0], model.range_[1], 600)[:, None],
    )
    figure = captioned_figure(
        5.2,
        title,
        "Red: the posterior mean with its pointwise 95% band. Blue: 95% of new outcomes. Below: "
        "the expected number of knots in each hundredth of the range. Order 0 is a step.",
    )
    panels = figure.subplot_mosaic(
        [["curve", "number"], ["knots", "orders"]], width_ratios=[3, 1], height_ratios=[2, 1]
    )
    curve, knots, colours = (
        panels["curve"],
        panels["knots"],
        colormaps["Dark2"](density.columns.to_numpy(int)),
    )
    if X is not None and y is not None:
        curve.scatter(np.ravel(X), y, 4, "0.25", alpha=0.5, linewidths=0, rasterized=True)
    for bounds, colour in ((model.predict_interval(grid), BLUE), (model.curve_interval(grid), RED)):
        curve.fill_between(grid[:, 0], *bounds, color=colour, alpha=0.22, linewidth=0)
    curve.plot(grid, model.predict(grid), color=RED, linewidth=1.2)
    below = density.cumsum(axis=1) - density
    for order, colour in zip(density, colours, strict=True):
        knots.bar(
            density.index.mid, density[order], density.index.length, below[order], color=colour
        )
    knots.sharex(curve)
    knots.set(xlabel=plain(label), ylabel="Knots")
    panels["number"].bar(model.n_pieces_.index, model.n_pieces_, color="0.5")
    panels["number"].set(xlabel="Number of pieces", ylabel="Probability")
    panels["number"].xaxis.set_major_locator(MaxNLocator(5, integer=True))
    panels["orders"].bar(model.orders_.index, model.orders_, color=colours)
    panels["orders"].set(xlabel="Order", ylabel="Pieces", xticks=model.orders_.index)
    tidy(list(panels.values()))
    return figure
