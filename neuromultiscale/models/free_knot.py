"""A curve made of truncated powers whose number, knots, orders and sides are unknown."""

import math
from collections.abc import Iterator
from itertools import repeat
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr
from scipy import stats
from sklearn.utils.validation import check_array, check_is_fitted

from neuromultiscale.errors import InputError, counted, report
from neuromultiscale.models import validation
from neuromultiscale.models.additive.axes import build_terms, learn_axis
from neuromultiscale.models.additive.sampling import noise_terms, sample, stored_verdict
from neuromultiscale.models.diagnostics import Verdict
from neuromultiscale.models.outcomes import Regressor, Target
from neuromultiscale.models.posterior import interval, pooled
from neuromultiscale.samplers.additive.backfitting import Plan
from neuromultiscale.samplers.additive.outliers import far_out
from neuromultiscale.samplers.additive.pieces import LEFT_POWER, RIGHT_POWER, Shapes, Terms
from neuromultiscale.samplers.additive.runs import AdditiveSampler
from neuromultiscale.samplers.core.runner import Draws
from neuromultiscale.samplers.partition.scales import Slab

_MOST_BINS, _KNOTS, _MOST_PIECES, _HIGHEST_ORDER = 4096, 8192, 200, 5
_UNITS_ACROSS = 8.0  # Powers are of distances in units of which the range has this many.
_INDEPENDENT = 1e12  # A Dirichlet weight so large that pieces take their shapes independently.
_SIDES = {"both": [RIGHT_POWER, LEFT_POWER], "right": [RIGHT_POWER]}
_POINTS_AT_ONCE = 2000


def _powers(x: np.ndarray, knot: np.ndarray, order: np.ndarray, side: np.ndarray) -> np.ndarray:
    """(points, pieces)."""
    past = side * (x[:, None] - knot)
    return np.where(past > 0, past, 0) ** order * (past > 0)


def _column(X: Any, least_subjects: int) -> np.ndarray:
    values = check_array(X, dtype=float, ensure_min_samples=least_subjects)
    if values.shape[1] != 1:
        raise InputError(
            f"X has {counted(values.shape[1], 'column')}, but a free-knot curve takes one. For "
            "several, use MonomerRegressor."
        )
    return values[:, 0]


def _check_spread(x: np.ndarray) -> None:
    if not np.ptp(x):
        raise InputError(f"X is {x[0]:g} for every subject, so there is no curve to fit.")
    if np.histogram(values := np.unique(x), 100)[0].max() > max(len(values) / 3, 10):
        report(
            "Over a third of the values of X lie in a hundredth of its range, where few knots can "
            "fall. Transform X, as by its logarithm, or use MonomerRegressor."
        )


def _posterior(draws: Draws, terms: Terms, target: Target, low: float, unit: float) -> xr.Dataset:
    """In the user's units, and with pieces that are no longer centred."""
    count, shapes = draws["number"][..., 0], terms.shapes
    shape, position, coef = (
        draws[name][:, :, 0, : count.max()] for name in ("shape", "position", "coef")
    )
    in_use = np.arange(count.max()) < count[..., None]
    knot, order = terms.knots[0, position * in_use], shapes.size[shape].astype(int)
    side = np.where(shapes.kind[shape] == RIGHT_POWER, 1, -1) * in_use
    intercept = draws["intercept"].copy()
    for at in np.ndindex(count.shape):
        intercept[at] -= (
            terms.share[0] @ _powers(terms.place[0], knot[at], order[at], side[at]) @ coef[at]
        )
    pieces = {
        "knot": low + unit * knot,
        "order": order,
        "side": side,
        "coef": target.scale * coef / unit**order,
    }
    posterior = xr.Dataset(
        {name: (("chain", "draw", "piece"), own * in_use) for name, own in pieces.items()},
        {"chain": range(count.shape[0]), "draw": range(count.shape[1]), "module": ["total"]},
    )
    posterior["intercept"] = ("chain", "draw"), target.centre + target.scale * intercept
    posterior["n_pieces"] = ("chain", "draw"), count
    return posterior.assign(noise_terms(draws, target))


class FreeKnotRegressor(Regressor):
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
    outliers, noise_variance, n_chains, n_draws, n_moves, random_state, n_jobs, progress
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
        Of `X` in training.
    converged_, diagnostics_
        As in `MonomerRegressor`.

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> x = rng.uniform(0, 10, (200, 1))
    >>> y = np.maximum(x[:, 0] - 6, 0) + 0.1 * rng.standard_normal(200)
    >>> FreeKnotRegressor(random_state=0).fit(x, y).predict([[8.0], [9.0]]).round(1).tolist()
    [2.0, 3.0]
    """

    def __init__(
        self,
        *,
        orders: Any = (0, 1, 2, 3),
        order_prior: str = "uniform",
        sides: str = "both",
        max_pieces: int = 50,
        outliers: bool = True,
        noise_variance: float | None = None,
        n_chains: int = 4,
        n_draws: int | None = None,
        n_moves: int | None = None,
        random_state: Any = None,
        n_jobs: int | None = -1,
        progress: bool = True,
    ) -> None:
        self.orders = orders
        self.order_prior = order_prior
        self.sides = sides
        self.max_pieces = max_pieces
        self.outliers = outliers
        self.noise_variance = noise_variance
        self.n_chains = n_chains
        self.n_draws = n_draws
        self.n_moves = n_moves
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.progress = progress

    def _check_parameters(self) -> None:
        super()._check_parameters()
        validation.check_choice("order_prior", self.order_prior, ("uniform", "poisson"))
        validation.check_choice("sides", self.sides, _SIDES)
        validation.check_count("max_pieces", self.max_pieces, 1)
        validation.check_between("max_pieces", self.max_pieces, 0, _MOST_PIECES + 1)
        if self.n_moves is not None:
            validation.check_count("n_moves", self.n_moves, 60)
        if not np.size(self.orders) or not np.isin(self.orders, range(_HIGHEST_ORDER + 1)).all():
            raise InputError(f"orders must be from 0 to {_HIGHEST_ORDER}, not {self.orders!r}.")

    def _shapes(self) -> Shapes:
        kind, order = (
            grid.ravel() for grid in np.meshgrid(_SIDES[self.sides], np.unique(self.orders))
        )
        weight = (
            stats.poisson.pmf(order, 1) if self.order_prior == "poisson" else np.ones(len(order))
        )
        return Shapes(kind, order.astype(float), _INDEPENDENT * weight)

    def fit(self, X: Any, y: Any) -> Self:
        """Sample the posterior given one column of numbers, and the outcomes."""
        self._check_parameters()
        validation.check_subjects(X, y)
        x = _column(X, 2)
        target = self._encode(validation.check_target(y, len(x)))
        validation.check_magnitude(x, "X")
        _check_spread(x)
        (axis, bins), unit = learn_axis(pd.Series(x), "X", _MOST_BINS), np.ptp(x) / _UNITS_ACROSS
        knots = (np.arange(_KNOTS) + 0.5) / _KNOTS * _UNITS_ACROSS
        terms = build_terms(
            [axis], [bins], [(axis.values - x.min()) / unit], [knots], self._shapes()
        )
        log_count = np.array([[-math.inf] + [0.0] * self.max_pieces])
        has_outliers = bool(self.outliers) and self.noise_variance is None
        suspects = far_out(target.outcome.values)[: None if has_outliers else 0]
        plan = Plan(log_count, Slab(0.5, math.inf), 0.0, suspects)
        draws, training = sample(self, AdditiveSampler(target.outcome, terms, plan))
        self._adopt(
            _posterior(draws, terms, target, x.min(), unit),
            training.assign(low=x.min(), high=x.max()),
        )
        return self

    def _adopt(self, posterior: xr.Dataset, training: xr.Dataset) -> None:
        super()._adopt(posterior, training)
        self.n_features_in_ = 1
        self.range_ = float(training["low"]), float(training["high"])
        counts = pd.Series(pooled(posterior["n_pieces"]), name="n_pieces")
        self.n_pieces_ = counts.value_counts(normalize=True).sort_index().rename("probability")
        orders = pd.Series(posterior["order"].values[posterior["side"].values != 0], name="order")
        self.orders_ = (orders.value_counts().sort_index() / len(counts)).rename("pieces")

    def _verdict(self) -> Verdict:
        return stored_verdict(self._training, self._n_draws)

    def _predictor_draws(self, X: Any, module: int = -1) -> Iterator[np.ndarray]:
        check_is_fitted(self)
        x = _column(X, 1).clip(*self.range_)
        draws = [
            pooled(self.posterior_[name]) for name in ("intercept", "coef", "knot", "order", "side")
        ]
        for start in range(0, len(x), _POINTS_AT_ONCE):
            some = x[start : start + _POINTS_AT_ONCE]
            yield np.transpose(
                [
                    at_zero + _powers(some, *own) @ coef
                    for at_zero, coef, *own in zip(*draws, strict=True)
                ]
            )

    def _noise_draws(self, X: Any) -> Iterator[np.ndarray]:
        return repeat(pooled(self.posterior_["noise_sd"]))

    def curve_interval(self, X: Any, prob: float = 0.95) -> tuple[np.ndarray, np.ndarray]:
        """Lower and upper credible bounds on the curve itself, without the noise."""
        lower, upper = np.hstack([interval(draws.T, prob) for draws in self._predictor_draws(X)])
        return lower, upper

    def knot_density(self, n_bins: int = 100) -> pd.DataFrame:
        """The expected number of knots in each of `n_bins` equal intervals, by order."""
        check_is_fitted(self)
        validation.check_count("n_bins", n_bins, 1)
        knot, order, side = (pooled(self.posterior_[name]) for name in ("knot", "order", "side"))
        edges = np.linspace(*self.range_, n_bins + 1)
        counts = {
            own: np.histogram(knot[(order == own) & (side != 0)], edges)[0]
            for own in self.orders_.index
        }
        return pd.DataFrame(counts, pd.IntervalIndex.from_breaks(edges)).rename_axis(
            columns="order"
        ) / len(knot)

    def summary(self) -> pd.DataFrame:
        """A row for each order: the mean and the 95% interval of its number of pieces."""
        check_is_fitted(self)
        order, side = (pooled(self.posterior_[name]) for name in ("order", "side"))
        counts = ((order[..., None] == self.orders_.index.to_numpy()) & (side[..., None] != 0)).sum(
            axis=1
        )
        lower, upper = interval(counts, 0.95)
        return self.orders_.reset_index().assign(lower=lower, upper=upper)
