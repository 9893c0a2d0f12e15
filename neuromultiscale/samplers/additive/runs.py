"""Independent runs, each of which is one draw, and can be taken further."""

from collections import deque
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from neuromultiscale.samplers.additive.backfitting import Chain, Plan, advance_curves
from neuromultiscale.samplers.additive.pieces import Pieces, Terms
from neuromultiscale.samplers.core.collapsed import (
    DEVIANCE,
    SLAB_SD,
    VARIANCE,
    Regression,
    empty_regression,
)
from neuromultiscale.samplers.core.likelihoods import Outcome
from neuromultiscale.samplers.core.runner import Draws, stack


class Run(NamedTuple):
    """What a run keeps between its legs. None of it grows with the subjects."""

    pieces: Pieces
    curves: np.ndarray
    intercept: np.ndarray
    cuts: np.ndarray
    factors: np.ndarray
    scales: np.ndarray
    n_sweeps: int  # So far.


class AdditiveSampler(NamedTuple):
    """A chain holds `n_runs`, and each draw takes the next of them one leg further.

    The first leg has the plan's sweeps. Each later one doubles the run's length.
    """

    outcome: Outcome
    terms: Terms
    plan: Plan
    n_runs: int = 1

    @property
    def batch(self) -> int:
        return int(np.clip(50_000 // self.terms.bins.size, 1, 25))

    def _new_run(self) -> Run:
        """With flat curves."""
        (n_terms, n_bins), scales = self.terms.place.shape, np.zeros(DEVIANCE + 1)
        slots = np.zeros(self.plan.log_count.shape, np.int16)
        pieces = Pieces(slots, slots.copy(), np.zeros(slots.shape), np.zeros(n_terms, np.int64))
        scales[VARIANCE] = np.nan_to_num(self.outcome.known_variance, nan=1.0)
        scales[SLAB_SD], cuts = (
            self.plan.slab.scale,
            np.arange(n_bins) >= self.terms.n_ordered[0] - 1,
        )
        curves, factors = np.zeros((n_terms, n_bins)), np.ones(n_bins)
        return Run(pieces, curves, np.zeros(1), cuts, factors, scales, 0)

    def init(self, rng: Generator) -> deque[Run]:
        return deque(self._new_run() for _ in range(self.n_runs))

    def _advance(self, runs: deque[Run], regression: Regression, rng: Generator) -> Draws:
        run, by_subject = runs.popleft(), np.ones((4, self.outcome.values.size))
        by_subject[0] = run.intercept + sum(map(np.take, run.curves, self.terms.bins))
        chain = Chain._make([*run[:5], *by_subject, regression._replace(scales=run.scales)])
        plan = self.plan._replace(n_sweeps=run.n_sweeps or self.plan.n_sweeps)
        if plan.variance_cuts and not run.n_sweeps:  # Or a narrow bump would pass for noise.
            advance_curves(self.outcome, self.terms, plan._replace(variance_cuts=0.0), chain, rng)
        advance_curves(self.outcome, self.terms, plan, chain, rng)
        runs.append(run._replace(n_sweeps=run.n_sweeps + plan.n_sweeps))
        errors = self.outcome.values - chain.predictor
        return {
            **run.pieces._asdict(),
            "curves": run.curves[np.arange(len(run.cuts)) < self.terms.n_bins[:, None]],
            # The curves discount outliers, but the outcome's mean does not.
            "intercept": run.intercept[0] + errors[chain.trust != 1].sum() / errors.size,
            "variance": run.scales[VARIANCE] / (run.factors if plan.variance_cuts else 1),
            "n_outliers": (chain.trust != 1).sum(),
            "slab_sd": run.scales[SLAB_SD],
            "deviance": run.scales[DEVIANCE],
        }

    def step(self, runs: deque[Run], n_draws: int, rng: Generator) -> Draws:
        capacity, n_bins = self.plan.log_count.shape[1], self.terms.place.shape[1]
        regression = empty_regression(capacity, np.ones((1, n_bins)), np.zeros(1))
        return stack([self._advance(runs, regression, rng) for _ in range(n_draws)])
