"""Confidence intervals for cross-validated scores."""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np
from scipy import stats

from neuromultiscale.evaluation.metrics import HeldOut, score
from neuromultiscale.evaluation.plan import EvaluationPlan
from neuromultiscale.models.inference.summaries import tails
from neuromultiscale.thresholds import INTERVAL_PROBABILITY

_, _UPPER_TAIL = tails(INTERVAL_PROBABILITY)
_MOST_BLOCKS = 100
# The jackknife sees a subject only as a test case. Each is also in the other folds' training
# sets, which can add as much variance again.
_TRAINING_FACTOR = 2.0
# With fewer subjects of a class, the jackknife's variance is too often near zero by luck.
LEAST_IN_CLASS = 10


class Estimate(NamedTuple):
    mean: float
    lower: float
    upper: float


def replicates(plan: EvaluationPlan, predictions: Sequence[np.ndarray]) -> dict[str, np.ndarray]:
    """Return each metric as (repeats, 1 + blocks): on all, and without each block of groups."""
    n_groups = plan.groups.max() + 1
    block = np.random.default_rng(plan.seed).permutation(n_groups)[plan.groups] % _MOST_BLOCKS
    weights = 1.0 * (block != np.arange(-1, block.max() + 1)[:, None])
    pairs = zip(plan.splits, predictions, strict=True)
    repeats = []
    for _, splits in groupby(pairs, lambda pair: pair[0].repeat):
        held_out = [
            HeldOut(plan.y[test], predicted, plan.y[train].mean(), weights[:, test])
            for (_, train, test), predicted in splits
        ]
        repeats.append(score(held_out, plan.is_binary))
    return {metric: np.array([repeat[metric] for repeat in repeats]) for metric in repeats[0]}


def _half_width(values: np.ndarray, plan: EvaluationPlan) -> tuple[float, float]:
    """Return the mean over repeats, and half of its confidence interval.

    If the score does not exist without some block, it rests on that block, and has no interval.
    """
    values = values[np.isfinite(values[:, 0])]
    if not len(values):
        return np.nan, np.nan
    whole = values[:, :1]
    exists = np.isfinite(values[:, 1:])
    if not exists.any(axis=0).all() or (plan.is_binary and _smaller_class(plan) < LEAST_IN_CLASS):
        return whole.mean(), np.nan
    left_out = np.where(exists, values[:, 1:], whole).mean(axis=0)
    variance = _TRAINING_FACTOR * (len(left_out) - 1) * left_out.var()
    if len(whole) > 1:
        variance += whole.var(ddof=1) / len(whole)
    n_informative = max(int((np.abs(left_out - whole.mean()) > 1e-12 * abs(whole.mean())).sum()), 2)
    return whole.mean(), stats.t.ppf(_UPPER_TAIL, n_informative - 1) * np.sqrt(variance)


def _smaller_class(plan: EvaluationPlan) -> int:
    return int(np.bincount(plan.y.astype(int)).min())


def _wilson(share: float, half: float, n_smaller_class: int) -> tuple[float, float]:
    """Bound it as a proportion that is known equally well. A perfect score shows no variance."""
    spread = share * (1 - share)
    ratio = half**2 / spread if spread > 0 else stats.norm.ppf(_UPPER_TAIL) ** 2 / n_smaller_class
    reach = np.sqrt(ratio * spread + ratio**2 / 4)
    return (share + ratio / 2 - reach) / (1 + ratio), (share + ratio / 2 + reach) / (1 + ratio)


def estimate(metric: str, values: np.ndarray, plan: EvaluationPlan) -> Estimate:
    """Return a score with its interval, which stays within the metric's range."""
    mean, half = _half_width(values, plan)
    if np.isnan(half):
        return Estimate(mean, np.nan, np.nan)
    if metric in ("auc", "balanced_accuracy"):
        return Estimate(mean, *_wilson(mean, half, _smaller_class(plan)))
    loss = 1 - mean if metric == "r2" else mean
    lower, upper = loss * np.exp(np.array([-half, half]) / loss) if loss > 0 else (0.0, 0.0)
    return Estimate(mean, 1 - upper, 1 - lower) if metric == "r2" else Estimate(mean, lower, upper)


def difference(first: np.ndarray, second: np.ndarray, plan: EvaluationPlan) -> Estimate:
    """Compare two models' scores on the same subjects."""
    mean, half = _half_width(first - second, plan)
    return Estimate(mean, mean - half, mean + half)
