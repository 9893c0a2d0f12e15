"""Whether new subjects were measured in the units of the training subjects."""

import numpy as np

from neuromultiscale.errors import InputError
from neuromultiscale.models.design.outliers import Limits

_LEAST_SUBJECTS = 5  # Fewer cannot be told from outliers.
_LEAST_FOR_SD = 10
_MOST_NEGATIVE = 1 / 3  # As a share of the new values of a measure that was never negative.


def _is_most(flags: np.ndarray) -> bool:
    return bool(flags.mean() > 0.5)


def _seem_standardised(values: np.ndarray, sd: np.ndarray) -> np.ndarray:
    """Say which columns are z scores, though their training `sd` was far from 1."""
    has_unit_sd = abs(values.std(axis=0) - 1) < 0.3
    is_centred = (abs(values.mean(axis=0)) < 0.3) & ((values < 0).mean(axis=0) > 0.2)
    return has_unit_sd & is_centred & ((sd < 1 / 3) | (sd > 3))


def refuse_other_units(values: np.ndarray, limits: Limits, sd: np.ndarray, what: str) -> None:
    """Refuse new (subjects, columns) values whose predictions would look fine and mean nothing."""
    values = np.where(limits.find_codes(values), np.nan, values)
    is_known = ~np.isnan(values)
    n_known = is_known.sum(axis=0)
    varies = np.fmax.reduce(values) > np.fmin.reduce(values)  # A constant probes the model.
    if not _is_most((n_known >= _LEAST_SUBJECTS) & varies):
        return
    _, is_outlier = limits.winsorise(values)
    is_complete = is_known.mean(axis=1) > 0.5
    if _is_most(is_outlier.sum(axis=0) > n_known / 2):
        problem = "lie far outside those of the fit"
    elif _is_most((limits.low >= 0) & ((values < 0).sum(axis=0) > _MOST_NEGATIVE * n_known)):
        problem = "are often negative, as if they were centred, and those of the fit never were"
    elif is_complete.sum() >= _LEAST_FOR_SD and _is_most(
        _seem_standardised(np.nan_to_num(values[is_complete]), sd)
    ):
        problem = "are z scores, and those of the fit were not"
    else:
        return
    raise InputError(f"The values of {what} {problem}. Give the same measure, in the same units.")
