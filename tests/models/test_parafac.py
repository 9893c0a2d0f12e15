import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from scipy import stats
from scipy.ndimage import gaussian_filter
from scipy.special import expit
from sklearn.base import clone

import neuromultiscale as nms
from neuromultiscale.models.parafac.departures import local_sds, posterior_sds
from neuromultiscale.models.parafac.maps import TensorGrid
from neuromultiscale.models.parafac.sampling import log_likelihood_gain
from neuromultiscale.samplers.core.likelihoods import LOGIT, Outcome

short_chains = pytest.mark.filterwarnings("ignore::neuromultiscale.ConvergenceWarning")

RNG = np.random.default_rng(0)
TRUTH = np.zeros((6, 8))
TRUTH[1:4, 2:5] = 1
X = RNG.standard_normal((260, *TRUTH.shape))
Y = 3 + (X * TRUTH).sum(axis=(1, 2)) + RNG.standard_normal(260)
QUICK = {"rank": 3, "n_chains": 1, "n_draws": 40, "random_state": 0}


@pytest.fixture(scope="module")
def model():
    return nms.ParafacRegressor(rank=3, n_chains=2, random_state=0).fit(X[:60], Y[:60])


def test_a_patch_is_found_with_honest_intervals(model):
    assert model.converged_
    assert_allclose(model.coef_, TRUTH, atol=0.35)
    assert (model.sign_probability()[TRUTH > 0] > 0.99).all()
    lower, upper = model.coef_interval()
    assert ((lower <= TRUTH) & (upper >= TRUTH)).mean() > 0.88
    lower, upper = model.predict_interval(X[60:])
    assert 0.88 < ((lower < Y[60:]) & (Y[60:] < upper)).mean() < 0.99
    assert_allclose(model.predict(X), model.intercept_ + (X * model.coef_).sum(axis=(1, 2)), 1e-4)


@short_chains
def test_intervals_cover_a_ball_that_low_rank_alone_misses():
    rng = np.random.default_rng(0)
    ball = 1.0 * (((np.indices((8, 8, 8)) - 3) ** 2).sum(axis=0) <= 6)
    volumes = gaussian_filter(rng.standard_normal((120, 8, 8, 8)), (0, 1, 1, 1))
    y = np.tensordot(volumes, ball, 3) + 0.5 * rng.standard_normal(120)
    covered = {}
    falsely_selected = {}
    for departures in (False, True):
        model = nms.ParafacRegressor(departures=departures, **QUICK).fit(volumes, y)
        lower, upper = model.coef_interval()
        covered[departures] = ((lower <= 1) & (upper >= 1))[ball > 0].mean()
        falsely_selected[departures] = (model.sign_probability()[ball == 0] >= 0.95).sum()
    assert model.posterior_.sizes["rank"] == QUICK["rank"]  # Data this strong get no boxes.
    assert covered[False] < 0.8
    assert covered[True] >= 0.9
    assert falsely_selected[True] < falsely_selected[False] / 2
    assert_allclose(model.coef_summary()["mean"], model.coef_.ravel(), atol=1e-9)


@short_chains
def test_weak_data_keep_a_compact_effect_compact():
    rng = np.random.default_rng(0)
    ball = 1.0 * (((np.indices((12, 12, 12)) - 4) ** 2).sum(axis=0) <= 2)
    volumes = gaussian_filter(rng.standard_normal((80, 12, 12, 12)), (0, 1, 1, 1))
    y = np.tensordot(volumes, ball, 3)
    model = nms.ParafacRegressor(**QUICK).fit(volumes, y + y.std() * rng.standard_normal(80))
    lower, upper = model.coef_interval()
    assert ((lower <= 1) & (upper >= 1))[ball > 0].mean() >= 0.9
    assert np.corrcoef(model.coef_.ravel(), ball.ravel())[0, 1] > 0.7


def test_the_seed_does_not_decide_whether_there_are_boxes():
    """These 90 subjects are at the threshold of strong data."""
    model = nms.ParafacRegressor(**QUICK | {"n_draws": 8, "predict_only": True})
    fits = (model.set_params(random_state=seed).fit(X[:90], Y[:90]) for seed in range(2))
    assert len({fit.posterior_.sizes["rank"] for fit in fits}) == 1


@pytest.mark.parametrize("offset", [0, -3])
def test_the_strength_of_classes_is_their_gain_in_log_likelihood(offset):
    rng = np.random.default_rng(0)
    chances = expit(offset + rng.standard_normal(100_000))
    y = 1.0 * (rng.random(chances.size) < chances)
    gain = stats.bernoulli.logpmf(y, chances).sum() - stats.bernoulli.logpmf(y, y.mean()).sum()
    assert_allclose(log_likelihood_gain(Outcome(LOGIT, y, y.size), 1.0, 1.0), gain, rtol=0.2)


def test_departures_are_as_large_as_the_map_varies_within_the_mask():
    grid = TensorGrid(np.array([2, 4]), np.array([0, 1, 2, 3, 4]))  # A row, and a point below it.
    expected = [0, np.std([2, 2, 5, 2]), np.std([2, 5, 5]), 0, 0]
    assert_allclose(local_sds(np.array([2.0, 2, 5, 5, 2]), grid), expected, atol=1e-6)


@pytest.mark.parametrize("n_points", [4, 15])
def test_departures_have_the_normal_posterior(n_points):
    rng = np.random.default_rng(0)
    values = rng.standard_normal((n_points, 9))
    prior_sds = rng.uniform(0.2, 2, n_points)
    precision = rng.uniform(0.5, 3, 9)
    covariance = np.linalg.inv(values * precision @ values.T + np.diag(prior_sds**-2))
    assert_allclose(posterior_sds(values, prior_sds, precision) ** 2, covariance.diagonal())


def test_saved_model_is_the_fitted_one(model, tmp_path):
    model.save(tmp_path / "model.nc")
    loaded = nms.load_model(tmp_path / "model.nc")
    assert_frame_equal(loaded.summary(), model.summary())
    assert_array_equal(loaded.predict(X), model.predict(X))
    assert loaded.get_params() == model.get_params()


@short_chains
def test_units_and_workers_do_not_matter():
    model = nms.ParafacRegressor(**QUICK | {"n_chains": 2, "n_jobs": 1})
    other = clone(model).set_params(n_jobs=2).fit(X * 2.0**-30, Y * 2.0**20)
    assert_allclose(other.coef_, model.fit(X, Y).coef_ * 2.0**50, rtol=1e-6)


@short_chains
def test_a_masked_volume_with_two_classes():
    rng = np.random.default_rng(1)
    volumes = rng.standard_normal((400, 4, 5, 3))
    signal = volumes[:, :2, 1:3].sum(axis=(1, 2, 3))
    labels = np.where(signal + rng.logistic(size=400) > 0, "case", "control")
    mask = np.ones((4, 5, 3), bool)
    mask[-1], mask[0, 0, 0] = False, False
    model = nms.ParafacClassifier(mask=mask, positive_class="case", **QUICK).fit(volumes, labels)
    assert_allclose(model.coef_[:2, 1:3].mean(), 1, atol=0.3)
    assert not model.coef_[~mask].any()
    assert model.score(volumes, labels) > 0.8


@short_chains
def test_a_shuffled_table_is_placed_by_name_and_adjusted():
    age = np.random.default_rng(1).standard_normal(len(X))
    names = [f"{row},{column}" for row, column in np.ndindex(TRUTH.shape)]
    coords = pd.DataFrame(list(np.ndindex(TRUTH.shape)), names)
    table = pd.DataFrame(X.reshape(len(X), -1) + age[:, None], columns=names).assign(age=age)
    model = nms.ParafacRegressor(coords=coords, covariates="age", covariate_model="linear", **QUICK)
    model.fit(table.sample(frac=1, axis=1, random_state=0), Y + 5 * age)
    assert_allclose(model.coef_, TRUTH.ravel(), atol=0.25)
    assert_allclose(model.covariate_summary()["mean"], [5, 5 - TRUTH.sum()], atol=0.9)
    assert list(model.predict_by_module(table)) == ["covariates", "total"]


def test_short_chains_warn():
    with pytest.warns(nms.ConvergenceWarning, match="n_draws="):
        assert not nms.ParafacRegressor(**QUICK).fit(X, Y).converged_


@pytest.mark.parametrize(
    ("settings", "table", "message"),
    [
        ({}, X[:, 0], "two axes or more"),
        ({"coords": RNG.random((48, 3))}, X.reshape(-1, 48), "do not lie on a grid"),
        ({"coords": np.tile(np.eye(2), (24, 1))}, X.reshape(-1, 48), "same coords"),
        ({"rank": 0}, X, "rank must be"),
    ],
)
def test_mistakes_are_named(settings, table, message):
    with pytest.raises(nms.InputError, match=message):
        nms.ParafacRegressor(**settings).fit(table, Y)
