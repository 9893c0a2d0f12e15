"""Ridge and lasso on the same columns and covariates as our model, tuned inside the fold."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression, Ridge, lasso_path
from sklearn.model_selection import GroupKFold, KFold

from neuromultiscale.evaluation import multinomial
from neuromultiscale.models.core.nesting import Nesting
from neuromultiscale.models.design.centring import Design

_INNER_FOLDS = 5
_WIDE = 2000  # With more columns than this, the solvers first reduce them.
_NEWCOMERS = 100
_PATIENCE = 4  # So many smaller penalties, down to 0.4 of the best, must do worse than it.

PenaltyPath = Callable[[np.ndarray, np.ndarray], np.ndarray]  # To (columns, penalties).
InnerFolds = list[tuple[np.ndarray, np.ndarray]]  # The rows to train on, and those to test.


def _ridge(Z: np.ndarray, y: np.ndarray) -> list[PenaltyPath]:
    penalties = np.logspace(4, -4, 33)  # For each subject.

    def path(Z: np.ndarray, y: np.ndarray) -> np.ndarray:
        ridge = Ridge(penalties * len(y), fit_intercept=False, solver="svd")
        return ridge.fit(Z, np.tile(y[:, None], len(penalties))).coef_.T

    return [path]


def _solve_lasso(Z: np.ndarray, y: np.ndarray, penalties: Any, start: Any = None) -> np.ndarray:
    settings = {"selection": "random", "random_state": 0, "tol": 1e-3}
    return lasso_path(Z, y, alphas=penalties, coef_init=start, **settings)[1]


def _solve_wide_lasso(Z: np.ndarray, y: np.ndarray, penalties: np.ndarray) -> np.ndarray:
    """Solve on a few columns, and add those whose gradient exceeds the penalty until none does."""
    y = y.astype(Z.dtype)
    coefs = np.zeros((Z.shape[1], len(penalties)), Z.dtype)
    coef = np.zeros(Z.shape[1], Z.dtype)
    gradient = np.abs(y @ Z) / len(y)
    for index, penalty in enumerate(penalties):
        working = np.flatnonzero(coef)
        new = np.argpartition(-gradient, _NEWCOMERS)[:_NEWCOMERS]
        while len(new):
            working = np.union1d(working, new)
            columns = Z[:, working]
            coef[working] = _solve_lasso(columns, y, [penalty], coef[working])[:, 0]
            gradient = np.abs((y - columns @ coef[working]) @ Z) / len(y)
            gradient[working] = 0
            new = np.argpartition(-gradient, _NEWCOMERS)[:_NEWCOMERS]
            new = new[gradient[new] > 1.01 * penalty]
        coefs[:, index] = coef
    return coefs


def _lasso(Z: np.ndarray, y: np.ndarray) -> list[PenaltyPath]:
    """Return ever longer paths. The least penalties take most of the time, and seldom win."""
    penalties = max(np.abs(y @ Z).max() / len(y), 1e-300) * np.logspace(0, -3, 31)
    if Z.shape[1] > _WIDE:  # It fits the training subjects exactly long before the last penalty.
        return [partial(_solve_wide_lasso, penalties=penalties[:n]) for n in (11, 21)]
    return [partial(_solve_lasso, penalties=penalties[:n]) for n in (11, 16, 21, 31)]


def _rotated(Z: np.ndarray, new: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Rotate both to the principal axes of `Z`, where ridge predicts the same from few columns."""
    squares, directions = np.linalg.eigh((Z @ Z.T).astype(float))
    kept = squares > 1e-6 * squares[-1]
    sizes = np.sqrt(squares[kept])
    directions = directions[:, kept]
    return directions * sizes, new @ Z.T @ directions / sizes


def _held_out_scores(
    path: PenaltyPath, Z: np.ndarray, y: np.ndarray, folds: InnerFolds
) -> np.ndarray:
    """Return (subjects, penalties)."""
    scores = []
    for train, test in folds:
        centred = Z[train]
        centred -= centred.mean(axis=0)
        scores.append(Z[test] @ path(centred, y[train] - y[train].mean()))
    return np.vstack(scores)[np.argsort(np.concatenate([test for _, test in folds]))]


def _inner_folds(nesting: Nesting) -> InnerFolds:
    """Keep each group together, or if there is only one, each subject."""
    units = nesting.independent_units()
    n_units = len(np.unique(units))
    if n_units < len(units):
        return list(GroupKFold(min(_INNER_FOLDS, n_units)).split(units, groups=units))
    return list(KFold(_INNER_FOLDS, shuffle=True, random_state=0).split(units))


def _tune(
    paths: list[PenaltyPath], Z: np.ndarray, y: np.ndarray, folds: InnerFolds
) -> tuple[np.ndarray, np.ndarray]:
    """Return the coefficients with the least cross-validated error, and their held-out scores.

    The next path is tried only if the best penalty is among the last few of this one.
    """
    for path in paths:
        scores = _held_out_scores(path, Z, y, folds)
        best = ((scores - y[:, None]) ** 2).sum(axis=0).argmin()
        if best < scores.shape[1] - _PATIENCE:
            break
    return path(Z, y)[:, best], scores[:, best]


def _probabilities(
    y: np.ndarray, basis: np.ndarray, held_out: np.ndarray, new_basis: np.ndarray, new: np.ndarray
) -> np.ndarray:
    """Predict by a logistic fit to the covariates and the held-out scores, unless those mislead."""
    scale = 1 / held_out.std() if held_out @ (y - y.mean()) > 0 else 0.0
    logistic = LogisticRegression(C=multinomial.FIXED_PRIOR_VARIANCE, max_iter=1000)
    logistic.fit(np.c_[basis, held_out * scale], y)
    return logistic.predict_proba(np.c_[new_basis, new * scale])[:, 1]


def _multinomial_predictions(
    fixed: np.ndarray, Z: np.ndarray, new: np.ndarray, indicators: np.ndarray, folds: InnerFolds
) -> dict[str, np.ndarray]:
    """`fixed` has the intercept and the covariates of the training rows, and then of the new."""
    problems = {
        "ridge": (multinomial.ridge_path, _rotated(Z, new)),
        "lasso": (multinomial.lasso_path, (Z, new)),
    }
    predictions = {}
    for name, (path, columns) in problems.items():
        train, test = np.split(np.c_[fixed, np.vstack(columns)], [len(Z)])
        coef = multinomial.tuned_coefficients(path, train, indicators, fixed.shape[1], folds)
        predictions[name] = softmax(test @ coef, axis=1)
    return predictions


def baseline_predictions(
    design: Design, y: np.ndarray, nesting: Nesting, X_test: Any, n_classes: int
) -> dict[str, np.ndarray]:
    """Predict from standardised columns, with the covariates unpenalised.

    A number, which has no classes, and two classes are fitted by least squares. More classes are
    fitted by multinomial logistic regression, whether they are ordered or not.
    """
    Z, adjustment, _, centre = design
    new_basis = adjustment.coding.encode(X_test)[0] @ adjustment.to_terms
    new = centre(X_test) - new_basis.astype(Z.dtype) @ adjustment.slopes(Z)
    least_sd = 1e-5 * Z.std(axis=0) + ~Z.any(axis=0)
    Z = adjustment.residuals(Z)
    sd = np.maximum(Z.std(axis=0), least_sd)
    Z /= sd
    new /= sd
    folds = _inner_folds(nesting)
    if n_classes > 2:
        fixed = np.vstack([adjustment.fixed, np.c_[np.ones(len(new)), new_basis]])
        return _multinomial_predictions(fixed, Z, new, np.eye(n_classes)[y.astype(int)], folds)

    residual = adjustment.residuals(y - y.mean())
    rotated = _rotated(Z, new) if Z.shape[1] > max(_WIDE, len(Z)) else (Z, new)
    predictions = {}
    for name, penalty, (train, test) in [("ridge", _ridge, rotated), ("lasso", _lasso, (Z, new))]:
        coef, held_out = _tune(penalty(train, residual), train, residual, folds)
        score = test @ coef
        if n_classes:
            predictions[name] = _probabilities(y, adjustment.basis, held_out, new_basis, score)
        else:
            predictions[name] = y.mean() + new_basis @ adjustment.slopes(y - y.mean()) + score
    return predictions
