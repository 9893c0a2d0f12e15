"""A scalar on a tensor: PARAFAC regression under the M-DGDP prior."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from neuromultiscale.samplers.compilation import entry_point
from neuromultiscale.samplers.likelihoods import Outcome
from neuromultiscale.samplers.lowrank.blocks import Fit, draw_block
from neuromultiscale.samplers.lowrank.margins import (
    SHAPE,
    draw_entry_variance,
    draw_lambda,
    rebalance,
)
from neuromultiscale.samplers.lowrank.scales import (
    RankPrior,
    Scales,
    amplitude,
    dirichlet_prior,
    draw_scale,
    first_scales,
    rearrange,
)
from neuromultiscale.samplers.lowrank.smoothness import (
    accumulate,
    draw_correlation,
    innovation,
    innovation_columns,
    shear,
)
from neuromultiscale.samplers.runner import Draws, stack

# A block costs the cube of its subjects or of its coefficients, whichever are fewer.
_LARGEST_SOLVE = 400


class State(NamedTuple):
    margins: list[np.ndarray]  # (rank, size) for each axis, at unit variance.
    correlations: np.ndarray  # For each axis.
    scales: Scales
    fit: Fit
    alone: Fit  # Of the covariates without the tensor.


@entry_point
def _draw_local_sds(
    prior: RankPrior,
    scales: Scales,
    power: float,
    margin: np.ndarray,
    rho: float,
    rate: float,
    rng: Generator,
) -> np.ndarray:
    """Rebalance an axis's margins, and draw the prior SD of each innovation given them."""
    sds, entries = np.empty(margin.shape), np.empty(margin.shape[1])
    for rank in range(len(margin)):
        factor = 1.0
        for place in range(entries.size):
            entries[place] = innovation(margin[rank], place, rho)
        for _ in range(3):
            factor *= rebalance(prior, scales, rank, power, entries, rate, math.nan, rng)
        lambda_ = draw_lambda(entries, rate, rng)
        for place in range(entries.size):
            margin[rank, place] *= factor
            sds[rank, place] = math.sqrt(draw_entry_variance(entries[place], lambda_, rng))
    return sds


@entry_point
def _draw_scales(
    prior: RankPrior,
    scales: Scales,
    power: float,
    gram: np.ndarray,
    linear: np.ndarray,
    rng: Generator,
) -> None:
    """The amplitudes `a` have log likelihood `linear @ a - a @ gram @ a / 2`."""
    for rank in range(linear.size):
        own = linear[rank]
        for other in range(linear.size):
            if other != rank:
                own -= gram[rank, other] * amplitude(scales.log_variance[other], power)
        draw_scale(prior, scales, rank, power, gram[rank, rank], own, rng)
    rearrange(prior, scales, rng)


@dataclass(frozen=True)
class PredictorSampler:
    """Draws one axis's margins at a time, for many ranks at once."""

    outcome: Outcome
    tensor: np.ndarray  # (subjects, d1, ..., dD), in single precision.
    fixed: np.ndarray  # (subjects, terms), each times the SD of its prior.
    rank: int
    smooth: bool
    sweeps: int  # For each draw.
    batch = 2

    @property
    def power(self) -> float:
        return (self.tensor.ndim - 1) / 2

    @property
    def rate(self) -> float:
        return 3 ** (0.25 / self.power)

    def init(self, rng: Generator) -> State:
        margins = [rng.normal(0, 0.3, (self.rank, size)) for size in self.tensor.shape[1:]]
        fits = (Fit(np.zeros(self.fixed.shape[1]), 1.0) for _ in range(2))
        correlations = self.smooth * rng.uniform(0.5, 0.9, len(margins))
        margins = list(map(accumulate, margins, correlations))
        return State(margins, correlations, first_scales(self.rank, rng), *fits)

    def amplitudes(self, state: State) -> np.ndarray:
        return np.array([amplitude(value, self.power) for value in state.scales.log_variance])

    def _designs(self, margins: list[np.ndarray]) -> Iterator[tuple[int, np.ndarray]]:
        """Each axis, with the (subjects, rank, size) sums over the other axes' margins.

        Reading the tensor is the main cost, and one reading serves all the axes but one.
        """
        n_subjects, *shape = self.tensor.shape
        axes = list(range(len(shape)))
        for outer in (axes[-1], 0):
            rows = self.tensor.reshape(n_subjects, shape[0], -1)
            if outer:
                rows = self.tensor.reshape(n_subjects, -1, shape[-1]).swapaxes(1, 2)
            inner = [axis for axis in axes if axis != outer]
            partial = margins[outer].astype(np.float32) @ rows
            partial = partial.reshape(n_subjects, self.rank, *(shape[axis] for axis in inner))
            for axis in inner if outer else inner[::-1]:
                design, left = partial, inner
                for other in (other for other in inner if other != axis):
                    kept = [each for each in left if each != other]
                    factor = margins[other].astype(np.float32), [51, other]
                    design = np.einsum(design, [50, 51, *left], *factor, [50, 51, *kept])
                    left = kept
                yield axis, np.ascontiguousarray(design, float)

    def _update_axis(
        self, state: State, prior: RankPrior, axis: int, design: np.ndarray, rng: Generator
    ) -> None:
        margin, n_subjects = state.margins[axis], len(design)
        rho = state.correlations[axis]
        asleep = self.amplitudes(state) == 0
        if self.smooth:  # The sleeping margins are integrated out, and then redrawn.
            rho = state.correlations[axis] = draw_correlation(margin[~asleep], rho, self.rate, rng)
        spreads = self.rate / rng.standard_gamma(SHAPE, (asleep.sum(), 1))
        margin[asleep] = accumulate(rng.laplace(0, spreads, margin[asleep].shape), rho)
        sds = _draw_local_sds(prior, state.scales, self.power, margin, rho, self.rate, rng)
        sizes = self.amplitudes(state)
        awake = rng.permutation(np.flatnonzero(sizes))
        n_blocks = math.ceil(awake.size * margin.shape[1] / _LARGEST_SOLVE)
        n_blocks = 1 if n_subjects <= _LARGEST_SOLVE else max(min(n_blocks, awake.size), 1)
        parts = np.einsum("nrk,rk->nr", design, margin)
        for block in np.array_split(awake, n_blocks):
            columns = innovation_columns(design, block, sizes[:, None] * sds, rho)
            own = parts[:, block] @ sizes[block]
            offset = parts @ sizes - own
            coef, weight, response = draw_block(
                self.outcome, self.fixed, state.fit, columns, offset, own, rng
            )
            margin[block] = accumulate(coef.reshape(-1, margin.shape[1]) * sds[block], rho)
            parts[:, block] = np.einsum("nrk,rk->nr", design[:, block], margin[block])
        weighted = parts.T * weight
        _draw_scales(prior, state.scales, self.power, weighted @ parts, weighted @ response, rng)

    def _draw(self, state: State, prior: RankPrior, rng: Generator) -> Draws:
        nothing = np.zeros(len(self.tensor))
        for _ in range(self.sweeps):
            for axis, design in self._designs(state.margins):
                self._update_axis(state, prior, axis, design, rng)
            if len(state.margins) == 2:
                rows, columns = state.margins
                shear(rows, columns, self.amplitudes(state), state.correlations, self.rate, rng)
        for _ in range(2):
            no_columns = self.fixed[:, :0]
            draw_block(self.outcome, self.fixed, state.alone, no_columns, nothing, nothing, rng)
        first, *others = state.margins
        return {
            "margins": np.hstack([first * self.amplitudes(state)[:, None], *others], dtype="f4"),
            "correlation": state.correlations.copy(),
            "fixed": np.array([state.alone.fixed, state.fit.fixed]),
            "variance": np.array([state.alone.variance, state.fit.variance]),
        }

    def step(self, state: State, n_draws: int, rng: Generator) -> Draws:
        prior = dirichlet_prior(self.rank, self.tensor.ndim - 1)
        return stack([self._draw(state, prior, rng) for _ in range(n_draws)])
