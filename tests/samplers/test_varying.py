"""The posterior of the covariance, against dense formulas and numerical integration."""

from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special, stats
from sklearn.gaussian_process.kernels import Matern

from neuromultiscale.samplers.core.runner import Chains
from neuromultiscale.samplers.varying.adaptation import adapt
from neuromultiscale.samplers.varying.chain import CovarianceSampler
from neuromultiscale.samplers.varying.covariance import Rows, Structure
from neuromultiscale.samplers.varying.peaks import laplace_proposal
from neuromultiscale.samplers.varying.posterior import Posterior
from neuromultiscale.samplers.varying.proposal import Proposal


@pytest.mark.parametrize("smoothness", [0.5, 1.5, 2.5])
def test_density_and_gradient(smoothness):
    rng = np.random.default_rng(0)
    structure = Structure(3, 2, [[3], [0, 1]], smoothness, has_trends=True)
    places = rng.random((10, 3))[rng.integers(10, size=41)]
    fixed = rng.standard_normal((41, 4))
    rows = Rows(
        (places[:, :2], places[:, 2:]), fixed, fixed[:, 1:], fixed[::-1, 0], np.arange(41) % 4
    )
    posterior = Posterior(rows, structure, 2.5)
    mean, sd = structure.prior()

    def dense(parameters):
        covariance = structure.unpack(parameters)
        loadings, ranges, (process, constant, slope), noise, trend_sds, trend_range = covariance
        *shared, within = (Matern(each[[0, 0, 1]], nu=smoothness)(places) for each in ranges)
        weights = (rows.varying @ loadings).T
        total = sum(np.outer(u, u) * part for u, part in zip(weights, shared, strict=True))
        trends = rows.varying * trend_sds
        total += trends @ trends.T * Matern(trend_range, nu=smoothness)(places[:, 2:])
        terms = fixed * [slope, slope, 0, constant]
        total += (rows.groups[:, None] == rows.groups) * (terms @ terms.T + process**2 * within)
        total += noise**2 * np.eye(41) + 1e6 * fixed @ fixed.T
        likelihood = stats.multivariate_normal(cov=total).logpdf(rows.values)
        return 2.5 * likelihood + stats.norm.logpdf(parameters, mean, sd).sum()

    first, second = rng.normal(mean, 0.3, (2, mean.size))
    density, gradient = posterior.with_gradient(first)
    assert_allclose(
        density - posterior.log_density(second), dense(first) - dense(second), atol=1e-3
    )
    assert_allclose(gradient, optimize.approx_fprime(first, posterior.log_density, 1e-6), atol=1e-3)


@pytest.mark.parametrize("is_fitted", [True, False])
def test_chains_match_numerical_integration_whatever_the_proposal(is_fitted):
    rng = np.random.default_rng(0)
    times = rng.random((12, 1))
    ones = np.ones((12, 1))
    values = np.sin(6 * times[:, 0]) + 0.3 * rng.standard_normal(12)
    rows = Rows((times,), ones, ones, values, np.arange(12))
    posterior = Posterior(rows, Structure(1, 1, [], 1.5), 2.0)
    proposal = adapt(posterior, laplace_proposal(posterior, rng), 3, rng)
    axes = np.linspace(-7, 4, 30), np.linspace(-6, 6, 22), np.linspace(-9, 0.5, 34)
    grid = np.reshape(np.meshgrid(*axes), (3, -1)).T
    weights = special.softmax([posterior.log_density(point) for point in grid])
    mean = weights @ grid
    spread = np.sqrt(weights @ (grid - mean) ** 2)
    if not is_fitted:
        factors = np.array([np.diag(0.5 * spread), np.diag(1.3 * spread)])
        proposal = Proposal(np.array([0.3, 0.7]), mean + np.outer([-1, 0.5], spread), factors)
    chains = Chains(CovarianceSampler(posterior, proposal), 1, np.random.SeedSequence(0), 1)
    draws = chains.run(16_000, lambda _: None)["parameters"][0]
    assert_allclose((draws.mean(axis=0) - mean) / spread, 0, atol=0.12)
    assert_allclose(draws.std(axis=0), spread, rtol=0.1)


def test_steps_to_nearby_points_leave_the_proposal_as_it_is():
    rng = np.random.default_rng(0)
    factors = np.array([[[0.5, 0], [0.4, 0.3]], [[1.2, 0], [-0.6, 0.9]]])
    proposal = Proposal(np.array([0.25, 0.75]), np.array([[-0.5, 0], [0, 0.3]]), factors)
    moved = proposal.draw(2500, rng)
    for _ in range(4):
        moved = np.array([proposal.draw_near(point, 0.5, rng) for point in moved])
    ours, theirs = map(proposal.log_parts, (moved, proposal.draw(20_000, rng)))
    for combine in (np.logaddexp, np.subtract):
        assert stats.ks_2samp(combine(*ours), combine(*theirs)).pvalue > 0.01


def test_the_mean_of_a_surface_as_wide_as_its_range_is_covered():
    """The posterior is summed over a grid, for 1,000 surfaces at the same 30 times."""
    rng = np.random.default_rng(0)
    times = stats.zscore(np.linspace(0, 1, 30))[:, None]
    noise = 0.5**2 * np.eye(30)
    values = rng.multivariate_normal(np.zeros(30), 0.5**2 * Matern(3.5)(times) + noise, 1000).T
    prior = stats.norm(*(part[:2] for part in Structure(1, 1, [], 1.5).prior()))
    densities = []
    below_truth = []
    for log_sd, log_range in product(np.linspace(-5, 3, 17), np.linspace(-3, 5, 17)):
        process = np.exp(2 * log_sd) * Matern(np.exp(log_range))(times)
        inverse = np.linalg.inv(process + noise)
        precision = inverse.sum()
        z = inverse.sum(axis=0) @ values / np.sqrt(precision)
        squares = (values * (inverse @ values)).sum(axis=0) - z**2
        likelihood = (np.linalg.slogdet(inverse)[1] - np.log(precision) - squares) / 2
        densities.append(likelihood + prior.logpdf([log_sd, log_range]).sum())
        below_truth.append(special.ndtr(-z))
    rank = (special.softmax(densities, axis=0) * below_truth).sum(axis=0)
    assert (abs(rank - 0.5) < 0.475).mean() > 0.9
