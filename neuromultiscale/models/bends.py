"""MONOMER as the covariate module of a brain model.

It is fitted to the covariates alone. The few directions in which its draws of a number's curve
bend then become terms, which stay unpenalised in every module. Subtracting one fitted curve would
not do: maps that follow the covariate closely would predict that curve's error.
"""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from neuromultiscale.models.additive.axes import Axis, learn_axis
from neuromultiscale.models.additive.priors import monomer_sampler
from neuromultiscale.models.additive.sampling import sample
from neuromultiscale.models.covariates import Coding, Covariate
from neuromultiscale.models.monomer import MonomerRegressor
from neuromultiscale.samplers.likelihoods import GAUSSIAN, LOGIT, Outcome

_BINS, _MOST_BENDS, _SUBJECTS_A_BEND, _RUNS, _BRIEF_RUNS, _MOVES = 64, 10, 10, 64, 24, 600
# A direction is kept if the draws' mean square along it is this share of the sampling variance of
# an unpenalised term. A straight or absent effect then gets few bends, or none.
_LEAST_SIZE = 0.25


def _directions(axis: Axis, curves: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Mean squares, and (directions, bins) of unit variance, once each draw's line is taken out."""
    root = np.sqrt(axis.shares)
    line = np.linalg.qr(root[:, None] * np.c_[np.ones(len(root)), axis.values])[0]
    bent = curves * root - curves * root @ line @ line.T
    _, sizes, directions = np.linalg.svd(bent, full_matrices=False)
    return sizes[:_MOST_BENDS] ** 2 / len(curves), directions[:_MOST_BENDS] / root


def _information(outcome: Outcome, variance: np.ndarray, curves: np.ndarray) -> float:
    """That the subjects hold on a term of unit variance."""
    if outcome.family == GAUSSIAN:
        return outcome.n_subjects / float(np.median(variance))
    spread = outcome.values.var() / (1 + 0.15 * curves.var())  # Sure classes say less.
    return outcome.n_subjects * spread * (1 if outcome.family == LOGIT else 2.5)


def _column(covariate: Covariate, terms: np.ndarray) -> pd.Series:
    """As the brain model sees it: a missing number is the mean. Categories go by their number."""
    if covariate.categories is None:
        return pd.Series(terms[:, 0] + covariate.means[0])
    return pd.Series((terms + covariate.means).argmax(axis=1) % 100, dtype="category")


def with_bends(model: Any, coding: Coding, X: Any, outcome: Outcome) -> Coding:
    with warnings.catch_warnings(action="ignore"):  # The model itself reports missing values.
        terms = coding.encode(X)[0]
    learned = [learn_axis(_column(c, terms[:, span]), c.name, _BINS) for c, span in coding.spans()]
    axes, bins = [axis for axis, _ in learned], [own for _, own in learned]
    if not any(len(axis.values) > 2 for axis in axes):
        return coding
    runs = _RUNS if model._diagnosing else _BRIEF_RUNS
    settings = MonomerRegressor(random_state=model.random_state, n_jobs=1, progress=False).brief()
    settings.set_params(n_draws=runs, n_moves=_MOVES)
    draws, _ = sample(settings, monomer_sampler(axes, bins, outcome, "smooth"))

    information = _information(outcome, draws["variance"], draws["curves"])
    curves = np.split(draws["curves"][0], np.cumsum([len(axis.counts) for axis in axes])[:-1], 1)
    found = {
        a.name: _directions(a, own)
        for a, own in zip(axes, curves, strict=True)
        if len(a.values) > 2
    }
    room = max((outcome.n_subjects - terms.shape[1] - 3) // _SUBJECTS_A_BEND, 0)
    sizes = np.sort(np.concatenate([sizes for sizes, _ in found.values()]))[::-1]
    least = max([_LEAST_SIZE / information, *sizes[room : room + 1]])

    covariates = []
    for covariate, axis, column in zip(
        coding.covariates, axes, terms.T[[s.start for _, s in coding.spans()]], strict=True
    ):
        if covariate.name in found:
            sizes, directions = found[covariate.name]
            values = column + covariate.means[0]
            grid = np.unique([values.min(), *axis.values, values.max()])
            bends = _orthogonal(
                grid, [np.interp(grid, axis.values, d) for d in directions[sizes > least]], values
            )
            covariate = covariate._replace(
                grid=grid.tolist(), bends=bends, means=[*covariate.means, *[0.0] * len(bends)]
            )
        covariates.append(covariate)
    return Coding(covariates)


def _orthogonal(grid: np.ndarray, bends: list[np.ndarray], values: np.ndarray) -> list[list[float]]:
    """Less their best straight lines over the subjects, so that the slope keeps its meaning."""
    lines = (
        np.polynomial.Polynomial.fit(values, np.interp(values, grid, bend), 1) for bend in bends
    )
    return [(bend - line(grid)).tolist() for bend, line in zip(bends, lines, strict=True)]
