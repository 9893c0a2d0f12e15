"""The folder's figures and tables, in the compact forms that the page holds."""

import base64
import gzip
import io
import json
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from neuromultiscale.study.results.figures import BODY, CAPTION, VECTOR_SUFFIXES

_MOST_WIDTH = 1800  # In pixels. It is about 250 dots an inch across a journal's page.
_MOST_HEIGHT = 16_000  # WebP allows little more.
_QUALITY = 82
_EFFORT = 2  # From 0 to 6. Higher efforts take much longer, and save little.
_SCREEN_PIXELS_PER_INCH = 150  # The smallest text of a figure is then 12 pixels high.


class Picture(NamedTuple):
    """A figure without its title and caption."""

    source: str  # It is a data URL.
    width: int  # At this size on a screen, in CSS pixels, its text is easy to read.
    height: int
    caption: str
    files: list[str]  # The folder has it under these names.


def embed_picture(path: Path) -> Picture:
    with Image.open(path) as saved:
        about = saved.info
        top, bottom = json.loads(about[BODY]) if BODY in about else (0, saved.height)
        image = saved.crop((0, max(top, 0), saved.width, bottom))
    scale = _SCREEN_PIXELS_PER_INCH / about["dpi"][0]
    width = round(scale * image.width)
    height = round(scale * image.height)
    image.thumbnail((_MOST_WIDTH, _MOST_HEIGHT), Image.Resampling.HAMMING)
    encoded = io.BytesIO()
    image.save(encoded, "webp", quality=_QUALITY, method=_EFFORT)
    source = "data:image/webp;base64," + base64.b64encode(encoded.getvalue()).decode()
    others = [path.with_suffix(suffix) for suffix in VECTOR_SUFFIXES]
    files = [file.name for file in [path, *others] if file.exists()]
    return Picture(source, width, height, about.get(CAPTION, ""), files)


def compress(content: bytes) -> str:
    """Return gzip in base 64, which `unpack` in the page's script reads."""
    return base64.b64encode(gzip.compress(content, compresslevel=6, mtime=0)).decode()
