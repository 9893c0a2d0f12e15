"""The reports of the studies that predict a target. They embed the folder's figures."""

from pathlib import Path
from typing import cast

import pandas as pd

from neuromultiscale.hierarchy import TOTAL
from neuromultiscale.models.core.interfaces import MonomerModel, RatingModel, has_findings
from neuromultiscale.models.core.outcomes import CLASS
from neuromultiscale.plotting.descriptions import finding_unit, list_findings
from neuromultiscale.plotting.intervals import surest_first
from neuromultiscale.study.report.associations import associations_section
from neuromultiscale.study.report.credits import figure_credits
from neuromultiscale.study.report.methods import describe_content, methods_paragraph
from neuromultiscale.study.report.page import write_page
from neuromultiscale.study.report.scores import scores_section
from neuromultiscale.study.report.viewer import viewer_data
from neuromultiscale.study.results.brain import region_columns
from neuromultiscale.study.results.findings import (
    describe_finding,
    describe_shares,
    findings_heading,
)
from neuromultiscale.study.results.multiscale import known_shares
from neuromultiscale.study.results.study import MapStudy, Study


def _write(study: Study, notes: list[str], folder: Path, content: dict[str, object]) -> None:
    content |= {"study": study, "title": study.title, "converged": study.model.converged_}
    content |= {"scores": scores_section(study), "methods": methods_paragraph(study)}
    write_page(study.spec.template, study.record, notes, folder, content)


def _regions(study: MapStudy) -> pd.DataFrame:
    table = study.model.summary()
    names = [name for name in (CLASS, "level", "region") if name in table]
    if study.scores:
        folds = table[names].merge(study.scores.evaluation.stability, "left")
        table["folds_selected"] = folds["selected"]
        table["folds_same_sign"] = folds["positive"].where(table["mean"] > 0, folds["negative"])
    return surest_first(table)


def _findings(study: MapStudy) -> dict[str, object] | None:
    model = study.model
    if not has_findings(model):
        return None
    rows = study.with_locations(model.findings()).rename(columns={"effect": "mean"})
    shares = known_shares(model).dropna(subset="share").rename(columns={"share": "mean"})
    return {
        "heading": findings_heading(model),
        "sentences": [" ".join(describe_finding(finding)) for finding in list_findings(model)],
        "signal": " ".join(describe_shares(model)),
        "unit": finding_unit(model),
        "rows": rows.to_dict("records"),
        "shares": shares.to_dict("records"),
    }


def _maps(study: MapStudy) -> list[dict[str, object]]:
    """Describe each of several maps."""
    maps = study.maps
    return [
        {
            "name": name,
            "content": describe_content(source),
            "atlas": source.atlas.name,
            "n_parcels": len(source.atlas.parcels),
            "n_lacking": len(maps.lacking[name]),
        }
        for name, source in maps.sources.items()
        if maps.are_several
    ]


def write_map_report(study: MapStudy, notes: list[str], folder: Path) -> None:
    model = study.model
    by_level = model.summary().groupby("level", sort=False)
    levels = by_level.agg({"region": "nunique", "selected": "sum", "r_hat": "max", "ess": "min"})
    is_ordered = study.cohort.target.is_ordered
    credits = [credit for facet in study.facets for credit in figure_credits(facet.where)]
    content = {
        "maps": _maps(study),
        "has_classes": bool(model.by_class()),
        "thresholds": cast(RatingModel, model).thresholds().to_dict("records")
        if is_ordered
        else [],
        "joint": _findings(study),
        "associations": associations_section(study),
        "viewer": viewer_data(model, study.where),
        "credits": list(dict.fromkeys(credits)),
        "meaning": model.interpretation(),
        "n_selected": study.facets[0].model.level_tables()[TOTAL]["selected"].sum(),
        "regions": _regions(study).to_dict("records"),
        "columns": region_columns(study),
        "covariates": model.covariate_summary().to_dict("records"),
        "levels": levels.rename(columns={"region": "regions"}).reset_index().to_dict("records"),
    }
    _write(study, notes, folder, content)


def write_curve_report(study: Study[MonomerModel], notes: list[str], folder: Path) -> None:
    changes = study.model.summary()
    selected = changes.loc[changes["selected"], "covariate"].unique().tolist()
    _write(study, notes, folder, {"changes": changes.to_dict("records"), "selected": selected})
