"""Text tables and workbooks, as people save them, to a grid of text under a header."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from neuromultiscale.errors import InputError, listing, report
from neuromultiscale.files import PathLike, staged, user_path
from neuromultiscale.io.labelled import PROGRAMS, read_labelled
from neuromultiscale.io.reading import require_file
from neuromultiscale.io.rows import FIRST_ROWS, Row, other_format, sheet_rows, text_rows

_GENOTYPE = re.compile(r"(?i)([a-z])/?\1")
_PLAIN_NUMBER = re.compile(r"-?[0-9]+([.,][0-9]+)?")
_MARKUP = {".json", ".xml", ".html", ".htm", ".rtf", ".pdf"}  # They are text, but not rows of it.
_FORMULA_STARTS = tuple("=+-@\t\r")
_SEX_SPELLINGS = {"f": "F", "female": "F", "m": "M", "male": "M"}


class Table(NamedTuple):
    """Its cells are text without outer spaces. A large parcel table's measurements are floats."""

    cells: pd.DataFrame  # It is indexed by line number.
    separator: str  # It is empty for a workbook.
    path: Path
    codes: pd.DataFrame | None = None  # Stata and SPSS have these numbers behind their labels.


def _workbook_rows(path: Path, known: Collection[str]) -> list[Row]:
    """Read the first sheet with a `known` header, or else the first that holds a table."""
    sheets = sheet_rows(path)

    def merit(name: str) -> tuple[bool, bool]:
        rows = [(line, row) for line, row in sheets[name] if sum(map(bool, row)) > 1]
        header = rows[_header_position(rows, known)][1] if rows else []
        return len(rows) > 1, any(cell.casefold() in known for cell in header)

    name = max(sheets, key=merit, default="")
    if len(sheets) > 1:
        report(f"Read only the sheet {name!r} of {path}, of: {listing(sheets)}.")
    return sheets.get(name, [])


def _has_numbers(row: list[str]) -> bool:
    return any(map(_PLAIN_NUMBER.fullmatch, row))


def _header_position(rows: list[Row], known: Collection[str]) -> int:
    """Titles come before the header, and fill few cells. Its first cell may be blank."""
    top = [row for _, row in rows[:FIRST_ROWS]]
    margin = min(next(i for i, cell in enumerate(row) if cell) for row in top)
    filled = [1 + sum(map(bool, row[margin + 1 :])) for row in top]
    first = next(index for index, count in enumerate(filled) if count >= 0.75 * max(filled))
    for index, row in enumerate(top):
        # A header that leaves most columns without a name is told by the numbers under it.
        is_above_data = index < first and _has_numbers(top[index + 1]) and _has_numbers(top[first])
        is_last_text = is_above_data and not _has_numbers(row)
        is_wide = 2 * filled[index] > max(filled) or (is_last_text and filled[index] > 1)
        if is_wide and any(cell.casefold() in known for cell in row):
            return first if index > first and _is_under_header(row, top[first]) else index
    return first


def _is_under_header(row: list[str], above: list[str]) -> bool:
    """A row of data or of descriptions may hold a word such as `participant` too."""
    if sum(map(bool, above)) < sum(map(bool, row)):
        return False
    names_ids = any(cell.endswith(("ID", "_id")) for cell in above)
    return not _has_numbers(above) and (_has_numbers(row) or names_ids)


def _has_row_names(header: list[str], rows: list[Row], known: Collection[str]) -> bool:
    """R writes no name for them. A header that starts with an ID is short at the other end."""
    if not rows or header[0].casefold() in known or header[0].casefold().endswith("id"):
        return False
    return all(len(row) == len(header) + 1 and row[-1] for _, row in rows)


def _body(rows: list[Row], header: list[str], path: Path) -> dict[int, list[str]]:
    body = {}
    width = len(header)
    named = max(number for number, name in enumerate(header, 1) if name)
    for line, row in rows:
        if any(row[width:]) or len(row) < named:
            raise InputError(
                f"Line {line} of {path} has {len(row):,} cells, and the header has {named:,}. "
                "Look there for a stray separator or quote, or for a file that was cut short."
            )
        if row != header:  # Files joined end to end repeat it.
            body[line] = (row + [""] * width)[:width]
    return body


def read_rows(path: Path, known: Collection[str] = ()) -> tuple[list[Row], str]:
    """Return the rows of a CSV, TSV or xlsx file, without blanks or comments, and its separator."""
    require_file(path)
    if path.suffix.lower() in _MARKUP:
        raise other_format(path)
    with path.open("rb") as file:
        is_workbook = path.suffix.lower() in {".xlsx", ".xlsm"} and file.read(2) == b"PK"
    rows, separator = (_workbook_rows(path, known), "") if is_workbook else text_rows(path)
    return [(line, row) for line, row in rows if len(row) > 1 or row[0][0] != "#"], separator


def read_lines(path: Path) -> list[str]:
    """Read a list with one name on each line. A name may hold spaces."""
    rows, separator = read_rows(user_path(path))
    if not rows or (separator != " " and any(sum(map(bool, row)) > 1 for _, row in rows)):
        raise InputError(f"{path} must hold one name on each line, and nothing else.")
    return [" ".join(filter(None, row)) for _, row in rows]


def header_name(name: str) -> str:
    """Return a column's name as the header has it, without what tells it from its namesakes."""
    return re.sub(r" \(column \d+\)$", "", name)


def _name_columns(cells: pd.DataFrame, unique: Collection[str] | None, path: Path) -> pd.DataFrame:
    """Drop empty columns with no name, and copies. Number the columns that still share a name."""
    kept: dict[str, dict[int, list[str]]] = {}
    for position, (name, column) in enumerate(zip(cells, cells.to_numpy().T.tolist(), strict=True)):
        if (name or any(column)) and column not in kept.get(name, {}).values():
            kept.setdefault(name, {})[position] = column
    positions = sorted(position for namesakes in kept.values() for position in namesakes)
    names = [cells.columns[at] or f"Unnamed {number}" for number, at in enumerate(positions, 1)]
    twice = pd.Index(names).duplicated(keep=False)
    refused = [
        name for name in pd.Index(names)[twice] if unique is None or name.casefold() in unique
    ]
    if refused:
        named = listing(dict.fromkeys(refused))
        raise InputError(f"{path} has more than one column named {named}. Keep one of each.")
    header = names.copy()
    for index in twice.nonzero()[0]:
        while names.count(names[index]) > 1 or names[index] == header[index]:
            names[index] += f" (column {positions[index] + 1})"
    return cells.iloc[:, positions].set_axis(names, axis=1)


def read_table(
    path: PathLike, known: Collection[str] = (), unique: Collection[str] | None = None
) -> Table:
    """Read a text table, a workbook, or a file of Stata or SPSS.

    `known` holds lower-case names that mark the header. `unique` holds those that two different
    columns must not share, by default all. Others become `age (column 3)` and `age (column 7)`.
    """
    path = user_path(path)
    if path.suffix.lower() in PROGRAMS:
        require_file(path)
        cells, codes = (part.rename(index=lambda row: row + 1) for part in read_labelled(path))
        cells = cells[(cells != "").any(axis=1)]
        if cells.empty:
            raise _no_data(path)
        return Table(cells, "", path, codes)
    return table_of_rows(*read_rows(path, known), path, known, unique)


def _no_data(path: Path) -> InputError:
    return InputError(f"{path} has no rows of data under a header. Check that it is the table.")


def table_of_rows(
    rows: list[Row],
    separator: str,
    path: Path,
    known: Collection[str],
    unique: Collection[str] | None,
) -> Table:
    """Find the header among a file's rows, and put the others under it."""
    if len(rows) < 2:
        raise _no_data(path)
    (_, header), *rows = rows[_header_position(rows, known) :]
    if _has_row_names(header, rows, known):
        report(f"The header of {path} is one name short, so its first column counts as row names.")
        header = ["", *header]
    body = _body(rows, header, path)
    cells = pd.DataFrame(list(body.values()), list(body), header, dtype=object)
    cells = _name_columns(cells, unique, path)
    if cells.empty:
        raise _no_data(path)
    return Table(cells, separator, path)


def refuse_lines(faulty: pd.Series, path: PathLike, fault: str) -> None:
    """Name the first faulty line, from flags that are indexed by line number."""
    if faulty.any():
        raise InputError(f"Line {faulty.idxmax()} of {path} {fault}")


def merge_cases(labels: pd.Series) -> pd.Series:
    """`Patient` and `patient` are one label, spelled as most have it. `AA` and `Aa` are two."""
    counts = labels.value_counts().sort_index().sort_values(ascending=False, kind="stable")
    commonest: dict[str, str] = {}
    spellings = {
        name: name if _GENOTYPE.fullmatch(name) else commonest.setdefault(name.casefold(), name)
        for name in counts.index
    }
    merged = [f"{label} as {usual}" for label, usual in spellings.items() if label != usual]
    if merged:
        report(f"Letter case does not count in {labels.name}, so took {listing(merged)}.")
    return labels.map(spellings)


def meaning(cell: object) -> object:
    """Return what all spellings of one label have in common."""
    return _SEX_SPELLINGS.get(cell.casefold(), cell.casefold()) if isinstance(cell, str) else cell


def unify_labels(column: pd.Series) -> pd.Series:
    """Letter case does not count. In a column of sexes, `M` and `male` are one label too."""
    labels = column.dropna().map(str).astype(object)
    if str(column.name).casefold() in ("sex", "gender"):
        unified = labels.str.casefold().map(_SEX_SPELLINGS).fillna(labels)
        labels = unified if unified.nunique() < labels.nunique() else labels
    return merge_cases(labels).reindex(column.index)


def _as_text(cell: object) -> object:
    """A spreadsheet would run a name that starts like a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell


def without_guard(cell: str) -> str:
    """Take off the quote that `write_table` puts before such a name."""
    return cell[1:] if cell.startswith("'") and cell[1:].startswith(_FORMULA_STARTS) else cell


def write_table(table: pd.DataFrame, path: PathLike) -> None:
    """Write CSV or TSV, according to the suffix, without the index."""
    safe = table.rename(columns=_as_text)
    for name in safe.select_dtypes(exclude=["number", "bool"]):
        safe[name] = safe[name].map(_as_text)
    separator = "," if Path(path).suffix.lower() == ".csv" else "\t"
    with staged(path) as draft:
        safe.to_csv(draft, sep=separator, index=False, na_rep="n/a", lineterminator="\n")
