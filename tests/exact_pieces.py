"""The posterior of a tiny additive model, by enumeration.

This shares no code with the samplers.
"""

from itertools import product

import numpy as np
from scipy.special import gammaln, softmax

SLAB_SDS = np.geomspace(0.01, 30, 24)
NOISE_SDS = np.geomspace(0.1, 3, 24)


def half_cauchy(sds, scale):
    weights = sds / (1 + (sds / scale) ** 2)
    return weights / weights.sum()


def piece_sets(pieces, count_prior, concentrations):
    """Return every list of (shape, values) pieces, with its prior. Orderings are merged."""
    merged = {}
    n_positions = len(pieces) // len(concentrations)
    for count, weight in enumerate(count_prior):
        for chosen in product(range(len(pieces)), repeat=count):
            shapes = np.array([pieces[n][0] for n in chosen], int)
            used = concentrations + np.bincount(shapes, minlength=len(concentrations))
            urn = gammaln(used).sum() - gammaln(used.sum())
            urn -= gammaln(concentrations).sum() - gammaln(concentrations.sum())
            key = tuple(sorted(chosen))
            merged[key] = merged.get(key, 0) + weight * np.exp(urn) / n_positions**count
    size = len(pieces[0][1])
    return [(w, np.reshape([pieces[n][1] for n in key], (-1, size)).T) for key, w in merged.items()]


def uneven_noise(n_bins, expected, n_draws, rng):
    """Draw each bin's noise variance from the prior."""
    odds = expected / (n_bins - 1)
    cuts = np.c_[np.zeros(n_draws), rng.random((n_draws, n_bins - 1)) < odds / (1 + odds)]
    factors = np.take_along_axis(rng.gamma(2, 0.5, cuts.shape), cuts.cumsum(axis=1).astype(int), 1)
    return np.tan(rng.uniform(0, np.pi / 2, (n_draws, 1))) ** 2 / factors


def posterior(bins, y, sets, variances, log_priors):
    """Return the moments of the bins' means and two marginals, given (cases, bins) variances."""
    counts = np.bincount(bins)
    means = np.bincount(bins, y) / counts
    squares = np.bincount(bins, (y - means[bins]) ** 2)
    within = log_priors - ((counts - 1) * np.log(variances) + squares / variances).sum(axis=1) / 2
    errors = variances / counts
    logs = []
    firsts = []
    seconds = []
    for weight, basis in sets:
        prior = SLAB_SDS[:, None, None] ** 2 * (basis @ basis.T) + 1e6  # A flat intercept.
        total = prior[:, None] + errors[..., None] * np.eye(len(counts))
        inverse = np.linalg.inv(total)
        log = within - (np.linalg.slogdet(total)[1] + inverse @ means @ means) / 2
        logs.append(log + np.log(weight * half_cauchy(SLAB_SDS, 0.5))[:, None])
        firsts.append(means - errors * (inverse @ means))
        seconds.append(firsts[-1] ** 2 + errors - errors**2 * np.einsum("...ii->...i", inverse))
    weights = softmax(np.array(logs))
    mean, square = (np.einsum("abc,abcd->d", weights, moment) for moment in (firsts, seconds))
    n_pieces = np.bincount([basis.shape[1] for _, basis in sets], weights.sum(axis=(1, 2)))
    return mean, np.sqrt(square - mean**2), n_pieces, weights.sum(axis=(0, 1))
