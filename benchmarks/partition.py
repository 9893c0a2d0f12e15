"""The functional and Voronoi models beside their peers: python benchmarks partition [PART]."""

import warnings
from itertools import product

import joblib
import numpy as np
import pandas as pd
from measure import data_folder, hcp_sex, run
from sklearn.linear_model import RidgeCV
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits
from timing import cpu_seconds

import neuromultiscale as nms
from neuromultiscale.datasets import problems

CELLS = list(product((128, 1024), ("blocks", "doppler"), (60, 200), (0.7, 0.99)))
# Table 3.1 of Peruzzi (2019), in the order of CELLS.
THESIS_MSE = [0.006, 0.227, 0.0003, 0.044, 0.101, 0.198, 0.043, 0.113]
THESIS_MSE += [0.052, 0.143, 0.009, 0.037, 0.143, 0.117, 0.030, 0.057]
THESIS_TEST = [1.66, 2.6, 1.07, 1.16, 9.18, 2.43, 2.65, 1.42]
THESIS_TEST += [296.3, 302.5, 114.3, 118.4, 862.2, 272.3, 181.1, 132.8]


def errors(estimator, problem, seed=0) -> dict[str, float]:
    model = estimator(random_state=seed, n_jobs=1, progress=False)
    with warnings.catch_warnings(action="ignore"), threadpool_limits(1):
        cpu = cpu_seconds(model.fit, problem.X, problem.y)
    lower, upper = model.coef_interval()
    covered = (lower <= problem.truth) & (problem.truth <= upper)
    low, high = model.predict_interval(problem.X_test)
    return {
        "mse": ((model.coef_ - problem.truth) ** 2).mean(),
        "test": ((model.predict(problem.X_test) - problem.y_test) ** 2).mean(),
        "cpu": cpu,
        "coverage": covered.mean(),
        "where not zero": covered[np.abs(problem.truth) > 1e-9].mean(),
        "of outcomes": ((low <= problem.y_test) & (problem.y_test <= high)).mean(),
        "converged": model.converged_,
    }


def _cell(d, shape, n, rho, seed):
    problem = problems.curve(seed, getattr(problems, shape), d, n, rho)
    return errors(nms.FunctionalRegressor, problem, seed)


def table() -> None:
    """Table 3.1: medians over 5 simulated data sets in each cell."""
    rows = {}
    for cell in CELLS:
        fits = pd.DataFrame(joblib.Parallel(-1)(joblib.delayed(_cell)(*cell, s) for s in range(5)))
        rows[cell] = {
            **fits[["mse", "test", "cpu"]].median(),
            **fits[["coverage", "converged"]].mean(),
        }
    found = pd.DataFrame(rows).T.assign(thesis_mse=THESIS_MSE, thesis_test=THESIS_TEST)
    ratio = np.maximum(found["mse"] / THESIS_MSE, found["test"] / THESIS_TEST)
    print(found.assign(worse_ratio=ratio).to_string(float_format="{:.4g}".format))
    print(f"Both within 10% or better: {(ratio <= 1.1).sum()}. Both better: {(ratio < 1).sum()}.")


def curve() -> None:
    """curve(1), once compiled, for three seeds of the sampler."""
    fits = [errors(nms.FunctionalRegressor, problems.curve(1), seed) for seed in range(4)]
    print(pd.DataFrame(fits[1:]).astype(float).agg(["min", "median", "max"]).round(4).T)


def images() -> None:
    """simulated images and volumes, once compiled."""
    nms.VoronoiRegressor().brief().fit(*problems.image()[:2])
    rows = {}
    for name, problem in {
        "image()": problems.image(),
        "image(noise=100)": problems.image(noise=100),
        "volume()": problems.volume(),
    }.items():
        rows[name] = errors(nms.VoronoiRegressor, problem)
    print(pd.DataFrame(rows).T.astype(float).to_string(float_format="{:.4g}".format))


def _thalamus():
    data = np.load(data_folder() / "cohorts/sudmex_thalamus.npz")
    return data["thickness"], data["female"].astype(int), data["coords"]


def _aucs(X, y, coords, n_shuffles) -> pd.DataFrame:
    rows = []
    for seed in range(n_shuffles):
        for train, test in StratifiedKFold(5, shuffle=True, random_state=seed).split(X, y):
            ours = nms.VoronoiClassifier(coords=coords, random_state=seed)
            ours.set_params(n_chains=1, predict_only=True).fit(X[train], y[train])
            ridge = make_pipeline(StandardScaler(), RidgeCV(np.logspace(-2, 6, 33)))
            scores = (
                ours.predict_proba(X[test])[:, 1],
                ridge.fit(X[train], y[train]).predict(X[test]),
            )
            rows.append([seed, *(roc_auc_score(y[test], score) for score in scores)])
    return pd.DataFrame(rows, columns=["shuffle", "voronoi", "ridge"]).groupby("shuffle").mean()


def real() -> None:
    """five-fold AUC for sex, from thalamus vertices and from HCP thickness at parcel centroids."""
    print(_aucs(*_thalamus(), 1).round(4))
    _, X, y = hcp_sex("thickness")
    atlas = nms.load_atlas(
        data_folder() / "formats/Schaefer2018_400Parcels_17Networks_order.dlabel.nii"
    )
    print(
        _aucs(
            X.to_numpy(), y.to_numpy(), nms.centroid_layout(atlas).coords.loc[X.columns], 1
        ).round(4)
    )


def null() -> None:
    """thalamus fits that select no vertex when sex is permuted."""
    (X, y, coords), counts = _thalamus(), []
    for seed in range(5):
        model = nms.VoronoiClassifier(coords=coords, random_state=seed)
        model.fit(X, np.random.default_rng(seed).permutation(y))
        counts.append(int(model.coef_summary()["selected"].sum()))
    print(f"{counts.count(0)} of {len(counts)}; vertices selected: {counts}")


if __name__ == "__main__":
    run(table, curve, images, real, null)
