"""Metropolis-Hastings for the covariance's parameters, from a proposal fitted beforehand.

A likelihood costs the cube of the rows, so each proposal should be worth a whole draw.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from neuromultiscale.samplers.core.runner import Draws
from neuromultiscale.samplers.varying.posterior import Posterior
from neuromultiscale.samplers.varying.proposal import Proposal

_NEAR_SHARE = 0.1
_CORRELATIONS = (0.4, 0.9)


@dataclass
class CovarianceState:
    """The current parameters, and their log posterior density."""

    parameters: np.ndarray
    density: float


class CovarianceSampler(NamedTuple):
    """An independence sampler, whose few local steps free it where the proposal is thin."""

    posterior: Posterior
    proposal: Proposal
    batch: int = 50

    def init(self, rng: Generator) -> CovarianceState:
        parameters = self.proposal.draw(1, rng)[0].clip(*self.posterior.bounds)
        return CovarianceState(parameters, self.posterior.log_density(parameters))

    def step(self, state: CovarianceState, n_draws: int, rng: Generator) -> Draws:
        """Both kinds of step leave the proposal invariant, so they have one acceptance ratio."""
        posterior = self.posterior.for_thread()
        proposal = self.proposal
        draws = proposal.draw(n_draws, rng)
        offered = proposal.log_density(draws)
        current = proposal.log_density(state.parameters[None])[0]
        for index in range(n_draws):
            if rng.random() < _NEAR_SHARE:
                correlation = rng.uniform(*_CORRELATIONS)
                draws[index] = proposal.draw_near(state.parameters, correlation, rng)
                offered[index] = proposal.log_density(draws[index, None])[0]
            density = posterior.log_density(draws[index])
            if -rng.standard_exponential() < density - state.density + current - offered[index]:
                state.parameters = draws[index].copy()
                state.density = density
                current = offered[index]
            draws[index] = state.parameters
        return {"parameters": draws}
