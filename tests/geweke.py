"""Geweke's (2004) joint test, and the priors of the low-rank models, drawn directly.

A chain that alternates between drawing data and taking a sampler's step keeps the prior. Each of
many short chains starts from the prior, so a statistic must be as likely to rise as to fall.
"""

import numpy as np
from scipy import stats

INACTIVE = -16.0


def z_scores(draw_prior, step, statistics, n_chains, n_steps, seed=0):
    """Return z scores of the mean change in each statistic's rank, and in its absolute value."""
    rng = np.random.default_rng(seed)
    values = []
    for _ in range(n_chains):
        state = draw_prior(rng)
        values.append([statistics(state)])
        for _ in range(n_steps):
            step(state, rng)
            values[-1].append(statistics(state))
    values = np.array(values, float)
    ranks = stats.rankdata(values.reshape(-1, values.shape[-1]), axis=0).reshape(values.shape)
    ranks = ranks / (n_chains * (n_steps + 1)) - 0.5
    ranks = np.concatenate([ranks, abs(ranks)], axis=-1)
    changes = ranks[:, n_steps // 2 :].mean(axis=1) - ranks[:, 0]
    return changes.mean(axis=0) / (stats.sem(changes) + 1e-12)


def log_gamma(shape, rng, size=None):
    """Draw the log of a gamma variate, even for shapes at which the variate underflows."""
    return np.log(rng.gamma(shape + 1, size=size)) + np.log(rng.random(size)) / shape


def dirichlet_log_variances(rank, n_axes, rng):
    alpha = rng.choice(np.linspace(rank**-n_axes, rank**-0.1, 10)[1:])
    total = log_gamma(rank * alpha, rng) - np.log(rank ** (1 / n_axes - 1))
    parts = log_gamma(alpha, rng, rank)
    return total + parts - np.logaddexp.reduce(parts)


def stick_log_shares(rank, rng):
    alpha = rng.choice(np.linspace(rank**-2.0, rank**-0.1, 10))
    left = np.log(rng.random(rank - 1)) / alpha
    return np.append(np.log(-np.expm1(left)), 0) + np.append(0, left.cumsum())


def double_pareto(size, rate, rng):
    variances = rng.exponential(2 / rng.gamma(3, 1 / rate) ** 2, size)
    return rng.normal(0, np.sqrt(variances))


def amplitudes(log_variances, power):
    return np.exp(power * log_variances) * (log_variances > INACTIVE)
