"""Columns of text to columns of numbers, with either decimal mark."""

import re
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from neuromultiscale.errors import InputError, name_row
from neuromultiscale.io.tables import Table

MISSING = frozenset(["", "na", "n/a", "nan", "null", "#n/a", "<na>", "."])

_SPACES = " \u00a0\u202f'\u2019"  # All are used between thousands.
_WITHOUT_PLAIN = str.maketrans("", "", "0123456789.eE+-")
_OTHER_MARK = {".": ",", ",": "."}


def _number_pattern(mark: str) -> re.Pattern[str]:
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{_OTHER_MARK[mark]}{_SPACES}][0-9]{{3}})+)"
    mantissa = rf"(?:{whole}(?:[{mark}][0-9]*)?|[{mark}][0-9]+)"
    return re.compile(rf"[-+\u2212]?{mantissa}(?:[eE][-+]?[0-9]+)?")


_NUMBER = {mark: _number_pattern(mark) for mark in ".,"}
_TO_PLAIN = {
    mark: str.maketrans({mark: ".", "\u2212": "-"} | dict.fromkeys(other + _SPACES))
    for mark, other in _OTHER_MARK.items()
}


def is_number(cell: str | float) -> bool:
    if not isinstance(cell, str):
        return not is_blank(cell)
    return any(pattern.fullmatch(cell) for pattern in _NUMBER.values())


def is_blank(cell: str | float) -> bool:
    return cell.casefold() in MISSING if isinstance(cell, str) else cell != cell


def is_empty(cells: pd.DataFrame) -> pd.DataFrame:
    return cells.isna() | (cells == "")


def is_measured(cells: pd.Series) -> bool:
    """Say whether a column of a large table was read as numbers, which have fractions."""
    return bool(cells.dtype == float)


def cell_text(cell: str | float) -> str:
    if isinstance(cell, str):
        return cell
    return "" if is_blank(cell) else f"{cell:.15g}"


def _as_number(cell: object) -> float:
    if not isinstance(cell, str):
        return cell if isinstance(cell, int | float) else np.nan
    marks = [mark for mark, pattern in _NUMBER.items() if pattern.fullmatch(cell)]
    return float(cell.translate(_TO_PLAIN[marks[0]])) if marks else np.nan


def as_numbers(column: pd.Series) -> np.ndarray:
    """Return the number in each cell that holds one, and NaN for the others."""
    if pd.api.types.is_numeric_dtype(column):
        return column.to_numpy(float)
    positions, cells = pd.factorize(column, use_na_sentinel=False)
    return np.array([_as_number(cell) for cell in cells.tolist()], float)[positions]


def counts_from(start: int, cells: Sequence[str]) -> bool:
    """Return whether the cells only count upwards from `start`, as row numbers do."""
    return all(cell == str(number) for number, cell in enumerate(cells, start))


def _plain_numbers(cells: list[str]) -> np.ndarray | None:
    """Convert the cells quickly, if they are written as programs write numbers."""
    if "".join(cells).translate(_WITHOUT_PLAIN):
        return None
    try:
        return np.array([cell or "nan" for cell in cells], float)
    except ValueError:
        return None


def _possible_marks(cells: list[str], is_plain: bool) -> str:
    """Return the decimal marks under which every cell is a number. `1,234` is one under both."""
    point = "." if is_plain or all(map(_NUMBER["."].fullmatch, filter(None, cells))) else ""
    comma = "," if all(map(_NUMBER[","].fullmatch, filter(None, cells))) else ""
    return point + comma


def _mark_if_unclear(cells: list[str], seen: set[str], separator: str) -> str:
    text = "".join(cells)
    if len(seen) == 1:
        return next(iter(seen))
    return "." if "," not in text and separator != ";" else ""


def _without_blanks(cells: pd.DataFrame) -> dict[str, list[str]]:
    return {
        name: ["" if cell.casefold() in MISSING else cell for cell in column.tolist()]
        for name, column in cells.items()
        if not is_measured(column)
    }


def _is_telling(cells: list[str], marks: str, separator: str) -> bool:
    """Say whether a column shows the file's decimal mark.

    One stray `1,2` must not turn each `2.519` of another column into thousands.
    """
    if marks != "," or separator == ";":
        return len(marks) == 1
    filled = list(filter(None, cells))
    return 2 * sum(not cell.lstrip("-").isdecimal() for cell in filled) > len(filled)


def _marks_elsewhere(table: Table, names: Collection[str]) -> set[str]:
    """Return the decimal marks that the columns which are not in use leave no doubt about."""
    seen = set()
    for cells in _without_blanks(table.cells.drop(columns=list(names))).values():
        marks = _possible_marks(cells, is_plain=False)
        if _is_telling(cells, marks, table.separator):
            seen.add(marks)
    # Where commas separate cells, or numbers are stored as such, those with commas are lists.
    return seen - {","} if table.separator in (",", "") else seen


def _loses_digits(cells: list[str], values: np.ndarray | None) -> bool:
    """Numbers too long for a float are codes, such as those of families."""
    if values is None:
        return False
    is_long = (values >= 2**53).any() and "".join(cells).isdecimal()
    return bool(is_long or np.isinf(values).any())


def typed_columns(table: Table, names: Sequence[str] | None = None) -> pd.DataFrame:
    """Convert each column that holds only numbers, and keep the others as text.

    Missing cells become NaN. A column that reads under both decimal marks follows the others in
    `names`, which are by default all, or else the rest of the file, or stays text.
    """
    chosen = table.cells if names is None else table.cells[list(names)]
    columns = _without_blanks(chosen)
    typed = {name: _plain_numbers(cells) for name, cells in columns.items()}
    marks = {name: _possible_marks(columns[name], typed[name] is not None) for name in columns}
    seen = {marks[n] for n in columns if _is_telling(columns[n], marks[n], table.separator)}
    has_marks = {name: bool(re.search("[.,]", "".join(cells))) for name, cells in columns.items()}
    if not seen and any(len(marks[name]) == 2 and has_marks[name] for name in columns):
        seen = _marks_elsewhere(table, columns)
    for name, cells in columns.items():
        mark = marks[name]
        if len(mark) == 2:
            mark = _mark_if_unclear(cells, seen, table.separator) if has_marks[name] else "."
        if mark == "," or (mark and typed[name] is None):
            typed[name] = _plain_numbers([cell.translate(_TO_PLAIN[mark]) for cell in cells])
        if not mark or _loses_digits(cells, typed[name]):
            typed[name] = np.array([cell or np.nan for cell in cells], object)
    if len(typed) < chosen.shape[1]:
        return chosen.assign(**typed)
    return pd.DataFrame(typed, table.cells.index)


def require_numbers(column: pd.Series, source: object, row_noun: str) -> None:
    """Say why a column of `typed_columns` stayed text."""
    if pd.api.types.is_numeric_dtype(column):
        return
    cells = column.dropna().map(str).astype(object)
    texts = cells[~np.isfinite(as_numbers(cells))]
    if len(texts):
        row, cell = next(iter(texts.items()))
        found = f"{row_noun} {name_row(row)} has {cell!r}"
        problem = f"{column.name} in {source} must hold numbers, but {found}."
        flag = ", or name it with --missing (missing=)," if row_noun == "subject" else ""
        remedy = f"Correct it, or leave the cell empty{flag} if the value is missing."
        raise InputError(f"{problem} {remedy}")
    marked = cells[cells.str.contains(",")]
    marked = marked if len(marked) else cells[cells.str.contains(r"\.")]
    if marked.empty:
        raise InputError(f"{column.name} in {source} holds codes that are too long to be numbers.")
    row, cell = next(iter(marked.items()))
    found = f"{row_noun} {name_row(row)} has {cell!r}"
    raise InputError(
        f"The decimal mark of {column.name} in {source} is unclear: {found}. "
        "Save it with commas between cells, decimal points, and nothing between thousands."
    )


def numeric_columns(table: Table) -> pd.DataFrame:
    """Convert every column to numbers, or name the line that prevents it."""
    typed = typed_columns(table)
    for name in typed:
        require_numbers(typed[name], table.path, "line")
    return typed
