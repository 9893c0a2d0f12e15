"""A row of views for each map, with its colour bar."""

import textwrap
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize, TwoSlopeNorm
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from neuromultiscale.errors import InputError
from neuromultiscale.plotting.canvas import CAPTION_LINE, WIDTH, new_figure, plain, wrap_caption
from neuromultiscale.plotting.panels import NO_DATA, paint
from neuromultiscale.plotting.views import Views

MOST_ROWS = 16

# Without their darkest ends, which would hide outlines and shading.
DIVERGING = ListedColormap(colormaps["RdBu_r"](np.linspace(0.07, 0.93, 255)))
SEQUENTIAL = ListedColormap(colormaps["YlGnBu"](np.linspace(0, 0.8, 255)))

# In inches.
_LEFT, _RIGHT, _GAP = 0.5, 1.15, 0.08


class Row(NamedTuple):
    """One map. The arrays have an entry for each parcel of the atlas, or point of the layout."""

    name: str
    values: np.ndarray
    regions: np.ndarray  # Outlines run between parcels that differ here.
    highlighted: np.ndarray
    limits: tuple[float, float]
    unit: str


def centred_limits(*values: np.ndarray) -> tuple[float, float]:
    sizes = np.abs(np.concatenate(values))
    limit = float(sizes[np.isfinite(sizes)].max(initial=0)) or 1.0
    return -limit, limit


def _colour_scale(limits: tuple[float, float]) -> ScalarMappable:
    low, high = limits
    if not low < high:
        raise InputError(f"The colour limits must rise, but they are {low} and {high}.")
    if low < 0 < high and low != -high:
        return ScalarMappable(TwoSlopeNorm(0, low, high), DIVERGING)
    return ScalarMappable(Normalize(low, high), DIVERGING if low == -high else SEQUENTIAL)


def draw_rows(rows: Sequence[Row], views: Views, title: str | None, caption: str | None) -> Figure:
    """A `caption` of None leaves out even the notes on the views."""
    if not 0 < len(rows) <= MOST_ROWS:
        raise InputError(
            f"A figure holds 1 to {MOST_ROWS} maps, not {len(rows):,}. Pick columns. Parcels go in "
            "the rows of the values, so for subjects by parcels, pass X.mean()."
        )
    panels, note = views
    lines = [] if caption is None else wrap_caption(f"{caption} Grey: no data. {note}".strip())
    across = (WIDTH - _LEFT - _RIGHT) / len(panels)
    down = min(across * panels[0].light.shape[0] / panels[0].light.shape[1], 3.2)
    top = 0.35 + 0.3 * bool(title)
    height = top + len(rows) * (down + _GAP) + 0.12 + CAPTION_LINE * len(lines)
    figure = new_figure(height, title, lines)

    def box(x: float, y: float, width: float, tall: float) -> tuple[float, float, float, float]:
        return x / WIDTH, y / height, width / WIDTH, tall / height

    for place, row in enumerate(rows):
        bottom, scale = height - top - down - place * (down + _GAP), _colour_scale(row.limits)
        colours = scale.to_rgba(row.values)[:, :3]
        colours[np.isnan(row.values)] = NO_DATA
        for column, panel in enumerate(panels):
            axes = figure.add_axes(box(_LEFT + column * across, bottom, 0.98 * across, down))
            axes.imshow(
                paint(panel, colours, row.regions, row.highlighted), interpolation="hanning"
            )
            axes.set_axis_off()
            if place == 0:
                axes.set_title(panel.title, fontsize=9, pad=4)
        name = plain(textwrap.fill(row.name, 20, max_lines=2))
        middle = (bottom + down / 2) / height
        figure.text(0.26 / WIDTH, middle, name, rotation=90, ha="center", va="center", fontsize=10)
        bar_axes = figure.add_axes(
            box(WIDTH - _RIGHT + 0.12, bottom + 0.14 * down, 0.11, 0.72 * down)
        )
        bar = figure.colorbar(
            scale, bar_axes, ticks=MaxNLocator(6, steps=[1, 2, 5, 10]), format="{x:.3g}"
        )
        bar.set_label(plain(row.unit), fontsize=8)
        bar_axes.tick_params(labelsize=8, length=2)
    return figure
