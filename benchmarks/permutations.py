"""The permutation test's level, power and cost: python benchmarks permutations [PART]."""

import warnings

import numpy as np
import pandas as pd
import tables
from measure import run
from sklearn.preprocessing import scale
from timing import BASELINE, baseline_worker, time_permutations

import neuromultiscale as nms
from neuromultiscale.evaluation.permutations import refitted_statistic
from neuromultiscale.evaluation.plan import plan_evaluation

N_SUBJECTS = 300
N_OUTCOMES = 20
FEW_NOISY = "ten are patients, with four times the variance"


def _effect(kind: str, table: tables.Table, rng: np.random.Generator) -> np.ndarray:
    """Return each subject's log odds. The sizes give the refitted test moderate power."""
    X = scale(table.X)
    parcel = rng.choice(X.shape[1])
    if kind == "one parcel":
        return 0.55 * X[:, parcel]
    if kind == "one parcel, less the global mean":
        return 0.55 * scale(X[:, parcel] - X.mean(axis=1))
    if kind == "one sublobe":
        regions = table.hierarchy.iloc[:, -2].to_numpy()
        return 0.45 * scale(X[:, regions == regions[parcel]].mean(axis=1))
    if kind == "five parcels":
        return 0.7 * scale(X[:, rng.choice(X.shape[1], 5, replace=False)] @ rng.choice([-1, 1], 5))
    return 0.7 * scale(X @ rng.standard_normal(X.shape[1]))


def power() -> None:
    """share of simulated classes with p <= 0.05, on real maps of 300 subjects."""
    for measure in ("thickness", "myelin"):
        table = tables.hcp(measure).rows(slice(N_SUBJECTS))
        model = nms.MultiscaleClassifier(table.hierarchy)
        rng = np.random.default_rng(0)
        # The maps stay the same, so one null distribution of the refitted AUC serves all outcomes.
        y = rng.random(N_SUBJECTS) < 0.5
        null = nms.permutation_test(model, table.X, y, n_permutations=59, refit=True, n_jobs=1).null
        focal = "one parcel", "one parcel, less the global mean", "one sublobe", "five parcels"
        for kind in (*focal, "diffuse"):
            p = []
            for seed in range(N_OUTCOMES):
                y = _effect(kind, table, rng) + rng.logistic(size=N_SUBJECTS) > 0
                test = nms.permutation_test(model, table.X, y, n_permutations=99, random_state=seed)
                plan = plan_evaluation(model, table.X, y, None, 5, None, None, seed)
                auc = refitted_statistic(plan, 0)["score"]
                p.append({"closed form": test.p_value, "refitted": (1 + sum(null >= auc)) / 60})
            print(measure, kind, (pd.DataFrame(p) <= 0.05).mean().round(2).to_dict(), flush=True)


def _null_cohort(kind: str, table: tables.Table, rng: np.random.Generator) -> tuple:
    """Return X, y, the covariates and the groups. The maps' means say nothing more of y."""
    X = table.X
    n = len(X)
    if kind == "no covariates":
        return X, rng.random(n) < 0.5, None, None
    if kind == "a fifth are patients, with twice the variance":
        y = rng.random(n) < 0.2
        return X.mean() + (X - X.mean()).mul(np.where(y, np.sqrt(2), 1), axis=0), y, None, None
    if kind == FEW_NOISY:
        y = rng.permutation(n) < 10
        return X.mean() + (X - X.mean()).mul(1 + y, axis=0), y, None, None
    if kind == "classes follow a strong confound":
        confound = rng.standard_normal(n)
        X = X + np.outer(confound, X.std() * rng.normal(0.5, 0.3, X.shape[1]))
        return X.assign(age=confound), 2 * confound + rng.logistic(size=n) > 0, "age", None
    family = np.arange(n) // 2
    return X + X.to_numpy()[2 * family], (rng.random(n) < 0.5)[family], None, family


def level() -> None:
    """share of 200 simulated null outcomes with p <= 0.05, on real thickness of 300 subjects."""
    table = tables.hcp("thickness").rows(slice(N_SUBJECTS))
    kinds = "a fifth are patients, with twice the variance", "classes follow a strong confound"
    for kind in ("no covariates", *kinds, "twins of one class", FEW_NOISY):
        p = []
        for seed in range(200):
            X, y, covariates, groups = _null_cohort(kind, table, np.random.default_rng(seed))
            model = nms.MultiscaleClassifier(table.hierarchy, covariates=covariates)
            settings = {"groups": groups, "n_permutations": 99, "random_state": seed}
            p.append(nms.permutation_test(model, X, y, **settings).p_value)
        print(f"{kind}: {np.mean(np.array(p) <= 0.05):.3f}", flush=True)


def cost() -> None:
    """CPU seconds for sex from HCP thickness, given head size and age. Refits scale from 9."""
    table = tables.hcp_adjusted()
    problem = table.hierarchy, table.X, table.classes, list(table.covariates)
    print(f"999 in closed form: {time_permutations(*problem, 999):.2f}")
    print(f"999 refitted: {100 * time_permutations(*problem, 9, refit=True):.0f}")
    if BASELINE:
        earlier = baseline_worker().submit(time_permutations, *problem, 19).result()
        print(f"999 in the earlier checkout: {50 * earlier:.0f}")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    run(cost, level, power)
