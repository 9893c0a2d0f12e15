"""Saving a folder's figures, so that the report can show them without drawing them again."""

import json
import zlib
from pathlib import Path
from typing import cast

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from neuromultiscale.plotting.canvas import JournalFigure

# These are the names of text chunks in a PNG file.
CAPTION = "Description"
BODY = "Body"  # The rows of pixels at which the title ends and the caption begins.
COLUMN_ENDING = "_column"  # It ends the name of a figure's layout for one column, or for a phone.
VECTOR_SUFFIXES = (".pdf", ".svg")


def save_figure(figure: Figure, path: Path) -> None:
    """Write a PNG file that records its caption, and where its title and caption are drawn.

    The page is opaque, so the file has no alpha channel, which `savefig` would spend time on.
    """
    text = PngInfo()
    if isinstance(figure, JournalFigure) and figure.body is not None:
        height = figure.get_figheight()
        edges = [int(figure.dpi * (height - edge)) for edge in (figure.body.y1, figure.body.y0)]
        text.add_text(CAPTION, figure.caption)
        text.add_text(BODY, json.dumps(edges))
    canvas = cast(FigureCanvasAgg, figure.canvas)  # `new_figure` gives each of ours one.
    canvas.draw()
    image = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
    image.save(path, pnginfo=text, dpi=(figure.dpi, figure.dpi), compress_type=zlib.Z_RLE)


def save_leading_figure(figure: Figure, path: Path) -> None:
    """Write the figure that a report opens with, as PNG and with editable text as PDF and SVG."""
    save_figure(figure, path)
    for suffix in VECTOR_SUFFIXES:
        figure.savefig(path.with_suffix(suffix))
