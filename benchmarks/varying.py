"""Varying coefficients on simulated rows: python benchmarks varying [PART]."""

import os
import resource
import signal
import threading
import time

import numpy as np
import pandas as pd
from distributed import Client, LocalCluster
from measure import cpu_seconds, run

import neuromultiscale as nms
from neuromultiscale.datasets.surfaces import FIXED_EFFECTS, varying_surfaces

COMBINERS, HELD_OUT = ("amc", "pie", "wasp", "consensus"), 600


def regressor(n_subsets, **settings):
    columns = {"space": ["east", "north"], "time": "time", "varying": ["z"]}
    return nms.VaryingCoefficientRegressor(
        **columns, n_subsets=n_subsets, random_state=0, **settings
    )


def simulate(seed, n_rows):
    """The training rows and outcomes, and all that is known of those held out."""
    X, y, surfaces = varying_surfaces(seed, n_rows + HELD_OUT)
    return (X[:n_rows], y[:n_rows]), (X[n_rows:], y[n_rows:], surfaces[n_rows:])


def scores(model, X, y, surfaces):
    lower, upper = model.predict_interval(X)
    found = {
        "MSE": ((model.predict(X) - y) ** 2).mean(),
        "covered": ((lower < y) & (y < upper)).mean(),
    }
    for term, truth in surfaces.items():
        own = model.predict_coef(X, term)
        found[f"{term} MSE"] = ((own["mean"] - truth) ** 2).mean()
        found[f"{term} covered"] = truth.between(own["lower"], own["upper"]).mean()
    fixed = model.summary().set_index("term")
    for term, truth in FIXED_EFFECTS.items():
        found[f"fixed {term} covered"] = float(fixed["lower"][term] < truth < fixed["upper"][term])
    return found | {"fixed x SD": fixed["sd"]["x"], "converged": float(model.converged_)}


def show(rows):
    print(pd.DataFrame(rows).T.round(3).to_string(), flush=True)


def against_full():
    """3,000 rows in 6 subsets, beside the full model."""
    training, held_out = simulate(11, 3000)
    divided, whole = regressor(6).fit(*training), regressor(1).fit(*training)
    models = {name: divided.recombined(name) for name in COMBINERS} | {"full": whole}
    show({name: scores(model, *held_out) for name, model in models.items()})


def _cluster():
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    return LocalCluster(n_workers=2, threads_per_worker=1, memory_limit=2e9, **local)


def _peak_memory():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def scale():
    """110,000 rows in 400 subsets on a local Dask cluster, with a worker killed after a minute."""
    training, (X, y, _) = simulate(11, 110_000)
    with _cluster() as cluster, Client(cluster, set_as_default=False) as client:
        threading.Timer(60, os.kill, (min(client.run(os.getpid).values()), signal.SIGKILL)).start()
        with nms.cluster(cluster.scheduler_address):
            start, model = time.perf_counter(), regressor(400).fit(*training)
            fitted, (lower, upper) = time.perf_counter(), model.predict_interval(X)
            print(f"Fit: {fitted - start:.0f} s. Intervals: {time.perf_counter() - fitted:.0f} s.")
            error, covered = (
                ((model.predict(X) - y) ** 2).mean(),
                ((lower < y) & (y < upper)).mean(),
            )
        peaks = np.round([*client.run(_peak_memory).values()], 2)
    print(f"MSE {error:.3f}, covered {covered:.3f}. Peak GB: {peaks}, client {_peak_memory():.2f}.")


def growth():
    """CPU time in one process at 275 rows a subset; and the largest again, on a cluster."""
    for n_subsets in (4, 8, 16):
        (training, _), model = simulate(11, 275 * n_subsets), regressor(n_subsets, n_jobs=1)
        seconds = cpu_seconds(model.fit, *training)
        print(f"{275 * n_subsets:,} rows: {seconds:.0f} s, {seconds / n_subsets:.2f} s a subset")
    with _cluster() as cluster, nms.cluster(cluster.scheduler_address):
        with Client(cluster, set_as_default=False) as client:
            threading.Timer(
                15, os.kill, (min(client.run(os.getpid).values()), signal.SIGKILL)
            ).start()
        same = regressor(n_subsets).fit(*training).posterior_.equals(model.posterior_)
    print("Same draws on a cluster that lost a worker:", same)


if __name__ == "__main__":
    run(against_full, scale, growth)
