"""Posteriors of tiny problems by enumeration and quadrature.

This shares no code with the samplers.
"""

from itertools import product

import numpy as np
from scipy.special import betaln, log_expit, log_ndtr, softmax

# Grids that are uniform in the logarithm, with half-Cauchy priors as weights.
SLAB_SDS = np.exp(np.linspace(np.log(1e-3), np.log(10), 41)[:-1] + np.log(1e4) / 80)
NOISE_SDS = np.exp(np.linspace(np.log(0.15), np.log(2.0), 28))


def log_half_cauchy(sd, scale):
    return np.log(sd) - np.log1p((sd / scale) ** 2)


def subsets(size):
    return [np.array(flags) for flags in product([False, True], repeat=size)]


def standardise(values):
    return (values - values.mean(axis=0)) / values.std(axis=0)


def gaussian_cells(Z, residuals, g=None, kappa=None, sparsity=1):
    """Return each (subset, slab SD, noise SD) cell's probability, given each row of `residuals`.

    Also return each subset's flags, its basis, and the mean and SD of the coefficients in that
    basis.
    """
    n, size = Z.shape
    cells = []
    parts = []
    slab, noise = (grid.ravel() for grid in np.meshgrid([1.0] if g else SLAB_SDS, NOISE_SDS))
    for flags in subsets(size):
        count = flags.sum()
        eigenvalues, basis = np.linalg.eigh(Z[:, flags].T @ Z[:, flags])
        projected = residuals @ Z[:, flags] @ basis
        variance = g * noise**2 / eigenvalues[:, None] if g else slab**2
        precision = eigenvalues[:, None] / noise**2 + 1 / variance
        log_prior = -kappa * count if g else betaln(count + 1, size - count + sparsity)
        log_prior += log_half_cauchy(noise, 1) + (0 if g else log_half_cauchy(slab, size**-0.5))
        fit = projected**2 @ (1 / (noise**4 * precision))
        fit -= (residuals**2).sum(axis=1, keepdims=True) / noise**2
        complexity = np.log(precision * variance).sum(axis=0) + 2 * (n - 1) * np.log(noise)
        cells.append(log_prior + 0.5 * (fit - complexity))
        parts.append((flags, basis, projected, 1 / (noise**2 * precision), precision**-0.5))
    return softmax(np.stack(cells, axis=1), axis=(1, 2)), parts


def gaussian_moments(Z, residuals, **prior):
    """Return each coefficient's inclusion, mean and SD, averaged over the rows of `residuals`."""
    weights, parts = gaussian_cells(Z, residuals, **prior)
    inclusion, mean, square = np.zeros((3, Z.shape[1]))
    for index, (flags, basis, projected, gain, sd) in enumerate(parts):
        weight = weights[:, index] / len(residuals)
        inclusion[flags] += weight.sum()
        mean[flags] += basis @ ((projected.T @ weight) * gain).sum(axis=1)
        for row, loadings in zip(np.flatnonzero(flags), basis, strict=True):
            square[row] += (weight * ((projected * loadings) @ gain) ** 2).sum()
            square[row] += weight.sum(axis=0) @ (loadings**2 @ sd**2)
    return inclusion, mean, np.sqrt(square - mean**2)


def gaussian_draws(Z, y, n_draws, rng, **prior):
    weights, parts = gaussian_cells(Z, y[None], **prior)
    spaced = (np.arange(n_draws) + 0.5) / n_draws
    chosen = np.unravel_index(np.searchsorted(weights.cumsum(), spaced), weights.shape[1:])
    draws = np.zeros((n_draws, Z.shape[1]))
    for draw, index, cell in zip(draws, *chosen, strict=True):
        flags, basis, projected, gain, sd = parts[index]
        draw[flags] = basis @ rng.normal(projected[0] * gain[:, cell], sd[:, cell])
    return draws


def binary_grid(Z, y, offset, link, slab_sd=None, rate=None, g=None, points=24):
    """Return coefficients on a grid, and their posterior weights. None means learned."""
    size = Z.shape[1]
    log_cdf = {"logit": log_expit, "probit": log_ndtr}[link]
    axis = np.linspace(-4, 4, points)
    coefs = []
    log_priors = []
    sds = SLAB_SDS[1::2] if slab_sd is None and g is None else [slab_sd]
    for flags, sd in product(subsets(size), sds):
        count = flags.sum()
        z = np.array(list(product(axis, repeat=count)))
        gram = Z[:, flags].T @ Z[:, flags]
        root = np.linalg.cholesky(g * np.linalg.inv(gram)) if g else sd * np.eye(count)
        coefs.append(np.zeros((len(z), size)))
        coefs[-1][:, flags] = z @ root.T
        log_prior = np.log(softmax(-0.5 * (z**2).sum(axis=1)))
        if rate is None:
            log_prior += betaln(count + 1, size - count + 1)
        else:
            log_prior += count * np.log(rate) + (size - count) * np.log1p(-rate)
        log_priors.append(log_prior + (log_half_cauchy(sd, size**-0.5) if len(sds) > 1 else 0))
    coef = np.vstack(coefs)
    intercepts = np.linspace(-3, 3, 21)
    predictor = offset + coef @ Z.T
    fits = [log_cdf((2 * y - 1) * (predictor + a)).sum(axis=1) for a in intercepts]
    return coef, softmax(np.concatenate(log_priors) + np.array(fits)).sum(axis=0)


def weighted_moments(coef, weights):
    mean = weights @ coef
    return weights @ (coef != 0), mean, np.sqrt(weights @ coef**2 - mean**2)
