"""One subject's connectivity matrix: a pconn, a NumPy or MATLAB array, or a table."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from neuromultiscale.errors import InputError, listing, report
from neuromultiscale.io.arrays import ARRAY_SUFFIXES, describe_arrays, read_arrays, stored_nodes
from neuromultiscale.io.cifti import read_pconn
from neuromultiscale.io.formats import CIFTI, image_format, is_image_name
from neuromultiscale.io.numbers import MISSING, counts_from, is_number, numeric_columns
from neuromultiscale.io.tables import Table, read_rows

_INFINITE = {"inf", "+inf", "-inf", "infinity", "-infinity"}  # Fisher's z has them on its diagonal.


class Matrix(NamedTuple):
    values: np.ndarray
    names: list[str] | None


def _is_name(cell: str) -> bool:
    return not is_number(cell) and cell.casefold() not in MISSING | _INFINITE


def _are_names(cells: list[str]) -> bool:
    return 2 * sum(map(_is_name, cells)) > len(cells)


def _are_keys(cells: list[str]) -> bool:
    """Return whether the cells could be the label numbers of an atlas."""
    return all(cell.isdecimal() for cell in cells) and len(set(cells)) == len(cells)


def _has_row_labels(rows: list[list[str]]) -> bool:
    """A blank corner above whole numbers could also be the start of a blank diagonal."""
    first = [row[0] for row in rows[1:]]
    if not _are_keys(first):
        return _are_names(first)
    if len(rows[0]) < len(rows[1]) or _is_name(rows[0][0]):
        return True
    has_diagonal = any(row[index : index + 1] != [""] for index, row in enumerate(rows))
    has_fractions = any(is_number(cell) and not cell.isdecimal() for cell in rows[1] + rows[-1])
    return not rows[0][0] and (has_diagonal or has_fractions)


def _numbers(cells: np.ndarray, lines: list[int], separator: str, path: Path) -> np.ndarray:
    """Each different cell is read once, under the one decimal mark that suits them all."""
    codes, distinct = pd.factorize(cells.ravel())
    if separator != ";":
        with suppress(ValueError):
            numbers = np.where(distinct == "", "nan", distinct).astype(float)
            return numbers[codes].reshape(cells.shape)
    first_lines = np.array(lines)[np.unique(codes, return_index=True)[1] // cells.shape[1]]
    text = ["" if cell.casefold() in _INFINITE else cell for cell in distinct]
    table = Table(pd.DataFrame({"The matrix": text}, first_lines, dtype=object), separator, path)
    return numeric_columns(table).to_numpy()[codes].reshape(cells.shape)


def _squared(rows: list[list[str]], path: Path) -> list[list[str]]:
    """Fill out a triangle. One without its diagonal has lost a row, which was all blank."""
    size = len(rows)
    filled = [list(filter(None, row)) for row in rows]
    counts = list(range(1, size + 1))
    if list(map(len, filled)) not in (counts, counts[::-1]):
        ends_blank = len(rows[0]) > size and not any(row[-1] for row in rows)
        return [row[:-1] for row in rows] if ends_blank and not _is_name(rows[-1][0]) else rows
    is_lower = len(filled[0]) == 1
    if all(len(row) == size + 1 for row in rows):
        return [[""] * (size + 1), *rows] if is_lower else [*rows, [""] * (size + 1)]
    if len({row[-1 if is_lower else 0] for row in filled}) > 1:
        raise InputError(
            f"{path} holds a triangle, and does not show whether its diagonal is there, since that "
            "would vary. Save the whole square; the other triangle may be zeros."
        )
    blanks = [[""] * (size - len(row)) for row in filled]
    return [row + gap if is_lower else gap + row for row, gap in zip(filled, blanks, strict=True)]


def _read_text(path: Path) -> Matrix:
    numbered, separator = read_rows(path)
    numbered = [(line, row) for line, row in numbered if not row[0].startswith("#")]
    widest = max((len(row) for _, row in numbered), default=0)
    while numbered and sum(map(bool, numbered[0][1])) < widest / 2 and _is_name(numbered[0][1][0]):
        numbered.pop(0)  # It is a title.
    if len(numbered) < 3:
        raise InputError(f"{path} has fewer than three rows, so it is not a square matrix.")
    lines = [line for line, _ in numbered]
    rows = _squared([row for _, row in numbered], path)
    if len(rows) > len(lines):
        lines = [lines[0] - 1, *lines] if not any(rows[0]) else [*lines, lines[-1] + 1]
    down = across = None
    if _has_row_labels(rows):
        size = len(rows[1]) - 1
        if len(rows) == size + 1:
            across = rows.pop(0)[-size:]
        down = [row[0] for row in rows]
        rows = [row[1:] for row in rows]
    elif len(rows) == len(rows[0]) + 1 and (_are_names(rows[0]) or _are_keys(rows[0])):
        across = rows.pop(0)
    lines = lines[-len(rows) :]
    for line, row in zip(lines, rows, strict=True):
        if len(row) != len(rows):
            raise InputError(
                f"{path} is not a square matrix: it has {len(rows):,} rows, and line {line} has "
                f"{len(row):,} cells. Give a row and a column for each node."
            )
    values = _numbers(np.array(rows, object), lines, separator, path)
    if down and across and down != across and sorted(down) == sorted(across):
        return Matrix(values[:, [across.index(name) for name in down]], down)
    names = next((labels for labels in (down, across) if labels and not _only_count(labels)), None)
    if down and across and down != across and names and not _only_count(across):
        report(f"The rows and columns of {path} are named differently. Took them in order.")
    return Matrix(values, names)


def _only_count(names: list[str]) -> bool:
    """Return whether the names only count the columns, as pandas and R do by default."""
    numbers = [name.removeprefix("V").removeprefix("X") for name in names]
    return counts_from(0, numbers) or counts_from(1, numbers)


def _read_array(path: Path) -> Matrix:
    """Read the one square matrix of a file. A lone array of another shape is refused later."""
    arrays = read_arrays(path)
    numeric = {name: array for name, array in arrays.items() if array.dtype.kind in "biuf"}
    square = {name: a for name, a in numeric.items() if a.ndim == 2 and len(a) == a.shape[1] > 1}
    if len(square) > 1:
        problem = f"{path} holds several square matrices: {describe_arrays(square)}."
        raise InputError(f"{problem} Save the one to use in a file of its own.")
    if not square and not len(numeric) == len(arrays) == 1:
        problem = f"{path} must hold one square matrix of numbers"
        raise InputError(f"{problem}, but it has {describe_arrays(arrays)}.")
    (values,) = (square or numeric).values()
    return Matrix(np.array(values, float), stored_nodes(arrays, len(np.atleast_1d(values))))


def read_matrix(path: Path) -> Matrix:
    if is_image_name(path):
        if image_format(path) != CIFTI:
            raise InputError(f"{path} is an image. Give a matrix, as a pconn, an array or a table.")
        matrix = Matrix(*read_pconn(path))
    elif path.suffix.lower() in ARRAY_SUFFIXES:
        matrix = _read_array(path)
    else:
        matrix = _read_text(path)
    names = pd.Index(matrix.names or [])
    if names.has_duplicates:
        raise InputError(f"{path} names {listing(names[names.duplicated()])} more than once.")

    return matrix
