"""Confidence intervals for the scores of held-out predictions."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

import numpy as np
from scipy import stats

from neuromultiscale.evaluation.folds import Split
from neuromultiscale.evaluation.metrics import HeldOut, score
from neuromultiscale.models.core.nesting import Nesting
from neuromultiscale.models.core.outcomes import OutcomeKind
from neuromultiscale.models.inference.summaries import tails
from neuromultiscale.thresholds import INTERVAL_PROBABILITY

_, _UPPER_TAIL = tails(INTERVAL_PROBABILITY)
_MOST_BLOCKS = 100
# The jackknife sees a subject only as a test case. In cross-validation each is also in the other
# folds' training sets, which can add as much variance again.
_TRAINING_FACTOR = 2.0
# With fewer subjects of a class, the jackknife's variance is too often near zero by luck.
LEAST_IN_CLASS = 10
_PROPORTIONS = {"auc", "balanced_accuracy", "concordance", "coverage"}
_UNBOUNDED = {"mean_error", "slope"}


class Estimate(NamedTuple):
    mean: float
    lower: float
    upper: float


@dataclass(frozen=True)
class ScoredSample:
    """The rows that are scored. Those of an external cohort are one split, which trains on none."""

    y: np.ndarray
    outcome: OutcomeKind
    nesting: Nesting
    splits: list[Split]
    training_means: Sequence[float | np.ndarray]  # Of each split, as `HeldOut` has them.
    seed: int

    @cached_property
    def weights(self) -> np.ndarray:
        """(1 + blocks, rows): all the rows, and then all but each block of groups.

        The subjects of a cohort that is a single group take the place of groups.
        """
        units = self.nesting.independent_units()
        block = np.random.default_rng(self.seed).permutation(units.max() + 1)[units] % _MOST_BLOCKS
        return 1.0 * (block != np.arange(-1, block.max() + 1)[:, None])

    def n_limiting(self, metric: str) -> int:
        """Count the subjects that a score of classes rests on, or for a number, all of them.

        Those are the subjects outside the commonest class. Balanced accuracy weights all classes
        alike, so it rests on the rarest.
        """
        subject = self.nesting.subject
        if not self.outcome.labels:
            return int(subject.max()) + 1
        is_of_class = [self.y == label for label in np.unique(self.y)]
        counted_rows = is_of_class if metric == "balanced_accuracy" else np.invert(is_of_class)
        return min(len(np.unique(subject[rows])) for rows in counted_rows)


def replicates(sample: ScoredSample, predictions: Sequence[np.ndarray]) -> dict[str, np.ndarray]:
    """Return each metric as (repeats, 1 + blocks): on all, and without each block of groups."""
    splits = zip(sample.splits, predictions, sample.training_means, strict=True)
    repeats = []
    for _, of_repeat in groupby(splits, lambda each: each[0].repeat):
        held_out = [
            HeldOut(sample.y[split.test], predicted, mean, sample.weights[:, split.test])
            for split, predicted, mean in of_repeat
        ]
        repeats.append(score(held_out, sample.outcome.kind))
    return {metric: np.array([repeat[metric] for repeat in repeats]) for metric in repeats[0]}


def _half_width(metric: str, values: np.ndarray, sample: ScoredSample) -> tuple[float, float]:
    """Return the mean over repeats, and half of its confidence interval.

    If the score does not exist without some block, it rests on that block, and has no interval.
    """
    values = values[np.isfinite(values[:, 0])]
    if not len(values):
        return np.nan, np.nan
    whole = values[:, :1]
    exists = np.isfinite(values[:, 1:])
    has_few = sample.outcome.labels and sample.n_limiting(metric) < LEAST_IN_CLASS
    if has_few or not exists.any(axis=0).all():
        return whole.mean(), np.nan
    left_out = np.where(exists, values[:, 1:], whole).mean(axis=0)
    variance = (len(left_out) - 1) * left_out.var()
    if len(sample.splits[0].train):
        variance *= _TRAINING_FACTOR
    if len(whole) > 1:
        variance += whole.var(ddof=1) / len(whole)
    n_informative = max(int((np.abs(left_out - whole.mean()) > 1e-12 * abs(whole.mean())).sum()), 2)
    return whole.mean(), stats.t.ppf(_UPPER_TAIL, n_informative - 1) * np.sqrt(variance)


def _wilson(share: float, half: float, n_subjects: int) -> tuple[float, float]:
    """Bound it as a proportion that is known equally well. A perfect score shows no variance."""
    spread = share * (1 - share)
    ratio = half**2 / spread if spread > 1e-12 else stats.norm.ppf(_UPPER_TAIL) ** 2 / n_subjects
    reach = np.sqrt(ratio * spread + ratio**2 / 4)
    return (share + ratio / 2 - reach) / (1 + ratio), (share + ratio / 2 + reach) / (1 + ratio)


def _fisher(r: float, half: float) -> tuple[float, float]:
    if abs(r) == 1:
        return r, r
    lower, upper = np.tanh(np.arctanh(r) + np.array([-half, half]) / (1 - r**2))
    return lower, upper


def estimate(metric: str, values: np.ndarray, sample: ScoredSample) -> Estimate:
    """Return a score with its interval, which stays within the metric's range."""
    mean, half = _half_width(metric, values, sample)
    if np.isnan(half) or metric in _UNBOUNDED:
        return Estimate(mean, mean - half, mean + half)
    if metric in _PROPORTIONS:
        return Estimate(mean, *_wilson(mean, half, sample.n_limiting(metric)))
    if metric == "r":
        return Estimate(mean, *_fisher(mean, half))
    loss = 1 - mean if metric == "r2" else mean
    lower, upper = loss * np.exp(np.array([-half, half]) / loss) if loss > 0 else (0.0, 0.0)
    return Estimate(mean, 1 - upper, 1 - lower) if metric == "r2" else Estimate(mean, lower, upper)


def _doubt_if_perfect(metric: str, values: np.ndarray, sample: ScoredSample) -> float:
    """Say how far below 1 a perfect score could be, which the jackknife cannot see."""
    if metric not in _PROPORTIONS or not np.allclose(values[:, 0], 1):
        return 0.0
    return 1 - estimate(metric, values, sample).lower


def difference(metric: str, ours: np.ndarray, theirs: np.ndarray, sample: ScoredSample) -> Estimate:
    """Bound the difference between two models' replicates on the same subjects."""
    if metric in _PROPORTIONS and np.allclose(theirs, 0.5, rtol=0):  # Chance has no error.
        return Estimate(*(bound - 0.5 for bound in estimate(metric, ours, sample)))
    mean, half = _half_width(metric, ours - theirs, sample)
    below = np.hypot(half, _doubt_if_perfect(metric, ours, sample))
    above = np.hypot(half, _doubt_if_perfect(metric, theirs, sample))
    return Estimate(mean, mean - below, mean + above)
