"""Runs a plan's folds or permutations through joblib, and keeps each one that finishes."""

import warnings
import zipfile
from collections.abc import Callable
from contextlib import closing
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import joblib
import numpy as np

from neuromultiscale.evaluation.plan import EvaluationPlan
from neuromultiscale.files import PathLike, staged
from neuromultiscale.parallel import run_in_workers, share

# A new process spends seconds on imports, which so few tasks would not repay.
_MOST_IN_THREADS = 10

Result = dict[str, np.ndarray]
Task = Callable[[EvaluationPlan, int], Result]


class Execution(NamedTuple):
    """How tasks run, which has no bearing on their results."""

    n_jobs: int | None
    checkpoints: PathLike | None
    progress: bool = True


def _fingerprint(plan: EvaluationPlan) -> str:
    """It changes with the data, the model's settings, the splits, the seed and the code."""
    sources = [path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py"))]
    libraries = [version(name) for name in ("numpy", "scipy", "numba", "scikit-learn")]
    return str(joblib.hash((plan, sources, libraries)))


def _restore(path: Path) -> Result | None:
    try:
        with path.open("rb") as file, np.load(file) as arrays:
            return dict(arrays)
    except (OSError, ValueError, EOFError, zipfile.BadZipFile):
        return None


def _quietly(task: Task, plan: EvaluationPlan, number: int) -> Result:
    """The main fit has reported on the data."""
    with warnings.catch_warnings(action="ignore"):
        return task(plan, number)


def run_tasks(
    task: Task, plan: EvaluationPlan, count: int, label: str, execution: Execution
) -> tuple[list[Result], int]:
    """Return the results of `task(plan, 0)` and so on, and how many came from `checkpoints`."""
    n_jobs, checkpoints, progress = execution
    paths = []
    results = {}
    if checkpoints is not None:
        stem = f"{label.lower()}-{_fingerprint(plan)}"
        paths = [Path(checkpoints, f"{stem}-{number}.npz") for number in range(count)]
        results = {number: kept for number, kept in enumerate(map(_restore, paths)) if kept}
    pending = [number for number in range(count) if number not in results]
    if pending:
        shared = share(plan)
        calls = [(task, shared, number) for number in pending]
        are_few = len(calls) <= _MOST_IN_THREADS
        finished = run_in_workers(_quietly, calls, label, n_jobs, progress, are_few)
        # Threads share the filters of warnings, which scikit-learn empties now and then. So what
        # gets through is recorded and dropped, until the last thread has stopped.
        with warnings.catch_warnings(record=True, action="ignore"), closing(finished):
            for index, result in finished:
                results[pending[index]] = result
                if paths:
                    with staged(paths[pending[index]]) as draft:
                        np.savez(draft, **result)
    return [results[number] for number in range(count)], count - len(pending)
