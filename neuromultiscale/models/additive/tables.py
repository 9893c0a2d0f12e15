"""From the user's table to named columns, and to numbers for the baselines."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from neuromultiscale.errors import InputError, counted, listing
from neuromultiscale.models.additive.axes import Axis
from neuromultiscale.models.columns import as_floats, as_table, check_shape, column_names

MOST_COLUMNS = 500


def covariate_table(X: Any, least_subjects: int) -> pd.DataFrame:
    if not isinstance(X, pd.DataFrame):
        X = as_table(as_floats(X, least_subjects))
    if len(X) < least_subjects or not 0 < X.shape[1] <= MOST_COLUMNS:
        raise InputError(
            f"X has {counted(len(X), 'row')} and {counted(X.shape[1], 'column')}. Give it at "
            f"least {counted(least_subjects, 'row')}, and 1 to {MOST_COLUMNS} covariates."
        )
    table = as_table(X).infer_objects()
    if len(times := table.select_dtypes(["datetime", "datetimetz", "timedelta"]).columns):
        raise InputError(f"{listing(times)} holds dates or times. Convert them to numbers.")
    return table


def columns_like(X: Any, axes: Sequence[Axis], by_name: bool, estimator: str) -> list[pd.Series]:
    """New subjects' columns, in the order of the axes."""
    names = pd.Index([axis.name for axis in axes])
    if by_name and isinstance(X, pd.DataFrame):
        if len(absent := names.difference(column_names(X), sort=False)):
            raise InputError(f"X lacks {listing(absent)}, which the model was fitted on.")
        X = X.iloc[:, column_names(X).get_indexer(names)]
    table = covariate_table(X, 1)
    check_shape(table.shape[1:], names.shape, estimator)
    return [column for _, column in table.set_axis(names, axis=1).items()]


def linear_terms(axes: Sequence[Axis], columns: Sequence[pd.Series]) -> np.ndarray:
    """Centred: each ordered covariate's value, with its mean where missing, and each category."""
    terms = []
    for axis, column in zip(axes, columns, strict=True):
        found, n_ordered = axis.locate(column), len(axis.values)
        if n_ordered > 1:
            centred = np.array(axis.values) - np.average(
                axis.values, weights=axis.counts[:n_ordered]
            )
            terms.append(
                np.where(found < n_ordered, np.interp(found, range(n_ordered), centred), 0)
            )
        for place in range(n_ordered, len(axis.counts) * (len(axis.counts) > 1)):
            terms.append(np.where(np.isnan(found), 0, (found == place) - axis.shares[place]))
    return np.transpose(terms or [np.zeros(len(found))])
