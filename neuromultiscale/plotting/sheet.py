"""The rectangle in which a figure of the brain is laid out, in our own figure or in the user's."""

from typing import Any, NamedTuple

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.figure import Figure
from matplotlib.text import Text

from neuromultiscale.models.core.validation import check_between
from neuromultiscale.plotting import canvas
from neuromultiscale.plotting.chart_text import LabelWrapper, inches
from neuromultiscale.plotting.hosts import as_axes
from neuromultiscale.plotting.style import BrainStyle

_LEAST_MM = 50  # Of a figure's width.
_LEAST_HEIGHT = 0.9  # In inches.


class _TextShrinker(Artist):
    """If a layout shrinks the sheet after its text was placed, this shrinks the text to match."""

    zorder = -1  # It acts before anything is drawn.
    factor = 1.0

    def draw(self, renderer: RendererBase) -> None:
        assert isinstance(self.axes, Axes)
        factor = min(1, round(inches(self.axes)[0] / self.axes.get_xlim()[1], 3))
        if factor not in (0, self.factor):
            for text in self.axes.findobj(Text):
                text.set_fontsize(float(text.get_fontsize()) * factor / self.factor)
            self.factor = factor


class Sheet(NamedTuple):
    """Axes whose coordinates are inches from their upper left corner."""

    axes: Axes
    figure: Figure

    def write(self, x: float, y: float, text: str, size: float, **style: Any) -> None:
        self.axes.text(x, y, canvas.plain(text), size=size, zorder=5, **style)

    def inset(self, left: float, top: float, width: float, height: float) -> Axes:
        across = self.axes.get_xlim()[1]
        down = self.axes.get_ylim()[0]
        box = left / across, 1 - (top + height) / down, width / across, height / down
        return self.axes.inset_axes(box)

    def heading(self, text: str, top: float) -> None:
        """Name a map or a class over a rule, which takes `canvas.FACET_HEADING` inches."""
        rule = top + canvas.FACET_HEADING - 0.07
        width = self.axes.get_xlim()[1]
        self.write(0.02 * width, rule - 0.03, text, canvas.HEADING, weight="bold", va="bottom")
        self.axes.plot([0.02 * width, 0.98 * width], [rule, rule], color="0.7", linewidth=0.6)


class Room(NamedTuple):
    """The space that a figure may fill, in inches. A figure of our own can have any height."""

    width: float
    height: float | None
    host: Axes | None
    title: str | None

    def open_sheet(self, height: float, caption: str, shows_caption: bool) -> Sheet:
        """Make the sheet. In the user's figure it has no caption."""
        if self.host is None:
            figure = canvas.new_figure(height, self.title, caption, self.width, shows_caption)
            axes = figure.add_axes(figure.body_fractions().bounds)
        else:
            axes = self.host.inset_axes((0, 0, 1, 1))
            axes.set_in_layout(False)
        axes.set(xlim=(0, self.width), ylim=(height, 0), aspect="equal", anchor="N")
        axes.set_autoscale_on(False)
        axes.set_axis_off()
        axes.add_artist(_TextShrinker())
        return Sheet(axes, _root(axes))


def _root(axes: Axes) -> Figure:
    figure = axes.figure.figure  # A subfigure's figure is the one that holds them all.
    assert isinstance(figure, Figure)
    return figure


def find_room(style: BrainStyle, title: str | None) -> Room:
    """Measure the user's axes, once their figure's layout has placed them."""
    if style.ax is None:
        check_between("width", style.width, _LEAST_MM, 1000)
        return Room(style.width / canvas.MM_PER_INCH, None, None, title)
    host = as_axes(style.ax)
    host.set_axis_off()
    cell = host.get_subplotspec()
    if host.name != "rectilinear" and cell:
        # nilearn takes 3D axes, so users pass them. They are square, and would waste the room.
        host = host.figure.add_subplot(cell)
        host.set_axis_off()
    if title:
        host.set_title(canvas.plain(title), fontsize=canvas.HEADING)
        LabelWrapper().wrap(host.title, inches(host)[0])
    figure = _root(host)
    engine = figure.get_layout_engine()
    if engine is not None:
        engine.execute(figure)
    width, height = inches(host)
    # In very small axes, a figure is laid out larger, and then shrinks as a whole.
    zoom = max(1, _LEAST_MM / canvas.MM_PER_INCH / width, _LEAST_HEIGHT / height)
    return Room(zoom * width, zoom * height, host, title)
