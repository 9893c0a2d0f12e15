"""Each combiner gives its closed form on Gaussian draws."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import linalg, stats

import neuromultiscale as nms

MEANS = np.array([[0.0, 1], [2, -1], [4, 3]])
COVARIANCES = np.array([[[1.0, 0.6], [0.6, 1]], [[9, -1], [-1, 0.5]], [[0.3, 0], [0, 4]]])
WHITE = (
    np.linalg.qr(np.random.default_rng(0).standard_normal((40_000, 6))).Q.reshape(-1, 3, 2) * 200
)
DRAWS = MEANS[:, None] + WHITE.swapaxes(0, 1) @ np.linalg.cholesky(COVARIANCES).mT
COMBINERS = [nms.combine_amc, nms.combine_pie, nms.combine_wasp, nms.combine_consensus]


def assert_normal(draws, mean, covariance):
    whitened = (draws - mean) @ np.linalg.inv(np.linalg.cholesky(covariance)).T
    assert_allclose(whitened.mean(axis=0), 0, atol=0.02)
    assert_allclose(np.cov(whitened.T), np.eye(len(mean)), atol=0.025)
    assert_allclose(np.quantile(whitened, 0.975, axis=0), 1.96, atol=0.05)


def test_amc_averages_the_means_and_the_covariances():
    assert_normal(nms.combine_amc(DRAWS), MEANS.mean(axis=0), COVARIANCES.mean(axis=0))


def test_wasp_of_two_is_the_midpoint_of_their_optimal_transport():
    first, second = COVARIANCES[:2]
    root = linalg.sqrtm(first)
    halfway = (
        np.eye(2) + np.linalg.inv(root) @ linalg.sqrtm(root @ second @ root) @ np.linalg.inv(root)
    ) / 2
    assert_normal(nms.combine_wasp(DRAWS[:2]), MEANS[:2].mean(axis=0), halfway @ first @ halfway)


def test_wasp_solves_the_barycentres_equation():
    centre = np.cov(nms.combine_wasp(DRAWS).T)
    root = linalg.sqrtm(centre)
    roots = [linalg.sqrtm(root @ np.cov(own.T) @ root) for own in DRAWS]
    assert_allclose(np.mean(roots, axis=0), centre, rtol=1e-4)


def test_pie_averages_the_quantiles():
    sds, levels = np.sqrt(COVARIANCES.diagonal(axis1=1, axis2=2)), [[0.025], [0.3], [0.975]]
    expected = stats.norm.ppf(levels, MEANS.mean(axis=0), sds.mean(axis=0))
    assert_allclose(
        np.quantile(nms.combine_pie(DRAWS), np.ravel(levels), axis=0), expected, atol=0.04
    )


def test_consensus_multiplies_the_densities():
    precisions = np.linalg.inv(COVARIANCES)
    covariance = np.linalg.inv(precisions.sum(axis=0))
    mean = covariance @ np.einsum("sij,sj->i", precisions, MEANS)
    assert_normal(nms.combine_consensus(DRAWS), mean, covariance)


@pytest.mark.parametrize("combine", COMBINERS)
def test_one_subset_one_parameter_and_several_problems(combine):
    few = DRAWS[:, :50]
    assert_allclose(combine(few[:1]), few[0], atol=1e-9)
    assert_allclose(combine(few[..., None])[:, 1, 0], combine(list(few[..., 1])))
    assert_allclose(combine(np.dstack([few, 7 + 0 * few[..., 0]]))[:, 2], 7)
    assert_allclose(combine(few * [1, 1e-5]).std(axis=0) / [1, 1e-5], combine(few).std(axis=0), 0.2)
    for wrong in (3, [few[0], few[1, :9]], few.swapaxes(1, 2), np.where(few > 4, np.nan, few)):
        with pytest.raises(nms.InputError, match="draws"):
            combine(wrong)
