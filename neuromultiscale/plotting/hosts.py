"""Where a chart is drawn: on a figure of its own, or in the user's Axes or SubFigure."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure, FigureBase
from matplotlib.transforms import Bbox, BboxBase, TransformedBbox

from neuromultiscale.errors import InputError
from neuromultiscale.plotting import canvas
from neuromultiscale.plotting.canvas import HEADING, SMALL, TEXT, WIDTH, plain
from neuromultiscale.plotting.chart_text import (
    CHARACTER,
    LONGEST_NAME,
    LabelWrapper,
    SparseTicks,
    shortened,
)
from neuromultiscale.plotting.spacing import PanelGrid, shrink_into
from neuromultiscale.plotting.style import Host

# These are in inches.
COLUMN = 88 / canvas.MM_PER_INCH
_EDGE = 0.05
_NAMES_SHARE = 0.4  # Of a chart's width, which the names of its rows may take.


def _restyle(axes: Axes) -> None:
    """The user's Axes were made outside `journal_style`, and ticks are made only when drawn."""
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[:].set_linewidth(0.6)
    axes.tick_params(labelsize=SMALL, length=2, width=0.6, pad=2)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(SparseTicks())
        axis.label.set_fontsize(TEXT)
        axis.labelpad = 2.5


def _share(panels: np.ndarray, x: bool, y: bool) -> None:
    """Share x within each column and y among all panels, and label only the outer panels."""
    for (row, column), axes in np.ndenumerate(panels):
        if x and row < len(panels) - 1:
            axes.sharex(panels[-1, column])
            axes.tick_params(labelbottom=False)
        if y and (row or column):
            axes.sharey(panels[0, 0])
            axes.tick_params(labelleft=not column)


def as_axes(host: object) -> Axes:
    if isinstance(host, Axes):
        return host
    if isinstance(host, FigureBase):
        return host.add_subplot()
    raise InputError(
        f"ax must be one matplotlib Axes or SubFigure, but it is of type {type(host).__name__}. "
        "A figure of several views or panels divides the one that it is given."
    )


class Chart:
    """The space of one chart. Ask for its `panels`, draw on them, and return `finish()`.

    Without a host it makes a figure of `width` inches, which has `height` inches between its title
    and its caption. Use it inside `journal_style`.
    """

    def __init__(
        self,
        host: Host | None,
        title: str | None,
        height: float,
        caption: str = "",
        width: float = WIDTH,
    ) -> None:
        self._title = title
        self._host = None if host is None else as_axes(host)
        self._grid: PanelGrid | None = None
        self._box: BboxBase
        if self._host is not None:
            self.figure: Figure = self._host.figure.figure
            self._box = self._host.bbox
            return
        figure = canvas.new_figure(height, title, caption, width)
        self.figure = figure
        self._box = TransformedBbox(figure.body_fractions(_EDGE), figure.transFigure)

    @property
    def width(self) -> float:
        """In inches. A layout engine may yet change that of a host."""
        return self._box.width / self.figure.dpi

    def name(self, name: object, share: float = _NAMES_SHARE) -> str:
        """Shorten the name of a row until it takes at most this share of the width."""
        most = int(np.clip(share * self.width / CHARACTER, 8, LONGEST_NAME))
        return plain(shortened(str(name), most))

    def panels(
        self,
        widths: Sequence[float] = (1,),
        heights: Sequence[float] = (1,),
        share_x: bool = False,
        share_y: bool = False,
    ) -> np.ndarray:
        """Return (rows, columns) Axes of these relative sizes. A lone panel is the host itself."""
        host = self._host
        count = len(heights) * len(widths)
        if host is None:
            made = [self.figure.add_axes((0, 0, 1, 1)) for _ in range(count)]
        elif count > 1:
            host.set_axis_off()
            made = [host.inset_axes((0, 0, 1, 1), in_layout=False) for _ in range(count)]
        else:
            made = [host]
            occupied = (host.get_tightbbox() or host.bbox).frozen()
            self._occupied = Bbox.intersection(occupied, host.figure.bbox) or occupied
        panels = np.array(made).reshape(len(heights), len(widths))
        for axes in made:
            _restyle(axes)
        _share(panels, share_x, share_y)
        if made != [host]:
            self._grid = PanelGrid(panels, self._box, widths, heights)
            (host or self.figure).add_artist(self._grid)
        return panels

    def head(self, axes: Axes, text: str, loc: Literal["left", "center"] = "center") -> None:
        """Give a panel its heading, unless the chart's title is to take that place."""
        if not (self._title and axes is self._host):
            axes.set_title(plain(text), loc=loc, fontsize=TEXT, pad=3)

    def finish(self) -> Figure:
        """Fit the labels in, and return the whole figure."""
        host = self._host
        if host is None:
            assert self._grid is not None
            self._grid.arrange()
            return self.figure
        if self._title:
            host.set_title(plain(self._title), fontsize=HEADING, pad=4)
        wrapper = LabelWrapper()
        if self._grid is None:
            wrapper.wrap_panel(host)
            if self.figure.get_layout_engine() is None:
                shrink_into(host, self._occupied, wrapper)
        else:
            wrapper.wrap(host.title, self.width)
        return self.figure
