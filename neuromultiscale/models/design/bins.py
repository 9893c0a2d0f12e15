"""A covariate as it comes, grouped into bins: ordered values first, and then categories."""

import math
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from neuromultiscale.models.core.nesting import check_nesting
from neuromultiscale.models.design import categories
from neuromultiscale.models.design.categories import MISSING_CATEGORY, subjects_in_each
from neuromultiscale.models.design.columns import as_numbers, is_numeric
from neuromultiscale.models.design.outliers import NumberLimits, limited
from neuromultiscale.models.design.units import refuse_other_units

MOST_CATEGORIES = 100
_LEAST_SUBJECTS = 2  # In a bin. Otherwise its value, or its label, would be one subject's own.
_RARE_CATEGORY = "(rare)"  # It pools the categories that have fewer.
_BAND = re.compile(
    r"\s*(?:[<>\u2264\u2265]=?\s*)?(\d+(?:\.\d+)?)\s*(?:\+|(?:[-\u2013]|to)\s*\d+(?:\.\d+)?)?\s*"
)


class Bins(NamedTuple):
    """One covariate's bins."""

    name: str
    values: list[float]  # Of the ordered bins. Bands are numbered from 0.
    bands: list[str]  # Their names, if they are text.
    categories: list[str]
    counts: list[int]  # Of the rows in each bin.
    is_number: bool
    limits: NumberLimits | None = None

    @property
    def n_bins(self) -> int:
        return len(self.counts)

    @property
    def n_ordered(self) -> int:
        return len(self.values)

    @property
    def shares(self) -> np.ndarray:
        return np.array(self.counts) / sum(self.counts)

    @property
    def labels(self) -> list[Any]:
        return [*(self.bands or self.values), *self.categories]

    @property
    def positions(self) -> np.ndarray:
        """From 0 to 1: halfway between the ordered bins' ranks and values, to suit any skew."""
        if self.n_ordered < 2:
            return np.zeros(self.n_ordered)
        values = np.array(self.values)
        counts = np.array(self.counts[: self.n_ordered])
        ranks = counts.cumsum() - counts / 2
        return ((ranks - ranks[0]) / np.ptp(ranks) + (values - values[0]) / np.ptp(values)) / 2

    def locate(self, column: pd.Series) -> np.ndarray:
        """Return each subject's bin: a fraction between two ordered ones, or NaN if unseen.

        An unseen label is in the pool of rare ones, if there is one.
        """
        if self.is_number:
            numbers = limited(column, self.limits)
            found = np.interp(numbers, self.values or [0], np.arange(self.n_ordered or 1))
            found[np.isnan(numbers)] = self.n_ordered if self.categories else np.nan
        else:
            codes = categories.category_codes(column, self.labels)
            unseen = self.n_bins - 1 if _RARE_CATEGORY in self.categories else np.nan
            found = np.where(codes < 0, unseen, codes)
        categories.report_unseen(self.name, column, np.isnan(found))
        return found

    def check_units(self, column: pd.Series) -> None:
        if self.limits and self.n_ordered > 1:
            variance = np.cov(self.values, fweights=self.counts[: self.n_ordered], ddof=0)
            values = as_numbers(column)[:, None]
            refuse_other_units(values, self.limits.as_limits, np.sqrt([variance]), self.name)


def _group(numbers: np.ndarray, most_bins: int) -> np.ndarray:
    """Return each number's bin. Ties never split."""
    values, bin_of, counts = np.unique(numbers, return_inverse=True, return_counts=True)
    if len(values) <= most_bins:
        return bin_of
    middle = (counts.cumsum() - counts / 2) / len(numbers)
    spread = (values - values[0]) / np.ptp(values)
    blend = 0.75 * middle + 0.25 * spread  # Sparse tails get more bins than their share.
    return np.unique((blend * most_bins).astype(int), return_inverse=True)[1][bin_of]


def _merge_small(sizes: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Join each bin that is too small to its nearer neighbour, and return the bins' new numbers."""
    gaps = np.r_[np.inf, np.diff(places), np.inf]
    is_joined = np.zeros(len(gaps), bool)  # For the gap before each bin.
    for index in np.flatnonzero(sizes < _LEAST_SUBJECTS):
        if not is_joined[index]:
            is_joined[index + (gaps[index + 1] <= gaps[index])] = True
    return np.cumsum(~is_joined[:-1]) - 1


def _disguised(
    numbers: np.ndarray, subjects: np.ndarray, most_bins: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the numbers and their bins, none of which gives one subject's exact value.

    A value that only one subject has is rounded, which blurs a step less than pooling does. If
    rounding leaves it as it was, or it is the least or the largest, it is pooled with a neighbour.
    """
    values, value_of = np.unique(numbers, return_inverse=True)
    if len(values) < 2:
        return numbers, value_of
    counts = subjects_in_each(value_of, subjects)
    digits = -math.floor(math.log10(np.ptp(values) / most_bins))
    shared = np.r_[-np.inf, values[counts > 1], np.inf]  # Rounding must not take one past these.
    above = np.searchsorted(shared, values)
    single = values.round(digits).clip(shared[above - 1], shared[above])
    rounded = np.where(counts == 1, single, values)[value_of]
    bin_of = _group(rounded, most_bins)
    is_changed = abs(rounded - numbers) > 1e-6 * 10.0**-digits
    while bin_of.any():  # A neighbour may hold only another visit of the same subject.
        is_hidden = is_changed & (bin_of > 0) & (bin_of < bin_of.max())
        sizes = subjects_in_each(bin_of, subjects)
        sizes[bin_of[is_hidden]] = _LEAST_SUBJECTS
        if sizes.min() >= _LEAST_SUBJECTS:
            break
        places = np.bincount(bin_of, rounded) / np.bincount(bin_of)
        bin_of = _merge_small(sizes, places)[bin_of]
    return rounded, bin_of


def number_bins(
    numbers: np.ndarray,
    name: str,
    most_bins: int,
    is_stored: bool = True,
    subjects: np.ndarray | None = None,
) -> tuple[Bins, np.ndarray]:
    """Return the bins, and each subject's bin. Missing values are a category."""
    is_missing = np.isnan(numbers)
    known = numbers[~is_missing]
    if is_stored:
        subjects = np.arange(len(numbers)) if subjects is None else subjects
        known, of_known = _disguised(known, subjects[~is_missing], most_bins)
    else:
        of_known = _group(known, most_bins)
    means = pd.Series(known).groupby(of_known).agg(["mean", "min", "max"])
    values = means["mean"].clip(means["min"], means["max"]).tolist()  # Ties keep their exact value.
    bin_of = np.full(len(numbers), len(values))
    bin_of[~is_missing] = of_known
    unordered = [MISSING_CATEGORY] if is_missing.any() else []
    return Bins(name, values, [], unordered, np.bincount(bin_of).tolist(), True), bin_of


def _bands(column: pd.Series, present: list[str]) -> list[str]:
    """Return the labels in order if they have one, as `22-25` and `36+` do. Otherwise, none."""
    if isinstance(column.dtype, pd.CategoricalDtype) and column.cat.ordered:
        return categories.in_declared_order(column, present)
    starts = {band[0]: float(band[1]) for band in map(_BAND.fullmatch, present) if band}
    if len(starts) < len(present) or all(label.strip().isdigit() for label in present):
        return []  # Whole numbers that are text are codes.
    return sorted(present, key=lambda label: (starts[label], label.strip()[0] not in "<\u2264"))


def learn_bins(
    column: pd.Series, name: str, most_bins: int, subjects: np.ndarray | None = None
) -> tuple[Bins, np.ndarray]:
    """Return the bins, and each row's bin. By default the index says whose each row is."""
    subjects = check_nesting(column, None).subject if subjects is None else subjects
    if is_numeric(column):
        limits = NumberLimits.learn(as_numbers(column), subjects)
        bins, bin_of = number_bins(limited(column, limits), name, most_bins, subjects=subjects)
        return bins._replace(limits=limits), bin_of
    remedy = "If it names subjects or families, leave it out."
    labels = categories.learn_categories(column, MOST_CATEGORIES, remedy)
    counts = subjects_in_each(categories.category_codes(column, labels), subjects)
    named = zip(labels, counts, strict=True)
    shared = [label for label, n in named if n >= _LEAST_SUBJECTS or label == MISSING_CATEGORY]
    shared.sort(key=MISSING_CATEGORY.__eq__)
    bands = _bands(column, [label for label in shared if label != MISSING_CATEGORY])
    unordered = [label for label in shared if label not in bands]
    bin_of = categories.category_codes(column, bands + unordered)
    bin_of[bin_of < 0] = len(shared)
    unordered += [_RARE_CATEGORY] * (len(shared) < len(labels))
    values = np.arange(float(len(bands))).tolist()
    return Bins(name, values, bands, unordered, np.bincount(bin_of).tolist(), False), bin_of


def split_curves(curves: np.ndarray, covariates: Sequence[Bins]) -> list[np.ndarray]:
    """Split (..., bins of every covariate) into an array for each."""
    return np.split(curves, np.cumsum([bins.n_bins for bins in covariates])[:-1], axis=-1)
