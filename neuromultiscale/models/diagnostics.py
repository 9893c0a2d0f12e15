"""Whether the draws support the summaries."""

import math
import warnings
from typing import NamedTuple

import numpy as np
import sklearn.exceptions
import xarray as xr

from neuromultiscale.memory import blocks
from neuromultiscale.models import mixing

WORST_R_HAT = 1.05
LEAST_ESS = 100
AMPLE_ESS = 200
_WATCHED = 100

Verdict = tuple[bool, dict[str, float]]  # A model's `converged_` and `diagnostics_`.


class ConvergenceWarning(sklearn.exceptions.ConvergenceWarning):
    """The chains disagree or move slowly, so the summaries are unreliable."""


class Diagnostics(NamedTuple):
    r_hat: np.ndarray
    ess: np.ndarray

    def shortfall(self) -> float:
        """About how many times as many draws would be ample. At most 1 if these are."""
        disagreement = (np.fmax.reduce(self.r_hat, initial=1.0) - 1) / (WORST_R_HAT - 1)
        return max(disagreement, AMPLE_ESS / np.fmin.reduce(self.ess, initial=np.inf))

    @classmethod
    def stored(cls, training: xr.Dataset) -> "Diagnostics":
        return cls(training["r_hat"].values, training["ess"].values)

    def as_variables(self, axis: str) -> dict[str, tuple[str, np.ndarray]]:
        return {name: (axis, own) for name, own in self._asdict().items()}

    def verdict(self, n_draws: int) -> Verdict:
        facts = {
            "worst_r_hat": float(np.fmax.reduce(self.r_hat, initial=1)),
            "least_ess": float(np.fmin.reduce(self.ess, initial=n_draws)),
        }
        return not falls_short(*self).any(), facts


def diagnose(draws: np.ndarray) -> Diagnostics:
    """Rank-normalised split R-hat and bulk ESS of (chain, draw, parameter) draws.

    Both are NaN for a parameter that never moves, such as a region that is always zero.
    """
    r_hat, ess = np.full((2, draws.shape[2]), np.nan)
    moving = np.flatnonzero(np.ptp(draws, axis=(0, 1)) > 0)
    for block in blocks(moving.size, 32 * draws[..., 0].size):
        own = np.moveaxis(draws[..., moving[block]], 2, 0).astype(float)
        r_hat[moving[block]], ess[moving[block]] = mixing.r_hat_and_ess(own)
    return Diagnostics(r_hat, ess)


def watched_entries(mean: np.ndarray, sd: np.ndarray) -> np.ndarray:
    """Of a map too large to diagnose whole: its largest entries, its least sure, and a spread."""
    spread = np.random.default_rng(0).permutation(mean.size)
    orders = np.argsort(-abs(mean), kind="stable"), np.argsort(-sd, kind="stable"), spread
    return np.unique([order[:_WATCHED] for order in orders])


def falls_short(r_hat: np.ndarray, ess: np.ndarray) -> np.ndarray:
    """For each parameter, whether its draws are too poor to summarise."""
    return (r_hat > WORST_R_HAT) | (ess < LEAST_ESS)


def warn_unless_converged(
    diagnostics: Diagnostics, n_draws: int, what: str = "coefficients"
) -> None:
    """Raise a `ConvergenceWarning` if any parameter falls short."""
    r_hat, ess = diagnostics
    enough = 100 * math.ceil(n_draws * min(2 * diagnostics.shortfall(), 10) / 100)
    short = falls_short(r_hat, ess)
    if short.any():
        warnings.warn(
            f"The draws do not support the summaries of {short.sum():,} of {short.size:,} "
            f"{what}. The worst R-hat is {np.nanmax(r_hat):.2f} (at most {WORST_R_HAT} "
            f"is needed), and the least effective sample size {np.nanmin(ess):.0f} (at least "
            f"{LEAST_ESS}). Fit again with more draws: n_draws={enough}, or --draws {enough}.",
            ConvergenceWarning,
            stacklevel=4,
        )
