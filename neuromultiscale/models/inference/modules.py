"""The intercept, covariates and noise of each module of a brain model.

Samplers see the brain with the covariates regressed out. The covariates stay in every module, so
that only changes what their coefficients mean, and `module_posterior` changes it back.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from neuromultiscale.hierarchy import COVARIATES
from neuromultiscale.models.core.outcomes import ScaledOutcome
from neuromultiscale.models.design.covariates import Adjustment, Covariate, CovariateCoding
from neuromultiscale.models.inference import summaries

COVARIATE_SD = 5.0  # Of a standardised covariate's prior, where that is not flat.
_ALONE = "alone"
_SUMMARY_COLUMNS = ["model", "term", *summaries.STATISTICS, "bends"]
_CURVE_COLUMNS = ["model", "covariate", "value", "mean", "lower", "upper"]


def covariate_precision(y: ScaledOutcome) -> float:
    """Under a flat prior, a site with only one class would have no posterior."""
    return 0.0 if y.is_gaussian else COVARIATE_SD**-2


def module_posterior(
    fixed: np.ndarray,
    variance: np.ndarray,
    shifts: np.ndarray,
    adjustment: Adjustment,
    y: ScaledOutcome,
    levels: Sequence[str],
) -> xr.Dataset:
    """Put each module's intercept, covariates and noise in the user's units.

    `fixed` is (chain, draw, module, term), with the intercept first. `shifts` has the same shape.
    It holds the brain's coefficients so far, times the brain's means and slopes on the covariates.
    """
    coding = adjustment.coding
    fixed = y.scale * fixed - shifts
    covariate_coef = fixed[..., 1:] @ adjustment.to_terms.T
    intercept = y.centre + fixed[..., 0] - covariate_coef @ coding.number_means
    variables: dict[str, tuple[Any, ...]] = {"intercept": (intercept, "module")}
    coords = {"module": list(levels), "level": list(levels)}
    if coding.covariates:
        variables["covariate_coef"] = covariate_coef, "module", "covariate"
        coords |= {"module": [COVARIATES, *levels], "covariate": coding.terms}
    if y.is_gaussian:
        variables["noise_sd"] = y.scale * np.sqrt(variance), "module"
    return summaries.as_posterior(variables, **coords)


def covariate_part(
    posterior: xr.Dataset, coding: CovariateCoding, X: Any, module: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return a module's (draws,) intercept, (subjects, terms) and their (terms, draws) effects."""
    intercept = summaries.pooled(posterior["intercept"])[:, module]
    terms = np.hstack(coding.encode(X))
    if not coding.covariates:
        return intercept, terms, np.zeros((0, len(intercept)))
    coef = summaries.pooled(posterior["covariate_coef"])[:, module]
    effects = np.vstack([coef.T, coding.unseen_shifts(coef)])
    return intercept + coef @ coding.number_means, terms, effects


def _covariate_draws(
    posterior: xr.Dataset, coding: CovariateCoding
) -> Iterator[tuple[str, Covariate, np.ndarray]]:
    for model, module in [(_ALONE, 0), ("with the brain", -1)]:
        for covariate, span in coding.spans():
            yield model, covariate, summaries.pooled(posterior["covariate_coef"])[:, module, span]


def _stacked(tables: list[pd.DataFrame], columns: list[str]) -> pd.DataFrame:
    return pd.concat(tables or [pd.DataFrame(columns=columns)], ignore_index=True)[columns]


def covariate_summary(posterior: xr.Dataset, coding: CovariateCoding) -> pd.DataFrame:
    tables = []
    for model, covariate, draws in _covariate_draws(posterior, coding):
        shown = slice(1 if covariate.nonlinear else None)
        table = pd.DataFrame(summaries.summarise(draws[:, shown]))
        is_curved = bool(covariate.nonlinear)
        tables.append(table.assign(model=model, term=covariate.terms[shown], bends=is_curved))
    return _stacked(tables, _SUMMARY_COLUMNS)


def covariate_curves(posterior: xr.Dataset, coding: CovariateCoding) -> pd.DataFrame:
    tables = []
    for model, covariate, draws in _covariate_draws(posterior, coding):
        if covariate.grid:
            curves = draws @ covariate.at(np.array(covariate.grid)).T
            with_brain = curves.mean(axis=0), *summaries.interval(curves)
            band = covariate.band if model == _ALONE else with_brain
            columns = model, covariate.name, covariate.grid, *band
            tables.append(pd.DataFrame(dict(zip(_CURVE_COLUMNS, columns, strict=True))))
    return _stacked(tables, _CURVE_COLUMNS)
