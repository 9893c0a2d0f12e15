"""The Voronoi and functional estimators, as users meet them."""

import warnings

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from scipy import ndimage
from sklearn.utils.estimator_checks import parametrize_with_checks

import neuromultiscale as nms
from neuromultiscale import memory
from neuromultiscale.datasets import problems
from neuromultiscale.models.inference.runs import drift

QUICK = {"n_cells": (6, 14), "n_moves": (2000, 200), "random_state": 0}
TRUTH = np.zeros((8, 10))
TRUTH[1:4, 5:9] = 1


def images(n=150, seed=0):
    rng = np.random.default_rng(seed)
    X = 3 + rng.standard_normal((n, *TRUTH.shape))
    return X, (X * TRUTH).sum(axis=(1, 2)) + rng.standard_normal(n)


X, Y = images()
NAMES = [f"v{i}" for i in range(TRUTH.size)]
TABLE = pd.DataFrame(X.reshape(len(X), -1), columns=NAMES)
COORDS = pd.DataFrame(np.argwhere(TRUTH > -1), NAMES, ["row", "column"])


@pytest.fixture(scope="module")
def model():
    return nms.VoronoiRegressor(**QUICK).fit(X, Y)


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks(
    [
        estimator(n_chains=1, n_draws=8, n_moves=100, n_jobs=1)
        for estimator in (nms.VoronoiClassifier, nms.FunctionalRegressor)
    ]
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def test_a_patch_is_found_with_its_outline(model):
    assert_allclose(model.coef_, TRUTH, atol=0.35)
    assert_allclose(sum(model.level_coef_.values()), model.coef_)
    assert_allclose(model.predict(X), (X * model.coef_).sum((1, 2)) + model.intercept_, atol=1e-4)
    sure = model.sign_probability()
    assert sure[TRUTH == 0].max() < 0.9 < sure[TRUTH == 1].min()
    lower, upper = model.coef_interval()
    assert ((lower <= TRUTH) & (upper >= TRUTH)).mean() > 0.95
    edges = model.boundary_probability("Level 1")
    assert min(edges[0, 6], edges[1, 6], edges[2, 4]) > 0.9
    assert edges[6:, :3].max() < 0.3
    new, outcome = images(1000, seed=1)
    lower, upper = model.predict_interval(new)
    assert 0.93 < ((lower < outcome) & (outcome < upper)).mean() < 0.99


def test_exactly_the_patch_is_selected_at_default_settings():
    fitted = nms.VoronoiRegressor(random_state=0).fit(X, Y)
    assert_array_equal(fitted.sign_probability() >= 0.95, TRUTH > 0)


def test_tensors_tables_and_workers_give_one_result(model):
    shuffled = TABLE.sample(frac=1, axis=1, random_state=0)
    for data, settings in [
        (X, {"n_jobs": 1}),
        (TABLE.to_numpy(), {"coords": COORDS.to_numpy()}),
        (TABLE, {"mask": np.ones(TRUTH.shape)}),
        (TABLE, {"coords": COORDS.set_axis([*range(80)][::-1])}),
        (shuffled, {"coords": COORDS}),
    ]:
        other = nms.VoronoiRegressor(**QUICK, **settings).fit(data, Y)
        assert_array_equal(other.coef_.ravel(), model.coef_.ravel())
    assert_allclose(other.predict(TABLE), model.predict(X))
    assert_allclose(other.coef_summary()["mean"][NAMES], model.coef_.ravel())


@pytest.mark.parametrize("scale", [1e-8, 1e8])
def test_units_change_nothing_else(model, scale):
    scaled = nms.VoronoiRegressor(**QUICK).fit(X * scale, 1000 + Y)
    assert_allclose(scaled.coef_ * scale, model.coef_, atol=0.1)
    assert_allclose(scaled.predict(X * scale), 1000 + model.predict(X), atol=0.4)


def test_what_is_masked_constant_or_missing_takes_no_part():
    spoilt, mask = X.copy(), np.ones(TRUTH.shape, bool)
    spoilt[:, 7], mask[7], spoilt[:, 6, 0], spoilt[0, 5, 5] = Y[:, None], False, 2.0, np.nan
    with pytest.warns(nms.DataWarning) as caught:
        fitted = nms.VoronoiRegressor(mask=mask, **QUICK).fit(spoilt, Y)
    assert [str(each.message)[:22] for each in caught] == [
        "Left out 1 of 70 point",
        "Filled 1 missing value",
    ]
    assert_allclose(fitted.coef_, TRUTH, atol=0.35)
    assert (fitted.coef_[7].any(), np.isnan(fitted.sign_probability()).sum()) == (False, 11)


def test_a_masked_array_keeps_its_mask(model):
    spoilt = X.copy()
    spoilt[:5, 2, 6] = -999
    with pytest.warns(nms.DataWarning, match="Filled 5 missing"):
        fitted = nms.VoronoiRegressor(**QUICK).fit(np.ma.masked_equal(spoilt, -999), Y)
    assert_allclose(fitted.coef_[2, 6], 1, atol=0.2)


def test_boundaries_are_found_along_an_axis_with_wider_spacing():
    fitted = nms.VoronoiRegressor(coords=COORDS * [2.5, 1], **QUICK).fit(TABLE, Y)
    edges = fitted.boundary_probability().reshape(TRUTH.shape)
    assert min(edges[0, 6], edges[4, 6]) > 0.9 > 0.4 > edges[6, 6]


def test_no_cell_spans_two_domains():
    sides = pd.DataFrame({"x": np.tile(np.arange(10), 2), "side": np.repeat(["L", "R"], 10)})
    data = TABLE.to_numpy()[:, :20]
    fitted = nms.VoronoiRegressor(coords=sides, **QUICK).fit(
        data, data[:, :10].sum(axis=1) + Y / 20
    )
    assert_allclose(fitted.coef_, np.repeat([1, 0], 10), atol=0.1)


def test_regions_average_the_total_map():
    regions = pd.DataFrame({"part": np.where(TRUTH.ravel(), "patch", "rest")}, NAMES).iloc[:-1]
    fitted = nms.VoronoiRegressor(coords=COORDS, regions=regions, **QUICK).fit(TABLE, Y)
    summary = fitted.summary().set_index("region")
    means = pd.Series(fitted.coef_, NAMES).groupby(regions["part"]).mean()
    assert_allclose(summary.loc[means.index, "mean"], means)
    assert summary["selected"].to_dict() == {"rest": False, "patch": True}


def test_a_confound_is_not_credited_to_the_brain():
    rng = np.random.default_rng(0)
    age = rng.normal(50, 10, len(X))
    table, outcome = TABLE + np.outer(age / 10, TRUTH), 0.2 * age + rng.standard_normal(len(X))
    naive = nms.VoronoiRegressor(coords=COORDS, **QUICK).fit(table, outcome)
    adjusted = nms.VoronoiRegressor(
        coords=COORDS, covariates=["age"], covariate_model="linear", **QUICK
    )
    adjusted.fit(table := table.assign(age=age), outcome)
    assert [each.coef_summary()["selected"].any() for each in (naive, adjusted)] == [True, False]
    effect = adjusted.covariate_summary().set_index("model")["mean"]
    assert_allclose(effect, 0.2, atol=0.03)
    by_hand = table[NAMES] @ adjusted.coef_ + adjusted.intercept_ + effect["with the brain"] * age
    assert_allclose(adjusted.predict(table), by_hand, atol=1e-5)


def test_separable_classes_give_a_finite_map_that_favours_the_positive_class():
    labels = np.where((X * TRUTH).sum(axis=(1, 2)) > 36, "case", "control")
    fitted = nms.VoronoiClassifier(positive_class="case", random_state=0).fit(X, labels)
    assert np.corrcoef(fitted.coef_.ravel(), TRUTH.ravel())[0, 1] > 0.9
    new = images(500, seed=2)[0]
    assert (fitted.predict(new) == "case")[(new * TRUTH).sum(axis=(1, 2)) > 38].mean() > 0.98


def test_smoothness_is_learned():
    fits = {
        shape: nms.FunctionalRegressor(random_state=0).fit(*problems.curve(0, shape, 128)[:2])
        for shape in (problems.blocks, problems.heavisine)
    }
    sharp, smooth = (fit.smoothness_["level 1"] for fit in fits.values())
    assert (sharp < 0.2, smooth > 1) == (True, True)


@pytest.mark.parametrize(
    ("estimator", "data", "settings"),
    [
        (nms.VoronoiRegressor, X, {"mask": TRUTH + np.eye(8, 10) > 0}),
        (nms.VoronoiClassifier, TABLE, {"coords": COORDS.assign(side="L"), "regions": COORDS // 4}),
        (
            nms.FunctionalClassifier,
            TABLE.assign(site=np.resize(["a", "b"], 150)),
            {"covariates": ["site"]},
        ),
    ],
)
def test_a_saved_model_is_the_same_model(estimator, data, settings, tmp_path):
    y = Y if estimator is nms.VoronoiRegressor else np.median(Y) < Y
    with warnings.catch_warnings(action="ignore"):
        fitted = estimator(**QUICK, **settings, n_draws=8).fit(data, y)
    fitted.save(tmp_path / "model.nc")
    loaded = nms.load_model(tmp_path / "model.nc")
    assert_array_equal(loaded.predict(data), fitted.predict(data))
    assert_array_equal(loaded.boundary_probability(2), fitted.boundary_probability(2))
    assert_frame_equal(loaded.summary(), fitted.summary())
    with xr.open_datatree(tmp_path / "model.nc") as tree:
        assert all(len(X) not in group.sizes.values() for group in tree.subtree)
    with warnings.catch_warnings(action="ignore"):
        assert_array_equal(loaded.fit(data, y).coef_, fitted.coef_)


def test_short_runs_and_few_draws_are_warned_of():
    problem = problems.curve(1)
    with pytest.warns(nms.ConvergenceWarning, match=r"had not converged.*n_moves=300"):
        short = nms.FunctionalRegressor(n_moves=100, random_state=0).fit(problem.X, problem.y)
    with pytest.warns(nms.ConvergenceWarning, match="n_draws=25"):
        few = nms.VoronoiRegressor(**QUICK, n_draws=10).fit(X, Y)
    assert (short.converged_, few.converged_) == (False, False)


def test_drift_measures_a_shift_in_units_of_the_spread():
    end, halfway = np.random.default_rng(0).standard_normal((2, 20_000, 2))
    assert_allclose(drift(end + np.array([0, 1]), halfway), [1, 1.5**0.5], atol=0.01)


@pytest.mark.parametrize(
    ("data", "settings", "message"),
    [
        (X, {"mask": np.zeros(TRUTH.shape)}, "mask is empty"),
        (X, {"mask": np.ones((10, 8))}, "8 x 10 values, but mask is 10 x 8"),
        (X, {"mask": TRUTH / 2}, "True and False"),
        (X, {"coords": COORDS}, "A tensor needs no coords"),
        (TABLE, {"coords": np.zeros((80, 2))}, "79 points repeat"),
        (TABLE, {"coords": np.full((80, 2), np.nan)}, "none missing"),
        (TABLE, {"coords": COORDS.add_prefix("other", axis=0)}, "No column of X"),
        (TABLE, {"coords": COORDS.assign(name=NAMES)}, "80 separate surfaces"),
        (X, {"n_cells": (20, 10)}, "must rise"),
        (X, {"n_moves": (500, 500)}, "Give one, or 3"),
        (X * 0, {}, "Every point is constant"),
    ],
)
def test_mistakes_are_named(data, settings, message):
    with pytest.raises(nms.InputError, match=message):
        nms.VoronoiRegressor(**settings).fit(data, Y)


def test_new_subjects_must_have_the_same_shape(model):
    with pytest.raises(nms.InputError, match=r"10 x 8 features.*8 x 10"):
        model.predict(X.transpose(0, 2, 1))
    with pytest.raises(nms.InputError, match="use the Voronoi"):
        nms.FunctionalRegressor().fit(X, Y)


def test_a_job_too_large_is_refused_before_it_allocates(monkeypatch):
    monkeypatch.setattr(memory, "available_memory", lambda: 4e9)
    huge = np.broadcast_to(np.float32(1), (5000, 100, 100, 100))
    with pytest.raises(
        nms.InputError, match=r"needs about 4\d\.\d GB.*4\.0 GB is free.*--resolution"
    ):
        nms.VoronoiRegressor().fit(huge, np.arange(5000.0))


def test_a_small_patch_of_a_smooth_map_is_not_drawn_wider_and_weaker():
    """It is a seventh of a mean cell. Without islands its intervals lie below its effect."""
    rng = np.random.default_rng(0)
    X = ndimage.gaussian_filter(rng.standard_normal((80, 14, 14, 14)), (0, 1.5, 1.5, 1.5))
    patch = ((np.indices((14, 14, 14)) - 5) ** 2).sum(axis=0) <= 2
    signal = X[:, patch].sum(axis=1)
    y = signal + signal.std() * rng.standard_normal(80)
    model = nms.VoronoiRegressor(n_draws=25, random_state=0).fit(X, y)
    lower, upper = model.coef_interval()
    assert ((lower <= 1) & (upper >= 1))[patch].mean() >= 0.9


@pytest.mark.parametrize(("scale", "jitter"), [(2.4, 0), (1e-3, 0.3)])
def test_the_unit_of_the_coordinates_changes_nothing(scale, jitter):
    coords = COORDS * [3, 4] + jitter * np.random.default_rng(0).random(COORDS.shape)
    first, second = (
        nms.VoronoiRegressor(coords=each, random_state=0).brief().fit(TABLE, Y)
        for each in (coords, scale * coords - 7)
    )
    assert_array_equal(first.coef_, second.coef_)
