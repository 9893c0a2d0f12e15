"""The levels of a coefficient image, for tensors that are not brains."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from neuromultiscale.errors import InputError
from neuromultiscale.hierarchy import TOTAL
from neuromultiscale.models.reading import (
    coefficient_meaning,
    coefficient_unit,
    corrections,
    has_points,
)
from neuromultiscale.plotting.canvas import WIDTH, captioned_figure
from neuromultiscale.plotting.grid import DIVERGING, SEQUENTIAL
from neuromultiscale.plotting.levels import coefficient_limits
from neuromultiscale.plotting.panels import NO_DATA


def plot_image(model: Any, *, title: str | None = None) -> Figure:
    """Draw a model of images: any levels above their boundaries, and the total above its signs.

    Of a 3D tensor it draws the slice across the last axis that has the largest coefficients.
    """
    if not has_points(model) or model.coef_.ndim not in (2, 3):
        raise InputError(
            "plot_image takes a Voronoi or PARAFAC model that was fitted on 2D or 3D tensors. For "
            "a brain, use plot_levels with its layout."
        )
    shown, note = np.s_[...], ""
    if model.coef_.ndim == 3:
        deepest = int((model.coef_**2).sum(axis=(0, 1)).argmax())
        shown, note = np.s_[..., deepest], f" The slice is [:, :, {deepest}]."  # type: ignore[assignment]
    means, sure = model.level_coef_ | {TOTAL: model.coef_}, model.sign_probability()[shown]
    across, down = (len(means), 2) if model.level_coef_ else (2, 1)
    tall = WIDTH / max(across, 2.5) * float(np.clip(sure.shape[0] / sure.shape[1], 0.3, 1.3))
    figure = captioned_figure(
        down * (tall + 0.65),
        title,
        f"Posterior means, each on its own scale. {coefficient_meaning(model)} "
        f"{corrections(model)} Grey: no data.{note}",
    )
    pairs = figure.subplots(down, across).reshape(2, -1).T
    for (level, mean), (above, below) in zip(means.items(), pairs, strict=True):
        chance = sure if level == TOTAL else model.boundary_probability(level)[shown]
        about = "Sign probability" if level == TOTAL else "Boundary probability"
        limits = coefficient_limits([model.coef_summary(level)])
        above.set_title(level.capitalize(), fontsize=10)
        for axes, values, colours, (low, high), label in [
            (
                above,
                np.where(np.isnan(sure), np.nan, mean[shown]),
                DIVERGING,
                limits,
                coefficient_unit(model),
            ),
            (below, chance, SEQUENTIAL, (0, 1), about),
        ]:
            image = axes.imshow(
                values,
                colours.with_extremes(bad=NO_DATA),
                vmin=low,
                vmax=high,
                interpolation="nearest",
            )
            axes.set(xticks=[], yticks=[])
            bar = figure.colorbar(
                image,
                ax=axes,
                location="bottom",
                shrink=0.8,
                pad=0.03,
                ticks=MaxNLocator(3, steps=[1, 2, 5, 10]),
            )
            bar.set_label(label, fontsize=8)
            bar.ax.tick_params(labelsize=7)
    return figure
