"""What the joint posterior finds, on simulated outcomes. benchmarks/findings.py has the rates."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from toy import HIERARCHY, toy

import neuromultiscale as nms
from neuromultiscale.models.multiscale.candidates import twin_pairs
from neuromultiscale.models.multiscale.findings import FocalDraws, find

COLUMNS = [
    "finding",
    "level",
    "region",
    "bilateral",
    "sign",
    "share",
    "probability",
    "effect",
    "lower",
    "upper",
    "net_sign",
]
LOBES = np.repeat([f"{side}_{lobe}" for side in "LR" for lobe in ("Front", "Mid", "Back")], 10)
PARCELS = [f"{lobe}_V{index % 10}" for index, lobe in enumerate(LOBES)]
TREE = pd.DataFrame({"side": np.repeat(["L", "R"], 30), "lobe": LOBES, "parcel": PARCELS}, PARCELS)


def cohort(seed, n=400):
    """Maps whose parcels are correlated within lobes and across the brain, and some noise."""
    rng = np.random.default_rng(seed)
    shared = 0.4 * rng.standard_normal((n, 1)) + 0.4 * rng.standard_normal((n, 6)).repeat(10, 1)
    X = pd.DataFrame(3 + shared + rng.standard_normal((n, 60)), columns=PARCELS)
    return X, rng.standard_normal(n)


def standardised_sum(X, pattern):
    total = X.filter(regex=pattern).sum(axis=1)
    return total / total.std(ddof=0)


def fitted(X, y, **settings):
    return nms.MultiscaleRegressor(TREE, random_state=0, **settings).fit(X, y)


def test_effects_are_found_at_their_own_scales_and_sizes():
    X, noise = cohort(0)
    y = noise + 0.8 * standardised_sum(X, "L_Mid") - 0.5 * standardised_sum(X, "R_Back_V3")
    table = fitted(X, 10 * y).findings()
    assert list(table) == COLUMNS
    found = table[["finding", "level", "region", "bilateral", "sign", "share"]].to_numpy().tolist()
    assert found == [[1, "lobe", "L_Mid", False, 1, 1], [2, "parcel", "R_Back_V3", False, -1, 1]]
    assert (table["lower"] < [8, -5]).all()
    assert (table["upper"] > [8, -5]).all()
    assert_allclose(table["upper"] - table["lower"], 2 * 1.96 * 10 / 400**0.5, rtol=0.2)


@pytest.mark.parametrize(
    ("pattern", "regions"),
    [(".", ["L", "R"]), ("Back", ["L_Back", "R_Back"]), ("Mid_V2", ["L_Mid_V2", "R_Mid_V2"])],
)
def test_an_effect_on_both_sides_is_one_finding(pattern, regions):
    X, noise = cohort(1)
    table = fitted(X, noise + standardised_sum(X, pattern)).findings()
    assert table.query("share > 0.8")["region"].tolist() == regions
    assert table.query("share > 0.8")["bilateral"].all()
    assert (table["finding"] == 1).all()


def test_one_side_is_not_selected_alone_while_the_other_may_share_its_effect():
    """The two sides are strongly correlated, so one alone fits nearly as well as both."""
    n_sure_alone = 0
    for seed in range(8):
        X, noise = cohort(seed)
        X[PARCELS[30:]] += 1.2 * X[PARCELS[:30]].mean(axis=1).to_numpy()[:, None]
        table = fitted(X, noise + 0.8 * standardised_sum(X, "."), n_sweeps=4).summary()[:2]
        n_sure_alone += (table["sign_probability"] >= 0.95).sum() == 1
        assert table["selected"].sum() != 1
    assert n_sure_alone


def test_parcels_that_the_data_cannot_tell_apart_share_a_finding():
    X, noise = cohort(2)
    X["R_Mid_V7"] = 2 * X["L_Front_V1"]
    table = fitted(X, noise + X["L_Front_V1"]).findings()
    assert (table["finding"] == 1).all()
    assert sorted(table["region"]) == ["L_Front_V1", "R_Mid_V7"]
    assert_allclose(table["share"], 0.5, atol=0.06)


def test_an_effect_is_for_one_sd_of_the_region_before_any_adjustment():
    X, noise = cohort(3)
    age = X["L_Back_V0"] + np.random.default_rng(0).standard_normal(400)
    y = noise / 4 + standardised_sum(X, "L_Back_V0") + age
    table = fitted(X.assign(age=age), y, covariates="age", covariate_model="linear").findings()
    assert_allclose(table["effect"].abs().max(), 1, atol=0.1)


@pytest.mark.parametrize("decimals", [4, 15])
def test_demeaned_maps_have_no_effect_of_the_whole_brain(decimals):
    X, noise = cohort(7)
    X = X.sub(X.mean(axis=1), axis=0).round(decimals)
    model = fitted(X, noise + X["L_Mid_V1"])
    assert_allclose(model.coef_, X.columns == "L_Mid_V1", atol=0.15)


def test_a_region_that_was_left_out_does_not_shift_a_coarser_model():
    X, noise = cohort(8)
    reference = X.filter(like="L_Back")
    X[reference.columns] = reference.sub(reference.mean(axis=1), axis=0) + 5
    y = noise + standardised_sum(X, "L_")
    with pytest.warns(nms.DataWarning, match="Left out 1 region"):
        model = fitted(X, y)
    for predicted in model.predict_by_module(X).values():
        assert predicted.mean() == pytest.approx(y.mean(), abs=0.02)


def test_an_effect_between_people_is_for_one_sd_of_their_mean_maps():
    rng = np.random.default_rng(9)
    X = pd.DataFrame(rng.standard_normal((100, 60)), columns=PARCELS)
    people = np.arange(100).repeat(10)
    visits = X.iloc[people] + rng.standard_normal((1000, 60))
    y = (standardised_sum(X, "L_Mid_V1") + rng.normal(0, 0.3, 100)).to_numpy()[people]
    model = nms.MultiscaleRegressor(TREE, random_state=0).fit(visits, y, people)
    assert_allclose(model.findings()["effect"][0], 1, atol=0.1)


def test_twins_that_both_have_an_effect_are_both_found():
    coef = np.zeros((100, 3))  # The candidates are left, right and both.
    coef[:80, :2] = coef[80:, 2] = 1
    columns = np.array([[1, 0], [0, 1], [1, 1]])
    findings = find([FocalDraws(coef, coef, coef / 10)], columns, np.arange(3) == 2)
    assert [[rival.candidate for rival in rivals] for rivals in findings] == [[0, 2], [1, 2]]


def test_a_background_is_diffuse_and_no_finding():
    X, noise = cohort(4)
    model = fitted(X, noise + X @ np.random.default_rng(0).normal(0, 0.13, 60))
    assert model.findings().empty
    assert list(model.findings()) == COLUMNS
    shares = model.variance_shares().set_index("part")
    assert shares["share"].sum() == pytest.approx(1)
    assert shares.loc["diffuse", "share"] > 0.75
    assert shares.loc["diffuse", "probability"] > 0.95


def test_noise_has_no_finding():
    assert sum(len(fitted(*cohort(seed, n=100)).findings()) for seed in range(10)) == 0


def test_the_number_of_effects_is_not_bounded_by_a_few_slots():
    X = np.random.default_rng(5).standard_normal((400, 301))
    y = X[:, -1] + X[:, :25] @ np.resize([0.5, -0.5], 25)
    table = nms.MultiscaleRegressor(random_state=0, n_sweeps=2).fit(X[:, :-1], y).findings()
    assert set(table["region"].astype(int)) == set(range(25))


def test_each_module_is_a_fit_of_its_own_terms():
    X, noise = cohort(6)
    X["age"] = standardised_sum(X, "L_Front_V4") + np.random.default_rng(0).normal(0, 0.5, 400)
    y = noise + 2 * standardised_sum(X, "L_Front_V4")
    settings = {"covariates": "age", "covariate_model": "linear", "random_state": 0}
    by_module = nms.MultiscaleRegressor(TREE, **settings).fit(X, y).predict_by_module(X)
    assert list(by_module) == ["covariates", "side", "lobe", "parcel"]
    assert_allclose(
        by_module["covariates"], np.polyval(np.polyfit(X["age"], y, 1), X["age"]), 0, 0.05
    )
    lobes = X[PARCELS].T.groupby(TREE["lobe"], sort=False).sum().T.assign(age=X["age"])
    coarse = nms.MultiscaleRegressor(TREE.groupby("lobe")[["side", "lobe"]].first(), **settings)
    assert_allclose(by_module["lobe"], coarse.fit(lobes, y).predict(lobes), atol=0.08)


def test_settings_of_the_modular_posterior_choose_it():
    X, y, _ = toy()
    for chosen in ({"inference": "modular"}, {"prior": "g"}, {"slab_scale": 0.5}):
        model = nms.MultiscaleRegressor(HIERARCHY, random_state=0, **chosen).fit(X, y)
        assert (model.inference_, model.companions()) == ("modular", {})
    with pytest.raises(nms.InputError, match="Only the joint posterior has findings"):
        model.findings()
    with pytest.raises(nms.InputError, match="The joint posterior has no prior"):
        nms.MultiscaleRegressor(inference="joint", prior="g").fit(X, y)
    with pytest.raises(nms.InputError, match="inference must be one of 'joint', 'modular'"):
        nms.MultiscaleRegressor(inference="cut").fit(X, y)


@pytest.mark.parametrize(
    ("names", "are_twins"),
    [
        (["L", "R"], True),
        (["L_4_ROI", "R_4_ROI"], True),
        (["LH_DefaultA", "RH_DefaultA"], True),
        (["lh_G&S_paracentral_thickness", "rh_G&S_paracentral_thickness"], True),
        (["Left-Hippocampus", "Right-Hippocampus"], True),
        (["Cerebelum_3_L", "Cerebelum_3_R"], True),
        (["L_Default_3", "R_Default_3"], False),
        (["L_Default_a", "R_Default_a"], False),
        (["17Networks_LH_SomMotA_1", "17Networks_RH_SomMotA_1"], False),
        (["LO1", "RO1"], False),
        (["L_V1", "R_V2"], False),
    ],
)
def test_twins_are_regions_that_mirror_each_other(names, are_twins):
    assert twin_pairs(names) == ([(0, 1)] if are_twins else [])


@settings(max_examples=40)
@given(st.integers(0, 10**6))
def test_every_finding_is_sure_correlated_and_apart_from_the_others(seed):
    rng = np.random.default_rng(seed)
    columns = rng.standard_normal((12, 5)) + rng.normal(0, 1.5, (3, 5)).repeat(4, axis=0)
    columns /= np.linalg.norm(columns, axis=1, keepdims=True)
    coef = np.zeros((200, 12))
    for start, sign in [(0, 1), (4, -1), (8, 1)]:
        picks = start + rng.choice(4, 200, p=rng.dirichlet([0.3] * 4))
        coef[range(200), picks] = sign * (rng.random(200) < rng.uniform(0.93, 1.1))
    used = []
    for rivals in find([FocalDraws(coef, coef, abs(coef) / 10)], columns, np.zeros(12, bool)):
        members = [rival.candidate for rival in rivals]
        probability = (rivals[0].sign * coef[:, members] > 0).any(axis=1).mean()
        assert probability == rivals[0].probability >= 0.95
        assert (columns[members] @ columns[members].T).min() >= 0.5
        assert sum(rival.share for rival in rivals) == pytest.approx(1)
        used += members
    assert len(used) == len(set(used))
    assert set(np.flatnonzero((coef != 0).mean(axis=0) >= 0.95)) <= set(used)


def test_an_effect_is_not_bilateral_because_its_twin_hardly_varies():
    rng = np.random.default_rng(0)
    names = [f"{side}_{part}" for side in "LR" for part in ("front", "middle", "back")]
    X = pd.DataFrame(rng.standard_normal((200, 6)) * [20, 1, 1, 1, 1, 1], columns=names)
    y = X["L_front"] / 20 + rng.standard_normal(200)
    findings = nms.MultiscaleRegressor(random_state=0).fit(X, y).findings()
    assert findings[["region", "bilateral"]].to_numpy().tolist() == [["L_front", False]]
