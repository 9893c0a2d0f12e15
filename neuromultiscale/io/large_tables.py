"""A large, tidy text table, whose columns of measurements go straight to numbers.

As text, a cell takes ten times the memory of a number. Whatever is not plainly tidy is left to the
reader of all tables, which can also say what is wrong with it.
"""

import re
from collections.abc import Collection
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
from pandas.io.parsers import TextFileReader

from neuromultiscale.io.numbers import MISSING, is_blank, is_empty
from neuromultiscale.io.rows import check_size, clean_text, split_text
from neuromultiscale.io.tables import Table, table_of_rows

_LEAST_BYTES = 5_000_000
_MEMORY_A_BYTE = 6
_LINES_SAMPLED = 200
_CELLS_AT_ONCE = 3_000_000
_PLAIN = re.compile(r"-?[0-9]+(\.[0-9]*)?([eE][-+]?[0-9]+)?")
_FRACTION = re.compile(r"\.0*[1-9]")
_MAY_HAVE_DECIMAL_COMMA = re.compile(r"[0-9],[0-9]")
_BLANKS = {case(cell) for cell in MISSING for case in (str, str.upper, str.title)} | {"NaN"}


def _is_measurement(cells: pd.Series) -> bool:
    """Whole numbers could be IDs, and a few fractions could be categories."""
    filled = [cell for cell in cells.tolist() if not is_blank(cell)]
    are_numbers = all(map(_PLAIN.fullmatch, filled)) and any(map(_FRACTION.search, filled))
    return are_numbers and len(set(filled)) > _LINES_SAMPLED / 20


def _read_top(path: Path, known: Collection[str]) -> Table | None:
    """Read the first lines, if they are a header and rows, between commas or tabs."""
    with path.open(encoding="utf-8-sig") as file:
        text = clean_text("".join(islice(file, _LINES_SAMPLED)))
    rows, separator = split_text(text, path)
    widths = {len(row) for _, row in rows}
    if separator not in (",", "\t") or len(rows) < _LINES_SAMPLED or len(widths) > 1:
        return None
    top = table_of_rows(rows, separator, path, known, unique=())
    return top if top.cells.shape == (_LINES_SAMPLED - 1, *widths) else None


def _open_in_chunks(top: Table, measures: list[str]) -> TextFileReader:
    """Read a few rows at a time, since pandas needs several times their size to parse them."""
    names = list(top.cells)
    return pd.read_csv(
        top.path,
        sep=top.separator,
        header=0,
        names=names,
        dtype=dict.fromkeys(names, object) | dict.fromkeys(measures, float),
        keep_default_na=False,
        na_values=dict.fromkeys(measures, _BLANKS),
        skipinitialspace=True,
        chunksize=max(_CELLS_AT_ONCE // len(names), 1),
        low_memory=False,
    )


def _read_tidy(path: Path, known: Collection[str], as_text: Collection[str]) -> Table | None:
    top = _read_top(path, known)
    if top is None:
        return None
    names = top.cells.columns
    offered = (name for name in names[1:] if name.casefold() not in {*known, *as_text})
    measures = [name for name in offered if _is_measurement(top.cells[name])]
    with path.open("rb") as file:
        n_cells = [line.count(top.separator.encode()) + 1 for line in file if b"\0" not in line]
    if not measures or set(n_cells) != {len(names)}:
        return None

    check_size(path.stat().st_size, path, _MEMORY_A_BYTE)
    numbers = np.empty((len(n_cells) - 1, len(measures)), order="F")
    parts = []
    n_read = 0
    with _open_in_chunks(top, measures) as chunks:
        for chunk in chunks:
            numbers[n_read : n_read + len(chunk)] = chunk[measures].to_numpy()
            parts.append(chunk.drop(columns=measures))
            n_read += len(chunk)
    if n_read != len(numbers) or np.isinf(numbers).any():
        return None
    cells = pd.DataFrame(numbers, pd.RangeIndex(2, 2 + n_read), measures, copy=False)
    texts = pd.concat(parts).map(lambda cell: clean_text(cell).strip()).astype(object)
    if _MAY_HAVE_DECIMAL_COMMA.search(" ".join(texts.to_numpy().ravel())):
        return None
    cells = pd.concat([texts.set_axis(cells.index), cells], axis=1)[names]
    is_filled = ~is_empty(cells).all(axis=1)
    return top._replace(cells=cells if is_filled.all() else cells[is_filled])


def read_large_table(path: Path, known: Collection[str], as_text: Collection[str]) -> Table | None:
    """Return what `read_table` would, but with measurements as floats. Otherwise return None.

    `known` holds the lower-case names that mark the header. Those columns stay text, as do the
    first and those whose lower-case names are in `as_text`.
    """
    is_text = path.suffix.lower() in (".csv", ".tsv", ".txt")
    if not (is_text and path.is_file() and path.stat().st_size >= _LEAST_BYTES):
        return None
    try:
        return _read_tidy(path, known, as_text)
    except ValueError:  # It has another encoding, a stray quote, or text among its measurements.
        return None
