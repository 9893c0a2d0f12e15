"""Multinomial logistic regression along a path of ridge or lasso penalties.

scikit-learn's cannot leave covariates unpenalised, nor predict a class that training lacks.
Coefficients are (columns, classes), and the first `n_fixed` columns are the intercept and the
covariates.
"""

from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np
from scipy.optimize import Bounds, minimize
from scipy.special import log_softmax

# On the intercepts and covariates. It only keeps them finite where a class is absent.
FIXED_PRIOR_VARIANCE = 25
_NEWCOMERS = 50
_MOST_ATTEMPTS = 10  # To add coefficients at one penalty.
_PATIENCE = 3  # So many smaller penalties must do worse than the best,
_WORSE = 1e-3  # by this share of its loss.
_SOLVER = {"jac": True, "method": "L-BFGS-B", "options": {"ftol": 1e-6, "gtol": 1e-6, "maxcor": 6}}

# From a design, the indicators of the classes and `n_fixed`, to each penalty's coefficients.
CoefficientPath = Callable[[np.ndarray, np.ndarray, int], Iterator[np.ndarray]]


def _loss(
    design: np.ndarray, indicators: np.ndarray, coef: np.ndarray, precision: np.ndarray
) -> tuple[float, np.ndarray]:
    """Return the mean log loss plus a ridge penalty on each column, and its gradient."""
    log_probability = log_softmax(design @ coef, axis=1)
    shrinkage = precision[:, None] * coef
    loss = np.vdot(shrinkage, coef) / 2 - np.vdot(indicators, log_probability) / len(design)
    return loss, design.T @ (np.exp(log_probability) - indicators) / len(design) + shrinkage


def _precision(design: np.ndarray, n_fixed: int, penalty: float) -> np.ndarray:
    precision = np.full(design.shape[1], penalty)
    precision[:n_fixed] = 1 / (FIXED_PRIOR_VARIANCE * len(design))
    return precision


def _solve_ridge(
    design: np.ndarray, indicators: np.ndarray, precision: np.ndarray, start: np.ndarray
) -> np.ndarray:
    """Scale each coefficient by its rough curvature, which suits columns that are orthogonal."""
    scale = np.sqrt((design**2).mean(axis=0) / indicators.shape[1] + precision)[:, None]

    def objective(scaled: np.ndarray) -> tuple[float, np.ndarray]:
        loss, gradient = _loss(design, indicators, scaled.reshape(start.shape) / scale, precision)
        return loss, (gradient / scale).ravel()

    return minimize(objective, (start * scale).ravel(), **_SOLVER).x.reshape(start.shape) / scale


def ridge_path(design: np.ndarray, indicators: np.ndarray, n_fixed: int) -> Iterator[np.ndarray]:
    coef = np.zeros((design.shape[1], indicators.shape[1]))
    for penalty in np.logspace(3, -5, 21):
        coef = _solve_ridge(design, indicators, _precision(design, n_fixed, penalty), coef)
        yield coef


def _solve_lasso(
    design: np.ndarray,
    indicators: np.ndarray,
    n_fixed: int,
    penalty: float,
    start: np.ndarray,
    signs: np.ndarray,
) -> np.ndarray:
    """Fit the fixed columns, and the coefficients that are given a sign, which they must keep.

    The penalty is then linear, and the problem a smooth one with bounds.
    """
    is_free = signs != 0
    is_free[:n_fixed] = True
    columns = is_free.any(axis=1)
    working = design[:, columns]
    is_fitted = is_free[columns]
    precision = _precision(working, n_fixed, 0.0)
    sign = signs[is_free]

    def objective(values: np.ndarray) -> tuple[float, np.ndarray]:
        coef = np.zeros(is_fitted.shape)
        coef[is_fitted] = values
        loss, gradient = _loss(working, indicators, coef, precision)
        return loss + penalty * sign @ values, gradient[is_fitted] + penalty * sign

    bounds = Bounds(np.where(sign > 0, 0, -np.inf), np.where(sign < 0, 0, np.inf))
    coef = np.zeros(start.shape)
    coef[is_free] = minimize(objective, start[is_free], bounds=bounds, **_SOLVER).x
    return coef


def lasso_path(design: np.ndarray, indicators: np.ndarray, n_fixed: int) -> Iterator[np.ndarray]:
    """Add the coefficients whose gradient exceeds the penalty, until none does.

    The penalties start at 0.5, which no standardised column's gradient exceeds.
    """
    coef = np.zeros((design.shape[1], indicators.shape[1]))
    precision = _precision(design, n_fixed, 0.0)
    coef = _solve_lasso(design, indicators, n_fixed, 0.0, coef, np.sign(coef))
    gradient = _loss(design, indicators, coef, precision)[1]
    for penalty in 0.5 * np.logspace(0, -3.5, 22):
        for attempt in range(_MOST_ATTEMPTS):
            signs = np.sign(coef)
            excess = np.where(coef == 0, np.abs(gradient) - 1.02 * penalty, 0)
            signs[:n_fixed] = excess[:n_fixed] = 0
            if not (excess > 0).any() and (attempt or not signs.any()):
                break
            n_new = min(max(_NEWCOMERS, np.count_nonzero(signs)), (excess > 0).sum())
            new = np.argsort(-excess, axis=None)[:n_new]
            signs.flat[new] = -np.sign(gradient.flat[new])
            coef = _solve_lasso(design, indicators, n_fixed, penalty, coef, signs)
            gradient = _loss(design, indicators, coef, precision)[1]
        yield coef


def tuned_coefficients(
    path: CoefficientPath,
    design: np.ndarray,
    indicators: np.ndarray,
    n_fixed: int,
    folds: list[tuple[np.ndarray, np.ndarray]],
) -> np.ndarray:
    """Return the coefficients of the penalty with the least cross-validated log loss."""
    paths = [path(design[train], indicators[train], n_fixed) for train, _ in folds]
    losses: list[float] = []
    for coefs in zip(*paths, strict=True):
        loss = 0.0
        for (_, test), coef in zip(folds, coefs, strict=True):
            loss -= np.vdot(indicators[test], log_softmax(design[test] @ coef, axis=1))
        losses.append(loss)
        if len(losses) > _PATIENCE and min(losses[-_PATIENCE:]) > (1 + _WORSE) * min(losses):
            break
    return next(islice(path(design, indicators, n_fixed), int(np.argmin(losses)), None))
