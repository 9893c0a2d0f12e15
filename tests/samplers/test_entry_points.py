"""Short fits that reach every compiled entry point, for a quick run with bounds checks."""

import importlib
import pkgutil

import numpy as np
import pandas as pd
import pytest
from numba.extending import is_jitted

import neuromultiscale as nms
from neuromultiscale import samplers
from neuromultiscale.datasets.responses import connectomes, fmri_run


def entry_points():
    for found in pkgutil.walk_packages(samplers.__path__, f"{samplers.__name__}."):
        yield from filter(is_jitted, vars(importlib.import_module(found.name)).values())


# Runs this short cannot converge. No size is a multiple of the vectors' length.
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_short_fits_run_every_entry_point_and_give_finite_answers():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((45, 63))
    y = X[:, :3].sum(axis=1) + rng.standard_normal(45)
    images = X.reshape(45, 7, 9)
    hierarchy = {"coarse": np.arange(63) // 9, "fine": np.arange(63)}
    scans = fmri_run(0, side=7, n_scans=45, effect=1)
    networks = connectomes(0, 11, 45, effect=0.6)
    fits = [
        (nms.MultiscaleRegressor(hierarchy, prior="g"), X, y),
        (nms.MultiscaleClassifier(hierarchy, inference="modular"), X, y > 0),
        (nms.MultiscaleRegressor(hierarchy), X, y),
        (nms.MultiscaleClassifier(hierarchy), X, y > 0),
        (nms.MultiscaleClassifier(hierarchy), X, np.digitize(y, [-1, 1])),
        (nms.MultiscaleClassifier(hierarchy, ordered=True), X, np.digitize(y, [-1, 0, 1])),
        (nms.VoronoiRegressor(n_cells=(5, 110), n_moves=200), images, y),
        (nms.FunctionalClassifier(n_moves=200), X, y > 0),
        (nms.MonomerRegressor(n_moves=100), X[:, :1], y),
        (nms.ParafacRegressor(rank=2), images, y),
        (nms.ParafacRegressor(rank=6, noise_variance=1e-5), images, y),
        (nms.TensorResponseRegressor(rank=2, n_moves=30, smooth=False), scans.X, scans.Y),
        (nms.NetworkResponseRegressor(rank=2), networks.X, networks.Y),
    ]
    for model, predictors, outcome in fits:
        model.set_params(n_draws=8, n_jobs=1, random_state=0).fit(predictors, outcome)
        assert np.isfinite(model.predict(predictors)).all()
    visits = pd.DataFrame({"age": X[:, :2].ravel(), "subject": np.arange(90) % 7})
    varying = nms.VaryingCoefficientRegressor(time="age", groups="subject", n_draws=8, n_jobs=1)
    varying.set_params(random_state=0).fit(visits, np.tile(y, 2))
    assert np.isfinite(varying.predict_interval(visits)).all()
    grouped = nms.MultiscaleClassifier(hierarchy, n_draws=8, random_state=0)
    sites_and_subjects = np.arange(45)[:, None] % [7, 21]
    for classes in (y > 0, np.digitize(y, [-1, 1])):
        assert np.isfinite(grouped.fit(X, classes, sites_and_subjects).coef_).all()
    assert [function for function in entry_points() if not function.signatures] == []
