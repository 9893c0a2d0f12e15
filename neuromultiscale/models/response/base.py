"""What the two models share whose response is a whole tensor or matrix."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Protocol, Self, TypeVar

import numpy as np
import pandas as pd
import xarray as xr
from scipy import stats
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from neuromultiscale.models.core.estimator import Estimator
from neuromultiscale.models.core.states import FittedState
from neuromultiscale.models.core.validation import check_optional_count
from neuromultiscale.models.design.columns import as_table
from neuromultiscale.models.design.predictors import term_names
from neuromultiscale.models.inference import runs
from neuromultiscale.models.inference.summaries import STATISTICS, Bounds, interval, tails
from neuromultiscale.models.response.design import LeastSquares, as_responses
from neuromultiscale.samplers.core.runner import Draws, Sampler
from neuromultiscale.samplers.lowrank.response import DRAWS_A_RUN
from neuromultiscale.thresholds import INTERVAL_PROBABILITY

SamplerWith = Callable[[int], Sampler]  # It makes a sampler whose runs have so many moves.
MapMonitor = Callable[[Draws, int], np.ndarray]  # It picks what to diagnose of one predictor.


class Effects(Protocol):
    """It assembles the posterior's factors into a predictor's effect on each entry in use."""

    def draws(self, posterior: xr.Dataset, predictor: int) -> Iterator[np.ndarray]:
        """Yield (draws, entries) for one block of entries after another."""

    def summaries(self, posterior: xr.Dataset, predictor: int) -> Iterator[pd.DataFrame]:
        """Yield the `STATISTICS` of the same blocks."""

    def shaped(self, values: np.ndarray, elsewhere: float = np.nan) -> np.ndarray:
        """Reshape (rows, entries in use) to rows that are shaped like one response."""


@dataclass(frozen=True)
class EffectSummary:
    """The arrays are (predictors, entries in use). They take seconds to compute, so are kept."""

    mean: np.ndarray
    sd: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    sign_probability: np.ndarray

    @classmethod
    def of(cls, effects: Effects, posterior: xr.Dataset) -> "EffectSummary":
        predictors = range(posterior.sizes["predictor"])
        tables = [pd.concat(effects.summaries(posterior, index)) for index in predictors]
        return cls(*(np.array([table[name] for table in tables]) for name in STATISTICS))


@dataclass(frozen=True)
class ResponseState(FittedState):
    least_squares: LeastSquares
    effects: Effects
    statistics: EffectSummary
    inflation: float


ResponseStateT = TypeVar("ResponseStateT", bound=ResponseState)


def _drift(monitored: np.ndarray) -> float:
    """Compare the first and last draws of the runs, in a (chain, draw, parameter) array."""
    whole = monitored[:, : monitored.shape[1] // DRAWS_A_RUN * DRAWS_A_RUN].astype(float)
    by_run = whole.reshape(-1, DRAWS_A_RUN, monitored.shape[-1])
    return float(np.nan_to_num(runs.drift(by_run[:, -1], by_run[:, 0], pooled=True), nan=1.0))


@dataclass(kw_only=True, repr=False, eq=False)
class ResponseEstimator(RegressorMixin, Estimator[ResponseStateT]):
    """Each entry has its own intercept and covariate effects, which are not shrunk."""

    covariates: Any = None
    n_moves: int | None = None

    _name_lists = ("covariates",)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        tags.target_tags.single_output = False
        return tags

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_optional_count("n_moves", self.n_moves, 10)

    def _calibration_rng(self) -> np.random.Generator:
        return np.random.default_rng(self._sampler_settings().seed().generate_state(4))

    def _pool_runs(
        self, sampler_with: SamplerWith, default_moves: int, names: list[str], monitor: MapMonitor
    ) -> runs.RunSample:
        """Pool independent runs, for a posterior with peaks that a chain does not move between.

        `sampler_with` takes the moves of a run, and `monitor` the index of a predictor.
        """
        settings = self._sampler_settings()
        n_draws = self.n_draws or DRAWS_A_RUN * runs.runs_per_chain(settings)
        n_runs = self.n_chains * (n_draws // DRAWS_A_RUN)

        def run(n_moves: np.ndarray) -> runs.RunSample:
            moves = int(n_moves.max())  # One run samples every predictor's map.
            draws = settings.draw(settings.start(sampler_with(moves)), n_draws, "Sampling runs")
            r_hat = np.array([_drift(monitor(draws, index)) for index in range(len(names))])
            return draws, runs.RunDiagnostics(r_hat, 0 * r_hat, np.full(len(r_hat), moves), n_runs)

        first_moves = np.array([self.n_moves or default_moves])
        draws, diagnostics = runs.lengthen_runs(run, first_moves, 0 if self.n_moves else 1)
        diagnostics.warn(settings, [f"The map of {name}" for name in names], DRAWS_A_RUN)
        return draws, diagnostics

    def restore(self, posterior: xr.Dataset, state: ResponseStateT) -> Self:
        self.predictors_ = term_names(state.least_squares.predictors)
        self.n_features_in_ = state.least_squares.columns.size
        self.inflation_ = state.inflation
        self.coef_ = state.effects.shaped(state.statistics.mean, 0.0)
        self._coef = state.least_squares.given(state.statistics.mean)
        at_zero = np.append(1, -state.least_squares.coding.number_means)
        self.intercept_ = state.effects.shaped((at_zero @ self._coef[len(self.coef_) :])[None])[0]
        return super().restore(posterior, state)

    def _encode(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        least_squares = self._state.least_squares
        return least_squares.encode(as_table(X, least_squares.columns, type(self).__name__))

    def _expected(self, predictor: np.ndarray) -> np.ndarray:
        return predictor

    def predict(self, X: Any) -> np.ndarray:
        """Predict the response to each row.

        Parameters
        ----------
        X : DataFrame or array of shape (n_rows, n_terms)

        Returns
        -------
        ndarray of shape (n_rows, ...)
            The expected responses, with NaN where an entry was left out.
        """
        expected = self._expected(self._encode(X) @ self._coef)
        return self._state.effects.shaped(expected)

    def predict_interval(self, X: Any, prob: float = INTERVAL_PROBABILITY) -> Bounds:
        """Find bounds that hold each entry of a new response. Binary edges have none.

        They allow for as much error in the coefficients as a separate fit at each entry has.

        Parameters
        ----------
        X : DataFrame or array of shape (n_rows, n_terms)
        prob : float
            The probability that an entry lies between the bounds.

        Returns
        -------
        lower, upper : ndarrays of shape (n_rows, ...)
        """
        terms = self._encode(X)
        least_squares = self._state.least_squares
        leverage = ((terms @ least_squares.inverse) * terms).sum(axis=1)
        spread = np.outer(np.sqrt(1 + leverage), least_squares.noise_sd)
        quantiles = stats.t.ppf(tails(prob), least_squares.n_spare)
        lower, upper = (terms @ self._coef + quantile * spread for quantile in quantiles)
        return self._state.effects.shaped(lower), self._state.effects.shaped(upper)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Measure the share of the variance that is predicted, over all the entries in use.

        Parameters
        ----------
        X : DataFrame or array of shape (n_rows, n_terms)
        y : array of shape (n_rows, ...)
        sample_weight : array of shape (n_rows,), optional

        Returns
        -------
        float
        """
        predicted = self.predict(X)
        observed = as_responses(y, len(predicted), "response")
        known = np.isfinite(predicted[0]) & np.isfinite(observed).all(axis=0)
        pair = observed[:, known], predicted[:, known]
        return r2_score(*pair, sample_weight=sample_weight, multioutput="variance_weighted")

    def coef_interval(self, prob: float = INTERVAL_PROBABILITY) -> Bounds:
        """Find credible bounds on `coef_`.

        Parameters
        ----------
        prob : float
            The posterior probability between the bounds.

        Returns
        -------
        lower, upper : ndarrays shaped like `coef_`
            They are NaN where an entry was left out.
        """
        check_is_fitted(self)
        effects = self._state.effects
        lower = self._state.statistics.lower
        upper = self._state.statistics.upper
        if prob != INTERVAL_PROBABILITY:
            predictors = (effects.draws(self.posterior_, index) for index in range(len(lower)))
            bounds = [np.hstack([interval(draws, prob) for draws in each]) for each in predictors]
            lower, upper = np.swapaxes(bounds, 0, 1)
        return effects.shaped(lower), effects.shaped(upper)

    def coef_sd(self) -> np.ndarray:
        """Find each coefficient's posterior SD.

        Returns
        -------
        ndarray shaped like `coef_`
            It is NaN where an entry was left out.
        """
        check_is_fitted(self)
        return self._state.effects.shaped(self._state.statistics.sd)

    def sign_probability(self) -> np.ndarray:
        """Find the probability of each coefficient's likelier sign.

        Returns
        -------
        ndarray shaped like `coef_`
            It is NaN where an entry was left out.
        """
        check_is_fitted(self)
        return self._state.effects.shaped(self._state.statistics.sign_probability)
