"""Leaves out the subjects whose outcome or predictor is a code for a missing value."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from neuromultiscale.errors import counted_rows, listing, report
from neuromultiscale.missing import find_codes
from neuromultiscale.models.design.outliers import MOST_LISTED, subject_names


class ScreenedOutcome(np.ndarray):
    """An outcome whose codes and outliers were settled among all the subjects.

    A fold takes it as it is, so that the model and its baselines are fitted to the same values.
    """


def without_codes(columns: Mapping[str, Any], subjects: pd.Index) -> np.ndarray:
    """Say which subjects have no code in any of these columns, and list the others."""
    is_kept = np.ones(len(subjects), bool)
    for name, column in columns.items():
        values = np.asarray(column)
        values = np.array(values.tolist()) if values.dtype == object else values
        if values.dtype.kind not in "fiu" or values.size != len(subjects):
            continue  # It is text, or is refused later.
        is_code = find_codes(values.reshape(-1, 1).astype(float))[:, 0] & is_kept
        is_kept &= ~is_code
        if is_code.any():
            report(
                f"Left out {counted_rows(subjects[is_code])} whose {name} is a code such as -999 "
                f"or a zero far from the other values: {listing(subjects[is_code], MOST_LISTED)}."
            )
    return is_kept


def take_rows(values: Any, is_kept: np.ndarray) -> Any:
    """Return the kept rows. Nothing is copied if all are, and what does not fit is left alone."""
    if values is None or is_kept.all() or len(values) != len(is_kept):
        return values
    return (values if hasattr(values, "iloc") else np.asanyarray(values))[is_kept]


def drop_coded_outcomes(X: Any, y: Any, groups: Any) -> tuple[Any, Any, Any]:
    if isinstance(y, ScreenedOutcome) or not np.ndim(np.asarray(y)):
        return X, y, groups
    is_kept = without_codes({outcome_name(y): y}, subject_names(y))
    return take_rows(X, is_kept), take_rows(y, is_kept), take_rows(groups, is_kept)


def outcome_name(y: Any) -> str:
    return str(getattr(y, "name", None) or "y")
