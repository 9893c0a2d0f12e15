"""Colour scales, and a row of views for each map with its colour bar."""

import textwrap
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Colormap, ListedColormap, Normalize, TwoSlopeNorm
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.ticker import MaxNLocator

from neuromultiscale.errors import InputError
from neuromultiscale.plotting.canvas import CAPTION_LINE, WIDTH, new_figure, plain, wrap_caption
from neuromultiscale.plotting.panels import NO_DATA, render_panel
from neuromultiscale.plotting.views import Views

Limits = tuple[float, float]
Box = tuple[float, float, float, float]

# These lack their darkest ends, which would hide outlines and shading.
DIVERGING = ListedColormap(colormaps["RdBu_r"](np.linspace(0.07, 0.93, 255)))
SEQUENTIAL = ListedColormap(colormaps["YlGnBu"](np.linspace(0, 0.8, 255)))

_MOST_ROWS = 16
# The margins, and the gap between rows, are in inches.
_LEFT = 0.5
_RIGHT = 1.15
_GAP = 0.08


class MapRow(NamedTuple):
    """One map. The arrays have an entry for each parcel of the atlas, or point of the layout."""

    name: str
    values: np.ndarray
    regions: np.ndarray  # Outlines run between parcels that differ here.
    limits: Limits
    unit: str
    highlighted: np.ndarray | bool = False  # These get a bold outline.


def centred_limits(*values: np.ndarray) -> Limits:
    sizes = np.abs(np.concatenate(values))
    limit = float(sizes[np.isfinite(sizes)].max(initial=0)) or 1.0
    return -limit, limit


def show_matrix(
    axes: Axes, values: np.ndarray, colours: Colormap, limits: Limits, extent: Box | None = None
) -> AxesImage:
    """Draw a matrix as an image, in which NaN is grey."""
    colours = colours.with_extremes(bad=NO_DATA)
    return axes.imshow(values, colours, Normalize(*limits), interpolation="nearest", extent=extent)


def _colour_scale(limits: Limits) -> ScalarMappable:
    low, high = limits
    if not low < high:
        raise InputError(f"The colour limits must rise, but they are {low} and {high}.")
    if low < 0 < high and low != -high:
        return ScalarMappable(TwoSlopeNorm(0, low, high), DIVERGING)
    return ScalarMappable(Normalize(low, high), DIVERGING if low == -high else SEQUENTIAL)


def draw_rows(
    rows: Sequence[MapRow], views: Views, title: str | None, caption: str | None
) -> Figure:
    """Draw each map on each view. A `caption` of None leaves out even the note on the views."""
    if not 0 < len(rows) <= _MOST_ROWS:
        raise InputError(
            f"A figure holds 1 to {_MOST_ROWS} maps, not {len(rows):,}. Pick columns. Parcels go "
            "in the rows of the values, so for subjects by parcels, pass X.mean()."
        )
    panels, note = views
    lines = [] if caption is None else wrap_caption(f"{caption} Grey: no data. {note}".strip())
    width = (WIDTH - _LEFT - _RIGHT) / len(panels)
    height = min(width * panels[0].light.shape[0] / panels[0].light.shape[1], 3.2)
    top = 0.35 + (0.3 if title else 0)
    total = top + len(rows) * (height + _GAP) + 0.12 + CAPTION_LINE * len(lines)
    figure = new_figure(total, title, lines)

    def add_axes(x: float, y: float, across: float, up: float) -> Axes:
        return figure.add_axes((x / WIDTH, y / total, across / WIDTH, up / total))

    for index, row in enumerate(rows):
        bottom = total - top - height - index * (height + _GAP)
        scale = _colour_scale(row.limits)
        colours = scale.to_rgba(row.values)[:, :3]
        colours[np.isnan(row.values)] = NO_DATA
        for column, panel in enumerate(panels):
            axes = add_axes(_LEFT + column * width, bottom, 0.98 * width, height)
            image = render_panel(panel, colours, row.regions, row.highlighted)
            axes.imshow(image, interpolation="hanning")
            axes.set_axis_off()
            if index == 0:
                axes.set_title(panel.title, fontsize=9, pad=4)
        name = plain(textwrap.fill(row.name, 20, max_lines=2))
        middle = (bottom + height / 2) / total
        figure.text(0.26 / WIDTH, middle, name, rotation=90, ha="center", va="center", fontsize=10)
        bar_axes = add_axes(WIDTH - _RIGHT + 0.12, bottom + 0.14 * height, 0.11, 0.72 * height)
        ticks = MaxNLocator(6, steps=[1, 2, 5, 10])
        bar = figure.colorbar(scale, bar_axes, ticks=ticks, format="{x:.3g}")
        bar.set_label(plain(row.unit), fontsize=8)
        bar_axes.tick_params(labelsize=8, length=2)
    return figure
