"""The reports of the studies that predict a target. They embed the folder's figures."""

from pathlib import Path
from typing import cast

import pandas as pd

from neuromultiscale.hierarchy import TOTAL
from neuromultiscale.models.core.interfaces import (
    FindingsModel,
    MonomerModel,
    RatingModel,
    has_findings,
)
from neuromultiscale.models.core.outcomes import CLASS
from neuromultiscale.plotting.descriptions import (
    NamedCandidate,
    describe_overlaps,
    describe_signal,
    finding_unit,
    list_findings,
)
from neuromultiscale.plotting.intervals import surest_first
from neuromultiscale.study.report.associations import associations_section
from neuromultiscale.study.report.caveats import caveats_of_findings, caveats_of_fit
from neuromultiscale.study.report.credits import figure_credits
from neuromultiscale.study.report.methods import methods_paragraph
from neuromultiscale.study.report.page import write_page
from neuromultiscale.study.report.scores import scores_section
from neuromultiscale.study.report.viewer import viewer_data
from neuromultiscale.study.results.brain import convergence_table, map_table, region_columns
from neuromultiscale.study.results.findings import describe_shares, findings_heading
from neuromultiscale.study.results.multiscale import known_shares
from neuromultiscale.study.results.study import MapStudy, Study


def _write(study: Study, notes: list[str], folder: Path, content: dict[str, object]) -> None:
    content |= {"study": study, "title": study.title, "converged": study.model.converged_}
    content |= {"scores": scores_section(study), "methods": methods_paragraph(study)}
    write_page(study.spec.template, study.record, notes, folder, content)


def _regions(study: MapStudy, summary: pd.DataFrame) -> pd.DataFrame:
    table = summary.copy()
    names = [name for name in (CLASS, "level", "region") if name in table]
    if study.scores:
        folds = table[names].merge(study.scores.evaluation.stability, "left")
        table["folds_selected"] = folds["selected"]
        table["folds_same_sign"] = folds["positive"].where(table["mean"] > 0, folds["negative"])
    return surest_first(table)


def _name_place(study: MapStudy, candidate: NamedCandidate) -> str:
    """Call the level what its map's atlas calls it, as the figure does."""
    facet = next(facet for facet in study.facets if facet.map_name == candidate.map_name)
    return candidate._replace(level=facet.level_in_atlas(candidate.level)).place


def _findings(study: MapStudy, model: FindingsModel) -> dict[str, object]:
    findings = list_findings(model)
    rows = study.with_locations(model.findings()).rename(columns={"effect": "mean"})
    shares = known_shares(model).dropna(subset="share").rename(columns={"share": "mean"})
    return {
        "heading": findings_heading(model),
        "findings": findings,
        "places": [_name_place(study, finding[0]) for finding in findings],
        "overlaps": describe_overlaps(findings),
        "signal": describe_signal(model),
        "details": " ".join(describe_shares(model)),
        "unit": finding_unit(model),
        "rows": rows.to_dict("records"),
        "shares": shares.to_dict("records"),
    }


def _selected_by_level(summary: pd.DataFrame) -> list[dict[str, object]]:
    """List each level's selected regions, the surest first."""
    return [
        {
            "level": level,
            "n_regions": len(table),
            "rows": surest_first(table[table["selected"]]).to_dict("records"),
        }
        for level, table in summary.groupby("level", sort=False)
    ]


def write_map_report(study: MapStudy, notes: list[str], folder: Path) -> None:
    model = study.model
    summary = model.summary()
    regions = _regions(study, summary)
    is_ordered = study.cohort.target.is_ordered
    thresholds = cast(RatingModel, model).thresholds().to_dict("records") if is_ordered else []
    credits = [credit for facet in study.facets for credit in figure_credits(facet.where)]
    n_selected = model.level_tables()[TOTAL]["selected"].sum() if study.cohort.layout else 0
    if has_findings(model):
        joint = _findings(study, model)
        caveats = caveats_of_fit(study, bool(joint["findings"])) + caveats_of_findings(model)
    else:
        joint = {}
        caveats = caveats_of_fit(study, bool(n_selected or regions["selected"].any()))
    content = {
        "caveats": caveats,
        "maps": map_table(study.maps).to_dict("records") if study.maps.are_several else [],
        "has_classes": bool(model.by_class()),
        "thresholds": thresholds,
        "joint": joint,
        "selected": _selected_by_level(summary),
        "associations": associations_section(study),
        "viewer": viewer_data(model, study.where),
        "credits": list(dict.fromkeys(credits)),
        "meaning": model.interpretation(),
        "n_selected": n_selected,
        "regions": regions.to_dict("records"),
        "columns": region_columns(study),
        "covariates": model.covariate_summary().to_dict("records"),
        "levels": convergence_table(summary).to_dict("records"),
    }
    _write(study, notes, folder, content)


def write_curve_report(study: Study[MonomerModel], notes: list[str], folder: Path) -> None:
    changes = study.model.summary()
    content = {
        "caveats": caveats_of_fit(study, changes["selected"].any()),
        "changes": changes.to_dict("records"),
        "selected": changes.loc[changes["selected"], "covariate"].unique().tolist(),
    }
    _write(study, notes, folder, content)
