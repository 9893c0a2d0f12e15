"""The main facts about a covariate's curve: where it changes, by how much, and how surely."""

from itertools import pairwise

import numpy as np
import pandas as pd

from neuromultiscale.models.additive.axes import Axis
from neuromultiscale.models.additive.priors import positions
from neuromultiscale.models.posterior import summarise

AVERAGE = "(average)"
# As shares of the mean curve's range: how far straight stretches may stray, and the least change.
_STRAYING, _MAJOR = 0.12, 0.15


def _corners(places: np.ndarray, mean: np.ndarray) -> list[int]:
    """Few bins, straight lines between which follow the curve (Douglas and Peucker 1973)."""
    corners = [0, len(mean) - 1]
    while True:
        misses = np.abs(mean - np.interp(places, places[corners], mean[corners]))
        if misses.max() <= _STRAYING * np.ptp(mean):
            return corners
        corners = sorted([*corners, int(misses.argmax())])


def _stretches(axis: Axis, curves: np.ndarray) -> list[tuple[int, int]]:
    """Neighbours that go the same way are joined, unless each is sure by itself."""
    mean, kept = curves.mean(axis=0)[: len(axis.values)], list[tuple[int, int]]()

    def is_sure(start: int, end: int) -> bool:
        return bool(summarise(curves[:, end] - curves[:, start])["selected"])

    for start, end in pairwise(_corners(positions(axis), mean)):
        change = mean[end] - mean[start]
        if abs(change) < _MAJOR * np.ptp(mean):
            continue
        follows = kept and kept[-1][1] == start and change * (mean[start] - mean[kept[-1][0]]) > 0
        if follows and not (is_sure(*kept[-1]) and is_sure(start, end)):
            start = kept.pop()[0]
        kept.append((start, end))
    return kept or [(0, len(mean) - 1)]


def main_changes(axis: Axis, levels: np.ndarray, names: list[str]) -> pd.DataFrame:
    """From `by_resolution`. If no change is sure, only the likeliest is kept."""
    n_ordered, labels = len(axis.values), [*axis.labels, AVERAGE]
    pairs = _stretches(axis, levels[-1]) if n_ordered > 1 else []
    others = range(n_ordered, len(axis.counts))
    pairs += (
        [(n_ordered, n_ordered + 1)]
        if len(others) == 2 and not n_ordered
        else [(-1, b) for b in others]
    )
    start, end = np.transpose(pairs or [(0, 0)])
    levels = np.pad(levels, ((0, 0), (0, 0), (0, 1)))  # Curves average zero.
    changes = levels[..., end] - levels[..., start]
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
