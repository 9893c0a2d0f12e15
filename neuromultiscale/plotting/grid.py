"""A row of views for each map, with its colour bar."""

import textwrap
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Colormap, Normalize
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.ticker import MaxNLocator

from neuromultiscale.errors import InputError
from neuromultiscale.plotting.canvas import (
    CAPTION_LINE,
    FACET_HEADING,
    WIDTH,
    add_facet_heading,
    new_figure,
    plain,
    wrap_caption,
)
from neuromultiscale.plotting.panels import NO_DATA, Panel, show_panel
from neuromultiscale.plotting.scales import Limits, SplitLimits, colour_scale
from neuromultiscale.plotting.views import Views

Box = tuple[float, float, float, float]

_MOST_ROWS = 16
# The margins, and the gap between rows, are in inches.
_LEFT = 0.5
_RIGHT = 1.15
_GAP = 0.08
_TITLE = 0.2
_VIEW_TITLES = 0.25
_CENTRED: dict[str, Any] = {"ha": "center", "va": "center"}
_TWO_SCALES = (
    "Where cortex and subcortex differ over tenfold, as in different units, each has its own scale."
)


class MapRow(NamedTuple):
    """One map. The arrays have an entry for each parcel of the atlas, or point of the layout."""

    name: str
    values: np.ndarray
    regions: np.ndarray  # Outlines run between parcels that differ here.
    limits: Limits | SplitLimits
    unit: str
    highlighted: np.ndarray | bool = False  # These get a bold outline.


class RowGroup(NamedTuple):
    """Maps that have the same views, under a heading if the figure has several such groups."""

    heading: str
    rows: Sequence[MapRow]
    views: Views


class _RowShape(NamedTuple):
    """Where the lines of views lie within one row, in inches."""

    heights: np.ndarray
    offsets: np.ndarray
    is_titled: np.ndarray  # For each line after the first.
    height: float
    step: float  # From one row to the next.


def show_matrix(
    axes: Axes, values: np.ndarray, colours: Colormap, limits: Limits, extent: Box | None = None
) -> AxesImage:
    """Draw a matrix as an image, in which NaN is grey."""
    colours = colours.with_extremes(bad=NO_DATA)
    return axes.imshow(values, colours, Normalize(*limits), interpolation="nearest", extent=extent)


def _add_axes(figure: Figure, left: float, top: float, width: float, height: float) -> Axes:
    """All are in inches, and `top` is the distance from the top of the figure."""
    total = figure.get_figheight()
    return figure.add_axes(
        (left / WIDTH, 1 - (top + height) / total, width / WIDTH, height / total)
    )


def _line_height(panels: list[Panel]) -> float:
    """A line of few structures is made high enough for a colour bar."""
    height = min((WIDTH - _LEFT - _RIGHT) / len(panels) * panels[0].aspect, 3.2)
    return max(height, 1.0) if any(panel.labels for panel in panels) else height


def _colours(row: MapRow, views: Views) -> np.ndarray:
    if isinstance(row.limits, SplitLimits):
        assert views.is_subcortical is not None
        cortex, subcortex = (colour_scale(limits).to_rgba(row.values) for limits in row.limits)
        colours = np.where(views.is_subcortical[:, None], subcortex, cortex)
    else:
        colours = colour_scale(row.limits).to_rgba(row.values)
    return np.where(np.isnan(row.values)[:, None], NO_DATA, colours[:, :3])


def _add_bar(figure: Figure, limits: Limits, top: float, height: float, n_ticks: int) -> Axes:
    axes = _add_axes(figure, WIDTH - _RIGHT + 0.12, top, 0.11, height)
    ticks = MaxNLocator(n_ticks, steps=[1, 2, 5, 10])
    figure.colorbar(colour_scale(limits), axes, ticks=ticks, format="{x:.5g}")
    axes.tick_params(labelsize=8, length=2)
    return axes


def _draw_bars(figure: Figure, row: MapRow, top: float, height: float) -> None:
    if not isinstance(row.limits, SplitLimits):
        length = min(0.72 * height, 2.3)
        axes = _add_bar(figure, row.limits, top + (height - length) / 2, length, 6)
        axes.set_ylabel(plain(row.unit), fontsize=8)
        return
    for index, (part, limits) in enumerate(row.limits._asdict().items()):
        axes = _add_bar(figure, limits, top + (0.5 * index + 0.12) * height, 0.32 * height, 4)
        axes.set_title(part.capitalize(), fontsize=8, loc="left", pad=4)
    middle = 1 - (top + height / 2) / figure.get_figheight()
    figure.text(1 - 0.12 / WIDTH, middle, plain(row.unit), rotation=90, size=8, **_CENTRED)


def _row_shape(views: Views) -> _RowShape:
    heights = np.array([_line_height(panels) for panels in views.lines])
    titles = [[panel.title for panel in panels] for panels in views.lines]
    # A line has titles only if its views are not those of the line above.
    is_titled = np.array([titles[i] != titles[i - 1] for i in range(1, len(titles))], bool)
    offsets = np.append(0, np.cumsum(heights[:-1] + _TITLE * is_titled))
    height = offsets[-1] + heights[-1]
    return _RowShape(heights, offsets, is_titled, height, height + _GAP * len(heights) ** 2)


def _draw_group(figure: Figure, group: RowGroup, first: float) -> None:
    heights, offsets, is_titled, height, step = _row_shape(group.views)
    for index, row in enumerate(group.rows):
        top = first + index * step
        colours = _colours(row, group.views)
        for line, panels in enumerate(group.views.lines):
            width = (WIDTH - _LEFT - _RIGHT) / len(panels)
            for column, panel in enumerate(panels):
                left = _LEFT + column * width
                axes = _add_axes(figure, left, top + offsets[line], 0.98 * width, heights[line])
                show_panel(axes, panel, colours, row.regions, row.highlighted)
                if is_titled[line - 1] if line else index == 0:
                    axes.set_title(panel.title, fontsize=9, pad=4)
        name = plain(textwrap.fill(row.name, 20, max_lines=2))
        middle = 1 - (top + height / 2) / figure.get_figheight()
        figure.text(0.26 / WIDTH, middle, name, rotation=90, size=10, **_CENTRED)
        _draw_bars(figure, row, top, height)


def draw_groups(groups: Sequence[RowGroup], title: str | None, caption: str | None) -> Figure:
    """Draw each map on each view. A `caption` of None leaves out even the note on the views."""
    for n_rows in [len(group.rows) for group in groups] or [0]:
        if not 0 < n_rows <= _MOST_ROWS:
            raise InputError(
                f"A figure holds 1 to {_MOST_ROWS} maps, not {n_rows:,}. Pick columns. Parcels go "
                "in the rows of the values, so for subjects by parcels, pass X.mean()."
            )
    note = " ".join(dict.fromkeys(group.views.note for group in groups if group.views.note))
    if any(isinstance(row.limits, SplitLimits) for group in groups for row in group.rows):
        note += f" {_TWO_SCALES}"
    text = [] if caption is None else wrap_caption(f"{caption} Grey: no data. {note}".strip())
    above = [_VIEW_TITLES + (FACET_HEADING if group.heading else 0) for group in groups]
    heights = [len(group.rows) * _row_shape(group.views).step for group in groups]
    tops = np.cumsum([0.1 + (0.3 if title else 0), *np.add(above, heights)])
    figure = new_figure(tops[-1] + 0.12 + CAPTION_LINE * len(text), title, text)
    for group, top, gap in zip(groups, tops, above, strict=False):
        if group.heading:
            add_facet_heading(figure, group.heading, top)
        _draw_group(figure, group, top + gap)
    return figure


def draw_rows(
    rows: Sequence[MapRow], views: Views, title: str | None, caption: str | None
) -> Figure:
    """Draw maps that all have the same views."""
    return draw_groups([RowGroup("", rows, views)], title, caption)
