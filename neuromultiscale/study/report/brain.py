"""The report of a brain model."""

from pathlib import Path

import pandas as pd

from neuromultiscale.models import reading
from neuromultiscale.plotting.cortex import is_on_standard_mesh
from neuromultiscale.study.analysis import Analysis
from neuromultiscale.study.outputs import region_columns
from neuromultiscale.study.report.methods import methods
from neuromultiscale.study.report.page import embedded, render
from neuromultiscale.study.report.viewer import viewer_data

_FIGURES = (
    "levels",
    "slices",
    "sign_probability",
    "boundary",
    "intervals",
    "covariates",
    "planted",
)


def _regions(analysis: Analysis) -> pd.DataFrame:
    table = analysis.model.summary()
    if analysis.assessment:
        folds = table[["level", "region"]].merge(analysis.assessment.evaluation.stability, "left")
        table["folds_selected"] = folds["selected"]
        table["folds_same_sign"] = folds["positive"].where(table["mean"] > 0, folds["negative"])
    return reading.surest_first(table)


def write_report(analysis: Analysis, notes: list[str], folder: Path) -> None:
    """The figures that are already in the folder are embedded."""
    model, where = analysis.model, analysis.where
    by_level = (
        model.summary()
        .groupby("level", sort=False)
        .agg(
            regions=("region", "size"),
            selected=("selected", "sum"),
            r_hat=("r_hat", "max"),
            ess=("ess", "min"),
        )
    )
    pictures = {name: folder / f"{name}.png" for name in _FIGURES}
    render(
        "brain.html",
        analysis,
        notes,
        folder,
        figures={name: embedded(path) for name, path in pictures.items() if path.exists()},
        viewer=is_on_standard_mesh(where) and viewer_data(model, where),
        meaning=reading.coefficient_meaning(model),
        corrections=reading.corrections(model),
        region_meaning=reading.region_meaning(model),
        learned=reading.learns_regions(model) and model.level_summary().to_dict("records"),
        n_selected=reading.has_points(model) and model.coef_summary()["selected"].sum(),
        unit=reading.coefficient_unit(model),
        regions=_regions(analysis).to_dict("records"),
        columns=region_columns(model),
        covariates=model.covariate_summary().to_dict("records"),
        levels=by_level.reset_index().to_dict("records"),
        methods=methods(analysis),
    )
