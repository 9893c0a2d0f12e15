"""Work on two cores, and on a local Dask cluster: python benchmarks workers [PART]."""

import os
import signal
import threading
import time

import numpy as np
from distributed import Client, LocalCluster
from measure import hcp_sex, run
from timing import own_peak_gb
from varying import regressor, simulate

import neuromultiscale as nms
from neuromultiscale.datasets.surfaces import FIXED_EFFECTS


def refits() -> None:
    """wall seconds of 59 refitted permutations on thickness, by n_jobs, from a cold start."""
    hierarchy, X, y = hcp_sex("thickness")
    model, seconds = nms.MultiscaleClassifier(hierarchy, inference="modular").fit(X, y), {}
    for jobs in (1, 2):
        start = time.perf_counter()
        nms.permutation_test(model, X, y, n_permutations=59, refit=True, n_jobs=jobs)
        seconds[jobs] = round(time.perf_counter() - start, 1)
    print(seconds, f"ratio {seconds[1] / seconds[2]:.2f}")


def _cluster():
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    return LocalCluster(n_workers=2, threads_per_worker=1, memory_limit=2e9, **local)


def cluster_fit():
    """27,500 rows in 100 subsets on a local Dask cluster, with a worker killed after 30 s."""
    training, (X, y, surfaces) = simulate(11, 27_500)
    with _cluster() as cluster, Client(cluster, set_as_default=False) as client:
        threading.Timer(30, os.kill, (min(client.run(os.getpid).values()), signal.SIGKILL)).start()
        with nms.cluster(cluster.scheduler_address):
            start, model = time.perf_counter(), regressor(100).fit(*training)
            fitted, (lower, upper) = time.perf_counter(), model.predict_interval(X)
            print(f"Fit: {fitted - start:.0f} s. Intervals: {time.perf_counter() - fitted:.0f} s.")
            error, covered = (
                ((model.predict(X) - y) ** 2).mean(),
                ((lower < y) & (y < upper)).mean(),
            )
        peaks = np.round([*client.run(own_peak_gb).values()], 2)
    print(f"MSE {error:.3f}, covered {covered:.3f}. Peak GB: {peaks}, client {own_peak_gb():.2f}.")
    truth = surfaces["intercept"] + surfaces["z"] * X["z"] + FIXED_EFFECTS["x"] * X["x"]
    print(f"The true surfaces have an MSE of {((truth - y) ** 2).mean():.3f}.")


if __name__ == "__main__":
    run(refits, cluster_fit)
