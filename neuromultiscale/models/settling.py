"""Diagnostics for independent runs of a sampler whose dimension changes.

Cells and pieces come and go, so nothing is diagnosed but maps and fits, which always have a value.
Runs are independent, so they cannot disagree as chains do, and their effective number is their
number. What can go wrong is that all are too short. Then in their second half the mean map still
moves, or, while the runs are too scattered for that to show, the fit still improves.
"""

import math
import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from neuromultiscale.models.diagnostics import (
    LEAST_ESS,
    WORST_R_HAT,
    ConvergenceWarning,
    Diagnostics,
    Verdict,
)

LONGER = 3


class Settling(NamedTuple):
    """For each level, how much changed in the second half of the runs."""

    r_hat: np.ndarray
    gain: np.ndarray
    most_gain: float = 0.01

    def unsettled(self) -> np.ndarray:
        return (self.r_hat > WORST_R_HAT) | (self.gain > self.most_gain)

    def verdict(self, n_runs: int, n_moves: int) -> Verdict:
        _, facts = Diagnostics(self.r_hat, np.array([n_runs])).verdict(n_runs)
        facts |= {"gain": float(np.max(self.gain)), "n_moves": int(n_moves)}
        return n_runs >= LEAST_ESS and not self.unsettled().any(), facts


def drift(end: np.ndarray, halfway: np.ndarray, pooled: bool = False) -> np.ndarray:
    """R-hat between two (draws, ..., points) stages of the same runs. NaN where nothing varies.

    The shift of the mean is counted net of its Monte Carlo error. If `pooled`, shifts and
    variances are first summed over the points.
    """
    change = end - halfway
    shift = change.mean(axis=0) ** 2 - change.var(axis=0, ddof=1) / len(end)
    spread = end.var(axis=0, ddof=1) + halfway.var(axis=0, ddof=1)
    if pooled:
        shift, spread = shift.sum(axis=-1), spread.sum(axis=-1)
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.sqrt(1 + shift.clip(0) / spread)


def gain(end: np.ndarray, halfway: np.ndarray) -> np.ndarray:
    """The change in (draws, ...) deviances, less two Monte Carlo errors.

    A deviance is a mean over subjects: of squared errors if the outcome is a standardised number.
    """
    fall = halfway - end
    return (abs(fall.mean(axis=0)) - 2 * fall.std(axis=0, ddof=1) / math.sqrt(len(fall))).clip(0)


def warn_unless_settled(
    settling: Settling,
    names: Sequence[str],
    n_moves: Sequence[int],
    n_draws: int,
    n_chains: int,
    draws_a_run: int = 1,
) -> None:
    problems = []
    if (unsettled := settling.unsettled()).any():
        first = int(unsettled.argmax())
        longer = LONGER * max(*np.array(n_moves)[unsettled], n_moves[0])
        fit = f", and the gain in fit {settling.gain[first]:.3f} (at most {settling.most_gain})"
        problems.append(
            f"{names[first]} was still changing when its runs ended. R-hat is "
            f"{settling.r_hat[first]:.2f} (at most {WORST_R_HAT} is needed)"
            f"{fit if settling.gain[first] else ''}. Fit again with longer runs: "
            f"n_moves={longer}, or --moves {longer}."
        )
    if n_draws // draws_a_run * n_chains < LEAST_ESS:
        enough = draws_a_run * math.ceil(LEAST_ESS / n_chains)
        problems.append(
            f"{n_draws * n_chains} draws do not support the summaries, which need "
            f"{LEAST_ESS * draws_a_run}. Fit again with more draws: n_draws={enough}, or --draws "
            f"{enough}."
        )
    if problems:
        warnings.warn(" ".join(problems), ConvergenceWarning, stacklevel=4)
