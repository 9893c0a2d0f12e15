"""Ridge and lasso on the same parcels and covariates as our model, tuned inside the fold."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression, Ridge, lasso_path
from sklearn.model_selection import GroupKFold, KFold

from neuromultiscale.models.predictors import centre_like, prepare_predictors

_INNER_FOLDS = 5

Path = Callable[[np.ndarray, np.ndarray], np.ndarray]  # Centred data to (columns, penalties).


def _ridge(Z: np.ndarray, y: np.ndarray) -> Path:
    penalties = np.logspace(4, -4, 33)  # For each subject.

    def path(Z: np.ndarray, y: np.ndarray) -> np.ndarray:
        ridge = Ridge(penalties * len(y), fit_intercept=False, solver="svd")
        return ridge.fit(Z, np.tile(y[:, None], len(penalties))).coef_.T

    return path


def _lasso(Z: np.ndarray, y: np.ndarray) -> Path:
    penalties = max(np.abs(y @ Z).max() / len(y), 1e-300) * np.logspace(0, -3, 31)

    def path(Z: np.ndarray, y: np.ndarray) -> np.ndarray:
        settings = {"selection": "random", "random_state": 0, "tol": 1e-3}
        return lasso_path(Z, y, alphas=penalties, **settings)[1]

    return path


PENALTIES = {"ridge": _ridge, "lasso": _lasso}


def _tune(
    path: Path, Z: np.ndarray, y: np.ndarray, groups: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The coefficients with the least inner cross-validated error, and their held-out scores."""
    n_groups = len(np.unique(groups))
    if 1 < n_groups < len(y):
        folds = GroupKFold(min(_INNER_FOLDS, n_groups)).split(Z, y, groups)
    else:
        folds = KFold(_INNER_FOLDS, shuffle=True, random_state=0).split(Z)
    coefs = path(Z, y)
    scores = np.zeros((len(y), coefs.shape[1]))
    for train, test in folds:
        scores[test] = Z[test] @ path(Z[train] - Z[train].mean(axis=0), y[train] - y[train].mean())
    best = ((scores - y[:, None]) ** 2).sum(axis=0).argmin()
    return coefs[:, best], scores[:, best]


def _probabilities(
    y: np.ndarray, basis: np.ndarray, held_out: np.ndarray, new_basis: np.ndarray, new: np.ndarray
) -> np.ndarray:
    """A logistic fit to the covariates and the held-out scores, unless those mislead."""
    scale = 1 / held_out.std() if held_out @ (y - y.mean()) > 0 else 0.0
    logistic = LogisticRegression(C=25, max_iter=1000).fit(np.c_[basis, held_out * scale], y)
    return logistic.predict_proba(np.c_[new_basis, new * scale])[:, 1]


def baseline_predictions(
    model: Any, X: Any, y: np.ndarray, groups: np.ndarray, X_test: Any, is_binary: bool
) -> dict[str, np.ndarray]:
    """Least squares on standardised parcels, with the covariates unpenalised."""
    _, adjusted, adjustment, _, record = predictors = prepare_predictors(
        X, model.hierarchy, model.covariates
    )
    used = record["parcel_used"].values
    new_basis = adjustment.coding.encode(X_test)[0] @ adjustment.to_terms
    new = centre_like(X_test, record, "the baseline")
    new = new - new_basis @ adjustment.slopes(predictors.centred[:, used])
    sd = np.maximum(adjusted.std(axis=0), 1e-5 * record["parcel_sd"].values)[used]
    Z, residual = adjusted[:, used] / sd, adjustment.residuals(y - y.mean())

    predictions = {}
    for name, penalty in PENALTIES.items():
        coef, held_out = _tune(penalty(Z, residual), Z, residual, groups)
        score = new / sd @ coef
        if is_binary:
            predictions[name] = _probabilities(y, adjustment.basis, held_out, new_basis, score)
        else:
            predictions[name] = y.mean() + new_basis @ adjustment.slopes(y - y.mean()) + score
    return predictions
