"""Text files and workbooks to rows of cells."""

import csv
import io
import re
import unicodedata
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path

import chardet

from neuromultiscale.errors import InputError
from neuromultiscale.io.reading import reading
from neuromultiscale.limits import MOST_TABLE_BYTES, check_limit
from neuromultiscale.memory import require_memory

# Their order settles a tie, since a file with decimal commas splits evenly at commas too.
_SEPARATORS = "\t;,|"
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "cp1252"]  # UTF-16 needs a byte-order mark.
# This is how UTF-8 writes the accented letters and punctuation that Windows-1252 has too.
_UTF8_OF_1252 = re.compile(rb"[\xc2\xc3][\x80-\xbf]|\xc5[\x92\x93\xa0\xa1\xbd\xbe]|\xe2[\x80-\x84]")
# Pasted text brings control characters along, and DOS ends a file with one. They count as spaces.
_CONTROLS = bytes([*range(1, 9), 11, 12, *range(14, 32), 127])
_CONTROL = re.compile(f"[{_CONTROLS.decode()}]")
_WITHOUT_CONTROLS = bytes.maketrans(_CONTROLS, b" " * len(_CONTROLS))
_MEMORY_A_BYTE = 16
_END = "end"  # This is added as a last line, which an unclosed quote would swallow.
FIRST_ROWS = 50

Row = tuple[int, list[str]]  # A row is its line number and its cells.


def check_size(size: int, path: Path, memory_a_byte: int = _MEMORY_A_BYTE) -> None:
    remedy = "Keep only the rows and columns that you need."
    check_limit(size, MOST_TABLE_BYTES, str(path), "bytes of text", remedy)
    require_memory(memory_a_byte * size, f"Reading {path}", remedy)


def clean_text(text: str) -> str:
    """Remove control characters, and make an accented letter one character however it was typed."""
    return unicodedata.normalize("NFC", _CONTROL.sub(" ", text))


def other_format(path: Path) -> InputError:
    return InputError(
        f"{path} is not in a format that is read here: text, .xlsx without a password, Stata or "
        "SPSS. Save it as CSV in UTF-8, TSV or .xlsx."
    )


def _split(text: str, separator: str) -> Iterator[Row]:
    lines = io.StringIO(text, newline="")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    for row in reader:
        cells = list(map(str.strip, row))
        if any(cells):
            yield reader.line_num, cells


def _separator(text: str) -> str:
    """Return the separator that gives the most rows of one width."""

    def evenness(separator: str) -> int:
        widths = Counter(len(row) for _, row in islice(_split(text, separator), FIRST_ROWS))
        return max((count for width, count in widths.items() if width > 1), default=0)

    best = max(_SEPARATORS, key=evenness)
    return best if 2 * evenness(best) >= min(evenness(" "), 6) else " "


def text_rows(path: Path) -> tuple[list[Row], str]:
    """Return the rows of a text file that are not empty, and its separator."""
    check_size(path.stat().st_size, path)
    content = path.read_bytes() or b"\n"
    plain = content.translate(_WITHOUT_CONTROLS)
    encoding = chardet.detect(plain, max_bytes=len(plain), include_encodings=_ENCODINGS)["encoding"]
    try:
        text = clean_text(content.decode(encoding)) if encoding else None
    except UnicodeError as error:
        raise other_format(path) from error
    if text is None or "\0" in text:
        raise other_format(path)
    if encoding == "Windows-1252" and _UTF8_OF_1252.search(content):
        problem = f"{path} is partly in UTF-8 and partly not, so one label could be read as two."
        raise InputError(f"{problem} Correct its accented letters, and save it in UTF-8.")
    return split_text(text, path)


def split_text(text: str, path: Path) -> tuple[list[Row], str]:
    """Return the rows of a file's text that are not empty, and its separator."""
    try:
        separator = _separator(text[: 2**22])
        rows = list(_split(f"{text}\n{_END}", separator))
    except csv.Error as error:
        raise InputError(f"{path} is not a table ({error}). Look for an unclosed quote.") from error
    if rows.pop()[1] != [_END]:
        line = rows[-1][0] + 1 if rows else 1
        raise InputError(f"{path} opens a quote at about line {line}, and never closes it.")
    return rows, separator


def _filled_rows(grid: Iterable[tuple[object, ...]], path: Path) -> list[Row]:
    cells = (
        ["" if cell is None else clean_text(str(cell)).strip() for cell in row] for row in grid
    )
    rows = [(line, row) for line, row in enumerate(cells, 1) if any(row)]
    width = max((len(row) for _, row in rows), default=0)
    check_size(len(rows) * width, path)
    return [(line, row + [""] * (width - len(row))) for line, row in rows]


def sheet_rows(path: Path) -> dict[str, list[Row]]:
    """Return the rows that are not empty, for each sheet that has some and is not hidden."""
    from openpyxl import load_workbook  # It is slow to import.

    sheets = {}
    with reading(path, "an .xlsx workbook", "Save it again."):
        with zipfile.ZipFile(path) as archive:
            check_size(sum(member.file_size for member in archive.infolist()), path)
        with closing(load_workbook(path, read_only=True, data_only=True)) as book:
            for sheet in book.worksheets:
                if sheet.sheet_state == "visible":
                    sheet.reset_dimensions()  # Otherwise one stray cell would lengthen every row.
                    sheets[sheet.title] = _filled_rows(sheet.values, path)
    return {title: rows for title, rows in sheets.items() if rows}
