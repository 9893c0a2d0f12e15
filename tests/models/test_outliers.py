"""No single value or map decides a fit, and no model gives away one subject's value."""

import warnings

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import neuromultiscale as nms
from neuromultiscale.models.design.outliers import learn_limits

pytestmark = pytest.mark.filterwarnings("ignore::neuromultiscale.ConvergenceWarning")

SHORT = {"n_chains": 1, "n_draws": 100, "random_state": 0, "progress": False}
PARCELS = [f"{side}_{name}{name}" for side in "LR" for name in "abcdefgh"]
LEVELS = pd.DataFrame({"side": [name[0] for name in PARCELS], "parcel": PARCELS}, PARCELS)


def cohort(seed=0, n=200):
    """Simulated thickness and age. The score follows age and the first parcel."""
    rng = np.random.default_rng(seed)
    subjects = [f"s{number}" for number in range(n)]
    X = pd.DataFrame(rng.normal(2.5, 0.15, (n, len(PARCELS))), subjects, PARCELS)
    X["age"] = rng.uniform(20, 70, n)
    y = 100 + 60 * (X["L_aa"] - 2.5) + 0.3 * (X["age"] - 45) + rng.normal(0, 5, n)
    return X, y.rename("score")


def regressor(**settings):
    return nms.MultiscaleRegressor(LEVELS, covariates=["age"], **SHORT | settings)


def spoilt(kind, size):
    X, y = cohort()
    if kind == "target":
        y["s7"] = y.mean() + size * y.std()
    else:
        columns = {"covariate": ["age"], "cell": ["L_aa"], "map": PARCELS}[kind]
        X.loc["s7", columns] = X[columns].mean() + size * X[columns].std()
    return X, y


@pytest.fixture(scope="module")
def model():
    return regressor().fit(*cohort())


@given(st.integers(0, 10**6), st.integers(60, 500), st.floats(1.1, 6), st.sampled_from([-1, 1]))
def test_only_the_outlier_moves_and_units_do_not_matter(seed, n, log_size, sign):
    values = np.random.default_rng(seed).uniform(-1.7, 1.7, (n, 1))
    values[0] = sign * 10**log_size
    moved, is_outlier = learn_limits(values).winsorise(values)
    assert np.flatnonzero(is_outlier).tolist() == [0]
    assert 0 < sign * moved[0, 0] - (sign * values[1:]).max() < 0.4
    rescaled = 3 * values - 1
    assert_allclose(learn_limits(rescaled).winsorise(rescaled)[0], 3 * moved - 1)


def test_normal_values_and_rare_indicators_have_no_outliers():
    values = np.random.default_rng(0).standard_normal((300, 400))
    values[:, 0] = np.arange(300) < 2
    assert not learn_limits(values).winsorise(values)[1].any()


@pytest.mark.parametrize("size", [-10, 1e6])
@pytest.mark.parametrize("kind", ["target", "covariate", "cell", "map"])
def test_one_wild_value_hardly_changes_a_fit_and_is_listed(model, kind, size):
    new = cohort(1)
    with pytest.warns(nms.DataWarning, match=r"(outlier|map).*: s7"):
        fitted = regressor().fit(*spoilt(kind, size))
    assert fitted.score(*new) > model.score(*new) - 0.02
    assert fitted.findings()["region"].tolist() == ["L_aa"]


@pytest.mark.filterwarnings("ignore::neuromultiscale.DataWarning")
@pytest.mark.parametrize("kind", ["target", "cell"])
@pytest.mark.parametrize(
    "other",
    [
        nms.FunctionalRegressor(covariates=["age"], **SHORT | {"n_draws": 16}),
        nms.MonomerRegressor(**SHORT | {"n_draws": 16}),
    ],
    ids=["functional", "monomer"],
)
def test_other_models_withstand_a_wild_value(other, kind):
    new = cohort(1)
    assert other.fit(*spoilt(kind, 1e6)).score(*new) > other.fit(*cohort()).score(*new) - 0.05


@pytest.mark.parametrize("kind", ["target", "map"])
def test_scores_and_baselines_withstand_a_wild_value(kind):
    def scores(X, y):
        result = nms.evaluate(regressor(covariate_model="linear"), X, y, cv=2, n_jobs=1)
        errors = result.predictions.drop("s7").sub(y.drop("s7"), axis=0)
        return (errors**2).mean() / y.drop("s7").var(), result.scores["mean"].iloc[0]

    with pytest.warns(nms.DataWarning, match="s7"):
        errors, score = scores(*spoilt(kind, 1e6))
    X, y = cohort()
    if kind == "target":  # Folds are stratified by rank, so the outcome must keep its rank.
        y["s7"] = y.max() + 0.01
    clean_errors, clean_score = scores(X, y)
    assert_allclose(errors, clean_errors, atol=0.03)
    assert score > clean_score - 0.1


def test_codes_give_the_fit_of_blanks():
    X, y = cohort()
    coded = X.copy()
    coded.loc["s1", "L_aa"], coded.loc["s2", "R_bb"], coded.loc["s3", "age"] = -999, 0, 999
    blank = X.mask(coded != X)
    with pytest.warns(nms.DataWarning) as caught:
        fitted = regressor().fit(coded, y.mask(y.index.isin(["s4", "s5"]), -9999))
    said = " ".join(str(warning.message) for warning in caught)
    assert all(name in said for name in ["s1 at L_aa, s2 at R_bb", ": s3", ": s4, s5"])
    with pytest.warns(nms.DataWarning):
        expected = regressor().fit(blank.drop(["s4", "s5"]), y.drop(["s4", "s5"]))
    assert_allclose(fitted.predict(X), expected.predict(X))


@pytest.mark.filterwarnings("ignore::neuromultiscale.DataWarning")
def test_skewed_data_loses_no_subject():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.lognormal(9 + rng.normal(0, 0.6, (400, 1)), 0.3, (400, 6)))
    y = X[0] * rng.lognormal(0, 0.2, 400)
    result = nms.evaluate(nms.MultiscaleRegressor(**SHORT), X, y, cv=2, n_jobs=1)
    assert len(result.predictions) == 400
    assert result.scores["mean"].iloc[0] > 0.8


@pytest.mark.parametrize("kind", ["covariate", "cell", "map"])
def test_a_prediction_is_bounded(model, kind):
    X, y = spoilt(kind, 1e6)
    with pytest.warns(nms.DataWarning, match="s7"):
        predicted = model.predict(X)
    assert y.min() < predicted[7] < y.max() + y.std()
    assert_allclose(np.delete(predicted, 7), np.delete(model.predict(cohort()[0]), 7))


@pytest.mark.filterwarnings("ignore::neuromultiscale.DataWarning")
@pytest.mark.parametrize("n_subjects", [1, 50])
def test_new_parcels_of_zeros_are_missing(model, n_subjects):
    X = cohort(1)[0][:n_subjects]
    zeros = X.assign(L_aa=0.0, R_cc=0.0)
    assert_allclose(model.predict(zeros), model.predict(X.assign(L_aa=np.nan, R_cc=np.nan)))
    assert model.absent_features(zeros).tolist() == ["L_aa", "R_cc"]


@pytest.mark.parametrize(
    "change",
    [
        lambda X: X.assign(age=(X["age"] - X["age"].mean()) / X["age"].std()),
        lambda X: X.assign(age=X["age"] - X["age"].mean()),
        lambda X: X.assign(age=12 * X["age"]),
        lambda X: (1000 * X).assign(age=X["age"]),
    ],
    ids=["z scores", "centred", "months", "micrometres"],
)
def test_other_units_are_refused(model, change):
    with pytest.raises(nms.InputError, match="in the same units"):
        model.predict(change(cohort(1)[0]))


def test_a_narrower_or_older_cohort_is_predicted(model):
    X = cohort(1)[0]
    younger, older = (model.predict(X.assign(age=age + X["age"] / 50)).mean() for age in (21, 78))
    assert older - younger > 10


def test_maps_under_two_ids_are_refused_unless_they_are_one_group():
    X, y = cohort()
    X.iloc[100:110, :-1] = X.iloc[:10, :-1].to_numpy()
    for work in (regressor().fit, lambda X, y: nms.evaluate(regressor(), X, y)):
        with pytest.raises(nms.InputError, match="10 pairs: s0 and s100, s1 and s101"):
            work(X, y)
    with pytest.raises(nms.InputError, match="10 pairs"):
        regressor().fit(X, y, groups=np.arange(200) % 4)  # These are sites.
    assert regressor().fit(X, y, groups=np.arange(200) % 100).score(X, y) > 0.5


@pytest.mark.filterwarnings("ignore::neuromultiscale.DataWarning")
@pytest.mark.parametrize(
    "classifier",
    [
        nms.MultiscaleClassifier(**SHORT),
        nms.MultiscaleClassifier(inference="modular", **SHORT),
        nms.FunctionalClassifier(**SHORT),
        nms.ParafacClassifier(mask=np.ones((4, 4), bool), rank=2, **SHORT),
    ],
    ids=["joint", "modular", "functional", "parafac"],
)
def test_rare_categories_cannot_separate_and_common_ones_keep_their_effect(classifier):
    rng = np.random.default_rng(0)
    site = np.array(["alone", "pair", "pair", *"ab" * 150])
    X = cohort(n=len(site))[0].drop(columns="age")
    X = X.assign(site=site, flag=1.0 * (np.arange(len(site)) == 3))
    y = rng.logistic(size=len(site)) < np.where(site == "a", 1, -1)
    y[:4] = True
    classifier.set_params(covariates=["site", "flag"], n_draws=200).fit(X, y)
    effects = classifier.covariate_summary().query("model == 'alone'").set_index("term")
    assert effects.index.tolist() == ["site: a", "site: b", "site: pair", "flag"]
    rare = effects.loc[["site: pair", "flag"]]
    assert rare["mean"].abs().max() < 2
    assert rare["sign_probability"].max() < 0.95
    log_odds = [np.log(y[site == label].mean() / (~y[site == label]).mean()) for label in "ab"]
    difference = effects.loc["site: a", "mean"] - effects.loc["site: b", "mean"]
    assert difference == pytest.approx(log_odds[0] - log_odds[1], abs=0.15)


@pytest.mark.parametrize("name", ["multiscale", "monomer", "free-knot"])
def test_a_stored_model_holds_no_value_of_one_subject(name, tmp_path):
    X, y = cohort()
    X["site"] = ["Atlantis", *"abc" * 66, "a"]
    fitted, columns = {
        "multiscale": (regressor().set_params(covariates=["age", "site"]), X.columns),
        "monomer": (nms.MonomerRegressor(**SHORT | {"n_draws": 8}), ["age", "site"]),
        "free-knot": (nms.FreeKnotRegressor(**SHORT | {"n_draws": 8}), ["age"]),
    }[name]
    with warnings.catch_warnings(record=True, action="always") as caught:
        fitted.fit(X[columns], y).save(tmp_path / "model.nc")
    stored = xr.load_datatree(tmp_path / "model.nc")
    texts = [str(node.to_dataset().to_dict()) for node in stored.subtree]
    text = " ".join([*texts, *(str(warning.message) for warning in caught)])
    assert "Atlantis" not in text
    assert not [value for value in [*X["age"], *y] if f"{value:.12f}"[:-2] in text]


def test_measures_in_other_units_are_not_summed():
    X, y = cohort()
    volumes = ["L_gg", "L_hh", "R_gg", "R_hh"]
    X[volumes] *= 2000
    y = y + 40 * X[PARCELS[:6]].sum(axis=1)
    with pytest.warns(nms.DataWarning, match="unit 2 has 4 parcels"):
        fitted = regressor().fit(X, y)
    assert set(fitted.hierarchy_.loc[volumes, "side"]) == {"L (unit 2)", "R (unit 2)"}
    assert fitted.findings()["region"].tolist() == ["L (unit 1)", "L_aa"]


@pytest.mark.parametrize("step", [StandardScaler(), SimpleImputer()], ids=["scaler", "imputer"])
def test_a_pipeline_keeps_parcels_on_their_sides(step):
    X, y = cohort()
    right_first = X[PARCELS[8:] + PARCELS[:8]]
    pipeline = make_pipeline(step, nms.MultiscaleRegressor(LEVELS, **SHORT)).fit(right_first, y)
    assert pipeline[-1].findings()["region"].tolist() == ["L_aa"]
    assert pipeline.score(right_first, y) > 0.5


def test_a_pipeline_that_loses_the_names_is_refused():
    X, y = cohort()
    pipeline = make_pipeline(FunctionTransformer(np.asarray), nms.MultiscaleRegressor(LEVELS))
    with pytest.raises(nms.InputError, match="lost the names"):
        pipeline.fit(X[PARCELS], y)


@pytest.mark.filterwarnings("ignore::neuromultiscale.DataWarning")
@pytest.mark.parametrize("kind", ["code", "predictor", "edge", "matrix"])
def test_one_wild_value_neither_makes_nor_hides_an_effect_on_networks(kind):
    rng = np.random.default_rng(0)
    age, other = rng.uniform(22, 36, (2, 80))
    Y = rng.standard_normal((80, 12, 12)) + 0.1 * age[:, None, None]
    X = pd.DataFrame({"age": age, "other": other})
    if kind in ("code", "predictor"):
        X.loc[0] = -999 if kind == "code" else [1e6, 3e5]
    else:
        Y[(0, 1, 2) if kind == "edge" else 0] *= 1e6
    fitted = nms.NetworkResponseRegressor(**SHORT).fit(X, np.triu(Y))
    assert fitted.p_value_[0] == 0.001
    assert fitted.p_value_[1] > 0.05
    assert_allclose(fitted.edge_summary().query("predictor == 'age'")["separate"], 0.1, atol=0.1)


@pytest.mark.filterwarnings("ignore::neuromultiscale.DataWarning")
def test_rare_patients_whose_whole_maps_differ_are_still_told_apart(model):
    X = cohort(n=100)[0][PARCELS]
    is_patient = np.arange(100) < 4
    X[is_patient] += 1.5
    result = nms.evaluate(nms.MultiscaleClassifier(LEVELS, **SHORT), X, is_patient, cv=4, n_jobs=1)
    assert result.scores["mean"].iloc[0] > 0.95
    thin = cohort()[0].mean().to_frame().T
    thin[PARCELS] -= 1.2
    assert model.predict(thin)[0] < 80


def test_folds_keep_the_outcomes_that_the_whole_cohort_keeps():
    X, y = cohort()
    is_zero = X["L_bb"].rank() <= 11
    X.loc[is_zero, "L_bb"] -= 0.3
    y[is_zero] = 0
    result = nms.evaluate(nms.MultiscaleRegressor(**SHORT), X[PARCELS], y, n_jobs=1)
    r2 = result.scores.query("metric == 'r2'").set_index("model")["mean"]
    assert r2["multiscale"] > r2["ridge"] - 0.05


@pytest.mark.filterwarnings("ignore::neuromultiscale.DataWarning")
@pytest.mark.parametrize("dtype", [np.uint16, object])
def test_the_rows_of_arrays_keep_their_numbers_when_a_code_is_left_out(dtype):
    X, y = cohort(n=60)
    y = y.mask(y.index == "s3", 999).round().to_numpy().astype(dtype)
    model = nms.MultiscaleRegressor(**SHORT)
    observed = nms.evaluate(model, X[PARCELS].to_numpy(), y, cv=2, n_jobs=1).predictions["observed"]
    assert observed.to_dict() == {row: y[row] for row in range(60) if row != 3}


def test_true_zeros_are_predicted_alike_alone_and_together():
    rng = np.random.default_rng(0)
    X = rng.normal(1, 2, (200, 12)) * (rng.random((200, 12)) < 0.3)
    fitted = nms.MultiscaleRegressor(**SHORT).fit(X, X.sum(axis=1) + rng.standard_normal(200))
    assert (X[:3] == 0).all(axis=0).any()
    assert_allclose(fitted.predict(X[:3]), [fitted.predict(row[None])[0] for row in X[:3]])


@pytest.mark.parametrize(
    ("values", "n_moved"),
    [
        (np.r_[[5000.0] * 6, np.linspace(-2, 2, 234)], 6),
        (np.r_[1e4, 1, 1, np.zeros(97)], 1),
        (np.r_[37.25, np.zeros(99)], 1),
    ],
    ids=["at each visit", "among rare ones", "the only dose"],
)
def test_repeated_and_sparse_outliers_are_found(values, n_moved):
    moved, is_outlier = learn_limits(values[:, None]).winsorise(values[:, None])
    assert np.flatnonzero(is_outlier).tolist() == list(range(n_moved))
    assert moved.max() <= 1.2 * values[n_moved:].max()


def test_an_age_of_99_near_the_others_is_an_age_and_rare_counts_are_not_z_scores():
    X, y = cohort()
    X = X.assign(age=55 + (X["age"] - 20) * 0.66, packs=np.arange(200) % 30 * (X["R_aa"] > 2.55))
    fitted = regressor().set_params(covariates=["age", "packs"]).fit(X, y)
    new = X.iloc[[0] * 21].assign(age=[98, 99] + [70] * 19, packs=[0] * 20 + [4])
    assert np.diff(fitted.predict(new))[0] == pytest.approx(0.45, abs=0.2)


@pytest.mark.filterwarnings("ignore::neuromultiscale.DataWarning")
def test_one_wild_edge_leaves_a_binary_network_binary():
    rng = np.random.default_rng(0)
    Y = np.triu(1.0 * (rng.random((60, 8, 8)) < 0.4))
    Y[0, 1, 2] = 50
    assert nms.NetworkResponseRegressor(**SHORT).fit(rng.standard_normal(60), Y).binary_
