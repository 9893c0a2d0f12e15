"""Nonlinear terms for a brain model's numeric covariates, learned by MONOMER.

MONOMER is fitted to the covariates alone. The few directions in which its draws of a number's curve
leave a straight line then become terms, which stay unpenalised in every module. Subtracting one
fitted curve would not do: it would shrink the brain's coefficients, and maps that follow the
covariate closely would predict that curve's error.
"""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.polynomial import Polynomial
from scipy.linalg import svd
from scipy.special import expit

from neuromultiscale.models.core.outcomes import ScaledOutcome
from neuromultiscale.models.design.additive import monomer_sampler, sample_curves
from neuromultiscale.models.design.bins import MOST_CATEGORIES, Bins, learn_bins, split_curves
from neuromultiscale.models.design.columns import column_of
from neuromultiscale.models.design.covariates import Covariate, CovariateCoding
from neuromultiscale.models.design.outliers import limited, rounded_range
from neuromultiscale.models.inference.chains import SamplerSettings
from neuromultiscale.models.inference.summaries import interval
from neuromultiscale.samplers.core.likelihoods import GAUSSIAN, LOGIT, Outcome

_BINS = 64
_MOST_TERMS = 10  # For one covariate.
_SUBJECTS_PER_TERM = 10
# A direction is kept if the draws' mean square along it exceeds the sampling variance of an
# unpenalised term, times this. A straight or absent effect then gets few terms, or none.
_LEAST_SIZE = 1.0


def _column(X: Any, covariate: Covariate, terms: np.ndarray) -> pd.Series:
    """Past the most categories that MONOMER takes, the rarest are merged."""
    if covariate.categories is None:
        return pd.Series(limited(column_of(X, covariate.name), covariate.limits))
    ranks = np.argsort(np.argsort(covariate.means))[(terms + covariate.means).argmax(axis=1)]
    return pd.Series(ranks.clip(len(covariate.means) - MOST_CATEGORIES), dtype="category")


def _information(family: int, predictor: np.ndarray, variance: float) -> np.ndarray:
    """Return what each subject says of the predictor. A probit is about a logit over 1.6."""
    if family == GAUSSIAN:
        return np.full(len(predictor), 1 / variance)
    slope = 1.0 if family == LOGIT else 1.6
    return slope**2 * (expit(slope * predictor) * expit(-slope * predictor)).clip(0.01)


def _directions(bins: Bins, curves: np.ndarray, information: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return sizes and (directions, bins), once each draw's straight line is taken out."""
    root = np.sqrt(information[: bins.n_ordered])
    centred = np.array(bins.values) - np.mean(bins.values)
    line = np.linalg.qr(root[:, None] * np.c_[np.ones(len(root)), centred])[0]
    curved = curves * root - curves * root @ line @ line.T
    _, sizes, directions = svd(curved, False, lapack_driver="gesvd")  # gesdd can fail at low rank.
    return sizes[:_MOST_TERMS] ** 2 / len(curves), directions[:_MOST_TERMS] / root


def _with_terms(
    covariate: Covariate, values: np.ndarray, bins: Bins, curves: np.ndarray, directions: np.ndarray
) -> Covariate:
    """Each term loses its best line over the subjects, so that the slope keeps its meaning."""
    grid = np.unique([*rounded_range(values), *bins.values])
    terms = []
    for direction in directions:
        line = Polynomial.fit(values, np.interp(values, bins.values, direction), 1)
        terms.append((np.interp(grid, bins.values, direction) - line(grid)).tolist())
    summaries = curves.mean(axis=0), *interval(curves)
    band = [np.interp(grid, bins.values, curve).tolist() for curve in summaries]
    means = [*covariate.means, *[0.0] * len(terms)]
    return covariate._replace(means=means, grid=grid.tolist(), nonlinear=terms, band=band)


def _fit_curves(
    bins: Sequence[Bins], bin_of: Sequence[np.ndarray], outcome: Outcome, settings: SamplerSettings
) -> tuple[list[np.ndarray], np.ndarray]:
    """Return MONOMER's draws of each curve, and the information that each subject carries."""
    sampler = monomer_sampler(bins, bin_of, outcome, edges="smooth", outliers=True)
    draws, _ = sample_curves(sampler, settings, n_moves=600)
    curves = split_curves(draws["curves"][0], bins)
    effects = (curve.mean(axis=0)[at] for curve, at in zip(curves, bin_of, strict=True))
    predictor = draws["intercept"].mean() + sum(effects)
    return curves, _information(outcome.family, predictor, draws["deviance"].mean() + 1e-10)


def _one_row_each(subjects: np.ndarray) -> np.ndarray:
    """Pick a row of each subject at random. A curve would take the others for fresh evidence."""
    shuffled = np.random.default_rng(0).permutation(len(subjects))
    return np.sort(shuffled[np.unique(subjects[shuffled], return_index=True)[1]])


def with_curvature(
    coding: CovariateCoding,
    X: Any,
    y: ScaledOutcome,
    settings: SamplerSettings,
    subjects: np.ndarray,
) -> CovariateCoding:
    """Add nonlinear terms to the numbers: at most one for every ten subjects."""
    with warnings.catch_warnings(action="ignore"):  # The model itself reports on the values.
        terms, _ = coding.encode(X)
        columns = [_column(X, covariate, terms[:, span]) for covariate, span in coding.spans()]
        learned = [learn_bins(column, "", _BINS, subjects) for column in columns]
    bins, bin_of = zip(*learned, strict=True)
    numbers = [index for index in range(len(bins)) if bins[index].n_ordered > 2]
    if not numbers:
        return coding

    n_runs = 24 if settings.predict_only else 100
    settings = settings._replace(n_chains=1, n_draws=n_runs, n_jobs=1, progress=False)
    rows = _one_row_each(subjects)
    bin_of = tuple(numbered[rows] for numbered in bin_of)
    outcomes = [
        Outcome(each.family, each.values[rows], len(rows), each.known_variance)
        for each in y.stand_ins()
    ]
    fits = [_fit_curves(bins, bin_of, outcome, settings) for outcome in outcomes]
    information = np.sum([information for _, information in fits], axis=0)

    # The curves of several classes are pooled, so that the terms can follow any of them.
    ordered = {n: np.vstack([fit[0][n][:, : bins[n].n_ordered] for fit in fits]) for n in numbers}
    by_bin = {n: np.bincount(bin_of[n], information, bins[n].n_ordered) for n in numbers}
    least_known = information.mean() / 2  # For a bin that holds none of the rows that were picked.
    found = [
        _directions(bins[n], ordered[n], np.where(by_bin[n] > 0, by_bin[n], least_known))
        for n in numbers
    ]
    room = max((len(rows) - terms.shape[1] - 3) // _SUBJECTS_PER_TERM, 0)
    largest_first = np.sort(np.concatenate([sizes for sizes, _ in found]))[::-1]
    least = max([_LEAST_SIZE, *largest_first[room:]])
    covariates = list(coding.covariates)
    for n, (sizes, directions) in zip(numbers, found, strict=True):
        values = columns[n].dropna().to_numpy()
        kept = directions[sizes > least]
        covariates[n] = _with_terms(covariates[n], values, bins[n], y.scale * ordered[n], kept)
        if y.n_classes > 2:  # The stand-ins' curves are not on the model's scale.
            covariates[n] = covariates[n]._replace(band=())
    return CovariateCoding(covariates)
