"""Scores of held-out predictions, under many weightings of the rows at once."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from neuromultiscale.models.core.outcomes import BINARY, CONTINUOUS, ORDERED, UNORDERED

# Keeps one confident mistake from making the log loss infinite.
_LEAST_PROBABILITY = 1e-12
_ROUNDING = 1e-10


class HeldOut(NamedTuple):
    """One split's test rows."""

    observed: np.ndarray  # Numbers, or classes that are numbered from 0.
    predicted: np.ndarray  # (rows,), or for over two classes, (rows, classes).
    training_mean: float | np.ndarray  # For over two classes, it is the share of each.
    weights: np.ndarray  # (weightings, rows)


def by_class(probability: float | np.ndarray, is_binary: bool) -> np.ndarray:
    """Give two classes a last axis with the probability of each, as more classes have."""
    return np.stack([1 - probability, probability], -1) if is_binary else np.asarray(probability)


def balanced_calls(probabilities: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Call the class whose probability is the largest multiple of its share in training.

    Return (rows, classes), in which classes that tie divide the call.
    """
    ratios = probabilities / np.where(shares > 0, shares, np.inf)
    is_largest = ratios >= (1 - _ROUNDING) * ratios.max(axis=1, keepdims=True)
    return is_largest / is_largest.sum(axis=1, keepdims=True)


def _pooled_mean(splits: Sequence[HeldOut], values: Sequence[np.ndarray]) -> np.ndarray:
    weights = np.hstack([split.weights for split in splits])
    return weights @ np.concatenate(values) / weights.sum(axis=1)


def _pairs(
    ranking: np.ndarray, weights: np.ndarray, is_higher: np.ndarray, is_lower: np.ndarray
) -> np.ndarray:
    """Return the weight of the (higher, lower) pairs that are ranked so, and of all such pairs."""
    order = np.argsort(ranking)
    ties = np.unique(ranking[order], return_index=True)[1]
    higher = np.add.reduceat((weights * is_higher)[:, order], ties, axis=1)
    lower = np.add.reduceat((weights * is_lower)[:, order], ties, axis=1)
    right = (higher * (lower.cumsum(axis=1) - lower / 2)).sum(axis=1)
    return np.array([right, higher.sum(axis=1) * lower.sum(axis=1)])


def _auc(splits: Sequence[HeldOut], labels: Sequence[int]) -> np.ndarray:
    """Average these classes' AUCs against the rest, weighting each by its size.

    Pairs are compared within a split, since splits' models differ in their intercepts.
    """
    total = sizes = np.zeros(len(splits[0].weights))
    for label in labels:
        counts = [
            _pairs(p[:, label], weights, y == label, y != label) for y, p, _, weights in splits
        ]
        right, pairs = np.sum(counts, axis=0)
        size = _pooled_mean(splits, [split.observed == label for split in splits])
        total = total + np.where(pairs > 0, size * right / pairs, 0)
        sizes = sizes + size * (pairs > 0)
    return total / sizes


def _of_observed(split: HeldOut, values: np.ndarray) -> np.ndarray:
    return values[np.arange(len(values)), split.observed.astype(int)]


def _balanced_accuracy(splits: Sequence[HeldOut]) -> np.ndarray:
    calls = [balanced_calls(split.predicted, np.asarray(split.training_mean)) for split in splits]
    correct = np.concatenate(list(map(_of_observed, splits, calls)))
    y = np.concatenate([split.observed for split in splits])
    weights = np.hstack([split.weights for split in splits])
    is_of_class = y[:, None] == np.unique(y)
    return np.mean((weights * correct) @ is_of_class / (weights @ is_of_class), axis=1)


def _log_loss(splits: Sequence[HeldOut]) -> np.ndarray:
    probabilities = [_of_observed(split, split.predicted) for split in splits]
    return _pooled_mean(splits, [-np.log(p.clip(_LEAST_PROBABILITY)) for p in probabilities])


def _class_scores(splits: Sequence[HeldOut]) -> dict[str, np.ndarray]:
    n_classes = splits[0].predicted.shape[1]
    return {
        "auc": _auc(splits, [1] if n_classes == 2 else range(n_classes)),
        "balanced_accuracy": _balanced_accuracy(splits),
        "log_loss": _log_loss(splits),
    }


def _binary_scores(splits: Sequence[HeldOut]) -> dict[str, np.ndarray]:
    return _class_scores(
        [HeldOut(y, by_class(p, True), by_class(share, True), w) for y, p, share, w in splits]
    )


def expected_rating(probabilities: np.ndarray) -> np.ndarray:
    """Count steps above the lowest rating. Rows with the same probabilities tie exactly."""
    return (probabilities * np.arange(probabilities.shape[1])).sum(axis=1)


def _rating_scores(splits: Sequence[HeldOut]) -> dict[str, np.ndarray]:
    """Rank by the expected rating. The median rating has the least absolute error."""
    counts = [
        _pairs(expected_rating(probabilities), weights, y == rating, y < rating)
        for y, probabilities, _, weights in splits
        for rating in np.unique(y)
    ]
    right, pairs = np.sum(counts, axis=0)
    errors = [np.abs(y - (p.cumsum(axis=1) < 0.5).sum(axis=1)) for y, p, _, _ in splits]
    return {
        "concordance": right / pairs,
        "mae_steps": _pooled_mean(splits, errors),
        "log_loss": _log_loss(splits),
    }


def cross_products(first: np.ndarray, second: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Sum the products of the deviations from each weighting's means."""
    first = first - first.mean()
    second = second - second.mean()
    return weights @ (first * second) - (weights @ first) * (weights @ second) / weights.sum(axis=1)


def _correlation(splits: Sequence[HeldOut]) -> np.ndarray:
    """Average the splits' correlations by their degrees of freedom. Constant predictions have 0.

    Pooled predictions would correlate negatively with an outcome that cannot be predicted, since
    a split's intercept is high when the mean of its test rows is low.
    """
    least_spread = _ROUNDING * np.concatenate([split.observed for split in splits]).var()
    total = degrees = np.zeros(len(splits[0].weights))
    for y, predicted, _, weights in splits:
        spread = cross_products(y, y, weights)
        predicted_spread = cross_products(predicted, predicted, weights)
        r = cross_products(y, predicted, weights) / np.sqrt(spread * predicted_spread)
        varies = spread > least_spread
        weight = varies * np.maximum(weights.sum(axis=1) - 2, 0)
        total = total + weight * np.where(varies & (predicted_spread > least_spread), r, 0)
        degrees = degrees + weight
    return (total / degrees).clip(-1, 1)


def _continuous_scores(splits: Sequence[HeldOut]) -> dict[str, np.ndarray]:
    y, predicted, _, weights = map(np.hstack, zip(*splits, strict=True))
    errors = y - predicted
    return {
        "r2": 1 - weights @ errors**2 / cross_products(y, y, weights),
        "r": _correlation(splits),
        "mae": _pooled_mean(splits, [np.abs(errors)]),
    }


_SCORES = {
    CONTINUOUS: _continuous_scores,
    BINARY: _binary_scores,
    UNORDERED: _class_scores,
    ORDERED: _rating_scores,
}


def score(splits: Sequence[HeldOut], kind: str) -> dict[str, np.ndarray]:
    """Return each metric of one repeat, for each weighting. The main metric comes first."""
    with np.errstate(invalid="ignore", divide="ignore"):
        return _SCORES[kind](splits)
