"""Points as samplers take them: in order, with the covariates regressed out, and on one scale."""

from collections.abc import Callable
from typing import Generic, TypeVar

import numpy as np
import pandas as pd

from neuromultiscale.errors import InputError, counted, listing, report
from neuromultiscale.memory import blocks
from neuromultiscale.models.core.outcomes import Classes, ScaledOutcome
from neuromultiscale.models.design.centring import Centring
from neuromultiscale.models.design.covariates import CovariateCoding
from neuromultiscale.models.design.groups import GroupedDesign
from neuromultiscale.models.design.points import PointIndex, Points

GeometryT = TypeVar("GeometryT")
# From the points' coordinates and domains to a sampler's order for them, and their geometry.
Arrange = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, GeometryT]]
PointFields = tuple[Classes | None, Centring, CovariateCoding, PointIndex, np.ndarray]
_MOST_RATIO = 1e3
_MOST_SURFACE_RATIO = 100
_USUAL_QUANTILE = 0.95  # Of the points' SDs.


def _check_one_unit(centring: Centring) -> None:
    """Points share one prior, so a few that vary vastly more would hide all the others."""
    sd = centring.sd
    usual = np.quantile(sd, _USUAL_QUANTILE, method="lower")
    wild = centring.features[sd > _MOST_RATIO * usual]
    if len(wild):
        raise InputError(
            f"X varies up to {sd.max() / usual:.0e} times as much at {counted(len(wild), 'point')} "
            f"({listing(wild, 3)}) as at the rest, and all must share one unit. Rescale them, or "
            "make a code for missing data NaN."
        )
    n_faint = int((_MOST_RATIO**2 * sd < usual).sum())
    if n_faint:
        report(
            f"X varies so little at {counted(n_faint, 'point')}, beside the rest, that no effect "
            "can show there. If they are in another unit, rescale them."
        )


def _check_surfaces_alike(centring: Centring, domains: np.ndarray) -> None:
    """The same goes for a whole surface, as for subcortical volumes beside cortical thickness."""
    usual = pd.Series(centring.sd).groupby(domains).median()
    if usual.max() > _MOST_SURFACE_RATIO * usual.min():
        wide = centring.features[domains == usual.idxmax()]
        raise InputError(
            f"X varies {usual.max() / usual.min():.0e} times as much on one surface "
            f"({listing(wide, 3)}) as on another, and all points must share one unit. Fit them "
            "apart, or use the multiscale model."
        )


class AdjustedPoints(Generic[GeometryT]):
    """`values` is (points, rows). It has been divided by `scale`, to a mean square of 1."""

    def __init__(
        self, points: Points, design: GroupedDesign, centring: Centring, arrange: Arrange[GeometryT]
    ) -> None:
        _check_one_unit(centring)
        entries = pd.Index(points.positions).get_indexer(centring.in_use)
        _check_surfaces_alike(centring, points.domains[entries])
        order, self.geometry = arrange(points.coords[entries], points.domains[entries])
        self.index = PointIndex(entries[order], np.array(points.shape), points.regions)
        self.adjustment = design.adjustment
        self.centring = centring.reordered(order)
        centred = design.subjects.centred
        self.values = np.empty((len(order), len(self.adjustment.basis)), centred.dtype)
        self._subjects = None if design.whitening is None else design.subjects
        self._order = order
        self.n_points = len(order)
        slopes = np.zeros((self.adjustment.basis.shape[1], self.n_points))
        squares = 0.0
        means = self.centring.mean.copy()
        for block in blocks(self.n_points, len(centred)):
            rows, lost = design.rows(centred.T[order[block]].T.astype(float))
            means[block] += lost
            slopes[:, block] = self.adjustment.slopes(rows)
            adjusted = self.adjustment.residuals(rows)
            self.values[block] = adjusted.T
            squares += (adjusted**2).sum()
        self.scale = np.sqrt(squares / self.values.size)
        if self.scale <= 1e-5 * np.sqrt((centring.sd**2).mean()):
            raise InputError("The covariates explain every point exactly. Use fewer covariates.")
        self.values /= self.scale
        self.taken_out = np.vstack([means, slopes])  # Along `adjustment.fixed`.
        self.first_level = int(bool(self.adjustment.coding.covariates))  # Among the modules.

    def state_fields(self, y: ScaledOutcome, coef: np.ndarray) -> PointFields:
        """Return the fields of a `PointState` that follow its diagnostics, given the mean map."""
        return y.classes, self.centring, self.adjustment.coding, self.index, self._pattern(coef)

    def _pattern(self, coef: np.ndarray) -> np.ndarray:
        """Return the slope of each point on the fitted predictor (Haufe et al. 2014)."""
        if self._subjects is not None:  # Whitened rows would give the pattern another meaning.
            centred = self._subjects.centred
            fitted = centred @ coef[np.argsort(self._order)].astype(centred.dtype)
            fitted = self._subjects.adjustment.residuals(fitted.astype(float))
            weights = fitted / (fitted @ fitted or 1.0)
            return (weights.astype(centred.dtype) @ centred)[self._order].astype(float)
        parts = list(blocks(*self.values.shape))
        predictor = self.scale * sum(coef[block] @ self.values[block] for block in parts)
        weights = self.scale * predictor / (predictor @ predictor or 1.0)
        return np.concatenate([self.values[block] @ weights for block in parts])
