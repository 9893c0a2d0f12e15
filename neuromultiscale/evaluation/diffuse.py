"""How much of a target a diffuse effect of the maps would fit, for many permutations at once."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.stats import skew

from neuromultiscale.evaluation.ridge_scores import principal_axes
from neuromultiscale.evaluation.strata import ROUNDING, Stratum
from neuromultiscale.memory import blocks

SCALING_PERMUTATIONS = 500  # These further ones put different statistics on one scale.
_VARIANCES = np.array([0.003, 0.03, 0.3, 3])  # Of the maps' effect, over that of the noise.
_LEAST_SKEW = 0.01
_MOST_INFLUENTIAL = 64  # Among so many units, the variance of the fit is summed pair by pair.


def stacked_maps(strata: Sequence[Stratum]) -> np.ndarray:
    """Return (units of all strata, columns), in which each column has length 1 or 0."""
    return np.vstack([stratum.maps * np.sqrt(stratum.shares) for stratum in strata])


def stacked_targets(strata: Sequence[Stratum], sources: np.ndarray) -> np.ndarray:
    """Return (permutations, units of all strata), in which each row has length 1."""
    freedom = sum(stratum.freedom for stratum in strata)
    return np.hstack([s.permuted_residuals(sources) * np.sqrt(s.freedom / freedom) for s in strata])


class _Spread:
    """How much a fit varies by chance, if each unit's variance is the square of its target.

    The fit's variance is a sum over pairs of units, of their squared weight times both their
    variances. A unit's influence is the sum of its squared weights. Most squared weights are taken
    to be in proportion to both units' influence, which saves a pass over all pairs. Unusual maps
    can be alike, however, so the most influential units have their exact weights.
    """

    def __init__(self, axes: np.ndarray, shares: np.ndarray, clusters: np.ndarray) -> None:
        squares = axes**2
        influence = (squares @ shares**2 - (squares @ shares) ** 2).clip(ROUNDING**2)
        self._factors = influence / np.sqrt(influence.sum())
        self._exact = np.argsort(influence)[-_MOST_INFLUENTIAL:]
        weights = axes[self._exact] * shares @ axes[self._exact].T
        weights[np.equal.outer(clusters[self._exact], clusters[self._exact])] = 0
        factors = self._factors[self._exact]
        self._corrections = weights**2 - np.outer(factors, factors)

    def of(self, squares: np.ndarray) -> np.ndarray:
        """Turn the (permutations, units) squared targets into each permutation's spread."""
        exact = squares[:, self._exact]
        correction = (exact @ self._corrections * exact).sum(axis=1)
        return np.sqrt(((squares @ self._factors) ** 2 + correction).clip(ROUNDING**4))


class DiffuseFit:
    """Ridge regression on the (units, parcels) of `stacked_maps`, at several variances.

    Attributes
    ----------
    axes, fitted_shares
        They are the maps' (units, axes) principal axes, and the (axes, variances) share of each
        that is fitted.
    first, second, weights
        They list the pairs of units in one cluster, and their (pairs, variances) weights in the
        fit. A unit is paired with itself too.
    """

    def __init__(self, strata: Sequence[Stratum], maps: np.ndarray) -> None:
        eigenvalues, self.axes = principal_axes(maps)
        freedom = sum(stratum.freedom for stratum in strata)
        signals = np.outer(eigenvalues / eigenvalues.sum() * freedom, _VARIANCES)
        self.fitted_shares = signals / (1 + signals)
        clusters = np.concatenate([stratum.blocks.clusters(stratum.tier) for stratum in strata])
        members = sparse.csr_array((np.ones(len(clusters)), (np.arange(len(clusters)), clusters)))
        self.first, self.second = sparse.triu(members @ members.T).nonzero()
        batches = blocks(len(self.first), len(eigenvalues))
        products = (self.axes[self.first[b]] * self.axes[self.second[b]] for b in batches)
        self.weights = np.vstack([each @ self.fitted_shares for each in products])
        self.weights[self.first != self.second] *= 2
        self._spreads = [_Spread(self.axes, shares, clusters) for shares in self.fitted_shares.T]

    def evidence(self, targets: np.ndarray) -> np.ndarray:
        """Return (permutations, variances): the fitted share of `stacked_targets`, over its spread.

        What a subject or a family fits of itself does not count. That part is large whenever the
        same people have a wide spread in both the maps and the target, though nothing can be
        predicted. The rest then varies more by chance, and so it is divided by its spread.
        """
        own = targets[:, self.first] * targets[:, self.second] @ self.weights
        explained = (targets @ self.axes) ** 2 @ self.fitted_shares - own
        squares = targets**2
        return explained / np.column_stack([spread.of(squares) for spread in self._spreads])


def largest_normal_scores(statistics: np.ndarray) -> np.ndarray:
    """Reduce each row of (permutations, statistics) to one number, except the scaling ones.

    Those come last. Three of their moments are matched, by Wilson and Hilferty's cube root.
    """
    tested, scaling = np.split(statistics, [-SCALING_PERMUTATIONS])
    varies = scaling.std(axis=0) > ROUNDING * abs(scaling).mean(axis=0)
    if not varies.any():
        return np.zeros(len(tested))
    scaling = scaling[:, varies]
    skewness = skew(scaling).clip(_LEAST_SKEW)
    z = (tested[:, varies] - scaling.mean(axis=0)) / scaling.std(axis=0)
    return (6 / skewness * (np.cbrt(1 + skewness * z / 2) - 1) + skewness / 6).max(axis=1)
