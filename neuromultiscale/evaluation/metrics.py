"""Scores of held-out predictions, under many weightings of the subjects at once."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

# Keeps one confident mistake from making the log loss infinite.
_LEAST_PROBABILITY = 1e-12


class HeldOut(NamedTuple):
    """One split's test subjects."""

    observed: np.ndarray
    predicted: np.ndarray
    training_mean: float
    weights: np.ndarray  # (weightings, subjects)


def _pairs(split: HeldOut) -> np.ndarray:
    """Return the weight of the (positive, negative) pairs in the right order, and of all pairs."""
    order = np.argsort(split.predicted)
    ties = np.unique(split.predicted[order], return_index=True)[1]
    by_class = [(split.weights * (split.observed == label))[:, order] for label in (0, 1)]
    negative, positive = (np.add.reduceat(weights, ties, axis=1) for weights in by_class)
    right = (positive * (negative.cumsum(axis=1) - negative / 2)).sum(axis=1)
    return np.array([right, positive.sum(axis=1) * negative.sum(axis=1)])


def _binary_scores(splits: Sequence[HeldOut], pooled: HeldOut) -> dict[str, np.ndarray]:
    """Pairs are compared within a split, since splits' models differ in their intercepts."""
    y, probability, _, weights = pooled
    right, pairs = np.sum([_pairs(split) for split in splits], axis=0)
    calls = np.concatenate([np.sign(split.predicted - split.training_mean) for split in splits])
    correct = (1 + calls * (2 * y - 1)) / 2
    recalls = [weights @ (correct * (y == label)) / (weights @ (y == label)) for label in (0, 1)]
    loss = -np.log(np.where(y == 1, probability, 1 - probability).clip(_LEAST_PROBABILITY))
    return {
        "auc": right / pairs,
        "balanced_accuracy": np.mean(recalls, axis=0),
        "log_loss": weights @ loss / weights.sum(axis=1),
    }


def _continuous_scores(pooled: HeldOut) -> dict[str, np.ndarray]:
    y, predicted, _, weights = pooled
    total = weights.sum(axis=1)
    centred = y - y.mean()
    spread = weights @ centred**2 - (weights @ centred) ** 2 / total
    errors = y - predicted
    return {"r2": 1 - weights @ errors**2 / spread, "mae": weights @ np.abs(errors) / total}


def score(splits: Sequence[HeldOut], is_binary: bool) -> dict[str, np.ndarray]:
    """Return each metric of one repeat, for each weighting. The main metric comes first."""
    observed, predicted, _, weights = map(np.hstack, zip(*splits, strict=True))
    pooled = HeldOut(observed, predicted, np.nan, weights)
    with np.errstate(invalid="ignore", divide="ignore"):
        return _binary_scores(splits, pooled) if is_binary else _continuous_scores(pooled)
