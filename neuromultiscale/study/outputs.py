"""A fitted model as tables, maps and figures."""

from pathlib import Path
from typing import Any

from neuromultiscale.features.painting import SUFFIXES, save_parcel_maps, space_of
from neuromultiscale.io.tables import write_table
from neuromultiscale.models.reading import CORRECTIONS, coefficient_meaning, coefficient_unit
from neuromultiscale.plotting.cortex import is_on_standard_mesh
from neuromultiscale.plotting.intervals import plot_intervals
from neuromultiscale.plotting.levels import by_parcel, plot_levels
from neuromultiscale.study.record import write_json
from neuromultiscale.study.sources import Source

COLUMNS = {
    "level": "The resolution, from coarse to fine.",
    "region": "Regions that were left out for lack of data have no row.",
    "mean": "The posterior mean of the coefficient that the region adds to each of its parcels.",
    "sd": "Its posterior SD.",
    "lower": "The lower end of its 95% credible interval.",
    "upper": "The upper end of its 95% credible interval.",
    "inclusion": "The probability that it is not zero. Pure noise can give 0.5: not a finding.",
    "sign_probability": "The probability of its likelier sign.",
    "selected": "Whether sign_probability is at least 0.95.",
    "pattern": "The slope of the region's mean on the model's predictor (Haufe et al. 2014).",
    "r_hat": "Agreement of the chains; at most 1.05 is good.",
    "ess": "The bulk effective sample size; at least 100 is good.",
}


def output_kind(source: Source) -> str | None:
    """Whether maps are written as a `surface` or a `volume`. Checks that the labels are at hand."""
    atlas, space = source.atlas, space_of(source.maps)
    if not atlas.sources:
        return None
    atlas.labels()
    return atlas.labels(space.kind if space else None).space.kind


def write_regions(model: Any, target: str, folder: Path) -> None:
    write_table(model.summary(), folder / "regions.tsv")
    about = {
        "target": target,
        "positive_class": getattr(model, "positive_class_", None),
        "unit": coefficient_unit(model),
        "how_to_read": f"{coefficient_meaning(model)} {CORRECTIONS}",
        "columns": COLUMNS,
    }
    write_json(about, folder / "regions.json")


def write_maps(model: Any, target: str, source: Source, kind: str, folder: Path) -> None:
    maps = {level: table["mean"] for level, table in by_parcel(model, source.atlas)}
    description = f"{target}. {coefficient_unit(model)}. {coefficient_meaning(model)} {CORRECTIONS}"
    path = folder / f"coefficients{SUFFIXES[kind]}"
    save_parcel_maps(maps, source.atlas, path, like=source.maps, description=description)
    if kind == "volume":
        write_json({"maps": list(maps), "description": description}, folder / "coefficients.json")


def write_figures(model: Any, title: str, source: Source, kind: str | None, folder: Path) -> None:
    atlas = source.atlas
    plot_intervals(model, title=title).savefig(folder / "intervals.png")
    if kind == "volume":
        plot_levels(model, atlas, surface="slices", title=title).savefig(folder / "slices.png")
    if not is_on_standard_mesh(atlas) and kind != "volume":
        (folder / "intervals.png").rename(folder / "levels.png")
        return
    for statistic in ("mean", "inclusion", "sign_probability"):
        name = "levels" if statistic == "mean" else statistic
        plot_levels(model, atlas, statistic, title=title).savefig(folder / f"{name}.png")
