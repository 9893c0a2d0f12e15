"""Deals the rows out to subsets, and refuses subsets that could not be fitted."""

import math

import joblib
import numpy as np
import pandas as pd
from numpy.random import Generator

from neuromultiscale.errors import InputError, counted, listing
from neuromultiscale.memory import require_memory
from neuromultiscale.models.validation import check_count
from neuromultiscale.parallel import memory_of_a_task
from neuromultiscale.samplers.varying.covariance import Rows, Structure

MOST_ROWS, LEAST_GROUPS = 10_000, 4
_WHOLE, _USUAL_ROWS, _ROWS_A_PARAMETER = 1000, 600, 5


def _check_memory(size: int, count: int, structure: Structure, n_jobs: int | None) -> None:
    needed, job = 8.0 * (3 + structure.n_domains) * size**2, f"A subset of {counted(size, 'row')}"
    remedy = "Raise n_subsets" + ", or use fewer rows of each group" * structure.has_groups + "."
    if size > MOST_ROWS:
        raise InputError(
            f"{job} needs {needed / 1e9:,.1f} GB of memory, and hours. At most {MOST_ROWS:,} are "
            f"allowed. {remedy}"
        )
    if count == 1 or (limit := memory_of_a_task()) is None:
        at_once = min(joblib.effective_n_jobs(n_jobs), count if count > 1 else 2)
        require_memory(at_once * needed, job + f", {at_once} at a time," * (at_once > 1), remedy)
    elif needed > limit:
        raise InputError(
            f"{job} needs about {needed / 1e9:,.1f} GB of memory, and a worker of the cluster has "
            f"{limit / 1e9:,.1f} GB for each thread. {remedy}"
        )


def _check_size(subsets: list[Rows], structure: Structure, terms: list[str]) -> None:
    least = _ROWS_A_PARAMETER * (len(terms) + structure.prior()[0].size)
    remedy = "Lower n_subsets, or use fewer terms." if len(subsets) > 1 else "Use more data."
    for rows in subsets:
        size, n_groups = len(rows.values), np.unique(rows.groups).size
        if size < least:
            raise InputError(
                f"A subset has {counted(size, 'row')}, and this model needs {least}. {remedy}"
            )
        if structure.has_groups and not LEAST_GROUPS <= n_groups <= 0.9 * size:
            raise InputError(
                f"A subset has {counted(n_groups, 'group')} in {counted(size, 'row')}. It needs "
                f"{LEAST_GROUPS} or more, and some must have several rows. "
                f"{remedy if n_groups < LEAST_GROUPS else 'Leave out groups=.'}"
            )
        sizes = abs(np.linalg.qr(np.roll(rows.fixed, 1, axis=1)).R.diagonal())[1:]
        if (lost := sizes < 1e-6 * math.sqrt(size)).any():
            raise InputError(
                f"Some subsets have too few rows to estimate "
                f"{listing(np.array(terms[:-1])[lost])}. Lower n_subsets, or merge rare labels."
            )


def _deal(rows: Rows, count: int, rng: Generator) -> np.ndarray:
    """At random, but with each group whole, and each label spread evenly."""
    is_label = [np.unique(column).size == 2 for column in rows.fixed.T]
    labels = pd.DataFrame(rows.fixed[:, is_label], rows.groups).groupby(level=0).mean().round(6)
    order = np.lexsort([rng.random(len(labels)), *labels.to_numpy().T])
    return (np.argsort(order) % count)[rows.groups]


def split(rows: Rows, subset_of: np.ndarray) -> list[Rows]:
    order = np.argsort(subset_of, kind="stable")
    return [rows.take(own) for own in np.split(order, np.bincount(subset_of).cumsum()[:-1])]


def divide(
    rows: Rows,
    structure: Structure,
    terms: list[str],
    n_subsets: int | None,
    n_jobs: int | None,
    rng: Generator,
) -> np.ndarray:
    """Each row's subset."""
    n_rows, n_groups = len(rows.values), int(rows.groups.max()) + 1
    if n_subsets is None:
        usual = max(_USUAL_ROWS, 2 * _ROWS_A_PARAMETER * (len(terms) + structure.prior()[0].size))
        n_subsets = (
            1 if n_rows <= _WHOLE else min(math.ceil(n_rows / usual), n_groups // LEAST_GROUPS)
        )
        n_subsets = max(n_subsets, 1)
    check_count("n_subsets", n_subsets, 1, n_groups)
    subset_of = _deal(rows, n_subsets, rng)
    _check_memory(int(np.bincount(subset_of).max()), n_subsets, structure, n_jobs)
    _check_size(split(rows, subset_of), structure, terms)
    return subset_of
