"""Every estimator on inputs that break samplers: a finite, right answer, or a clear error."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.base import is_classifier
from sklearn.metrics import r2_score, roc_auc_score

import neuromultiscale as nms
from neuromultiscale.datasets.responses import connectomes, fmri_run

pytestmark = pytest.mark.filterwarnings("ignore::neuromultiscale.DataWarning")
short_chains = pytest.mark.filterwarnings("ignore::neuromultiscale.ConvergenceWarning")
few = settings(max_examples=2)
seeds, N_NEW = st.integers(0, 10**6), 400
SHORT = {"n_chains": 2, "n_jobs": 1, "random_state": 0}
SETTINGS = {
    "Multiscale": {"n_draws": 100},
    "Functional": {"n_draws": 8, "n_moves": 600},
    "Voronoi": {"n_draws": 8, "n_moves": 600},
    "Monomer": {"n_draws": 8, "n_moves": 200},
    "Parafac": {"n_draws": 30, "rank": 2},
}
REGRESSORS = [getattr(nms, f"{name}Regressor")(**SHORT, **own) for name, own in SETTINGS.items()]
CLASSIFIERS = [getattr(nms, f"{name}Classifier")(**SHORT, **own) for name, own in SETTINGS.items()]
CLASSIFIERS.append(nms.MultiscaleClassifier(link="probit", prior="g", n_draws=100, **SHORT))
KNOTS = nms.FreeKnotRegressor(n_draws=8, n_moves=400, **SHORT)


def each(models):
    return pytest.mark.parametrize("model", models, ids=lambda model: type(model).__name__)


def cohort(seed, n, p):
    """Only the first column matters. New subjects follow the `n` to train on."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(-2, 2, (n + N_NEW, p))
    return X, X[:, 0] + 0.1 * rng.standard_normal(len(X))


def shaped_for(model, X):
    is_tensor = "Parafac" in type(model).__name__ and X.shape[1] > 1
    return X.reshape(len(X), 2, -1) if is_tensor else X


def fitted(model, X, y, cut=0.0):
    """The predictions for the new subjects, and their R2 or AUC."""
    X = shaped_for(model, X)
    y = y > cut if is_classifier(model) else y
    model.fit(X[:-N_NEW], y[:-N_NEW])
    assert all(np.isfinite(own).all() for own in model.posterior_.data_vars.values())
    new, observed = X[-N_NEW:], y[-N_NEW:]
    if is_classifier(model):
        predicted = model.predict_proba(new)[:, 1]
        return predicted, roc_auc_score(observed, predicted)
    assert np.isfinite(model.predict_interval(new[:5])).all()
    return model.predict(new), r2_score(observed, model.predict(new))


@short_chains
@each(REGRESSORS + CLASSIFIERS)
@few
@given(seeds)
def test_more_predictors_than_subjects(model, seed):
    X, y = cohort(seed, 30, 40)
    X[:, 1:20] = X[:, :1] + 0.3 * X[:, 1:20]
    assert fitted(model, X, y)[1] > 0.75


@short_chains
@each([*REGRESSORS, *CLASSIFIERS, KNOTS])
@few
@given(seeds)
def test_one_predictor(model, seed):
    if "Parafac" in type(model).__name__:
        with pytest.raises(nms.InputError, match="two axes or more"):
            fitted(model, *cohort(seed, 60, 1))
    else:
        assert fitted(model, *cohort(seed, 60, 1))[1] > 0.95


@short_chains
@each(REGRESSORS + CLASSIFIERS)
@few
@given(seeds, st.sampled_from([0.1, -1e8]))
def test_duplicate_and_constant_columns(model, seed, constant):
    X, y = cohort(seed, 80, 6)
    X[:, 1], X[:, 3], X[:, 4] = X[:, 0], X[:, 2], constant
    assert fitted(model, X, y)[1] > 0.93
    if hasattr(model, "coef_"):
        assert model.coef_.flat[4] == 0


@short_chains
@each([*REGRESSORS, *CLASSIFIERS, KNOTS])
@few
@given(seeds)
def test_perfect_separation_or_no_noise(model, seed):
    X, _ = cohort(seed, 60, 1 if model is KNOTS else 4)
    X[:, 0] += 0.5 * np.sign(X[:, 0]) * is_classifier(model)
    assert fitted(model, X, X[:, 0])[1] > 0.98


@short_chains
@each(CLASSIFIERS)
@few
@given(seeds)
def test_one_subject_in_twenty_is_positive(model, seed):
    X, y = cohort(seed, 200, 4)
    _, auc = fitted(model, X, y, np.quantile(y[:-N_NEW], 0.95))
    assert auc > 0.95
    of_training = model.predict_proba(shaped_for(model, X[:-N_NEW]))[:, 1]  # Just 5% are positive.
    assert of_training.mean() == pytest.approx(0.05, abs=0.02)


@short_chains
@each([*REGRESSORS, *CLASSIFIERS, KNOTS])
@few
@given(seeds, st.sampled_from([1e-8, 1e8]))
def test_units_and_types_do_not_matter(model, seed, unit):
    X, y = cohort(seed, 80, 1 if model is KNOTS else 4)
    X, y = (30 * X).round(), (30 * y).round()
    usual, score = fitted(model, X, y)
    assert score > 0.93
    for kind in (np.float32, np.int8):
        assert_allclose(fitted(model, X.astype(kind), y.astype(kind))[0], usual, 1e-5, 1e-5)
    for y_unit in (unit, 1 / unit):
        scaled, _ = fitted(model, X * unit, y * y_unit)
        gaps = scaled / (1 if is_classifier(model) else y_unit) - usual
        assert np.abs(gaps).mean() < 0.1 * usual.std()


@short_chains
@each(REGRESSORS)
def test_columns_in_units_far_apart(model):
    """Models that add points up under one prior cannot give the answer, and say so."""
    X, y = cohort(0, 80, 6)
    X *= [1e-8, 1e8, 1, 1, 1, 1]
    if isinstance(model, nms.MultiscaleRegressor | nms.MonomerRegressor):
        assert fitted(model, X, y)[1] > 0.93
    else:
        with pytest.raises(nms.InputError, match=r"e\+0[78] times as much at 1 point \(1\)"):
            fitted(model, X, y)


@each([*REGRESSORS[:3], REGRESSORS[4], KNOTS])
@pytest.mark.parametrize("unit", [1e-200, 1e-60, 1e200])
def test_values_beyond_what_can_be_squared(model, unit):
    X, y = cohort(0, 20, 1 if model is KNOTS else 4)
    for name, own in {"X": (X * unit, y), "y": (X, y * unit)}.items():
        with pytest.raises(nms.InputError, match=f"largest value of {name} is about 2e"):
            fitted(model, *own)


def response_problem(kind, seed):
    if kind == "scans":
        run = fmri_run(seed, side=8, effect=1.5)
        model = nms.TensorResponseRegressor(rank=4, n_draws=8, n_moves=60, **SHORT)
        return model, run.X, run.Y, run.truth
    subjects = connectomes(seed, 16, 40, effect=1)
    return nms.NetworkResponseRegressor(n_draws=40, **SHORT), *subjects[:2], subjects.truth


@short_chains
@pytest.mark.parametrize("kind", ["scans", "networks"])
@few
@given(seeds, st.sampled_from([1e-8, 1e8]))
def test_responses_in_any_units_and_types(kind, seed, unit):
    """Both have one predictor, and more entries than rows."""
    model, X, Y, truth = response_problem(kind, seed)
    for x_unit, y_unit, own in [
        (unit, 1 / unit, Y / unit),
        (unit, unit, (Y * unit).astype(np.float32)),
        (1, 100, (100 * Y).round().astype(np.int32)),
    ]:
        coef = model.fit(X * x_unit, own).coef_[0] * x_unit / y_unit
        assert r2_score(truth.ravel(), coef.ravel()) > 0.7


@pytest.mark.parametrize("kind", ["scans", "networks"])
def test_responses_with_terms_that_cannot_be_estimated(kind):
    model, X, Y, _ = response_problem(kind, 0)
    many = pd.DataFrame(np.random.default_rng(0).random((len(X), len(X) + 1))).add_prefix("x")
    for table, message in [
        (X.assign(again=X.iloc[:, 0]), "again cannot be told apart"),
        (X.assign(same=3), "same is the same in every row"),
        (many, "Use more data, or fewer terms"),
    ]:
        with pytest.raises(nms.InputError, match=message):
            model.fit(table, Y)


@short_chains
@few
@given(seeds)
def test_edges_that_separate_a_rare_class(seed):
    rng, group = np.random.default_rng(seed), np.arange(120) < 6
    Y = np.triu(rng.random((120, 16, 16)) < 0.5, 1)
    Y[:, :4, :4] = np.triu(np.ones((4, 4), bool), 1) & group[:, None, None]
    model = nms.NetworkResponseRegressor(n_draws=40, **SHORT).fit(pd.DataFrame({"group": group}), Y)
    assert np.isfinite(model.coef_).all()
    assert model.summary()["selected"].tolist() == [True] * 4 + [False] * 12


def doses(seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"age": rng.integers(20, 80, 60), "dose": rng.integers(-9, 10, 60)})
    return X, X["dose"] * (X["age"] - 50) / 10, rng.standard_normal(60)


@short_chains
@few
@given(seeds, st.sampled_from([1e-8, 1e8]))
def test_varying_coefficients_in_any_units_and_types(seed, unit):
    model = nms.VaryingCoefficientRegressor(time="age", varying=["dose"], n_draws=20, **SHORT)
    X, mean, noise = doses(seed)
    for own, y, y_unit in [
        (X, mean, 1),  # Without noise, and with ties in time.
        (X.astype(np.float32), (mean + noise).astype(np.float32), 1),
        (X * unit, (mean + noise) / unit, 1 / unit),
    ]:
        assert r2_score(mean, model.fit(own, y).predict(own) / y_unit) > 0.98


def test_varying_coefficients_with_terms_that_cannot_be_estimated():
    model, (X, y, _) = nms.VaryingCoefficientRegressor(time="age", varying=["dose"]), doses(0)
    many = pd.DataFrame(np.random.default_rng(0).random((60, 70))).add_prefix("x")
    for table, message in [
        (X.assign(again=X["dose"]), "again cannot be told apart"),
        (X.assign(same=3), "same is the same in every row"),
        (X.join(many), "cannot be told apart"),
    ]:
        with pytest.raises(nms.InputError, match=message):
            model.fit(table, y)
