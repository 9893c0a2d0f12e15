"""More than two classes and ordered ratings, on simulated data."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import log_loss

import neuromultiscale as nms
from neuromultiscale.models.multiscale.findings import FocalDraws, find

LEVELS = pd.DataFrame({"lobe": np.repeat(list("ABCD"), 5), "parcel": range(20)})
QUICK = {"n_chains": 2, "n_draws": 100, "predict_only": True, "random_state": 0, "n_jobs": 1}
RATINGS = ["none", "mild", "moderate", "severe"]
THRESHOLDS = np.array([-1.5, 0.0, 2.0])


def maps(n, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, 20))
    return X - X.mean(axis=0), rng


@pytest.fixture(scope="module")
def rated():
    X, rng = maps(600)
    y = np.take(RATINGS, np.digitize(X[:, 3] + rng.logistic(size=600), THRESHOLDS))
    return X, y, nms.MultiscaleClassifier(LEVELS, classes=RATINGS, ordered=True, **QUICK).fit(X, y)


@pytest.fixture(scope="module")
def diagnosed():
    X, rng = maps(500)
    predictors = np.c_[1.2 * X[:, 3], np.zeros(500), -0.6 * X[:, 5:10].sum(axis=1)]
    y = np.take(["b", "a", "c"], (predictors + rng.gumbel(size=(500, 3))).argmax(axis=1))
    return X, y, nms.MultiscaleClassifier(LEVELS, **QUICK).fit(X, y)


def test_ratings_recover_their_effect_and_thresholds(rated):
    _, _, model = rated
    (finding,) = model.findings().itertuples()
    assert finding.region == "3"
    assert finding.lower < 1 < finding.upper
    thresholds = model.thresholds()
    assert thresholds["below"].tolist() == RATINGS[:-1]
    assert (abs(thresholds["mean"] - THRESHOLDS) < 3 * thresholds["sd"]).all()
    assert thresholds["sd"].max() < 0.2


def test_the_probabilities_of_ratings_follow_the_sorted_labels(rated):
    X, y, model = rated
    probabilities = pd.DataFrame(model.predict_proba(X), columns=model.classes_)
    assert list(probabilities) == sorted(RATINGS)
    assert_allclose(probabilities.mean(), (y[:, None] == model.classes_).mean(axis=0), atol=0.01)
    assert_allclose(model.predict_expected(X), probabilities[RATINGS])
    table = model.predict_table(X)
    assert_allclose(table["probability_mild"], probabilities["mild"])
    assert table["probability_mild"].between(table["lower_mild"], table["upper_mild"]).all()


def test_an_ordered_categorical_needs_no_parameter(rated):
    X, y, model = rated
    same = nms.MultiscaleClassifier(LEVELS, **QUICK)
    same.fit(X, pd.Series(pd.Categorical(y, RATINGS, ordered=True)))
    assert_array_equal(same.coef_, model.coef_)


def test_a_covariate_that_only_goes_with_one_class_s_parcel_has_no_effect():
    X, rng = maps(400)
    age = rng.standard_normal(400)
    X[:, 3] += age
    y = (np.c_[2 * X[:, 3], np.zeros((400, 2))] + rng.gumbel(size=(400, 3))).argmax(axis=1)
    settings = {"covariates": "age", "covariate_model": "linear", "calibrate": False}
    model = nms.MultiscaleClassifier(**settings, **QUICK).fit(pd.DataFrame(X).assign(age=age), y)
    effects = model.covariate_summary().query("model == 'with the brain'")
    assert (abs(effects["mean"]) < 3 * effects["sd"]).all()
    assert_allclose([effects["mean"].sum(), model.intercept_.sum()], 0, atol=1e-6)


def test_findings_name_their_class(diagnosed):
    _, _, model = diagnosed
    findings = model.findings()
    assert set(zip(findings["class"], findings["region"], findings["sign"], strict=True)) == {
        ("b", "3", 1),
        ("c", "B", -1),
    }
    assert findings["finding"].tolist() == [1, 2]
    assert model.coef_.shape == (3, 20)
    assert model.temperature_ == 1


def test_an_effect_that_ranks_the_classes_is_found_for_the_outer_two():
    X, rng = maps(400)
    y = (np.outer(X[:, 3], [-1, 0, 1]) + rng.gumbel(size=(400, 3))).argmax(axis=1)
    findings = nms.MultiscaleClassifier(LEVELS, **QUICK).fit(X, y).findings().sort_values("class")
    assert findings[["class", "region", "sign"]].to_numpy().tolist() == [[0, "3", -1], [2, "3", 1]]
    assert ((findings["lower"] < findings["sign"]) & (findings["sign"] < findings["upper"])).all()


def test_two_classes_are_rivals_if_either_could_stand_apart():
    """In half of the draws the first class is high, and in the others the last is low."""
    coef = np.zeros((3, 100, 2))
    coef[0, :50, 1] = 1.0
    coef[2, 50:, 1] = -2.0
    draws = [FocalDraws(each, each, 0.01 + 0 * each) for each in coef]
    (rivals,) = find(draws, np.eye(2), np.zeros(2, bool))
    found = [(each.class_number, each.candidate, each.sign, each.share) for each in rivals]
    assert sorted(found) == [(0, 1, 1, 0.5), (2, 1, -1, 0.5)]
    negative = max(rivals, key=lambda rival: rival.class_number)
    assert_allclose(negative.sizes, [-2, -2.0196, -1.9804], atol=1e-3)


def test_one_class_at_a_time_reads_as_two_classes_do(diagnosed):
    X, _, model = diagnosed
    part = model.by_class()["c"]
    assert_array_equal(part.coef_, model.coef_[2])
    assert part.findings()["region"].tolist() == ["B"]
    assert "favour c over the other classes" in part.interpretation().sign
    rows = model.summary().query("`class` == 'c'")
    assert_array_equal(part.summary()["mean"], rows["mean"])
    with pytest.raises(nms.InputError, match="Ask the whole model"):
        part.predict(X)


def test_classes_in_tight_clusters_are_calibrated():
    rng = np.random.default_rng(0)
    y = np.arange(360) % 3
    X = rng.standard_normal((3, 40))[y] + rng.standard_normal((360, 40))
    models = [nms.MultiscaleClassifier(calibrate=each, **QUICK) for each in (True, False)]
    losses = [log_loss(y[45:], m.fit(X[:45], y[:45]).predict_proba(X[45:])) for m in models]
    assert losses[0] < 0.7 * losses[1]
    lower, upper = models[0].proba_interval(X)
    assert ((lower <= models[0].predict_proba(X)) & (models[0].predict_proba(X) <= upper)).all()


@pytest.mark.parametrize("ordered", [False, True])
def test_a_curved_covariate_and_sites_give_no_finding(ordered):
    X, rng = maps(300)
    age = rng.uniform(-2, 2, 300)
    site = np.arange(300) % 10
    of_site = rng.standard_normal(10)[site]
    X[:, 0] += 2 * age**2
    X[:, 7] += 2 * of_site
    y = np.digitize(2 * age**2 + 1.5 * of_site + rng.logistic(size=300), [1.5, 3.5])
    table = pd.DataFrame(X).assign(age=age)
    model = nms.MultiscaleClassifier(LEVELS, covariates=["age"], ordered=ordered, **QUICK)
    assert model.fit(table, y, site).findings().empty
    assert model.covariate_curves()["mean"].notna().all()
    naive = model.set_params(covariate_model="linear").fit(table, y)
    assert set(naive.findings()["region"]) >= {"0", "7"}


@pytest.mark.parametrize(
    ("model", "labels", "message"),
    [
        (nms.MultiscaleClassifier(), ["F"] * 30 + ["M"] * 29 + ["U"], "'U' is too rare"),
        (nms.MultiscaleClassifier(ordered=True), RATINGS * 15, "order of .* is not known"),
        (nms.MultiscaleClassifier(classes=RATINGS[:3]), RATINGS * 15, "y has 'severe'"),
        (nms.MultiscaleClassifier(link="probit"), RATINGS * 15, "need the logit"),
        (nms.MultiscaleClassifier(positive_class="mild"), RATINGS * 15, "is for two classes"),
        (nms.MultiscaleClassifier(inference="modular"), RATINGS * 15, "modular posterior"),
        (nms.FunctionalClassifier(), RATINGS * 15, "supported by FunctionalClassifier"),
        (nms.MonomerClassifier(), RATINGS * 15, "supported by MonomerClassifier"),
    ],
)
def test_what_cannot_be_fitted_is_refused_by_name(model, labels, message):
    with pytest.raises(nms.InputError, match=message):
        model.fit(maps(60)[0], labels)
