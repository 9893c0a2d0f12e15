"""MONOMER as the covariate module of a brain model.

It is fitted to the covariates alone. The few directions in which its draws of a number's curve
bend then become terms, which stay unpenalised in every module. Subtracting one fitted curve would
not do: it would shrink the brain's coefficients, and maps that follow the covariate closely would
predict that curve's error.
"""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from numpy.polynomial import Polynomial
from scipy.linalg import svd
from scipy.special import expit

from neuromultiscale.models.additive.axes import MOST_CATEGORIES, Axis, learn_axis, split_curves
from neuromultiscale.models.additive.priors import monomer_sampler
from neuromultiscale.models.additive.sampling import run_until_settled
from neuromultiscale.models.covariates import Coding, Covariate, as_numbers, column_of
from neuromultiscale.models.outcomes import Target
from neuromultiscale.models.posterior import interval
from neuromultiscale.samplers.core.likelihoods import GAUSSIAN, LOGIT

_BINS, _MOST_BENDS, _SUBJECTS_A_BEND = 64, 10, 10
_RUNS, _BRIEF_RUNS, _MOVES = 100, 24, 600
# A direction is kept if the draws' mean square along it exceeds the sampling variance of an
# unpenalised term, times this. A straight or absent effect then gets few bends, or none.
_LEAST_SIZE = 1.0


def _column(X: Any, covariate: Covariate, terms: np.ndarray) -> pd.Series:
    """Past the most that MONOMER takes, the rarest categories are one."""
    if covariate.categories is None:
        return pd.Series(as_numbers(column_of(X, covariate.name)))
    ranks = np.argsort(np.argsort(covariate.means))[(terms + covariate.means).argmax(axis=1)]
    return pd.Series(ranks.clip(len(covariate.means) - MOST_CATEGORIES), dtype="category")


def _information(family: int, predictor: np.ndarray, variance: float) -> np.ndarray:
    """That each subject holds on the predictor. A probit is about a logit over 1.6."""
    if family == GAUSSIAN:
        return np.full(len(predictor), 1 / variance)
    slope = 1.0 if family == LOGIT else 1.6
    return slope**2 * (expit(slope * predictor) * expit(-slope * predictor)).clip(0.01)


def _directions(
    axis: Axis, curves: np.ndarray, information: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Sizes, and (directions, bins), once each draw's straight line is taken out."""
    root = np.sqrt(information[: len(axis.values)])
    centred = np.array(axis.values) - np.mean(axis.values)
    line = np.linalg.qr(root[:, None] * np.c_[np.ones(len(root)), centred])[0]
    bent = curves * root - curves * root @ line @ line.T
    _, sizes, directions = svd(bent, False, lapack_driver="gesvd")  # gesdd can fail at low rank.
    return sizes[:_MOST_BENDS] ** 2 / len(curves), directions[:_MOST_BENDS] / root


def _bent(
    covariate: Covariate, values: np.ndarray, axis: Axis, curves: np.ndarray, directions: np.ndarray
) -> Covariate:
    """Each bend loses its best line over the subjects, so that the slope keeps its meaning."""
    grid, bends = np.unique([values.min(), *axis.values, values.max()]), []
    for direction in directions:
        line = Polynomial.fit(values, np.interp(values, axis.values, direction), 1)
        bends.append((np.interp(grid, axis.values, direction) - line(grid)).tolist())
    band = [
        np.interp(grid, axis.values, own).tolist()
        for own in (curves.mean(axis=0), *interval(curves, 0.95))
    ]
    means = [*covariate.means, *[0.0] * len(bends)]
    return covariate._replace(means=means, grid=grid.tolist(), bends=bends, band=band)


def with_bends(model: Any, coding: Coding, X: Any, target: Target) -> Coding:
    """There is at most one bend for every ten subjects."""
    with warnings.catch_warnings(action="ignore"):  # The model itself reports missing values.
        terms = coding.encode(X)[0]
    columns = [_column(X, covariate, terms[:, span]) for covariate, span in coding.spans()]
    axes, bins = zip(*(learn_axis(column, "", _BINS) for column in columns), strict=True)
    if not (numbers := [place for place, axis in enumerate(axes) if len(axis.values) > 2]):
        return coding
    n_runs = _RUNS if model._diagnosing else _BRIEF_RUNS
    request = model._request()._replace(n_chains=1, n_draws=n_runs, n_jobs=1, progress=False)
    sampler = monomer_sampler(axes, bins, target.outcome, "smooth")
    draws, *_ = run_until_settled(sampler, request, _MOVES)
    curves = split_curves(draws["curves"][0], axes)
    predictor = draws["intercept"].mean() + sum(
        c.mean(axis=0)[b] for c, b in zip(curves, bins, strict=True)
    )
    information = _information(target.outcome.family, predictor, draws["deviance"].mean() + 1e-10)
    curves = [own[:, : len(axis.values)] for axis, own in zip(axes, curves, strict=True)]
    found = [_directions(axes[n], curves[n], np.bincount(bins[n], information)) for n in numbers]
    room = max((len(terms) - terms.shape[1] - 3) // _SUBJECTS_A_BEND, 0)
    least = max([_LEAST_SIZE, *np.sort(np.concatenate([own[0] for own in found]))[::-1][room:]])
    covariates = list(coding.covariates)
    for n, (sizes, directions) in zip(numbers, found, strict=True):
        own = (
            columns[n].dropna().to_numpy(),
            axes[n],
            target.scale * curves[n],
            directions[sizes > least],
        )
        covariates[n] = _bent(covariates[n], *own)
    return Coding(covariates)
