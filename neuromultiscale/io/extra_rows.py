"""Rows of a table that are no subject: descriptions under the header, and totals at the foot."""

import re

import pandas as pd

from neuromultiscale.errors import counted, listing, report
from neuromultiscale.io.numbers import cell_text, is_blank, is_empty, is_number
from neuromultiscale.io.subject_columns import USUAL_NAMES, could_be_index
from neuromultiscale.io.subjects import has_digit, id_pattern
from neuromultiscale.io.tables import Table

_MOST_DESCRIPTIONS = 3
_MOST_NOTES = 10
_ROWS_COMPARED = 200
_SUMMARY = re.compile(
    r"(?i)((grand|group|overall|column) )?(totals?|sums?|means?|averages?|avg|median)"
    r"( ?\(.*\))?[:.]?"
)
# These could also be somebody's name or initials.
_SHORT_SUMMARY = re.compile(
    r"(?i)(s\.?d|std?[. ]*(dev)?|standard deviation|sem?|(min|max)(imum)?|count|n|all|overall"
    r"|\d\d%)[:.]?"
)


def _filled(cells: pd.Series) -> list[str]:
    return [cell for cell in cells.tolist() if not is_blank(cell)]


def _is_description(row: pd.Series, below: pd.DataFrame) -> bool:
    """It has text above columns of numbers, and nothing that is like the cells below it."""
    if any(map(is_number, row)):
        return False
    is_above_numbers = False
    for name, cell in row.items():
        if is_blank(cell):
            continue
        others = _filled(below[name])
        if cell in others or (has_digit(cell) and id_pattern(cell) in map(id_pattern, others)):
            return False
        is_above_numbers |= len(others) > 1 and 2 * sum(map(is_number, others)) > len(others)
    return is_above_numbers


def _count_descriptions(cells: pd.DataFrame) -> int:
    for count in range(_MOST_DESCRIPTIONS):
        below = cells.iloc[count + 1 : count + _ROWS_COMPARED]
        if below.empty or not _is_description(cells.iloc[count], below):
            return count
    return _MOST_DESCRIPTIONS


def _summary_label(row: pd.Series, above: pd.DataFrame) -> tuple[str, list[str]] | None:
    """Return the word, such as `Total`, that takes the place of an ID, and the cells above it."""
    filled = [name for name, cell in row.items() if not is_blank(cell)]
    named = [name for usual in USUAL_NAMES for name in filled if name.casefold() == usual]
    unnumbered = (
        name for name in filled if not (is_number(row[name]) and could_be_index(above[name]))
    )
    name = next(iter(named), None) or next(unnumbered, "")
    label = cell_text(row.get(name, ""))
    if not (_SUMMARY.fullmatch(label) or _SHORT_SUMMARY.fullmatch(label)):
        return None
    others = _filled(above[name])
    # In a column of categories, `average` may be one of them. Such a row is otherwise complete.
    is_category = not all(map(has_digit, others)) and len(set(others)) < len(others)
    lacks_cell = (row.map(cell_text).eq("") & ~is_empty(above).any()).any()
    if label in others or (is_category and not lacks_cell):
        return None
    return label, others


def _count_notes(cells: pd.DataFrame) -> int:
    """Count the rows at the foot that fill only one cell, as a footnote does."""
    last = cells.iloc[:0:-1].head(_MOST_NOTES)
    return int(((~is_empty(last)).sum(axis=1) == 1).cumprod().sum())


def _count_summaries(cells: pd.DataFrame) -> int:
    labels: list[str] = []
    others: list[str] = []
    for position in range(len(cells) - 1, 0, -1):
        found = _summary_label(cells.iloc[position], cells.iloc[:position])
        if found is None:
            break
        labels.append(found[0])
        others = found[1]
    is_clear = any(map(_SUMMARY.fullmatch, labels)) or all(map(has_digit, others))
    return len(labels) if is_clear else 0


def _count_foot(cells: pd.DataFrame) -> int:
    """Count the rows of totals, with any notes under them."""
    for n_notes in range(_count_notes(cells), -1, -1):
        n_summaries = _count_summaries(cells.iloc[: len(cells) - n_notes])
        if n_summaries:
            return n_summaries + n_notes
    return 0


def drop_extra_rows(table: Table) -> Table:
    """Leave out the rows that describe the columns or sum them up, and say so."""
    cells = table.cells
    start = _count_descriptions(cells)
    stop = len(cells) - _count_foot(cells.iloc[start:])
    purposes = {"descriptions": cells.index[:start], "totals or averages": cells.index[stop:]}
    for purpose, lines in purposes.items():
        if len(lines):
            where = f"line{'s' if len(lines) > 1 else ''} {listing(lines)}"
            report(f"Left out {counted(len(lines), 'row')} of {purpose} in {table.path} ({where}).")
    return table._replace(cells=cells.iloc[start:stop])
