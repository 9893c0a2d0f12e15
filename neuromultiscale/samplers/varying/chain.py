"""Metropolis-Hastings for the covariance's parameters, from a proposal fitted beforehand.

A likelihood costs the cube of the rows, so each proposal should be worth a whole draw.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from neuromultiscale.samplers.core.runner import Draws
from neuromultiscale.samplers.varying.posterior import Posterior
from neuromultiscale.samplers.varying.proposal import Proposal

_WALKING = 0.2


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
            other, log_ratio = state.parameters + proposal.step(rng)[1] * 2 / math.sqrt(size), 0.0
        else:
            other = proposal.draw(rng)
            log_ratio = proposal.log_density(state.parameters) - proposal.log_density(other)
        density = self.posterior.log_density(other)
        if -rng.standard_exponential() < density - state.density + log_ratio:
            state.parameters, state.density = other, density
        return state.parameters

    def step(self, state: State, n_draws: int, rng: Generator) -> Draws:
        return {"parameters": np.array([self._move(state, rng) for _ in range(n_draws)])}
