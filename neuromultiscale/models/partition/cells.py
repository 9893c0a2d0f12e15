"""How the Voronoi and the functional estimators differ: in their points, and in their cells."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from neuromultiscale.errors import InputError
from neuromultiscale.models.core.validation import check_choice
from neuromultiscale.models.design.points import Points, locate_points
from neuromultiscale.models.partition.geometry import Geometry, StepGeometry, VoronoiGeometry


@dataclass(frozen=True)
class VoronoiCells:
    coords: Any
    mask: Any
    regions: Any

    default_counts = (20, 80, 320)
    default_moves = 4000
    takes_tensors = True
    n_copies = 1.34  # Of the values in single precision, that the sampler holds.
    arrange = staticmethod(VoronoiGeometry.arrange)

    def locate(self, X: Any, covariates: list[str]) -> Points:
        return locate_points(X, covariates, self.coords, self.mask, self.regions)


@dataclass(frozen=True)
class StepCells:
    edges: str

    default_counts = (16, 40, 100)
    default_moves = 6000
    takes_tensors = False
    n_copies = 32.0

    def locate(self, X: Any, covariates: list[str]) -> Points:
        check_choice("edges", self.edges, ("smooth", "step"))
        points = locate_points(X, covariates, None, None, None)
        if points.X.ndim != 2:
            raise InputError(
                f"X must be subjects by positions on a curve, but its shape is {points.X.shape}. "
                "For images and volumes, use the Voronoi estimators."
            )
        return points

    def arrange(self, coords: np.ndarray, domains: np.ndarray) -> tuple[np.ndarray, Geometry]:
        return StepGeometry.arrange(len(coords), self.edges == "smooth")
