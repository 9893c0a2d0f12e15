"""What the defaults achieve. benchmarks/multiscale.py has the full comparisons."""

from itertools import product

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import neuromultiscale as nms
from neuromultiscale.datasets.problems import hierarchy, planted_parcels


def test_planted_parcels_are_predicted():
    scores = {"joint": [], "modular": []}
    for problem, inference in product(map(planted_parcels, (1, 2, 3)), scores):
        model = nms.MultiscaleClassifier(hierarchy(), inference=inference, random_state=0)
        predicted = model.fit(problem.X, problem.y).predict_proba(problem.X_test)[:, 1]
        scores[inference].append(roc_auc_score(problem.y_test, predicted))
    assert np.mean(scores["modular"]) >= 0.79
    assert np.mean(scores["joint"]) >= np.mean(scores["modular"]) - 0.01


@pytest.fixture
def thickness(data):
    atlas = nms.load_atlas(data / "formats/Schaefer2018_400Parcels_17Networks_order.dlabel.nii")
    X = nms.load_parcel_table(data / "cohorts/hcp_schaefer400_thickness.csv", atlas)
    y = nms.load_phenotypes(data / "cohorts/hcp_unrestricted.csv").loc[X.index, "Gender"]
    return atlas.hierarchy, X, y


def test_permuted_labels_select_nothing(thickness):
    levels, X, y = thickness
    permuted = np.random.default_rng(0).permutation(y)
    assert (
        not nms.MultiscaleClassifier(levels, random_state=0)
        .fit(X, permuted)
        .summary()
        .selected.any()
    )


def test_ten_times_the_sweeps_change_nothing_on_a_real_cohort(thickness):
    levels, X, y = thickness
    model = nms.MultiscaleClassifier(levels, inference="modular", random_state=0)
    usual, long = (
        model.set_params(n_sweeps=sweeps, n_draws=draws).fit(X, y).summary()
        for sweeps, draws in [(10, 3000), (100, 750)]
    )
    error = usual["sd"] * np.sqrt(1 / usual["ess"] + 1 / long["ess"])
    assert np.sqrt((((usual["mean"] - long["mean"]) / error) ** 2).mean()) < 1.25
    assert (usual["sd"] / long["sd"]).groupby(usual["level"]).mean().between(0.95, 1.05).all()
    for column in ("inclusion", "sign_probability"):
        assert (usual[column] - long[column]).groupby(usual["level"]).mean().abs().max() < 0.035
