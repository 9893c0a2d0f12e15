"""A view of the brain, and how one map is drawn on it."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

BACKGROUND = -2
UNLABELLED = -1
NO_DATA = (0.6, 0.6, 0.6)


class Panel(NamedTuple):
    """A view of the brain, as two images of one shape."""

    title: str
    parcels: np.ndarray  # A parcel's or point's number, `UNLABELLED` or `BACKGROUND`.
    light: np.ndarray  # From 0 to 1; it multiplies the colour.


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
