"""The `plot` command."""

from pathlib import Path
from typing import Any

from neuromultiscale.atlas.loading import load_atlas
from neuromultiscale.features.region_values import read_region_values
from neuromultiscale.files import staged
from neuromultiscale.plotting.regions import plot_regions
from neuromultiscale.study.folder import check_file
from neuromultiscale.study.notes import Say, noting
from neuromultiscale.study.sources import DEFAULT_ATLAS


def run_plot(
    values: Path,
    atlas_name: str | None,
    hierarchy: Path | None,
    column: str | None,
    out: Path,
    say: Say,
    **style: Any,
) -> None:
    check_file(out, (".png", ".svg", ".pdf"), [values])
    with noting(say):
        atlas = load_atlas(atlas_name or DEFAULT_ATLAS, hierarchy)
        maps = read_region_values(values, atlas, column)
        figure = plot_regions(maps, atlas, **style)
    with staged(out) as draft:
        figure.savefig(draft)
    say(f"Wrote {out}.")
