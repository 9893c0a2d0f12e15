"""A free-knot curve, with its knots and its pieces."""

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from neuromultiscale.models.core.interfaces import FreeKnotModel, require
from neuromultiscale.plotting.bands import draw_subjects, shade
from neuromultiscale.plotting.canvas import BLUE, RED, captioned_figure, despine, plain
from neuromultiscale.thresholds import INTERVAL


def plot_knots(
    model: FreeKnotModel,
    X: ArrayLike | None = None,
    y: ArrayLike | None = None,
    *,
    label: str = "X",
    title: str | None = None,
) -> Figure:
    """Draw a free-knot curve with its bands, its knots, and the number and order of its pieces.

    Parameters
    ----------
    model : fitted FreeKnotRegressor
    X : array of shape (n_subjects, 1), optional
        The covariate of the subjects to draw under the curve.
    y : array of shape (n_subjects,), optional
        Their outcomes.
    label : str
        The label of the horizontal axis.
    title : str, optional
        The text above the figure.

    Returns
    -------
    Figure
        Four panels: the curve, the number of pieces, the density of knots, and the orders.

    Examples
    --------
    >>> import numpy as np
    >>> import neuromultiscale as nms
    >>> X = np.linspace(0, 1, 60)[:, None]
    >>> y = 2 * (X[:, 0] > 0.5) + np.random.default_rng(0).normal(0, 0.2, 60)
    >>> model = nms.FreeKnotRegressor(random_state=0).fit(X, y)
    >>> len(nms.plot_knots(model, X, y).axes)
    4
    """
    require(model, FreeKnotModel, "plot_knots takes a fitted FreeKnotRegressor")
    caption = (
        f"Red: the posterior mean with its pointwise {INTERVAL} band. Blue: {INTERVAL} of new "
        "outcomes. Below: the expected number of knots in each hundredth of the range. Order 0 is "
        "a step."
    )
    figure = captioned_figure(5.2, title, caption)
    panels = figure.subplots(2, 2, width_ratios=[3, 1], height_ratios=[2, 1])
    (curve, number), (knots, orders) = panels

    grid = np.linspace(model.range_[0], model.range_[1], 600)[:, None]
    if X is not None and y is not None:
        draw_subjects(curve, np.ravel(X), y, 4)
    shade(curve, grid[:, 0], *model.predict_interval(grid), BLUE)
    shade(curve, grid[:, 0], *model.curve_interval(grid), RED)
    curve.plot(grid, model.predict(grid), color=RED, linewidth=1.2)

    density = model.knot_density()
    bins = density.index
    colours = colormaps["Dark2"](density.columns.to_numpy(int))
    below = density.cumsum(axis=1) - density
    for order, colour in zip(density, colours, strict=True):
        knots.bar(bins.mid, density[order], bins.length, below[order], color=colour)
    knots.sharex(curve)
    knots.set(xlabel=plain(label), ylabel="Knots")

    number.bar(model.n_pieces_.index, model.n_pieces_, color="0.5")
    number.set(xlabel="Number of pieces", ylabel="Probability")
    number.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    orders.bar(model.orders_.index, model.orders_, color=colours)
    orders.set(xlabel="Order", ylabel="Pieces", xticks=model.orders_.index)
    despine(panels.flat, axis="y", labelsize=8)
    return figure
