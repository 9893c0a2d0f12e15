"""A scalar on a tensor: PARAFAC regression under the M-DGDP prior."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from neuromultiscale.samplers.core.compilation import entry_point
from neuromultiscale.samplers.core.likelihoods import GAUSSIAN, LEAST_VARIANCE, Outcome
from neuromultiscale.samplers.core.runner import Draws, stack
from neuromultiscale.samplers.lowrank.margins import (
    SHAPE,
    draw_entry_variance,
    draw_lambda,
    rebalance,
)
from neuromultiscale.samplers.lowrank.ridge import Fit, Regression, Solution, working_data
from neuromultiscale.samplers.lowrank.shrinkage import (
    ASLEEP,
    RankPrior,
    Scales,
    accepts,
    amplitude,
    dirichlet_prior,
    draw_scale,
    first_scales,
    log_prior,
    rearrange,
)
from neuromultiscale.samplers.lowrank.smoothness import (
    accumulate,
    draw_correlation,
    innovation,
    innovation_columns,
    shear,
)
from neuromultiscale.samplers.numerics.variates import draw_step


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


@entry_point
def _resized_prior(prior: RankPrior, scales: Scales, shift: float) -> float:
    """The log prior if every rank that is awake had its log variance raised by `shift`."""
    values = scales.log_variance.copy()
    for rank in range(values.size):
        if values[rank] > ASLEEP:
            values[rank] += shift
            if values[rank] <= ASLEEP:
                return -math.inf
    return log_prior(prior, Scales(values, scales.order, scales.spare))


@dataclass(frozen=True)
class PredictorSampler:
    """Draws one axis's margins at a time, for all ranks at once."""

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

    def _move_collapsed(
        self,
        state: State,
        prior: RankPrior,
        axis: int,
        regression_at: Callable[[float], Regression],
        rng: Generator,
    ) -> Solution:
        """Move the correlation, the size of the tensor and the noise, without this axis's margins.

        Given so many entries, none of them could move far.
        """

        def density(solution: Solution) -> float:
            ranks = _resized_prior(prior, state.scales, math.log(solution.size) / self.power)
            noise = 0.5 * math.log(solution.variance) - math.log1p(solution.variance)
            return solution.log_evidence + ranks + noise

        rho, variance = state.correlations[axis], state.fit.variance
        current = regression_at(rho).given(1.0, variance)
        other = 1 - (1 - rho) * math.exp(draw_step(rng))
        if self.smooth and 0 <= other < 1 and current.regression.columns.size:
            regression = regression_at(other)  # It is resized to explain as much as before.
            size = np.linalg.norm(current.regression.columns) / np.linalg.norm(regression.columns)
            proposed = regression.given(float(size), variance)
            if accepts(
                density(proposed) - density(current) + math.log((1 - other) / (1 - rho)), rng
            ):
                current, state.correlations[axis] = proposed, other
        if self.outcome.family == GAUSSIAN and math.isnan(self.outcome.known_variance):
            variance *= math.exp(2 * draw_step(rng))
        if variance >= LEAST_VARIANCE:
            proposed = current.regression.given(
                current.size * math.exp(draw_step(rng) / 2), variance
            )
            if accepts(density(proposed) - density(current), rng):
                current = proposed
        logs, state.fit.variance = state.scales.log_variance, current.variance
        logs[logs > ASLEEP] += math.log(current.size) / self.power
        return current

    def _update_axis(
        self, state: State, prior: RankPrior, axis: int, design: np.ndarray, rng: Generator
    ) -> None:
        """The sleeping ranks' margins are integrated out until they are redrawn from the prior."""
        margin, fit, rho = state.margins[axis], state.fit, state.correlations[axis]
        awake = np.flatnonzero(sizes := self.amplitudes(state))
        predictor = self.fixed @ fit.fixed + np.tensordot(design, margin * sizes[:, None])
        fit.variance, response, root = working_data(self.outcome, predictor, fit.variance, rng)
        if self.smooth:
            rho = state.correlations[axis] = draw_correlation(margin[awake], rho, self.rate, rng)
        sds = _draw_local_sds(prior, state.scales, self.power, margin, rho, self.rate, rng)
        design *= root[:, None, None]
        fixed, scaled = self.fixed * root[:, None], self.amplitudes(state)[:, None] * sds

        def regression_at(rho: float) -> Regression:
            columns = innovation_columns(design, awake, scaled, rho)
            return Regression.of(fixed, columns, root * response)

        fit.fixed, coef = self._move_collapsed(state, prior, axis, regression_at, rng).draw(rng)
        entries = rng.laplace(0, self.rate / rng.standard_gamma(SHAPE, (self.rank, 1)), sds.shape)
        entries[awake] = coef.reshape(-1, margin.shape[1]) * sds[awake]
        margin[:] = accumulate(entries, state.correlations[axis])
        parts = np.einsum("nrk,rk->rn", design, margin) / math.sqrt(fit.variance)
        rest = (root * response - fixed @ fit.fixed) / math.sqrt(fit.variance)
        _draw_scales(prior, state.scales, self.power, parts @ parts.T, parts @ rest, rng)

    def _update_alone(self, fit: Fit, rng: Generator) -> None:
        predictor = self.fixed @ fit.fixed
        fit.variance, response, root = working_data(self.outcome, predictor, fit.variance, rng)
        regression = Regression.of(self.fixed * root[:, None], self.fixed[:, :0], root * response)
        fit.fixed, _ = regression.given(1.0, fit.variance).draw(rng)

    def _draw(self, state: State, prior: RankPrior, rng: Generator) -> Draws:
        for _ in range(self.sweeps):
            for axis, design in self._designs(state.margins):
                self._update_axis(state, prior, axis, design, rng)
            if len(state.margins) == 2:
                rows, columns = state.margins
                shear(rows, columns, self.amplitudes(state), state.correlations, self.rate, rng)
            self._update_alone(state.alone, rng)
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
