"""A mixture of multivariate t densities that is close to the posterior of the covariance."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.optimize import minimize
from scipy.special import softmax

from neuromultiscale.samplers.varying.posterior import Posterior

_FREEDOM = 7
_ROUNDS = 3
_LEAST_WEIGHT = 0.05
_FIRST_STARTS = ((0.075, 0.1), (0.75, 1.0))  # These multiply the prior's median ranges and noise.
_RANDOM_STARTS = 2
_MOST_ROWS_FOR_RANDOM = 1500


class Proposal(NamedTuple):
    """A mixture of t densities, with the lower Cholesky `factors` of their scale matrices."""

    weights: np.ndarray
    centres: np.ndarray
    factors: np.ndarray

    def step(self, rng: Generator) -> tuple[int, np.ndarray]:
        """Draw a component, and a normal variate of its shape."""
        part = min(int(self.weights.cumsum().searchsorted(rng.random())), self.weights.size - 1)
        return part, self.factors[part] @ rng.standard_normal(self.centres.shape[1])

    def draw(self, rng: Generator) -> np.ndarray:
        part, step = self.step(rng)
        return self.centres[part] + step * math.sqrt(_FREEDOM / rng.chisquare(_FREEDOM))

    def log_parts(self, parameters: np.ndarray) -> np.ndarray:
        """Return each component's weighted log density, up to a shared constant."""
        whitened = np.linalg.solve(self.factors, (parameters - self.centres)[..., None])
        tails = (_FREEDOM + parameters.size) * np.log1p((whitened**2).sum(axis=(1, 2)) / _FREEDOM)
        return np.log(self.weights) - _log_volumes(self.factors) - tails / 2

    def log_density(self, parameters: np.ndarray) -> float:
        return np.logaddexp.reduce(self.log_parts(parameters))


def _log_volumes(factors: np.ndarray) -> np.ndarray:
    return np.log(factors.diagonal(axis1=1, axis2=2)).sum(axis=1)


def _floored(weights: np.ndarray) -> np.ndarray:
    """Raise small weights to a floor, and normalise them again."""
    raised = np.maximum(weights, _LEAST_WEIGHT)
    return raised / raised.sum()


def first_starts(posterior: Posterior, rng: Generator) -> np.ndarray:
    """Return the parameters from which to search for modes."""
    median = posterior.structure.unpack(posterior.mean)
    starts = []
    for range_factor, noise_factor in _FIRST_STARTS:
        start = median._replace(ranges=range_factor * median.ranges)
        start = start._replace(noise_sd=noise_factor * median.noise_sd)
        starts.append(posterior.structure.pack(start))
    count = _RANDOM_STARTS if posterior.design.n_rows <= _MOST_ROWS_FOR_RANDOM else 0
    random_starts = rng.normal(posterior.mean, 0.6 * posterior.sd, (count, posterior.mean.size))
    return np.vstack([starts, random_starts])


def _peaks(posterior: Posterior, starts: np.ndarray) -> list[tuple[float, np.ndarray]]:
    """Return the log densities and modes that the starts lead to, the highest first."""

    def loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        density, gradient = posterior.with_gradient(parameters)
        return -density / posterior.power, -gradient / posterior.power

    stop = {"ftol": 1e-7 / posterior.power, "maxcor": 30, "maxiter": 200}
    fits = [minimize(loss, x0, jac=True, bounds=posterior.bounds.T, options=stop) for x0 in starts]
    return [(-fit.fun * posterior.power, fit.x) for fit in sorted(fits, key=lambda fit: fit.fun)]


def _curvature(posterior: Posterior, mode: np.ndarray) -> np.ndarray:
    """Return the factor of Laplace's approximation, with no direction wider than the prior."""
    step = 1e-4
    shifted = [posterior.with_gradient(mode + step * row)[1] for row in np.diag(posterior.sd)]
    hessian = (posterior.with_gradient(mode)[1] - np.array(shifted)) * posterior.sd / step
    precisions, directions = np.linalg.eigh((hessian + hessian.T) / 2)
    root = posterior.sd[:, None] * directions / np.sqrt(precisions.clip(1, 1e12))
    return np.linalg.cholesky(root @ root.T)


def _laplace(posterior: Posterior, starts: np.ndarray) -> Proposal:
    """Put a component at each distinct mode that matters, and a wide one to look for plateaus."""
    kept: list[tuple[float, np.ndarray, np.ndarray]] = []
    peaks = _peaks(posterior, starts)
    for density, mode in peaks:
        gaps = (np.linalg.norm(np.linalg.solve(root, mode - other)) for _, other, root in kept)
        if density > peaks[0][0] - 12 and min(gaps, default=math.inf) > 1.5:
            kept.append((density, mode, _curvature(posterior, mode)))
    densities, centres, factors = map(np.array, zip(*kept, strict=True))
    weights = _floored(softmax(densities + _log_volumes(factors)))
    precision = np.linalg.inv(factors[0] @ factors[0].T) / 9 + np.diag(posterior.sd**-2) / 2
    wide = np.linalg.cholesky(np.linalg.inv(precision))
    weights = np.append(0.85 * weights, 0.15)
    return Proposal(weights, np.vstack([centres, centres[0]]), np.vstack([factors, [wide]]))


def _adapted(proposal: Proposal, draws: np.ndarray, weights: np.ndarray) -> Proposal:
    """Move each component part of the way to the weighted draws that it is responsible for."""
    shares = softmax([proposal.log_parts(draw) for draw in draws], axis=1).T * weights + 1e-100
    centres = []
    factors = []
    for share, centre, factor in zip(shares, proposal.centres, proposal.factors, strict=True):
        normalised = share / share.sum()
        rate = 1 / (1 + 2 * centre.size * (normalised @ normalised))
        centre = rate * normalised @ draws + (1 - rate) * centre
        centres.append(centre)
        scatter = (draws - centre).T * normalised @ (draws - centre)
        factors.append(np.linalg.cholesky(rate * scatter + (1 - rate) * factor @ factor.T))
    mixed = _floored((shares.sum(axis=1) + proposal.weights) / 2)
    return Proposal(mixed, np.array(centres), np.array(factors))


def fit_proposal(posterior: Posterior, starts: np.ndarray, rng: Generator) -> Proposal:
    """Refine Laplace's approximation by importance sampling while the weights are uneven."""
    proposal = _laplace(posterior, starts)
    for _ in range(_ROUNDS):
        draws = np.array([proposal.draw(rng) for _ in range(40 + 8 * posterior.mean.size)])
        weights = softmax([posterior.log_density(x) - proposal.log_density(x) for x in draws])
        proposal = _adapted(proposal, draws, weights)
        if 1 / (weights @ weights) > 0.45 * len(draws):
            break
    return proposal


def refit_proposal(posterior: Posterior, chains: np.ndarray, rng: Generator) -> Proposal:
    """Fit a proposal to (chain, draw, parameter) draws, and to the modes that they were near.

    A chain that sticks has found where a proposal is too thin, or a higher peak.
    """
    peaks = fit_proposal(posterior, chains[:, -1], rng)
    scale = (peaks.factors @ peaks.factors.mT).T @ peaks.weights
    late = chains[:, chains.shape[1] // 2 :]
    factors = [np.linalg.cholesky(np.cov(chain.T) + 0.3 * scale) for chain in late]
    weights = np.append(0.6 * peaks.weights, np.full(len(late), 0.4 / len(late)))
    centres = np.vstack([peaks.centres, late.mean(axis=1)])
    return Proposal(weights, centres, np.vstack([peaks.factors, factors]))
