"""Figures that need neither pyplot nor a display, and the style that they share."""

import io
import textwrap
from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

RED = "#b2182b"
BLUE = "#2166ac"
# These are in inches.
WIDTH = 10.0
CAPTION_LINE = 0.17
FACET_HEADING = 0.4
# A figure of many maps gets fewer dots an inch, so that a report stays small enough to open.
_HEIGHTS = (20, 40, 150, 600)
_DPIS = (220, 150, 110, 25)


class BrainFigure(Figure):
    """A figure that shows itself in a notebook, though pyplot does not know of it."""

    def _repr_png_(self) -> bytes:
        return as_png(self, dpi=110)


def as_png(figure: Figure, dpi: int) -> bytes:
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=dpi)
    return image.getvalue()


def plain(text: object) -> str:
    """Escape the user's text, so that no dollar sign is taken for mathematics."""
    return str(text).replace("$", r"\$")


def wrap_caption(caption: str) -> list[str]:
    return textwrap.wrap(plain(caption), 150)


def new_figure(height: float, title: str | None, caption: list[str]) -> Figure:
    """Make a figure with the title at its top edge and the caption's lines at its bottom edge."""
    figure = BrainFigure(
        (WIDTH, height), dpi=float(np.interp(height, _HEIGHTS, _DPIS)), facecolor="white"
    )
    FigureCanvasAgg(figure)
    if title:
        figure.suptitle(plain(title), y=1 - 0.1 / height, fontsize=12, fontweight="bold")
    if caption:
        figure.text(0.02, 0.08 / height, "\n".join(caption), fontsize=8, color="0.25", va="bottom")
    return figure


def add_facet_heading(figure: Figure, text: str, top: float) -> None:
    """Name a map or a class over a rule. `top` is in inches from the top of the figure."""
    rule = 1 - (top + FACET_HEADING - 0.1) / figure.get_figheight()
    above = rule + 0.05 / figure.get_figheight()
    figure.text(0.02, above, plain(text), fontsize=11, fontweight="bold", va="bottom")
    figure.add_artist(Line2D([0.02, 0.98], [rule, rule], color="0.7", linewidth=0.8))


def captioned_figure(height: float, title: str | None, caption: str) -> Figure:
    """Make a figure whose subplots matplotlib arranges between the title and the caption."""
    lines = wrap_caption(caption)
    bottom = 0.12 + CAPTION_LINE * len(lines)
    total = (0.35 if title else 0) + height + bottom
    figure = new_figure(total, title, lines)
    for text in figure.texts:
        text.set_in_layout(False)
    figure.set_layout_engine("constrained", rect=(0, bottom / total, 1, height / total))
    return figure


def despine(panels: Iterable[Axes], **tick_style: Any) -> None:
    """Hide the top and right spines, and pass any other settings to `tick_params`."""
    for axes in panels:
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(**tick_style)
