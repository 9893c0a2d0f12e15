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

MOST_ROWS, _LEAST_GROUPS, _GROUPS_A_TERM = 10_000, 6, 3
_MOST_UNEVEN = 1.5  # Combiners weigh all subsets alike.
_WHOLE, _USUAL_ROWS, _ROWS_A_PARAMETER = 1000, 600, 5


def _check_memory(size: int, count: int, structure: Structure, n_jobs: int | None) -> None:
    needed, job = 8.0 * (3 + structure.n_domains) * size**2, f"A subset of {counted(size, 'row')}"
    remedy = "Raise n_subsets. If groups or rare labels forbid that, use fewer rows of each group, "
    remedy += "or merge the labels."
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


def _least_rows(structure: Structure, terms: list[str]) -> int:
    return _ROWS_A_PARAMETER * (len(terms) + structure.prior()[0].size)


def _least_groups(structure: Structure, terms: list[str]) -> int:
    """Terms that no group changes in are told from the groups' own noise only by more groups."""
    between = len(terms) - sum(map(len, structure.group_terms[1:]))
    return max(_LEAST_GROUPS, _GROUPS_A_TERM * between) if structure.has_groups else 1


def _fault(subsets: list[Rows], structure: Structure, terms: list[str]) -> str | None:
    """Why these subsets cannot be fitted and combined."""
    sizes, least = [len(rows.values) for rows in subsets], _least_rows(structure, terms)
    if min(sizes) < least:
        return f"A subset has {counted(min(sizes), 'row')}, and this model needs {least}."
    if max(sizes) > _MOST_UNEVEN * min(sizes):
        return f"The groups are so unequal that subsets have {min(sizes):,} to {max(sizes):,} rows."
    n_groups = min(np.unique(rows.groups).size for rows in subsets)
    if n_groups < (least := _least_groups(structure, terms)):
        return f"A subset has {counted(n_groups, 'group')}, and this model needs {least}."
    for rows in subsets:
        lengths = abs(np.linalg.qr(np.roll(rows.fixed, 1, axis=1)).R.diagonal())[1:]
        if (lost := lengths < 1e-6 * math.sqrt(len(rows.values))).any():
            return (
                f"Some subsets have too few rows to estimate {listing(np.array(terms[:-1])[lost])}."
            )
    return None


def _deal(rows: Rows, count: int, rng: Generator) -> np.ndarray:
    """At random, but with each group whole, and with labels and sizes spread evenly."""
    is_label = [np.unique(column).size == 2 for column in rows.fixed.T]
    labels = pd.DataFrame(rows.fixed[:, is_label], rows.groups).groupby(level=0)
    steady = labels.mean().round(6).loc[:, (labels.nunique() == 1).all()]
    sizes = np.bincount(rows.groups)
    order = np.lexsort([rng.random(sizes.size), -sizes, *steady.to_numpy().T])
    subset_of, totals = np.argsort(order) % count, np.zeros(count)
    for start in range(0, sizes.size if np.ptp(sizes) else 0, count):
        hand = order[start : start + count]  # The largest of these goes to the emptiest subset.
        takers = np.argsort(totals, kind="stable")[: hand.size]
        subset_of[hand := hand[np.argsort(-sizes[hand], kind="stable")]] = takers
        totals[takers] += sizes[hand]
    return subset_of[rows.groups]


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
    """Each row's subset. By default, as many as suit the rows, or fewer if those would not do."""
    n_rows, n_groups = len(rows.values), int(rows.groups.max()) + 1
    if structure.has_groups and n_groups > 0.9 * n_rows:
        raise InputError("Nearly every row is a group of its own. Leave out groups=.")
    usual = math.ceil(n_rows / max(_USUAL_ROWS, 2 * _least_rows(structure, terms)))
    count = (
        max(min(usual, n_groups // _least_groups(structure, terms)), 1) if n_rows > _WHOLE else 1
    )
    check_count("n_subsets", count := count if n_subsets is None else n_subsets, 1, n_groups)
    while fault := _fault(split(rows, subset_of := _deal(rows, count, rng)), structure, terms):
        if n_subsets is not None or count == 1:
            remedy = "Lower n_subsets" if count > 1 else "Use more data"
            raise InputError(f"{fault} {remedy}, or use fewer terms or labels.")
        count = math.floor(0.85 * count)
    _check_memory(int(np.bincount(subset_of).max()), count, structure, n_jobs)
    return subset_of
