"""Text files and workbooks to rows of cells."""

import csv
import io
import re
import unicodedata
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any

from bs4 import UnicodeDammit

from neuromultiscale.errors import InputError
from neuromultiscale.limits import MOST_TABLE_BYTES, check_limit
from neuromultiscale.memory import require_memory

# In the order that settles a tie: a file with decimal commas splits evenly at commas too.
_SEPARATORS = "\t;,|"
_ENCODINGS = ["utf-8", "cp1252", "utf-16le", "utf-16be"]  # UTF-16 is known by its byte-order mark.
FIRST_ROWS, _MEMORY_A_BYTE = 50, 16
_END = "end"  # A last line of our own, which an unclosed quote would swallow.

Row = tuple[int, list[str]]  # The line number, and the cells.


def _check_size(size: int, path: Path) -> None:
    remedy = "Keep only the rows and columns that you need."
    check_limit(size, MOST_TABLE_BYTES, str(path), "bytes of text", remedy)
    require_memory(_MEMORY_A_BYTE * size, f"Reading {path}", remedy)


def _composed(text: str) -> str:
    """An accented letter is one character, however it was typed."""
    return unicodedata.normalize("NFC", text)


def _split(text: str, separator: str) -> Iterator[Row]:
    lines = io.StringIO(text, newline="")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    for row in reader:
        if any(cells := [cell.strip() for cell in row]):
            yield reader.line_num, cells


def _separator(text: str) -> str:
    """The one that gives the most rows of one width."""

    def evenness(separator: str) -> int:
        widths = Counter(len(row) for _, row in islice(_split(text, separator), FIRST_ROWS))
        return max((count for width, count in widths.items() if width > 1), default=0)

    best = max(_SEPARATORS, key=evenness)
    return best if 2 * evenness(best) >= min(evenness(" "), 6) else " "


def text_rows(path: Path) -> tuple[list[Row], str]:
    """Those that are not empty, and the separator."""
    _check_size(path.stat().st_size, path)
    content = path.read_bytes() or b"\n"
    decoded = UnicodeDammit(content, user_encodings=_ENCODINGS[:2])
    encoding, text = decoded.original_encoding, _composed(decoded.unicode_markup or "")
    if encoding not in _ENCODINGS or decoded.contains_replacement_characters or "\0" in text:
        raise InputError(f"{path} is not a text table. Save it as CSV in UTF-8, TSV or .xlsx.")
    if encoding == "cp1252" and re.search(rb"\xc3[\x80-\xbf]", content):
        raise InputError(
            f"{path} is partly in UTF-8 and partly not, so one label could be read as two. Correct "
            "its accented letters, and save it in UTF-8."
        )
    try:
        separator = _separator(text[: 2**22])
        rows = list(_split(f"{text}\n{_END}", separator))
    except csv.Error as error:
        raise InputError(f"{path} is not a table ({error}). Look for an unclosed quote.") from error
    if rows.pop()[1] != [_END]:
        line = rows[-1][0] + 1 if rows else 1
        raise InputError(f"{path} opens a quote at about line {line}, and never closes it.")
    return rows, separator


def _filled_rows(sheet: Any, path: Path) -> list[Row]:
    sheet.reset_dimensions()  # Or one stray cell would lengthen every row.
    cells = (
        ["" if own is None else _composed(str(own).strip()) for own in row] for row in sheet.values
    )
    rows = [(line, row) for line, row in enumerate(cells, 1) if any(row)]
    width = max((len(row) for _, row in rows), default=0)
    _check_size(len(rows) * width, path)
    return [(line, row + [""] * (width - len(row))) for line, row in rows]


def _visible_sheets(path: Path) -> dict[str, list[Row]]:
    from openpyxl import load_workbook  # It is slow to import.

    with zipfile.ZipFile(path) as archive:
        _check_size(sum(member.file_size for member in archive.infolist()), path)
    with closing(load_workbook(path, read_only=True, data_only=True)) as book:
        visible = (sheet for sheet in book.worksheets if sheet.sheet_state == "visible")
        return {sheet.title: rows for sheet in visible if (rows := _filled_rows(sheet, path))}


def sheet_rows(path: Path) -> dict[str, list[Row]]:
    """Those that are not empty, of each sheet that is not hidden."""
    try:
        return _visible_sheets(path)
    except InputError:
        raise
    except (
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        KeyError,
        ValueError,
        OSError,
        SyntaxError,
        NotImplementedError,
    ) as error:
        raise InputError(f"{path} is not an .xlsx workbook ({error}). Save it again.") from error
