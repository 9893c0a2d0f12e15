"""Independent runs, each of which is one draw, and can be taken further."""

from collections import deque
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from neuromultiscale.samplers.additive.backfitting import AdditiveState, Plan, advance_curves
from neuromultiscale.samplers.additive.pieces import Pieces, Terms
from neuromultiscale.samplers.core import collapsed
from neuromultiscale.samplers.core.collapsed import DEVIANCE, SLAB_SD, VARIANCE, Regression
from neuromultiscale.samplers.core.likelihoods import Outcome
from neuromultiscale.samplers.core.runner import Draws, stack


class Checkpoint(NamedTuple):
    """What a run keeps between its stages, after `n_sweeps`. None of it grows with the subjects."""

    pieces: Pieces
    curves: np.ndarray
    intercept: np.ndarray
    cuts: np.ndarray
    factors: np.ndarray
    scales: np.ndarray
    n_sweeps: int


class AdditiveSampler(NamedTuple):
    """A chain holds `n_runs`, and each draw takes the next of them one stage further.

    The first stage has the plan's sweeps. Each later one doubles the run's length.
    """

    outcome: Outcome
    terms: Terms
    plan: Plan
    n_runs: int = 1

    @property
    def batch(self) -> int:
        """A batch has fewer runs when the data are large."""
        return int(np.clip(50_000 // self.terms.bins.size, 1, 25))

    def _new_run(self) -> Checkpoint:
        """Start a run with flat curves."""
        n_terms, n_bins = self.terms.position.shape
        scales = np.zeros(DEVIANCE + 1)
        slots = np.zeros(self.plan.log_count.shape, np.int16)
        pieces = Pieces(slots, slots.copy(), np.zeros(slots.shape), np.zeros(n_terms, np.int64))
        scales[VARIANCE] = np.nan_to_num(self.outcome.known_variance, nan=1.0)
        scales[SLAB_SD] = self.plan.slab.scale
        cuts = np.arange(n_bins) >= self.terms.n_ordered[0] - 1
        curves = np.zeros((n_terms, n_bins))
        return Checkpoint(pieces, curves, np.zeros(1), cuts, np.ones(n_bins), scales, 0)

    def init(self, rng: Generator) -> deque[Checkpoint]:
        return deque(self._new_run() for _ in range(self.n_runs))

    def _advance(self, runs: deque[Checkpoint], regression: Regression, rng: Generator) -> Draws:
        """Take the next run one stage further, and put it at the back of the queue."""
        run = runs.popleft()
        by_subject = np.ones((4, self.outcome.values.size))
        by_subject[0] = run.intercept + sum(map(np.take, run.curves, self.terms.bins))
        state = AdditiveState._make([*run[:5], *by_subject, regression._replace(scales=run.scales)])
        plan = self.plan._replace(n_sweeps=run.n_sweeps or self.plan.n_sweeps)
        if plan.variance_cuts and not run.n_sweeps:  # A narrow bump must not pass for noise.
            advance_curves(self.outcome, self.terms, plan._replace(variance_cuts=0.0), state, rng)
        advance_curves(self.outcome, self.terms, plan, state, rng)
        runs.append(run._replace(n_sweeps=run.n_sweeps + plan.n_sweeps))
        errors = self.outcome.values - state.predictor
        return {
            **run.pieces._asdict(),
            "curves": run.curves[np.arange(len(run.cuts)) < self.terms.n_bins[:, None]],
            # The curves discount outliers, but the outcome's mean does not.
            "intercept": run.intercept[0] + errors[state.outlier_weight != 1].sum() / errors.size,
            "variance": run.scales[VARIANCE] / (run.factors if plan.variance_cuts else 1),
            "n_outliers": (state.outlier_weight != 1).sum(),
            "slab_sd": run.scales[SLAB_SD],
            "deviance": run.scales[DEVIANCE],
        }

    def step(self, runs: deque[Checkpoint], n_draws: int, rng: Generator) -> Draws:
        ones = np.ones((1, self.terms.position.shape[1]))
        regression = collapsed.empty_regression(self.plan.log_count.shape[1], ones, np.zeros(1))
        return stack([self._advance(runs, regression, rng) for _ in range(n_draws)])
