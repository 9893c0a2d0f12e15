"""MONOMER and free knots beside their peers: python benchmarks additive [PART].

The peers are in the `benchmarks` extra.
"""

import tracemalloc
import warnings

import numpy as np
import pandas as pd
from interpret.glassbox import ExplainableBoostingRegressor
from measure import data_folder, run
from stochtree import BARTModel
from threadpoolctl import threadpool_limits
from timing import cpu_seconds

import neuromultiscale as nms
from neuromultiscale.datasets import confounds, problems

BOSTON = ["LSTAT", "B", "CRIM", "INDUS", "NOX", "RM", "AGE", "DIS", "TAX", "PTRATIO"]


def boston(seed: int) -> problems.SimulatedSplit:
    table = pd.read_csv(data_folder() / "cohorts/boston.csv")
    table = table.iloc[np.random.default_rng(seed).permutation(len(table))]
    X, y = table[BOSTON].to_numpy(), table["MEDV"].to_numpy()
    return problems.SimulatedSplit(X[:200], y[:200], X[200:], y[200:], None)


def monomer(problem, seed):
    model = nms.MonomerRegressor(random_state=seed, n_jobs=1, progress=False)
    cpu = cpu_seconds(model.fit, problem.X, problem.y)
    lower, upper = model.predict_interval(problem.X_test)
    return model, cpu, (lower <= problem.y_test) & (problem.y_test <= upper)


def _scores(problem, seed) -> dict[str, float]:
    X, y, X_test, y_test, _ = problem
    ours, cpu, covered = monomer(problem, seed)
    ebm, bart = ExplainableBoostingRegressor(interactions=0, n_jobs=1), BARTModel()
    ebm_cpu = cpu_seconds(ebm.fit, X, y)
    settings = {"random_seed": seed, "num_threads": 1}
    bart_cpu = cpu_seconds(
        lambda: bart.sample(X, y, X_test=X_test, num_mcmc=1000, general_params=settings)
    )
    predicted = {
        "MONOMER": ours.predict(X_test),
        "EBM": ebm.predict(X_test),
        "BART": bart.y_hat_test.mean(axis=1),
    }
    return {
        **{f"{name} MSE": ((own - y_test) ** 2).mean() for name, own in predicted.items()},
        "MONOMER CPU": cpu,
        "EBM CPU": ebm_cpu,
        "BART CPU": bart_cpu,
        "coverage": covered.mean(),
        "converged": ours.converged_,
    }


def accuracy() -> None:
    """means over seeds 0 to 2, once compiled, beside EBM without interactions, and BART."""
    monomer(problems.additive(0), 0)
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        means = {
            problem.__name__: pd.DataFrame(
                [_scores(problem(seed), seed) for seed in range(3)]
            ).mean()
            for problem in (problems.additive, boston)
        }
    print(pd.DataFrame(means).round(3))


def noise() -> None:
    """coverage in each third of the heteroscedastic example: the mean and range over ten seeds."""
    rows = []
    for seed in range(10):
        problem = problems.heteroscedastic(seed)
        rows.append(
            pd.Series(monomer(problem, seed)[2]).groupby(problem.X_test[:, 0] * 3 // 1).mean()
        )
    print(pd.DataFrame(rows).agg(["mean", "min", "max"]).round(3))


def irrelevant() -> None:
    """`additive` with and without 20 covariates of pure noise, over ten seeds."""
    rows = []
    for seed in range(10):
        plain, extra = (
            problems.additive(seed),
            np.random.default_rng(1000 + seed).random((1200, 20)),
        )
        wide = plain._replace(
            X=np.c_[plain.X, extra[:200]], X_test=np.c_[plain.X_test, extra[200:]]
        )
        fits = [monomer(problem, seed)[0] for problem in (plain, wide)]
        errors = [
            ((f.predict(p.X_test) - p.y_test) ** 2).mean()
            for f, p in zip(fits, (plain, wide), strict=True)
        ]
        found = set(fits[1].summary().query("selected")["covariate"]) - set(
            fits[0].inclusion_.index
        )
        rows.append([*errors, len(found)])
    plain, wide, n_false = np.mean(rows, axis=0)
    print(f"MSE {plain:.3f} and {wide:.3f}: {wide / plain - 1:+.1%}. {10 * n_false:.0f} reported.")


def confound() -> None:
    """fits of 10 that select nothing, when outcome and maps follow a U in age and nothing else."""
    estimators = {
        "multiscale, a number": (nms.MultiscaleRegressor(confounds.LEVELS, inference="modular"), 1),
        "multiscale, two classes": (
            nms.MultiscaleClassifier(confounds.LEVELS, inference="modular"),
            2,
        ),
        "Voronoi, a number": (nms.VoronoiRegressor(), 1),
    }
    for name, (model, outcome) in estimators.items():
        counts = dict.fromkeys(("monomer", "linear"), 0)
        for how in counts:
            for seed in range(10):
                data = confounds.u_shaped(seed)
                model.set_params(covariates=["age"], covariate_model=how, random_state=seed)
                counts[how] += not model.fit(data[0], data[outcome]).summary()["selected"].any()
        print(name, counts, flush=True)


def knots() -> None:
    """MSE of the curve: 512 points, a signal of SD 7 and unit noise, five seeds."""
    x, rows = np.arange(512)[:, None] / 512, []
    versions = {
        "free": {},
        "linear": {"orders": [1], "sides": "right"},
        "quadratic": {"orders": [2], "sides": "right"},
    }
    for shape in (problems.blocks, problems.heavisine):
        truth = 7 * shape(x[:, 0] + 1e-6) / shape(x[:, 0]).std()
        for seed in range(5):
            y = truth + np.random.default_rng(seed).standard_normal(len(x))
            for name, settings in versions.items():
                model = nms.FreeKnotRegressor(random_state=seed, **settings).fit(x, y)
                lower, upper = model.curve_interval(x)
                error, covered = (model.predict(x) - truth) ** 2, (lower < truth) & (truth < upper)
                rows.append((shape.__name__, name, error.mean(), covered.mean()))
    table = pd.DataFrame(rows, columns=["curve", "version", "mse", "coverage"])
    print(table.groupby(["curve", "version"], sort=False).mean().round(3))


def rows() -> None:
    """ten covariates, six of them noise: CPU seconds, and allocated MB."""
    monomer(problems.additive(0), 0)
    for n in (10_000, 100_000):
        rng = np.random.default_rng(0)
        X = rng.random((n, 10))
        y = 4 * X[:, 0] ** 2 + problems.blocks(X[:, 1]) + problems.doppler(X[:, 2]) * 3
        y += problems.heavisine(X[:, 3]) / 3 + rng.standard_normal(n)
        tracemalloc.start()
        cpu = cpu_seconds((model := nms.MonomerRegressor(random_state=0)).fit, X, y)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        print(f"{n:,} rows: {cpu:.1f} s, {peak / 1e6:.0f} MB,", model.diagnostics_)


if __name__ == "__main__":
    run(accuracy, noise, irrelevant, confound, knots, rows)
