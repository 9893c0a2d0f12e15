"""Metropolis-Hastings for the covariance's parameters, from a fitted multivariate t.

A likelihood costs the cube of the rows, so each proposal should be worth a whole draw.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.optimize import minimize
from scipy.special import softmax

from neuromultiscale.samplers.runner import Draws
from neuromultiscale.samplers.varying.posterior import Posterior

_FREEDOM, _ROUNDS, _WALKING = 8, 3, 0.25
_FIRST_RANGES = (0.3, 3.0)  # As multiples of the prior's median.


class Proposal(NamedTuple):
    centre: np.ndarray
    factor: np.ndarray  # Of its scale matrix.

    def draw(self, rng: Generator) -> np.ndarray:
        spread = math.sqrt(_FREEDOM / rng.chisquare(_FREEDOM))
        return self.centre + spread * self.factor @ rng.standard_normal(self.centre.size)

    def log_density(self, parameters: np.ndarray) -> float:
        squares = (np.linalg.solve(self.factor, parameters - self.centre) ** 2).sum()
        return -0.5 * (_FREEDOM + self.centre.size) * math.log1p(squares / _FREEDOM)


def _mode(posterior: Posterior) -> np.ndarray:
    """The better of the peaks that short ranges and long ones lead to."""

    def loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        density, gradient = posterior.with_gradient(parameters)
        return -density / posterior.power, -gradient / posterior.power

    typical, fits = posterior.structure.unpack(posterior.mean), []
    for factor in _FIRST_RANGES:
        start = posterior.structure.pack(typical._replace(ranges=factor * typical.ranges))
        stop = {"ftol": 1e-7 / posterior.power, "maxcor": 30, "maxiter": 200}
        fits.append(minimize(loss, start, jac=True, bounds=posterior.bounds.T, options=stop))
    return min(fits, key=lambda fit: fit.fun).x


def _laplace(posterior: Posterior) -> Proposal:
    """No direction is wider than the prior."""
    mode, sd, step = _mode(posterior), posterior.sd, 1e-4
    shifted = [posterior.with_gradient(mode + step * own)[1] for own in np.diag(sd)]
    hessian = (posterior.with_gradient(mode)[1] - np.array(shifted)) * sd / step
    precisions, directions = np.linalg.eigh((hessian + hessian.T) / 2)
    return Proposal(mode, sd[:, None] * directions / np.sqrt(precisions.clip(1)))


def fit_proposal(posterior: Posterior, rng: Generator) -> Proposal:
    """Laplace's approximation, moved towards its weighted draws while their weights are uneven."""
    proposal = _laplace(posterior)
    size = proposal.centre.size
    for _ in range(_ROUNDS):
        draws = np.array([proposal.draw(rng) for _ in range(40 + 8 * size)])
        weights = softmax([posterior.log_density(own) - proposal.log_density(own) for own in draws])
        if (effective := 1 / (weights @ weights)) > 0.45 * len(draws):
            break
        trust, mean = effective / (effective + 2 * size), weights @ draws
        centre = trust * mean + (1 - trust) * proposal.centre
        scatter = (draws - centre).T * weights @ (draws - centre)
        scale = trust * scatter + (1 - trust) * proposal.factor @ proposal.factor.T
        proposal = Proposal(centre, np.linalg.cholesky(scale))
    return proposal


@dataclass
class State:
    parameters: np.ndarray
    density: float


class CovarianceSampler(NamedTuple):
    """Some steps are a random walk's, which frees a chain from where the proposal is too thin."""

    posterior: Posterior
    proposal: Proposal

    @property
    def batch(self) -> int:
        return 5

    def init(self, rng: Generator) -> State:
        parameters = self.proposal.draw(rng).clip(*self.posterior.bounds)
        return State(parameters, self.posterior.log_density(parameters))

    def _move(self, state: State, rng: Generator) -> np.ndarray:
        proposal, size = self.proposal, state.parameters.size
        if rng.random() < _WALKING:
            step = proposal.factor @ rng.standard_normal(size) * 2 / math.sqrt(size)
            other, log_ratio = state.parameters + step, 0.0
        else:
            other = proposal.draw(rng)
            log_ratio = proposal.log_density(state.parameters) - proposal.log_density(other)
        density = self.posterior.log_density(other)
        if -rng.standard_exponential() < density - state.density + log_ratio:
            state.parameters, state.density = other, density
        return state.parameters

    def step(self, state: State, n_draws: int, rng: Generator) -> Draws:
        return {"parameters": np.array([self._move(state, rng) for _ in range(n_draws)])}
