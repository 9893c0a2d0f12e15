"""benchmarks/evaluation.py checks uniformity on many more cohorts."""

import numpy as np
import pytest

import neuromultiscale as nms
from neuromultiscale.datasets.confounds import LEVELS, confounded, twins
from neuromultiscale.evaluation.permutations import permuted_maps
from neuromultiscale.evaluation.plan import plan_evaluation

QUICK = {"n_permutations": 9, "cv": 2, "n_jobs": 1}


def test_same_sex_twins_can_be_significant():
    X, y, family = twins(0)
    X["parcel0"] += 3 * y
    test = nms.permutation_test(nms.MultiscaleClassifier(LEVELS), X, y, groups=family, **QUICK)
    assert (test.p_value, test.metric, len(test.null)) == (0.1, "auc", 9)
    assert test.null.mean() == pytest.approx(0.5, abs=0.08)


def test_null_keeps_what_the_covariates_predict():
    X, y, _ = confounded(0)
    model = nms.MultiscaleRegressor(LEVELS, covariates="confound")
    test = nms.permutation_test(model, X, y, **QUICK)
    assert test.observed > 0.5
    assert test.null.mean() == pytest.approx(test.observed, abs=0.03)
    assert nms.permutation_test(model, X, y + X["parcel0"], **QUICK).p_value == 0.1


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


def test_null_p_values_are_spread_evenly_with_families_and_a_confound():
    p_values = []
    for seed in range(16):
        X, y, family = twins(seed, 40)
        confound = y + np.random.default_rng(seed).standard_normal(40)[family]
        X = X.add(confound, axis=0).assign(confound=confound)
        model = nms.MultiscaleClassifier(LEVELS, covariates="confound")
        p_values.append(nms.permutation_test(model, X, y, groups=family, **QUICK).p_value)
    assert np.mean(p_values) == pytest.approx(0.55, abs=0.2)
    assert np.std(p_values) > 0.18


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
