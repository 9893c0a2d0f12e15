"""Numbers, classes and ordered ratings, as samplers take them."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, ndtr, softmax
from scipy.stats import rankdata, zscore

from neuromultiscale.models.core.validation import check_between
from neuromultiscale.samplers.core.likelihoods import GAUSSIAN, Outcome

INVERSE_LINKS = {"logit": expit, "probit": ndtr}


CLASS = "class"  # It names a dimension of draws, and a column of tables.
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
    temperature
        The posterior probabilities of unordered classes are raised to its inverse.
    """

    labels: list[Any]
    positive: int
    link: str
    order: list[int] | None = None
    temperature: float = 1.0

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

    def favoured(self, is_each: bool) -> str:
        """Say what a positive coefficient favours. `is_each` means that each class has its own."""
        label = self.labels[self.positive]
        if self.kind == BINARY:
            return f"{label} over {self.labels[1 - self.positive]}"
        if self.kind == ORDERED:
            return f"a higher rating, from {self.labels[self.coded[0]]} up to {label}"
        return "its class over the others" if is_each else f"{label} over the other classes"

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

    @property
    def n_classes(self) -> int:
        return len(self.classes.labels) if self.classes else 0

    def stand_ins(self) -> list[Outcome]:
        """Return numbers or pairs of classes that stand for it where a prior is being set.

        Ratings become standardised ranks, and each unordered class is set against the rest.
        """
        values = self.outcome.values
        if self.kind == ORDERED:
            return [Outcome(GAUSSIAN, zscore(rankdata(values)), len(values))]
        if self.kind == UNORDERED:
            return [self.outcome._replace(values=1.0 * (values == k)) for k in np.unique(values)]
        return [self.outcome]


def continuous_outcome(y: np.ndarray, noise_variance: float | None) -> ScaledOutcome:
    """Standardise a number, along with its noise variance if that is known."""
    centre = y.mean()
    scale = y.std()
    variance = np.nan
    if noise_variance is not None:
        check_between("noise_variance", noise_variance, 0)
        variance = float(noise_variance / scale**2)
    return ScaledOutcome(Outcome(GAUSSIAN, (y - centre) / scale, len(y), variance), centre, scale)


def class_probabilities(
    predictor: np.ndarray, classes: Classes, thresholds: np.ndarray | None
) -> np.ndarray:
    """Return (classes, subjects, draws), with the classes in the order of their numbers.

    `predictor` is (subjects, draws), after an axis of classes if each has its own. `thresholds` is
    (draws, classes - 1) for ordered classes.
    """
    if classes.kind == UNORDERED:
        return softmax(predictor, axis=0)
    inverse_link = INVERSE_LINKS[classes.link]
    if thresholds is None:
        return inverse_link(np.array([-predictor, predictor]))
    edges = np.pad(thresholds.T, [(1, 1), (0, 0)], constant_values=[(-np.inf, np.inf), (0, 0)])
    lower = edges[:-1, None] - predictor
    upper = edges[1:, None] - predictor
    side = np.where(lower + upper > 0, -1, 1)  # The nearer tail keeps its digits.
    return abs(inverse_link(side * upper) - inverse_link(side * lower))


def tempered(probabilities: np.ndarray, temperature: float) -> np.ndarray:
    """Raise (subjects, classes) probabilities to the inverse of a temperature, and normalise."""
    if temperature == 1:
        return probabilities
    powers = probabilities ** (1 / temperature)
    return powers / powers.sum(axis=1, keepdims=True)
