"""A scalar on a tensor: PARAFAC regression under the M-DGDP prior."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from neuromultiscale.samplers.core.compilation import entry_point
from neuromultiscale.samplers.core.intercepts import group_variances, start_intercepts
from neuromultiscale.samplers.core.likelihoods import GAUSSIAN, LEAST_VARIANCE, Outcome
from neuromultiscale.samplers.core.runner import Draws, stack
from neuromultiscale.samplers.lowrank import double_pareto, shrinkage, smoothness
from neuromultiscale.samplers.lowrank.ridge import Nuisance, Ridge, Solution, working_data
from neuromultiscale.samplers.lowrank.shrinkage import INACTIVE, RankPrior, Scales, amplitude
from neuromultiscale.samplers.numerics.variates import accepts, draw_step


class PredictorState(NamedTuple):
    """The state of a PARAFAC regression's chain.

    Attributes
    ----------
    margins
        Each axis has (rank, size) margins, at unit variance.
    correlations
        Each axis has one AR(1) correlation.
    fit, alone
        They belong to the full model, and to that of the covariates without the tensor.
    """

    margins: list[np.ndarray]
    correlations: np.ndarray
    scales: Scales
    fit: Nuisance
    alone: Nuisance


@entry_point
def _draw_local_sds(
    prior: RankPrior, scales: Scales, margin: np.ndarray, rho: float, rate: float, rng: Generator
) -> np.ndarray:
    """Rebalance an axis's margins, and draw the prior SD of each innovation given them."""
    sds = np.empty(margin.shape)
    entries = np.empty(margin.shape[1])
    for rank in range(len(margin)):
        factor = 1.0
        for index in range(entries.size):
            entries[index] = smoothness.innovation(margin[rank], index, rho)
        for _ in range(3):
            factor *= double_pareto.rebalance(prior, scales, rank, entries, rate, math.nan, rng)
        lambda_ = double_pareto.draw_lambda(entries, rate, rng)
        for index in range(entries.size):
            margin[rank, index] *= factor
            variance = double_pareto.draw_entry_variance(entries[index], lambda_, rng)
            sds[rank, index] = math.sqrt(variance)
    return sds


@entry_point
def _draw_scales(
    prior: RankPrior, scales: Scales, gram: np.ndarray, linear: np.ndarray, rng: Generator
) -> None:
    """Draw the variances. Amplitudes `a` have log likelihood `linear @ a - a @ gram @ a / 2`."""
    for rank in range(linear.size):
        shift = linear[rank]
        for other in range(linear.size):
            if other != rank:
                shift -= gram[rank, other] * amplitude(scales.log_variance[other], prior.power)
        shrinkage.draw_scale(prior, scales, rank, gram[rank, rank], shift, rng)
    shrinkage.rearrange(prior, scales, rng)


@entry_point
def _resized_prior(prior: RankPrior, scales: Scales, shift: float) -> float:
    """Return the log prior if every active rank had its log variance raised by `shift`."""
    values = scales.log_variance.copy()
    for rank in range(values.size):
        if values[rank] > INACTIVE:
            values[rank] += shift
            if values[rank] <= INACTIVE:
                return -math.inf
    return shrinkage.log_prior(prior, Scales(values, scales.order, scales.spare))


@dataclass(frozen=True)
class PredictorSampler:
    """A chain that draws one axis's margins at a time, for all ranks at once.

    Attributes
    ----------
    tensor
        It is (subjects, d1, ..., dD), in single precision.
    fixed
        It is (subjects, terms), with each term times the SD of its prior.
    sweeps
        There are this many sweeps to a draw.
    """

    outcome: Outcome
    tensor: np.ndarray
    fixed: np.ndarray
    rank: int
    smooth: bool
    sweeps: int
    batch = 2

    @cached_property
    def prior(self) -> RankPrior:
        return shrinkage.dirichlet_prior(self.rank, self.tensor.ndim - 1)

    @property
    def rate(self) -> float:
        """This is the rate of the gamma prior on each margin's lambda."""
        return 3 ** (0.25 / self.prior.power)

    def init(self, rng: Generator) -> PredictorState:
        margins = [rng.normal(0, 0.3, (self.rank, size)) for size in self.tensor.shape[1:]]
        group = self.outcome.intercepts.group
        n_fixed = self.fixed.shape[1]
        fits = (Nuisance(np.zeros(n_fixed), 1.0, start_intercepts(group)) for _ in range(2))
        correlations = self.smooth * rng.uniform(0.5, 0.9, len(margins))
        margins = list(map(smoothness.accumulate, margins, correlations))
        return PredictorState(margins, correlations, shrinkage.first_scales(self.rank, rng), *fits)

    def amplitudes(self, state: PredictorState) -> np.ndarray:
        """Return what multiplies each rank's outer product."""
        return np.array([amplitude(value, self.prior.power) for value in state.scales.log_variance])

    def _designs(self, margins: list[np.ndarray]) -> Iterator[tuple[int, np.ndarray]]:
        """Yield each axis, with the (subjects, rank, size) sums over the other axes' margins.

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
                design = partial
                left = inner
                for other in (other for other in inner if other != axis):
                    kept = [each for each in left if each != other]
                    factor = margins[other].astype(np.float32), [51, other]
                    design = np.einsum(design, [50, 51, *left], *factor, [50, 51, *kept])
                    left = kept
                yield axis, np.ascontiguousarray(design, float)

    def _move_collapsed(
        self,
        state: PredictorState,
        axis: int,
        regression_at: Callable[[float], Ridge],
        rng: Generator,
    ) -> Solution:
        """Move the correlation, the size of the tensor and the noise, without this axis's margins.

        Given so many entries, none of them could move far.
        """
        power = self.prior.power

        def density(solution: Solution) -> float:
            ranks = _resized_prior(self.prior, state.scales, math.log(solution.size) / power)
            noise = 0.5 * math.log(solution.variance) - math.log1p(solution.variance)
            return solution.log_evidence + ranks + noise

        rho = state.correlations[axis]
        variance = state.fit.variance
        current = regression_at(rho).given(1.0, variance)
        other = 1 - (1 - rho) * math.exp(draw_step(rng))
        if self.smooth and 0 <= other < 1 and current.regression.columns.size:
            regression = regression_at(other)  # It is resized to explain as much as before.
            ratio = np.linalg.norm(current.regression.columns) / np.linalg.norm(regression.columns)
            proposed = regression.given(float(ratio), variance)
            log_jacobian = math.log((1 - other) / (1 - rho))
            if accepts(density(proposed) - density(current) + log_jacobian, rng):
                current = proposed
                state.correlations[axis] = other
        if self.outcome.family == GAUSSIAN and math.isnan(self.outcome.known_variance):
            variance *= math.exp(2 * draw_step(rng))
        if variance >= LEAST_VARIANCE:
            size = current.size * math.exp(draw_step(rng) / 2)
            proposed = current.regression.given(size, variance)
            if accepts(density(proposed) - density(current), rng):
                current = proposed
        log_variances = state.scales.log_variance
        state.fit.variance = current.variance
        log_variances[log_variances > INACTIVE] += math.log(current.size) / power
        return current

    def _update_axis(
        self, state: PredictorState, axis: int, design: np.ndarray, rng: Generator
    ) -> None:
        """Draw one axis's margins, the nuisance parameters and the ranks' variances.

        The inactive ranks' margins are integrated out until they are redrawn from the prior.
        """
        margin = state.margins[axis]
        fit = state.fit
        rho = state.correlations[axis]
        sizes = self.amplitudes(state)
        active = np.flatnonzero(sizes)
        predictor = self.fixed @ fit.fixed + np.tensordot(design, margin * sizes[:, None])
        outcome = self.outcome._replace(intercepts=fit.intercepts)
        fit.variance, response, root = working_data(outcome, predictor, fit.variance, rng)
        if self.smooth:
            rho = smoothness.draw_correlation(margin[active], rho, self.rate, rng)
            state.correlations[axis] = rho
        sds = _draw_local_sds(self.prior, state.scales, margin, rho, self.rate, rng)
        design *= root[:, None, None]
        fixed = self.fixed * root[:, None]
        scaled = self.amplitudes(state)[:, None] * sds

        def regression_at(rho: float) -> Ridge:
            columns = smoothness.innovation_columns(design, active, scaled, rho)
            return Ridge.of(fixed, columns, root * response)

        fit.fixed, coef = self._move_collapsed(state, axis, regression_at, rng).draw(rng)
        prior_scales = self.rate / rng.standard_gamma(double_pareto.SHAPE, (self.rank, 1))
        entries = rng.laplace(0, prior_scales, sds.shape)
        entries[active] = coef.reshape(-1, margin.shape[1]) * sds[active]
        margin[:] = smoothness.accumulate(entries, state.correlations[axis])
        parts = np.einsum("nrk,rk->rn", design, margin) / math.sqrt(fit.variance)
        rest = (root * response - fixed @ fit.fixed) / math.sqrt(fit.variance)
        _draw_scales(self.prior, state.scales, parts @ parts.T, parts @ rest, rng)

    def _update_alone(self, fit: Nuisance, rng: Generator) -> None:
        """Update the model that has the covariates without the tensor."""
        predictor = self.fixed @ fit.fixed
        outcome = self.outcome._replace(intercepts=fit.intercepts)
        fit.variance, response, root = working_data(outcome, predictor, fit.variance, rng)
        regression = Ridge.of(self.fixed * root[:, None], self.fixed[:, :0], root * response)
        fit.fixed, _ = regression.given(1.0, fit.variance).draw(rng)

    def _draw(self, state: PredictorState, rng: Generator) -> Draws:
        """Sweep over the axes, and record the result."""
        for _ in range(self.sweeps):
            for axis, design in self._designs(state.margins):
                self._update_axis(state, axis, design, rng)
            if len(state.margins) == 2:
                rows, columns = state.margins
                amplitudes = self.amplitudes(state)
                smoothness.shear(rows, columns, amplitudes, state.correlations, self.rate, rng)
            self._update_alone(state.alone, rng)
        first, *others = state.margins
        return {
            "margins": np.hstack([first * self.amplitudes(state)[:, None], *others], dtype="f4"),
            "correlation": state.correlations.copy(),
            "fixed": np.array([state.alone.fixed, state.fit.fixed]),
            "variance": np.array([state.alone.variance, state.fit.variance]),
            "group_variance": np.array(
                [group_variances(state.alone.intercepts), group_variances(state.fit.intercepts)]
            ),
        }

    def step(self, state: PredictorState, n_draws: int, rng: Generator) -> Draws:
        return stack([self._draw(state, rng) for _ in range(n_draws)])
