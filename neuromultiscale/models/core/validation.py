"""Checks on an estimator's arguments and data, made before any sampling."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_array, column_or_1d

from neuromultiscale.errors import InputError, counted, counted_rows, listing
from neuromultiscale.limits import MOST_MAGNITUDE, MOST_ROWS, check_limit

NO_TARGET = "This estimator requires y to be passed, but the target y is None."


def check_count(name: str, value: Any, least: int, most: float = math.inf) -> None:
    """Refuse anything but a whole number from `least` to `most`."""
    is_whole = isinstance(value, Integral) and not isinstance(value, bool)
    if not is_whole or not least <= value <= most:
        allowed = f"{least} or more" if most == math.inf else f"from {least} to {most}"
        raise InputError(f"{name} must be a whole number, {allowed}, but it is {value!r}.")


def check_optional_count(name: str, value: Any, least: int, most: float = math.inf) -> None:
    """Like `check_count`, for a parameter that may be None."""
    if value is not None:
        check_count(name, value, least, most)


def check_between(name: str, value: Any, low: float, high: float = math.inf) -> None:
    """Refuse anything but a number strictly between the bounds."""
    if not isinstance(value, Real) or not low < float(value) < high:
        allowed = f"above {low}" if high == math.inf else f"between {low} and {high}"
        raise InputError(f"{name} must be a number {allowed}, but it is {value!r}.")


def check_choice(name: str, value: Any, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        allowed = listing(map(repr, choices))
        raise InputError(f"{name} must be one of {allowed}, but it is {value!r}.")


def check_subjects(X: Any, y: Any, name: str = "y") -> None:
    """Refuse too many subjects, and an `X` and `y` whose labels say they are out of step."""
    if getattr(X, "shape", ()):
        check_limit(X.shape[0], MOST_ROWS, "X", "rows", "Fit a random sample of them.")
    if not isinstance(X, pd.DataFrame) or not isinstance(y, pd.Series | pd.DataFrame):
        return
    rows = X.index.map(str)
    outcomes = y.index.map(str)
    both_named = not any(isinstance(index, pd.RangeIndex) for index in (X.index, y.index))
    if not rows.equals(outcomes) and (both_named or rows.isin(outcomes).any()):
        if X.index.nlevels > y.index.nlevels and "subject" in X.index.names:
            raise InputError(
                f"X has a row for each subject and session, and {name} has no sessions. Pass "
                f"{name}.reindex(X.index, level='subject') to repeat each subject's value."
            )
        raise InputError(
            f"X and {name} list their subjects differently. Pass {name}.loc[X.index] to match them "
            f"by subject, or {name}.to_numpy() to match them by position."
        )


def check_target(y: Any, n_subjects: int) -> np.ndarray:
    """Return one value for each subject, none of them missing."""
    if y is None:
        raise InputError(NO_TARGET)
    missing = np.flatnonzero(pd.isna(np.asarray(y, dtype=object)))
    if missing.size:
        subjects = y.index[missing] if isinstance(y, pd.Series) else missing
        problem = f"y is missing (NaN) for {counted_rows(subjects)}: {listing(subjects)}."
        raise InputError(f"{problem} Leave them out of X and y.")
    values = column_or_1d(y.to_numpy() if isinstance(y, pd.Series) else y, warn=True)
    if len(values) != n_subjects:
        raise InputError(f"X has {counted(n_subjects, 'subject')}, but y has {len(values):,}.")
    return np.array(values.tolist()) if values.dtype == object else values


def check_numbers(y: np.ndarray) -> np.ndarray:
    """Return a regressor's outcome as floats that vary."""
    if y.dtype.kind in "US":
        problem = f"y holds text ({listing(np.unique(y), 4)}), and a regressor needs numbers."
        raise InputError(f"{problem} For two classes, use the classifier.")
    y = check_array(y, ensure_2d=False, dtype=float, input_name="y")
    if np.ptp(y) == 0:
        raise InputError(f"y is {y[0]:g} for every subject, so there is nothing to predict.")
    check_magnitude(y, "y")
    return y


def check_magnitude(values: np.ndarray, name: str) -> None:
    """Refuse values whose squares would overflow or vanish. Missing values do not count."""
    largest = max(abs(float(extreme.reduce(values, None))) for extreme in (np.fmin, np.fmax))
    if 0 < largest < 1 / MOST_MAGNITUDE or MOST_MAGNITUDE < largest < math.inf:
        raise InputError(
            f"The largest value of {name} is about {largest:.0e}, and must be from "
            f"{1 / MOST_MAGNITUDE:.0e} to {MOST_MAGNITUDE:.0e}. Change its units, or if that is a "
            "code for missing data, make it NaN."
        )
