import multiprocessing
import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from scipy import stats
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import parametrize_with_checks
from toy import HIERARCHY, toy

import neuromultiscale as nms

X, SCORE, GROUP = toy()


def regressor(**settings):
    return nms.MultiscaleRegressor(HIERARCHY, **{"random_state": 0} | settings)


def classifier(**settings):
    return nms.MultiscaleClassifier(HIERARCHY, **{"random_state": 0} | settings)


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks(
    [nms.MultiscaleClassifier(n_draws=40, n_jobs=1), nms.MultiscaleRegressor(n_draws=40, n_jobs=1)]
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore:Filled 1 missing value")
def test_a_masked_value_is_missing():
    masked = np.ma.array(X.to_numpy(), copy=True)
    masked[0, 0] = np.ma.masked
    expected = regressor().fit(masked.filled(np.nan), SCORE).coef_
    assert_array_equal(regressor().fit(masked, SCORE).coef_, expected)


def test_levels_sum_to_the_coefficients_and_predict_uses_them():
    model = regressor().fit(X, SCORE)
    assert list(model.level_coef_) == ["side", "lobe", "parcel"]
    assert_allclose(sum(model.level_coef_.values()), model.coef_)
    assert_allclose(model.predict(X), X @ model.coef_ + model.intercept_)
    assert_allclose(model.coef_, [1, 1, 0, 0, 0, 0, 0, -2], atol=0.3)
    lower, upper = model.coef_interval()
    assert_allclose(np.c_[lower, upper], model.coef_summary()[["lower", "upper"]])


def test_summary_is_that_of_the_draws():
    model = classifier().fit(X, GROUP)
    row = model.summary().set_index("region").loc["p7"]
    draws = model.posterior_["coef"].sel(region="parcel:p7").values.ravel()
    predictor = X @ model.coef_
    assert_allclose(row[["lower", "upper"]].tolist(), np.percentile(draws, [2.5, 97.5]))
    assert row["sign_probability"] == (draws < 0).mean() >= 0.95
    assert row["selected"]
    assert_allclose(row["pattern"], np.polyfit(predictor, X["p7"], 1)[0])
    of_side = np.polyfit(predictor, X.iloc[:, :4].mean(axis=1), 1)[0]
    assert_allclose(model.summary()["pattern"][0], of_side)


@pytest.mark.parametrize(
    ("link", "cdf"), [("logit", stats.logistic.cdf), ("probit", stats.norm.cdf)]
)
def test_probabilities_average_over_the_posterior(link, cdf):
    model = nms.MultiscaleClassifier(link=link, random_state=0).fit(X, GROUP)
    coef = model.posterior_["coef"].values.reshape(-1, 8)
    expected = cdf(X.to_numpy() @ coef.T + model.posterior_["intercept"].values.ravel()).mean(
        axis=1
    )
    assert_allclose(model.predict_proba(X), np.c_[1 - expected, expected], atol=1e-12)


def test_positive_class_sets_the_sign_but_not_the_predictions():
    usual, flipped = (classifier(positive_class=label).fit(X, GROUP) for label in (None, "control"))
    assert (usual.positive_class_, flipped.classes_.tolist()) == ("patient", ["control", "patient"])
    assert_allclose(flipped.coef_, -usual.coef_, atol=0.12)
    assert_allclose(flipped.predict_proba(X), usual.predict_proba(X), atol=0.05)


def test_prediction_intervals_cover_new_subjects():
    X_new, y_new, _ = toy(4000, seed=9)
    model = regressor().fit(*toy(600, seed=8)[:2])
    for prob in (0.5, 0.95):
        lower, upper = model.predict_interval(X_new, prob)
        assert ((lower < y_new) & (y_new < upper)).mean() == pytest.approx(prob, abs=0.03)


def test_seed_fixes_the_result_whatever_n_jobs_is():
    one, two, other = (
        classifier(n_jobs=jobs, random_state=seed).fit(X, GROUP)
        for jobs, seed in [(1, 0), (2, 0), (1, 1)]
    )
    assert one.posterior_.identical(two.posterior_)
    assert not np.array_equal(one.coef_, other.coef_)


@settings(max_examples=12)
@given(st.integers(-8, 8), st.integers(-8, 8), st.floats(-1e3, 1e3))
def test_units_only_rescale_the_answer(x_power, y_power, shift):
    x_unit, y_unit = 10.0**x_power, 10.0**y_power
    usual = regressor().fit(X, SCORE)
    scaled = regressor().fit((X + shift) * x_unit, (SCORE - shift) * y_unit)
    assert_allclose(scaled.coef_ * x_unit / y_unit, usual.coef_, atol=0.02)
    predicted = scaled.predict((X + shift) * x_unit) / y_unit + shift
    assert_allclose(predicted, usual.predict(X), atol=0.1)


def test_columns_are_matched_by_name():
    shuffled = X.iloc[:, [5, 2, 7, 0, 1, 6, 3, 4]]
    usual = classifier().fit(X, GROUP)
    with pytest.warns(nms.DataWarning, match="eTIV, site"):
        model = classifier().fit(shuffled.assign(eTIV=SCORE, site="x"), GROUP)
    assert_frame_equal(model.summary(), usual.summary())
    assert_array_equal(model.coef_, pd.Series(usual.coef_, X.columns)[shuffled.columns])
    assert_array_equal(model.predict_proba(X), usual.predict_proba(shuffled))
    assert_array_equal(usual.predict_proba(X.to_numpy()), usual.predict_proba(X))
    with pytest.raises(nms.InputError, match=r"lacks 1 parcel.*p3"):
        model.predict(X.drop(columns="p3"))


@pytest.mark.parametrize("value", [np.nan, 0.1, None, X["p3"][:70]])
def test_parcel_without_information_is_left_out(value):
    spoilt = X.drop(columns="p3") if value is None else X.assign(p3=value)
    with pytest.warns(nms.DataWarning, match="Left out 1 parcel.*p3"):
        model = regressor().fit(spoilt, SCORE)
    without = nms.MultiscaleRegressor(HIERARCHY.drop("p3"), random_state=0)
    without.fit(X.drop(columns="p3"), SCORE)
    assert_allclose(model.summary()["mean"], without.summary()["mean"], atol=1e-6)
    assert_allclose(model.predict(X), without.predict(X), atol=1e-5)


def test_gaps_take_the_training_mean():
    gappy = X.copy()
    gappy.iloc[:3, 0] = np.nan
    filled = gappy.fillna(gappy.mean())
    with pytest.warns(nms.DataWarning, match="Filled 3 missing values of 3 subjects.*p0"):
        model = regressor().fit(gappy, SCORE)
    assert_allclose(model.coef_, regressor().fit(filled, SCORE).coef_, atol=1e-6)
    with pytest.warns(nms.DataWarning, match="Filled 3"):
        assert_allclose(model.predict(gappy[:5]), model.predict(filled[:5]))


def test_level_whose_sum_is_constant_is_left_out():
    hierarchy = HIERARCHY.assign(side="brain")
    with pytest.warns(nms.DataWarning, match="same sum for everyone.*brain"):
        model = nms.MultiscaleRegressor(hierarchy).fit(X.sub(X.mean(axis=1), axis=0), SCORE)
    assert not model.level_coef_["side"].any()


@pytest.mark.filterwarnings("ignore::neuromultiscale.ConvergenceWarning")
@pytest.mark.parametrize("prior", ["spike-slab", "g", "conjugate"])
def test_separable_classes_and_duplicate_columns_stay_finite(prior):
    doubled = X.assign(p1=X["p0"])
    labels = doubled["p0"] > doubled["p0"].median()
    model = classifier(prior=prior, n_draws=200).fit(doubled, labels)
    assert np.isfinite(model.posterior_["coef"]).all()
    assert model.score(doubled, labels) > 0.95


def test_too_few_draws_warn_with_the_remedy():
    with pytest.warns(nms.ConvergenceWarning, match=r"R-hat.*n_draws=\d+"):
        classifier(n_draws=10).fit(X, GROUP)


def test_default_runs_until_the_draws_are_ample():
    with warnings.catch_warnings(action="error"):
        model = classifier(n_chains=1, n_sweeps=1).fit(X, GROUP)
    assert model.posterior_.sizes["draw"] > 300
    assert model.summary()["ess"].min() >= 200


def fit_and_send(queue):
    queue.put(classifier().fit(X, GROUP).coef_)


@pytest.mark.filterwarnings("ignore:This process.*is multi-threaded")
def test_fit_inside_a_forked_worker():
    expected, fork = classifier().fit(X, GROUP).coef_, multiprocessing.get_context("fork")
    queue = fork.Queue()
    fork.Process(target=fit_and_send, args=(queue,), daemon=True).start()
    assert_array_equal(queue.get(timeout=120), expected)


def test_pickling_and_cross_validation():
    model = classifier().fit(X, GROUP)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict_proba(X), model.predict_proba(X))
    ours, peer = (
        cross_val_score(each, X, GROUP, cv=3, scoring="roc_auc").mean()
        for each in (classifier(), LogisticRegression())
    )
    assert ours > peer - 0.02


@pytest.mark.parametrize(
    ("model", "X", "y", "message"),
    [
        (classifier(), X, GROUP.where(np.arange(len(X)) > 0, "U"), r"'U' \(1\)"),
        (classifier(), X, GROUP[::-1], r"y.loc\[X.index\]"),
        (classifier(), X, GROUP.add_prefix("sub-")[::-1], "list their subjects differently"),
        (classifier(), X, SCORE, "Use the regressor"),
        (classifier(positive_class="x"), X, GROUP, "positive_class is 'x'"),
        (classifier(link="cloglog"), X, GROUP, "link must be one of 'logit', 'probit'"),
        (regressor(), X, GROUP, "use the classifier"),
        (regressor(), X, SCORE * 0, "nothing to predict"),
        (regressor(), X, SCORE.where(X.index != "s7"), "missing.*s7"),
        (regressor(), X.to_numpy()[:, :5], SCORE, "5 columns, but the hierarchy has 8"),
        (regressor(), X.add_prefix("x"), SCORE, "No column of X"),
        (regressor(), X * np.nan, SCORE, "Every parcel is constant"),
        (regressor(g=3), X, SCORE, "has no g"),
        (regressor(slab_scale=[1, 1]), X, SCORE, "Give one, or 3"),
        (regressor(n_chains=0), X, SCORE, "n_chains must be"),
        (nms.MultiscaleRegressor(HIERARCHY.assign(lobe="x")), X, SCORE, "lobe 'x' lies in more"),
    ],
)
def test_mistakes_are_named(model, X, y, message):
    with pytest.raises(nms.InputError, match=message):
        model.fit(X, y)
