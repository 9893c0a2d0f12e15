"""Continuous and binary outcomes, as samplers take them."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, ndtr
from sklearn.utils.multiclass import type_of_target

from neuromultiscale.errors import InputError, counted, listing
from neuromultiscale.models.core.validation import check_between, check_choice
from neuromultiscale.samplers.core.likelihoods import FAMILIES, GAUSSIAN, Outcome

INVERSE_LINKS = {"logit": expit, "probit": ndtr}


class Classes(NamedTuple):
    """The labels of a classifier's outcome, and its link."""

    labels: list[Any]  # Sorted.
    positive: int  # The index of the label that positive coefficients favour.
    link: str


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


def continuous_outcome(y: np.ndarray, noise_variance: float | None) -> ScaledOutcome:
    """Standardise a number, along with its noise variance if that is known."""
    centre = y.mean()
    scale = y.std()
    variance = np.nan
    if noise_variance is not None:
        check_between("noise_variance", noise_variance, 0)
        variance = float(noise_variance / scale**2)
    return ScaledOutcome(Outcome(GAUSSIAN, (y - centre) / scale, len(y), variance), centre, scale)


def binary_outcome(y: np.ndarray, link: str, positive_class: Any) -> ScaledOutcome:
    """Code the positive class as 1, and the other as 0."""
    check_choice("link", link, INVERSE_LINKS)
    if type_of_target(y, input_name="y") == "continuous":
        raise InputError("y is continuous, and a classifier needs labels. Use the regressor.")
    distinct, counts = np.unique(y, return_counts=True)
    labels = distinct.tolist()
    found = listing(f"{label!r} ({n:,})" for label, n in zip(labels, counts, strict=True))
    if len(labels) != 2:
        raise InputError(
            f"Only binary classification is supported, but y has {found}. "
            f"Give it subjects of two classes, not {'one class' if len(labels) < 2 else 'more'}"
            f" ({counted(len(y), 'subject')} in all)."
        )
    positive = labels[1] if positive_class is None else positive_class
    if positive not in labels:
        raise InputError(f"positive_class is {positive!r}, but y has {found}.")
    outcome = Outcome(FAMILIES[link], (y == positive).astype(float), len(y))
    return ScaledOutcome(outcome, classes=Classes(labels, labels.index(positive), link))
