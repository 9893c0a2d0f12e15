"""MONOMER: an additive model of covariates, with each effect split into resolutions."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from neuromultiscale.errors import InputError, choose
from neuromultiscale.hierarchy import TOTAL
from neuromultiscale.models.additive.changes import main_changes, report_rivals
from neuromultiscale.models.additive.curves import by_resolution, monomer_posterior, summed_curves
from neuromultiscale.models.additive.tables import (
    bin_covariates,
    linear_design,
    locate_subjects,
    new_table,
)
from neuromultiscale.models.core import validation
from neuromultiscale.models.core.estimator import Estimator
from neuromultiscale.models.core.scalar import Classifier, Regressor
from neuromultiscale.models.core.states import ScalarState
from neuromultiscale.models.design import additive
from neuromultiscale.models.design.bins import Bins, split_curves
from neuromultiscale.models.design.centring import Design
from neuromultiscale.models.inference.summaries import interval, level_index, pooled
from neuromultiscale.thresholds import INTERVAL_PROBABILITY

_MOST_JUMPS = 100


@dataclass(frozen=True)
class MonomerState(ScalarState):
    bins: list[Bins]
    names_from: str  # `columns` or `none`.
    n_jumps: np.ndarray


def _band(bins: Bins, draws: np.ndarray, prob: float) -> pd.DataFrame:
    lower, upper = interval(draws, prob)
    is_ordered = np.arange(bins.n_bins) < bins.n_ordered
    columns = {"value": pd.Series(bins.labels), "ordered": is_ordered, "n_subjects": bins.counts}
    return pd.DataFrame(columns | {"mean": draws.mean(axis=0), "lower": lower, "upper": upper})


@dataclass(kw_only=True, repr=False, eq=False)
class MonomerEstimator(Estimator[MonomerState]):
    """A sum of one curve for each column."""

    n_jumps: Any = (2, 8)
    edges: str = "smooth"
    n_moves: int | None = None

    model_name = "monomer"
    state_type = MonomerState
    outliers = False  # Two classes have none. The regressor makes this a parameter.

    def fit(self, X: Any, y: Any) -> Self:
        """Sample the posterior.

        Parameters
        ----------
        X : DataFrame or array of shape (n_subjects, n_covariates)
        y : array-like of shape (n_subjects,)

        Returns
        -------
        self
        """
        self._check_parameters()
        X, y, _ = self._usable_subjects(X, y)
        bins, bin_of = bin_covariates(X)
        scaled = self._scale_outcome(y, len(bin_of[0]))

        sampler = additive.monomer_sampler(bins, bin_of, scaled.outcome, self.edges, self.outliers)
        settings = self._sampler_settings()
        draws, diagnostics = additive.sample_curves(sampler, settings, self.n_moves)
        diagnostics.warn(settings, ["The fit"])

        n_jumps = np.ravel(self.n_jumps).astype(int)
        posterior = monomer_posterior(draws, bins, scaled, n_levels=n_jumps.size + 1)
        names_from = "columns" if isinstance(X, pd.DataFrame) else "none"
        state = MonomerState(diagnostics, scaled.classes, bins, names_from, n_jumps)
        self.restore(posterior, state)
        if not self.predict_only:
            report_rivals(self._curves, bin_of)
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _check_parameters(self) -> None:
        super()._check_parameters()
        validation.check_choice("edges", self.edges, additive.SHAPES)
        validation.check_optional_count("n_moves", self.n_moves, additive.LEAST_MOVES)
        counts = np.ravel(self.n_jumps).tolist()
        for count in counts:
            validation.check_count("n_jumps", count, 1)
        if any(coarse >= fine for coarse, fine in pairwise([*counts, _MOST_JUMPS + 1])):
            raise InputError(f"n_jumps must rise, to at most {_MOST_JUMPS}, not {self.n_jumps!r}.")

    def brief(self) -> Self:
        return super().brief().set_params(n_draws=16, n_moves=400)

    def design(self, X: Any, y: Any) -> Design:
        """Prepare training subjects as linear terms, for the baselines.

        Parameters
        ----------
        X : array-like of shape (n_subjects, n_covariates)
        y : array-like of shape (n_subjects,)

        Returns
        -------
        Design
        """
        bins, _ = bin_covariates(X)
        return linear_design(X, bins, lambda X: locate_subjects(X, bins, False, "the model"))

    def restore(self, posterior: xr.Dataset, state: MonomerState) -> Self:
        self._name_features(posterior["covariate"].values, state.names_from == "columns")
        self._bins = {bins.name: bins for bins in state.bins}
        curves = split_curves(pooled(posterior["effect"]), state.bins)
        self._curves = dict(zip(self._bins, curves, strict=True))
        self.levels_ = posterior["module"].values.tolist()
        self.covariate_categories_ = {b.name: None if b.is_number else b.labels for b in state.bins}
        self.intercept_ = float(posterior["intercept"].mean())
        self.inclusion_ = (posterior["n_pieces"] > 0).mean(["chain", "draw"]).to_series()
        return super().restore(posterior, state)

    def _by_level(self, bins: Bins, curves: np.ndarray) -> np.ndarray:
        return by_resolution(curves, bins.shares, bins.n_ordered, self._state.n_jumps.tolist())

    def _level(self, bins: Bins, curves: np.ndarray, level: str | int, cumulative: bool) -> Any:
        """Return the (draws, bins) share of one level, or the sum as far as that."""
        index = level_index(level, [*self.levels_, TOTAL])
        if index == len(self.levels_):
            return curves
        levels = self._by_level(bins, curves)
        return levels[index] if cumulative or not index else levels[index] - levels[index - 1]

    def _predictor_draws(self, X: Any, module: int = -1) -> Iterator[np.ndarray]:
        found = self.bin_positions(X)
        level = TOTAL if self.levels_[module] == self.levels_[-1] else self.levels_[module]
        curves = [self._level(b, self._curves[b.name], level, True) for b in self._state.bins]
        intercept = pooled(self.posterior_["intercept"])
        return (draws + intercept for draws in summed_curves(curves, self._state.bins, found))

    def _check_units(self, X: Any) -> None:
        check_is_fitted(self)
        by_name = self._state.names_from == "columns"
        table = new_table(X, self._state.bins, by_name, type(self).__name__)
        for bins in self._state.bins:
            bins.check_units(table[bins.name])

    def bin_positions(self, X: Any) -> list[np.ndarray]:
        """Find subjects among the rows of each covariate's `effect`.

        Parameters
        ----------
        X : DataFrame or array of shape (n_subjects, n_covariates)

        Returns
        -------
        list of ndarrays of shape (n_subjects,)
            A row number, which is a fraction between two bins, or NaN for an unseen category.
        """
        check_is_fitted(self)
        by_name = self._state.names_from == "columns"
        return locate_subjects(X, self._state.bins, by_name, type(self).__name__)

    def effect(
        self,
        covariate: str,
        level: str | int = TOTAL,
        *,
        cumulative: bool = False,
        prob: float = INTERVAL_PROBABILITY,
    ) -> pd.DataFrame:
        """Tabulate a covariate's curve, relative to the average subject.

        Parameters
        ----------
        covariate : str
        level : str or int
            One of `levels_`, its number, or "total".
        cumulative : bool
            Give the sum of the levels so far, and not this level's own share.
        prob : float
            The posterior probability within the pointwise band.

        Returns
        -------
        DataFrame with a row for each bin or category
            Its `value`, whether it is `ordered`, its `n_subjects`, and the posterior `mean`,
            `lower` and `upper`.
        """
        check_is_fitted(self)
        bins = self._bins[choose(str(covariate), self._bins, "covariate")]
        return _band(bins, self._level(bins, self._curves[bins.name], level, cumulative), prob)

    def summary(self) -> pd.DataFrame:
        """List the major changes of each curve.

        A covariate with no sure change has one row, for its likeliest.

        Returns
        -------
        DataFrame with a row for each change
            The `covariate`, and its values at the `start` and `end`; the posterior `mean`, `sd`,
            `lower`, `upper` and `sign_probability` of the change in the outcome, or in its log
            odds; whether it is `selected`, which means that the sign has probability 0.95 or more;
            and the first `level` that holds half of it.
        """
        check_is_fitted(self)
        by_level = ((b, self._by_level(b, self._curves[b.name])) for b in self._state.bins)
        tables = [main_changes(bins, levels, self.levels_) for bins, levels in by_level]
        return pd.concat(tables, ignore_index=True)

    def stability_summary(self) -> pd.DataFrame:
        """List the effects by which the folds of a cross-validation are compared.

        Returns
        -------
        DataFrame with a row for each covariate
            Its largest change, since changes lie elsewhere in each fold. It is the `region`.
        """
        summary = self.summary()
        largest = summary.assign(size=summary["mean"].abs()).sort_values(["selected", "size"])
        rows = largest.drop_duplicates("covariate", keep="last").sort_index()
        return rows.assign(level="covariate", region=rows["covariate"])


@dataclass(kw_only=True, repr=False, eq=False)
class MonomerRegressor(Regressor[MonomerState], MonomerEstimator):
    """Predict a number from a sum of curves, one for each covariate (Peruzzi 2019, chapter 4).

    A curve is made of steps and slopes whose number, places and widths are learned, and it can be
    flat. Each draw of it is split into levels: its largest jumps, smaller ones, and the rest. With
    one covariate, the noise changes along it too.

    `X` is an array of numbers, or a DataFrame as it comes. Text is categories, except that bands
    such as `22-25` and `36+` keep their order, as an ordered Categorical does. Missing values are
    a category of their own. Beyond the training range a curve is flat.

    Parameters
    ----------
    n_jumps : sequence of int
        How many jumps a curve has, as far as each level but the last. It does not affect the fit.
    edges : {"smooth", "step"}
        Each jump learns its width; or every jump is a step.
    outliers : bool
        Outcomes far from all others may be outliers, so that they are not taken for an effect.
    noise_variance : float, optional
        A known variance of normal errors, in the units of `y`. Learned by default.
    n_chains : int
    n_draws : int, optional
        For each chain. Every draw is an independent run, and by default there are 100 in all.
    n_moves : int, optional
        For each covariate in a run. By default at least 600, and doubled until the fit settles.
    random_state, n_jobs, progress, predict_only
        As in `MultiscaleRegressor`.

    Attributes
    ----------
    intercept_ : float
        The average subject's prediction, since every curve averages zero.
    inclusion_ : Series
        For each covariate, the probability that it has any piece, however small.
    covariate_categories_ : dict
        Each covariate's categories or bands, or None for a number.
    levels_ : list of str
    converged_ : bool
    diagnostics_ : dict
        The `worst_r_hat` and `gain` between the middle of the runs and their end; their number,
        as `least_ess`; and their `n_moves`.
    posterior_ : xarray.Dataset
        Draws of `intercept`, `noise_sd`, `n_outliers`, `slab_sd`,
        `n_pieces` by covariate, and `effect` in each bin of one covariate after another.

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> import neuromultiscale as nms
    >>> rng = np.random.default_rng(0)
    >>> X = pd.DataFrame({"age": rng.integers(20, 80, 400), "motion": rng.random(400)})
    >>> y = 2 * (X["age"] > 60) + 0.3 * rng.standard_normal(400)
    >>> found = nms.MonomerRegressor(random_state=0).fit(X, y).summary().query("selected")
    >>> [(row.covariate, round(row.start, -1), round(row.mean)) for row in found.itertuples()]
    [('age', 60.0, 2)]
    """

    outliers: bool = True

    def _outlier_margin(self) -> float:
        return additive.outlier_margin(self.outliers, self.noise_variance)

    def _noise_draws(self, X: Any) -> Iterator[np.ndarray]:
        noise = pooled(self.posterior_["noise_sd"])
        if noise.ndim == 1:
            return super()._noise_draws(X)
        return map(np.exp, summed_curves([np.log(noise)], self._state.bins, self.bin_positions(X)))

    def noise(
        self,
        level: str | int = TOTAL,
        *,
        cumulative: bool = False,
        prob: float = INTERVAL_PROBABILITY,
    ) -> pd.DataFrame:
        """Tabulate the noise SD along the only covariate.

        The first level has the SD's largest steps. Each finer one is a factor, so that the levels
        multiply to the total.

        Parameters
        ----------
        level : str or int
            One of `levels_`, its number, or "total".
        cumulative : bool
            Give the product of the levels so far, and not this level's own share.
        prob : float
            The posterior probability within the pointwise band.

        Returns
        -------
        DataFrame with a row for each bin or category
            Its `value`, whether it is `ordered`, its `n_subjects`, and the posterior `mean`,
            `lower` and `upper`.
        """
        check_is_fitted(self)
        log_noise = np.log(pooled(self.posterior_["noise_sd"]))
        if log_noise.ndim == 1:
            raise InputError("The noise varies only in a model of one covariate. See posterior_.")
        (bins,) = self._state.bins
        return _band(bins, np.exp(self._level(bins, log_noise, level, cumulative)), prob)


@dataclass(kw_only=True, repr=False, eq=False)
class MonomerClassifier(Classifier[MonomerState], MonomerEstimator):
    """Tell two classes apart by a sum of curves, one for each covariate.

    The model, parameters and attributes are those of `MonomerRegressor`, without the noise, and
    with `link`, `positive_class` and `classes_` as in `MultiscaleClassifier`.

    Examples
    --------
    >>> import numpy as np
    >>> import neuromultiscale as nms
    >>> rng = np.random.default_rng(0)
    >>> X = rng.standard_normal((300, 2))
    >>> y = 3 * np.sign(X[:, 0]) > rng.logistic(size=len(X))
    >>> model = nms.MonomerClassifier(random_state=0).fit(X, y)
    >>> model.positive_class_, model.predict([[1.0, 0.0]]).item()
    (True, True)
    """
