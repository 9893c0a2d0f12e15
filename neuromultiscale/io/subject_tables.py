"""Tables with a row for each subject."""

import re
from collections.abc import Collection, Sequence
from functools import reduce
from pathlib import Path

import pandas as pd

from neuromultiscale.errors import InputError, listing, report
from neuromultiscale.files import PathLike
from neuromultiscale.io.numbers import MISSING, typed_columns
from neuromultiscale.io.subjects import (
    WHOLE_NUMBER,
    check_distinct,
    subject_index,
    subject_key,
    without_thousands,
)
from neuromultiscale.io.tables import Table, merge_cases, read_table

# In order of preference.
_ID_COLUMNS = (
    *("participant_id", "subject", "subject_id", "subjectid", "subject id", "participant id"),
    *("sub_id", "subid", "subj_id", "subjid", "subj", "sub", "participant", "src_subject_id"),
    *("eid", "id"),
)
_ROW_NUMBERS = re.compile(r"(?i)unnamed.*|index|idx|row.*|level_0|no?\.?|nr|#|x|v1|\.\.\.1")
SEX_SPELLINGS = {"f": "F", "female": "F", "m": "M", "male": "M"}


def _id_column(table: Table) -> str:
    """A column with a usual name; or else the first, unless it only numbers the rows."""
    cells, names = table.cells, {name.casefold(): name for name in table.cells}
    for usual in _ID_COLUMNS:
        if usual in names:
            return names[usual]
    first = cells.columns[0]
    from_zero, from_one = (
        cells[first].tolist() == [*map(str, range(n, len(cells) + n))] for n in (0, 1)
    )
    if len(cells) > 1 and (from_zero or (from_one and _ROW_NUMBERS.fullmatch(first))):
        raise InputError(
            f"The first column of {table.path} only numbers its rows. Name the column of subject "
            "IDs `subject` or `participant_id`."
        )
    if len(cells) > 1 and from_one:
        report(
            f"Took {first} in {table.path} as the subject IDs, though it runs 1, 2, 3 and so on."
        )
    if cells[first].map(lambda cell: re.fullmatch(r"-?\d+[.,]\d*[1-9]\d*(?i:e\+\d+)?", cell)).any():
        raise InputError(
            f"{table.path} has no subject IDs: its first column, {first}, holds fractions. Add a "
            "column named `subject` or `participant_id`."
        )
    return first


def _typed(table: Table, coded: Collection[str]) -> pd.DataFrame:
    """Codes stay text: 1.1 is not 1.10, though 01 and 1.0 are 1."""
    typed, wanted = typed_columns(table), {name.strip().casefold() for name in coded}
    for name in typed.columns[typed.columns.str.casefold().isin(wanted)]:
        codes = table.cells[name].str.replace(WHOLE_NUMBER, r"\1", regex=True)
        typed[name] = codes.where(typed[name].notna())
    return typed


def read_subject_table(
    path: PathLike, needs_ids: bool = True, coded: Collection[str] = ()
) -> pd.DataFrame:
    """Typed columns, indexed by the subject IDs as the file spells them.

    Unless it `needs_ids`, a table with no usual name for them has its rows named by their lines.
    """
    table = read_table(path, _ID_COLUMNS)
    if not needs_ids and not table.cells.columns.str.casefold().isin(_ID_COLUMNS).any():
        return _typed(table, coded).rename(index="line {}".format).rename_axis("subject")
    column = _id_column(table)
    if (ids := without_thousands(table.cells[column])).size == table.cells.size:
        raise InputError(f"{path} has only one column, {column}. Check that it is the table.")
    for line in ids.index[ids.str.casefold().isin([*MISSING, "-"])]:
        raise InputError(f"Line {line} of {path} has no {column}. Fill it in, or delete the line.")
    check_distinct(ids, f"column {column} of {path}")
    typed = _typed(table._replace(cells=table.cells.drop(columns=column)), coded)
    return typed.set_axis(pd.Index(ids.tolist(), name="subject"))


def _unify_labels(column: pd.Series) -> pd.Series:
    """Letter case does not count. In a column of sexes, `M` and `male` are one label too."""
    labels = column.dropna()
    if str(column.name).casefold() in ("sex", "gender"):
        unified = labels.str.casefold().map(SEX_SPELLINGS).fillna(labels)
        labels = unified if unified.nunique() < labels.nunique() else labels
    return merge_cases(labels).reindex(column.index)


def _meaning(cell: object) -> object:
    return SEX_SPELLINGS.get(cell.casefold(), cell.casefold()) if isinstance(cell, str) else cell


def _join(first: pd.DataFrame, second: pd.DataFrame) -> pd.DataFrame:
    known = {subject_key(subject): subject for subject in first.index}
    second = second.rename(index=lambda subject: known.get(subject_key(subject), subject))
    shared = first.columns.intersection(second.columns)
    for name in shared:
        ours, theirs = first[name].dropna().align(second[name].dropna(), join="inner")
        if len(clashing := ours.index[ours.map(_meaning).ne(theirs.map(_meaning))]):
            raise InputError(
                f"The phenotype tables disagree on {name} for {listing(clashing)}. Rename the "
                "column in one of them, or correct it."
            )
    joined = pd.concat([first, second.drop(columns=shared)], axis=1)
    for name in shared:
        joined[name] = joined[name].combine_first(second[name])
    return joined


def read_phenotypes(
    paths: Sequence[PathLike], needs_ids: bool = True, coded: Collection[str] = ()
) -> pd.DataFrame:
    """The tables joined by subject, whose IDs keep their first spelling."""
    if not paths:
        raise InputError("Give at least one phenotype table.")
    table = reduce(
        _join, (read_subject_table(path, needs_ids or len(paths) > 1, coded) for path in paths)
    )
    for name in table.select_dtypes(exclude="number"):
        table[name] = _unify_labels(table[name])
    return table


def load_phenotypes(paths: PathLike | Sequence[PathLike], *more: PathLike) -> pd.DataFrame:
    """Read one or more CSV, TSV or xlsx tables, joined by subject.

    The index holds IDs as text, without `sub-` and leading zeros, like that of `parcellate`.
    Columns of numbers are floats, and missing cells are NaN.
    """
    listed = [paths] if isinstance(paths, str | Path) else list(paths)  # type: ignore[arg-type]
    table = read_phenotypes([*listed, *more])
    return table.set_axis(subject_index(table.index))
