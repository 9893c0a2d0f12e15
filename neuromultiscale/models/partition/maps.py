"""From drawn cells to maps, and what they say of each level and its boundaries."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse

from neuromultiscale.errors import InputError
from neuromultiscale.hierarchy import TOTAL
from neuromultiscale.models.core.states import PointState
from neuromultiscale.models.inference.maps import DrawsAt, PointMap
from neuromultiscale.models.inference.runs import RunDiagnostics, drift
from neuromultiscale.models.inference.summaries import pooled
from neuromultiscale.models.partition.geometry import DrawnLevel, Geometry


@dataclass(frozen=True)
class PartitionState(PointState):
    diagnostics: RunDiagnostics  # Of each level.
    geometry: Geometry
    level_mean: np.ndarray  # (levels, points)
    prior_cells: np.ndarray
    halfway_anchor: np.ndarray  # These three are the posterior's cells, halfway through each level.
    halfway_value: np.ndarray
    halfway_edge: np.ndarray


class DrawnCells:
    """Every run's cells, at the end of each level and halfway through it."""

    def __init__(self, geometry: Geometry, end: DrawnLevel, halfway: DrawnLevel) -> None:
        """The arrays are (chain, draw, level, cell). An anchor of -1 marks a spare cell."""
        self.geometry = geometry
        self.n_draws = math.prod(end.anchor.shape[:2])
        self.n_levels = end.anchor.shape[2]
        self._end = self._by_draw(end)
        self._halfway = self._by_draw(halfway)

    def _by_draw(self, cells: DrawnLevel) -> list[list[DrawnLevel]]:
        counts = (cells.anchor >= 0).sum(axis=-1)
        runs = []
        for run in np.ndindex(counts.shape[:2]):
            kept = [np.s_[*run, level, :count] for level, count in enumerate(counts[run])]
            runs.append([DrawnLevel(*(values[index] for values in cells)) for index in kept])
        return runs

    def at(self, points: np.ndarray, n_levels: int | None = None) -> np.ndarray:
        """Return the (draws, levels, points) coefficients of the first levels, or of all."""
        return np.array([self.geometry.coefficients(run[:n_levels], points) for run in self._end])

    def halfway_at(self, points: np.ndarray) -> np.ndarray:
        """Return the same for every level, as it was halfway through its moves."""
        maps = np.empty((self.n_draws, self.n_levels, len(points)))
        for draw, level in np.ndindex(self.n_draws, self.n_levels):
            levels = [*self._end[draw][:level], self._halfway[draw][level]]
            maps[draw, level] = self.geometry.coefficients(levels, points)[-1]
        return maps

    def boundaries(self, level: int) -> np.ndarray:
        """For each point, return the share of draws with a boundary of the level there."""
        found = (self.geometry.boundaries(run[: level + 1]) for run in self._end)
        return np.divide(sum(found), self.n_draws)


class PartitionMap(PointMap):
    levels_note = (
        "Each level is fitted to the residuals of the coarser ones. The first absorbs any strong "
        "effect, whatever its extent, so judge an effect's spatial scale from the total map. "
        "With few subjects, a compact effect may be estimated as wider and weaker than it is."
    )

    def __init__(self, posterior: xr.Dataset, state: PartitionState) -> None:
        end = DrawnLevel(*(posterior[name].values for name in DrawnLevel._fields))
        halfway = DrawnLevel(state.halfway_anchor, state.halfway_value, state.halfway_edge)
        self.cells = DrawnCells(state.geometry, end, halfway)
        means = dict(zip(posterior["level"].values.tolist(), state.level_mean, strict=True))
        means[TOTAL] = state.level_mean.sum(axis=0)
        super().__init__(posterior, state, means)

    def level_draws(self, level: int) -> DrawsAt:
        return lambda points: self.cells.at(points, level + 1)[:, level]

    def total_draws(self, n_levels: int | None = None) -> DrawsAt:
        return lambda points: self.cells.at(points, n_levels).sum(axis=1)

    def region_diagnostics(self, draws: np.ndarray, weights: sparse.csr_array) -> dict[str, Any]:
        halfway = self.region_draws(lambda at: self.cells.halfway_at(at).sum(axis=1), weights)
        return {"r_hat": drift(draws, halfway), "ess": float(self.n_draws)}

    def boundaries(self, level: str | int) -> np.ndarray:
        index = self.level_index(level)
        if index is None:
            raise InputError("Each level has its own boundaries. Name one, such as 'level 1'.")
        return self.cached(("boundary", index), lambda: self.cells.boundaries(index))

    def _extra_columns(self, level: str | int) -> dict[str, np.ndarray]:
        if self.level_index(level) is None:
            return super()._extra_columns(level)
        return {"boundary": self.boundaries(level)}


def level_summary(posterior: xr.Dataset, state: PartitionState, maps: PointMap) -> pd.DataFrame:
    columns = {
        "level": list(maps.level_coef),
        "prior_cells": state.prior_cells,
        "cells": pooled(posterior["n_cells"]).mean(axis=0),
        "included": pooled(posterior["n_included"]).mean(axis=0),
        "size": np.sqrt((state.level_mean**2).mean(axis=1)),
        "selected": [int(maps.pointwise(level)["selected"].sum()) for level in maps.level_coef],
        "moves": state.diagnostics.n_moves,
        "r_hat": state.diagnostics.r_hat,
        "gain": state.diagnostics.gain,
        "ess": float(maps.n_draws),
    }
    return pd.DataFrame(columns)
