"""Figures that need neither pyplot nor a display."""

import io
import textwrap

from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

WIDTH = 10.0  # Inches.
CAPTION_LINE = 0.17


class BrainFigure(Figure):
    """Shows itself in a notebook, though pyplot does not know of it."""

    def _repr_png_(self) -> bytes:
        self.savefig(image := io.BytesIO(), format="png", dpi=110)
        return image.getvalue()


def plain(text: object) -> str:
    """Users' text, with no dollar sign taken for mathematics."""
    return str(text).replace("$", r"\$")


def wrap_caption(caption: str) -> list[str]:
    return textwrap.wrap(plain(caption), 150)


def new_figure(height: float, title: str | None, caption: list[str]) -> Figure:
    """With the title at the top edge, and the caption's lines at the bottom edge."""
    figure = BrainFigure((WIDTH, height), dpi=220, facecolor="white")
    FigureCanvasAgg(figure)
    if title:
        figure.suptitle(plain(title), y=1 - 0.1 / height, fontsize=12, fontweight="bold")
    if caption:
        figure.text(0.02, 0.08 / height, "\n".join(caption), fontsize=8, color="0.25", va="bottom")
    return figure


def captioned_figure(height: float, title: str | None, caption: str) -> Figure:
    """For subplots, which matplotlib arranges between the title and the caption."""
    lines = wrap_caption(caption)
    top, bottom = 0.35 * bool(title), 0.12 + CAPTION_LINE * len(lines)
    figure = new_figure(total := top + height + bottom, title, lines)
    for text in figure.texts:
        text.set_in_layout(False)
    figure.set_layout_engine("constrained", rect=(0, bottom / total, 1, height / total))
    return figure
