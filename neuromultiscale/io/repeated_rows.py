"""Subjects who have several rows in a table."""

import re

import pandas as pd

from neuromultiscale.errors import InputError, counted_rows, listing, report
from neuromultiscale.io.subject_columns import IdColumn, numbers_rows
from neuromultiscale.io.tables import Table

_VISIT_NAME = re.compile(r"(?i)vis|ses|event|wave|time_?p|phase|run|instance|condition")
_MOST_VISITS = 30
_MOST_NAMED = 1000
_MOST_SESSIONS_NAMED = 20


def _as_argument(text: str) -> str:
    return text if re.fullmatch(r"[\w=.-]+", text) else f'"{text}"'


def _remedy(table: Table, ids: pd.Series, used: pd.Index, offers_session: bool) -> str:
    """Name the column that best tells a subject's rows apart, with the flags that use it."""
    cells = table.cells.loc[ids.index]
    names = [name for name in cells if not numbers_rows(table.cells[name])]
    n_apart = {name: len(set(zip(ids, cells[name], strict=True))) for name in names}
    differing = [name for name in names if n_apart[name] > ids.nunique()]

    def merit(name: str) -> tuple[bool, bool, int, int]:
        n_values = table.cells[name].nunique()
        is_visit = bool(_VISIT_NAME.search(name)) and n_values <= _MOST_VISITS
        return is_visit, name not in used and n_values <= _MOST_VISITS, n_apart[name], -n_values

    name = max(differing, key=merit, default=None)
    if name is None or not any(merit(name)[:2]):
        other = " To use them all, name their column with --session (session=)."
        return (
            f"Their rows differ in {listing(differing)}. Keep one row for each, or pick rows with "
            f"--where COLUMN=VALUE (where=).{other if offers_session else ''}"
        )
    values = [value for value in table.cells[name].value_counts(sort=False).index if value]
    other = f" To use them all, give --session {_as_argument(name)}, or session={name!r}."
    return (
        f"Column {name} tells their rows apart ({listing(values)}). Pick one, as in "
        f"--where {_as_argument(f'{name}={values[0]}')}, or in Python "
        f"where={ {name: values[0]} }.{other if offers_session else ''}"
    )


def drop_repeated_rows(
    values: pd.DataFrame, column: IdColumn, table: Table, offers_session: bool
) -> pd.DataFrame:
    """Keep one row of a subject, or of a session, if they agree in all of `values`, or refuse."""
    ids = column.rows.loc[values.index]
    repeated = ids[ids.duplicated(keep=False)]
    if repeated.empty:
        return values
    rows = pd.concat([repeated, values.loc[repeated.index]], axis=1, ignore_index=True)
    distinct = repeated[~rows.duplicated()]
    clashing = distinct[distinct.duplicated(keep=False)]
    if len(clashing):
        subjects = clashing.unique()
        named = listing(subjects, _MOST_NAMED if column.sessions is None else _MOST_SESSIONS_NAMED)
        who = f"Subject {named} appears" if len(subjects) == 1 else f"Subjects {named} appear"
        remedy = _remedy(
            table, clashing, values.columns, offers_session and column.sessions is None
        )
        raise InputError(f"{who} twice or more in {column}. {remedy}")
    report(
        f"Counted {counted_rows(distinct)} of {table.path} once, whose repeated rows "
        f"agree in every column that is used: {listing(distinct)}."
    )
    return values[~ids.duplicated()]
