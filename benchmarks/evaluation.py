"""Whether scores and tests can be trusted: python benchmarks evaluation [PART]."""

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from measure import run
from scipy import stats

import neuromultiscale as nms
from neuromultiscale.datasets.confounds import LEVELS, confounded, twins
from neuromultiscale.evaluation.intervals import estimate, replicates
from neuromultiscale.evaluation.metrics import HeldOut, score
from neuromultiscale.evaluation.plan import plan_evaluation

MODULAR = {"inference": "modular"}
# Subjects, signal SD, whether the outcome is binary, group size, and training size.
SCENARIOS = {
    "classes, no signal": (100, 0.0, True, 1, None),
    "classes": (200, 1.5, True, 1, None),
    "classes, twins": (200, 1.5, True, 2, None),
    "classes, train on 100": (300, 1.5, True, 1, 100),
    "number, no signal": (100, 0.0, False, 1, None),
    "number": (200, 1.0, False, 1, None),
    "number, 10 sites": (200, 1.0, False, 20, None),
}


def repeated(work, count: int, *arguments) -> list:
    return Parallel(-1)(delayed(work)(seed, *arguments) for seed in range(count))


def _cohort(rng, n, signal, is_binary, size):
    """30 parcels. Members of a group share a third of their maps' variance, and of their noise."""
    groups = np.arange(n) // size
    values = np.sqrt(2 / 3) * rng.standard_normal((n, 31))
    values += np.sqrt(1 / 3) * rng.standard_normal((n // size, 31))[groups]
    y = signal * values[:, :6].sum(axis=1) / np.sqrt(6) + values[:, 30] * (1.7 if is_binary else 1)
    return values[:, :30], (y > 0) * 1.0 if is_binary else y, groups


def _covered(seed, n, signal, is_binary, size, train_size) -> dict[str, bool]:
    rng = np.random.default_rng(seed)
    X, y, groups = _cohort(rng, n, signal, is_binary, size)
    X_new, y_new, _ = _cohort(rng, 10_000, signal, is_binary, 1)
    kind = nms.MultiscaleClassifier if is_binary else nms.MultiscaleRegressor
    model = kind({"lobe": np.arange(30) // 5, "parcel": np.arange(30)}, **MODULAR)
    plan = plan_evaluation(model, X, y, groups, 5, train_size and 10, train_size, seed)
    held_out, truths = [], []
    for place, (_, train, test) in enumerate(plan.splits):
        fitted = plan.seeded(plan.model.brief(), place).fit(X[train], y[train])
        own, new = (
            fitted.predict_proba(Z)[:, 1] if is_binary else fitted.predict(Z)
            for Z in (X[test], X_new)
        )
        held_out.append(own)
        truth = HeldOut(y_new, new, y[train].mean(), np.ones((1, len(new))))
        truths.append(score([truth], plan.outcome.kind))
    covered = {}
    sample = plan.sample()
    for metric, values in replicates(sample, held_out).items():
        _, lower, upper = estimate(metric, values, sample)
        covered[metric] = lower <= np.mean([truth[metric] for truth in truths]) <= upper
    return covered


def coverage() -> None:
    """share of 50 simulated cohorts whose 95% interval holds the folds' score on new subjects."""
    for name, scenario in SCENARIOS.items():
        print(
            name,
            pd.DataFrame(repeated(_covered, 50, *scenario)).mean().round(3).to_dict(),
            flush=True,
        )


def _twin_aucs(seed) -> list[float]:
    X, y, family = twins(seed)
    model = nms.MultiscaleClassifier(LEVELS, n_draws=100, **MODULAR)
    return [
        nms.evaluate(model, X, y, groups=g, n_jobs=1).scores["mean"].iloc[0] for g in (family, None)
    ]


def _selects(seed) -> list[bool]:
    X, number, label = confounded(seed)
    fits = [
        kind(LEVELS, covariates=covariates, random_state=seed, n_jobs=1, **MODULAR).fit(Z, y)
        for covariates, Z in [("confound", X), (None, X[LEVELS.index])]
        for kind, y in [(nms.MultiscaleClassifier, label), (nms.MultiscaleRegressor, number)]
    ]
    return [fit.summary()["selected"].any() for fit in fits]


def leaks() -> None:
    """simulated twins and confounds, where the brain predicts nothing."""
    aucs = pd.DataFrame(repeated(_twin_aucs, 20), columns=["grouped", "ungrouped"])
    print("AUC in 20 cohorts of twins", aucs.agg(["mean", "sem"]).round(3), sep="\n")
    counts = np.sum(repeated(_selects, 20), axis=0)
    print(
        f"of 20 fits (classes, number), selecting anything: adjusted {counts[:2]}, not {counts[2:]}"
    )


def _p_value(seed, families: bool, confound: bool) -> float:
    X, y, groups = twins(seed, 40) if families else (*confounded(seed, 80)[::2], None)
    if families and confound:
        shared = y + np.random.default_rng(seed).standard_normal(40)[groups]
        X = X.add(shared, axis=0).assign(confound=shared)
    model = nms.MultiscaleClassifier(
        LEVELS, covariates="confound" if confound else None, covariate_model="linear", **MODULAR
    )
    settings = {"n_permutations": 19, "cv": 2, "random_state": seed, "n_jobs": 1}
    return nms.permutation_test(model, X, y, groups=groups, refit=True, **settings).p_value


def uniformity() -> None:
    """refitted p values of 40 simulated null cohorts, with 19 permutations each."""
    cases = {"families": (True, False), "confound": (False, True), "both": (True, True)}
    for name, case in cases.items():
        p = np.array(repeated(_p_value, 40, *case))
        fifths = np.bincount(np.ceil(p * 5 - 1e-9).astype(int) - 1, minlength=5)
        print(
            f"{name}: p <= 0.05 in {(p <= 0.05).mean():.3f}; fifths {fifths}; "
            f"chi-squared p {stats.chisquare(fifths).pvalue:.2f}",
            flush=True,
        )


if __name__ == "__main__":
    run(coverage, leaks, uniformity)
