"""The maps, covariates and targets of associations and screens, cleaned as a model's are."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from neuromultiscale.errors import InputError, counted, listing, report
from neuromultiscale.evaluation.exchange import Blocks, covariate_cells
from neuromultiscale.missing import find_codes
from neuromultiscale.models.core.nesting import check_nesting
from neuromultiscale.models.core.validation import check_choice, check_numbers, check_subjects
from neuromultiscale.models.design.centring import Centring, read_sample
from neuromultiscale.models.design.columns import as_names, column_of, is_numeric
from neuromultiscale.models.design.covariates import CovariateCoding
from neuromultiscale.models.design.outliers import (
    limited,
    report_codes,
    subject_names,
    winsorised,
)
from neuromultiscale.models.design.regions import match_hierarchy
from neuromultiscale.models.design.whole_maps import refuse_copies

_MOST_TERMS = 7  # For one number: a cubic spline with four knots.
_SUBJECTS_PER_TERM = 8
_LEAST_ROWS = 4


class Sample(NamedTuple):
    """The rows of `X` that have every covariate.

    Attributes
    ----------
    rows
        They are positions in `X`.
    maps, hierarchy
        They are the centred (rows, parcels in use), and a row for each of those parcels.
    numbers, categories
        They are (rows, numeric covariates), and (rows, terms of the other covariates).
    """

    rows: np.ndarray
    maps: np.ndarray
    hierarchy: pd.DataFrame
    numbers: np.ndarray
    categories: np.ndarray
    is_curved: bool
    blocks: Blocks

    def number_terms(self, rows: np.ndarray, training: np.ndarray | None = None) -> np.ndarray:
        """Return (rows, terms) of the numbers' splines, with knots placed by `training`."""
        training = rows if training is None else training
        n_subjects = len(np.unique(self.blocks.nesting.subject[training]))
        room = n_subjects // (_SUBJECTS_PER_TERM * max(self.numbers.shape[1], 1))
        n_terms = int(np.clip(room, 2, _MOST_TERMS)) if self.is_curved else 1
        splines = (_spline(number[rows], number[training], n_terms) for number in self.numbers.T)
        return np.hstack([np.zeros((len(rows), 0)), *splines])


def _curved_terms(z: np.ndarray, knots: np.ndarray, n_terms: int) -> np.ndarray:
    """Return the square and the cube, and then a truncated cube for each knot."""
    powers = z[:, None] ** np.arange(2, min(n_terms, 3) + 1)
    return np.hstack([powers, (z[:, None] - knots).clip(0) ** 3])


def _spline(values: np.ndarray, training: np.ndarray, n_terms: int) -> np.ndarray:
    """Return a line and the curved terms. Beyond the training range, only the best line goes on."""
    if not np.ptp(training):
        return np.zeros((len(values), 0))
    z = (values - training.mean()) / training.std()
    known = (training - training.mean()) / training.std()
    knots = np.quantile(known, np.linspace(0, 1, max(n_terms - 1, 2))[1:-1])
    slopes = known @ _curved_terms(known, knots, n_terms) / len(known)
    inside = z.clip(known.min(), known.max())
    return np.column_stack([z, _curved_terms(inside, knots, n_terms) - np.outer(inside, slopes)])


def prepare_sample(
    X: Any, hierarchy: Any, covariates: Any, groups: Any, covariate_model: str, has_target: Any
) -> Sample:
    """Keep those who have a target and all covariates. Filling one in would leave its confound."""
    check_choice("covariate_model", covariate_model, ("spline", "linear"))
    names = as_names(covariates)
    features, table = match_hierarchy(X, hierarchy, names)
    subjects = subject_names(features.X)
    if len(has_target) != len(subjects):
        lengths = f"X has {counted(len(subjects), 'row')}, but the outcome has {len(has_target):,}"
        raise InputError(f"{lengths}. Give them the same subjects.")
    nesting = check_nesting(features.X, groups)

    coding = CovariateCoding.learn(X, names)
    columns = pd.DataFrame(index=range(len(subjects)))
    for covariate in coding.covariates:
        column = column_of(X, covariate.name)
        is_number = covariate.categories is None
        columns[covariate.name] = limited(column, covariate.limits) if is_number else column.array
    is_lacking = columns.isna().any(axis=1).to_numpy() & has_target
    if is_lacking.any():
        who = f"{counted(is_lacking.sum(), 'row')} without every covariate"
        report(f"Left out of the tests {who}: {listing(subjects[is_lacking])}.")
    rows = np.flatnonzero(has_target & ~is_lacking)
    if len(rows) < _LEAST_ROWS:
        problem = f"The outcome and covariates are known for only {counted(len(rows), 'row')}."
        raise InputError(f"{problem} At least {_LEAST_ROWS} are needed.")

    if len(rows) < len(subjects):
        features = features._replace(X=features.X.take(rows, axis=0))
    nesting = nesting.take(rows)
    columns = columns.iloc[rows]
    refuse_copies(read_sample(features), subjects[rows], nesting.group)
    maps, centring = Centring.learn(features)
    numeric = [name for name in names if is_numeric(columns[name])]
    labelled = CovariateCoding([each for each in coding.covariates if each.name not in numeric])
    return Sample(
        rows,
        maps,
        table[np.isin(features.positions, centring.in_use)],
        columns[numeric].to_numpy(float),
        labelled.encode(columns)[0],
        covariate_model == "spline",
        Blocks(nesting, covariate_cells(columns, names)),
    )


def as_target(X: Any, y: Any, name: str = "y") -> pd.Series:
    """Return one column, named, in which codes such as -999 are missing."""
    check_subjects(X, y, name)
    if np.ndim(y) != 1 and np.shape(y)[1:] != (1,):
        raise InputError(f"{name} must have one value a row, but its shape is {np.shape(y)}.")
    column = y if isinstance(y, pd.Series) else pd.DataFrame(y).iloc[:, 0].rename(name)
    column = column.infer_objects().rename(name if column.name is None else str(column.name))
    if not is_numeric(column) or column.isna().all():
        return column
    values = column.to_numpy(float, na_value=np.nan)
    if np.isinf(values).any():
        raise InputError(f"{column.name} holds infinity. Correct it, or make it NaN.")
    is_code = find_codes(values[:, None])[:, 0]
    report_codes(column.index[is_code], str(column.name))
    return pd.Series(np.where(is_code, np.nan, values), column.index, name=column.name)


def target_numbers(column: pd.Series) -> np.ndarray:
    """Move the outliers of a complete column of numbers, or rank ordered ratings."""
    if not is_numeric(column):
        return column.cat.codes.rank().to_numpy()
    values = check_numbers(column.to_numpy(float))
    return check_numbers(winsorised(values, column.index, str(column.name)))


def is_quantity(column: pd.Series) -> bool:
    """Say whether a column is numbers or ordered ratings, with over two values."""
    is_ordered = is_numeric(column) or getattr(column.dtype, "ordered", False)
    return bool(is_ordered and column.nunique() > 2)
