"""Who is trained on and who is tested. No group or subject is ever split."""

import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold

from neuromultiscale.errors import InputError, counted, report
from neuromultiscale.models.core.nesting import Nesting
from neuromultiscale.models.core.outcomes import BINARY, CONTINUOUS
from neuromultiscale.models.core.validation import check_count

LEAST_TRAINING = 6
MOST_SPLITS = 10_000


class Split(NamedTuple):
    repeat: int  # No subject is tested twice in one repeat.
    train: np.ndarray
    test: np.ndarray


def _strata(y: np.ndarray, kind: str, n_folds: int) -> np.ndarray:
    """Return the classes, or up to five bands of a number or of classes too small for the folds."""
    if kind == BINARY or (kind != CONTINUOUS and np.bincount(y.astype(int)).max() >= n_folds):
        return y.astype(int)
    n_bands = max(min(5, len(y) // (2 * n_folds)), 1)
    return np.argsort(np.argsort(y, kind="stable")) * n_bands // len(y)


def _folds(
    strata: np.ndarray, groups: np.ndarray, n_folds: int, rng: np.random.Generator
) -> list[np.ndarray]:
    n_groups = groups.max() + 1
    if n_folds == n_groups:
        return [np.flatnonzero(groups == group) for group in range(n_groups)]
    with warnings.catch_warnings(action="ignore"):  # Of a class too small for every fold.
        if n_groups == len(groups):
            splitter = StratifiedKFold(n_folds, shuffle=True, random_state=rng.integers(2**32))
            return [test for _, test in splitter.split(strata, strata)]
        renamed = rng.permutation(n_groups)[groups]
        folds = StratifiedGroupKFold(n_folds).split(strata, strata, renamed)
        return [test for _, test in folds if len(test)]


def _resample(
    strata: np.ndarray, nesting: Nesting, train_size: int, rng: np.random.Generator
) -> np.ndarray:
    """Say who is left to test, once whole groups from all strata have filled the training set."""
    groups = nesting.group
    n_subjects = pd.Series(nesting.subject).groupby(groups).nunique().to_numpy()
    order = rng.permutation(groups.max() + 1)
    stratum = pd.Series(pd.Series(strata).groupby(groups).mean().round().to_numpy()[order])
    turn = (stratum.groupby(stratum).cumcount() + 0.5) / stratum.map(stratum.value_counts())
    order = order[np.argsort(turn.to_numpy(), kind="stable")]
    enough = np.searchsorted(n_subjects[order].cumsum(), train_size) + 1
    return np.flatnonzero(np.isin(groups, order[enough:]))


def _check(splits: list[Split], y: np.ndarray, kind: str, subjects: np.ndarray) -> None:
    remedy = "Change the folds or the groups, or skip cross-validation with --cv 0."
    for _, train, test in splits:
        n_trained = len(np.unique(subjects[train]))
        if n_trained < LEAST_TRAINING or not len(test):
            raise InputError(
                f"A split would train on {counted(n_trained, 'subject')} and test on "
                f"{len(np.unique(subjects[test])):,}, where at least {LEAST_TRAINING} and 1 are "
                f"needed. {remedy}"
            )
        if np.ptp(y[train]) == 0:
            raise InputError(f"Every subject in one training set has the same outcome. {remedy}")
    if kind != CONTINUOUS and not any(np.ptp(y[test]) for *_, test in splits):
        classes = "both classes" if kind == BINARY else "two classes"
        raise InputError(f"No test set holds {classes}, so no pair can be ranked. {remedy}")


def make_splits(
    y: np.ndarray,
    kind: str,
    nesting: Nesting,
    cv: int,
    repeats: int,
    train_size: int | None,
    seed: int,
) -> list[Split]:
    """Make stratified folds or, with `train_size`, resamples that train on so many subjects."""
    check_count("repeats", repeats, 1)
    check_count("cv", cv, 2)
    groups = nesting.group
    n_groups = int(groups.max()) + 1
    n_subjects = int(nesting.subject.max()) + 1
    if n_subjects == 1:
        raise InputError("All rows are of one subject, so none can be held out. Give --cv 0.")
    if n_groups == 1:
        raise InputError("All subjects are in one group, so none can be held out. Drop --groups.")
    if train_size is not None:
        check_count("train_size", train_size, LEAST_TRAINING)
    elif n_groups < cv and n_groups < len(y):
        units = "groups" if n_groups < n_subjects else "subjects"
        report(f"There are only {n_groups} {units}, so each is one fold.")
        cv = n_groups
    elif cv != n_groups and cv > (np.bincount(y.astype(int)).max() if kind == BINARY else len(y)):
        raise InputError(f"{counted(n_subjects, 'subject')} cannot fill {cv} folds. Lower --cv.")
    if repeats * (1 if train_size else cv) > MOST_SPLITS:
        raise InputError(f"At most {MOST_SPLITS:,} splits can be run. Lower --repeats or --cv.")

    if train_size is None and cv == n_groups and repeats > 1:
        report("Each group is one fold, so repeats would be alike, and only one is run.")
        repeats = 1

    strata = _strata(y, kind, cv)
    splits = []
    for repeat in range(repeats):
        rng = np.random.default_rng([seed, repeat])
        if train_size is None:
            tests = _folds(strata, groups, cv, rng)
        else:
            tests = [_resample(strata, nesting, train_size, rng)]
        splits += [Split(repeat, np.setdiff1d(np.arange(len(y)), test), test) for test in tests]
    _check(splits, y, kind, nesting.subject)
    return splits
