"""What a multiscale study writes besides its maps: findings, shares, and the fit of BM&Ms."""

from pathlib import Path

import pandas as pd

from neuromultiscale.evaluation.names import BMMS
from neuromultiscale.io.tables import write_table
from neuromultiscale.models.core.interfaces import FindingsModel, has_findings
from neuromultiscale.models.core.outcomes import CLASS
from neuromultiscale.plotting.coarse_to_fine import plot_coarse_to_fine
from neuromultiscale.plotting.descriptions import describe_signal, finding_unit, has_signal
from neuromultiscale.plotting.findings import plot_findings
from neuromultiscale.study.results.brain import facet_columns, write_map_results
from neuromultiscale.study.results.figures import COLUMN_ENDING, save_figure, save_leading_figure
from neuromultiscale.study.results.record import class_entries, write_json
from neuromultiscale.study.results.study import MapStudy
from neuromultiscale.thresholds import INTERVAL

_COLUMN_MM = 88
_COLUMNS = {
    "finding": "Its number, surest first. A finding has a row for each candidate region.",
    "level": "The candidate's resolution.",
    "region": "The candidate. If a finding has several, the data cannot tell them apart.",
    "bilateral": "Whether the effect is on this region and its homologue. Each has a row.",
    "sign": "The sign of the effect: 1 or -1.",
    "share": "The probability that this candidate is the one, given the finding.",
    "probability": "That at least one of the finding's candidates has an effect of its sign.",
    "effect": "The posterior mean of the candidate's effect, if it is the one.",
    "lower": f"The lower end of its {INTERVAL} credible interval.",
    "upper": f"The upper end of its {INTERVAL} credible interval.",
    "net_sign": "If the candidate overlaps a wider finding, its effect is a departure from that "
    "one, and this is the sign of the region's total coefficient. Otherwise it is empty.",
}


def known_shares(model: FindingsModel) -> pd.DataFrame:
    """Return the shares of variance, without the numbers that only repeat the prior."""
    shares = model.variance_shares()
    for label, of_class in (model.by_class() or {None: model}).items():
        if not has_signal(of_class):
            rows = shares.index if label is None else shares[CLASS] == label
            shares.loc[rows, ["share", "lower", "upper"]] = float("nan")
    return shares


def _write_findings(study: MapStudy, model: FindingsModel, folder: Path) -> None:
    write_table(study.with_locations(model.findings()), folder / "findings.tsv")
    places = study.locations.columns() if study.locations else {}
    about = {
        "target": study.target,
        **class_entries(study.cohort.target),
        "adjusted_for": list(study.cohort.covariates),
        "unit": finding_unit(model),
        "signal": describe_signal(model),
        "columns": facet_columns(study) | _COLUMNS | places,
    }
    write_json(about, folder / "findings.json")
    write_table(known_shares(model), folder / "variance_shares.tsv")
    atlases = study.maps.atlases
    save_leading_figure(plot_findings(model, atlases, title=study.title), folder / "findings.png")
    narrow = plot_findings(model, atlases, caption=False, width=_COLUMN_MM)
    save_figure(narrow, folder / f"findings{COLUMN_ENDING}.png")


def write_multiscale_results(study: MapStudy, folder: Path) -> None:
    write_map_results(study, folder)
    if has_findings(study.model):
        _write_findings(study, study.model, folder)
    modular = study.companions.get(BMMS, study.model)
    if not has_findings(modular):  # Over two classes have no modular fit.
        figure = plot_coarse_to_fine(modular, study.maps.atlases, study.title)
        save_figure(figure, folder / "coarse_to_fine.png")
