"""Stata and SPSS files, whose numbers may have labels, to cells of text."""

import re
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from neuromultiscale.errors import InputError
from neuromultiscale.io.rows import clean_text
from neuromultiscale.missing import find_codes

PROGRAMS = {".dta": "Stata", ".sav": "SPSS", ".zsav": "SPSS"}

_NO_ANSWER = re.compile(
    r"(?i)missing|refus|declin|unknown|n.t know|no answer|not (applic|avail|asked|answ)|^(dk|n/?a)$"
)


def _stata_labels(path: Path, values: pd.DataFrame) -> pd.DataFrame:
    """pandas refuses a column in which two values share a label, so that one keeps its values."""
    try:
        return pd.read_stata(path, columns=list(values))
    except ValueError:
        half = values.shape[1] // 2
        if not half:
            return values
        parts = (values.iloc[:, :half], values.iloc[:, half:])
        return pd.concat([_stata_labels(path, part) for part in parts], axis=1)


def _read_stata(path: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    values = pd.read_stata(path, convert_categoricals=False)
    return values, _stata_labels(path, values)


def _read_spss(path: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    import pyreadstat  # It is an optional dependency.

    values, metadata = pyreadstat.read_sav(str(path))
    return values, pyreadstat.set_value_labels(values, metadata, formats_as_category=False)


def _as_text(column: pd.Series) -> pd.Series:
    """numpy prints single precision as it was typed: 15.2, and not 15.199999809."""
    cells = [clean_text(str(cell)).strip() for cell in column.to_numpy()]
    text = pd.Series(cells, column.index, object).mask(column.isna(), "")
    if pd.api.types.is_float_dtype(column):
        is_whole = (column % 1 == 0) & (column.abs() < 2**53)
        text[is_whole] = [str(int(number)) for number in column[is_whole]]
    return text


def _shown(values: pd.Series, labels: pd.Series, codes: pd.Series) -> pd.Series:
    """Give the labels if every value has one, and otherwise the numbers.

    A missing code stays a number, to be listed with the others. Any other number whose label says
    that there is no answer becomes that label, so that it cannot pass for a measurement.
    """
    has_label = labels.map(lambda label: isinstance(label, str)).astype(bool) & values.notna()
    if not pd.api.types.is_numeric_dtype(values) or not has_label.any():
        return codes
    text = _as_text(labels)
    is_no_answer = has_label & text.map(_NO_ANSWER.search).notna()
    is_code = find_codes(values.to_numpy(float)[:, np.newaxis])[:, 0]
    is_code &= (is_no_answer | ~has_label | (values < 0)).to_numpy()
    if (has_label | is_code | values.isna()).all():
        return text.where(has_label & ~is_code, codes)
    return text.where(is_no_answer & ~is_code, codes)


def read_labelled(path: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the cells with their labels, and without. What the file declares missing is empty."""
    program = PROGRAMS[path.suffix.lower()]
    try:
        with warnings.catch_warnings(action="ignore"):
            values, labels = _read_stata(path) if program == "Stata" else _read_spss(path)
    except ImportError as error:
        problem = f"{path} is an SPSS file, and reading those needs the package pyreadstat."
        raise InputError(f"{problem} Run `pip install pyreadstat`, or save it as CSV.") from error
    except Exception as error:  # Both libraries raise errors of many kinds.
        cause = str(error).strip().split("\n")[0] or type(error).__name__
        problem = f"{path} could not be read as a file of {program} ({cause})."
        raise InputError(f"{problem} Save it as CSV.") from error
    codes = {name: _as_text(values[name]) for name in values}
    cells = {name: _shown(values[name], labels[name].astype(object), codes[name]) for name in codes}
    return pd.DataFrame(cells, dtype=object), pd.DataFrame(codes, dtype=object)
