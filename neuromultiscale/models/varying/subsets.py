"""Divides the rows into subsets, and refuses subsets that could not be fitted."""

import math

import joblib
import numpy as np
import pandas as pd
from numpy.random import Generator

from neuromultiscale.errors import InputError, counted, listing
from neuromultiscale.memory import require_memory
from neuromultiscale.models.core.validation import check_count
from neuromultiscale.parallel import memory_of_a_task
from neuromultiscale.samplers.varying.covariance import Rows, Structure

MOST_ROWS = 10_000  # In one subset.
_LEAST_GROUPS = 6
_GROUPS_PER_TERM = 3
_MOST_UNEVEN = 1.5  # Combiners weigh all subsets alike.
_MOST_UNDIVIDED = 1000
_USUAL_ROWS = 600
_ROWS_PER_PARAMETER = 5


def check_memory(sizes: np.ndarray, structure: Structure, n_jobs: int | None) -> None:
    """Refuse subsets of these sizes if the largest would not fit where it runs."""
    size = int(sizes.max())
    needed = 8.0 * (3 + structure.n_domains) * size**2
    job = f"A subset of {counted(size, 'row')}"
    remedy = "Raise n_subsets. If groups or rare labels forbid that, use fewer rows of each group, "
    remedy += "or merge the labels."
    if size > MOST_ROWS:
        problem = f"{job} needs {needed / 1e9:,.1f} GB of memory, and hours."
        raise InputError(f"{problem} At most {MOST_ROWS:,} are allowed. {remedy}")
    limit = memory_of_a_task() if len(sizes) > 1 else None
    if limit is None:
        at_once = min(joblib.effective_n_jobs(n_jobs), max(len(sizes), 2))
        job += f", {at_once} at a time," if at_once > 1 else ""
        require_memory(at_once * needed, job, remedy)
    elif needed > limit:
        raise InputError(
            f"{job} needs about {needed / 1e9:,.1f} GB of memory, and a worker of the cluster has "
            f"{limit / 1e9:,.1f} GB for each thread. {remedy}"
        )


def _least_rows(structure: Structure, terms: list[str]) -> int:
    return _ROWS_PER_PARAMETER * (len(terms) + structure.prior()[0].size)


def _least_groups(structure: Structure, terms: list[str]) -> int:
    """Terms that no group changes in are told from the groups' own noise only by more groups."""
    between = len(terms) - sum(map(len, structure.group_terms[1:]))
    return max(_LEAST_GROUPS, _GROUPS_PER_TERM * between) if structure.has_groups else 1


def _fault(subsets: list[Rows], structure: Structure, terms: list[str]) -> str | None:
    """Say why these subsets cannot be fitted and combined."""
    sizes = [len(rows.values) for rows in subsets]
    least = _least_rows(structure, terms)
    if min(sizes) < least:
        return f"A subset has {counted(min(sizes), 'row')}, and this model needs {least}."
    if max(sizes) > _MOST_UNEVEN * min(sizes):
        return f"The groups are so unequal that subsets have {min(sizes):,} to {max(sizes):,} rows."
    n_groups = min(np.unique(rows.groups).size for rows in subsets)
    least = _least_groups(structure, terms)
    if n_groups < least:
        return f"A subset has {counted(n_groups, 'group')}, and this model needs {least}."
    for rows in subsets:
        lengths = abs(np.linalg.qr(np.roll(rows.fixed, 1, axis=1)).R.diagonal())[1:]
        lost = np.array(terms[:-1])[lengths < 1e-6 * math.sqrt(len(rows.values))]
        if lost.size:
            return f"Some subsets have too few rows to estimate {listing(lost)}."
    return None


def _assign(rows: Rows, count: int, rng: Generator) -> np.ndarray:
    """Pick subsets at random, with each group whole, and with labels and sizes spread evenly."""
    is_label = [np.unique(column).size == 2 for column in rows.fixed.T]
    labels = pd.DataFrame(rows.fixed[:, is_label], rows.groups).groupby(level=0)
    steady = labels.mean().round(6).loc[:, (labels.nunique() == 1).all()]
    sizes = np.bincount(rows.groups)
    order = np.lexsort([rng.random(sizes.size), -sizes, *steady.to_numpy().T])
    subset_of = np.argsort(order) % count
    totals = np.zeros(count)
    for start in range(0, sizes.size if np.ptp(sizes) else 0, count):
        batch = order[start : start + count]
        largest_first = batch[np.argsort(-sizes[batch], kind="stable")]
        emptiest_first = np.argsort(totals, kind="stable")[: batch.size]
        subset_of[largest_first] = emptiest_first
        totals[emptiest_first] += sizes[largest_first]
    return subset_of[rows.groups]


def split(rows: Rows, subset_of: np.ndarray) -> list[Rows]:
    order = np.argsort(subset_of, kind="stable")
    return list(map(rows.take, np.split(order, np.bincount(subset_of).cumsum()[:-1])))


def divide(
    rows: Rows, structure: Structure, terms: list[str], n_subsets: int | None, rng: Generator
) -> np.ndarray:
    """Return each row's subset. By default there are as many as suit the rows."""
    n_rows = len(rows.values)
    n_groups = int(rows.groups.max()) + 1
    if structure.has_groups and n_groups > 0.9 * n_rows:
        raise InputError("Nearly every row is a group of its own. Leave out groups=.")
    usual = math.ceil(n_rows / max(_USUAL_ROWS, 2 * _least_rows(structure, terms)))
    most = n_groups // _least_groups(structure, terms) if n_rows > _MOST_UNDIVIDED else 1
    count = max(min(usual, most), 1) if n_subsets is None else n_subsets
    check_count("n_subsets", count, 1, n_groups)
    while True:
        subset_of = _assign(rows, count, rng)
        fault = _fault(split(rows, subset_of), structure, terms)
        if fault is None:
            return subset_of
        if n_subsets is not None or count == 1:
            remedy = "Lower n_subsets" if count > 1 else "Use more data"
            raise InputError(f"{fault} {remedy}, or use fewer terms or labels.")
        count = math.floor(0.85 * count)
