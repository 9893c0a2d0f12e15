"""The intercept, covariates and noise of each module of a brain model.

Samplers see the brain with the covariates regressed out. The covariates stay in every module, so
that only changes what their coefficients mean, and `module_posterior` changes it back.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import ndtri

from neuromultiscale.hierarchy import COVARIATES
from neuromultiscale.models.core.outcomes import CLASS, GroupScales, ScaledOutcome
from neuromultiscale.models.design.covariates import Adjustment, Covariate, CovariateCoding
from neuromultiscale.models.inference import summaries

COVARIATE_SD = 5.0  # Of a standardised covariate's prior, where that is not flat.
# With over two classes the intercept's prior is proper, since a fold may lack one of them.
_INTERCEPT_SD = 10.0
_ALONE = "alone"
# Each orders its quantiles in its own way, and unlike those of any covariate.
_RATIO_SEED, _MEAN_SEED, _NEW_GROUP_SEED = range(10**6, 10**6 + 3)
_SEEDS_OF_CLASS = 3  # Each further class has its own, or the classes' shifts would cancel.
_SUMMARY_COLUMNS = ["model", "term", *summaries.STATISTICS, "bends"]
_CURVE_COLUMNS = ["model", "covariate", "value", "mean", "lower", "upper"]


def covariate_precision(y: ScaledOutcome) -> float:
    """Under a flat prior, a site with only one class would have no posterior."""
    return 0.0 if y.is_gaussian else COVARIATE_SD**-2


def covariate_sds(adjustment: Adjustment) -> np.ndarray:
    """Return the prior SD of each column of `adjustment.fixed`, where that prior is not flat."""
    shrinkage = np.broadcast_to(adjustment.shrinkage, adjustment.basis.shape[1])
    return COVARIATE_SD / np.sqrt(1 + COVARIATE_SD**2 * np.append(0, shrinkage))


def fixed_precisions(adjustment: Adjustment, y: ScaledOutcome) -> np.ndarray:
    """Return the prior precision of each column of `adjustment.fixed`. A flat prior's is 0."""
    precisions = covariate_precision(y) * (COVARIATE_SD / covariate_sds(adjustment)) ** 2
    precisions[0] = _INTERCEPT_SD**-2 if y.n_classes > 2 else 0
    return precisions


def _quantile_levels(shape: tuple[int, ...], seed: int) -> np.ndarray:
    """Return (chain, draw, 1) levels, evenly spaced, for draws of this shape."""
    return summaries.stratified_uniforms(shape[0] * shape[1], seed).reshape(*shape[:2], 1)


def _grouped_sds(variance: np.ndarray, scales: GroupScales) -> dict[str, tuple[Any, ...]]:
    """From the rows' noise variance, return the SDs of a new group and of a new subject in it."""
    places = _quantile_levels(variance.shape, _RATIO_SEED) * len(scales.group_ratios)
    between = variance.clip(scales.least_variance) * scales.group_ratios[places.astype(int)]
    total = between + variance * scales.error_ratio + scales.other_variance
    return {"group_sd": (np.sqrt(between), "module"), "noise_sd": (np.sqrt(total), "module")}


def module_posterior(
    fixed: np.ndarray,
    variance: np.ndarray,
    shifts: np.ndarray,
    adjustment: Adjustment,
    y: ScaledOutcome,
    levels: Sequence[str],
    group_variance: np.ndarray | None = None,
    class_number: int = 0,
) -> xr.Dataset:
    """Put each module's intercept, covariates and noise in the user's units.

    `fixed` is (chain, draw, module, term), with the intercept first. `shifts` has the same shape.
    It holds the brain's coefficients so far, times the brain's means and slopes on the covariates.
    If the sampler drew groups' intercepts, `group_variance` has two values for each of `variance`:
    the variance of a new subject's intercepts, and that of their mean in the training subjects.
    """
    coding = adjustment.coding
    fixed = y.scale * fixed
    if y.groups is not None:
        fixed[..., 0] /= y.groups.intercept
    fixed -= shifts
    covariate_coef = fixed[..., 1:] @ adjustment.to_terms.T
    intercept = y.centre + fixed[..., 0] - covariate_coef @ coding.number_means
    if y.groups is not None:
        intercept -= fixed[..., 1:] @ y.groups.origin
    variables: dict[str, tuple[Any, ...]] = {"intercept": (intercept, "module")}
    if y.outcome.intercepts.values.size and group_variance is not None:
        # The sampler's intercept is that of the mean group, which is not quite the population's.
        seed = _MEAN_SEED + _SEEDS_OF_CLASS * class_number
        normals = ndtri(_quantile_levels(intercept.shape, seed))
        intercept += normals * np.sqrt(group_variance[..., 1])
        variables["group_sd"] = np.sqrt(group_variance[..., 0]), "module"
    coords = {"module": list(levels), "level": list(levels)}
    if coding.covariates:
        variables["covariate_coef"] = covariate_coef, "module", "covariate"
        coords |= {"module": [COVARIATES, *levels], "covariate": coding.terms}
    if y.is_gaussian and y.groups is not None:
        variables |= _grouped_sds(y.scale**2 * variance, y.groups)
    elif y.is_gaussian:
        variables["noise_sd"] = y.scale * np.sqrt(variance), "module"
    return summaries.as_posterior(variables, **coords)


def of_each_class(posterior: xr.Dataset) -> list[xr.Dataset]:
    """Split the draws of unordered classes. Any other outcome has one predictor."""
    if CLASS not in posterior.dims:
        return [posterior]
    return [posterior.isel({CLASS: k}, drop=True) for k in range(posterior.sizes[CLASS])]


def new_group_intercepts(
    posterior: xr.Dataset, module: int, class_number: int
) -> np.ndarray | float:
    """Return (draws,) intercepts of a group that the fit has not seen. They average zero."""
    if "group_sd" not in posterior:
        return 0.0
    sd = summaries.pooled(posterior["group_sd"])[:, module]
    seed = _NEW_GROUP_SEED + _SEEDS_OF_CLASS * class_number
    intercepts = sd * ndtri(summaries.stratified_uniforms(len(sd), seed))
    return intercepts - intercepts.mean()


def covariate_part(
    posterior: xr.Dataset, coding: CovariateCoding, module: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return a module's (draws,) intercept, and the (terms, draws) effects of `encode_new`."""
    intercept = summaries.pooled(posterior["intercept"])[:, module]
    if not coding.covariates:
        return intercept, np.zeros((0, len(intercept)))
    coef = summaries.pooled(posterior["covariate_coef"])[:, module]
    effects = np.vstack([coef.T, coding.unseen_shifts(coef)])
    return intercept + coef @ coding.number_means, effects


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
            band = covariate.band if model == _ALONE and covariate.band else with_brain
            columns = model, covariate.name, covariate.grid, *band
            tables.append(pd.DataFrame(dict(zip(_CURVE_COLUMNS, columns, strict=True))))
    return _stacked(tables, _CURVE_COLUMNS)
