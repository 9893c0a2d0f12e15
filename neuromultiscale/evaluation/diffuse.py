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


def stacked_maps(strata: Sequence[Stratum]) -> np.ndarray:
    """Return (units of all strata, columns), in which each column has length 1 or 0."""
    return np.vstack([stratum.maps * np.sqrt(stratum.shares) for stratum in strata])


def stacked_targets(strata: Sequence[Stratum], sources: np.ndarray) -> np.ndarray:
    """Return (permutations, units of all strata), in which each row has length 1."""
    freedom = sum(stratum.freedom for stratum in strata)
    return np.hstack([s.permuted_residuals(sources) * np.sqrt(s.freedom / freedom) for s in strata])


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

    def explained(self, targets: np.ndarray) -> np.ndarray:
        """Return (permutations, variances): the share of `stacked_targets` that is fitted.

        What a subject or a family fits of itself does not count. That part is large whenever the
        same people have a wide spread in both the maps and the target, though nothing can be
        predicted.
        """
        own = targets[:, self.first] * targets[:, self.second] @ self.weights
        return (targets @ self.axes) ** 2 @ self.fitted_shares - own

    def influence(self) -> np.ndarray:
        """Return (units, variances): each unit's sum of squared weights in the others' fits."""
        squares = self.axes**2
        return (squares @ self.fitted_shares**2 - (squares @ self.fitted_shares) ** 2).clip(0)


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
