"""benchmarks/evaluation.py checks uniformity on many more cohorts."""

import numpy as np
import pytest

import neuromultiscale as nms
from neuromultiscale.datasets.confounds import LEVELS, confounded, twins
from neuromultiscale.evaluation.closed_form import closed_form_statistics
from neuromultiscale.evaluation.permutations import permuted_maps
from neuromultiscale.evaluation.plan import plan_evaluation

QUICK = {"n_permutations": 9, "cv": 2, "n_jobs": 1}


@pytest.mark.parametrize(("refit", "metric"), [(False, "max_z"), (True, "auc")])
def test_same_sex_twins_can_be_significant(refit, metric):
    X, y, family = twins(0)
    X["parcel0"] += 3 * y
    model = nms.MultiscaleClassifier(LEVELS)
    test = nms.permutation_test(model, X, y, groups=family, refit=refit, **QUICK)
    assert (test.p_value, test.metric, len(test.null)) == (0.1, metric, 9)
    assert not refit or test.null.mean() == pytest.approx(0.5, abs=0.08)


def test_null_keeps_what_the_covariates_predict():
    X, y, _ = confounded(0)
    model = nms.MultiscaleRegressor(LEVELS, covariates="confound")
    test = nms.permutation_test(model, X, y, refit=True, **QUICK)
    assert test.observed > 0.5
    assert test.null.mean() == pytest.approx(test.observed, abs=0.03)
    assert nms.permutation_test(model, X, y + X["parcel0"], refit=True, **QUICK).p_value == 0.1


def test_permuted_maps_keep_their_link_to_the_covariates_and_lose_the_rest():
    X, y, _ = confounded(0, 2000)
    plan = plan_evaluation(
        nms.MultiscaleRegressor(LEVELS, covariates="confound"), X, y, None, 2, 1, None, 0
    )
    fit = np.outer(X["confound"], np.polyfit(X["confound"], X[LEVELS.index], 1)[0])
    source = np.roll(np.arange(2000), 1)
    np.testing.assert_allclose(
        permuted_maps(plan, source)[LEVELS.index] - fit,
        (X[LEVELS.index] - fit).iloc[source],
        atol=1e-9,
    )


@pytest.mark.parametrize("refit", [False, True])
def test_null_p_values_are_spread_evenly_with_families_and_a_confound(refit):
    p_values = []
    for seed in range(16):
        X, y, family = twins(seed, 40)
        confound = y + np.random.default_rng(seed).standard_normal(40)[family]
        X = X.add(confound, axis=0).assign(confound=confound)
        model = nms.MultiscaleClassifier(LEVELS, covariates="confound")
        test = nms.permutation_test(model, X, y, groups=family, refit=refit, **QUICK)
        p_values.append(test.p_value)
    assert np.mean(p_values) == pytest.approx(0.55, abs=0.2)
    assert np.std(p_values) > 0.18


@pytest.mark.parametrize("effect", ["parcel", "region", "diffuse", "one of three classes"])
def test_each_kind_of_effect_is_found_without_a_fit(effect, monkeypatch):
    monkeypatch.setattr(nms.MultiscaleClassifier, "fit", lambda *_: pytest.fail("It was fitted."))
    rng = np.random.default_rng(0)
    X = rng.standard_normal((200, 100))
    broad = {"region": X[:, :10], "diffuse": 3 * X * rng.choice([-1, 1], 100)}
    columns = broad.get(effect, X[:, :1])
    y = 1 * (columns.sum(axis=1) / columns.shape[1] ** 0.5 + rng.logistic(size=200) > 0)
    if effect == "one of three classes":
        y = np.where(y, 2, rng.integers(2, size=200))
    model = nms.MultiscaleClassifier({"region": np.arange(100) // 10, "parcel": range(100)})
    assert nms.permutation_test(model, X, y, n_permutations=199).p_value == 0.005


@pytest.mark.filterwarnings("ignore:Moved")
def test_a_small_class_with_noisier_maps_does_not_pass_for_an_effect():
    y = np.arange(150) < 30
    p_values = []
    for seed in range(20):
        X = np.random.default_rng(seed).standard_normal((150, 40)) * (1 + y[:, None])
        p_values.append(nms.permutation_test(nms.MultiscaleClassifier(), X, y, **QUICK).p_value)
    assert np.mean(p_values) == pytest.approx(0.55, abs=0.2)


def test_too_small_a_design_for_the_closed_form_is_refitted():
    X, y, _ = confounded(0, 8)
    X = X.assign(second=X["parcel0"] ** 2, third=X["parcel1"] ** 2)
    model = nms.MultiscaleRegressor(LEVELS, covariates=["confound", "second", "third"])
    with pytest.warns(nms.DataWarning, match="no test in closed form"):
        assert nms.permutation_test(model, X, y, n_permutations=1, cv=8, n_jobs=1).metric == "r2"


def test_a_covariate_that_only_one_class_has_allows_no_closed_form():
    X, _, _ = confounded(0, 60)
    is_patient = np.arange(60) < 20
    X["confound"] = X["confound"].mask(is_patient)
    model = nms.MultiscaleClassifier(LEVELS, covariates="confound", covariate_model="linear")
    plan = plan_evaluation(model, X, is_patient, None, 2, 1, None, 0)
    with pytest.raises(nms.InputError, match="same in all rows that have every covariate"):
        closed_form_statistics(plan, 9)


def test_groups_that_allow_no_exchange_are_refused():
    X, _, _ = twins(0)
    site = np.repeat(np.arange(4), [20, 30, 40, len(X) - 90])
    with pytest.raises(nms.InputError, match="no permutation that respects the groups"):
        nms.permutation_test(nms.MultiscaleRegressor(LEVELS), X, site * 1.5, groups=site, **QUICK)


@pytest.mark.parametrize("form", ["table", "array", "adjusted"])
def test_sites_of_one_size_trade_their_medians_and_keep_their_spreads(form):
    rng = np.random.default_rng(0)
    site = np.repeat([0, 1], 50)
    X, y, _ = confounded(0, 100)
    maps = rng.standard_normal((100, len(LEVELS))) * (1 + 4 * site[:, None]) + 20 * site[:, None]
    X[LEVELS.index] = maps
    X["confound"] = np.tile([-1.0, 1.0], 50)
    model = nms.MultiscaleRegressor(LEVELS, covariates="confound" if form == "adjusted" else None)
    given = {"table": X[LEVELS.index], "array": maps, "adjusted": X}[form]
    plan = plan_evaluation(model, given, y, site, 2, 1, None, 0)
    permuted = permuted_maps(plan, np.arange(100)[::-1])
    permuted = permuted if form == "array" else permuted[LEVELS.index].to_numpy()
    for rows, others in [(site == 0, site == 1), (site == 1, site == 0)]:
        spread = permuted[rows].std(axis=0).mean()
        assert spread == pytest.approx(maps[rows].std(axis=0).mean(), rel=0.3)
        assert np.median(permuted[rows]) == pytest.approx(np.median(maps[others]), abs=0.5)
