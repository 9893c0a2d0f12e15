"""Runs a trial's folds or permutations through joblib, and keeps each one that finishes."""

import warnings
import zipfile
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

import joblib
import numpy as np

from neuromultiscale.evaluation.plan import EvaluationPlan
from neuromultiscale.files import PathLike, staged
from neuromultiscale.parallel import on_one_core, share
from neuromultiscale.progress import progress_bar

Result = dict[str, np.ndarray]
Task = Callable[[EvaluationPlan, int], Result]


def _fingerprint(trial: EvaluationPlan) -> str:
    """Changes with the data, the model's settings, the splits, the seed and the code."""
    sources = [path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py"))]
    libraries = [version(name) for name in ("numpy", "scipy", "numba", "scikit-learn")]
    return str(joblib.hash((trial, sources, libraries)))


def _restore(path: Path) -> Result | None:
    try:
        with path.open("rb") as file, np.load(file) as arrays:
            return dict(arrays)
    except (OSError, ValueError, EOFError, zipfile.BadZipFile):
        return None


def _run(task: Task, trial: EvaluationPlan, number: int) -> tuple[int, Result]:
    """The main fit has reported on the data."""
    with on_one_core(), warnings.catch_warnings(action="ignore"):
        return number, task(trial, number)


def run_tasks(
    task: Task,
    trial: EvaluationPlan,
    count: int,
    label: str,
    n_jobs: int | None,
    checkpoints: PathLike | None,
    progress: bool,
) -> tuple[list[Result], int]:
    """The results of `task(trial, 0)` and so on, and how many of them came from `checkpoints`."""
    paths, results = [], {}
    if checkpoints is not None:
        stem = f"{label.lower()}-{_fingerprint(trial)}"
        paths = [Path(checkpoints, f"{stem}-{number}.npz") for number in range(count)]
        results = {number: kept for number, kept in enumerate(map(_restore, paths)) if kept}
    n_resumed, pending = len(results), [number for number in range(count) if number not in results]
    if pending:
        shared = share(trial)
        workers = joblib.Parallel(
            n_jobs, return_as="generator_unordered", batch_size=1, max_nbytes=None
        )
        with progress_bar(label, len(pending), progress) as advance:
            for number, result in workers(joblib.delayed(_run)(task, shared, n) for n in pending):
                results[number] = result
                if paths:
                    with staged(paths[number]) as draft:
                        np.savez(draft, **result)
                advance(1)
    return [results[number] for number in range(count)], n_resumed
