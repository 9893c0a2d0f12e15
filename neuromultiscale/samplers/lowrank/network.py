"""A symmetric matrix on a vector, with a spike and slab on each node."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.random import Generator
from scipy.spatial.distance import squareform

from neuromultiscale.samplers.core.runner import Draws, stack
from neuromultiscale.samplers.lowrank.estimates import Noise, conditional_error, draw_amounts
from neuromultiscale.samplers.lowrank.nodes import Nodes, first_nodes, sweep_nodes
from neuromultiscale.samplers.lowrank.response import DRAWS_A_RUN
from neuromultiscale.samplers.lowrank.shrinkage import RankPrior, amplitude, stick_prior


def heights(nodes: Nodes) -> np.ndarray:
    """Return each rank's signed amplitude."""
    return nodes.signs * [amplitude(value, 1.0) for value in nodes.scales.log_variance]


def effects(nodes: Nodes) -> np.ndarray:
    """Return the effect on each edge."""
    return squareform((nodes.loadings.T * heights(nodes)) @ nodes.loadings, checks=False)


@dataclass(frozen=True)
class NetworkSampler:
    """A chain over each predictor's matrix of effects.

    Attributes
    ----------
    estimates
        They are (predictors, edges), with edges in the order of the upper triangle's rows.
    sweeps
        There are this many sweeps to a draw.
    """

    estimates: np.ndarray
    precision: np.ndarray
    noise: Noise
    rank: int
    sweeps: int
    batch = 10

    @cached_property
    def prior(self) -> RankPrior:
        """The total is inverse-gamma. If it could vanish, a node's inclusion would mean nothing."""
        return stick_prior(self.rank, 2, -2.0, 0.0, 1.0)

    def init(self, rng: Generator) -> list[Nodes]:
        n_nodes = len(squareform(self.noise.weight))
        return [first_nodes(self.rank, n_nodes, rng) for _ in self.estimates]

    def _draw(self, state: list[Nodes], rng: Generator) -> Draws:
        """Sweep over the noise patterns and each predictor's nodes, and record the result."""
        precision = self.precision
        fitted = np.array(list(map(effects, state)))
        weights = [factor * squareform(self.noise.weight) for factor in precision.diagonal()]
        for _ in range(self.sweeps):
            amounts = draw_amounts(self.noise, self.estimates - fitted, precision, rng)
            cleaned = self.estimates - amounts @ self.noise.patterns
            for predictor, nodes in enumerate(state):
                error = conditional_error(cleaned - fitted, precision, predictor)
                target = error + fitted[predictor]
                sweep_nodes(nodes, self.prior, squareform(target), weights[predictor], rng)
                fitted[predictor] = effects(nodes)
        return {
            "loadings": np.array([nodes.loadings for nodes in state], "f4"),
            "heights": np.array(list(map(heights, state)), "f4"),
        }

    def step(self, state: list[Nodes], n_draws: int, rng: Generator) -> Draws:
        return stack([self._draw(state, rng) for _ in range(n_draws)])


@dataclass(frozen=True)
class NetworkRuns:
    """Independent runs of that chain, each with draws from its middle to its end."""

    chain: NetworkSampler
    n_moves: int  # A run has this many sweeps.
    batch = DRAWS_A_RUN

    def init(self, rng: Generator) -> None:
        """Return no state, since a run owes nothing to the one before."""

    def step(self, _: None, n_draws: int, rng: Generator) -> Draws:
        n_stages = 2 * (DRAWS_A_RUN - 1)
        chain = replace(self.chain, sweeps=math.ceil(self.n_moves / n_stages))
        draws = chain.step(chain.init(rng), n_stages, rng)
        return {name: values[-n_draws:] for name, values in draws.items()}
