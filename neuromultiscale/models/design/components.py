"""Variance components of a number in groups, by the restricted likelihood of a ridge model.

Variances are relative to that of the error within a group, which is integrated out.
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg
from scipy.interpolate import CubicSpline
from scipy.special import expit, logsumexp, softmax

from neuromultiscale.memory import blocks
from neuromultiscale.models.design.whitening import Grouping

_MOST_COMPONENTS = 200
_LOG_RATIOS = np.linspace(-9, 9, 19)  # Of the groups' variance.
_FINE_LOG_RATIOS = np.linspace(-9, 9, 901)
_QUANTILES = (np.arange(200) + 0.5) / 200
# The variance that the maps explain, over that of the groups and the error together.
_SIGNALS = np.append(0, np.geomspace(0.003, 100, 16))
_SIGNAL_PRIOR = np.append(0.5, np.full(16, 0.5 / 16))
_WEAKER_SLOPE_PRIOR = {0.6: 0.1, 0.3: 0.1, 0.0: 0.8}  # Given that the slope ratio is not 1.
# Maps that repeat within a group differ mostly by measurement noise. The prior log odds of a slope
# ratio of 1 therefore fall with the maps' intraclass correlation, and are even at this one.
_EVEN_CORRELATION = 0.7
_LOG_ODDS_SLOPE = 12
# Only among many small groups may the maps' slope be weaker within groups than between them.
_LEAST_FREE_GROUPS = 20
_MOST_MEAN_SIZE = 10
_DETECTABLE = 10  # The groups' means can show a signal of about this over their number.
# If one feature shows a slope within groups by this Bayes factor, the prior is reweighted.
_CLEAR_BAYES_FACTOR = 3
_WEIGHTS_GIVEN_A_SLOPE = {1.0: 5, 0.6: 1, 0.3: 1}
_FOCAL_SIGNAL = 0.1  # What one feature may explain within groups, over the error's variance.
_ROUNDING = 1e-12


class VarianceComponents(NamedTuple):
    """What a fit of a number takes as known.

    Attributes
    ----------
    ratio, ratio_quantiles
        They are the posterior median and evenly spaced quantiles of the groups' variance.
    slope_ratio
        It is the maps' slope within groups, over their slope between groups.
    map_noise
        It is the variance that a prediction from one map gains if `slope_ratio` is below 1, in the
        outcome's squared units.
    error_variance
        It is the ridge model's, in the same units.
    """

    ratio: float
    ratio_quantiles: np.ndarray
    slope_ratio: float
    map_noise: float
    error_variance: float


def leading_components(centred: np.ndarray, sd: np.ndarray) -> np.ndarray:
    """Return the standardised maps, or if they are wide, their leading principal components.

    Those come from subspace iteration (Halko et al. 2011). Its start is the same in every fit.
    """
    if centred.shape[1] <= _MOST_COMPONENTS:
        return centred / sd

    def times_kernel(basis: np.ndarray) -> np.ndarray:
        product = np.zeros(basis.shape)
        for block in blocks(centred.shape[1], len(centred)):
            values = centred[:, block] / sd[block]
            product += values @ (values.T @ basis)
        return product

    basis = np.random.default_rng(0).standard_normal((len(centred), _MOST_COMPONENTS))
    for _ in range(2):
        basis = np.linalg.qr(times_kernel(basis))[0]
    squares, axes = linalg.eigh(basis.T @ times_kernel(basis))
    return basis @ axes * np.sqrt(squares.clip(0))


def focal_evidence(
    grouping: Grouping, contrasts: np.ndarray, centred: np.ndarray, y: np.ndarray
) -> float:
    """Return the log Bayes factor that some one feature has a slope within groups.

    A ridge model hardly notices one feature among hundreds. Each has Zellner's g-prior here.
    """

    def within(values: np.ndarray) -> np.ndarray:
        rest = grouping.deviations(values) - contrasts @ (contrasts.T @ values)
        return rest / np.linalg.norm(rest, axis=0).clip(_ROUNDING)

    outcome = within(y)
    parts = blocks(centred.shape[1], len(centred))
    correlations = np.concatenate([outcome @ within(centred[:, block]) for block in parts])
    n_free = len(y) - len(grouping.sizes) - contrasts.shape[1]
    g = _FOCAL_SIGNAL * n_free
    each = 0.5 * ((n_free - 1) * np.log1p(g) - n_free * np.log1p(g * (1 - correlations**2)))
    return logsumexp(each) - np.log(each.size)


class _RidgeFit(NamedTuple):
    """For each of `_SIGNALS`: the log evidence, and the variances of fit and error in a group."""

    log_evidence: np.ndarray
    within_signal: np.ndarray
    error_variance: np.ndarray


class GroupedRidge:
    """The sufficient statistics of a ridge regression with a random intercept.

    The columns of its matrices are the fixed terms, the maps' components, and the outcome.
    """

    def __init__(
        self, grouping: Grouping, fixed: np.ndarray, maps: np.ndarray, y: np.ndarray
    ) -> None:
        columns = np.column_stack([fixed, maps / np.sqrt(maps.var(axis=0).sum()), y])
        self._sizes = grouping.sizes
        self._n_fixed = fixed.shape[1]
        self._maps = slice(self._n_fixed, -1)
        self._means = grouping.means(columns)
        deviations = grouping.deviations(columns)
        explained = grouping.contrasts(fixed).T @ deviations
        self._explained = explained.T @ explained
        self._within = deviations.T @ deviations - self._explained

    def _fit(self, gram: np.ndarray, n_rows: int, total_variance: float) -> _RidgeFit:
        """Integrate out the coefficients and the error's variance, given whitened products."""
        n_fixed = self._n_fixed
        sizes, axes = linalg.eigh(gram[:n_fixed, :n_fixed])
        kept = sizes > _ROUNDING * sizes.max()
        along = (axes[:, kept] / np.sqrt(sizes[kept])).T @ gram[:n_fixed, n_fixed:]
        rest = gram[n_fixed:, n_fixed:] - along.T @ along
        squares, directions = linalg.eigh(rest[:-1, :-1], driver="evd")
        products = rest[-1, :-1] @ directions

        prior = total_variance * _SIGNALS[:, None]
        variance = prior / (1 + prior * squares.clip(0))
        residual = (rest[-1, -1] - variance @ products**2).clip(_ROUNDING * gram[-1, -1])
        n_free = n_rows - kept.sum()
        log_determinant = np.log(sizes[kept]).sum() + np.log1p(prior * squares.clip(0)).sum(axis=1)

        spread = directions.T @ self._within[self._maps, self._maps] @ directions
        coef = variance * products
        of_mean = (coef @ spread * coef).sum(axis=1)
        of_doubt = residual / n_free * (variance @ spread.diagonal())
        log_evidence = -0.5 * (log_determinant + n_free * np.log(residual))
        return _RidgeFit(log_evidence, (of_mean + of_doubt) / self._sizes.sum(), residual / n_free)

    def _mixed_fit(self, log_ratio: float, slope_ratio: float) -> _RidgeFit:
        """The evidence includes the half-Cauchy prior on the root of the ratio."""
        ratio = np.exp(log_ratio)
        precision = self._sizes / (1 + ratio * self._sizes)
        factors = np.ones(len(self._within))
        factors[self._maps] = slope_ratio
        gram = self._means.T * precision @ self._means + self._explained
        gram += np.outer(factors, factors) * self._within
        fit = self._fit(gram, self._sizes.sum(), 1 + ratio)
        log_prior = 0.5 * log_ratio - np.log1p(ratio)
        log_determinant = np.log1p(ratio * self._sizes).sum()
        return fit._replace(log_evidence=fit.log_evidence + log_prior - 0.5 * log_determinant)

    def _log_posterior(self, slope_ratio: float) -> np.ndarray:
        """Return it on the grid of (fine ratios, signals)."""
        coarse = [self._mixed_fit(value, slope_ratio).log_evidence for value in _LOG_RATIOS]
        return CubicSpline(_LOG_RATIOS, coarse)(_FINE_LOG_RATIOS) + np.log(_SIGNAL_PRIOR)

    def _slope_ratio_prior(self) -> dict[float, float]:
        n_subjects = self._sizes.sum()
        squares = (self._within + self._explained).diagonal()[self._maps].sum()
        correlation = 1 - squares / (n_subjects - len(self._sizes))
        weaker = expit(_LOG_ODDS_SLOPE * (max(correlation, 0) - _EVEN_CORRELATION))
        return {1.0: 1 - weaker} | {value: weaker * p for value, p in _WEAKER_SLOPE_PRIOR.items()}

    def _likeliest_slope_ratio(self, focal: float) -> tuple[float, np.ndarray]:
        """Return it with its `_log_posterior`.

        Unless one feature shows a slope within groups, the ratios are compared given a signal that
        the groups' means could show, since without one the choice loses nothing.
        """
        n_groups = len(self._sizes)
        prior = self._slope_ratio_prior()
        is_compared = _DETECTABLE / n_groups <= _SIGNALS
        if n_groups - self._n_fixed < _LEAST_FREE_GROUPS or self._sizes.mean() > _MOST_MEAN_SIZE:
            return 1.0, self._log_posterior(1.0)
        if focal > np.log(_CLEAR_BAYES_FACTOR):
            prior = {value: prior[value] * w for value, w in _WEIGHTS_GIVEN_A_SLOPE.items()}
            is_compared[:] = True
        grids = {value: self._log_posterior(value) for value in prior}

        def log_probability(value: float) -> float:
            return logsumexp(grids[value][:, is_compared]) + np.log(prior[value])

        best = max(grids, key=log_probability)
        return best, grids[best]

    def components(self, focal: float | None) -> VarianceComponents:
        """Learn the components of an outcome that varies within groups.

        `focal` is the `focal_evidence`. Without it, the slope ratio is 1.
        """
        if focal is None:
            slope_ratio, log_posterior = 1.0, self._log_posterior(1.0)
        else:
            slope_ratio, log_posterior = self._likeliest_slope_ratio(focal)
        probability = softmax(log_posterior)
        places = np.searchsorted(probability.sum(axis=1).cumsum(), _QUANTILES)
        log_ratios = _FINE_LOG_RATIOS[places]
        median = np.median(log_ratios)
        fit = self._mixed_fit(median, slope_ratio)
        map_noise = (1 - slope_ratio) ** 2 * probability.sum(axis=0) @ fit.within_signal
        error = probability.sum(axis=0) @ fit.error_variance
        return VarianceComponents(np.exp(median), np.exp(log_ratios), slope_ratio, map_noise, error)

    def map_noise_of_means(self) -> float:
        """Return `map_noise` for a regression on the groups' means alone, with equal weights."""
        fit = self._fit(self._means.T @ self._means, len(self._sizes), 1.0)
        return softmax(fit.log_evidence + np.log(_SIGNAL_PRIOR)) @ fit.within_signal
