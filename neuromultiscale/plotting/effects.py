"""Covariates' curves by resolution, after Figures 4.2 to 4.4 of Peruzzi (2019)."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.utils.validation import check_is_fitted

from neuromultiscale.errors import InputError, counted
from neuromultiscale.hierarchy import TOTAL
from neuromultiscale.models.reading import effect_unit
from neuromultiscale.plotting.bands import BLUE, RED, draw_band, label_axis, places, tidy
from neuromultiscale.plotting.canvas import captioned_figure, plain

MOST_COLUMNS = 6


def _require_monomer(model: Any) -> None:
    check_is_fitted(model)
    if getattr(model, "model_name", None) != "monomer":
        raise InputError("This takes a MONOMER model. For a brain model, use plot_covariates.")


def by_importance(model: Any) -> list[str]:
    """Covariates with a sure change come first, and among those the largest."""
    summary = model.summary().assign(size=lambda table: table["mean"].abs())
    return summary.sort_values(["selected", "size"], ascending=False)["covariate"].unique().tolist()


def plot_effects(
    model: Any, covariates: Any = None, *, cumulative: bool = False, title: str | None = None
) -> Figure:
    """Draw a MONOMER model: a column for each covariate, and a row for each level and the total.

    Parameters
    ----------
    covariates : list of str, optional
        At most six. By default those with the largest sure changes.
    cumulative : bool
        Each row is the sum of the levels so far, and not that level's own share.
    """
    _require_monomer(model)
    names = (
        by_importance(model)[:MOST_COLUMNS] if covariates is None else np.ravel(covariates).tolist()
    )
    if not 0 < len(names) <= MOST_COLUMNS:
        raise InputError(f"A figure holds 1 to {MOST_COLUMNS} covariates, not {len(names)}.")
    levels = [*model.levels_[: -1 if cumulative else None], TOTAL]
    hidden = model.n_features_in_ - len(names)
    figure = captioned_figure(
        0.7 + 1.6 * len(levels),
        title,
        "Posterior means with pointwise 95% bands, relative to the average subject, at equal "
        "values of the other covariates. The coarser levels are the largest steps that describe a "
        "curve, even a smooth one." + f" Not shown: {counted(hidden, 'covariate')}." * bool(hidden),
    )
    panels = figure.subplots(len(levels), len(names), sharex="col", sharey=True, squeeze=False)
    for level, row in zip(levels, panels, strict=True):
        for name, axes in zip(names, row, strict=True):
            axes.axhline(0, color="0.6", linewidth=0.6)
            draw_band(axes, table := model.effect(name, level, cumulative=cumulative))
            if level == TOTAL:
                label_axis(axes, table, name)
        row[0].set_ylabel((f"to {level}" if cumulative and level != TOTAL else level).capitalize())
    panels[0, 0].set_title(plain(effect_unit(model)), loc="left", fontsize=9)
    tidy(panels)
    return figure


def plot_resolutions(
    model: Any, X: Any = None, y: Any = None, *, title: str | None = None
) -> Figure:
    """Draw a MONOMER regression on one covariate, with its noise, level by level.

    On the left is each level's share. On the right is the sum so far, over the data if given.
    """
    _require_monomer(model)
    if not hasattr(model, "noise") or model.n_features_in_ > 1:
        raise InputError("plot_resolutions takes a MonomerRegressor of one covariate.")
    name, levels = model.inclusion_.index[0], model.levels_
    figure = captioned_figure(
        0.6 + 1.9 * len(levels),
        title,
        "Red: posterior means with pointwise 95% bands. Blue, on the right: 1.96 noise SDs around "
        "the mean, as far as that level. Blue, in the middle: the noise SD at the first level, and "
        "the factor by which each finer level multiplies it.",
    )
    panels = figure.subplots(len(levels), 3, sharex=True, squeeze=False, width_ratios=[3, 2, 4])
    for level, (share, factor, whole) in zip(levels, panels, strict=True):
        share.sharey(panels[0, 0])
        whole.sharey(panels[0, 2])
        draw_band(share, model.effect(name, level))
        draw_band(factor, model.noise(level), BLUE)
        low, high = (0, 0) if level == levels[0] else (0.5, 1.5)  # A factor near 1 should look it.
        factor.set_ylim(min(low, max(factor.get_ylim()[0], 0)), max(high, factor.get_ylim()[1]))
        table, noise = (
            model.effect(name, level, cumulative=True),
            model.noise(level, cumulative=True),
        )
        table[["mean", "lower", "upper"]] += model.intercept_
        reach = 1.96 * noise["mean"]
        draw_band(
            whole,
            table.assign(lower=table["mean"] - reach, upper=table["mean"] + reach),
            BLUE,
            False,
        )
        draw_band(whole, table)
        if X is not None and y is not None:
            at = np.interp(model._locate(X)[0], range(len(table)), places(table))
            whole.scatter(
                at,
                y,
                float(np.clip(2000 / len(at), 0.5, 8)),
                "0.25",
                alpha=0.5,
                linewidths=0,
                zorder=0,
                rasterized=True,
            )
        share.set_ylabel(level.capitalize())
    for axes, bottom, heading in zip(
        panels[0], panels[-1], ("The level's share", "Noise", "The sum so far"), strict=True
    ):
        axes.set_title(heading, fontsize=10)
        label_axis(bottom, table, name)
    tidy(panels)
    return figure


def plot_covariates(model: Any, *, title: str | None = None) -> Figure:
    """Draw the curves that a brain model found for its numeric covariates."""
    curves = model.covariate_curves() if hasattr(model, "covariate_curves") else pd.DataFrame()
    if curves.empty:
        raise InputError("plot_covariates takes a brain model with MONOMER curves of numbers.")
    by_name = list(curves.assign(ordered=True).groupby("covariate", sort=False))
    across = min(len(by_name), 4)
    down = -(-len(by_name) // across)
    figure = captioned_figure(
        0.3 + 2.4 * down,
        title,
        "Posterior means with pointwise 95% bands, relative to the average subject. Blue: "
        "MONOMER on the covariates alone. Red: the fit of its main shapes beside the brain.",
    )
    panels = figure.subplots(down, across, sharey=True, squeeze=False)
    for axes, (name, table) in zip(panels.flat, by_name, strict=False):
        axes.axhline(0, color="0.6", linewidth=0.6)
        for fitted, colour in (("alone", BLUE), ("with the brain", RED)):
            draw_band(axes, own := table[table["model"] == fitted], colour)
        label_axis(axes, own, str(name))
    for axes in panels.flat[len(by_name) :]:
        axes.set_visible(False)
    for axes in panels[:, 0]:
        axes.set_ylabel(plain(effect_unit(model)), fontsize=9)
    tidy(panels)
    return figure
