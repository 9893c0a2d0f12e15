"""One level of selection beside millipede: python benchmarks selection.

millipede's draws are weighted, so both samplers are judged by how far independent runs differ: a
quantity's effective sample size is its posterior variance over the variance of a run's estimate.
Both variances are summed over the parcels.
"""

import math
import warnings

import numpy as np
import pandas as pd
import torch
from measure import hcp_sex, run
from millipede import NormalLikelihoodVariableSelector
from threadpoolctl import threadpool_limits
from timing import cpu_seconds

import neuromultiscale as nms

RUNS, EXPECTED = 12, 5


def ours(X, y, seed):
    odds = (X.shape[1] - EXPECTED) / EXPECTED
    model = nms.MultiscaleRegressor(
        prior="g",
        g=len(X),
        kappa=math.log(odds),
        n_chains=1,
        n_draws=2000,
        random_state=seed,
        n_jobs=1,
    )
    seconds = cpu_seconds(lambda: model.fit(X, y).summary())
    return seconds, *model.summary()[["inclusion", "mean", "sd"]].to_numpy().T


def theirs(X, y, seed):
    peer = NormalLikelihoodVariableSelector(
        X.assign(y=y), "y", S=EXPECTED, prior="gprior", c=float(len(X)), precompute_XX=True
    )
    seconds = cpu_seconds(lambda: peer.run(T=2000, T_burnin=250, verbosity=None, seed=seed))
    return seconds, peer.pip, peer.beta[:-1], peer.beta_std[:-1]


def compare(X, y) -> pd.DataFrame:
    X, y = (X - X.mean()) / X.std(), (y - y.mean()) / y.std()
    ours(X, y, 0)
    runs = {
        name: [np.array(part) for part in zip(*(fit(X, y, s) for s in range(RUNS)), strict=True)]
        for name, fit in {"ours": ours, "millipede": theirs}.items()
    }
    both = [own[1].mean(axis=0) for own in runs.values()]
    print(f"The inclusion probabilities differ by at most {np.ptp(both, axis=0).max():.3f}.")
    chance, rows = np.mean(both, axis=0), {}
    variance = np.mean([own[3] ** 2 for own in runs.values()], axis=(0, 1))
    for name, (seconds, inclusion, mean, _) in runs.items():
        rows[name] = {
            "inclusion": chance
            @ (1 - chance)
            / inclusion.var(axis=0, ddof=1).sum()
            / seconds.mean(),
            "coefficients": variance.sum() / mean.var(axis=0, ddof=1).sum() / seconds.mean(),
        }
    return pd.DataFrame(rows).eval("ratio = ours / millipede")


def millipede() -> None:
    """effective samples a CPU second under one g-prior, on thickness in 400 parcels."""
    torch.set_num_threads(1)
    warnings.filterwarnings("ignore", "The given NumPy array is not writable")
    _, X, male = hcp_sex("thickness")
    rng = np.random.default_rng(0)
    effects = X.iloc[:, rng.choice(X.shape[1], 8, replace=False)]
    planted = (effects / effects.std()) @ rng.normal(0, 0.2, 8) + rng.standard_normal(len(X))
    with threadpool_limits(1):
        for name, y in {"sex as a number": male, "eight simulated effects": planted}.items():
            print(name, compare(X, y).round(1), sep="\n", flush=True)


if __name__ == "__main__":
    run(millipede)
