"""The joint posterior of ordered ratings, which cut one latent scale at learned thresholds.

The first threshold is zero, and the intercept stands for it. The gaps between the thresholds are
half-normal, so that a rating which nobody has still leaves a posterior.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.special import ndtri

from neuromultiscale.samplers.core.compilation import entry_point, kernel
from neuromultiscale.samplers.core.likelihoods import LOGIT
from neuromultiscale.samplers.core.runner import Draws
from neuromultiscale.samplers.core.stream import Stream
from neuromultiscale.samplers.multiscale import joint, joint_state, rescaling
from neuromultiscale.samplers.multiscale.joint import CLASS_SPACING, JointDraws
from neuromultiscale.samplers.multiscale.joint_state import JointModel, JointState, JointWorkspace
from neuromultiscale.samplers.multiscale.latents import Latents, choose_variances
from neuromultiscale.samplers.numerics.variates import (
    accepts,
    draw_logistic_between,
    draw_normal_between,
    draw_step,
)
from neuromultiscale.samplers.numerics.vectors import assign, multiply

GAP_SD = 10.0
_STEP = 8.0  # Of a threshold, times the root of the number of subjects.


class OrderedState(NamedTuple):
    """Rating k lies between `edges[k]` and `edges[k + 1]`. The outermost edges are infinite."""

    joint: JointState
    edges: np.ndarray


@kernel
def _beyond(family: int, bound: float) -> float:
    """Return the probability that the link's error exceeds a bound."""
    if family == LOGIT:
        return 1.0 / (1.0 + math.exp(bound))
    return 0.5 * math.erfc(bound / math.sqrt(2.0))


@kernel
def _between(family: int, lower: float, upper: float) -> float:
    """The nearer tail is used, where the difference keeps its digits."""
    if lower + upper < 0.0:
        return _beyond(family, -upper) - _beyond(family, -lower)
    return _beyond(family, lower) - _beyond(family, upper)


@kernel
def _gap_squares(edges: np.ndarray) -> float:
    """Return the gaps' sum of squares, over their prior variance."""
    squares = 0.0
    for k in range(2, edges.size - 1):
        squares += (edges[k] - edges[k - 1]) ** 2
    return squares / GAP_SD**2


@kernel
def _log_likelihood(
    model: JointModel, edges: np.ndarray, latents: Latents, factor: float, edge: int
) -> float:
    """Take the latent scale times a factor, for the two ratings beside an edge, or for 0, all."""
    total = 0.0
    for i, value in enumerate(model.outcome.values):
        rating = int(value)
        if edge == 0 or edge - 1 <= rating <= edge:
            lower = factor * (edges[rating] - latents.predictor[i])
            upper = factor * (edges[rating + 1] - latents.predictor[i])
            total += math.log(_between(model.outcome.family, lower, upper))
    return total


@kernel
def _propose_rescaling(
    model: JointModel, state: OrderedState, latents: Latents, rng: Generator
) -> None:
    """Multiply the predictor and the thresholds by one factor, or stay."""
    edges = state.edges
    proposed, factor = rescaling.draw_proposal(model.spectrum, state.joint.point[0], rng)
    if factor == 0.0:
        return
    log_ratio = rescaling.log_prior_ratio(model, state.joint, proposed, factor)
    log_ratio += (edges.size - 3) * math.log(factor) - 0.5 * (factor**2 - 1) * _gap_squares(edges)
    log_ratio += _log_likelihood(model, edges, latents, factor, 0)
    if accepts(log_ratio - _log_likelihood(model, edges, latents, 1.0, 0), rng):
        rescaling.rescale_state(state.joint, proposed, factor)
        multiply(latents.predictor, factor)
        multiply(edges, factor)


@kernel
def _propose_thresholds(
    model: JointModel, edges: np.ndarray, latents: Latents, rng: Generator
) -> None:
    """Move each threshold in turn, with the errors integrated out (Cowles 1996).

    The last has no bound above it, and needs long steps if few subjects lie beyond it.
    """
    for edge in range(2, edges.size - 1):
        former = edges[edge]
        proposed = former + draw_step(rng) * _STEP / math.sqrt(latents.predictor.size)
        if edges[edge - 1] < proposed < edges[edge + 1]:
            before = _log_likelihood(model, edges, latents, 1.0, edge) - 0.5 * _gap_squares(edges)
            edges[edge] = proposed
            after = _log_likelihood(model, edges, latents, 1.0, edge) - 0.5 * _gap_squares(edges)
            edges[edge] = proposed if accepts(after - before, rng) else former


@kernel
def _draw_errors(model: JointModel, edges: np.ndarray, latents: Latents, rng: Generator) -> None:
    """Draw each error given the subject's rating, and then which of the normals it comes from."""
    for i, value in enumerate(model.outcome.values):
        lower = edges[int(value)] - latents.predictor[i]
        upper = edges[int(value) + 1] - latents.predictor[i]
        if model.outcome.family == LOGIT:
            latents.error[i] = draw_logistic_between(lower, upper, rng)
        else:
            latents.error[i] = draw_normal_between(lower, upper, rng)
        latents.working[i] = rng.random()
    choose_variances(model.errors, latents)


@entry_point
def run_ordered_sweeps(
    model: JointModel,
    state: OrderedState,
    work: JointWorkspace,
    n_sweeps: int,
    draws: JointDraws,
    thresholds: np.ndarray,
    rng: Generator,
) -> None:
    """Fill in a draw after every `n_sweeps`. The parameter expansion includes the gaps."""
    stream: Any = Stream(np.empty(4, np.uint64), rng)
    stream.seed()
    edges = state.edges
    variance = scale = 1.0
    for draw in range(len(draws.point)):
        for n_left in range(n_sweeps - 1, -1, -1):
            joint.fill_predictor(model, state.joint, work.latents.predictor)
            _propose_rescaling(model, state, work.latents, stream)
            _propose_thresholds(model, edges, work.latents, stream)
            _draw_errors(model, edges, work.latents, stream)
            squares, n_free = joint.project_latents(model, state.joint, work, stream)
            squares += model.errors.variances[0] * _gap_squares(edges)
            n_free += edges.size - 3
            variance, scale = joint.update_predictor(
                model, state.joint, work, squares, n_free, n_left % CLASS_SPACING == 0, stream
            )
            multiply(edges, scale)
        joint.record(state.joint, variance, scale, draws, draw)
        assign(thresholds[draw], edges[1:])


class OrderedSampler(NamedTuple):
    """Its draws are the fields of `JointDraws`, and `thresholds`, of which the first is zero."""

    model: JointModel
    n_ratings: int
    n_sweeps: int
    batch: int = 125

    def init(self, rng: Generator) -> OrderedState:
        """Start from the thresholds that give each rating its share of the subjects."""
        model = self.model
        counts = np.bincount(model.outcome.values.astype(int), minlength=self.n_ratings) + 0.5
        shares = np.append(0, counts.cumsum()[:-1]) / counts.sum()
        edges = np.sqrt(np.dot(*model.errors)) * np.append(ndtri(shares), np.inf)
        on_unit_range = model._replace(projection=model.projection / (self.n_ratings - 1))
        return OrderedState(joint_state.initial_state(on_unit_range, rng), edges - edges[1])

    def step(self, state: OrderedState, n_draws: int, rng: Generator) -> Draws:
        draws = joint.empty_draws(self.model, n_draws)
        thresholds = np.zeros((n_draws, self.n_ratings - 1))
        work = joint_state.empty_workspace(self.model, state.joint)
        run_ordered_sweeps(self.model, state, work, self.n_sweeps, draws, thresholds, rng)
        return draws._asdict() | {"thresholds": thresholds}
