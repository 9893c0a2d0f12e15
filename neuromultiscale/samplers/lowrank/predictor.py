"""A scalar on a tensor: PARAFAC regression under the M-DGDP prior, with boxes beside it."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from neuromultiscale.samplers.core.compilation import entry_point
from neuromultiscale.samplers.core.intercepts import group_variances, start_intercepts
from neuromultiscale.samplers.core.likelihoods import GAUSSIAN, Outcome
from neuromultiscale.samplers.core.runner import Draws, stack
from neuromultiscale.samplers.lowrank import double_pareto, shrinkage, smoothness
from neuromultiscale.samplers.lowrank.box_shapes import N_BOXES, box_margins
from neuromultiscale.samplers.lowrank.boxes import BoxDesign, box_columns, move_boxes
from neuromultiscale.samplers.lowrank.designs import axis_designs
from neuromultiscale.samplers.lowrank.overrelaxation import Ranks, n_sweeps, overrelax
from neuromultiscale.samplers.lowrank.ridge import Nuisance, Ridge, Solution, working_data
from neuromultiscale.samplers.lowrank.shrinkage import INACTIVE, RankPrior, Scales, amplitude
from neuromultiscale.samplers.numerics.variates import accepts, draw_step
from neuromultiscale.samplers.numerics.vectors import add_scaled

# Of the noise, over the outcome's. With fewer subjects than entries, the data cannot rule out that
# there is no noise at all, and a chain that strays towards none hardly moves.
_LEAST_VARIANCE = 1e-6


class PredictorState(NamedTuple):
    """The state of a PARAFAC regression's chain.

    Attributes
    ----------
    margins
        Each axis has (rank, size) margins, at unit variance.
    correlations
        Each axis has one AR(1) correlation.
    boxes, heights
        They are (boxes, axes, 4) edges, and what multiplies each box.
    fit, alone
        They belong to the full model, and to that of the covariates without the tensor.
    """

    margins: list[np.ndarray]
    correlations: np.ndarray
    scales: Scales
    boxes: np.ndarray
    heights: np.ndarray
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
def _rank_parts(design: np.ndarray, margin: np.ndarray) -> np.ndarray:
    """Return each rank's (ranks, subjects) part of the predictor, at an amplitude of 1."""
    parts = np.zeros((len(margin), design.shape[2]))
    for rank in range(len(margin)):
        for index in range(margin.shape[1]):
            add_scaled(parts[rank], margin[rank, index], design[rank, index])
    return parts


@entry_point
def _draw_scales(
    prior: RankPrior, scales: Scales, gram: np.ndarray, linear: np.ndarray, rng: Generator
) -> None:
    """Draw the variances. Amplitudes `a` have log likelihood `linear @ a - a @ gram @ a / 2`."""
    shrinkage.redraw_dirichlet(prior, scales, gram, linear, rng)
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
        It is (d1, ..., dD, subjects), in single precision.
    fixed
        It is (terms, subjects), with each term times the SD of its prior.
    sweeps
        There are this many sweeps to a draw.
    box_design
        Without it there are no boxes.
    """

    outcome: Outcome
    tensor: np.ndarray
    fixed: np.ndarray
    rank: int
    smooth: bool
    sweeps: int
    box_design: BoxDesign | None = None
    batch = 2

    @cached_property
    def prior(self) -> RankPrior:
        """Beside boxes, ranks that vanished would leave intervals of no width everywhere else."""
        return shrinkage.dirichlet_prior(self.rank, self.tensor.ndim - 1, not self.smooth)

    @property
    def rate(self) -> float:
        """This is the rate of the gamma prior on each margin's lambda."""
        return 3 ** (0.25 / self.prior.power)

    @property
    def least_variance(self) -> float:
        """A noise variance that is known may be as small as it likes."""
        return _LEAST_VARIANCE if math.isnan(self.outcome.known_variance) else 0.0

    def init(self, rng: Generator) -> PredictorState:
        margins = [rng.normal(0, 0.3, (self.rank, size)) for size in self.tensor.shape[:-1]]
        group = self.outcome.intercepts.group
        n_fixed = len(self.fixed)
        fits = (Nuisance(np.zeros(n_fixed), 1.0, start_intercepts(group)) for _ in range(2))
        correlations = self.smooth * rng.uniform(0.5, 0.9, len(margins))
        margins = list(map(smoothness.accumulate, margins, correlations))
        scales = shrinkage.first_scales(self.rank, rng)
        boxes = np.zeros((0 if self.box_design is None else N_BOXES, len(margins), 4), np.int64)
        return PredictorState(margins, correlations, scales, boxes, np.zeros(len(boxes)), *fits)

    def amplitudes(self, state: PredictorState) -> np.ndarray:
        """Return what multiplies each rank's outer product."""
        return np.array([amplitude(value, self.prior.power) for value in state.scales.log_variance])

    def _box_columns(self, state: PredictorState) -> tuple[np.ndarray, np.ndarray]:
        """Return the boxes' columns of standard normal heights, and the heights' SDs."""
        if self.box_design is None:
            return self.fixed[:0], np.zeros(0)
        return box_columns(self.box_design, state.boxes)

    def _move_collapsed(
        self,
        state: PredictorState,
        axis: int,
        regression: Ridge,
        columns_at: Callable[[float], np.ndarray],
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
        current = regression.given(1.0, variance)
        other = 1 - (1 - rho) * math.exp(draw_step(rng))
        if self.smooth and 0 <= other < 1 and regression.columns.size:
            changed = Ridge.of(regression.fixed, columns_at(other), regression.response)
            # It is resized to explain as much as before.
            size = math.sqrt(regression.gram.trace() / changed.gram.trace())
            proposed = changed.given(size, variance)
            log_jacobian = math.log((1 - other) / (1 - rho))
            if accepts(density(proposed) - density(current) + log_jacobian, rng):
                current = proposed
                state.correlations[axis] = other
        if self.outcome.family == GAUSSIAN and math.isnan(self.outcome.known_variance):
            variance *= math.exp(2 * draw_step(rng))
        if variance >= self.least_variance:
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
    ) -> tuple[np.ndarray, np.ndarray]:
        """Draw one axis's margins, the boxes, the nuisance parameters and the ranks' variances.

        The inactive ranks' margins are integrated out until they are redrawn from the prior. It
        returns the working response and the roots of its weights.
        """
        margin = state.margins[axis]
        fit = state.fit
        rho = state.correlations[axis]
        sizes = self.amplitudes(state)
        active = np.flatnonzero(sizes)
        in_boxes, height_sds = self._box_columns(state)
        predictor = fit.fixed @ self.fixed + (state.heights / height_sds) @ in_boxes
        predictor += sizes @ _rank_parts(design, margin)
        outcome = self.outcome._replace(intercepts=fit.intercepts)
        fit.variance, response, root = working_data(
            outcome, predictor, fit.variance, self.least_variance, rng
        )
        if self.smooth:
            rho = smoothness.draw_correlation(margin[active], rho, self.rate, rng)
            state.correlations[axis] = rho
        sds = _draw_local_sds(self.prior, state.scales, margin, rho, self.rate, rng)
        scaled = self.amplitudes(state)[:, None] * sds

        def columns_at(rho: float) -> np.ndarray:
            return smoothness.innovation_columns(design, root, active, scaled, rho)

        regression = Ridge.of(root * self.fixed, columns_at(rho), root * response)
        if self.box_design is not None:
            precision = regression.given(1.0, fit.variance).precision()
            move_boxes(self.box_design, state.boxes, precision, regression.response, root, rng)
            in_boxes, height_sds = self._box_columns(state)
            regression = regression._replace(fixed=root * np.concatenate([self.fixed, in_boxes]))
        terms, coef = self._move_collapsed(state, axis, regression, columns_at, rng).draw(rng)
        fit.fixed = terms[: len(self.fixed)]
        state.heights[:] = terms[len(self.fixed) :] * height_sds
        prior_scales = self.rate / rng.standard_gamma(double_pareto.SHAPE, (self.rank, 1))
        entries = rng.laplace(0, prior_scales, sds.shape)
        entries[active] = coef.reshape(-1, margin.shape[1]) * sds[active]
        margin[:] = smoothness.accumulate(entries, state.correlations[axis])
        parts = root * _rank_parts(design, margin) / math.sqrt(fit.variance)
        rest = (regression.response - terms @ regression.fixed) / math.sqrt(fit.variance)
        _draw_scales(self.prior, state.scales, parts @ parts.T, parts @ rest, rng)
        return response, root

    def _overrelax(
        self, state: PredictorState, response: np.ndarray, root: np.ndarray, rng: Generator
    ) -> None:
        """Move the margins of all the axes, given their variances and the boxes."""
        sds = [
            _draw_local_sds(self.prior, state.scales, margin, rho, self.rate, rng)
            for margin, rho in zip(state.margins, state.correlations, strict=True)
        ]
        ranks = Ranks(state.margins, sds, self.amplitudes(state), state.correlations)
        in_boxes, height_sds = self._box_columns(state)
        rest = response - (state.heights / height_sds) @ in_boxes
        overrelax(self.tensor, ranks, self.fixed, state.fit, rest, root, rng)

    def _update_alone(self, fit: Nuisance, rng: Generator) -> None:
        """Update the model that has the covariates without the tensor."""
        predictor = fit.fixed @ self.fixed
        outcome = self.outcome._replace(intercepts=fit.intercepts)
        fit.variance, response, root = working_data(outcome, predictor, fit.variance, 0.0, rng)
        regression = Ridge.of(root * self.fixed, self.fixed[:0], root * response)
        fit.fixed, _ = regression.given(1.0, fit.variance).draw(rng)

    def _draw(self, state: PredictorState, rng: Generator) -> Draws:
        """Sweep over the axes, and record the result."""
        for _ in range(self.sweeps):
            for axis, design in axis_designs(self.tensor, state.margins):
                response, root = self._update_axis(state, axis, design, rng)
            if n_sweeps(math.sqrt(state.fit.variance)):
                self._overrelax(state, response, root, rng)
            if len(state.margins) == 2:
                rows, columns = state.margins
                amplitudes = self.amplitudes(state)
                smoothness.shear(rows, columns, amplitudes, state.correlations, self.rate, rng)
            self._update_alone(state.alone, rng)
        first, *others = state.margins
        free = np.hstack([first * self.amplitudes(state)[:, None], *others])
        boxes = box_margins(state.boxes, state.heights, self.tensor.shape[:-1])
        return {
            "margins": np.vstack([free, boxes], dtype="f4"),
            "correlation": state.correlations.copy(),
            "fixed": np.array([state.alone.fixed, state.fit.fixed]),
            "variance": np.array([state.alone.variance, state.fit.variance]),
            "group_variance": np.array(
                [group_variances(state.alone.intercepts), group_variances(state.fit.intercepts)]
            ),
        }

    def step(self, state: PredictorState, n_draws: int, rng: Generator) -> Draws:
        return stack([self._draw(state, rng) for _ in range(n_draws)])
