"""The loops over all subjects that run in single precision, against SciPy."""

import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

from neuromultiscale.samplers.core.likelihoods import LOGIT, PROBIT
from neuromultiscale.samplers.multiscale import class_states, latents, rows
from neuromultiscale.samplers.numerics import batches
from neuromultiscale.samplers.numerics.vectors import quick_decay

N = 400_000


@numba.njit
def variates(bound, rng):
    drawn = np.empty((4, N))
    key = batches.draw_key(rng)
    for i in range(N):
        drawn[0, i], drawn[1, i] = batches.uniform_pair(key, i)
        drawn[2, i] = batches.logistic_above(bound, np.float32(drawn[0, i]))
    batches.fill_normals(drawn[3], rng)
    return drawn


@numba.njit
def draw_errors(classes, mixture, state, rng):
    latents.draw_errors(classes, mixture, state, rng)
    return latents.draw_offsets(mixture, state, rng)


@numba.njit
def log_likelihood(given, predictor, factor):
    return given.log_likelihood(predictor, factor)


def assert_uniform(values):
    assert stats.kstest(values, "uniform").pvalue > 1e-3
    for tail in (values < 1e-4, values > 1 - 1e-4):
        assert stats.binomtest(tail.sum(), len(values), 1e-4).pvalue > 1e-3


@pytest.mark.parametrize(
    ("ours", "theirs", "values", "tolerance"),
    [
        (quick_decay, lambda size: np.exp(-size), np.linspace(0, 80, 299), {"rtol": 2e-5}),
        (batches.quick_log, np.log, np.geomspace(1e-37, 1e37, 299), {"rtol": 1e-6, "atol": 1e-7}),
        (batches.log_logistic, special.log_expit, np.linspace(-99, 99, 299), {"atol": 3e-7}),
        (batches.normal_cdf, special.ndtr, np.linspace(-12, 20, 299), {"rtol": 3e-5}),
        (batches.log_normal_cdf, special.log_ndtr, -np.geomspace(1e-3, 1e6, 299), {"rtol": 1e-6}),
        (batches.log_normal_cdf, special.log_ndtr, np.linspace(0, 99, 299), {"atol": 3e-7}),
        (batches.normal_quantile, special.ndtri, np.geomspace(1e-12, 0.5, 299), {"atol": 1e-5}),
        (batches.normal_quantile, special.ndtri, np.linspace(0.5, 1 - 1e-7, 299), {"atol": 1e-5}),
    ],
)
def test_special_functions_are_accurate(ours, theirs, values, tolerance):
    singles = values.astype(np.float32)
    assert_allclose([ours(value) for value in singles], theirs(singles.astype(float)), **tolerance)


@pytest.mark.parametrize("bound", [-40.0, -1.0, 3.0, 200.0])
def test_variates_have_their_distributions_and_are_independent(bound):
    first, second, logistic, normal = variates(bound, np.random.default_rng(int(abs(bound))))
    assert_uniform(first)
    assert_uniform(second)
    assert_uniform(np.exp(special.log_expit(-logistic) - special.log_expit(-bound)))
    assert_uniform(special.ndtr(normal))
    for other in (second, np.roll(first, 1), special.ndtr(normal)):
        counts = np.histogram2d(first, other, 20, [[0, 1], [0, 1]])[0]
        assert stats.chisquare(counts.ravel()).pvalue > 1e-3


@pytest.mark.parametrize("margin", [-30, -3.6, -3.4, 0, 2, 50])
def test_an_error_is_normal_given_the_class_however_far_the_subject_is_from_it(margin):
    side = np.resize([1.0, -1.0], N)
    state = latents.Latents(side * margin, np.zeros(N), np.ones(N), np.zeros(N))
    draw_errors((side + 1) / 2, latents.ERRORS[PROBIT], state, np.random.default_rng(0))
    assert_uniform(np.exp(special.log_ndtr(-side * state.error) - special.log_ndtr(margin)))


def test_the_working_outcome_has_the_noise_of_the_narrowest_normal():
    """Classes and variances are drawn from the model, so what follows must fit it too."""
    rng = np.random.default_rng(0)
    mixture = latents.ERRORS[LOGIT]
    variance = rng.choice(mixture.variances, N, p=mixture.weights)
    predictor = rng.normal(0, 2, N)
    classes = 1.0 * (predictor + rng.normal(0, np.sqrt(variance)) > 0)
    state = latents.Latents(predictor, np.zeros(N), variance, np.zeros(N))
    squares, count = draw_errors(classes, mixture, state, rng)
    narrow = mixture.variances[0]
    assert_uniform(special.ndtr((state.working - predictor) / np.sqrt(narrow)))
    assert count == (state.variance > narrow).sum()
    assert_allclose([count / N, squares / count], [1 - mixture.weights[0], narrow], rtol=0.01)


def test_the_likelihoods_of_classes_are_accurate():
    rng = np.random.default_rng(0)
    predictors = rng.normal(0, 2, (3, 2000))
    variance = rng.choice([1.0, 4.0], 2000)
    classes = 1.0 * (predictors[0] > rng.normal(0, np.sqrt(variance)))
    predictors[0, 0] = 40 * (1 - 2 * classes[0])  # A wrong label, among classes that separate.
    margins = (2 * classes - 1) * predictors[0] / np.sqrt(variance)
    for factor in (0.1, 1.3):
        ours = log_likelihood(latents.TwoClasses(classes, variance), predictors[0], factor)
        assert_allclose(ours, special.log_ndtr(factor * margins).sum(), atol=0.01)
    few = 20 * predictors[:, 1:31]
    sums = np.zeros(30)
    for left_out in (-1, 0, 1, 2):
        class_states.fill_log_sums(few, left_out, sums)
        assert_allclose(sums, special.logsumexp(few[np.arange(3) != left_out], axis=0), atol=1e-5)


@pytest.mark.parametrize("n_subjects", [1, 4, 7])
def test_the_rounded_basis_multiplies_as_the_basis_does(n_subjects):
    rng = np.random.default_rng(0)
    basis = rng.standard_normal((n_subjects, 16)) * np.geomspace(1e-3, 1, n_subjects)[:, None]
    along = rng.standard_normal(16)
    values = np.zeros(n_subjects)
    rows.to_subjects(rows.round_rows(basis), along, values)
    assert_allclose(values, basis @ along, rtol=1e-3)
    rows.to_directions(rows.round_rows(basis), values, along)
    assert_allclose(along, values @ basis, atol=1e-4 * abs(along).max())
