"""From the user's table to named columns, and to numbers for the baselines."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from neuromultiscale.errors import InputError, counted, listing, report
from neuromultiscale.models.design.bins import Bins, learn_bins
from neuromultiscale.models.design.centring import Design
from neuromultiscale.models.design.columns import as_floats, as_table, check_shape, column_names
from neuromultiscale.models.design.covariates import Adjustment, CovariateCoding

MOST_COLUMNS = 500


def _covariate_table(X: Any, least_subjects: int) -> pd.DataFrame:
    if not isinstance(X, pd.DataFrame):
        X = as_table(as_floats(X, least_subjects))
    if len(X) < least_subjects or not 0 < X.shape[1] <= MOST_COLUMNS:
        raise InputError(
            f"X has {counted(len(X), 'row')} and {counted(X.shape[1], 'column')}. Give it at "
            f"least {counted(least_subjects, 'row')}, and 1 to {MOST_COLUMNS} covariates."
        )
    table = as_table(X).infer_objects()
    times = table.select_dtypes(["datetime", "datetimetz", "timedelta"]).columns
    if len(times):
        raise InputError(f"{listing(times)} holds dates or times. Convert them to numbers.")
    return table


def bin_covariates(X: Any) -> tuple[list[Bins], list[np.ndarray]]:
    """Return each column's bins, and the bin of each subject."""
    table = _covariate_table(X, 2)
    most_bins = max(1024 // table.shape[1], 256)
    learned = [learn_bins(column, name, most_bins) for name, column in table.items()]
    constant = [bins.name for bins, _ in learned if bins.n_bins == 1]
    if constant:
        report(f"{listing(constant)} can have no effect, being constant or missing throughout.")
    return [bins for bins, _ in learned], [bin_of for _, bin_of in learned]


def new_table(X: Any, covariates: list[Bins], by_name: bool, estimator: str) -> pd.DataFrame:
    """Return new subjects' columns, named and ordered as in the fit."""
    names = pd.Index([bins.name for bins in covariates])
    if by_name and isinstance(X, pd.DataFrame):
        absent = names.difference(column_names(X), sort=False)
        if len(absent):
            raise InputError(f"X lacks {listing(absent)}, which the model was fitted on.")
        X = X.iloc[:, column_names(X).get_indexer(names)]
    table = _covariate_table(X, 1)
    check_shape(table.shape[1:], names.shape, estimator)
    return table.set_axis(names, axis=1)


def locate_subjects(
    X: Any, covariates: list[Bins], by_name: bool, estimator: str
) -> list[np.ndarray]:
    """For each covariate, find new subjects among its bins."""
    table = new_table(X, covariates, by_name, estimator)
    return [bins.locate(table[bins.name]) for bins in covariates]


def linear_design(X: Any, covariates: Sequence[Bins], locate: Callable[[Any], Any]) -> Design:
    """Its terms are each category, and each ordered value, or the mean where that is missing."""

    def centre(X: Any) -> np.ndarray:
        terms = []
        for bins, found in zip(covariates, locate(X), strict=True):
            n_ordered = bins.n_ordered
            if n_ordered > 1:
                mean = np.average(bins.values, weights=bins.counts[:n_ordered])
                values = np.interp(found, range(n_ordered), np.array(bins.values) - mean)
                terms.append(np.where(found < n_ordered, values, 0))
            for index in range(n_ordered, bins.n_bins if bins.n_bins > 1 else 0):
                terms.append(np.where(np.isnan(found), 0, (found == index) - bins.shares[index]))
        return np.transpose(terms or [np.zeros(len(found))])

    centred = centre(X)
    return Design(centred, Adjustment.learn(centred, CovariateCoding([])), pd.Index([]), centre)
