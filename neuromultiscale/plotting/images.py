"""The levels of a coefficient image, for tensors that are not brains."""

from typing import cast

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Colormap
from matplotlib.figure import Figure

from neuromultiscale.errors import InputError
from neuromultiscale.hierarchy import TOTAL
from neuromultiscale.models.core.interfaces import MapModel, PartitionModel, require
from neuromultiscale.plotting.canvas import WIDTH, journal_style
from neuromultiscale.plotting.colour_bars import add_colour_bar
from neuromultiscale.plotting.grid import show_matrix
from neuromultiscale.plotting.hosts import Chart
from neuromultiscale.plotting.scales import DIVERGING, SEQUENTIAL, Limits
from neuromultiscale.plotting.style import Host
from neuromultiscale.plotting.tables import coefficient_limits


def _draw(axes: Axes, values: np.ndarray, colours: Colormap, limits: Limits, label: str) -> None:
    image = show_matrix(axes, values, colours, limits)
    axes.set(xticks=[], yticks=[])
    axes.spines[:].set_visible(True)
    add_colour_bar(axes, image, label, below=True)


@journal_style()
def plot_image(model: MapModel, *, title: str | None = None, ax: Host | None = None) -> Figure:
    """Draw a model of images: any levels above their boundaries, and the total above its signs.

    Of a 3D tensor it draws the slice across the last axis that has the largest coefficients.

    Parameters
    ----------
    model : Voronoi or PARAFAC estimator that was fitted on 2D or 3D tensors
        For a brain, use `plot_levels` with its layout.
    title : str, optional
        The text above the figure.
    ax : Axes or SubFigure, optional
        Where to draw it, without a caption. By default it gets a figure of its own.

    Returns
    -------
    Figure
        A pair of images for each level and for the total.

    Examples
    --------
    >>> import numpy as np
    >>> import neuromultiscale as nms
    >>> rng = np.random.default_rng(0)
    >>> X = rng.standard_normal((100, 4, 5))
    >>> y = X[:, :2].sum(axis=(1, 2)) + rng.standard_normal(100)
    >>> model = nms.VoronoiRegressor(n_cells=(3, 6), n_moves=800, random_state=0).fit(X, y)
    >>> nms.plot_image(model).savefig("image.png")
    """
    needed = "plot_image takes a Voronoi or PARAFAC model that was fitted on 2D or 3D tensors"
    require(model, MapModel, needed)
    if model.coef_.ndim not in (2, 3):
        raise InputError(f"{needed}. For a brain, use plot_levels with its layout.")
    if model.level_coef_:
        require(model, PartitionModel, needed)
    meaning = model.interpretation()
    caption = f"Posterior means, each on its own scale. {meaning.sign} {meaning.levels}"
    caption += " Grey: no data."
    shown: tuple = (...,)
    if model.coef_.ndim == 3:
        depth = int((model.coef_**2).sum(axis=(0, 1)).argmax())
        shown = (..., depth)
        caption += f" The slice is [:, :, {depth}]."

    means = model.level_coef_ | {TOTAL: model.coef_}
    signs = model.sign_probability()[shown]
    n_rows = 2 if model.level_coef_ else 1
    n_columns = max(len(means), 2)
    height = WIDTH / max(n_columns, 2.5) * float(np.clip(signs.shape[0] / signs.shape[1], 0.3, 1.3))
    chart = Chart(ax, title, n_rows * (height + 0.5), caption)
    pairs = chart.panels([1] * n_columns, [1] * n_rows).reshape(2, -1).T
    for (level, table), (above, below) in zip(model.level_tables().items(), pairs, strict=True):
        chart.head(above, level.capitalize())
        mean = np.where(np.isnan(signs), np.nan, means[level][shown])
        _draw(above, mean, DIVERGING, coefficient_limits([table]), meaning.unit)
        if level == TOTAL:
            _draw(below, signs, SEQUENTIAL, (0, 1), "Sign probability")
        else:
            boundaries = cast(PartitionModel, model).boundary_probability(level)[shown]
            _draw(below, boundaries, SEQUENTIAL, (0, 1), "Boundary probability")
    return chart.finish()
