"""The levels of a coefficient curve, after Figure 3.3 of Peruzzi (2019)."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from neuromultiscale.errors import InputError
from neuromultiscale.hierarchy import TOTAL
from neuromultiscale.models.reading import coefficient_meaning, coefficient_unit, learns_regions
from neuromultiscale.plotting.canvas import captioned_figure, plain

_CURVE, _JUMPS = "#b2182b", "#2166ac"


def _along(values: Any, name: str, size: int) -> np.ndarray:
    if np.shape(values) != (size,):
        raise InputError(f"{name} must have {size:,} values, but its shape is {np.shape(values)}.")
    return np.asarray(values, float)


def _draw_band(axes: Axes, model: Any, level: str, positions: np.ndarray, prob: float) -> None:
    left_out = np.where(np.isnan(model.sign_probability()), np.nan, 0)
    mean = model.coef_ if level == TOTAL else model.level_coef_[level]
    lower, upper = model.coef_interval(prob, level)
    axes.axhline(0, color="0.6", linewidth=0.6)
    axes.fill_between(positions, lower, upper, color=_CURVE, alpha=0.22, linewidth=0)
    axes.plot(positions, mean + left_out, color=_CURVE, linewidth=1.2, label="Posterior mean")
    axes.set_title(level.capitalize(), loc="left", fontsize=10, pad=2)
    axes.set_ylabel(coefficient_unit(model), fontsize=8)


def plot_curve(
    model: Any,
    positions: Any = None,
    *,
    truth: Any = None,
    prob: float = 0.95,
    label: str = "Position",
    title: str | None = None,
) -> Figure:
    """Draw a functional model: each level above its jump density, and the total with its band.

    Parameters
    ----------
    positions : array, optional
        For the horizontal axis, such as times or wavelengths. By default 0, 1, 2 and so on.
    truth : array, optional
        A known coefficient curve, to draw over the total.
    label : str
        For the horizontal axis.
    """
    if not learns_regions(model) or model.model_name != "functional":
        raise InputError("plot_curve takes a fitted FunctionalRegressor or FunctionalClassifier.")
    size, levels = model.coef_.size, list(model.level_coef_)
    positions = np.arange(size) if positions is None else _along(positions, "positions", size)
    figure = captioned_figure(
        2.4 + 1.7 * len(levels),
        title,
        f"Posterior means with pointwise {prob:.0%} bands. {coefficient_meaning(model)} Each "
        "level corrects the coarser ones, and has its own scale. Blue: the probability of a jump "
        "at each position, however small the jump.",
    )
    panels = figure.subplots(
        2 * len(levels) + 1, sharex=True, height_ratios=[3, 1] * len(levels) + [5]
    )
    between = np.append(positions[0], (positions[1:] + positions[:-1]) / 2)
    for level, band, jumps in zip(levels, panels[::2], panels[1::2], strict=False):
        _draw_band(band, model, level, positions, prob)
        jumps.vlines(between, 0, model.boundary_probability(level), _JUMPS, linewidth=1)
        jumps.set(ylim=(0, 1.05), yticks=[0, 1])
        jumps.set_ylabel("Jump", fontsize=8)
    _draw_band(panels[-1], model, TOTAL, positions, prob)
    if truth is not None:
        panels[-1].plot(
            positions, _along(truth, "truth", size), "k--", linewidth=0.8, label="Truth"
        )
        panels[-1].legend(
            frameon=False, fontsize=8, ncols=2, loc="lower right", bbox_to_anchor=(1, 0.97)
        )
    panels[-1].set_xlabel(plain(label))
    for axes in panels:
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(labelsize=8)
        axes.margins(x=0.005)
    return figure
