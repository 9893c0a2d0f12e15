"""A curve made of truncated powers whose number, knots, orders and sides are unknown."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr
from scipy import stats
from sklearn.utils.validation import check_array, check_is_fitted

from neuromultiscale.errors import InputError, counted, report
from neuromultiscale.hierarchy import TOTAL
from neuromultiscale.models.additive.curves import SUBJECTS_AT_ONCE, noise_variables
from neuromultiscale.models.additive.tables import linear_design
from neuromultiscale.models.core import validation
from neuromultiscale.models.core.outcomes import ScaledOutcome
from neuromultiscale.models.core.scalar import Regressor
from neuromultiscale.models.core.states import ScalarState
from neuromultiscale.models.core.subjects import take_rows, without_codes
from neuromultiscale.models.design import additive
from neuromultiscale.models.design.bins import learn_bins, number_bins
from neuromultiscale.models.design.centring import Design
from neuromultiscale.models.design.outliers import rounded_range, subject_names, winsorised
from neuromultiscale.models.inference import summaries
from neuromultiscale.models.inference.summaries import Bounds, interval, pooled
from neuromultiscale.samplers.additive.backfitting import Plan
from neuromultiscale.samplers.additive.pieces import LEFT_POWER, RIGHT_POWER, Shapes, Terms
from neuromultiscale.samplers.additive.runs import AdditiveSampler
from neuromultiscale.samplers.core.runner import Draws
from neuromultiscale.samplers.core.slab import Slab
from neuromultiscale.thresholds import INTERVAL_PROBABILITY

_MOST_BINS = 4096
_KNOTS = 8192  # Evenly spaced places, where a knot may lie.
_MOST_PIECES = 200
_HIGHEST_ORDER = 5
_UNITS_ACROSS = 8.0  # Powers are of distances in units of which the range has this many.
_INDEPENDENT = 1e12  # A Dirichlet weight so large that pieces take their shapes independently.
_SIDES = {"both": [RIGHT_POWER, LEFT_POWER], "right": [RIGHT_POWER]}


@dataclass(frozen=True)
class FreeKnotState(ScalarState):
    low: float  # Round numbers just beyond the range of `X` in training.
    high: float


def _powers(x: np.ndarray, knot: np.ndarray, order: np.ndarray, side: np.ndarray) -> np.ndarray:
    """Return (points, pieces)."""
    past = side * (x[:, None] - knot)
    return np.where(past > 0, past, 0) ** order * (past > 0)


def _column(X: Any, least_subjects: int) -> np.ndarray:
    values = check_array(X, dtype=float, ensure_min_samples=least_subjects)
    if values.shape[1] != 1:
        problem = f"X has {counted(values.shape[1], 'column')}, but a free-knot curve takes one."
        raise InputError(f"{problem} For several, use MonomerRegressor.")
    return values[:, 0]


def _check_spread(x: np.ndarray) -> None:
    validation.check_magnitude(x, "X")
    values = np.unique(x)
    if len(values) == 1:
        raise InputError(f"X is {x[0]:g} for every subject, so there is no curve to fit.")
    if np.histogram(values, 100)[0].max() > max(len(values) / 3, 10):
        report(
            "Over a third of the values of X lie in a hundredth of its range, where few knots can "
            "fall. Transform X, as by its logarithm, or use MonomerRegressor."
        )


def _posterior(draws: Draws, terms: Terms, y: ScaledOutcome, low: float, unit: float) -> xr.Dataset:
    """Put the pieces in the user's units, in which they are no longer centred."""
    count = draws["number"][..., 0]
    kept = np.s_[:, :, 0, : count.max()]
    shape, position, coef = (draws[name][kept] for name in ("shape", "position", "coef"))
    in_use = np.arange(count.max()) < count[..., None]
    knot = terms.knots[0, position * in_use]
    order = terms.shapes.size[shape].astype(int)
    side = np.where(terms.shapes.kind[shape] == RIGHT_POWER, 1, -1) * in_use
    intercept = draws["intercept"].copy()
    for run in np.ndindex(count.shape):
        powers = _powers(terms.position[0], knot[run], order[run], side[run])
        intercept[run] -= terms.share[0] @ powers @ coef[run]
    variables = {
        "knot": ((low + unit * knot) * in_use, "piece"),
        "order": (order * in_use, "piece"),
        "side": (side, "piece"),
        "coef": (y.scale * coef / unit**order * in_use, "piece"),
        "intercept": (y.centre + y.scale * intercept,),
        "n_pieces": (count,),
        **noise_variables(draws, y),
    }
    return summaries.as_posterior(variables, module=[TOTAL])


@dataclass(kw_only=True, repr=False, eq=False)
class FreeKnotRegressor(Regressor[FreeKnotState]):
    """Fit a curve as a sum of piecewise polynomials, averaging over all their choices (Graziani).

    A piece is zero on one side of its knot, and on the other a power of the distance from it.
    Order 0 is a step. `X` is (subjects, 1). Beyond the training range the curve is flat.

    Parameters
    ----------
    orders : sequence of int
        Those that a piece may have, from 0 to 5.
    order_prior : {"uniform", "poisson"}
        Over `orders`. The Poisson has mean 1.
    sides : {"both", "right"}
    max_pieces : int
        The number of pieces is uniform from 1 to this.
    outliers, noise_variance, n_chains, n_draws, n_moves
        As in `MonomerRegressor`.
    random_state, n_jobs, progress, predict_only
        As in `MonomerRegressor`.

    Attributes
    ----------
    posterior_ : xarray.Dataset
        Draws of `n_pieces`, `n_outliers`, `noise_sd` and `intercept`, and of each piece's `knot`,
        `order`, `coef` and `side`: 1 is right, and 0 a spare place. Their order means nothing.
    n_pieces_ : Series
        The posterior probability of each number of pieces.
    orders_ : Series
        The posterior mean number of pieces of each order.
    range_ : (float, float)
        Of `X` in training, rounded outwards.
    converged_, diagnostics_
        As in `MonomerRegressor`.

    Examples
    --------
    >>> import numpy as np
    >>> import neuromultiscale as nms
    >>> rng = np.random.default_rng(0)
    >>> x = rng.uniform(0, 10, (200, 1))
    >>> y = np.maximum(x[:, 0] - 6, 0) + 0.1 * rng.standard_normal(200)
    >>> model = nms.FreeKnotRegressor(random_state=0).fit(x, y)
    >>> model.predict([[8.0], [9.0]]).round(1).tolist()
    [2.0, 3.0]
    """

    orders: Any = (0, 1, 2, 3)
    order_prior: str = "uniform"
    sides: str = "both"
    max_pieces: int = 50
    outliers: bool = True
    n_moves: int | None = None

    model_name = "free-knot"
    state_type = FreeKnotState

    def fit(self, X: Any, y: Any) -> Self:
        """Sample the posterior.

        Parameters
        ----------
        X : array-like of shape (n_subjects, 1)
        y : array-like of shape (n_subjects,)

        Returns
        -------
        self
        """
        self._check_parameters()
        X, y, _ = self._usable_subjects(X, y)
        x = _column(X, 2)
        validation.check_target(y, len(x))
        is_kept = without_codes({"X": x}, subject_names(X))
        scaled = self._scale_outcome(take_rows(y, is_kept), is_kept.sum())
        _check_spread(x[is_kept])
        x = winsorised(x[is_kept], subject_names(X)[is_kept], "X")

        bins, bin_of = number_bins(x, "X", _MOST_BINS, is_stored=False)
        low, high = rounded_range(x)
        unit = (high - low) / _UNITS_ACROSS
        positions = (np.array(bins.values) - low) / unit
        knots = (np.arange(_KNOTS) + 0.5) / _KNOTS * _UNITS_ACROSS
        terms = additive.build_terms([bins], [bin_of], [positions], [knots], self._shapes())
        log_count = np.array([[-math.inf] + [0.0] * self.max_pieces])
        candidates = additive.possible_outliers(scaled.outcome, self.outliers)
        plan = Plan(log_count, Slab(additive.SLAB_SCALE, math.inf), 0.0, candidates)
        sampler = AdditiveSampler(scaled.outcome, terms, plan)
        settings = self._sampler_settings()
        draws, diagnostics = additive.sample_curves(sampler, settings, self.n_moves)
        diagnostics.warn(settings, ["The fit"])

        posterior = _posterior(draws, terms, scaled, low, unit)
        return self.restore(posterior, FreeKnotState(diagnostics, None, low, high))

    def _check_parameters(self) -> None:
        super()._check_parameters()
        validation.check_choice("order_prior", self.order_prior, ("uniform", "poisson"))
        validation.check_choice("sides", self.sides, _SIDES)
        validation.check_count("max_pieces", self.max_pieces, 1, _MOST_PIECES)
        validation.check_optional_count("n_moves", self.n_moves, additive.LEAST_MOVES)
        if not np.size(self.orders) or not np.isin(self.orders, range(_HIGHEST_ORDER + 1)).all():
            raise InputError(f"orders must be from 0 to {_HIGHEST_ORDER}, not {self.orders!r}.")

    def _outlier_margin(self) -> float:
        return additive.outlier_margin(self.outliers, self.noise_variance)

    def _shapes(self) -> Shapes:
        kind, order = np.reshape(np.meshgrid(_SIDES[self.sides], np.unique(self.orders)), (2, -1))
        weight = np.where(self.order_prior == "poisson", stats.poisson.pmf(order, 1), 1.0)
        return Shapes(kind.astype(int), order.astype(float), _INDEPENDENT * weight)

    def brief(self) -> Self:
        return super().brief().set_params(n_draws=16, n_moves=400)

    def design(self, X: Any, y: Any) -> Design:
        """Prepare training subjects as linear terms, for the baselines.

        Parameters
        ----------
        X : array-like of shape (n_subjects, 1)
        y : array-like of shape (n_subjects,)

        Returns
        -------
        Design
        """
        bins, _ = learn_bins(pd.Series(_column(X, 2)), "X", _MOST_BINS)
        return linear_design(X, [bins], lambda X: [bins.locate(pd.Series(_column(X, 1)))])

    def restore(self, posterior: xr.Dataset, state: FreeKnotState) -> Self:
        self.n_features_in_ = 1
        self.range_ = float(state.low), float(state.high)
        counts = pd.Series(pooled(posterior["n_pieces"]), name="n_pieces")
        self.n_pieces_ = counts.value_counts(normalize=True).sort_index().rename("probability")
        orders = pd.Series(posterior["order"].values[posterior["side"].values != 0], name="order")
        self.orders_ = (orders.value_counts().sort_index() / len(counts)).rename("pieces")
        return super().restore(posterior, state)

    def _pooled(self, *names: str) -> list[np.ndarray]:
        check_is_fitted(self)
        return [pooled(self.posterior_[name]) for name in names]

    def _predictor_draws(self, X: Any, module: int = -1) -> Iterator[np.ndarray]:
        draws = list(zip(*self._pooled("intercept", "coef", "knot", "order", "side"), strict=True))
        x = _column(X, 1).clip(*self.range_)
        for start in range(0, len(x), SUBJECTS_AT_ONCE):
            batch = x[start : start + SUBJECTS_AT_ONCE]
            yield np.transpose([base + _powers(batch, *pieces) @ c for base, c, *pieces in draws])

    def curve_interval(self, X: Any, prob: float = INTERVAL_PROBABILITY) -> Bounds:
        """Find credible bounds on the curve itself, without the noise.

        Parameters
        ----------
        X : array-like of shape (n_points, 1)
        prob : float
            The posterior probability between the bounds.

        Returns
        -------
        lower, upper : ndarrays of shape (n_points,)
        """
        return summaries.join_bounds(interval(draws.T, prob) for draws in self._predictor_draws(X))

    def knot_density(self, n_bins: int = 100) -> pd.DataFrame:
        """Count the knots that are expected along the range of `X`.

        Parameters
        ----------
        n_bins : int
            The number of equal intervals.

        Returns
        -------
        DataFrame of shape (n_bins, n_orders)
        """
        knot, order, side = self._pooled("knot", "order", "side")
        validation.check_count("n_bins", n_bins, 1)
        edges = np.linspace(*self.range_, n_bins + 1)
        orders = self.orders_.index
        counts = [np.histogram(knot[(order == n) & (side != 0)], edges)[0] for n in orders]
        intervals = pd.IntervalIndex.from_breaks(edges)
        return pd.DataFrame(np.transpose(counts) / len(knot), intervals, orders)

    def summary(self) -> pd.DataFrame:
        """Count the pieces of each order.

        Returns
        -------
        DataFrame with a row for each `order`
            The posterior mean number of `pieces`, and the `lower` and `upper` ends of its 95%
            interval.
        """
        order, side = self._pooled("order", "side")
        is_of_order = (order[..., None] == self.orders_.index.to_numpy()) & (side[..., None] != 0)
        lower, upper = interval(is_of_order.sum(axis=1))
        return self.orders_.reset_index().assign(lower=lower, upper=upper)

    def stability_summary(self) -> pd.DataFrame:
        """List the effects by which the folds of a cross-validation are compared.

        Returns
        -------
        DataFrame with one row
            The posterior of the curve's change from one end of the training range to the other.
        """
        check_is_fitted(self)
        (ends,) = self._predictor_draws(np.reshape(self.range_, (2, 1)))
        change = summaries.summarise(np.diff(ends, axis=0).T)
        return pd.DataFrame({"level": "covariate", "region": "X", **change})
