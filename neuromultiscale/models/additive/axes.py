"""A column as it comes, grouped into bins: ordered values first, and then categories."""

import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from neuromultiscale.errors import InputError, counted, listing, report
from neuromultiscale.models.columns import check_labels
from neuromultiscale.models.covariates import MISSING_CATEGORY, as_numbers, is_numeric, labels_of
from neuromultiscale.samplers.additive.pieces import Shapes, Terms

MOST_CATEGORIES = 100
_BAND = re.compile(
    r"\s*(?:[<>\u2264\u2265]=?\s*)?(\d+(?:\.\d+)?)\s*(?:\+|(?:[-\u2013]|to)\s*\d+(?:\.\d+)?)?\s*"
)


class Axis(NamedTuple):
    name: str
    values: list[float]  # Of the ordered bins. Bands are numbered from 0.
    bands: list[str]  # Their names, if they are text.
    categories: list[str]
    counts: list[int]  # Of the subjects in each bin.
    is_number: bool

    @property
    def shares(self) -> np.ndarray:
        return np.array(self.counts) / sum(self.counts)

    @property
    def labels(self) -> list[Any]:
        """Of every bin."""
        return [*(self.bands or self.values), *self.categories]

    def locate(self, column: pd.Series) -> np.ndarray:
        """Each subject's place among the bins: between two ordered ones, or NaN if unseen."""
        if not self.is_number:
            found = pd.Index(self.labels).get_indexer(labels_of(column)).astype(float)
            found[found < 0] = np.nan
        else:
            numbers = as_numbers(column)
            found = np.interp(numbers, self.values or [0], np.arange(len(self.values) or 1))
            found[np.isnan(numbers)] = len(self.values) if self.categories else np.nan
        if (unseen := np.isnan(found)).any():
            report(
                f"Training had no {self.name} {listing(np.unique(labels_of(column)[unseen]))}, so "
                f"for {counted(unseen.sum(), 'subject')} it is a random draw from those it had."
            )
        return found


def to_json(axes: Sequence[Axis]) -> str:
    return json.dumps(list(axes))


def from_json(text: str) -> list[Axis]:
    return [Axis(*entry) for entry in json.loads(text)]


def _group(numbers: np.ndarray, most_bins: int) -> tuple[np.ndarray, np.ndarray]:
    """Each bin's mean, and each number's bin. Ties never split."""
    values, bins, counts = np.unique(numbers, return_inverse=True, return_counts=True)
    if len(values) <= most_bins:
        return values, bins
    middle = (counts.cumsum() - counts / 2) / len(numbers)
    spread = (values - values[0]) / np.ptp(values)
    blend = 0.75 * middle + 0.25 * spread  # Sparse tails get more bins than their share.
    bins = np.unique((blend * most_bins).astype(int), return_inverse=True)[1][bins]
    return np.bincount(bins, numbers) / np.bincount(bins), bins


def _band_order(column: pd.Series, present: np.ndarray) -> list[str]:
    """The labels in order if they have one, as `22-25`, `26-30` and `36+` do. Otherwise none."""
    if isinstance(column.dtype, pd.CategoricalDtype) and column.cat.ordered:
        return [label for label in labels_of(pd.Series(column.cat.categories)) if label in present]
    starts = {label: float(band[1]) for label in present if (band := _BAND.fullmatch(label))}
    if len(starts) < len(present) or all(label.strip().isdigit() for label in present):
        return []  # Whole numbers that are text are codes.
    return sorted(present, key=lambda label: (starts[label], label.strip()[0] not in "<\u2264"))


def _text_axis(column: pd.Series, name: str) -> tuple[Axis, np.ndarray]:
    check_labels(column)
    labels = labels_of(column)
    present = np.unique(labels[labels != MISSING_CATEGORY])
    if len(present) > MOST_CATEGORIES:
        raise InputError(
            f"{name} is text with {len(present):,} categories ({listing(present, 3)}), and at most "
            f"{MOST_CATEGORIES} are allowed. If it is a number, convert it. If it names subjects "
            "or families, leave it out."
        )
    bands = list(map(str, _band_order(column, present)))
    categories = [] if bands else present.tolist()
    categories += [MISSING_CATEGORY] * (MISSING_CATEGORY in labels)
    bins, values = pd.Index(bands + categories).get_indexer(labels), np.arange(float(len(bands)))
    return Axis(name, values.tolist(), bands, categories, np.bincount(bins).tolist(), False), bins


def learn_axis(column: pd.Series, name: str, most_bins: int) -> tuple[Axis, np.ndarray]:
    """The axis, and each subject's bin."""
    if not is_numeric(column):
        return _text_axis(column, name)
    numbers, bins = as_numbers(column), np.zeros(len(column), int)
    missing = np.isnan(numbers)
    values, bins[~missing] = _group(numbers[~missing], most_bins)
    bins[missing], categories = len(values), [MISSING_CATEGORY] * bool(missing.any())
    return Axis(name, values.tolist(), [], categories, np.bincount(bins).tolist(), True), bins


def _padded(rows: Sequence[np.ndarray], width: int) -> np.ndarray:
    return np.array([np.pad(np.asarray(row, float), (0, width - len(row))) for row in rows])


def build_terms(
    axes: Sequence[Axis],
    bins: Sequence[np.ndarray],
    places: Sequence[np.ndarray],
    knots: Sequence[np.ndarray],
    shapes: Shapes,
) -> Terms:
    """The straight piece rises by 1 over three SDs, so that it is about as large as an edge."""
    shares, lines = [], []
    for axis in axes:
        counts = np.array(axis.counts[: len(axis.values)])
        shares.append(share := counts / max(counts.sum(), 1))
        centred = np.array(axis.values) - share @ axis.values
        lines.append(centred / (3 * np.sqrt(share @ centred**2) or 1))
    width = max(len(axis.counts) for axis in axes)
    return Terms(
        np.array(bins, np.uint16),
        _padded(places, width),
        _padded(lines, width),
        _padded(shares, width),
        _padded(knots, max(map(len, knots))),
        np.array(list(map(len, knots))),
        np.array([len(axis.values) for axis in axes]),
        np.array([len(axis.counts) for axis in axes]),
        shapes,
    )


def split_curves(curves: np.ndarray, axes: Sequence[Axis]) -> list[np.ndarray]:
    """From (..., bins of every covariate) to an array for each."""
    return np.split(curves, np.cumsum([len(axis.counts) for axis in axes])[:-1], axis=-1)
