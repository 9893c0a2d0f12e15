"""A fitted model as tables, maps and figures."""

from pathlib import Path

import pandas as pd

from neuromultiscale.features.painting import SUFFIXES, save_parcel_maps, space_of
from neuromultiscale.io.tables import write_table
from neuromultiscale.models.reading import CORRECTIONS, coefficient_meaning, coefficient_unit
from neuromultiscale.plotting.cortex import is_on_standard_mesh
from neuromultiscale.plotting.intervals import plot_intervals
from neuromultiscale.plotting.levels import by_parcel, plot_levels
from neuromultiscale.study.analysis import Analysis
from neuromultiscale.study.assessment import Assessment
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


def _write_regions(analysis: Analysis, folder: Path) -> None:
    model = analysis.model
    write_table(model.summary(), folder / "regions.tsv")
    about = {
        "target": analysis.target,
        "positive_class": analysis.record["positive_class"],
        "adjusted_for": list(analysis.record["covariates"]),
        "unit": coefficient_unit(model),
        "how_to_read": f"{coefficient_meaning(model)} {CORRECTIONS}",
        "columns": COLUMNS,
    }
    write_json(about, folder / "regions.json")
    if analysis.record["covariates"]:
        write_table(model.covariate_summary(), folder / "covariates.tsv")


def _write_scores(analysis: Analysis, assessment: Assessment, folder: Path) -> None:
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


def _write_maps(analysis: Analysis, kind: str, folder: Path) -> None:
    model, source = analysis.model, analysis.source
    maps = {level: table["mean"] for level, table in by_parcel(model, source.atlas)}
    meaning = f"{coefficient_unit(model)}. {coefficient_meaning(model)} {CORRECTIONS}"
    description, path = f"{analysis.target}. {meaning}", folder / f"coefficients{SUFFIXES[kind]}"
    save_parcel_maps(maps, source.atlas, path, like=source.maps, description=description)
    if kind == "volume":
        write_json({"maps": list(maps), "description": description}, folder / "coefficients.json")


def _write_figures(analysis: Analysis, folder: Path) -> None:
    model, atlas, title = analysis.model, analysis.source.atlas, analysis.title
    if analysis.kind != "volume" and not is_on_standard_mesh(atlas):
        plot_intervals(model, title=title).savefig(folder / "levels.png")
        return
    plot_intervals(model, title=title).savefig(folder / "intervals.png")
    if analysis.kind == "volume":
        plot_levels(model, atlas, surface="slices", title=title).savefig(folder / "slices.png")
    for statistic in ("mean", "inclusion", "sign_probability"):
        name = "levels" if statistic == "mean" else statistic
        plot_levels(model, atlas, statistic, title=title).savefig(folder / f"{name}.png")


def write_results(analysis: Analysis, folder: Path) -> None:
    analysis.model.save(folder / "model.nc")
    _write_regions(analysis, folder)
    if analysis.assessment:
        _write_scores(analysis, analysis.assessment, folder)
    if analysis.kind:
        _write_maps(analysis, analysis.kind, folder)
    _write_figures(analysis, folder)
