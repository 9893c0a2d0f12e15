"""Several rows a subject. Each is known by its subject and its session, and never by position."""

import re
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np
import pandas as pd

from neuromultiscale.errors import InputError, name_row
from neuromultiscale.io.subjects import WHOLE_NUMBER, check_distinct, match_ids, plain_id

SESSION = "session"  # It names the level of an index, and by default the column.
SESSION_FIELD = "{session}"

RowKey = str | tuple[str, str]  # A row is a subject, or a subject and a session.


def plain_session(spelling: object) -> str:
    """`ses-01`, `01` and `1.0` all become `1`."""
    name = re.sub(r"(?i)^ses-(?=.)", "", str(spelling).strip())
    return WHOLE_NUMBER.sub(r"\1", name)


def session_key(spelling: object) -> str:
    """Return what all spellings of one session have in common."""
    return plain_session(spelling).casefold()


def spell_sessions(sessions: Iterable[str], known: Iterable[str] = ()) -> dict[str, str]:
    """Map each spelling of a session to the `known` one, or else to the first."""
    spellings = list(dict.fromkeys([*known, *sessions]))
    first = {session_key(spelling): spelling for spelling in reversed(spellings)}
    return {spelling: first[session_key(spelling)] for spelling in spellings}


def as_row(row: object) -> RowKey:
    """Take an ID, or a pair of an ID and a session, as text."""
    if not isinstance(row, tuple):
        return str(row)
    if len(row) != 2:
        raise InputError(f"A row is a subject's ID, or an ID and a session, but one is {row!r}.")
    return str(row[0]), str(row[1])


def subject_of(row: RowKey) -> str:
    return row[0] if isinstance(row, tuple) else row


def has_sessions(rows: Iterable[object]) -> bool:
    return any(isinstance(row, tuple) for row in rows)


def plain_row(row: RowKey) -> RowKey:
    if isinstance(row, tuple):
        return plain_id(row[0]), plain_session(row[1])
    return plain_id(row)


def row_key(row: RowKey) -> tuple[str, ...]:
    """Return what all spellings of one row have in common. It sorts rows by subject."""
    plain = plain_row(row)
    return tuple(part.casefold() for part in (plain if isinstance(plain, tuple) else [plain]))


def row_index(rows: Iterable[RowKey]) -> pd.Index:
    """Index rows by `subject`, or by `subject` and `session`, as they are spelled."""
    listed = list(rows)
    if has_sessions(listed) or isinstance(rows, pd.MultiIndex):
        return pd.MultiIndex.from_tuples(listed, names=["subject", SESSION])
    return pd.Index(listed, name="subject")


def plain_index(rows: Iterable[RowKey]) -> pd.Index:
    """Index rows without `sub-`, `ses-` and leading zeros, as every public loader does."""
    return row_index(map(plain_row, rows))


def with_row_columns(table: pd.DataFrame) -> pd.DataFrame:
    """Move the index to a column `subject`, and `session` if it has one, to write the table."""
    return table.set_axis(row_index(table.index)).reset_index()


def row_entry(row: RowKey) -> dict[str, str]:
    """Name a row for a JSON file."""
    return {"subject": row[0], SESSION: row[1]} if isinstance(row, tuple) else {"subject": row}


def count_subjects(rows: Iterable[RowKey]) -> int:
    return len(set(map(subject_of, rows)))


def is_among(rows: Iterable[RowKey], chosen: Collection[Any]) -> np.ndarray:
    """Say which rows are chosen, by themselves or with their whole subject."""
    return np.array([row in chosen or subject_of(row) in chosen for row in rows], bool)


def match_rows(rows: Iterable[RowKey], known: Iterable[RowKey]) -> dict[RowKey, RowKey]:
    """Map each row that means one of the `known` rows to the known spelling."""
    rows = list(rows)
    known = list(known)
    subjects = match_ids(map(subject_of, rows), map(subject_of, known))
    by_key = {(subject_of(row), *row_key(row)[1:]): row for row in known}
    keys = {row: (subjects.get(subject_of(row), ""), *row_key(row)[1:]) for row in rows}
    return {row: by_key[key] for row, key in keys.items() if key in by_key}


def check_distinct_rows(rows: Collection[RowKey], source: object) -> None:
    """Refuse two subjects, or two sessions of one subject, that would be taken for one."""
    check_distinct(dict.fromkeys(map(subject_of, rows)), source)
    seen: dict[tuple[str, ...], RowKey] = {}
    for row in rows:
        first = seen.setdefault(row_key(row), row)
        if first != row:
            raise InputError(
                f"{name_row(first)} and {name_row(row)} in {source} would be merged, since `ses-`, "
                "leading zeros and letter case do not count. Rename one, or keep only one."
            )
