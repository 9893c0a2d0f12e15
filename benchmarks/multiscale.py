"""The default multiscale classifier beside scikit-learn: python benchmarks multiscale [PART]."""

import warnings

import numpy as np
import pandas as pd
from measure import data_folder, run, schaefer
from sklearn.linear_model import LassoCV, RidgeCV
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import neuromultiscale as nms
from neuromultiscale.datasets import problems


def aucs(hierarchy, X, y, X_test, y_test) -> dict[str, float]:
    ours = nms.MultiscaleClassifier(hierarchy, random_state=0).fit(X, y)
    scores = {"multiscale": roc_auc_score(y_test, ours.predict_proba(X_test)[:, 1])}
    for name, peer in {"ridge": RidgeCV(np.logspace(-2, 6, 33)), "lasso": LassoCV()}.items():
        with warnings.catch_warnings(action="ignore"):
            fitted = make_pipeline(StandardScaler(), peer).fit(X, y)
        scores[name] = roc_auc_score(y_test, fitted.predict(X_test))
    return scores


def planted() -> None:
    """test AUC on simulated parcels, 100 training subjects."""
    rows = {
        seed: aucs(problems.hierarchy(), *problems.planted_parcels(seed)[:4]) for seed in (1, 2, 3)
    }
    table = pd.DataFrame(rows)
    print(table.assign(mean=table.mean(axis=1)).round(4))


def folds() -> None:
    """five-fold AUC for sex in HCP, for three shuffles."""
    for measure in ("thickness", "area"):
        hierarchy, X, y = schaefer(measure)
        shuffles = {}
        for seed in range(3):
            splits = StratifiedKFold(5, shuffle=True, random_state=seed).split(X, y)
            rows = [aucs(hierarchy, X.iloc[a], y.iloc[a], X.iloc[b], y.iloc[b]) for a, b in splits]
            shuffles[seed] = pd.DataFrame(rows).mean()
        table = pd.DataFrame(shuffles).rename_axis(measure)
        print(table.assign(mean=table.mean(axis=1)).round(4))


def null() -> None:
    """fits that select nothing when sex is permuted."""
    for measure in ("thickness", "area"):
        hierarchy, X, y = schaefer(measure)
        counts = []
        for seed in range(20):
            permuted = np.random.default_rng(seed).permutation(y)
            model = nms.MultiscaleClassifier(hierarchy, random_state=seed).fit(X, permuted)
            counts.append(int(model.summary()["selected"].sum()))
        print(f"{measure}: {counts.count(0)} of {len(counts)}; regions selected: {counts}")


def sweeps() -> None:
    """how summaries on thickness change with 10 times the sweeps, or a new seed."""
    hierarchy, X, y = schaefer("thickness")
    usual, reseeded, longer = (
        nms.MultiscaleClassifier(hierarchy, n_sweeps=n, n_draws=2000, random_state=seed)
        .fit(X, y)
        .summary()
        for n, seed in [(10, 0), (10, 1), (100, 2)]
    )
    for name, other in {"new seed": reseeded, "100 sweeps": longer}.items():
        changes = {
            "mean, in SDs": (other["mean"] - usual["mean"]) / usual["sd"],
            "SD, relative": other["sd"] / usual["sd"] - 1,
            "inclusion": other["inclusion"] - usual["inclusion"],
            "sign probability": other["sign_probability"] - usual["sign_probability"],
        }
        print(pd.DataFrame(changes).abs().agg(["mean", "max"]).rename_axis(name).round(3))
        moved = other["selected"] != usual["selected"]
        before, after = (t.loc[moved, "sign_probability"].round(3).tolist() for t in (usual, other))
        print(f"{usual['selected'].sum()} selected; crossing the threshold: {before} to {after}")


def focal() -> None:
    """a simulated effect of one parcel on real maps: is it selected, and in its interval?"""
    data, glasser = data_folder(), nms.load_atlas("glasser360")
    myelin = nms.load_parcel_table(data / "cohorts/hcp_glasser360_myelin.csv", glasser).dropna(
        axis=1
    )
    cohorts = {
        "thickness": schaefer("thickness")[:2],
        "myelin": (glasser.hierarchy.loc[myelin.columns], myelin),
    }
    for name, (hierarchy, X) in cohorts.items():
        for label, levels in {"all levels": hierarchy, "one level": None}.items():
            rows = []
            for seed in range(12):
                rng = np.random.default_rng(seed)
                parcel = X.columns[rng.integers(X.shape[1])]
                truth = 0.7 / X[parcel].std()
                y = truth * X[parcel] + rng.standard_normal(len(X))
                with warnings.catch_warnings(action="ignore"):
                    model = nms.MultiscaleRegressor(levels, n_draws=300, random_state=seed).fit(
                        X, y
                    )
                total, found = model.coef_summary().loc[parcel], model.summary().query("selected")
                rows.append(
                    (parcel in set(found["region"]), total["lower"] < truth < total["upper"])
                )
            selected, covered = np.sum(rows, axis=0)
            print(f"{name}, {label}: selected in {selected}, covered in {covered} of {len(rows)}")


if __name__ == "__main__":
    run(planted, folds, null, sweeps, focal)
