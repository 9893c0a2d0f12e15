"""Fitting, prediction and summaries for varying coefficients."""

import copy
import json
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr
from sklearn.base import RegressorMixin
from sklearn.utils.validation import check_is_fitted

from neuromultiscale.errors import InputError, choose, listing
from neuromultiscale.memory import blocks
from neuromultiscale.models import validation
from neuromultiscale.models.base import BayesianModel, seed_sequence
from neuromultiscale.models.columns import as_table
from neuromultiscale.models.combiners import COMBINERS
from neuromultiscale.models.diagnostics import warn_unless_converged
from neuromultiscale.models.posterior import interval, pooled, summarise, tails
from neuromultiscale.models.varying import parameters, results, work
from neuromultiscale.models.varying.subsets import divide
from neuromultiscale.models.varying.table import group_terms, learn_frame
from neuromultiscale.samplers.varying.covariance import SMOOTHNESSES, Rows, Structure

_ROWS_AT_ONCE = 400_000  # New rows, times subsets.


class VaryingModel(RegressorMixin, BayesianModel):
    groups: Any
    smoothness: float
    covariance: Any
    n_subsets: int | None
    combine: str

    def _check_parameters(self) -> None:
        super()._check_parameters()
        validation.check_choice("combine", self.combine, COMBINERS)
        if self.smoothness not in SMOOTHNESSES:
            raise InputError(
                f"smoothness must be one of {listing(SMOOTHNESSES)}, but it is {self.smoothness!r}."
            )

    def fit(self, X: Any, y: Any) -> Self:
        """Sample the posterior given a DataFrame with a row for each observation, and the outcome.

        Everything is checked before any subset is fitted.
        """
        self._check_parameters()
        validation.check_subjects(X, y)
        table = as_table(X)
        values = validation.check_numbers(validation.check_target(y, len(table)))
        frame, rows = learn_frame(table, values, self)
        grouped = [] if self.groups is None else group_terms(frame, rows)
        structure = Structure(
            len(frame.varying), len(frame.domains), grouped, float(self.smoothness)
        )
        known = None
        if self.covariance is not None:
            known = parameters.given_parameters(self.covariance, frame, structure)
        rng = np.random.default_rng(seed := seed_sequence(self.random_state))
        subset_of = divide(rows, structure, frame.terms, self.n_subsets, self.n_jobs, rng)
        subsets, request = results.as_subsets(rows, subset_of, structure), self._request()
        if (count := len(subsets)) > 1:
            request = request._replace(n_jobs=1, progress=False)
        tasks = (
            (subset, request._replace(seed=own), known)
            for subset, own in zip(subsets, seed.spawn(count), strict=True)
        )
        fits = work.each_subset(work.fit_subset, tasks, count, "Subsets", self)
        warn_unless_converged(
            results.typical_worst(fits), max(fit.n_draws for fit in fits), "parameters"
        )
        training = results.record(rows, subset_of, fits).assign_coords(
            column=table.columns.to_numpy(str)
        )
        training.attrs = {"frame": json.dumps(frame), "structure": json.dumps(structure)}
        self._adopt(results.combine(training, self.combine), training)
        return self

    def _adopt(self, posterior: xr.Dataset, training: xr.Dataset) -> None:
        super()._adopt(posterior, training)
        self._frame, structure = results.description(training)
        fixed, terms = training["fixed"].values, self._frame.terms
        places = tuple(training[f"place_{n}"].values for n in range(structure.n_domains))
        known = (training[name].values for name in ("value", "group"))
        rows = Rows(places, fixed, fixed[:, self._frame.varying], *known)
        self._subsets = results.as_subsets(rows, training["subset_of"].values, structure)
        self.n_subsets_, self.n_features_in_ = len(self._subsets), training.sizes["column"]
        self.terms_, self.varying_ = terms[:-1], [terms[term] for term in self._frame.varying]
        means = pooled(posterior["coef"]).mean(axis=0)
        self.coef_, self.intercept_ = means[:-1], float(means[-1])

    def recombined(self, combine: str) -> Self:
        """A fitted copy that combines the same subsets' draws in another way."""
        check_is_fitted(self)
        model = copy.copy(self).set_params(combine=combine)
        model._check_parameters()
        model._adopt(results.combine(self._training, combine), self._training)
        return model

    def _table(self, X: Any) -> pd.DataFrame:
        check_is_fitted(self)
        return as_table(X, self._training["column"].values, type(self).__name__)

    def _predictive(self, new: Rows, noisy: bool, centre: float, prob: float) -> pd.DataFrame:
        """Each new row's posterior is combined on its own, in the user's units."""
        (low, high), count, tables = tails(prob), self.n_subsets_, []
        if prob > 0.9999:
            raise InputError(f"prob must be at most 0.9999, but it is {prob!r}.")
        n_draws = max(1000, round(5 / low))
        covariances = list(map(work.picked, self._training["parameters"].values))
        covariances = [np.resize(own, max(own.shape for own in covariances)) for own in covariances]
        powers, size = (
            np.array([own.power for own in self._subsets]),
            _ROWS_AT_ONCE // count + 1,
        )
        for start in range(0, len(new.fixed), size):
            some = new.take(slice(start, start + size))
            tasks = ((*own, some, noisy) for own in zip(self._subsets, covariances, strict=True))
            moments = np.array(
                work.each_subset(work.predict_subset, tasks, count, "Predicting", self)
            )
            for block in blocks(len(some.fixed), n_draws * count // 4):
                draws = work.mixture_draws(moments[..., block], n_draws)[..., None]
                draws = work.combined(draws, self.posterior_.attrs["combine"], powers)[..., 0]
                draws = centre + self._frame.scale * draws
                lower, upper = np.quantile(draws, [low, high], axis=0, method="hazen")
                positive = (draws > 0).mean(axis=0)
                columns = draws.mean(axis=0), draws.std(axis=0), lower, upper
                tables.append(np.c_[*columns, np.maximum(positive, 1 - positive)])
        return pd.DataFrame(
            np.vstack(tables), None, ["mean", "sd", "lower", "upper", "sign_probability"]
        )

    def _outcomes(self, X: Any, prob: float) -> pd.DataFrame:
        table = self._table(X)
        return self._predictive(self._frame.rows(table), True, self._frame.centre, prob)

    def predict(self, X: Any) -> np.ndarray:
        """The posterior mean of the outcome. With `groups`, each row is of a new group."""
        return self._outcomes(X, 0.95)["mean"].to_numpy()

    def predict_interval(self, X: Any, prob: float = 0.95) -> tuple[np.ndarray, np.ndarray]:
        """Lower and upper bounds that hold each new outcome with probability `prob`."""
        outcomes = self._outcomes(X, prob)
        return outcomes["lower"].to_numpy(), outcomes["upper"].to_numpy()

    def predict_coef(self, X: Any, term: str | None = None, prob: float = 0.95) -> pd.DataFrame:
        """A varying coefficient, with its fixed part, at the places and times in `X`.

        The rows are those of `X`, which needs only the coordinates. The columns are the posterior
        `mean`, `sd`, `lower`, `upper` and `sign_probability`. `term` is one of `varying_`, or the
        column that it comes from. Without it, the index has the term as a first level.
        """
        table, frame = self._table(X), self._frame
        if term is None:
            surfaces = {name: self.predict_coef(X, name, prob) for name in self.varying_}
            return pd.concat(surfaces, names=["term"])
        aliases = {own.column: own.terms[0] for own in frame.predictors if len(own.terms) == 1}
        place = frame.terms.index(
            choose(aliases.get(str(term), str(term)), self.varying_, "varying term")
        )
        centre = frame.centre * (place == len(self.terms_))
        return self._predictive(frame.surface(table, place), False, centre, prob).set_axis(
            table.index
        )

    def coef_interval(self, prob: float = 0.95) -> tuple[np.ndarray, np.ndarray]:
        """Lower and upper credible bounds on `coef_`."""
        check_is_fitted(self)
        return interval(pooled(self.posterior_["coef"])[:, :-1], prob)

    def summary(self) -> pd.DataFrame:
        """A row for each fixed effect. That of a term that `varies` is the mean of its process."""
        check_is_fitted(self)
        terms = self._frame.terms
        table = pd.DataFrame({"term": terms, **summarise(pooled(self.posterior_["coef"]))})
        return table.drop(columns="inclusion").assign(varies=np.isin(terms, self.varying_))

    def covariance_summary(self) -> pd.DataFrame:
        """A row for each SD, correlation and range. With subsets, the bounds are too narrow."""
        check_is_fitted(self)
        draws = self.posterior_["covariance"]
        table = pd.DataFrame({"parameter": draws["parameter"].values, **summarise(pooled(draws))})
        return table[["parameter", "mean", "sd", "lower", "upper"]]
