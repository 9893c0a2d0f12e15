"""A classifier's prior for covariate terms on which few subjects rest.

A small category often holds only one class by chance, and nothing in the data then bounds its log
odds. So the prior variance of a category's log odds is its number of subjects.
"""

import warnings
from typing import Any

import numpy as np

from neuromultiscale.models.core.outcomes import ScaledOutcome
from neuromultiscale.models.design.covariates import CovariateCoding
from neuromultiscale.models.design.groups import GroupedDesign

# A number's term is rare if it rests on fewer subjects than this, and on a smaller share.
_FEW_SUBJECTS = 10
_SMALL_SHARE = 1 / 8


def _term_precisions(X: Any, coding: CovariateCoding, subjects: np.ndarray) -> np.ndarray:
    with warnings.catch_warnings(action="ignore"):  # The model itself reports on the values.
        terms = coding.encode(X)[0]
    squares = terms**2
    precisions = np.zeros(squares.shape[1])
    for covariate, span in coding.spans():
        if covariate.categories is not None:
            members = (subjects[is_member] for is_member in terms[:, span].T > 0)
            rows_each = [max(len(rows), 1) / max(len(set(rows)), 1) for rows in members]
            precisions[span] = rows_each / (len(squares) * np.array(covariate.means))
        elif covariate.sd:
            slope = np.bincount(subjects, squares[:, span.start]) / covariate.sd**2
            n_subjects = slope.sum() ** 2 / (slope**2).sum()  # For 0 and 1, about the fewer.
            if n_subjects < min(_FEW_SUBJECTS, _SMALL_SHARE * len(slope)):
                precisions[span.start] = squares[:, span.start].max() / n_subjects
    return precisions


def shrink_rare_terms(
    X: Any, design: GroupedDesign, y: ScaledOutcome, subjects: np.ndarray
) -> tuple[GroupedDesign, ScaledOutcome]:
    """Rotate the covariates' basis so that its coefficients are independent under the prior."""
    coding, basis, to_terms, _ = design.adjustment
    precisions = _term_precisions(X, coding, subjects)
    if y.is_gaussian or not precisions.any():
        return design, y
    shrinkage, rotation = np.linalg.eigh(to_terms.T * precisions @ to_terms)
    adjustment = design.adjustment._replace(
        basis=basis @ rotation, to_terms=to_terms @ rotation, shrinkage=shrinkage.clip(0)
    )
    if y.groups is not None:
        y = y._replace(groups=y.groups._replace(origin=y.groups.origin @ rotation))
    return design._replace(adjustment=adjustment), y
