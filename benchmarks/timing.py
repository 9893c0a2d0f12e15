"""CPU time of fits and commands, in this checkout and in an earlier one.

Set NEUROMULTISCALE_BASELINE to the folder of an earlier checkout to time it in the same run. This
file imports the package only inside its functions, so that a worker can import either version.
"""

import os
import subprocess
import sys
import time
import warnings
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from joblib.externals.loky import ProcessPoolExecutor
from threadpoolctl import threadpool_limits

BASELINE = os.environ.get("NEUROMULTISCALE_BASELINE")
_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


def cpu_seconds(work: Callable[..., object], *arguments: object, **keywords: object) -> float:
    start = time.process_time()
    work(*arguments, **keywords)
    return time.process_time() - start


def median_seconds(work: Callable[[int], object], turns: int = 3) -> float:
    """Time `work(0)`, `work(1)` and so on, with one thread. A slow job gets fewer turns."""
    seconds = []
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        while len(seconds) < turns and sum(seconds) < 10:
            seconds.append(cpu_seconds(work, len(seconds)))
    return float(np.median(seconds))


class Fit(NamedTuple):
    """An estimator's name and settings, with its data."""

    estimator: str
    settings: dict[str, Any]
    X: Any
    y: Any
    groups: Any = None


def time_fit(fit: Fit) -> tuple[float, bool]:
    """Return the median CPU seconds once compiled, and whether every seed converged."""
    import neuromultiscale as nms

    grouping = {} if fit.groups is None else {"groups": fit.groups}
    converged = []

    def work(seed: int, **settings: Any) -> None:
        model = getattr(nms, fit.estimator)(**fit.settings | settings, random_state=seed, n_jobs=1)
        converged.append(model.fit(fit.X, fit.y, **grouping).converged_)

    with warnings.catch_warnings(action="ignore"):
        work(0, n_chains=1, n_draws=8)
    return median_seconds(work), all(converged[1:])


def time_predictions(fit: Fit, new: Any) -> dict[str, float]:
    """Return the CPU seconds of one fit once compiled, and of its first predictions."""
    import neuromultiscale as nms

    estimator = partial(getattr(nms, fit.estimator), **fit.settings, random_state=0, n_jobs=1)
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        estimator(n_chains=1, n_draws=8).fit(fit.X[:100], fit.y[:100]).predict_interval(new[:2])
        model = estimator()
        return {
            "fit": cpu_seconds(model.fit, fit.X, fit.y),
            "predict": cpu_seconds(model.predict, new),
            "intervals": cpu_seconds(model.predict_interval, new),
            "converged": model.converged_,
        }


def time_permutations(
    hierarchy: Any, X: Any, y: Any, covariates: list[str], count: int, **settings: Any
) -> float:
    """Return the CPU seconds of a classifier's permutation test, once compiled."""
    import neuromultiscale as nms

    model = nms.MultiscaleClassifier(hierarchy, covariates=covariates)
    test = partial(nms.permutation_test, model, X, y, n_jobs=1, **settings)
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        test(n_permutations=1)
        return cpu_seconds(test, n_permutations=count)


@cache
def baseline_worker() -> ProcessPoolExecutor:
    """Start the process that imports the earlier checkout."""
    return ProcessPoolExecutor(1, initializer=_import_from, initargs=(BASELINE,))


def _import_from(folder: str) -> None:
    sys.path.insert(0, folder)
    import neuromultiscale

    assert Path(neuromultiscale.__file__).is_relative_to(Path(folder).resolve())


class Process(NamedTuple):
    """The cost of a process, with the workers that it waited for, and what it printed."""

    seconds: float
    cpu_seconds: float
    peak_gb: float
    output: str

    def __str__(self) -> str:
        return (
            f"{self.seconds:.1f} s, {self.cpu_seconds:.1f} CPU s, {self.peak_gb:.2f} GB at the peak"
        )


# A process inherits its parent's peak memory, so this small one comes between.
_LAUNCHER = """
import resource, subprocess, sys
subprocess.run([sys.executable, *sys.argv[1:]], check=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1e6)
"""


def time_process(arguments: list[str], folder: Path, **environment: str) -> Process:
    """Run Python afresh in a folder."""
    start = time.perf_counter()
    command = [sys.executable, "-c", _LAUNCHER, *arguments]
    variables = os.environ | _ONE_THREAD | environment
    printed = subprocess.check_output(command, cwd=folder, env=variables, text=True)
    *lines, usage = printed.splitlines()
    return Process(time.perf_counter() - start, *map(float, usage.split()), "\n".join(lines))


def own_peak_gb() -> float:
    """Return this process's peak memory, without its parent's. It needs Linux."""
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1e6
