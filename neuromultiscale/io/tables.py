"""Text tables and workbooks, as people save them, to a grid of text under a header."""

import csv
import io
import unicodedata
import zipfile
from collections import Counter
from collections.abc import Collection, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from bs4 import UnicodeDammit

from neuromultiscale.errors import InputError, listing, report
from neuromultiscale.files import PathLike, staged
from neuromultiscale.io.reading import require_file
from neuromultiscale.limits import MOST_TABLE_BYTES, check_limit
from neuromultiscale.memory import require_memory

# In the order that settles a tie: a file with decimal commas splits evenly at commas too.
_SEPARATORS = "\t;,|"
_ENCODINGS = ["utf-8", "cp1252", "utf-16le", "utf-16be"]  # UTF-16 is known by its byte-order mark.
_FIRST_ROWS, _MEMORY_A_BYTE = 50, 16
_END = "end"  # A last line of our own, which an unclosed quote would swallow.

Row = tuple[int, list[str]]  # The line number, and the cells.


class Table(NamedTuple):
    cells: pd.DataFrame  # Text without outer spaces, indexed by line number.
    separator: str  # Empty for a workbook.
    path: Path


def _split(text: str, separator: str) -> Iterator[Row]:
    lines = io.StringIO(text, newline="")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    for row in reader:
        if any(cells := [cell.strip() for cell in row]):
            yield reader.line_num, cells


def _separator(text: str) -> str:
    """The one that gives the most rows of one width."""

    def evenness(separator: str) -> int:
        widths = Counter(len(row) for _, row in islice(_split(text, separator), _FIRST_ROWS))
        return max((count for width, count in widths.items() if width > 1), default=0)

    best = max(_SEPARATORS, key=evenness)
    return best if 2 * evenness(best) >= min(evenness(" "), 6) else " "


def _check_size(size: int, path: Path) -> None:
    remedy = "Keep only the rows and columns that you need."
    check_limit(size, MOST_TABLE_BYTES, str(path), "bytes of text", remedy)
    require_memory(_MEMORY_A_BYTE * size, f"Reading {path}", remedy)


def _composed(text: str) -> str:
    """An accented letter is one character, however it was typed."""
    return unicodedata.normalize("NFC", text)


def _text_rows(path: Path) -> tuple[list[Row], str]:
    _check_size(path.stat().st_size, path)
    decoded = UnicodeDammit(path.read_bytes() or b"\n", user_encodings=_ENCODINGS[:2])
    text = _composed(decoded.unicode_markup or "")
    if decoded.original_encoding not in _ENCODINGS or "\0" in text or "\ufffd" in text:
        raise InputError(f"{path} is not a text table. Save it as CSV in UTF-8, TSV or .xlsx.")
    try:
        separator = _separator(text[: 2**22])
        rows = list(_split(f"{text}\n{_END}", separator))
    except csv.Error as error:
        raise InputError(f"{path} is not a table ({error}). Look for an unclosed quote.") from error
    if rows.pop()[1] != [_END]:
        line = rows[-1][0] + 1 if rows else 1
        raise InputError(f"{path} opens a quote at about line {line}, and never closes it.")
    return rows, separator


def _sheets(path: Path) -> dict[str, list[Row]]:
    with zipfile.ZipFile(path) as archive:
        _check_size(sum(member.file_size for member in archive.infolist()), path)
    sheets = pd.read_excel(
        path, sheet_name=None, header=None, dtype=str, na_filter=False, engine="openpyxl"
    )
    cells = {name: sheet.fillna("").to_numpy().tolist() for name, sheet in sheets.items()}
    return {
        name: [
            (line, [_composed(cell.strip()) for cell in row])
            for line, row in enumerate(rows, 1)
            if "".join(row).strip()
        ]
        for name, rows in cells.items()
    }


def _workbook_rows(path: Path) -> list[Row]:
    """Of the first sheet that holds a table, and not only notes."""
    try:
        sheets = {name: rows for name, rows in _sheets(path).items() if rows}
    except InputError:
        raise
    except (zipfile.BadZipFile, KeyError, ValueError, OSError, SyntaxError) as error:
        raise InputError(f"{path} is not an .xlsx workbook ({error}). Save it again.") from error

    def is_table(name: str) -> bool:
        return sum(sum(map(bool, row)) > 1 for _, row in sheets[name]) > 1

    name = max(sheets, key=is_table, default="")
    if len(sheets) > 1:
        report(f"Read only the sheet {name!r} of {path}, of: {listing(sheets)}.")
    return sheets.get(name, [])


def _header_position(rows: list[Row], known: Collection[str]) -> int:
    """Titles come before the header, and fill few cells. Its first cell may be blank."""
    top = [row for _, row in rows[:_FIRST_ROWS]]
    margin = min(next(i for i, cell in enumerate(row) if cell) for row in top)
    filled = [1 + sum(map(bool, row[margin + 1 :])) for row in top]
    for place, row in enumerate(top):
        if 2 * filled[place] > max(filled) and any(cell.casefold() in known for cell in row):
            return place
    return next(place for place, count in enumerate(filled) if count >= 0.75 * max(filled))


def _has_row_names(header: list[str], rows: list[Row], known: Collection[str]) -> bool:
    """R writes no name for them. A header that starts with an ID is short at the other end."""
    if not rows or header[0].casefold() in known or header[0].casefold().endswith("id"):
        return False
    return all(len(row) == len(header) + 1 and row[-1] for _, row in rows)


def _body(rows: list[Row], header: list[str], path: Path) -> dict[int, list[str]]:
    body, width = {}, len(header)
    named = max(place for place, name in enumerate(header, 1) if name)
    for line, row in rows:
        if any(row[width:]) or len(row) < named:
            raise InputError(
                f"Line {line} of {path} has {len(row):,} cells, and the header has {named:,}. "
                "Look there for a stray separator or quote, or for a file that was cut short."
            )
        if row != header:  # Files joined end to end repeat it.
            body[line] = (row + [""] * width)[:width]
    return body


def read_rows(path: Path) -> tuple[list[Row], str]:
    """Those of a CSV, TSV or xlsx file that are not empty or comments, and its separator."""
    require_file(path)
    is_workbook = path.suffix.lower() in {".xlsx", ".xlsm"}
    rows, separator = (_workbook_rows(path), "") if is_workbook else _text_rows(path)
    return [(line, row) for line, row in rows if len(row) > 1 or row[0][0] != "#"], separator


def read_lines(path: Path) -> list[str]:
    """A list with one name on each line. A name may hold spaces."""
    rows, separator = read_rows(path.expanduser())
    if not rows or (separator != " " and any(sum(map(bool, row)) > 1 for _, row in rows)):
        raise InputError(f"{path} must hold one name on each line, and nothing else.")
    return [" ".join(filter(None, row)) for _, row in rows]


def read_table(path: PathLike, known: Collection[str] = ()) -> Table:
    """Read CSV, TSV or xlsx. `known` holds lower-case names that mark the header."""
    rows, separator = read_rows(path := Path(path).expanduser())
    if len(rows) < 2:
        raise InputError(f"{path} has no rows of data under a header. Check that it is the table.")
    (_, header), *rows = rows[_header_position(rows, known) :]
    if _has_row_names(header, rows, known):
        report(f"The header of {path} is one name short, so its first column counts as row names.")
        header = ["", *header]
    body = _body(rows, header, path)
    cells = pd.DataFrame(list(body.values()), list(body), header, dtype=object)
    cells = cells.loc[:, (cells.columns != "") | (cells != "").any().to_numpy()]
    cells.columns = [name or f"Unnamed {place}" for place, name in enumerate(cells.columns, 1)]
    if cells.columns.has_duplicates:
        twice = listing(cells.columns[cells.columns.duplicated()].unique())
        raise InputError(f"{path} has more than one column named {twice}. Keep one of each.")
    if cells.empty:
        raise InputError(f"{path} has no rows of data under a header. Check that it is the table.")
    return Table(cells, separator, path)


def merge_cases(labels: pd.Series) -> pd.Series:
    """`Patient` and `patient` are one label, spelled as most subjects have it."""
    return labels.groupby(labels.str.casefold()).transform(lambda same: same.mode().iloc[0])


def _as_text(cell: object) -> object:
    """A spreadsheet would run a name that starts like a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell


def write_table(table: pd.DataFrame, path: PathLike) -> None:
    """CSV or TSV by the suffix, without the index."""
    safe = table.rename(columns=_as_text)
    for name in safe.select_dtypes(exclude=["number", "bool"]):
        safe[name] = safe[name].map(_as_text)
    separator = "," if Path(path).suffix.lower() == ".csv" else "\t"
    with staged(path) as draft:
        safe.to_csv(draft, sep=separator, index=False, na_rep="n/a", lineterminator="\n")
