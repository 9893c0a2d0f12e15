"""Figures that need neither pyplot nor a display, in the sizes and fonts that journals ask for."""

import io
import textwrap
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.transforms import Bbox

from neuromultiscale.models.core.validation import check_between
from neuromultiscale.plotting.chart_text import wrapped

RED = "#b2182b"
BLUE = "#2166ac"
MM_PER_INCH = 25.4
PAGE_MM = 180.0
# Font sizes are in points.
SMALL = 6.0
TEXT = 7.0
HEADING = 8.0
# These are in inches.
WIDTH = PAGE_MM / MM_PER_INCH
TITLE = 0.28
_TITLE_LINE = 0.15
CAPTION_LINE = 0.11
FACET_HEADING = 0.28
_CAPTION_CHARACTER = 0.045
_TITLE_FONT: dict[str, Any] = {"size": 9, "weight": "bold"}
# A figure of many maps gets fewer dots an inch, so that its file stays small enough to open.
_HEIGHTS = (14, 28, 105, 420)
_DPIS = (300, 210, 155, 35)

_STYLE: dict[Any, Any] = {
    "font.family": ["sans-serif", "DejaVu Sans"],  # The second has the glyphs that others lack.
    "font.sans-serif": ["Arial", "Liberation Sans", "DejaVu Sans"],
    "font.size": TEXT,
    "axes.titlesize": HEADING,
    "axes.linewidth": 0.6,
    "lines.linewidth": 1.0,
    "lines.markersize": 3,
    "xtick.labelsize": SMALL,
    "ytick.labelsize": SMALL,
    "xtick.major.size": 2,
    "ytick.major.size": 2,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "legend.fontsize": SMALL,
    # A page is white, though a notebook's theme may be dark.
    **dict.fromkeys(["text.color", "axes.labelcolor", "axes.edgecolor"], "black"),
    **dict.fromkeys(["xtick.color", "ytick.color"], "black"),
    **dict.fromkeys(["figure.facecolor", "axes.facecolor"], "white"),
    "savefig.facecolor": "auto",
    "axes.grid": False,
    # With these, text stays text that an editor can change.
    "pdf.fonttype": 42,
    "ps.fonttype": 42,
    "svg.fonttype": "none",
    "image.composite_image": False,
}


@contextmanager
def journal_style() -> Iterator[None]:
    """Give whatever is drawn and saved inside this context the style of our figures.

    Text has 6 to 8 points, and stays editable in PDF and SVG. The font is Arial if it is installed,
    unless you have chosen another in matplotlib's `rcParams`.

    Returns
    -------
    context manager

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> import neuromultiscale as nms
    >>> with nms.journal_style():
    ...     figure = Figure()
    ...     _ = figure.subplots().plot([0, 1], [0, 1])
    ...     figure.savefig("line.svg")
    """
    fonts: tuple[Any, ...] = ("font.family", "font.sans-serif")
    chosen = [key for key in fonts if matplotlib.rcParams[key] != matplotlib.rcParamsDefault[key]]
    with matplotlib.rc_context({key: _STYLE[key] for key in _STYLE if key not in chosen}):
        yield


class JournalFigure(Figure):
    """A figure whose PDF and SVG have editable text, and that shows itself in a notebook."""

    caption = ""  # It says how to read the figure, whether or not it is drawn.
    body: Bbox | None = None  # What lies between the title and the caption, in inches.

    def body_fractions(self, margin: float = 0.0) -> Bbox:
        """Return the body, less a margin in inches, in fractions of the figure's size."""
        assert self.body is not None
        return Bbox(self.body.padded(-margin).get_points() / self.get_size_inches())

    def draw(self, renderer: RendererBase) -> None:
        with journal_style():  # Ticks and fonts are chosen only now.
            super().draw(renderer)

    def savefig(self, fname: Any, **kwargs: Any) -> None:
        if (kwargs.get("format") or str(fname)).endswith("png"):
            kwargs.setdefault("pil_kwargs", {"compress_level": 3})  # As small, in half the time.
        with journal_style():
            super().savefig(fname, **kwargs)

    def _repr_png_(self) -> bytes:
        return as_png(self, dpi=150)


def as_png(figure: Figure, dpi: int) -> bytes:
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=dpi)
    return image.getvalue()


def plain(text: object) -> str:
    """Escape the user's text, so that no dollar sign is taken for mathematics."""
    return str(text).replace("$", r"\$")


def _wrap_caption(caption: str, width: float) -> list[str]:
    """Break a caption into lines for a figure of this many inches."""
    n_characters = int(0.96 * width / _CAPTION_CHARACTER)
    return textwrap.wrap(plain(caption), n_characters, break_on_hyphens=False)


def _caption_height(lines: list[str]) -> float:
    return 0.08 + CAPTION_LINE * len(lines) if lines else 0.0


def _wrap_title(title: str, width: float) -> str:
    with journal_style():
        font = FontProperties(**_TITLE_FONT)
        return "\n".join(wrapped(line, font, 0.92 * width) for line in title.split("\n"))


def _title_height(title: str | None, width: float) -> float:
    """Return the inches that a title takes, on as many lines as it needs."""
    return TITLE + _TITLE_LINE * _wrap_title(title, width).count("\n") if title else 0.0


def new_figure(
    height: float,
    title: str | None,
    caption: str = "",
    width: float = WIDTH,
    shows_caption: bool = True,
) -> JournalFigure:
    """Make a figure that has `height` inches between its title and its caption."""
    lines = _wrap_caption(caption, width) if shows_caption else []
    bottom = _caption_height(lines)
    total = _title_height(title, width) + height + bottom
    dpi = float(np.interp(total, _HEIGHTS, _DPIS))
    figure = JournalFigure((width, total), dpi=dpi, facecolor="white")
    figure.set_layout_engine("none")  # The user's rcParams may have set one.
    FigureCanvasAgg(figure)
    figure.caption = caption
    figure.body = Bbox.from_bounds(0, bottom, width, height)
    with journal_style():
        if title:
            figure.suptitle(plain(_wrap_title(title, width)), y=1 - 0.07 / total, **_TITLE_FONT)
        if lines:
            text = "\n".join(lines)
            figure.text(0.02, 0.05 / total, text, fontsize=SMALL, color="0.25", va="bottom")
    return figure


def journal_figure(height: float = 120, width: float = PAGE_MM) -> Figure:
    """Make an empty figure for a journal's page, to fill with panels.

    Its PDF and SVG files have editable text, its PNG files have 300 dots an inch, and it needs no
    display. matplotlib's constrained layout arranges its subplots and subfigures.

    Parameters
    ----------
    height, width : float
        In mm. Two columns are about 180 mm wide, and one is about 88 mm.

    Returns
    -------
    Figure

    Examples
    --------
    >>> import neuromultiscale as nms
    >>> atlas = nms.load_atlas("glasser360")
    >>> figure = nms.journal_figure(height=60)
    >>> left, right = figure.subplots(1, 2)
    >>> _ = nms.plot_regions({"L_V1_ROI": 1.0}, atlas, views="medial", ax=left)
    >>> _ = right.plot([0, 1], [0, 1])
    >>> figure.savefig("figure.pdf")
    """
    check_between("height", height, 10, 2000)
    check_between("width", width, 10, 2000)
    figure = new_figure(height / MM_PER_INCH, None, width=width / MM_PER_INCH)
    figure.set_layout_engine("constrained")
    return figure


def add_facet_heading(figure: Figure, text: str, top: float) -> None:
    """Name a map or a class over a rule. `top` is in inches from the top of the figure."""
    rule = 1 - (top + FACET_HEADING - 0.07) / figure.get_figheight()
    above = rule + 0.03 / figure.get_figheight()
    figure.text(0.02, above, plain(text), fontsize=HEADING, fontweight="bold", va="bottom")
    figure.add_artist(Line2D([0.02, 0.98], [rule, rule], color="0.7", linewidth=0.6))


def captioned_figure(height: float, title: str | None, caption: str) -> Figure:
    """Make a figure whose subplots matplotlib arranges between the title and the caption."""
    figure = new_figure(height, title, caption)
    for text in figure.texts:
        text.set_in_layout(False)
    figure.set_layout_engine("constrained", rect=figure.body_fractions().bounds)
    return figure


def despine(panels: Iterable[Axes], **tick_style: Any) -> None:
    """Hide the top and right spines, and pass any other settings to `tick_params`."""
    for axes in panels:
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(**tick_style)
