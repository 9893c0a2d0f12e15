"""Regression whose coefficients vary over space and time, divided and conquered."""

import copy
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr
from sklearn.base import RegressorMixin
from sklearn.utils.validation import check_is_fitted

from neuromultiscale.errors import InputError, choose, listing
from neuromultiscale.models.core import validation
from neuromultiscale.models.core.estimator import Estimator
from neuromultiscale.models.design.columns import as_table
from neuromultiscale.models.inference.summaries import Bounds, interval, pooled, summarise
from neuromultiscale.models.varying import results, work
from neuromultiscale.models.varying.combiners import COMBINERS
from neuromultiscale.models.varying.parameters import given_parameters
from neuromultiscale.models.varying.subsets import check_memory, divide
from neuromultiscale.models.varying.table import (
    INTERCEPT,
    ColumnRoles,
    TableCoding,
    find_columns,
    screen_rows,
)
from neuromultiscale.samplers.core.runner import stack
from neuromultiscale.samplers.varying.covariance import SMOOTHNESSES, Structure
from neuromultiscale.samplers.varying.kriging import Regressions
from neuromultiscale.thresholds import INTERVAL_PROBABILITY


@dataclass(kw_only=True, repr=False, eq=False)
class VaryingCoefficientRegressor(RegressorMixin, Estimator[results.VaryingState]):
    """Find how effects change over space and time, under a multivariate Gaussian process.

    The rows are divided into subsets, whose posteriors are sampled apart and then combined
    (Guhaniyogi et al. 2022). One subset is the full model.

    `X` is a DataFrame with a row for each observation. Every column that is not a coordinate or
    the `groups` has a fixed effect. A column of text is compared with its first label.

    Parameters
    ----------
    space : list of str, optional
        The coordinates, in one unit. There may be any number.
    time : str, optional
        One more coordinate, with a range of its own. Either this or `space` is needed.
    varying : list of str, optional
        The columns whose coefficients vary.
    varying_intercept : bool
    groups : str, optional
        A column such as the subject. A group's rows share a smooth departure, a constant and
        slopes, and stay in one subset. With both `space` and `time`, each varying coefficient then
        also has a trend over time that all places share, unless `covariance` is given.
    smoothness : {0.5, 1.5, 2.5}
        Of the Matern correlation. 0.5 is the exponential.
    covariance : dict, optional
        Known parameters, which are then not learned: `cross`, the covariance matrix of the
        coefficients in the order of `varying_`; `space_range` and `time_range`; `noise_sd`; and
        with groups, their `group_sds`, as `covariance_summary` lists them.
    n_subsets : int, optional
        By default one for up to 1,000 rows, and beyond that one for every 600, or fewer if
        groups or rare labels need that.
    combine : {"amc", "pie", "wasp", "consensus"}
    n_chains : int
        For each subset.
    n_draws : int, optional
        For each chain. By default the chains run until they agree, and 250 draws of each are kept.
    random_state : int, optional
        Fixes the subsets and the result, wherever they run.
    n_jobs : int
        Subsets that run at once, in processes. -1 uses every core.
    progress, predict_only : bool
        As in `MultiscaleRegressor`.

    Attributes
    ----------
    coef_ : array
        The posterior means of the fixed effects, which `terms_` names.
    intercept_ : float
    terms_, varying_ : list of str
        `varying_` ends with "intercept", if that varies.
    n_subsets_ : int
    converged_ : bool
    diagnostics_ : dict
        The `worst_r_hat` and `least_ess` of the covariance's parameters, in all but the worst
        twentieth of the subsets.
    posterior_ : xarray.Dataset
        Combined draws of the `coef` of each term, and of the `covariance` parameters.

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> import neuromultiscale as nms
    >>> rng = np.random.default_rng(0)
    >>> X = pd.DataFrame({"age": rng.uniform(20, 80, 150), "dose": rng.standard_normal(150)})
    >>> y = X["dose"] * (X["age"] - 50) / 10 + 0.3 * rng.standard_normal(150)
    >>> model = nms.VaryingCoefficientRegressor(time="age", varying=["dose"], random_state=0)
    >>> ages = pd.DataFrame({"age": [30, 70]})
    >>> model.fit(X, y).predict_coef(ages, "dose")["mean"].round().tolist()
    [-2.0, 2.0]
    """

    space: Any = None
    time: Any = None
    varying: Any = None
    varying_intercept: bool = True
    groups: Any = None
    smoothness: float = 1.5
    covariance: Any = None
    n_subsets: int | None = None
    combine: str = "amc"

    state_type = results.VaryingState
    _name_lists = ("space", "varying")

    def fit(self, X: Any, y: Any) -> Self:
        """Sample the posterior. Everything is checked before any subset is fitted.

        Parameters
        ----------
        X : DataFrame of shape (n_rows, n_columns)
        y : array-like of shape (n_rows,)

        Returns
        -------
        self
        """
        self._check_parameters()
        X, y, _ = self._usable_subjects(X, y)
        table = as_table(X)
        values = validation.check_numbers(validation.check_target(y, len(table)))
        named = self.space, self.time, self.varying, self.groups
        roles = ColumnRoles(*(find_columns(table, names) for names in named))
        table, values = screen_rows(table, values, roles)
        coding = TableCoding.learn(table, values, roles, self.varying_intercept)
        rows = coding.training_rows(table, values, roles.groups)
        grouped = [] if self.groups is None else coding.group_terms(rows)
        sizes = len(coding.varying), len(coding.domains)
        # Without trends, a change over time that all places share would be put down to the groups.
        has_trends = bool(grouped and roles.space and roles.time) and self.covariance is None
        structure = Structure(*sizes, grouped, float(self.smoothness), has_trends)
        known = None
        if self.covariance is not None:
            known = given_parameters(self.covariance, coding, structure)

        settings = self._sampler_settings()
        seed = settings.seed()
        rng = np.random.default_rng(seed)
        subset_of = divide(rows, structure, coding.terms, self.n_subsets, rng)
        check_memory(np.bincount(subset_of), structure, self.n_jobs)
        subsets = results.as_subsets(rows, subset_of, structure)
        inner = settings._replace(n_jobs=1, progress=False) if len(subsets) > 1 else settings
        seeded = zip(subsets, seed.spawn(len(subsets)), strict=True)
        tasks = ((subset, inner._replace(random_state=child), known) for subset, child in seeded)
        finished = work.each_subset(work.fit_subset, tasks, "Subsets", settings)
        fits = [sample for sample, _ in finished]
        diagnostics = results.typical_worst(fits)
        diagnostics.warn(max(fit.chain_length for fit in fits), "parameters")

        draws = stack([fit.draws for fit in fits])
        described = diagnostics, coding, structure, table.columns.to_numpy(str)
        training = np.hstack(rows.coords), rows.fixed, rows.values, rows.groups, subset_of
        state = results.VaryingState(*described, *training, draws["parameters"], draws["effects"])
        self.restore(results.combined_posterior(state, self.combine), state)
        self._regressions: list[Regressions | None] = [regressions for _, regressions in finished]
        return self

    def _check_parameters(self) -> None:
        super()._check_parameters()
        validation.check_choice("combine", self.combine, COMBINERS)
        if self.smoothness not in SMOOTHNESSES:
            allowed = listing(SMOOTHNESSES)
            raise InputError(f"smoothness must be one of {allowed}, but it is {self.smoothness!r}.")

    def restore(self, posterior: xr.Dataset, state: results.VaryingState) -> Self:
        self.n_subsets_ = len(state.effects)
        # They are not stored. A loaded model works them out when it predicts.
        self._regressions = [None] * self.n_subsets_
        self.n_features_in_ = state.columns.size
        self.terms_ = state.coding.terms[:-1]
        self.varying_ = state.coding.varying_terms
        means = pooled(posterior["coef"]).mean(axis=0)
        self.coef_ = means[:-1]
        self.intercept_ = float(means[-1])
        return super().restore(posterior, state)

    def recombined(self, combine: str) -> Self:
        """Combine the same subsets' draws in another way.

        Parameters
        ----------
        combine : {"amc", "pie", "wasp", "consensus"}

        Returns
        -------
        VaryingCoefficientRegressor
            A fitted copy.
        """
        check_is_fitted(self)
        model = copy.copy(self).set_params(combine=combine)
        model._check_parameters()
        return model.restore(results.combined_posterior(self._state, combine), self._state)

    def _table(self, X: Any) -> pd.DataFrame:
        check_is_fitted(self)
        return as_table(X, self._state.columns, type(self).__name__)

    def _predictive(self, is_centred: bool = True) -> results.Predictive:
        method = self.posterior_.attrs["combine"]
        centre = self._state.coding.centre if is_centred else 0.0
        return results.Predictive(self._state, method, self._sampler_settings(), centre)

    def predict(self, X: Any) -> np.ndarray:
        """Predict the outcome. With `groups`, each row is of a new group.

        Parameters
        ----------
        X : DataFrame of shape (n_rows, n_columns)

        Returns
        -------
        ndarray of shape (n_rows,)
            The posterior mean.
        """
        table = self._table(X)
        return self._predictive().mean(self._state.coding.rows(table), self._regressions)

    def predict_interval(self, X: Any, prob: float = INTERVAL_PROBABILITY) -> Bounds:
        """Find bounds that hold each new outcome, noise included.

        Parameters
        ----------
        X : DataFrame of shape (n_rows, n_columns)
        prob : float
            The probability that the outcome lies between the bounds.

        Returns
        -------
        lower, upper : ndarrays of shape (n_rows,)
        """
        table = self._table(X)
        return self._predictive().interval(self._state.coding.rows(table), prob)

    def predict_coef(
        self, X: Any, term: str | None = None, prob: float = INTERVAL_PROBABILITY
    ) -> pd.DataFrame:
        """Find a varying coefficient, with its fixed part, at some places and times.

        Parameters
        ----------
        X : DataFrame of shape (n_rows, n_columns)
            It needs only the coordinates.
        term : str, optional
            One of `varying_`, or the column that it comes from. By default, all of them.
        prob : float
            The posterior probability between the bounds.

        Returns
        -------
        DataFrame with the rows of `X`
            The posterior `mean`, `sd`, `lower`, `upper` and `sign_probability`. Without a `term`,
            the index has the term as a first level.
        """
        table = self._table(X)
        if term is None:
            surfaces = {name: self.predict_coef(X, name, prob) for name in self.varying_}
            return pd.concat(surfaces, names=["term"])
        coding = self._state.coding
        aliases = {p.column: p.terms[0] for p in coding.predictors if len(p.terms) == 1}
        name = choose(aliases.get(str(term), str(term)), self.varying_, "varying term")
        index = coding.terms.index(name)
        predictive = self._predictive(is_centred=name == INTERCEPT)
        return predictive.summary(coding.surface(table, index), prob).set_axis(table.index)

    def coef_interval(self, prob: float = INTERVAL_PROBABILITY) -> Bounds:
        """Find credible bounds on `coef_`.

        Parameters
        ----------
        prob : float
            The posterior probability between the bounds.

        Returns
        -------
        lower, upper : ndarrays shaped like `coef_`
        """
        check_is_fitted(self)
        return interval(pooled(self.posterior_["coef"])[:, :-1], prob)

    def summary(self) -> pd.DataFrame:
        """Summarise the fixed effects.

        Returns
        -------
        DataFrame with a row for each `term`
            The posterior `mean`, `sd`, `lower`, `upper` and `sign_probability`, and whether it is
            `selected`. The fixed effect of a term that `varies` is the mean of its process.
        """
        check_is_fitted(self)
        terms = self._state.coding.terms
        table = pd.DataFrame({"term": terms, **summarise(pooled(self.posterior_["coef"]))})
        return table.drop(columns="inclusion").assign(varies=np.isin(terms, self.varying_))

    def covariance_summary(self) -> pd.DataFrame:
        """Summarise each SD, correlation and range. With subsets, the bounds are too narrow.

        Returns
        -------
        DataFrame with a row for each `parameter`
            The posterior `mean`, `sd`, `lower` and `upper`.
        """
        check_is_fitted(self)
        draws = self.posterior_["covariance"]
        table = pd.DataFrame({"parameter": draws["parameter"].values, **summarise(pooled(draws))})
        return table[["parameter", "mean", "sd", "lower", "upper"]]
