"""Coefficients with their intervals, for hierarchies that have no geometry."""

import textwrap
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from neuromultiscale.models.reading import (
    coefficient_meaning,
    coefficient_unit,
    region_meaning,
    surest_first,
)
from neuromultiscale.plotting.canvas import CAPTION_LINE, new_figure, plain, wrap_caption

_LINE, _BETWEEN = 0.17, 0.75  # Inches.


def plot_intervals(model: Any, *, most: int = 20, title: str | None = None) -> Figure:
    """Draw each level's coefficients with 95% intervals: the `most` whose sign is surest."""
    levels = dict(list(model.summary().groupby("level", sort=False)))
    lines = wrap_caption(
        f"Posterior means and 95% intervals. {coefficient_meaning(model)} {region_meaning(model)} "
        "In colour: sign probability at least 0.95."
    )
    talls = [_LINE * (min(len(table), most) + 1) for table in levels.values()]
    top = 0.35 + 0.3 * bool(title)
    height = top + sum(talls) + _BETWEEN * len(talls) + CAPTION_LINE * len(lines) - 0.1
    figure = new_figure(height, title, lines)
    for (level, table), tall in zip(levels.items(), talls, strict=True):
        shown = surest_first(table).head(most).sort_values("mean")
        axes = figure.add_axes((0.3, 1 - (top + tall) / height, 0.66, tall / height))
        colours = np.where(
            shown["selected"], np.where(shown["mean"] > 0, "#b2182b", "#2166ac"), "0.55"
        )
        places = np.arange(len(shown))
        axes.axvline(0, color="0.2", linewidth=0.6)
        axes.hlines(places, shown["lower"], shown["upper"], colours.tolist(), linewidth=1.4)
        axes.scatter(shown["mean"], places, 14, colours.tolist(), zorder=3)
        names = [plain(textwrap.wrap(name, 44)[0]) for name in shown["region"]]
        axes.set_yticks(places, names)
        axes.set_ylim(-1, len(shown))
        count = f" ({len(shown)} of {len(table):,})" if len(shown) < len(table) else ""
        axes.set_title(plain(level) + count, loc="left", fontsize=10, pad=3)
        axes.set_xlabel(coefficient_unit(model), fontsize=8, labelpad=2)
        axes.tick_params(labelsize=8)
        axes.spines[["top", "right"]].set_visible(False)
        top += tall + _BETWEEN
    return figure
