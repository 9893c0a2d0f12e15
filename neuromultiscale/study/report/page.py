"""Filling in a report's template. Jinja escapes everything that came from users' files."""

import base64
from pathlib import Path

import jinja2
import pandas as pd
from matplotlib.figure import Figure

from neuromultiscale.errors import counted_rows, name_row
from neuromultiscale.plotting.canvas import as_png
from neuromultiscale.study.results.record import Record
from neuromultiscale.thresholds import INTERVAL, SELECTION_THRESHOLD


def embed(picture: Figure | Path) -> str:
    content = picture.read_bytes() if isinstance(picture, Path) else as_png(picture, dpi=160)
    return "data:image/png;base64," + base64.b64encode(content).decode()


def _number(value: float, form: str = ".3g") -> str:
    return "" if pd.isna(value) else format(value, form).replace("-", "\u2212")


def write_page(
    template: str, record: Record, notes: list[str], folder: Path, content: dict
) -> None:
    """Write `report.html`. Besides the content, a template gets the record and the figures."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"number": _number, "counted_rows": counted_rows, "name_row": name_row}
    environment.globals |= {"interval": INTERVAL, "threshold": SELECTION_THRESHOLD}
    by_reason: dict[tuple[str, bool], list[object]] = {}
    for entry in sorted(record.get("exclusions", ()), key=lambda entry: entry["reason"]):
        row = (entry["subject"], entry["session"]) if "session" in entry else entry["subject"]
        by_reason.setdefault((entry["reason"], "session" in entry), []).append(row)
    figures = {path.stem: embed(path) for path in sorted(folder.glob("*.png"))}
    common = {"record": record, "notes": notes, "exclusions": by_reason, "figures": figures}
    page = environment.get_template(template).render(common | content)
    (folder / "report.html").write_text(page, "utf-8")
