"""Random variates against independent implementations, tails included."""

import numba
import numpy as np
import pytest
from polyagamma import polyagamma_cdf
from scipy import stats

from neuromultiscale.samplers.numerics.polya_gamma import draw_polya_gamma
from neuromultiscale.samplers.numerics.variates import (
    draw_logistic_between,
    draw_normal_above,
    draw_normal_between,
)

N = 2_000_000
LEVELS = np.array([1e-4, 1e-3, 0.01, 0.05, 0.2, 0.4, 0.6, 0.8, 0.95, 0.99, 0.999, 0.9999])


@numba.njit
def polya_gammas(predictor, rng):
    return np.array([draw_polya_gamma(predictor, rng) for _ in range(N)])


@numba.njit
def normals_above(bound, rng):
    return np.array([draw_normal_above(bound, rng) for _ in range(N)])


@numba.njit
def normals_between(lower, upper, rng):
    return np.array([draw_normal_between(lower, upper, rng) for _ in range(N)])


@numba.njit
def logistics_between(lower, upper, rng):
    return np.array([draw_logistic_between(lower, upper, rng) for _ in range(N)])


def assert_follows(draws, cdf):
    errors = (cdf(np.quantile(draws, LEVELS)) - LEVELS) / np.sqrt(LEVELS * (1 - LEVELS) / N)
    assert np.abs(errors).max() < 4.5


@pytest.mark.parametrize("predictor", [0.0, 0.24, -1.3, 3.0, 5.99, 6.0, -9.0, 11.99, 12.0, 40.0])
def test_polya_gamma(predictor):
    draws = polya_gammas(predictor, np.random.default_rng(1))
    assert_follows(draws, lambda x: polyagamma_cdf(x, 1, abs(predictor)))


@pytest.mark.parametrize("predictor", [1e-9, 500.0, 1e7])
def test_polya_gamma_mean_at_extremes(predictor):
    draws = polya_gammas(predictor, np.random.default_rng(2))
    expected = np.tanh(predictor / 2) / (2 * predictor)
    assert abs(draws.mean() - expected) < 4.5 * draws.std() / np.sqrt(N)


@pytest.mark.parametrize("bound", [-6.0, -0.3, 0.0, 1.5, 8.0, 35.0])
def test_truncated_normal(bound):
    assert_follows(
        normals_above(bound, np.random.default_rng(3)), stats.truncnorm(bound, np.inf).cdf
    )


@pytest.mark.parametrize("bounds", [(-np.inf, -2.0), (-0.5, 1.2), (-3.0, 1.0), (33.0, 33.5)])
def test_variates_between_two_bounds(bounds):
    rng = np.random.default_rng(4)
    assert_follows(normals_between(*bounds, rng), stats.truncnorm(*bounds).cdf)
    beyond_lower, beyond_upper = stats.logistic.sf(bounds)
    assert_follows(
        logistics_between(*bounds, rng),
        lambda x: (beyond_lower - stats.logistic.sf(x)) / (beyond_lower - beyond_upper),
    )
