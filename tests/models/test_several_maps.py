"""Several maps in one model, on simulated data."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import neuromultiscale as nms

PARCELS = [f"{side}_{letter * 2}" for side in "LR" for letter in "ABCDEFGHIJKLMNOPQRST"]
LEVELS = pd.DataFrame({"side": [name[0] for name in PARCELS], "parcel": PARCELS}, PARCELS)
QUICK = {"n_chains": 2, "n_draws": 100, "predict_only": True, "random_state": 0, "n_jobs": 1}


def maps(names, n=300):
    rng = np.random.default_rng(0)
    subjects = [f"s{number}" for number in range(n)]
    tables = {name: pd.DataFrame(rng.normal(5, 1, (n, 40)), subjects, PARCELS) for name in names}
    return tables, rng


def fit(tables, y):
    X, hierarchy = nms.combine_maps(tables, LEVELS)
    return nms.MultiscaleRegressor(hierarchy, **QUICK).fit(X, y), X


def test_each_map_has_its_own_background_and_units_do_not_matter():
    tables, rng = maps(["diffuse", "focal"])
    y = tables["diffuse"] @ rng.normal(0, 0.3, 40) + tables["focal"]["L_AA"] + rng.normal(size=300)
    model, X = fit(tables, y)
    assert model.findings()["region"].tolist() == ["focal:L_AA"]
    diffuse, focal = model.posterior_["map_background_ratio"].mean(["chain", "draw"])
    assert diffuse > 10 * focal

    rescaled, X_rescaled = fit(tables | {"focal": 1000 * tables["focal"]}, y)
    assert_allclose(rescaled.predict(X_rescaled), model.predict(X), rtol=1e-5)
    assert_allclose(rescaled.coef_ * np.repeat([1, 1000], 40), model.coef_, atol=1e-5)
    with pytest.raises(nms.InputError, match="values of focal lie far outside"):
        model.predict(X_rescaled)


@pytest.mark.parametrize("inference", ["joint", "modular"])
def test_a_change_of_units_leaves_the_draws_of_a_classifier_as_they_were(inference):
    tables, rng = maps("ab")
    y = tables["b"]["L_AA"] - 5 > rng.logistic(size=300)
    fits = []
    for factor in (1, 1000):
        X, hierarchy = nms.combine_maps(tables | {"b": factor * tables["b"]}, LEVELS)
        model = nms.MultiscaleClassifier(hierarchy, inference=inference, **QUICK).fit(X, y)
        patterns = model.summary()["pattern"].iloc[-40:] / factor
        fits.append([model.coef_[40:] * factor, patterns, *model.predict_by_module(X).values()])
    assert_allclose(np.concatenate(fits[0]), np.concatenate(fits[1]), atol=1e-9)
    assert_allclose(fits[0][0][0], 1, atol=0.3)
    assert_allclose(fits[0][-1].mean(), y.mean(), atol=0.02)


def test_a_side_in_the_name_of_a_map_makes_no_twins():
    tables, rng = maps(["lh", "rh"])
    signal = tables["lh"]["L_AA"] + tables["lh"]["R_AA"] + tables["rh"]["L_BB"]
    findings = fit(tables, signal + tables["lh"]["L_BB"] + rng.normal(size=300))[0].findings()
    assert dict(zip(findings["region"], findings["bilateral"], strict=True)) == {
        "lh:L_AA": True,
        "lh:R_AA": True,
        "lh:L_BB": False,
        "rh:L_BB": False,
    }


def test_a_map_of_two_measures_is_refused():
    tables, rng = maps("ab")
    tables["b"][PARCELS[30:]] *= 1000
    with pytest.raises(nms.InputError, match=r"parcels of b .* several units"):
        fit(tables, rng.normal(size=300))


def test_one_wild_map_of_three_is_shrunk():
    tables, rng = maps("abc")
    tables["c"].loc["s7"] *= 100
    with pytest.warns(nms.DataWarning, match="Shrank 1 map .*: s7"):
        fit(tables, rng.normal(size=300))


def test_subjects_are_matched_by_id_and_those_who_lack_a_map_are_counted():
    tables, _ = maps("ab", 10)
    with pytest.warns(nms.DataWarning, match="Left out 2 subjects with no b: s0, s1"):
        X, _ = nms.combine_maps({"a": tables["a"], "b": tables["b"][:1:-1]}, LEVELS)
    assert X["b:R_TT"].equals(tables["b"]["R_TT"][2:])


def test_hierarchies_of_different_depths_keep_their_own_regions():
    tables, _ = maps("ab", 10)
    _, hierarchy = nms.combine_maps(tables, {"a": LEVELS, "b": LEVELS[["parcel"]]})
    assert hierarchy.loc["a:L_AA"].tolist() == ["a", "a:L", "a:L_AA"]
    assert hierarchy.loc["b:L_AA"].tolist() == ["b", "b:L_AA", "b:L_AA"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda table: {"a:b": table}, "cannot be named"),
        (lambda table: {"a": table, "b": table[:5].reset_index(drop=True)}, "no IDs"),
        (lambda table: {"a": table, "b": table.rename(index=str.upper)}, "No subject has every"),
        (lambda table: {"a": table.rename(columns=str.lower)}, "No column of a"),
        (lambda table: [table], "must be a dict"),
    ],
)
def test_maps_that_cannot_be_combined_are_refused(change, message):
    with pytest.raises(nms.InputError, match=message):
        nms.combine_maps(change(maps("a", 10)[0]["a"]), LEVELS)
