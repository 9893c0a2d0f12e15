"""The names of the columns that a scikit-learn pipeline hands to its last step as an array."""

import inspect
import traceback
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from neuromultiscale.errors import InputError


def names_in_pipeline(X: Any) -> pd.Index | None:
    """Return the names that a pipeline's earlier steps took off a DataFrame to make the array `X`.

    Matching such an array to a hierarchy by position could put effects in the wrong hemisphere. A
    pipeline tells its steps nothing of itself, so it is sought among the callers.
    """
    if isinstance(X, pd.DataFrame):
        return None
    for frame, _ in traceback.walk_stack(inspect.currentframe()):
        if frame.f_globals.get("__name__") != Pipeline.__module__:
            continue
        pipeline = frame.f_locals.get("self")
        given = frame.f_locals.get("X")
        if isinstance(pipeline, Pipeline) and isinstance(given, pd.DataFrame):
            return _names_out(pipeline, given, np.shape(X)[-1])
    return None


def _names_out(pipeline: Pipeline, given: pd.DataFrame, n_columns: int) -> pd.Index:
    with suppress(AttributeError, ValueError):  # A step keeps no names.
        names = pipeline[:-1].get_feature_names_out(given.columns)
        if len(names) == n_columns:
            return pd.Index(names).map(str)
    raise InputError(
        "An earlier step of the pipeline lost the names of the columns, so they cannot be matched "
        "to the hierarchy. Make each step return a DataFrame, with set_output(transform='pandas')."
    )
