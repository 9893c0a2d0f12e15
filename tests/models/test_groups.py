"""Random intercepts of families, sites and people, on simulated data."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax
from sklearn.base import is_classifier

import neuromultiscale as nms
from neuromultiscale.errors import InputError
from neuromultiscale.evaluation.plan import plan_evaluation
from neuromultiscale.models.design.whitening import Grouping, Whitening
from neuromultiscale.samplers.core.intercepts import MOST_GROUP_SD, start_intercepts
from neuromultiscale.samplers.core.likelihoods import LOGIT, Outcome
from neuromultiscale.samplers.lowrank.ridge import working_data

# Most of these fits are short on purpose.
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
QUICK = {"random_state": 0, "n_jobs": 1, "n_chains": 1}
PEOPLE = np.arange(60).repeat(3)


def visits(seed, effect=0.0, noise=0.5, people=PEOPLE):
    """Return noisy maps of each person, and an outcome that follows their stable map."""
    rng = np.random.default_rng(seed)
    stable = rng.standard_normal((60, 16))
    X = stable[people] + rng.normal(0, 0.5, (len(people), 16))
    trait = effect * stable[:, 0] + rng.standard_normal(60)
    return X, trait[people] + noise * rng.standard_normal(len(people))


def sites(seed):
    """Return sites of unequal size, which differ in their maps, ages and outcomes."""
    rng = np.random.default_rng(seed)
    site = np.arange(12).repeat(rng.integers(4, 40, 12))
    values = 3 + rng.standard_normal((len(site), 4)) + rng.standard_normal((12, 4))[site]
    X = pd.DataFrame(values, columns=["a", "b", "c", "age"])
    noise = 2 * rng.standard_normal(12)[site] + rng.standard_normal(len(site))
    return X, 5 + values @ [1, -0.5, 0, 0.7] + noise, site


def test_whitened_rows_have_the_products_of_generalised_least_squares():
    X, _, site = sites(0)
    grouping = Grouping(site)
    precision = grouping.sizes / (1 + 2.5 * grouping.sizes)
    whitening = Whitening(grouping, precision, np.zeros((len(X), 0)), 1.0)
    rows, means = whitening.apply(X.to_numpy())
    whitened = np.c_[np.ones(len(X)) * whitening.intercept, rows + whitening.intercept * means]
    design = np.c_[np.ones(len(X)), X]
    covariance = np.eye(len(X)) + 2.5 * (site[:, None] == site)
    assert np.allclose(whitened.T @ whitened, design.T @ np.linalg.solve(covariance, design))
    assert np.allclose(rows.sum(axis=0), 0)


def test_a_number_has_the_posterior_of_a_mixed_model():
    X, y, site = sites(1)
    flat = {"prior": "conjugate", "slab_scale": 100, "covariate_model": "linear"}
    model = nms.MultiscaleRegressor(covariates=["age"], n_draws=4000, **flat, **QUICK)
    draws = model.fit(X, y, site).posterior_.isel(chain=0, module=-1)
    between = float(draws["group_sd"].median()) ** 2
    within = float((draws["noise_sd"] ** 2 - draws["group_sd"] ** 2).mean())
    assert within == pytest.approx(1, abs=0.25)
    assert 1 < between**0.5 < 3

    design = np.c_[np.ones(len(X)), X]
    weighted = np.linalg.solve(within * np.eye(len(X)) + between * (site[:, None] == site), design)
    covariance = np.linalg.inv(design.T @ weighted)
    sd = np.sqrt(covariance.diagonal())
    ours = np.c_[draws["intercept"], draws["coef"], draws["covariate_coef"]]
    assert (abs(ours.mean(axis=0) - covariance @ (y @ weighted)) < 0.06 * sd).all()
    assert np.allclose(ours.std(axis=0), sd, rtol=0.05)


def test_intercepts_of_classes_have_the_posterior_of_numerical_integration():
    group = np.repeat([0, 1, 2], [9, 6, 4])
    classes = np.r_[[1] * 7, 0, 0, [0] * 5, 1, 1, 1, 0, 0].astype(float)
    predictor = np.linspace(-0.5, 0.5, len(group))
    grid = np.linspace(-5, 5, 81)
    plane = np.linalg.svd(np.ones((1, 3)))[2][1:]  # Its points sum to zero.
    normals = np.stack(np.meshgrid(grid, grid), axis=-1).reshape(-1, 2) @ plane
    sds = (np.arange(200) + 0.5) * MOST_GROUP_SD / 200
    values = sds[:, None, None] * normals
    log_density = -0.5 * (normals**2).sum(axis=1) - np.log1p(sds**2)[:, None]
    for side, fitted, index in zip(2 * classes - 1, predictor, group, strict=True):
        log_density += np.log(expit(side * (fitted + values[..., index])))
    weights = softmax(log_density)
    expected = [*np.tensordot(weights, values), weights.sum(axis=1) @ sds]

    rng = np.random.default_rng(0)
    intercepts = start_intercepts(group)
    outcome = Outcome(LOGIT, classes, len(group), intercepts=intercepts)
    draws = np.zeros((20_000, 4))
    for draw in draws:
        working_data(outcome, predictor, 1.0, 0.0, rng)
        draw[:] = *intercepts.values, intercepts.variance[0] ** 0.5
    assert np.allclose(draws.mean(axis=0), expected, atol=0.04)


@pytest.mark.parametrize("noise", [0, 0.5])
@pytest.mark.parametrize("kind", [nms.MultiscaleRegressor, nms.MultiscaleClassifier])
@pytest.mark.parametrize("inference", ["joint", "modular"])
def test_repeated_visits_select_nothing_for_an_unrelated_outcome(inference, kind, noise):
    model = kind(inference=inference, n_draws=200, **QUICK)
    people = np.arange(30).repeat(10)  # Without groups, so many visits mislead most fits.
    counts = np.zeros(2)
    for seed in range(4):
        X, y = visits(seed, noise=noise, people=people)
        y = y > 0 if is_classifier(model) else y
        counts += [model.fit(X, y, g).summary()["selected"].sum() for g in (people, None)]
    assert counts[0] == 0 < counts[1]


@pytest.mark.parametrize("noise", [0, 0.1, 0.5])
def test_noisy_visits_do_not_hide_the_effect_of_a_stable_trait(noise):
    model = nms.MultiscaleRegressor(n_draws=200, **QUICK).fit(*visits(0, 1, noise), PEOPLE)
    assert model.coef_[0] == pytest.approx(1, abs=0.35)
    X, y = map(np.concatenate, zip(*(visits(seed, 1, noise) for seed in range(1, 5)), strict=True))
    lower, upper = model.predict_interval(X)
    assert 0.9 < np.mean((lower < y) & (y < upper)) < 0.99


def test_an_effect_that_acts_within_people_keeps_their_visits():
    X, y = visits(0)
    model = nms.MultiscaleRegressor(n_draws=200, **QUICK).fit(X, y + 0.5 * X[:, 3], PEOPLE)
    assert model.coef_[3] == pytest.approx(0.5, abs=0.2)
    assert model.summary()["sd"][3] < 0.1  # The people's means alone would give 0.13.


@pytest.mark.parametrize(
    "model",
    [
        nms.VoronoiRegressor(n_moves=300, n_draws=20),
        nms.VoronoiClassifier(n_moves=300, n_draws=20),
        nms.ParafacRegressor(rank=1, n_draws=20, predict_only=True),
        nms.ParafacClassifier(rank=1, n_draws=20, predict_only=True),
    ],
    ids=lambda model: type(model).__name__,
)
def test_models_of_points_learn_the_groups_sd_and_store_nothing_else_of_them(model, tmp_path):
    X, y = visits(0, effect=1)
    X = X.reshape(-1, 4, 4)
    y = y > 0 if is_classifier(model) else y
    model.set_params(**QUICK).fit(X, y, [f"person-{number}" for number in PEOPLE])
    assert model.posterior_["group_sd"].median() > 0.6
    assert model.coef_[0, 0] > 0
    assert model.coef_summary()["pattern"].argmax() == 0
    assert not {60, 180} & set(model.posterior_.sizes.values())
    model.save(tmp_path / "model.nc")
    assert b"person-" not in (tmp_path / "model.nc").read_bytes()
    assert nms.load_model(tmp_path / "model.nc").predict_table(X).equals(model.predict_table(X))


@pytest.mark.parametrize("kind", [nms.MultiscaleRegressor, nms.MultiscaleClassifier])
def test_groups_that_add_nothing_change_nothing(kind):
    X, y, site = sites(2)
    X["site"] = site.astype(str)
    model = kind(covariates=["site"], inference="modular", n_draws=20, **QUICK)
    y = y > y.mean() if is_classifier(model) else y
    ungrouped = model.fit(X, y).posterior_
    for groups in (np.arange(len(X)), np.zeros(len(X)), site):
        assert model.fit(X, y, groups).posterior_.identical(ungrouped)


@pytest.mark.parametrize("change", [0, 1])
def test_a_covariate_that_varies_only_within_people_keeps_its_effect(change):
    X, y = visits(0, effect=1, noise=0.2 * change)
    X = pd.DataFrame(X).rename(columns=str).assign(visit=np.tile([0.0, 1, 2], 60))
    model = nms.MultiscaleRegressor(covariates=["visit"], covariate_model="linear", **QUICK)
    model.set_params(n_draws=100).fit(X, y + change * X["visit"], PEOPLE)
    assert np.allclose(model.covariate_summary()["mean"], change, atol=0.06)


def test_each_fold_is_fitted_with_its_groups():
    X, y = visits(0)
    plan = plan_evaluation(nms.MultiscaleRegressor(n_draws=8), X, y, PEOPLE, 3, None, None, 0)
    assert "group_sd" in plan.fitted(plan.model, plan.splits[0], 0).posterior_


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        (PEOPLE[1:], "a label for each of 180"),
        (np.r_[np.nan, PEOPLE[1:]], "missing for 1 subject"),
        (PEOPLE // 30, "2 groups are too few"),
    ],
)
def test_unusable_groups_are_refused(groups, message):
    with pytest.raises(InputError, match=message):
        nms.MultiscaleRegressor().fit(visits(0)[0], PEOPLE // 30, groups)


def test_classes_that_are_two_sites_are_put_down_to_the_sites():
    site = PEOPLE // 30
    model = nms.MultiscaleClassifier(inference="modular", n_draws=100, **QUICK)
    with pytest.warns(nms.DataWarning, match="2 groups are too few"):
        model.fit(visits(0)[0], site, site)
    assert model.posterior_["group_sd"].median() > 3
