"""Rank-normalised split R-hat and bulk ESS (Vehtari et al. 2021), for many parameters at once.

The numbers are ArviZ's. It takes one parameter at a time, which costs as much as the sampling.
"""

import numpy as np
from scipy import fft
from scipy.special import ndtri


def _split(chains: np.ndarray) -> np.ndarray:
    half = chains.shape[2] // 2
    return np.concatenate([chains[:, :, :half], chains[:, :, -half:]], axis=1)


def _normal_scores(chains: np.ndarray) -> np.ndarray:
    """Score each draw by its rank among all of the parameter's. Ties share their mean rank."""
    pooled = chains.reshape(len(chains), -1)
    count = pooled.shape[1]
    order = (pooled.argsort(axis=1) + count * np.arange(len(pooled))[:, None]).ravel()
    ordered = pooled.ravel()[order]
    is_new = np.append(True, ordered[1:] != ordered[:-1])
    is_new[::count] = True
    starts = np.flatnonzero(is_new)
    ties = np.diff(starts, append=order.size)
    by_half_rank = ndtri((np.arange(2 * count - 1) / 2 + 5 / 8) / (count + 1 / 4))
    scores = np.empty(order.size)
    scores[order] = by_half_rank[2 * (starts % count) + ties - 1].repeat(ties)
    return scores.reshape(chains.shape)


def _variances(chains: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the variance within the chains, and in all."""
    within = chains.var(axis=2, ddof=1).mean(axis=1)
    n_draws = chains.shape[2]
    return within, within * (n_draws - 1) / n_draws + chains.mean(axis=2).var(axis=1, ddof=1)


def _r_hat(scores: np.ndarray) -> np.ndarray:
    within, total = _variances(scores)
    return np.sqrt(total / within)


def _ess(scores: np.ndarray) -> np.ndarray:
    """Autocorrelations are summed in pairs, while those are positive and falling (Geyer 1992)."""
    _, n_chains, n_draws = scores.shape
    within, total = _variances(scores)
    size = fft.next_fast_len(2 * n_draws, real=True)
    spectra = fft.rfft(scores - scores.mean(axis=2, keepdims=True), size)
    covariance = fft.irfft((spectra.real**2 + spectra.imag**2).mean(axis=1), size) / n_draws
    n_pairs = max((n_draws - 1) // 2, 1)
    correlation = 1 - (within[:, None] - covariance[:, : 2 * n_pairs]) / total[:, None]
    correlation[:, 0] = 1
    pairs = correlation[:, ::2] + correlation[:, 1::2]
    n_summed = np.c_[pairs[:, :-1] > 0, np.zeros(len(pairs), bool)].argmin(axis=1)
    summed = np.minimum.accumulate(pairs, axis=1) * (np.arange(n_pairs) < n_summed[:, None])
    each = np.arange(len(pairs))
    last = correlation[each, 2 * n_summed]
    time = 2 * summed.sum(axis=1) - 1 + last * ((last > 0) | (pairs[each, n_summed] >= 0))
    count = n_chains * n_draws
    return np.where(total > 0, count / np.maximum(time, 1 / np.log10(count)), count)


def r_hat_and_ess(chains: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Diagnose (parameter, chain, draw) draws. For R-hat, a lone chain is cut in two."""
    with np.errstate(invalid="ignore", divide="ignore"):
        halves = _split(chains)
        scores = _normal_scores(halves)
        ess = _ess(scores)
        if chains.shape[1] == 1:
            halves = _split(chains[:, 0, chains.shape[2] % 2 :].reshape(len(chains), 2, -1))
            scores = _normal_scores(halves)
        folded = abs(halves - np.median(halves, axis=(1, 2), keepdims=True))
        return np.fmax(_r_hat(scores), _r_hat(_normal_scores(folded))), ess
