import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from toy import HIERARCHY, toy

import neuromultiscale as nms
from neuromultiscale.datasets.confounds import LEVELS, confounded

X, SCORE, GROUP = toy(240)
SITE = np.repeat(["a", "b", "c"], [120, 80, 40])
SHIFT = pd.Series(SITE, X.index).map({"a": 0, "b": 6, "c": -9})


def regressor(covariates):
    return nms.MultiscaleRegressor(HIERARCHY, covariates=covariates, random_state=0)


def test_what_covariates_add_to_maps_or_outcome_changes_no_brain_coefficient():
    age = np.random.default_rng(1).normal(50, 10, len(X))
    usual = regressor(["age", "site"]).fit(X.assign(age=age, site=SITE), SCORE)
    spoilt = X.add(0.1 * age + SHIFT, axis=0).assign(age=age * 1e6, site=SITE)
    other = regressor(["age", "site"]).fit(spoilt, SCORE + 0.05 * age + SHIFT / 4)
    assert usual.coef_.shape == (8,)
    assert_allclose(other.coef_, usual.coef_, atol=0.05)
    assert_allclose(other.summary()["pattern"], usual.summary()["pattern"], atol=0.01)


@pytest.mark.parametrize("estimator", [nms.MultiscaleClassifier, nms.MultiscaleRegressor])
def test_outcome_that_depends_only_on_a_confound_selects_nothing(estimator):
    def selects(seed, covariates):
        X, score, label = confounded(seed)
        y = label if estimator is nms.MultiscaleClassifier else score
        model = estimator(LEVELS, covariates=covariates, random_state=seed)
        model.fit(X if covariates else X[LEVELS.index], y)
        is_diffuse = model.variance_shares()["probability"].iloc[-1] >= 0.95
        return is_diffuse or model.summary()["selected"].any() or not model.findings().empty

    assert selects(1, None)
    assert sum(selects(seed, ["confound"]) for seed in range(20)) <= 1


def test_unseen_category_is_a_random_draw_from_those_seen():
    model = regressor("site").fit(X.assign(site=SITE), SCORE + SHIFT)
    at = {site: model.predict(X[:5].assign(site=site)) for site in "abc"}
    assert_allclose(at["b"] - at["a"], 6, atol=0.4)
    with pytest.warns(nms.DataWarning, match="Training had no site new"):
        new = model.predict(X[:5].assign(site="new"))
    assert_allclose(new, (3 * at["a"] + 2 * at["b"] + at["c"]) / 6)
    with pytest.warns(nms.DataWarning):
        lower, upper = model.predict_interval(X[:5].assign(site="new"))
    assert (lower < at["c"]).all()
    assert (upper > at["b"]).all()


def test_unseen_category_averages_probabilities_even_if_a_site_has_one_class():
    model = nms.MultiscaleClassifier(HIERARCHY, covariates="site", random_state=0)
    model.fit(X.assign(site=SITE), GROUP.mask(SITE == "c", "control"))
    a, b, c = (model.predict_proba(X[:20].assign(site=site))[:, 1] for site in "abc")
    with pytest.warns(nms.DataWarning):
        new = model.predict_proba(X[:20].assign(site="new"))[:, 1]
    assert_allclose(new, (3 * a + 2 * b + c) / 6, atol=0.03)


def test_coded_categories_and_gaps_survive_saving(tmp_path):
    codes = pd.Categorical(pd.factorize(SITE)[0])
    data = X.assign(site=codes, age=SCORE.mask(X.index == "s0"))
    with pytest.warns(nms.DataWarning, match="Filled age with its training mean for 1 subject"):
        model = regressor(["site", "age"]).fit(data, SHIFT + X["p0"] + X["p1"] ** 2)
    model.save(tmp_path / "model.nc")
    loaded = nms.load_model(tmp_path / "model.nc")
    assert loaded.covariate_categories_ == {"site": ["0", "1", "2"], "age": None}
    assert_array_equal(loaded.predict(data[1:].astype({"site": float})), model.predict(data[1:]))


def test_cutting_off_after_a_level_is_the_model_of_the_coarser_levels():
    data = X.assign(site=SITE)
    staged = regressor("site").fit(data, SCORE + SHIFT).predict_by_module(data)
    assert list(staged) == ["covariates", "side", "lobe", "parcel"]
    assert_allclose(
        staged["covariates"], (SCORE + SHIFT).groupby(SITE).transform("mean"), atol=0.05
    )
    sums = X.T.groupby(HIERARCHY["side"]).sum().T.assign(site=SITE)
    sides = nms.MultiscaleRegressor(covariates="site", random_state=0).fit(sums, SCORE + SHIFT)
    assert_allclose(staged["side"], sides.predict(sums), atol=0.15)


@pytest.mark.parametrize(
    ("covariates", "data", "message"),
    [
        ("age", X, "'age' is not a column of X"),
        ("age", X.to_numpy(), "Pass a DataFrame"),
        ("p0", X, "both a covariate and a parcel"),
        ("name", X.assign(name=X.index), "240 categories"),
        ("age", X.assign(age=np.nan), "missing for everyone"),
        ("age", X.assign(age=np.inf), "infinity"),
    ],
)
def test_mistakes_are_named(covariates, data, message):
    with pytest.raises(nms.InputError, match=message):
        regressor(covariates).fit(data, SCORE)
