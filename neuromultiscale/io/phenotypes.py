"""Phenotype tables, joined by subject."""

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

import pandas as pd

from neuromultiscale.errors import InputError, choose, listing, report
from neuromultiscale.files import PathLike
from neuromultiscale.io.subject_columns import NAME_IT, USUAL_NAMES, IdColumn, numbers_rows
from neuromultiscale.io.subject_tables import TableReader, as_list, parse_rules
from neuromultiscale.io.subjects import match_ids, subject_index
from neuromultiscale.io.tables import Table, header_name, meaning, unify_labels


class Phenotypes(NamedTuple):
    values: pd.DataFrame  # It has the columns in use, for the subjects whom `where` picks.
    unpicked: list[str]  # These subjects have rows, but none that `where` picks.
    unused: list[pd.DataFrame]  # Each table's other columns, as text.


def _find_columns(tables: Sequence[Table], wanted: Iterable[str]) -> list[str]:
    names = list(dict.fromkeys(name for table in tables for name in table.cells))
    files = listing(table.path for table in tables)
    found = []
    for name in wanted:
        namesakes = [other for other in names if header_name(other).casefold() == name.casefold()]
        if any(other != header_name(other) for other in namesakes):
            problem = f"There is more than one column named {name} in {files}."
            raise InputError(f"{problem} Pick one of: {listing(map(repr, namesakes))}.")
        is_usual = name.casefold() in USUAL_NAMES
        offered = [other for other in names if is_usual or other.casefold() not in USUAL_NAMES]
        found.append(choose(name, offered, f"column in {files}"))
    return found


def _all_columns(table: Table, names: Iterable[str]) -> list[str]:
    """Leave out the row numbers that a program added, and point out columns that share a name."""
    added = [name for name in names if name.startswith("Unnamed") or name == table.cells.columns[0]]
    namesakes = [name for name in names if name != header_name(name)]
    if namesakes:
        report(f"Some columns of {table.path} share a name, so they are {listing(namesakes)}.")
    return [name for name in names if not (name in added and numbers_rows(table.cells[name]))]


def _identify(
    reader: TableReader, used: Collection[str], subjects: IdColumn | None, needs_ids: bool
) -> list[IdColumn]:
    """Choose each table's subject column, by the brain data or else by the other tables."""
    tables = reader.phenotypes
    if subjects is not None:
        return [reader.match(table, subjects, used) for table in tables]
    first = tables[0]
    if len(tables) == 1:
        is_named = any(header_name(name).casefold() in USUAL_NAMES for name in first.cells)
        if not (needs_ids or is_named or reader.rules.subject_columns):
            lines = first.cells.index.to_series().map("line {}".format).astype(object)
            return [IdColumn(str(first.path), "", lines)]
    known = reader.identify(first, tables[1:], used)
    columns = [known]
    for table in tables[1:]:
        columns.append(reader.match(table, known, used))
        everyone = pd.concat([column.ids for column in columns], ignore_index=True)
        known = known._replace(ids=everyone)
    return columns


def _as_label(cell: object) -> object:
    return f"{cell:.15g}" if isinstance(cell, float) and cell == cell else cell


def _join(first: pd.DataFrame, second: pd.DataFrame) -> pd.DataFrame:
    shared = first.columns.intersection(second.columns)
    joined = pd.concat([first, second.drop(columns=shared)], axis=1)
    for name in shared:
        ours = joined[name]
        theirs = second[name].reindex(joined.index)
        if not all(map(pd.api.types.is_numeric_dtype, (ours, theirs))):
            ours = ours.map(_as_label).astype(object)
            theirs = theirs.map(_as_label).astype(object)
        clashing = ours.notna() & theirs.notna() & ours.map(meaning).ne(theirs.map(meaning))
        if clashing.any():
            raise InputError(
                f"The phenotype tables disagree on {name} for {listing(joined.index[clashing])}. "
                "Rename the column in one of them, correct it, or do not use it (columns=)."
            )
        joined[name] = ours.where(ours.notna(), theirs)
    return joined


def _from_parcel_table(reader: TableReader, wanted: Sequence[str]) -> list[Table]:
    """Offer the parcel table's columns that no other table has, if one of them may be wanted."""
    table = reader.parcel_table
    if table is None or reader.parcel_ids is None:
        return []
    given = {header_name(name).casefold() for other in reader.phenotypes for name in other.cells}
    given |= {name.casefold() for other in reader.phenotypes for name in other.cells}
    if reader.phenotypes and given >= {name.casefold() for name in wanted}:
        return []
    names = [name for name in table.cells if name.casefold() not in given]
    return [table._replace(cells=table.cells[names])]


def _refuse_parcels(names: Iterable[str], parcels: Mapping[str, str]) -> None:
    for name in names:
        if name in parcels or name in parcels.values():
            raise InputError(
                f"{name} is one of the parcels, so it cannot be the target, a covariate or the "
                "groups too. Leave it out of the parcels with --hierarchy, or pick another column."
            )


def read_phenotypes(
    reader: TableReader,
    columns: Iterable[str] | None = None,
    subjects: IdColumn | None = None,
    *,
    coded: Sequence[str] = (),
    groups: Sequence[str] = (),
    needs_ids: bool = True,
) -> Phenotypes:
    """Join the `columns` of the tables, by default all. `coded` columns and `groups` stay text.

    An ID is spelled as in `subjects`, who have brain data, or else as it first appears. Unless it
    `needs_ids`, one table with no usual name for them has its rows named by their lines. A column
    that no table of phenotypes has is taken from the reader's parcel table.
    """
    columns = None if columns is None else list(columns)
    borrowed = _from_parcel_table(reader, [*(columns or ()), *coded, *groups])
    tables = [*reader.phenotypes, *borrowed]
    if not tables:
        raise InputError("Give at least one phenotype table.")
    reader.check_rules()
    groups = _find_columns(tables, groups)
    coded = _find_columns(tables, coded) + groups
    used = [] if columns is None else _find_columns(tables, columns) + coded
    _refuse_parcels(used, reader.parcel_columns)
    id_columns = _identify(reader, set(used) - set(groups), subjects, needs_ids)
    imaged = None if subjects is None else set(subjects.ids)
    if subjects and id_columns and not any(column.ids.isin(imaged).any() for column in id_columns):
        tried = " or ".join(f"{c} ({listing(c.ids.unique(), 3)})" for c in id_columns)
        problem = f"No subject of {subjects.source} ({listing(subjects.ids, 3)}) is in {tried}."
        raise InputError(f"{problem} Use the same IDs in both. {NAME_IT}")

    offered = [table.cells.columns for table in tables]
    if borrowed and reader.parcel_table and reader.parcel_ids:
        tables[-1] = reader.parcel_table  # Its other columns may pick its rows.
        id_columns.append(reader.parcel_ids)

    joined = pd.DataFrame()
    unused = []
    for table, column, header in zip(tables, id_columns, offered, strict=True):
        others = header.drop(column.name, errors="ignore")
        names = _all_columns(table, others) if columns is None else [n for n in others if n in used]
        values = reader.read(table, column, names, coded=coded, groups=groups, subjects=imaged)
        joined = values if table is tables[0] else _join(joined, values)
        rows = column.ids[column.ids.isin(values.index)].drop_duplicates()
        unused.append(table.cells.loc[rows.index, others.drop(names)])
    for name in used:
        if name not in joined:
            raise InputError(f"{name} holds the subject IDs, so it cannot be used as a phenotype.")
    everyone = dict.fromkeys(subject for column in id_columns for subject in column.ids)
    picked = reader.picked_subjects(everyone, list(zip(tables, id_columns, strict=True)))
    joined = joined[joined.index.isin(picked)].copy()
    for name in joined.select_dtypes(exclude="number"):
        joined[name] = unify_labels(joined[name])
    unpicked = [subject for subject in everyone if subject not in picked]
    return Phenotypes(joined.rename_axis("subject"), unpicked, unused)


def load_phenotypes(
    paths: PathLike | Sequence[PathLike],
    *more: PathLike,
    subjects: Iterable[object] | None = None,
    columns: str | Sequence[str] | None = None,
    subject_column: str | Sequence[str] | None = None,
    where: Mapping[str, object] | None = None,
    missing: object = None,
) -> pd.DataFrame:
    """Read one or more tables of phenotypes, and join them by subject.

    Parameters
    ----------
    paths : path or list of paths
        CSV, TSV, xlsx, Stata or SPSS files with a row for each subject. A column that two of them
        share must agree.
    *more : path
        Further tables.
    subjects : list of str, optional
        The IDs of the brain data, such as `X.index`. The subject column is then the one that
        matches them, and the result has exactly these rows, in this order and spelling.
    columns : str or list of str, optional
        The columns to read, by default all. The others cannot cause an error or a warning.
    subject_column : str or list of str, optional
        The column of subject IDs, in each table that has it. By default it is the one on which the
        tables and `subjects` agree.
    where : dict, optional
        Keep only the rows that have a value, or one of a list of values, in a column, as in
        `{"visit": "baseline"}`.
    missing : number, str or list of them, optional
        What else stands for a missing value, besides blanks and conventional codes such as -9999.

    Returns
    -------
    pandas.DataFrame of shape (n_subjects, n_columns)
        The index holds IDs as text, without `sub-` and leading zeros, like that of `parcellate`.
        Columns of numbers are floats, and missing cells are NaN.

    Examples
    --------
    >>> from pathlib import Path
    >>> import neuromultiscale as nms
    >>> lines = ["participant_id,age", "sub-01,34", "sub-02,n/a"]
    >>> _ = Path("participants.csv").write_text("\\n".join(lines))
    >>> nms.load_phenotypes("participants.csv")["age"].to_dict()
    {'1': 34.0, '2': nan}
    """
    listed = [paths] if isinstance(paths, str | os.PathLike) else paths
    reader = TableReader([*listed, *more], parse_rules(subject_column, where, missing))
    wanted = None if columns is None else as_list(columns)
    if subjects is None:
        table = read_phenotypes(reader, wanted).values
        return table.set_axis(subject_index(table.index))
    index = pd.Index(list(subjects), name="subject")
    known = IdColumn("the given subjects", "", pd.Series(index.map(str), dtype=object))
    table = read_phenotypes(reader, wanted, known).values
    spellings = match_ids(known.ids, table.index)
    return table.reindex(known.ids.map(spellings)).set_axis(index)
