"""Phenotypes of several rows a subject: a table is matched by session, or repeated over them."""

import re
from collections.abc import Collection, Sequence

import pandas as pd

from neuromultiscale.errors import InputError, listing, report
from neuromultiscale.io.sessions import RowKey, is_among, row_index, subject_of
from neuromultiscale.io.subject_columns import IdColumn
from neuromultiscale.io.subject_tables import TableReader, find_name
from neuromultiscale.io.tables import Table


def _check_match(column: IdColumn, imaged: IdColumn) -> None:
    """Sessions that are counted from 0 in one input and from 1 in another would partly match."""
    assert column.sessions is not None
    assert imaged.sessions is not None
    ours = list(dict.fromkeys(filter(None, column.sessions)))
    theirs = list(dict.fromkeys(filter(None, imaged.sessions)))
    source = f"column {column.sessions.name} of {column.source}"
    shares_subjects = column.ids.isin(imaged.ids).any()
    if shares_subjects and set(column.rows).isdisjoint(imaged.rows):
        raise InputError(
            f"No subject has the same session in {source} ({listing(ours)}) and in "
            f"{imaged.source} ({listing(theirs)}). Name the sessions alike in both."
        )
    only_ours = [session for session in ours if session not in theirs]
    only_theirs = [session for session in theirs if session not in ours]
    if only_ours and only_theirs:
        report(
            f"Sessions are matched by name. Only {source} has {listing(only_ours)}, and only "
            f"{imaged.source} has {listing(only_theirs)}. Check that they are named alike."
        )


def add_sessions(
    reader: TableReader, id_columns: Sequence[IdColumn], imaged: IdColumn | None
) -> list[IdColumn]:
    """Give the IDs of each table of phenotypes their sessions, if it and the analysis have any."""
    is_asked_for = reader.rules.session is not None
    if imaged is not None and imaged.sessions is None and is_asked_for:
        raise InputError(
            f"--session (session=) needs the session of each row of brain data, but there are none "
            f"in {imaged.source}. Pick one row for each subject with --where (where=)."
        )
    if not is_asked_for and (imaged is None or imaged.sessions is None):
        return list(id_columns)
    known = [] if imaged is None or imaged.sessions is None else list(imaged.sessions)
    columns = []
    for table, column in zip(reader.phenotypes, id_columns, strict=True):
        name = reader.session_column(table)
        if name is not None:
            column = reader.with_sessions(table, column, name, known)
            known += [] if column.sessions is None else list(column.sessions)
            if imaged is not None:
                _check_match(column, imaged)
        columns.append(column)
    if not known:
        reader.require_column("--session", reader.rules.session_name)
    return columns


def varying_within_subjects(reader: TableReader, names: Collection[str]) -> set[str]:
    """Say which columns vary between a subject's rows of brain data, and in no other table can."""
    table = reader.parcel_table
    ids = reader.parcel_ids
    if table is None or ids is None or ids.sessions is None:
        return set()
    by_session = [other for other in reader.phenotypes if reader.session_column(other)]
    varying = set()
    for name in names:
        own = find_name(table, name)
        if own is None or any(find_name(other, name) for other in by_session):
            continue
        if (table.cells[own].groupby(ids.ids).nunique() > 1).any():
            varying.add(name.casefold())
    return varying


def repeat_over_rows(values: pd.DataFrame, rows: Sequence[RowKey]) -> pd.DataFrame:
    """Give each of a subject's rows that subject's values."""
    index = row_index(rows)
    index = index[is_among(index, set(values.index))]
    return values.loc[list(map(subject_of, index))].set_axis(index)


def report_repeated(table: Table, names: Sequence[str], session: str) -> None:
    """Say that these columns are the same in every session, which an age may not be."""
    if not names:
        return
    message = (
        f"{table.path} has no column {session}, so each subject has the same "
        f"{listing(names, 10)} in every session."
    )
    numbered = re.compile(rf"(?i)({'|'.join(map(re.escape, names))})([\W_].*|[a-z]{{0,5}}\d+)")
    namesakes = [name for name in table.cells if numbered.fullmatch(name) and name not in names]
    if namesakes:
        message += f" It also has {listing(namesakes)}, which did not count."
    report(f"{message} For values that change, give a table with a row for each session.")
