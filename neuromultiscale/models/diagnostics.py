"""Whether the draws support the summaries."""

import warnings

import numpy as np
import sklearn.exceptions
from arviz_stats.base import array_stats

WORST_R_HAT = 1.05
LEAST_ESS = 100


class ConvergenceWarning(sklearn.exceptions.ConvergenceWarning):
    """The chains disagree or move slowly, so the summaries are unreliable."""


def diagnose(draws: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Rank-normalised split R-hat and bulk ESS of (chain, draw, parameter) draws.

    Both are NaN for a parameter that never moves, such as a region that is always zero.
    """
    r_hat, ess = np.full((2, draws.shape[2]), np.nan)
    moving = np.ptp(draws, axis=(0, 1)) > 0
    if moving.any():
        draws = draws[..., moving]
        chains = draws
        if len(draws) == 1:  # R-hat compares chains, so compare a lone chain's halves.
            chains = draws[0, draws.shape[1] % 2 :].reshape(2, -1, draws.shape[2])
        with np.errstate(invalid="ignore", divide="ignore"):
            r_hat[moving] = array_stats.rhat(chains, chain_axis=0, draw_axis=1)
            ess[moving] = array_stats.ess(draws, chain_axis=0, draw_axis=1, method="bulk")
    return r_hat, ess


def warn_unless_converged(r_hat: np.ndarray, ess: np.ndarray, remedy: str) -> None:
    """Raise a `ConvergenceWarning` if any parameter falls short."""
    short = (r_hat > WORST_R_HAT) | (ess < LEAST_ESS)
    if short.any():
        warnings.warn(
            f"The draws do not support the summaries of {short.sum():,} of {short.size:,} "
            f"coefficients. The worst R-hat is {np.nanmax(r_hat):.2f} (at most {WORST_R_HAT} "
            f"is needed), and the least effective sample size {np.nanmin(ess):.0f} (at least "
            f"{LEAST_ESS}). {remedy}",
            ConvergenceWarning,
            stacklevel=3,
        )
