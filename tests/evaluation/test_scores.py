import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn import metrics
from sklearn.linear_model import LassoCV, LinearRegression, RidgeCV
from toy import HIERARCHY, toy

import neuromultiscale as nms
from neuromultiscale.datasets.confounds import LEVELS, confounded, twins
from neuromultiscale.evaluation import least_squares
from neuromultiscale.evaluation.baselines import baseline_predictions
from neuromultiscale.evaluation.intervals import estimate, replicates
from neuromultiscale.evaluation.metrics import HeldOut, score
from neuromultiscale.evaluation.plan import plan_evaluation
from neuromultiscale.models.core.nesting import check_nesting

X, SCORE, GROUP = toy()


@given(st.integers(0, 999))
def test_metrics_equal_scikit_learns(seed):
    rng = np.random.default_rng(seed)
    y, p, weight = np.arange(30) % 2, rng.integers(1, 9, 30) / 10, rng.integers(1, 4, 30)
    split, weighted = [HeldOut(y, p, 0.35, weight[None] * 1.0)], {"sample_weight": weight}
    assert {
        name: value[0]
        for name, value in (score(split, "binary") | score(split, "continuous")).items()
    } == pytest.approx(
        {
            "auc": metrics.roc_auc_score(y, p, **weighted),
            "balanced_accuracy": metrics.balanced_accuracy_score(y, p > 0.35, **weighted),
            "log_loss": metrics.log_loss(y, p, **weighted),
            "r2": metrics.r2_score(y, p, **weighted),
            "r": np.corrcoef(y.repeat(weight), p.repeat(weight))[0, 1],
            "mae": metrics.mean_absolute_error(y, p, **weighted),
        }
    )


def interval(model, y, predicted, metric, groups=None):
    plan = plan_evaluation(model, np.zeros((len(y), 1)), y, groups, 5, None, None, 0)
    sample = plan.sample()
    values = replicates(sample, [predicted[split.test] for split in plan.splits])
    return estimate(metric, values[metric], sample)


def test_interval_is_the_doubled_standard_error_and_copies_do_not_narrow_it():
    rng = np.random.default_rng(0)
    y, errors = rng.normal(size=(2, 100))
    mean, lower, upper = interval(nms.MultiscaleRegressor(), y, y + errors, "mae")
    half = 1.9842 * np.sqrt(2) * np.abs(errors).std(ddof=1) / 10
    assert_allclose([lower, upper], mean * np.exp([-half / mean, half / mean]), rtol=1e-4)
    family = np.arange(100).repeat(3)
    tripled = interval(nms.MultiscaleRegressor(), y[family], (y + errors)[family], "mae", family)
    assert_allclose(tripled, (mean, lower, upper))


def test_r_is_not_biased_by_the_folds_intercepts():
    rng = np.random.default_rng(0)
    within = []
    pooled = []
    for y in rng.standard_normal((200, 5, 10)):
        means = (y.sum() - y.sum(axis=1, keepdims=True)) / 40
        predicted = means + 0.02 * rng.standard_normal((5, 10))
        splits = [HeldOut(*fold, 0, np.ones((1, 10))) for fold in zip(y, predicted, strict=True)]
        within.append(score(splits, "continuous")["r"][0])
        pooled.append(np.corrcoef(y.ravel(), predicted.ravel())[0, 1])
    assert np.mean(pooled) < -0.2
    assert abs(np.mean(within)) < 0.03


def test_constant_predictions_have_an_r_of_zero_and_single_subjects_have_none():
    y = SCORE.to_numpy()
    assert interval(nms.MultiscaleRegressor(), y, np.full(150, 0.1), "r") == (0, 0, 0)
    singles = [HeldOut(y[[n]], y[[n]], 0, np.ones((1, 1))) for n in range(20)]
    assert np.isnan(score(singles, "continuous")["r"]).all()


def test_perfect_auc_of_few_subjects_is_not_certain():
    y = np.arange(20) % 2
    assert_allclose(
        interval(nms.MultiscaleClassifier(), y, y * 1.0, "auc"), (1, 0.7225, 1), atol=1e-3
    )


@pytest.mark.parametrize(
    ("y", "groups"),
    [
        (np.arange(40) < 5, None),
        (np.r_[np.arange(30) % 2, [0] * 20, [1] * 20], np.repeat([0, 1, 2], [30, 20, 20])),
    ],
    ids=["rare class", "one mixed site"],
)
@pytest.mark.filterwarnings("ignore:There are only 3 groups")
def test_score_that_rests_on_too_little_has_no_interval(y, groups):
    model = nms.MultiscaleClassifier(n_draws=20)
    with pytest.warns(nms.DataWarning, match="no interval"):
        result = nms.evaluate(model, X.to_numpy()[: len(y)], y, groups=groups, n_jobs=1)
    for table in (result.scores, result.comparisons):
        assert table.query("metric == 'auc'")[["lower", "upper"]].isna().all(axis=None)


def test_area_under_the_plotted_roc_is_the_auc():
    site = (GROUP == "patient") * 2 + np.arange(150) % 4
    model = nms.MultiscaleClassifier(HIERARCHY, n_draws=20)
    for design in ({"groups": site}, {"train_size": 30, "repeats": 4}):
        result = nms.evaluate(model, X, GROUP, n_jobs=1, **design)
        curve = next(
            line
            for line in nms.plot_predictions(result).axes[0].lines
            if line.get_label() == "Multiscale"
        )
        assert metrics.auc(*curve.get_data()) == pytest.approx(
            result.scores["mean"].iloc[0], abs=0.002
        )


def test_baselines_are_tuned_ridge_and_lasso_with_free_covariates():
    data, score, _ = confounded(0, 1300)
    y = 5 * score + data["parcel3"].to_numpy() * 3
    train, test = data[:300], data[300:]
    model = nms.MultiscaleRegressor(LEVELS, covariates="confound")
    ours = baseline_predictions(
        model.design(train, y[:300]), y[:300], check_nesting(train, None), test, 0
    )
    rest = data - LinearRegression().fit(train[["confound"]], train).predict(data[["confound"]])
    rest = rest[LEVELS.index] / rest[LEVELS.index][:300].std()
    alone = LinearRegression().fit(train[["confound"]], y[:300]).predict(data[["confound"]])
    for name, peer in {"ridge": RidgeCV(np.logspace(-1, 5, 25)), "lasso": LassoCV()}.items():
        theirs = alone[300:] + peer.fit(rest[:300], (y - alone)[:300]).predict(rest[300:])
        assert metrics.r2_score(y[300:], ours[name]) == pytest.approx(
            metrics.r2_score(y[300:], theirs), abs=0.01
        )


def test_the_levels_that_are_scored_are_those_of_bmms_and_permutations_skip_it(monkeypatch):
    original = nms.MultiscaleRegressor.predict_by_module

    def marked(self, X):
        mark = {"joint": 1.0, "modular": 2.0}[self.inference_]
        return {name: np.full(len(X), mark) for name in original(self, X)}

    monkeypatch.setattr(nms.MultiscaleRegressor, "predict_by_module", marked)
    model = nms.MultiscaleRegressor(HIERARCHY, covariates="age")
    table = X.assign(age=X["p0"] + X["p4"])
    first = nms.evaluate(model, table, SCORE, cv=2, n_jobs=1).predictions.iloc[0]
    names = ["covariates", "multiscale_to_side", "multiscale_to_lobe", "bmms"]
    assert first[names].tolist() == [1, 2, 2, 2]
    monkeypatch.setattr(nms.MultiscaleRegressor, "companions", lambda self: pytest.fail("It ran."))
    nms.permutation_test(model, table, SCORE, n_permutations=2, refit=True, cv=2, n_jobs=1)


def test_evaluation_lists_every_model_and_its_predictions_give_its_scores():
    model = nms.MultiscaleRegressor(HIERARCHY, covariates="age")
    result = nms.evaluate(model, X.assign(age=X["p0"] + X["p4"] ** 2), SCORE, n_jobs=1)
    r2 = result.scores.query("metric == 'r2'").set_index("model")["mean"]
    assert set(r2.index) == {
        "multiscale",
        "ridge",
        "lasso",
        "chance",
        "covariates",
        "bmms",
        "multiscale_to_side",
        "multiscale_to_lobe",
    }
    for name, value in r2.items():
        assert value == pytest.approx(metrics.r2_score(SCORE, result.predictions[name]))
    assert r2["chance"] <= 0 < r2["multiscale_to_side"] < r2["multiscale_to_lobe"] < r2["bmms"]
    assert r2["multiscale_to_lobe"] < r2["multiscale"]
    gain = result.comparisons.query("metric == 'r2'").set_index("model")["mean"]
    assert_allclose(gain, r2["multiscale"] - r2[gain.index])
    assert result.stability.set_index("region").loc["p7", ["selected", "negative"]].tolist() == [
        1,
        1,
    ]


def test_nothing_is_learned_from_test_subjects_or_stray_columns():
    data = X.assign(age=SCORE.round() + X["p5"], leak=GROUP == "patient")
    data.iloc[::7, 0] = data.iloc[::9, 8] = np.nan
    model = nms.MultiscaleClassifier(HIERARCHY, covariates="age")
    test = plan_evaluation(model, data, GROUP, None, 5, None, None, 0).splits[0].test
    changed = data.assign(leak=False)
    changed.iloc[test[::2], :9] *= 100
    before, after = (
        nms.evaluate(model, each, GROUP, n_jobs=1).predictions for each in (data, changed)
    )
    assert before.iloc[test[1::2]].equals(after.iloc[test[1::2]])
    assert not before.iloc[test[::2]].equals(after.iloc[test[::2]])


def test_twins_leak_unless_families_stay_together():
    aucs = []
    for X, y, family in map(twins, range(4)):
        model = nms.MultiscaleClassifier(LEVELS, n_draws=60, n_chains=1)
        results = (nms.evaluate(model, X, y, groups=groups, n_jobs=1) for groups in (family, None))
        aucs.append([result.scores["mean"].iloc[0] for result in results])
    grouped, ungrouped = np.mean(aucs, axis=0)
    assert grouped == pytest.approx(0.5, abs=0.08)
    assert ungrouped > 0.7


def test_held_out_site_as_a_covariate():
    site = np.arange(150) % 5
    model = nms.MultiscaleRegressor(HIERARCHY, covariates="site")
    result = nms.evaluate(
        model, X.assign(site=site.astype(str)), SCORE + site / 2, groups=site, n_jobs=1
    )
    assert_allclose(result.predictions["covariates"], result.predictions["chance"], atol=0.05)
    r2 = result.scores.query("metric == 'r2'").set_index("model")["mean"]
    assert r2[["multiscale", "ridge", "lasso"]].between(0.6, 0.85).all()


def test_baselines_on_wide_data_predict_as_the_plain_solvers_do(monkeypatch):
    rng, results = np.random.default_rng(0), []
    X = rng.standard_normal((110, 400)) + rng.standard_normal((110, 1))
    y = X[:, :3].sum(axis=1) - X[:, 3:6].sum(axis=1) + rng.standard_normal(110)
    solve = least_squares.lasso_path  # To its end, so that the two can agree closely.
    monkeypatch.setattr(least_squares, "lasso_path", lambda *a, **k: solve(*a, **k | {"tol": 1e-6}))
    for wide in (10**6, 150):
        monkeypatch.setattr(least_squares, "_WIDE", wide)
        arguments = y[:80], check_nesting(X[:80], None), X[80:], 0
        with warnings.catch_warnings(action="ignore"):
            results.append(
                baseline_predictions(nms.VoronoiRegressor().design(X[:80], y[:80]), *arguments)
            )
    for name in ("ridge", "lasso"):
        np.testing.assert_allclose(results[1][name], results[0][name], atol=0.01)


@pytest.mark.parametrize("unit", [1e-26, 1e20])
def test_baselines_do_not_depend_on_the_outcomes_unit(unit):
    Z = np.random.default_rng(0).standard_normal((40, 5))
    Z -= Z.mean(axis=0)
    y = Z[:, 0] + Z[::-1, 1]
    halves = np.arange(20), np.arange(20, 40)
    plain, scaled = (
        least_squares.tuned_scores(Z, Z, each, [halves, halves[::-1]]) for each in (y, unit * y)
    )
    for name, fit in plain.items():
        np.testing.assert_allclose(scaled[name].new / unit, fit.new, atol=1e-5)


def test_a_perfect_score_gains_over_chance_by_an_interval_like_its_own():
    y = np.arange(60) % 2
    X = np.random.default_rng(0).standard_normal((60, 3)) + 10 * y[:, None]
    result = nms.validate(nms.MultiscaleClassifier(random_state=0).brief().fit(X, y), X + 0.1, y)
    auc = result.scores.query("metric == 'auc'").iloc[0]
    gain = result.comparisons.query("metric == 'auc' and model == 'chance'").iloc[0]
    assert auc["lower"] < auc["mean"] == 1
    assert gain["lower"] == pytest.approx(auc["lower"] - 0.5)
