"""The default multiscale classifier beside scikit-learn: python benchmarks multiscale [PART]."""

import warnings

import numpy as np
import pandas as pd
from measure import hcp_sex, run
from sklearn.linear_model import LassoCV, RidgeCV
from sklearn.metrics import roc_auc_score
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


def null() -> None:
    """fits that select nothing when sex is permuted."""
    for measure in ("thickness", "area"):
        hierarchy, X, y = hcp_sex(measure)
        counts = []
        for seed in range(20):
            permuted = np.random.default_rng(seed).permutation(y)
            model = nms.MultiscaleClassifier(hierarchy, random_state=seed).fit(X, permuted)
            counts.append(int(model.summary()["selected"].sum()))
        print(f"{measure}: {counts.count(0)} of {len(counts)}; regions selected: {counts}")


def sweeps() -> None:
    """how modular summaries on thickness change with 10 times the sweeps, or a new seed."""
    hierarchy, X, y = hcp_sex("thickness")
    model = nms.MultiscaleClassifier(hierarchy, inference="modular", n_draws=2000)
    usual, reseeded, longer = (
        model.set_params(n_sweeps=n, random_state=seed).fit(X, y).summary()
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


if __name__ == "__main__":
    run(planted, null, sweeps)
