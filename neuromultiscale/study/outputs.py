"""A fitted model as tables, maps and figures."""

from pathlib import Path
from typing import Any

import pandas as pd

from neuromultiscale.features.export import SUFFIXES, save_parcel_maps, space_of
from neuromultiscale.hierarchy import TOTAL
from neuromultiscale.io.tables import write_table
from neuromultiscale.models.reading import (
    coefficient_meaning,
    coefficient_unit,
    corrections,
    has_points,
    learns_regions,
    region_meaning,
)
from neuromultiscale.plotting.cortex import is_on_standard_mesh
from neuromultiscale.plotting.effects import plot_covariates
from neuromultiscale.plotting.intervals import plot_intervals
from neuromultiscale.plotting.levels import plot_levels
from neuromultiscale.plotting.tables import atlas_of, level_tables
from neuromultiscale.study.analysis import Analysis, Study
from neuromultiscale.study.assessment import Assessment
from neuromultiscale.study.record import write_json
from neuromultiscale.study.sources import Source

_COLUMNS = {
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
_POINT_COLUMNS = {
    "level": "The atlas's level, which is not one of the model's.",
    "mean": "The posterior mean of the total coefficient, averaged over the region's points.",
}
_RUN_COLUMNS = {
    "r_hat": "Its drift over the second half of the runs; at most 1.05 is good.",
    "ess": "The number of independent runs; at least 100 is good.",
}


def region_columns(model: Any) -> dict[str, str]:
    """What each column of `regions.tsv` means."""
    columns = _COLUMNS | _POINT_COLUMNS if has_points(model) else _COLUMNS
    return columns | _RUN_COLUMNS if learns_regions(model) else columns


def output_kind(source: Source) -> str | None:
    """Whether maps are written as a `surface` or a `volume`. Checks that the labels are at hand."""
    atlas, space = source.atlas, space_of(source.maps)
    if not atlas.sources:
        return space.kind if space else None
    atlas.labels()
    return atlas.labels(space.kind if space else None).space.kind


def _write_regions(analysis: Analysis, folder: Path) -> None:
    model = analysis.model
    write_table(model.summary(), folder / "regions.tsv")
    about = {
        "target": analysis.target,
        "positive_class": analysis.record["positive_class"],
        "adjusted_for": list(analysis.record["covariates"]),
        "unit": coefficient_unit(model),
        "how_to_read": f"{coefficient_meaning(model)} {region_meaning(model)}",
        "columns": region_columns(model),
    }
    write_json(about, folder / "regions.json")
    if learns_regions(model):
        write_table(model.level_summary(), folder / "levels.tsv")
    if analysis.record["covariates"]:
        write_table(model.covariate_summary(), folder / "covariates.tsv")
    if len(curves := model.covariate_curves()):
        write_table(curves, folder / "curves.tsv")
        plot_covariates(model, title=analysis.title).savefig(folder / "covariates.png")


def write_scores(analysis: Study, assessment: Assessment, folder: Path) -> None:
    """No table says which family or fold a subject is in: HCP restricts family structure."""
    evaluation, test = assessment
    predicted = evaluation.predictions[evaluation.model]
    observed = analysis.cohort.target.values[predicted.index]
    predictions = pd.DataFrame({"observed": observed, "predicted": predicted})
    write_table(predictions.rename_axis("subject").reset_index(), folder / "predictions.tsv")
    positive = analysis.record["positive_class"]
    meaning = analysis.target if positive is None else f"The probability of {positive}"
    about = {"positive_class": positive, "predicted": f"{meaning}, out of fold."}
    write_json(about, folder / "predictions.json")
    write_table(evaluation.scores, folder / "scores.tsv")
    write_table(evaluation.comparisons, folder / "comparisons.tsv")
    write_table(evaluation.stability, folder / "stability.tsv")
    if test:
        scores = pd.DataFrame({test.metric: [test.observed, *test.null]})
        write_table(scores.rename_axis("permutation").reset_index(), folder / "permutations.tsv")


def _save_maps(analysis: Analysis, maps: dict[str, pd.Series], about: str, stem: Path) -> None:
    source, layout = analysis.source, analysis.cohort.layout
    path, description = (
        stem.with_name(stem.name + SUFFIXES[str(analysis.kind)]),
        f"{analysis.target}. {about}",
    )
    if layout and not layout.atlas:
        layout.save_maps(maps, path, space=space_of(source.maps), description=description)
    else:
        save_parcel_maps(maps, source.atlas, path, like=source.maps, description=description)
    if analysis.kind == "volume":
        write_json({"maps": list(maps), "description": description}, stem.with_suffix(".json"))


def _write_maps(analysis: Analysis, folder: Path) -> None:
    model, tables = analysis.model, level_tables(analysis.model, analysis.where)
    means = {level: table["mean"] for level, table in tables.items()}
    meaning = f"{coefficient_unit(model)}. {coefficient_meaning(model)} {corrections(model)}"
    _save_maps(analysis, means, meaning, folder / "coefficients")
    if has_points(model):
        total = tables.pop(TOTAL)
        maps = {
            name: total[name] for name in ("sd", "lower", "upper", "sign_probability", "pattern")
        }
        maps |= {f"{level} boundary": table["boundary"] for level, table in tables.items()}
        about = "The total's SD, 95% interval, sign probability and pattern"
        about += "; each level's boundaries." if tables else "."
        _save_maps(analysis, maps, about, folder / "uncertainty")


def _write_figures(analysis: Analysis, folder: Path) -> None:
    model, where, title = analysis.model, analysis.where, analysis.title
    if analysis.kind != "volume" and not is_on_standard_mesh(where):
        plot_intervals(model, title=title).savefig(folder / "levels.png")
        return
    plot_intervals(model, title=title).savefig(folder / "intervals.png")
    if analysis.kind == "volume" and atlas_of(where):
        plot_levels(model, where, surface="slices", title=title).savefig(folder / "slices.png")
    own = ["boundary"] if learns_regions(model) else [] if has_points(model) else ["inclusion"]
    for statistic in ("mean", "sign_probability", *own):
        name = "levels" if statistic == "mean" else statistic
        plot_levels(model, where, statistic, title=title).savefig(folder / f"{name}.png")


def write_results(analysis: Analysis, folder: Path) -> None:
    analysis.model.save(folder / "model.nc")
    _write_regions(analysis, folder)
    if analysis.assessment:
        write_scores(analysis, analysis.assessment, folder)
    if analysis.kind:
        _write_maps(analysis, folder)
    _write_figures(analysis, folder)
