"""A mixture of multivariate t densities, which proposes the covariance's parameters."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.random import Generator

_FREEDOM = 10
_LEAST_WEIGHT = 0.04


@dataclass(frozen=True)
class Proposal:
    """A mixture of t densities, with the lower Cholesky `factors` of their scale matrices."""

    weights: np.ndarray
    centres: np.ndarray
    factors: np.ndarray

    @cached_property
    def _inverses(self) -> np.ndarray:
        return np.linalg.inv(self.factors)

    @cached_property
    def _log_heights(self) -> np.ndarray:
        return np.log(self.weights) - log_volumes(self.factors)

    def draw(self, count: int, rng: Generator) -> np.ndarray:
        parts = rng.choice(self.weights.size, count, p=self.weights)
        steps = self.factors[parts] @ rng.standard_normal((count, self.centres.shape[1], 1))
        scales = np.sqrt(_FREEDOM / rng.chisquare(_FREEDOM, (count, 1)))
        return self.centres[parts] + scales * steps[..., 0]

    def draw_near(self, point: np.ndarray, correlation: float, rng: Generator) -> np.ndarray:
        """Draw a point that is correlated with this one, reversibly under the mixture.

        The point's component and its t scale are drawn given the point. It is then normal.
        """
        part = np.argmax(self.log_parts(point[None])[:, 0] + rng.gumbel(size=self.weights.size))
        whitened = self._inverses[part] @ (point - self.centres[part])
        variance = (_FREEDOM + whitened @ whitened) / rng.chisquare(_FREEDOM + point.size)
        step = math.sqrt(variance * (1 - correlation**2)) * rng.standard_normal(point.size)
        return self.centres[part] + self.factors[part] @ (correlation * whitened + step)

    def log_parts(self, draws: np.ndarray) -> np.ndarray:
        """Return the (components, draws) weighted log densities, up to a shared constant."""
        whitened = self._inverses @ (draws.T - self.centres[..., None])
        squares = np.einsum("cpd,cpd->cd", whitened, whitened)
        tails = (_FREEDOM + draws.shape[1]) * np.log1p(squares / _FREEDOM)
        return self._log_heights[:, None] - tails / 2

    def log_density(self, draws: np.ndarray) -> np.ndarray:
        return np.logaddexp.reduce(self.log_parts(draws))

    def mixed_with(self, other: "Proposal", share: float) -> "Proposal":
        """Add another mixture's components, which get this share of the weight."""
        weights = np.append((1 - share) * self.weights, share * other.weights)
        centres = np.vstack([self.centres, other.centres])
        return Proposal(weights, centres, np.vstack([self.factors, other.factors]))


def component(centre: np.ndarray, factor: np.ndarray) -> Proposal:
    """Make a mixture of one t density."""
    return Proposal(np.ones(1), centre[None], factor[None])


def log_volumes(factors: np.ndarray) -> np.ndarray:
    """Return the log determinants of triangular factors."""
    return np.log(factors.diagonal(axis1=1, axis2=2)).sum(axis=1)


def floored(weights: np.ndarray) -> np.ndarray:
    """Raise small weights to a floor, and normalise them again."""
    raised = np.maximum(weights, _LEAST_WEIGHT)
    return raised / raised.sum()
