"""A view of the brain, and how one map is drawn on it."""

from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from scipy import ndimage

BACKGROUND = -2
UNLABELLED = -1
NO_DATA = (0.6, 0.6, 0.6)
_LABEL_SIZE = 2.8  # In points, for each inch of a panel's width.


class Label(NamedTuple):
    """A name in a panel. Its middle is given in shares of the width and height, from lower left."""

    text: str
    x: float
    y: float


class Panel(NamedTuple):
    """A view of the brain, as two images of one shape."""

    title: str
    parcels: np.ndarray  # A parcel's or point's number, `UNLABELLED` or `BACKGROUND`.
    light: np.ndarray  # From 0 to 1; it multiplies the colour.
    labels: tuple[Label, ...] = ()

    @property
    def aspect(self) -> float:
        return self.light.shape[0] / self.light.shape[1]


def _borders(regions: np.ndarray) -> np.ndarray:
    """Mark the pixels that differ from the one above or to the left."""
    border = np.zeros(regions.shape, bool)
    border[1:] = regions[1:] != regions[:-1]
    border[:, 1:] |= regions[:, 1:] != regions[:, :-1]
    return border


def render_panel(
    panel: Panel, colours: np.ndarray, regions: np.ndarray, highlighted: np.ndarray | bool
) -> np.ndarray:
    """Make an RGBA image from an RGB colour, a region and a flag for each parcel."""
    palette = np.vstack([colours, (1, 1, 1), NO_DATA]).astype(np.float32) * 255
    region = np.append(regions, [BACKGROUND, UNLABELLED])[panel.parcels]
    bold = np.append(np.where(highlighted, regions, -1), [-1, -1])[panel.parcels]
    thin_line = _borders(region)
    light = np.where(thin_line, np.float32(0.35), panel.light)
    opaque = (panel.parcels != BACKGROUND) | thin_line
    if np.any(highlighted):
        bold_line = ndimage.maximum_filter(_borders(bold), 4)
        light[bold_line] = 0
        opaque |= bold_line
    image = np.empty((*region.shape, 4), np.uint8)
    image[..., :3] = palette[panel.parcels] * light[..., None]
    image[..., 3] = 255 * opaque
    return image


def show_panel(
    axes: Axes,
    panel: Panel,
    colours: np.ndarray,
    regions: np.ndarray,
    highlighted: np.ndarray | bool = False,
) -> None:
    """Draw a map on a panel, with the panel's labels."""
    axes.imshow(render_panel(panel, colours, regions, highlighted), interpolation="hanning")
    axes.set_axis_off()
    for text, x, y in panel.labels:
        size = _LABEL_SIZE * axes.bbox.width / axes.figure.dpi
        axes.text(
            x, y, text, size=size, c="0.2", ha="center", va="center", transform=axes.transAxes
        )
