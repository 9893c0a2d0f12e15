"""Numbers, classes and ordered ratings, as samplers take them."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, ndtr

from neuromultiscale.models.core.validation import check_between
from neuromultiscale.samplers.core.likelihoods import GAUSSIAN, Outcome

INVERSE_LINKS = {"logit": expit, "probit": ndtr}


CONTINUOUS = "continuous"
BINARY = "binary"
UNORDERED = "unordered"
ORDERED = "ordered"


class OutcomeKind(NamedTuple):
    """What is predicted. `encode_outcome` numbers the `labels` from 0. A number has none."""

    kind: str
    labels: list[Any]


class Classes(NamedTuple):
    """The labels of a classifier's outcome, and its link.

    Attributes
    ----------
    labels
        They are sorted.
    positive
        It is the index of the label that positive coefficients favour, unless each has its own.
    order
        For over two ordered classes, it has the labels' indices from the lowest rating up.
    """

    labels: list[Any]
    positive: int
    link: str
    order: list[int] | None = None

    @property
    def kind(self) -> str:
        if len(self.labels) == 2:
            return BINARY
        return ORDERED if self.order else UNORDERED

    @property
    def coded(self) -> list[int]:
        """The index among `labels` of class number 0, of number 1, and so on."""
        if self.kind == BINARY:
            return [1 - self.positive, self.positive]
        return self.order or list(range(len(self.labels)))

    def describe(self) -> OutcomeKind:
        return OutcomeKind(self.kind, [self.labels[index] for index in self.coded])


class GroupScales(NamedTuple):
    """How to read a fit to whitened rows as a fit to the subjects.

    Attributes
    ----------
    intercept, origin
        They are the value of the intercept's column, and the means that the covariates' basis lost.
    group_ratios, error_ratio
        They are the variances between and within groups, over that of the rows' noise. The first
        has evenly spaced quantiles of its posterior.
    other_variance
        It is what else a new subject's outcome varies by, in the user's units.
    least_variance
        `group_ratios` multiply at least this, which is the noise at which they were learned. A fit
        that leaves less noise within groups has not thereby explained their differences.
    """

    intercept: float
    origin: np.ndarray
    group_ratios: np.ndarray = np.zeros(1)
    error_ratio: float = 1.0
    other_variance: float = 0.0
    least_variance: float = 0.0


class ScaledOutcome(NamedTuple):
    """An outcome whose values in the user's units are `centre + scale * outcome.values`."""

    outcome: Outcome
    centre: float = 0.0
    scale: float = 1.0
    classes: Classes | None = None
    groups: GroupScales | None = None  # It is None if the rows are the subjects.

    @property
    def is_gaussian(self) -> bool:
        return self.outcome.family == GAUSSIAN

    @property
    def kind(self) -> str:
        return self.classes.kind if self.classes else CONTINUOUS


def continuous_outcome(y: np.ndarray, noise_variance: float | None) -> ScaledOutcome:
    """Standardise a number, along with its noise variance if that is known."""
    centre = y.mean()
    scale = y.std()
    variance = np.nan
    if noise_variance is not None:
        check_between("noise_variance", noise_variance, 0)
        variance = float(noise_variance / scale**2)
    return ScaledOutcome(Outcome(GAUSSIAN, (y - centre) / scale, len(y), variance), centre, scale)
