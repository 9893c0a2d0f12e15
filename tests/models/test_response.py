"""The tensor and network response models."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from scipy import stats
from scipy.special import expit
from sklearn.base import clone
from sklearn.model_selection import cross_val_score

import neuromultiscale as nms
from neuromultiscale.datasets.responses import connectomes, fmri_run
from neuromultiscale.models.inference.chains import Schedule
from neuromultiscale.models.response import network as network_response
from neuromultiscale.models.response.peaks import box_peaks

short_chains = pytest.mark.filterwarnings("ignore::neuromultiscale.ConvergenceWarning")

RUN, COHORT = fmri_run(0, side=14, n_scans=120, effect=0.8), connectomes(0, 30, effect=0.5)
FEW_RUNS = {"n_chains": 2, "n_draws": 24, "n_moves": 150, "random_state": 0}
SHORT = {"n_chains": 2, "n_draws": 60, "random_state": 0}


@pytest.fixture(scope="module")
def activation():
    with pytest.warns(nms.ConvergenceWarning, match="48 draws"):
        return nms.TensorResponseRegressor(**FEW_RUNS).fit(RUN.X, RUN.Y)


@pytest.fixture(scope="module")
def network():
    return nms.NetworkResponseRegressor(random_state=0).fit(COHORT.X, COHORT.Y)


def test_activation_is_found_with_honest_intervals(activation):
    active, sure = RUN.truth != 0, activation.sign_probability()[0] >= 0.95
    assert np.corrcoef(activation.coef_.ravel(), RUN.truth.ravel())[0, 1] > 0.95
    assert (sure & active).sum() > 0.8 * max(active.sum(), sure.sum())
    lower, upper = activation.coef_interval()
    assert ((lower <= RUN.truth) & (RUN.truth <= upper))[0, active].mean() > 0.88
    assert activation.ar_ == pytest.approx(0.4, abs=0.02)
    assert activation.inflation_ < 1.4
    assert activation.summary()["size"].sum() == sure.sum()
    assert_allclose(activation.intercept_.mean(), 100, atol=0.02)
    lower, upper = activation.predict_interval(RUN.X)
    assert ((lower < RUN.Y) & (upper > RUN.Y)).mean() == pytest.approx(0.95, abs=0.01)


@short_chains
@pytest.mark.parametrize("noise", [{}, {"smoothness": 3}, {"networks": 4}])
def test_noise_shows_no_activation_however_it_is_shared(noise):
    run = fmri_run(1, side=14, n_scans=120, effect=0, **noise)
    assert nms.TensorResponseRegressor(**FEW_RUNS).fit(run.X, run.Y).summary().empty


@short_chains
def test_correlated_conditions_drift_and_uneven_noise_in_an_image():
    rng = np.random.default_rng(0)
    first, other, drift = *rng.standard_normal((2, 150)), np.linspace(0, 50, 150)
    X = pd.DataFrame({"a": first + drift / 25, "b": 100 * (0.6 * first + other), "drift": drift})
    truth = np.zeros((2, 12, 10))
    truth[0, 1:5, 1:5], truth[1, 3:9, 4:9] = 1, -0.01
    Y = np.tensordot(X.values, [*truth, rng.standard_normal((12, 10))], 1)
    Y += rng.standard_normal(Y.shape) * rng.uniform(0.3, 3, (12, 10))
    Y[5, 0, 0], mask = np.nan, np.arange(120).reshape(12, 10) < 110
    model = nms.TensorResponseRegressor(covariates="drift", mask=mask, **FEW_RUNS)
    with pytest.warns(nms.DataWarning, match="Left out 1 of 110 voxels"):
        model.fit(X, Y)
    assert model.predictors_ == ["a", "b"]
    assert_allclose(model.coef_ * [[[1]], [[100]]], truth * [[[1]], [[100]]], atol=0.25)
    assert np.isnan(model.sign_probability()[:, ~mask]).all()
    assert abs(np.nanmean(model.predict(X) - Y, axis=0)[1:11]).max() < 1e-3


@short_chains
def test_spikes_during_events_are_no_activation():
    rng, events = np.random.default_rng(0), 1.0 * (np.arange(120) % 30 == 9)
    Y = rng.standard_normal((120, 10, 10, 6))
    Y[9, 2:7, 2:7, 1:4] += 15
    with pytest.warns(nms.DataWarning, match="Replaced 75 spikes"):
        assert nms.TensorResponseRegressor(**FEW_RUNS).fit(events, Y).summary().empty


def test_too_low_a_rank_warns():
    with pytest.warns(nms.ConvergenceWarning) as caught:
        nms.TensorResponseRegressor(rank=1, smooth=False, **FEW_RUNS).fit(RUN.X, RUN.Y)
    assert "rank above 1" in str(caught[-1].message)


def test_the_peak_of_a_box_is_its_squared_z_score():
    z = np.zeros((8, 8, 7))
    z[4:, :2, :1] = 3
    assert box_peaks(z.reshape(1, -1), np.ones(z.shape, bool)).max() == 8 * 3**2


def test_related_nodes_and_their_edges_are_found(network):
    assert network.converged_
    assert_array_equal(network.summary()["selected"], COHORT.related)
    assert_allclose(network.coef_[0], COHORT.truth, atol=0.25)
    lower, upper = network.coef_interval(0.99)
    assert ((lower <= COHORT.truth) & (COHORT.truth <= upper))[0, COHORT.truth != 0].mean() > 0.9
    assert len(network.edge_summary()) == 30 * 29 / 2


def planted(truth):
    """Fit networks of 60 subjects, in whom an edge's standard error is 0.13."""
    rng = np.random.default_rng(0)
    x = stats.zscore(rng.standard_normal(60))
    Y = rng.standard_normal((60, *truth.shape)) + x[:, None, None] * truth
    return x, np.triu(Y), nms.NetworkResponseRegressor(**SHORT).fit(x, np.triu(Y))


@short_chains
def test_scattered_edges_keep_their_effects():
    truth = np.zeros((30, 30))
    truth[range(12), range(12, 24)] = 0.8
    x, Y, model = planted(truth)
    assert model.coef_[0, truth != 0].mean() == pytest.approx(0.8, abs=0.1)
    edges = model.edge_summary()
    is_planted = truth[np.triu_indices(30, 1)] != 0
    assert edges["selected"][is_planted].mean() > 0.8
    assert not edges["selected"][~is_planted].any()
    assert not model.summary()["selected"][24:].any()
    alone = stats.linregress(x, Y[:, 0, 1])
    assert edges["separate_se"][0] == pytest.approx(alone.stderr, rel=0.1)


@short_chains
@pytest.mark.parametrize("share", [0, 0.05])
def test_the_stored_departures_do_not_give_away_a_noisy_subjects_matrix(share):
    rng = np.random.default_rng(0)
    Y = np.triu(rng.standard_normal((40, 40, 40)), 1)
    Y[7] *= 1.6
    score = rng.standard_normal(40)
    scattered = np.multiply.outer(score, np.triu(rng.random((40, 40)) < share, 1))
    model = nms.NetworkResponseRegressor(**SHORT).fit(score, Y + scattered)
    effects = model._state.effects
    removed = model.edge_summary()["separate"] / effects.unit[0] - effects.departures.estimate[0]
    assert abs(np.corrcoef(removed, Y[7][effects.ends])[0, 1]) < 0.5


@short_chains
def test_noise_that_raises_most_edges_and_lowers_the_rest_makes_no_departures():
    rng = np.random.default_rng(1)
    shared, other = np.linalg.qr(stats.zscore(rng.standard_normal((80, 2)))).Q.T * np.sqrt(80)
    signs = np.where(rng.random((30, 30)) < 0.8, 1, -1)
    Y = np.triu(rng.standard_normal((80, 30, 30)) + shared[:, None, None] * signs, 1)
    score = 0.25 * shared + other  # Chance gives such a correlation in 3% of studies.
    model = nms.NetworkResponseRegressor(**SHORT).fit(score, Y)
    assert not model.edge_summary()["selected"].any()
    assert not model.summary()["selected"].any()


@short_chains
def test_departures_among_some_nodes_do_not_make_the_others_related():
    truth = np.zeros((60, 60))
    truth[:45, :45] = np.random.default_rng(1).choice([-0.6, 0, 0.6], (45, 45), p=[0.1, 0.8, 0.1])
    probability = planted(truth)[2].node_probability_[0]
    assert (probability[:45] >= 0.95).mean() > 0.9
    assert probability[45:].mean() < 0.5


@short_chains
def test_a_hubs_effect_stays_off_the_edges_between_its_neighbours():
    truth = np.zeros((30, 30))
    truth[0, 1:20] = 0.6
    model = planted(truth)[2]
    is_selected = model.sign_probability()[0] >= 0.95
    assert is_selected[0, 1:20].mean() > 0.8
    assert not is_selected[1:, 1:].any()
    assert not model.summary()["selected"][20:].any()


@short_chains
@pytest.mark.parametrize("binary", [False, True])
def test_what_subjects_share_across_edges_selects_no_node(binary):
    cohort = connectomes(2, 30, binary=binary, shared=0.7)
    model = nms.NetworkResponseRegressor(**SHORT)
    for seed in range(3):
        sham = np.random.default_rng(seed).standard_normal(100)
        assert np.nanmax(model.fit(sham, cohort.Y).node_probability_) < 0.5


@short_chains
@pytest.mark.filterwarnings("ignore::neuromultiscale.DataWarning")
def test_binary_edges_are_in_log_odds():
    cohort = connectomes(3, 25, 400, effect=1, binary=True)
    model = nms.NetworkResponseRegressor(**SHORT).fit(cohort.X, cohort.Y.astype(bool))
    assert_allclose(model.coef_[0], cohort.truth, atol=0.35)
    assert_allclose(
        model.predict([[2.0]])[0, 0, 1:], expit(model.intercept_ + 2 * model.coef_[0])[0, 1:]
    )


@short_chains
@pytest.mark.filterwarnings("ignore::neuromultiscale.DataWarning")
@pytest.mark.parametrize("trap", ["rare edges", "a noisy group", "an outlier"])
@pytest.mark.parametrize("seed", [0, 1])
def test_null_networks_that_break_the_usual_assumptions(trap, seed):
    rng = np.random.default_rng(seed)
    x, Y = rng.lognormal(size=100), rng.standard_normal((100, 40, 40))
    if trap == "rare edges":
        Y = Y > 1.3
    elif trap == "a noisy group":
        x, Y[:20] = np.arange(100) < 20, 2 * Y[:20]
    else:
        Y[x.argmax(), :8, :8] += 5
    model = nms.NetworkResponseRegressor(**SHORT).fit(x, np.triu(Y))
    assert np.nanmax(model.node_probability_) < 0.7
    assert model.p_value_[0] > 0.01


@short_chains
def test_a_confounded_label_has_an_effect_only_without_its_covariate():
    score = COHORT.X["score"]
    noisy = score + np.random.default_rng(0).standard_normal(len(score))
    X = pd.DataFrame({"group": np.where(noisy > 0, "patient", "control"), "score": score})
    alone = nms.NetworkResponseRegressor(**SHORT).fit(X[["group"]], COHORT.Y)
    assert alone.predictors_ == ["group: patient against control"]
    assert np.corrcoef(alone.coef_.ravel(), COHORT.truth.ravel())[0, 1] > 0.9
    assert not alone.set_params(covariates=["score"]).fit(X, COHORT.Y).summary()["selected"].any()


@short_chains
def test_the_whole_network_test_sees_a_global_shift_and_keeps_its_level():
    rng, model = np.random.default_rng(0), nms.NetworkResponseRegressor(n_chains=1, n_draws=8)
    Y, age = connectomes(4, 8, 60, effect=0.01, shared=0.5).Y, rng.standard_normal(60)
    Y, shams = Y + age[:, None, None], age[:, None] + rng.standard_normal((60, 20))
    assert model.set_params(random_state=0).fit(shams[:, 0], Y).p_value_ == 0.001
    tables = (pd.DataFrame({"sham": sham, "age": age}) for sham in shams.T)
    p_values = [model.set_params(covariates="age").fit(X, Y).p_value_[0] for X in tables]
    assert stats.kstest(p_values, "uniform").pvalue > 0.02


def test_chains_that_stay_apart_give_way_to_runs(monkeypatch):
    monkeypatch.setattr(network_response, "_SCHEDULE", Schedule(10, 8, 8))
    monkeypatch.setattr(network_response, "_MOVES", 60)
    model = nms.NetworkResponseRegressor(random_state=0).fit(COHORT.X, COHORT.Y)
    assert model.converged_
    assert model.diagnostics_["n_moves"] >= 60
    assert_array_equal(model.summary()["selected"], COHORT.related)


@short_chains
def test_triangles_the_diagonal_and_units_do_not_matter():
    model, Y = nms.NetworkResponseRegressor(**SHORT), COHORT.Y
    expected = model.fit(COHORT.X, Y).coef_
    for stored in (np.tril(Y) + 9 * np.eye(30), np.where(np.tri(30), np.nan, Y)):
        assert_array_equal(model.fit(COHORT.X, stored).coef_, expected)
    assert_allclose(model.fit(COHORT.X * 2.0**20, Y * 2.0**-20).coef_, expected * 2.0**-40)


@short_chains
def test_cross_validation_scores_new_subjects():
    cohort = connectomes(0, 15, effect=4)
    assert (
        cross_val_score(nms.NetworkResponseRegressor(**SHORT), cohort.X, cohort.Y, cv=2).min() > 0.1
    )


@pytest.mark.parametrize(
    ("name", "data"),
    [
        pytest.param("activation", RUN[1:3], marks=short_chains),
        ("network", COHORT[:2]),
    ],
)
def test_saved_model_is_the_fitted_one_and_refits_alike(name, data, request, tmp_path):
    (model := request.getfixturevalue(name)).save(tmp_path / "model.nc")
    loaded = nms.load_model(tmp_path / "model.nc")
    assert_frame_equal(loaded.summary(), model.summary())
    assert_array_equal(loaded.coef_interval(0.8), model.coef_interval(0.8))
    assert_array_equal(loaded.predict(data[0]), model.predict(data[0]))
    assert_array_equal(clone(loaded).set_params(n_jobs=1).fit(*data).coef_, model.coef_)


@pytest.mark.parametrize(
    ("X", "Y", "message"),
    [
        (COHORT.X, COHORT.Y + np.tri(30), "not symmetric: row 1, column 2"),
        (COHORT.X, COHORT.Y[:, :, :9], "30 x 9. It must be a square"),
        (COHORT.X, COHORT.Y.T, "np.moveaxis"),
        (COHORT.X, [*COHORT.Y[1:], np.eye(3)], "same shape"),
        (COHORT.X.assign(one=1), COHORT.Y, "one is the same in every row"),
        (COHORT.X.assign(twice=2 * COHORT.X), COHORT.Y, "twice cannot be told apart"),
        (COHORT.X.shift(), COHORT.Y, "score is missing in 1 row"),
        (COHORT.X[:8], COHORT.Y[:8], "There are 8 rows"),
    ],
)
def test_mistakes_are_named(X, Y, message):
    with pytest.raises(nms.InputError, match=message):
        nms.NetworkResponseRegressor().fit(X, Y)
