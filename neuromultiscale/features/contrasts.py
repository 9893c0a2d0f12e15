"""Regressors whose coefficients are contrasts between conditions."""

import numpy as np
import pandas as pd

from neuromultiscale.errors import InputError, listing
from neuromultiscale.io.contrast_expressions import in_words


def as_regressors(conditions: pd.DataFrame, weights: pd.DataFrame) -> pd.DataFrame:
    """Recombine the conditions' regressors, so that the first ones' coefficients are contrasts.

    `weights` has a row for each contrast and a column for each condition. The other regressors
    keep the model the same.
    """
    rows = weights.to_numpy()
    for count, name in enumerate(weights.index, 1):
        if np.linalg.matrix_rank(rows[:count]) < count:
            raise InputError(
                f"The contrast {name} follows from {listing(weights.index[: count - 1])}, so they "
                "cannot be in one fit. Fit it apart. One map shows both signs of a contrast."
            )
    for single in np.eye(weights.shape[1]):
        if np.linalg.matrix_rank(np.vstack([rows, single])) > len(rows):
            rows = np.vstack([rows, single])
    combinations = pd.DataFrame(np.linalg.inv(rows), weights.columns)
    others = [
        f"({in_words(combinations[index].to_dict())})" for index in range(len(weights), len(rows))
    ]
    return (conditions[weights.columns] @ combinations).set_axis([*weights.index, *others], axis=1)
