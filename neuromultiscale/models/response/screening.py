"""Keeps one subject's predictor, matrix or edge from deciding a fit to networks."""

import numpy as np
import pandas as pd

from neuromultiscale.errors import counted, listing, report
from neuromultiscale.memory import blocks
from neuromultiscale.models.core.subjects import take_rows, without_codes
from neuromultiscale.models.design.outliers import (
    MOST_LISTED,
    Limits,
    learn_limits,
    report_outliers,
)
from neuromultiscale.models.design.whole_maps import (
    map_shrinkage,
    refuse_copies,
    sample_columns,
)

_BINARY = Limits(*np.array([[0.0], [0.0], [1.0], [1.0]]))


def _move_outliers(edges: np.ndarray, subjects: pd.Index, nodes: np.ndarray) -> None:
    """Winsorise the complete columns of (subjects, edges) in place."""
    first, second = nodes[np.array(np.triu_indices(len(nodes), 1))]
    complete = np.flatnonzero(np.isfinite(edges).all(axis=0))
    n_weighted = sum(not np.isin(row[complete], (0, 1)).all() for row in edges)
    is_binary = n_weighted <= max(len(edges) // 100, 1)  # So few have a fault, not weights.
    cells = []
    for block in blocks(len(complete), len(edges)):
        used = complete[block]
        values = edges[:, used].astype(float)
        limits = _BINARY if is_binary else learn_limits(values, edges.size)
        edges[:, used], is_outlier = limits.winsorise(values)
        rows, within = np.nonzero(is_outlier)
        ends = zip(subjects[rows], first[used[within]], second[used[within]], strict=True)
        cells += [f"{subject} from {start} to {end}" for subject, start, end in ends]
    report_outliers(cells, "the edges")


def screen_networks(
    X: pd.DataFrame, edges: np.ndarray, covariates: list[str], nodes: np.ndarray
) -> tuple[pd.DataFrame, np.ndarray]:
    """Return the subjects who can be used, and their (subjects, edges) without outliers."""
    sample = edges[:, sample_columns(edges.shape[1])].astype(float)
    sample = sample[:, np.isfinite(sample).all(axis=0)]
    refuse_copies(sample, X.index, np.arange(len(X)))
    is_outlying = map_shrinkage(sample) < 1
    if is_outlying.any():
        report(
            f"Left out {counted(is_outlying.sum(), 'subject')} whose matrix is far from the others "
            f"in many edges: {listing(X.index[is_outlying], MOST_LISTED)}."
        )
    predictors = {name: column for name, column in X.items() if name not in covariates}
    is_kept = without_codes(predictors, X.index) & ~is_outlying
    edges = take_rows(edges, is_kept)
    _move_outliers(edges, X.index[is_kept], nodes)
    return X[is_kept], edges
