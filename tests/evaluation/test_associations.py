import numpy as np
import pandas as pd
import pytest
from nilearn.mass_univariate import permuted_ols
from numpy.testing import assert_allclose
from scipy import stats
from scipy.stats import norm

import neuromultiscale as nms

pytestmark = pytest.mark.filterwarnings("ignore::neuromultiscale.DataWarning")
PARCELS = list("abcdef")
HIERARCHY = pd.DataFrame({"side": list("LLLRRR"), "parcel": PARCELS}, PARCELS)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def maps(rng, n=80):
    return pd.DataFrame(rng.standard_normal((n, 6)), columns=PARCELS)


def associate(X, y, hierarchy=None, **settings):
    return nms.associate(X, y, hierarchy, **{"n_permutations": 199} | settings)


def test_t_and_corrected_p_are_nilearns(rng):
    X = maps(rng)
    age = rng.standard_normal(80)
    site = rng.integers(0, 2, 80)
    y = 0.4 * X["a"] + age + site + rng.standard_normal(80)
    settings = {"covariates": ["age", "site"], "covariate_model": "linear", "n_permutations": 3999}
    table = associate(X.assign(age=age, site=site.astype(str)), y, HIERARCHY, **settings)
    means = np.column_stack([X.iloc[:, :3].mean(axis=1), X.iloc[:, 3:].mean(axis=1), X])
    theirs = permuted_ols(
        y.to_numpy()[:, None], means, np.c_[age, site], n_perm=3999, random_state=0
    )
    assert list(table) == ["level", "region", "effect", "t", "p", "p_fdr", "p_fwe"]
    assert_allclose(table["t"], theirs["t"][0], rtol=1e-8)
    assert_allclose(table["p_fwe"], 10 ** -theirs["logp_max_t"][0], atol=0.05)
    assert_allclose(table["p"], 2 * stats.t.sf(abs(table["t"]), 76), atol=0.03)
    assert_allclose(table["p_fdr"][2:], stats.false_discovery_control(table["p"][2:]))


def test_the_effect_is_a_correlation_and_ratings_are_ranked(rng):
    X = maps(rng)
    y = rng.standard_normal(80)
    assert_allclose(associate(X.to_numpy(), y)["effect"], X.corrwith(pd.Series(y)))
    rating = pd.cut(y, [-9, -1, 0, 0.3, 9], labels=["none", "mild", "bad", "awful"])
    assert_allclose(associate(X, rating)["effect"], X.corrwith(pd.Series(rating.codes).rank()))


def test_two_conditions_give_the_paired_t(rng):
    index = pd.MultiIndex.from_product([range(20), ["left", "right"]], names=["subject", "session"])
    X = (maps(rng, 40) + 5 * rng.standard_normal((20, 6)).repeat(2, axis=0)).set_axis(index)
    hand = index.get_level_values("session")
    paired = stats.ttest_rel(X[1::2], X[::2]).statistic
    assert_allclose(associate(X, hand)["t"], paired)
    assert_allclose(associate(X, hand, positive_class="left")["t"], -paired)


def test_a_stable_trait_is_tested_on_the_subjects_means(rng):
    subject = np.repeat(np.arange(30), 4)
    X = maps(rng, 120) + rng.standard_normal((30, 6))[subject]
    trait = rng.standard_normal(30)
    expected = associate(X.groupby(subject).mean(), trait)
    assert_allclose(associate(X, trait[subject], groups=subject)["t"], expected["t"])
    nearly = trait[subject] + 1e-3 * rng.standard_normal(120)
    columns = ["effect", "t"]
    assert_allclose(associate(X, nearly, groups=subject)[columns], expected[columns], atol=0.01)


def test_family_wise_error_holds_in_families(rng):
    family = np.repeat(np.arange(30), rng.integers(2, 5, 30))
    X = maps(rng, len(family)) + 2 * rng.standard_normal((30, 6))[family]
    outcomes = 2 * rng.standard_normal((30, 30))[:, family] + rng.standard_normal((30, len(X)))
    errors = [
        sum(
            associate(X, y, groups=groups, n_permutations=39)["p_fwe"].min() <= 0.05
            for y in outcomes
        )
        for groups in (family, None)
    ]
    assert errors[0] <= stats.binom.ppf(0.975, 30, 0.05) < errors[1]


def test_identical_twins_may_be_more_alike_than_fraternal_ones(rng):
    """Only fraternal pairs differ in sex, and their maps differ more too."""
    pair = np.arange(400) // 2
    is_fraternal = pair < 60
    X = np.where(is_fraternal, 1, 0.4)[:, None] * rng.standard_normal((400, 300))
    X += 2 * rng.standard_normal((200, 300))[pair]
    sex = np.where(is_fraternal, np.arange(400), pair) % 2
    table = associate(X, sex, groups=pair)
    assert (table["p"] <= 0.05).sum() <= stats.binom.ppf(0.99, 300, 0.05)
    assert table["p_fwe"].min() > 0.05


def test_a_u_shaped_confound_gives_no_association_even_where_it_is_missing(rng):
    age = rng.uniform(-2, 2, 300)
    X = (
        maps(rng, 300)
        .add(2 * age**2, axis=0)
        .assign(age=np.where(np.arange(300) < 40, np.nan, age))
    )
    y = 2 * age**2 + rng.standard_normal(300)
    with pytest.warns(nms.DataWarning, match="40 rows without every covariate"):
        assert associate(X, y, covariates="age")["t"].abs().max() < 3
    assert associate(X, y, covariates="age", covariate_model="linear")["t"].min() > 10


@pytest.mark.parametrize("sizes", [range(5, 15), [*range(5, 15), 5, 6, 7]])
def test_an_outcome_of_sites_that_cannot_be_exchanged_gets_no_p(rng, sizes):
    site = np.repeat(np.arange(len(sizes)), sizes)
    with pytest.raises(nms.InputError, match="no valid p value"):
        associate(maps(rng, len(site)), rng.standard_normal(len(sizes))[site], groups=site)


def test_one_wild_cell_or_code_decides_nothing(rng):
    X = maps(rng)
    y = rng.standard_normal(80)
    X.loc[0, "a"] = y[0] = 1e4
    X.loc[1, "b"] = y[1] = -999
    table = associate(X, y)
    assert table["t"].abs().max() < 3
    assert table.attrs["n_rows"] == 79


def test_units_and_repeated_regions_change_nothing(rng):
    X = maps(rng)
    other = maps(rng)
    y = X["a"] + rng.standard_normal(80)
    hierarchies = {"one": HIERARCHY, "two": HIERARCHY[["parcel"]]}
    tables = []
    for unit in (1, 1000):
        both, hierarchy = nms.combine_maps({"one": X, "two": unit * other}, hierarchies)
        tables.append(associate(both, y, hierarchy))
    pd.testing.assert_frame_equal(*tables)
    sides = tables[0].query("level == 'side'").set_index("region").drop(columns="level")
    parcels = tables[0].query("level == 'parcel'").set_index("region").drop(columns="level")
    assert_allclose(sides[2:], parcels[6:])
    assert_allclose(sides["p_fdr"][:2], stats.false_discovery_control(sides["p"][:2]))


def test_each_class_is_tested_against_the_rest(rng):
    X = maps(rng, 90)
    y = np.repeat(["x", "y", "z"], 30)
    X.loc[y == "z", "c"] += 2
    table = associate(X, y)
    alone = associate(X, y == "z")
    of_z = table[table["class"] == "z"]
    assert table.columns[0] == "class"
    assert_allclose(of_z[["t", "p"]], alone[["t", "p"]])
    assert of_z["p_fwe"].sum() > alone["p_fwe"].sum()
    assert of_z.loc[of_z["p_fwe"] < 0.05, "region"].tolist() == ["c"]


def test_a_region_that_the_covariates_explain_is_not_tested(rng):
    X = maps(rng)
    X["total"] = X[["a", "b", "c"]].sum(axis=1)
    with pytest.warns(nms.DataWarning, match="Did not test 1 region"):
        table = associate(X, rng.standard_normal(80), HIERARCHY, covariates="total")
    assert table["region"].tolist() == ["R", *PARCELS]


@pytest.mark.parametrize(
    ("y", "settings", "message"),
    [
        (np.ones(80), {}, "same for every subject"),
        (np.arange(79), {}, "X has 80 rows"),
        (np.zeros((80, 2)), {}, "one value a row"),
        (None, {}, "one value a row"),
        (np.full(80, np.nan), {}, "known for only 0 rows"),
        (["U", *"MF" * 39, "M"], {}, "too rare"),
        (np.arange(80), {"covariates": "age"}, "not a column"),
        (np.arange(80), {"n_permutations": 0}, "n_permutations"),
        (np.arange(80), {"covariate_model": "cubic"}, "covariate_model"),
    ],
)
def test_bad_input_is_named(rng, y, settings, message):
    with pytest.raises(nms.InputError, match=message):
        associate(maps(rng), y, **settings)


@pytest.mark.parametrize("family_size", [1, 2])
def test_p_values_of_a_large_cohort_are_those_of_the_t_distribution(family_size):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((6000, 12))
    groups = np.arange(6000) // family_size
    table = nms.associate(X, rng.standard_normal(6000), groups=groups, n_permutations=1500)
    np.testing.assert_allclose(table["p"], 2 * norm.sf(table["t"].abs()), atol=0.045)
