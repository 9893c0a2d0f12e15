"""The main facts about a covariate's curve: where it changes, by how much, and how surely."""

from itertools import combinations, pairwise
from typing import Any

import numpy as np
import pandas as pd

from neuromultiscale.errors import report
from neuromultiscale.models.additive.axes import Axis
from neuromultiscale.models.additive.priors import positions
from neuromultiscale.models.covariates import MISSING_CATEGORY
from neuromultiscale.models.posterior import summarise

AVERAGE = "(average)"
# As shares of the mean curve's range. Straight stretches may stray from the curve by three
# posterior SDs, within these bounds. A change gets a row if it is major, or notable and sure.
_LEAST_STRAYING, _MOST_STRAYING, _MAJOR, _NOTABLE = 0.03, 0.12, 0.15, 0.04


def _change(curves: np.ndarray, start: Any, end: Any) -> np.ndarray:
    """Rounding error must not lend a sign to a change that is zero."""
    change, sizes = curves[..., end] - curves[..., start], np.abs(curves).max()
    return np.where(np.abs(change) > 1e-10 * sizes, change, 0.0)


def _corners(places: np.ndarray, mean: np.ndarray, straying: float) -> list[int]:
    """Few bins, straight lines between which follow the curve (Douglas and Peucker 1973)."""
    corners = [0, len(mean) - 1]
    while True:
        misses = np.abs(mean - np.interp(places, places[corners], mean[corners]))
        if not misses.max() > straying:
            return corners
        corners = sorted([*corners, int(misses.argmax())])


def _widen(curves: np.ndarray, places: np.ndarray, corners: list[int]) -> None:
    """A jump's size is much surer over a stretch that holds all the places where it may lie."""
    reach = max(len(places) // 80, 3)  # In bins, at either end.
    for corner in corners[1:-1]:  # A jump takes in its own short shoulders.
        around = corners[corners.index(corner) - 1 : corners.index(corner) + 2]
        sizes, length = np.diff(curves.mean(axis=0)[around]), np.ptp(places[around])
        lesser = np.abs(sizes).argmin()
        if 0 < sizes[lesser] / (sizes[1 - lesser] or 1) < 0.2 and length < 0.05:
            corners.remove(corner)
    slopes = np.abs(np.diff(curves.mean(axis=0)[corners]) / np.diff(places[corners]))
    for place in np.argsort(-slopes):
        start, end = corners[place : place + 2]
        is_steeper = (
            np.pad(slopes, 1, constant_values=np.inf)[[place, place + 2]] < slopes[place] / 3
        )
        first = max(start - reach, corners[place - 1] + 1) if is_steeper[0] else start
        last = min(end + reach, corners[place + 2] - 1) if is_steeper[1] else end
        starts, ends = np.mgrid[first : start + 1, end : last + 1].reshape(2, -1)
        changes = _change(curves, starts, ends) * np.sign(_change(curves, start, end).mean())
        cost = 0.15 * changes.mean() * (ends - starts) / reach  # To the lower bound.
        best = (np.quantile(changes, 0.025, axis=0) - cost).argmax()
        corners[place : place + 2] = int(starts[best]), int(ends[best])


def _stretches(axis: Axis, curves: np.ndarray) -> list[tuple[int, int]]:
    """Neighbours that go the same way are joined, unless each is sure and they differ in slope."""
    mean, places, kept = curves.mean(axis=0), positions(axis), list[tuple[int, int]]()
    if not (span := np.ptp(mean)):
        return [(0, len(mean) - 1)]

    def is_sure(start: int, end: int) -> bool:
        return bool(summarise(_change(curves, start, end))["selected"])

    def slope(start: int, end: int) -> float:
        return float((mean[end] - mean[start]) / (places[end] - places[start]))

    straying = np.clip(
        3 * np.median(curves.std(axis=0)), _LEAST_STRAYING * span, _MOST_STRAYING * span
    )
    _widen(curves, places, corners := _corners(places, mean, straying))
    for start, end in pairwise(corners):
        size = abs(mean[end] - mean[start]) / span
        if size < (_NOTABLE if is_sure(start, end) else _MAJOR):
            continue
        if kept and kept[-1][1] == start and (ratio := slope(*kept[-1]) / slope(start, end)) > 0:
            is_apart = is_sure(*kept[-1]) and is_sure(start, end) and not 2 / 3 < ratio < 3 / 2
            start = start if is_apart else kept.pop()[0]
        kept.append((start, end))
    return kept or [(0, len(mean) - 1)]


def _pairs(axis: Axis, curves: np.ndarray) -> list[tuple[int, int]]:
    """The bins that each row compares. Bin -1 is the average."""
    n_ordered = len(axis.values)
    pairs = _stretches(axis, curves[:, :n_ordered]) if n_ordered > 1 else []
    named = [name for name in axis.categories if name != MISSING_CATEGORY]
    if len(named) == 2:
        return [(0, 1), *((-1, place) for place in range(2, len(axis.counts)))]
    return pairs + [(-1, place) for place in range(n_ordered, len(axis.counts))] or [(0, 0)]


def report_rivals(axes: list[Axis], curves: list[np.ndarray], bins: list[np.ndarray]) -> None:
    """Two covariates that stand in for each other would otherwise both seem to do nothing."""
    some = slice(None, None, 1 + len(bins[0]) // 200)
    effects = np.array([own[:, at[some]] for own, at in zip(curves, bins, strict=True)])
    means = effects.mean(axis=1)
    errors = (effects - means[:, None]).reshape(len(axes), -1)
    spread, size = errors @ errors.T / effects.shape[1], means @ means.T
    for one, other in combinations(range(len(axes)), 2):
        pair = np.ix_([one, other], [one, other])
        if spread[pair].sum() < min(
            spread[one, one] / 3, spread[other, other] / 3, size[pair].sum() / 4
        ):
            report(
                f"{axes[one].name} and {axes[other].name} stand in for each other: together they "
                "have an effect, but its split between them is unsure. Fit again with one of them."
            )


def main_changes(axis: Axis, levels: np.ndarray, names: list[str]) -> pd.DataFrame:
    """From `by_resolution`. If no change is sure, only the likeliest is kept."""
    (start, end), labels = np.transpose(_pairs(axis, levels[-1])), [*axis.labels, AVERAGE]
    changes = _change(np.pad(levels, ((0, 0), (0, 0), (0, 1))), start, end)  # Curves average zero.
    means = changes.mean(axis=1)
    table = pd.DataFrame(
        {
            "covariate": axis.name,
            "start": pd.Series([labels[place] for place in start], dtype=object),
            "end": pd.Series([labels[place] for place in end], dtype=object),
            **summarise(changes[-1]),
            "level": np.array(names)[
                (means * np.sign(means[-1]) >= abs(means[-1]) / 2).argmax(axis=0)
            ],
        }
    ).drop(columns="inclusion")
    return table if table["selected"].any() else table.loc[[table["sign_probability"].idxmax()]]
