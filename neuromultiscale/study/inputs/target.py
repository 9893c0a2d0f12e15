"""The phenotype to predict: a number, or one of two classes."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
import pandas as pd

from neuromultiscale.errors import InputError, listing, report
from neuromultiscale.io.numbers import is_number, require_numbers
from neuromultiscale.io.tables import meaning

# A column of so few numbers may well be codes for groups.
_FEW_VALUES = 5


class TargetColumn(NamedTuple):
    values: pd.Series  # Only of subjects who have one, in one of the classes if there are any.
    classes: tuple[Hashable, ...] = ()  # A continuous target has none.

    @property
    def negative_class(self) -> Hashable:
        return self.classes[0] if self.classes else None

    @property
    def positive_class(self) -> Hashable:
        return self.classes[-1] if self.classes else None

    def describe(self) -> str:
        values = self.values
        if not self.classes:
            return f"Outcome: {values.name} (continuous; {_mean_and_sd(values)})."
        counts = " or ".join(f"{label} ({(values == label).sum():,})" for label in self.classes)
        return f"{values.name} is {counts}. The positive class is {self.positive_class}."


def _mean_and_sd(values: pd.Series) -> str:
    """Round both to the second digit of the SD."""
    size = values.abs().max() or 1  # The square of a wild value could overflow.
    mean = (values / size).mean() * size
    sd = (values / size).std() * size
    decimals = max(0, 1 - int(np.floor(np.log10(sd)))) if 0 < sd < np.inf else 1
    return f"mean {mean:z,.{decimals}f}, SD {sd:,.{decimals}f}"


def _counts(values: pd.Series) -> str:
    return listing((f"{label} ({n:,})" for label, n in values.value_counts().items()), 10)


def same_label(label: Hashable, wanted: str) -> bool:
    if not isinstance(label, str):
        return pd.to_numeric(wanted, errors="coerce") == label
    if label.isdecimal() and wanted.isdecimal():
        return int(label) == int(wanted)
    return meaning(label) == meaning(wanted)


def _pick_classes(values: pd.Series, wanted: tuple[str, ...]) -> TargetColumn:
    if len(wanted) != 2:
        raise InputError(f"--classes takes NEGATIVE,POSITIVE, but it has {listing(wanted)}.")
    labels = values.drop_duplicates().tolist()
    picked = []
    for name in wanted:
        alike = [name] if name in labels else [label for label in labels if same_label(label, name)]
        if not alike or alike[0] in picked:
            raise InputError(
                f"--classes must name two labels of {values.name}, but it has {listing(wanted)}. "
                f"The subjects with maps have {_counts(values)}."
            )
        picked.append(alike[0])
    return TargetColumn(values[values.isin(picked)], tuple(picked))


def refuse_stray_text(column: pd.Series, source: str) -> None:
    """A column of many numbers and a few stray words is a mistake, not a set of labels."""
    if not pd.api.types.is_numeric_dtype(column):
        cells = column.dropna()
        if cells.nunique() > _FEW_VALUES and cells.map(is_number).mean() > 0.5:
            require_numbers(column, source, "subject")


def read_target(
    column: pd.Series, subjects: pd.Index, classes: tuple[str, ...] | None, source: str
) -> TargetColumn:
    """Two distinct values are classes. More must be numbers, unless `classes` picks two."""
    if classes is None:
        refuse_stray_text(column, source)
    values = column.loc[subjects].dropna()
    name = column.name
    is_numeric = pd.api.types.is_numeric_dtype(values)
    if values.empty:
        raise InputError(f"{name} in {source} is empty for every subject. Pick another.")
    is_whole = is_numeric and ((values % 1 == 0) & (values.abs() < 2**53)).all()
    if is_whole and values.nunique() <= 10 * _FEW_VALUES:
        values = values.astype(int)
    if classes is not None:
        return _pick_classes(values, classes)
    labels = sorted(values.drop_duplicates().tolist(), key=None if is_numeric else str.casefold)
    if len(labels) == 1:
        raise InputError(f"{name} is {labels[0]} for every subject. Pick another target.")
    if len(labels) == 2:
        return TargetColumn(values, tuple(labels))
    if is_numeric:
        if len(labels) <= _FEW_VALUES:
            problem = f"Took {name} as a number, though it has only {len(labels)} distinct values."
            report(f"{problem} If they are codes for groups, pick two with --classes.")
        return TargetColumn(values)
    commonest = sorted(values.value_counts().index[:2], key=str.casefold)
    raise InputError(
        f"{name} in {source} has {len(labels):,} labels: {_counts(values)}. Pick two with "
        f"--classes NEGATIVE,POSITIVE, as in --classes {','.join(commonest)}; other subjects are "
        "then left out."
    )
