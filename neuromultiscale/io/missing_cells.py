"""Cells of a table of subjects that hold a code for a missing value."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from neuromultiscale.errors import counted, listing, report
from neuromultiscale.io.numbers import as_numbers
from neuromultiscale.io.sessions import RowKey
from neuromultiscale.missing import CODES, find_codes

_ID_NAME = re.compile(r"(?i)(.*[\W_])?(id|(fam(ily)?|site|cent(er|re)|scanner)[\W_]*(id|no|code)?)")
_SDS = np.linspace(-2.5, 2.5, 21)


class MissingCell(NamedTuple):
    file: str
    subject: RowKey
    column: str
    code: str


class TrainingColumns(NamedTuple):
    """What a fit knew of its columns. A few new subjects cannot show which values are usual."""

    spreads: Mapping[str, Sequence[float]] = {}  # A column of numbers has its mean and SD.
    labels: Mapping[str, Collection[str]] = {}
    codes: Mapping[str, Collection[str]] = {}  # These were taken as missing.
    floors: Mapping[str, float] = {}  # A column that was never negative has zero.

    def rename(self, names: Mapping[str, str]) -> "TrainingColumns":
        """Give the columns the names that they have in a new table, which `names` maps to ours."""
        parts = ({new: part[old] for new, old in names.items() if old in part} for part in self)
        return TrainingColumns(*parts)  # type: ignore[arg-type]


def _codes_among_numbers(
    values: pd.DataFrame, training: TrainingColumns, most_zeros: float
) -> np.ndarray:
    if not training.spreads:
        return find_codes(values.to_numpy(float), most_zeros)
    usual = np.full((len(_SDS), values.shape[1]), np.nan)
    for index, name in enumerate(values):
        if name in training.spreads:
            mean, sd = training.spreads[name]
            spread = mean + sd * _SDS
            is_possible = spread >= training.floors.get(name, -np.inf)
            usual[is_possible, index] = spread[is_possible]
    return find_codes(np.vstack([usual, values.to_numpy(float)]), most_zeros)[len(usual) :]


def _codes_among_labels(labels: pd.Series, known: Collection[str]) -> np.ndarray:
    """Zero is a label like any other. So is a code, if the other labels are numbers near it."""
    everything = pd.concat([pd.Series(list(known), dtype=object), labels.astype(object)])
    numbers = as_numbers(everything)
    is_code = np.isin(numbers, CODES)
    has_words = (np.isnan(numbers) & everything.notna().to_numpy()).any()
    if not has_words or np.isfinite(numbers[~is_code]).any():
        is_code &= find_codes(numbers[:, np.newaxis])[:, 0]
    return is_code[len(known) :] & ~labels.isin(list(known)).to_numpy()


def find_missing_cells(
    table: pd.DataFrame, groups: Collection[str], training: TrainingColumns, most_zeros: float
) -> pd.DataFrame:
    """Say which cells of typed columns hold a conventional code, or a zero that is no measure.

    Families and sites may have any positive number as their ID.
    """
    is_code = np.zeros(table.shape, bool)
    is_numeric = np.array([pd.api.types.is_numeric_dtype(kind) for kind in table.dtypes], bool)
    is_code[:, is_numeric] = _codes_among_numbers(table.loc[:, is_numeric], training, most_zeros)
    for index, name in enumerate(table):
        if not is_numeric[index]:
            is_code[:, index] = _codes_among_labels(table[name], training.labels.get(name, ()))
        if name in groups or _ID_NAME.fullmatch(name):
            is_code[:, index] &= as_numbers(table[name]) < 0
        if name in training.codes:
            codes = as_numbers(pd.Series(list(training.codes[name]), dtype=object))
            is_code[:, index] |= np.isin(as_numbers(table[name]), codes)
    return pd.DataFrame(is_code, table.index, table.columns)


def report_doubtful_zeros(table: pd.DataFrame, source: str) -> None:
    """Name the columns whose zeros lie far below their other values, but are too many for slips."""
    numbers = table.select_dtypes("number")
    values = numbers.to_numpy(float)
    counts = (find_codes(values, most_zeros=1) & (values == 0)).sum(axis=0)
    named = [f"{name} ({n:,})" for name, n in zip(numbers, counts, strict=True) if n]
    if named:
        report(
            f"Took the zeros of {listing(named)} in {source} as measured, though they lie far "
            "below the other values. If they stand for missing values, empty those cells."
        )


def report_missing_cells(cells: Sequence[MissingCell]) -> None:
    """Name the cells of one file, by column and code."""
    subjects: dict[str, list[RowKey]] = {}
    for cell in cells:
        subjects.setdefault(f"{cell.code} in {cell.column}", []).append(cell.subject)
    if cells:
        named = (f"{what} ({listing(who, 10)})" for what, who in subjects.items())
        count = counted(len(cells), "cell")
        report(f"Took {count} of {cells[0].file} as missing: {listing(named, 20)}.")
