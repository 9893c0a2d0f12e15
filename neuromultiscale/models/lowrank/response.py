"""What the two models share whose response is a whole tensor or matrix."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from scipy import stats
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from neuromultiscale.errors import InputError, counted
from neuromultiscale.models.base import BayesianModel, seed_sequence
from neuromultiscale.models.columns import as_table
from neuromultiscale.models.covariates import covariate_names
from neuromultiscale.models.lowrank.design import Design, Terms
from neuromultiscale.models.posterior import interval, summarise, tails
from neuromultiscale.models.validation import check_count, check_magnitude

STATISTICS = ("mean", "sd", "lower", "upper", "sign_probability")


class Separate(NamedTuple):
    """A regression at each entry on its own, in the units of the design's matrix."""

    in_use: np.ndarray  # (entries,)
    coef: np.ndarray  # (columns, entries)
    sd: np.ndarray  # (entries,): of the noise, and infinite where an entry is not in use.


def as_responses(Y: Any, n_rows: int, noun: str) -> np.ndarray:
    """Numbers, with a first axis that matches `X`. A large array is not copied."""
    if Y is None:
        raise InputError("This estimator requires y to be passed, but the target y is None.")
    try:
        values = Y.astype(float).filled(np.nan) if np.ma.is_masked(Y) else np.asarray(Y)
    except ValueError as error:
        raise InputError(f"Every {noun} of Y must have the same shape.") from error
    if values.dtype.kind not in "biuf" or values.ndim < 2:
        raise InputError(
            f"Y must hold numbers, with a {noun} on each row of its first axis, but it holds "
            f"{values.dtype} in the shape {values.shape}."
        )
    if len(values) != n_rows:
        last = " Its last axis matches: use np.moveaxis(Y, -1, 0)." * (values.shape[-1] == n_rows)
        raise InputError(
            f"X has {counted(n_rows, 'row')}, but Y has the shape {values.shape}.{last}"
        )
    check_magnitude(values, "Y")
    return values


def record_of(design: Design, separate: Separate, X: pd.DataFrame) -> xr.Dataset:
    """What prediction needs, and the separate estimates, for the entries in use."""
    matrix, in_use = design.matrix, separate.in_use
    inverse = design.to_matrix @ np.linalg.inv(matrix.T @ matrix) @ design.to_matrix.T
    return xr.Dataset(
        {
            "entry": ("entry_in_use", np.flatnonzero(in_use)),
            "separate": (("term", "entry_in_use"), design.to_matrix @ separate.coef[:, in_use]),
            "noise_sd": ("entry_in_use", separate.sd[in_use]),
            "inverse": (("term", "other_term"), inverse),
            "n_spare": design.n_spare,
        },
        {"predictor": design.terms.names, "column": X.columns.to_numpy(str)},
        {"terms": design.terms.to_json()},
    )


class ResponseModel(RegressorMixin, BayesianModel):
    """Each entry has its own intercept and covariate effects, which are not shrunk."""

    covariates: Any
    n_moves: int | None

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if self.n_moves is not None:
            check_count("n_moves", self.n_moves, 10)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output, tags.target_tags.single_output = True, False
        return tags

    def _draws(self, predictor: int) -> Iterator[np.ndarray]:
        """(draws, entries) for one block of the entries in use after another."""
        raise NotImplementedError

    def _summaries(self, predictor: int) -> Iterator[pd.DataFrame]:
        return (pd.DataFrame(summarise(draws)) for draws in self._draws(predictor))

    def _shaped(self, values: np.ndarray, elsewhere: float = 0.0) -> np.ndarray:
        """From (rows, entries in use) to rows shaped like one response."""
        raise NotImplementedError

    def _expected(self, predictor: np.ndarray) -> np.ndarray:
        return predictor

    def _calibration_rng(self) -> np.random.Generator:
        return np.random.default_rng(seed_sequence(self.random_state).generate_state(4))

    def _finish(self, posterior: xr.Dataset, training: xr.Dataset) -> None:
        """Summarise the assembled draws once, since for a whole brain that takes seconds."""
        n_chains, n_draws = posterior.sizes["chain"], posterior.sizes["draw"]
        posterior = posterior.assign_coords(chain=range(n_chains), draw=range(n_draws))
        self.posterior_, self._training = posterior, training
        tables = [pd.concat(self._summaries(n)) for n in range(training.sizes["predictor"])]
        for name in STATISTICS:
            training[name] = ("predictor", "entry_in_use"), np.array([own[name] for own in tables])
        self._adopt(posterior.assign_coords(predictor=training["predictor"]), training)

    def _adopt(self, posterior: xr.Dataset, training: xr.Dataset) -> None:
        super()._adopt(posterior, training)
        self._terms = Terms.from_json(training.attrs["terms"])
        self.predictors_, self.n_features_in_ = self._terms.names, training.sizes["column"]
        self.inflation_ = training["inflation"].item()
        own = slice(len(self.predictors_))
        separate, inverse = training["separate"].values, training["inverse"].values
        shrinkage = np.linalg.solve(inverse[own, own], training["mean"].values - separate[own])
        self._coef = separate + inverse[:, own] @ shrinkage  # The others' best fit, given those.
        self.coef_ = self._shaped(training["mean"].values)
        at_zero = np.append(1, -self._terms.coding.number_means) @ self._coef[own.stop :]
        self.intercept_ = self._shaped(at_zero[None], np.nan)[0]

    def _stored_parameters(self) -> dict[str, Any]:
        names = covariate_names(self.covariates) or None
        return super()._stored_parameters() | {"covariates": names}

    def _encode(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        table = as_table(X, self._training["column"].values, type(self).__name__)
        terms, covariates = self._terms.encode(table), self._terms.coding.encode(table)[0]
        return np.c_[terms, np.ones(len(table)), covariates]

    def predict(self, X: Any) -> np.ndarray:
        """The expected response for each row. It is NaN where an entry was left out."""
        return self._shaped(self._expected(self._encode(X) @ self._coef), np.nan)

    def predict_interval(self, X: Any, prob: float = 0.95) -> tuple[np.ndarray, np.ndarray]:
        """Bounds that hold each entry of a new response with probability `prob`.

        They allow for as much error in the coefficients as a separate fit at each entry has.
        """
        terms, training = self._encode(X), self._training
        leverage = ((terms @ training["inverse"].values) * terms).sum(axis=1)
        spread = np.outer(np.sqrt(1 + leverage), training["noise_sd"].values)
        lower, upper = (
            self._shaped(terms @ self._coef + quantile * spread, np.nan)
            for quantile in stats.t.ppf(tails(prob), training["n_spare"].item())
        )
        return lower, upper

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of the variance that is predicted, over all the entries in use."""
        predicted = self.predict(X)
        observed = as_responses(y, len(predicted), "response")
        known = np.isfinite(predicted[0]) & np.isfinite(observed).all(axis=0)
        pair = observed[:, known], predicted[:, known]
        return r2_score(*pair, sample_weight=sample_weight, multioutput="variance_weighted")

    def coef_interval(self, prob: float = 0.95) -> tuple[np.ndarray, np.ndarray]:
        """Lower and upper credible bounds, shaped like `coef_`. NaN where an entry was left out."""
        check_is_fitted(self)
        lower, upper = self._training["lower"].values, self._training["upper"].values
        if tails(prob) != tails(0.95):
            bounds = [
                np.hstack([interval(draws, prob) for draws in self._draws(predictor)])
                for predictor in range(len(lower))
            ]
            lower, upper = np.swapaxes(bounds, 0, 1)
        return self._shaped(lower, np.nan), self._shaped(upper, np.nan)

    def coef_sd(self) -> np.ndarray:
        """The posterior SD, shaped like `coef_`. NaN where an entry was left out."""
        check_is_fitted(self)
        return self._shaped(self._training["sd"].values, np.nan)

    def sign_probability(self) -> np.ndarray:
        """The probability of each coefficient's likelier sign. NaN where an entry was left out."""
        check_is_fitted(self)
        return self._shaped(self._training["sign_probability"].values, np.nan)
