"""A tensor response's maps, on slices through the run's own mean image."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from neuromultiscale.errors import InputError
from neuromultiscale.features.runs import Run
from neuromultiscale.models.posterior import SELECTION_THRESHOLD
from neuromultiscale.plotting.grid import Row, centred_limits, draw_rows
from neuromultiscale.plotting.views import volume_views


def plot_activation(
    model: Any, run: Run | None = None, *, label: str = "Effect", title: str | None = None
) -> Figure:
    """Draw each predictor's map above its sign probability, on slices through the largest effects.

    Parameters
    ----------
    run : optional
        What `load_run` gave. Without it the slices cross the array's last axis, and are labelled
        by their index.
    label : str
        The unit of the effects, for the colour bars.
    """
    if not hasattr(model, "ar_"):
        raise InputError("plot_activation takes a fitted TensorResponseRegressor.")
    shape, sure, rows = (*model.coef_.shape[1:], 1, 1)[:3], model.sign_probability(), []
    grid, baseline = (run.grid, run.baseline) if run else (None, model.intercept_)
    if grid is not None and grid.shape != shape:
        raise InputError(f"The maps have the shape {shape}, but the run has {grid.shape}.")
    in_use = np.isfinite(sure[0]).ravel()
    means, sds, chances = (
        own.reshape(len(sure), -1)[:, in_use] for own in (model.coef_, model.coef_sd(), sure)
    )
    whole, focus = np.zeros(in_use.sum(), int), np.zeros(in_use.sum())
    for name, mean, sd, chance in zip(model.predictors_, means, sds, chances, strict=True):
        selected = chance >= SELECTION_THRESHOLD
        limits = centred_limits(mean, np.array([20 * np.median(sd)]))  # So that noise stays pale.
        rows.append(Row(name, mean, whole, selected, limits, label))
        rows.append(Row(name, chance, whole, np.zeros_like(selected), (0.5, 1), "Sign probability"))
        focus += (mean / limits[1]) ** 2 * (0.01 + selected) / (1 + selected.sum())
    views = volume_views(grid, shape, in_use, np.sqrt(focus), baseline.ravel())
    caption = (
        "Posterior means, and the probability of their likelier sign. Bold outline: at least 0.95. "
        "The shading is the image's baseline."
    )
    return draw_rows(rows, views, title, caption)
