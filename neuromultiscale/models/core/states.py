"""What a fitted model keeps beside its draws, in order to summarise and predict.

Each family adds fields to one of these: arrays, values that JSON can hold, or dataclasses of those.
"""

from dataclasses import dataclass

import numpy as np

from neuromultiscale.models.core.outcomes import Classes
from neuromultiscale.models.design.centring import Centring
from neuromultiscale.models.design.covariates import CovariateCoding
from neuromultiscale.models.design.points import PointIndex
from neuromultiscale.models.inference.diagnostics import ChainDiagnostics
from neuromultiscale.models.inference.runs import RunDiagnostics

Diagnostics = RunDiagnostics | ChainDiagnostics


@dataclass(frozen=True)
class FittedState:
    diagnostics: Diagnostics


@dataclass(frozen=True)
class ScalarState(FittedState):
    classes: Classes | None  # None for a regressor.


@dataclass(frozen=True)
class BrainState(ScalarState):
    centring: Centring
    coding: CovariateCoding


@dataclass(frozen=True)
class PointState(BrainState):
    index: PointIndex
    pattern: np.ndarray  # The activation pattern at each point.
