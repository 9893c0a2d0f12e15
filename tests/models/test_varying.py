import os
import signal
import threading
import time

import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from scipy import stats
from sklearn.base import clone
from sklearn.gaussian_process.kernels import Matern
from sklearn.model_selection import cross_val_score

import neuromultiscale as nms
from neuromultiscale import memory
from neuromultiscale.datasets.surfaces import varying_surfaces
from neuromultiscale.models.varying import parameters, results, work
from neuromultiscale.models.varying.table import ColumnRoles, TableCoding
from neuromultiscale.samplers.varying.covariance import Structure

X, Y, TRUTH = varying_surfaces(0, 1000)
COLUMNS = {"space": ["east", "north"], "time": "time", "varying": ["z"], "random_state": 0}
KNOWN = {"cross": [[1, 0.5], [0.5, 1]], "space_range": 0.3, "time_range": [1, 0.6], "noise_sd": 1}


def regressor(**settings):
    return nms.VaryingCoefficientRegressor(**COLUMNS | {"n_jobs": 1} | settings)


@pytest.fixture(scope="module")
def model():
    return regressor(n_subsets=3).fit(X[:450], Y[:450])


@pytest.mark.parametrize("grouped", [False, True])
def test_one_subset_with_a_known_covariance_is_the_gaussian_process_posterior(grouped):
    table = X[:130].assign(z=5 + 3 * X["z"], east=X["east"].round(1), north=X["north"].round())
    table, y, old, new = (
        table.assign(time=X["time"].round()),
        9 * Y[:120],
        slice(120),
        slice(120, None),
    )
    places, loadings = (
        table[["east", "north", "time"]].to_numpy(),
        np.linalg.cholesky(KNOWN["cross"]),
    )
    kernels = [Matern([0.3, 0.3, own], nu=1.5)(places) for own in KNOWN["time_range"]]
    fixed, noise, known = table[["z", "x"]].assign(one=1).to_numpy(), np.eye(130), KNOWN
    if grouped:
        table["who"] = who = np.minimum(np.arange(130) // 12, 10)
        slopes = (
            (fixed[:, :2] - fixed[old, :2].mean(axis=0)) / fixed[old, :2].std(axis=0) * [1, 0.5]
        )
        noise = noise + (who[:, None] == who) * (9 * kernels[1] + 4 + slopes @ slopes.T)
        known = KNOWN | {"time_range": [1, 0.6, 0.6], "group_sds": [3, 2, 1, 0.5]}

    def between(left, right):
        """Of two sets of rows, given as their weights on the fixed effects."""
        weights = zip(
            (left[:, ::2] @ loadings).T, (right[:, ::2] @ loadings).T, kernels, strict=True
        )
        return sum(np.outer(u, v) * kernel for u, v, kernel in weights) + 1e7 * left @ right.T

    def posterior(query):
        crossed = between(query, fixed)[new, old]
        gain = np.linalg.solve((between(fixed, fixed) + noise)[old, old], crossed.T).T
        return gain @ y, (between(query, query)[new, new] - gain @ crossed.T).diagonal()

    model = regressor(covariance=known, groups="who" if grouped else None).fit(table[old], y)
    mean, variance = posterior(fixed)
    assert_allclose(model.predict(table[new]), mean, atol=1e-3)
    bounds = stats.norm.interval(0.9, mean, np.sqrt(variance + noise.diagonal()[new]))
    assert_allclose(model.predict_interval(table[new], 0.9), bounds, atol=0.02)
    far = stats.norm.interval(0.9999, mean, np.sqrt(variance + noise.diagonal()[new]))
    assert_allclose(model.predict_interval(table[new], 0.9999), far, atol=0.05)
    for term, query in [("z", [1.0, 0, 0]), ("intercept", [0, 0, 1.0])]:
        mean, variance = posterior(np.tile(query, (130, 1)))
        found = model.predict_coef(table[new][["east", "north", "time"]], term)
        assert_allclose(found[["mean", "sd"]].T, [mean, np.sqrt(variance)], atol=1e-3)
    precision = np.linalg.inv((between(fixed, fixed) - 1e7 * fixed @ fixed.T + noise)[old, old])
    covariance = np.linalg.inv(fixed[old].T @ precision @ fixed[old])
    assert_allclose(model.summary()["mean"], covariance @ fixed[old].T @ precision @ y, atol=1e-3)
    assert_allclose(model.summary()["sd"], np.sqrt(covariance.diagonal()), rtol=0.05)
    assert_allclose(model.covariance_summary()["mean"][:5], [1, 1, 0.5, 0.3, 1])


@pytest.mark.parametrize("combine", ["amc", "pie", "wasp", "consensus"])
def test_subsets_predict_nearly_as_well_as_the_true_model(model, combine):
    best = regressor(covariance=KNOWN | {"space_range": [0.4, 0.25]}).fit(X[:450], Y[:450])
    model, new, y = model.recombined(combine), X[450:], Y[450:]
    assert model.converged_
    assert ((model.predict(new) - y) ** 2).mean() < 1.15 * ((best.predict(new) - y) ** 2).mean()
    lower, upper = model.predict_interval(new)
    assert 0.92 < ((lower < y) & (y < upper)).mean() < 0.98
    slope, truth = model.predict_coef(new, "z"), TRUTH["z"][450:]
    assert truth.between(slope["lower"], slope["upper"]).mean() > 0.85
    assert model.summary().set_index("term").loc["x", "sd"] == pytest.approx(0.06, rel=0.3)


def test_saved_model_is_the_fitted_one(model, tmp_path):
    model.recombined("pie").save(tmp_path / "model.nc")
    loaded = nms.load_model(tmp_path / "model.nc")
    assert_frame_equal(loaded.predict_coef(X[:9]), model.recombined("pie").predict_coef(X[:9]))
    assert_frame_equal(loaded.recombined("amc").summary(), model.summary())
    assert_array_equal(loaded.recombined("amc").predict(X[:9]), model.predict(X[:9]))


@pytest.mark.parametrize("combine", ["amc", "wasp"])
def test_combining_the_moments_is_combining_the_draws(model, combine, monkeypatch):
    from_moments = model.recombined(combine).predict_coef(X[:9])
    monkeypatch.setattr(results, "POOLING", ())
    assert_frame_equal(model.recombined(combine).predict_coef(X[:9]), from_moments)


def test_units_and_origins_only_rescale_the_answer():
    model, old = regressor(time=None, n_draws=60, n_chains=2), X[:80].drop(columns="time")
    moved = old.assign(
        east=1e6 * old["east"], north=1e6 * old["north"] + 9, z=1e-6 * (old["z"] + 50)
    )
    with pytest.warns(nms.ConvergenceWarning, match="n_draws="):
        first, second = clone(model).fit(old, Y[:80]), model.fit(moved, 1e8 * Y[:80] + 3)
    assert_allclose(second.predict(moved) / 1e8, first.predict(old), atol=0.01)
    slopes = second.predict_coef(moved, "z") / 1e14, first.predict_coef(old, "z")
    assert_allclose(*(own[["mean", "sd"]] for own in slopes), atol=0.01)


@pytest.mark.filterwarnings("ignore::neuromultiscale.ConvergenceWarning")
def test_groups_keep_a_difference_between_subjects_honest():
    rng, rows = np.random.default_rng(0), pd.MultiIndex.from_product([range(24), range(12)])
    table = rows.to_frame(False, ["subject", "age"])
    table["sex"] = np.where(table["subject"] < 8, "M", "F")
    y = rng.standard_normal(24)[table["subject"]] + 0.3 * rng.standard_normal(len(table))
    means = y.reshape(24, 12).mean(axis=1)
    error = np.sqrt(
        (7 * means[:8].var(ddof=1) + 15 * means[8:].var(ddof=1)) / 22 * (1 / 8 + 1 / 16)
    )
    settings = {"space": None, "time": "age", "varying": "sex", "n_subsets": 2, "n_draws": 40}
    found = regressor(groups="subject", **settings).fit(table, y).predict_coef(table[:12], "sex")
    assert_allclose(found["mean"], means[:8].mean() - means[8:].mean(), atol=0.12)
    assert_allclose(found["sd"], error, rtol=0.25)
    naive = (
        regressor(**settings).fit(table.drop(columns="subject"), y).predict_coef(table[:12], "sex")
    )
    assert naive["sd"].median() < 0.6 * error


@pytest.mark.filterwarnings("ignore::neuromultiscale.ConvergenceWarning")
def test_groups_keep_an_effect_within_subjects_honest():
    rng, table = np.random.default_rng(0), X[:240][["time", "z"]].assign(who=np.arange(240) % 12)
    slopes = rng.standard_normal(12)
    y = slopes[table["who"]] * table["z"] + 0.3 * rng.standard_normal(240)
    found = (
        regressor(space=None, groups="who", n_draws=20).fit(table, y).predict_coef(table[:9], "z")
    )
    assert_allclose(found["sd"], stats.sem(slopes), rtol=0.3)


@pytest.mark.filterwarnings("ignore::neuromultiscale.ConvergenceWarning")
def test_a_trend_that_all_places_share_is_not_put_down_to_the_groups():
    rng = np.random.default_rng(0)
    table = pd.MultiIndex.from_product([range(10), range(12)]).to_frame(False, ["who", "place"])
    table["age"] = 20 + 6 * table["who"]
    y = 3 * rng.standard_normal(12)[table["place"]] - 0.01 * table["age"]
    y += rng.normal(0, 0.03, 10)[table["who"]] + rng.normal(0, 0.1, len(table))
    model = regressor(space="place", time="age", varying=None, groups="who", n_chains=1, n_draws=20)
    young, old = model.fit(table, y).predict(table).reshape(10, 12).mean(axis=1)[[0, -1]]
    assert old - young == pytest.approx(54 * stats.linregress(table["age"], y).slope, abs=0.1)


def test_the_intercepts_trend_is_reported_where_the_predictors_are_zero():
    table = X.assign(z=6 + 2 * stats.zscore(X["z"]))
    roles = ColumnRoles(["east", "north"], ["time"], ["z"], [])
    coding = TableCoding.learn(table, 5 * stats.zscore(Y), roles, True)
    structure = Structure(2, 2, [[len(coding.terms) - 1]], 1.5, has_trends=True)
    covariance = structure.unpack(structure.prior()[0])._replace(trend_sds=np.array([0.1, 0.4]))
    logs = parameters.unbounded(structure.pack(covariance), coding, structure)
    reported = pd.Series(np.exp(logs), parameters.parameter_names(coding, structure))
    assert reported["sd of trend in z"] == pytest.approx(5 * 0.1 / 2)
    assert reported["sd of trend in intercept"] == pytest.approx(5 * np.hypot(0.4, 0.1 * 6 / 2))


def test_unequal_groups_get_even_subsets_or_fewer():
    known = KNOWN | {"time_range": 1, "group_sds": [1, 1, 1, 1]}
    model, table, y = regressor(groups="who", covariance=known), pd.concat([X, X]), np.tile(Y, 2)
    table["who"] = np.repeat(range(62), [850, 850] + [5] * 60)
    assert model.fit(table, y).n_subsets_ == 2
    with pytest.raises(nms.InputError, match="so unequal"):
        model.set_params(n_subsets=3).fit(table, y)


def test_cross_validation_with_a_fixed_intercept_in_four_dimensions():
    table, y = X[:300].assign(w=np.arange(300) % 2), (TRUTH["z"] * X["z"])[:300]
    known = {"cross": 1, "space_range": 0.5, "noise_sd": 0.2}
    space = ["east", "north", "time", "w"]
    model = regressor(space=space, time=None, varying_intercept=False, covariance=known)
    assert cross_val_score(model, table, y, cv=3).min() > 0.9


@pytest.mark.filterwarnings("ignore::neuromultiscale.ConvergenceWarning")
def test_a_cluster_that_loses_a_worker_gives_the_numbers_of_one_process():
    model = regressor(n_subsets=12, n_chains=1, n_draws=20)
    alone, local = clone(model).fit(X, Y), {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, memory_limit=1.5e9, **local) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        victim, done_by_then = min(client.run(os.getpid).values()), []

        def finished():
            prefixes = list(cluster.scheduler.task_prefixes.values())
            return sum(own.state_counts["memory"] for own in prefixes)

        def kill_after_a_few():
            while finished() < 2:
                time.sleep(0.005)
            os.kill(victim, signal.SIGKILL)
            done_by_then.append(finished())

        threading.Thread(target=kill_after_a_few, daemon=True).start()
        with nms.cluster(cluster.scheduler_address):
            assert model.fit(X, Y).posterior_.equals(alone.posterior_)
            assert_array_equal(model.predict_interval(X[:5]), alone.predict_interval(X[:5]))
            with pytest.raises(nms.InputError, match=r"a worker of the cluster has 1\.5 GB"):
                regressor(n_subsets=2).fit(pd.concat([X] * 16), np.tile(Y, 16))
    assert done_by_then[0] < 11


def test_a_task_holds_only_its_own_rows(monkeypatch):
    seen, fit_subset = [], work.fit_subset
    monkeypatch.setattr(work, "fit_subset", lambda *given: seen.append(given) or fit_subset(*given))
    regressor(n_subsets=4, covariance=KNOWN).fit(X, Y)
    values = [subset.rows.values for subset, *_ in seen]
    assert [(own.size, own.base) for own in values] == [(250, None)] * 4
    assert_allclose(np.sort(np.concatenate(values)), np.sort(stats.zscore(Y)))


@pytest.mark.parametrize(
    ("settings", "table", "message"),
    [
        (
            {},
            X.assign(north=X["north"].where(X.index != 7)),
            "north is missing or infinite in 1 row: 7",
        ),
        ({}, X.drop(columns="time"), "no column of X named 'time'"),
        ({}, X.assign(time=pd.Timestamp("2020")), "Convert it to numbers"),
        ({}, X.assign(time=1), "Leave out time="),
        ({"space": None, "time": None}, X, "Name the columns that place each row"),
        ({"n_subsets": 50}, X, "A subset has 20 rows, and this model needs 55"),
        ({"n_subsets": 4}, X.assign(site=X.index < 2), "too few rows to estimate site: True"),
        ({"n_subsets": 1}, pd.concat([X] * 11), "At most 10,000"),
        ({"n_subsets": 1}, pd.concat([X] * 9), "GB of memory, and 1.0 GB is free. Raise n_subsets"),
        ({"groups": "who", "n_subsets": 2}, X.assign(who=X.index % 6), "3 groups"),
        ({}, X.assign(twice=2 * X["x"]), "twice cannot be told apart"),
        ({"covariance": KNOWN | {"cross": -np.eye(2)}}, X, "positive definite 2 x 2"),
        ({"combine": "median"}, X, "combine must be one of"),
    ],
)
def test_mistakes_are_named_before_any_work(settings, table, message, monkeypatch):
    monkeypatch.setattr(memory, "available_memory", lambda: 1e9)
    monkeypatch.delattr(work, "fit_subset")
    with pytest.raises(nms.InputError, match=message):
        regressor(**settings).fit(table, np.resize(Y, len(table)))
