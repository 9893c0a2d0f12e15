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

_RANDOM_WALK_SHARE = 0.2


@dataclass
class CovarianceState:
    """The current parameters, and their log posterior density."""

    parameters: np.ndarray
    density: float


class CovarianceSampler(NamedTuple):
    """An independence sampler, whose few random-walk steps free it where the proposal is thin."""

    posterior: Posterior
    proposal: Proposal
    batch: int = 5

    def init(self, rng: Generator) -> CovarianceState:
        parameters = self.proposal.draw(rng).clip(*self.posterior.bounds)
        return CovarianceState(parameters, self.posterior.log_density(parameters))

    def _move(self, state: CovarianceState, rng: Generator) -> np.ndarray:
        """Make one Metropolis-Hastings step, and return the parameters after it."""
        proposal = self.proposal
        if rng.random() < _RANDOM_WALK_SHARE:
            other = state.parameters + proposal.step(rng)[1] * 2 / math.sqrt(state.parameters.size)
            log_ratio = 0.0
        else:
            other = proposal.draw(rng)
            log_ratio = proposal.log_density(state.parameters) - proposal.log_density(other)
        density = self.posterior.log_density(other)
        if -rng.standard_exponential() < density - state.density + log_ratio:
            state.parameters = other
            state.density = density
        return state.parameters

    def step(self, state: CovarianceState, n_draws: int, rng: Generator) -> Draws:
        return {"parameters": np.array([self._move(state, rng) for _ in range(n_draws)])}
