"""From the user's tensors or table to points, for fitting and for prediction."""

import math
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from neuromultiscale.errors import counted
from neuromultiscale.memory import FEWER_POINTS, require_memory
from neuromultiscale.models import validation
from neuromultiscale.models.linear import LinearModel
from neuromultiscale.models.outcomes import Design, Target
from neuromultiscale.models.points.places import Places
from neuromultiscale.models.points.values import Points, as_subjects, centre_points, prepare_points


class PointModel(LinearModel):
    def _locate(self, X: Any) -> Places:
        raise NotImplementedError

    def _arrange(self, places: Places, entries: np.ndarray) -> tuple[np.ndarray, xr.Dataset]:
        """The sampler's order for these entries of `coef_`, and what it needs of their places."""
        raise NotImplementedError

    def _name_regions(self, X: Any, places: Places) -> xr.Dataset:
        """What `summary` needs, with a value for each entry of `coef_`."""
        return xr.Dataset()

    def memory_needed(self, n_subjects: int, n_points: int) -> float:
        """About how many bytes a fit allocates."""
        raise NotImplementedError

    def _require_memory(self, n_subjects: int, n_points: int, needed: float) -> None:
        job = f"Fitting {counted(n_subjects, 'subject')} by {counted(n_points, 'point')}"
        require_memory(needed, job, FEWER_POINTS)

    def _design(self, X: Any, y: Any) -> Design:
        X = as_subjects(X, 2)
        places = self._locate(X)
        centred, adjustment, record = prepare_points(
            X, places.columns[places.inside], self._training_code(X, y)
        )
        columns = pd.Index(record["column"].values[record["point_column"].values])
        centre = partial(centre_points, record=record, estimator=type(self).__name__)
        return Design(centred.T, adjustment, columns, centre)

    def _set_up(self, X: Any, y: Any) -> tuple[Points, Target]:
        self._check_parameters()
        validation.check_subjects(X, y)
        X = as_subjects(X, 2)
        n_values = math.prod(X.shape[1:])
        self._require_memory(len(X), n_values, 16 * X.ndim * n_values)  # To say where each lies.
        places = self._locate(X)
        regions = self._name_regions(X, places)
        target = self._encode(validation.check_target(y, len(X)))
        columns = places.columns[places.inside]
        self._require_memory(len(X), len(columns), self.memory_needed(len(X), len(columns)))

        points = prepare_points(X, columns, self._code(X, y))
        entries = pd.Index(places.columns).get_indexer(points.record["point_column"].values)
        order, geometry = self._arrange(places, entries)
        record = points.record.assign(point_entry=("point", entries)).assign(geometry)
        record = record.isel(point=order).assign(regions)
        record["coef_shape"] = "coef_axis", np.array(places.shape)
        return points._replace(centred=points.centred[order], record=record), target

    def _adopt(self, posterior: xr.Dataset, training: xr.Dataset) -> None:
        super()._adopt(posterior, training)
        self._sd = training["point_sd"].values
        columns = training["point_column"].values[np.argsort(training["point_entry"].values)]
        self.features_in_use_ = pd.Index(training["column"].values[columns])

    def _centre(self, X: Any) -> np.ndarray:
        return centre_points(X, self._training, type(self).__name__)
