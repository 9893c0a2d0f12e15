"""Tables with a row for each subject."""

import os
import re
from collections.abc import Collection, Sequence
from functools import reduce

import pandas as pd

from neuromultiscale.errors import InputError, listing, report
from neuromultiscale.files import PathLike
from neuromultiscale.io.numbers import MISSING, counts_from, typed_columns
from neuromultiscale.io.subjects import WHOLE_NUMBER, check_distinct, subject_index, subject_key
from neuromultiscale.io.tables import Table, merge_cases, read_table, refuse_lines

# These are in order of preference.
_ID_COLUMNS = (
    *("participant_id", "subject", "subject_id", "subjectid", "subject id", "participant id"),
    *("sub_id", "subid", "subj_id", "subjid", "subj", "sub", "participant", "src_subject_id"),
    *("eid", "id"),
)
_ROW_NUMBERS = re.compile(r"(?i)unnamed.*|index|idx|row.*|level_0|no?\.?|nr|#|x|v1|\.\.\.1")
SEX_SPELLINGS = {"f": "F", "female": "F", "m": "M", "male": "M"}


def _id_column(table: Table) -> str:
    """Return a column with a usual name, or else the first, unless it only numbers the rows."""
    names = {name.casefold(): name for name in table.cells}
    for usual in _ID_COLUMNS:
        if usual in names:
            return names[usual]
    first = table.cells.columns[0]
    ids = table.cells[first].tolist()
    from_one = len(ids) > 1 and counts_from(1, ids)
    if (len(ids) > 1 and counts_from(0, ids)) or (from_one and _ROW_NUMBERS.fullmatch(first)):
        remedy = "Name the column of subject IDs `subject` or `participant_id`."
        raise InputError(f"The first column of {table.path} only numbers its rows. {remedy}")
    if from_one:
        report(f"Took {first} in {table.path} as the subject IDs, though it runs 1, 2, 3, ...")
    if any(re.fullmatch(r"-?\d+[.,]\d*[1-9]\d*(?i:e\+\d+)?", cell) for cell in ids):
        problem = f"{table.path} has no subject IDs: its first column, {first}, holds fractions."
        raise InputError(f"{problem} Add a column named `subject` or `participant_id`.")
    return first


def _without_thousands(ids: pd.Series) -> pd.Series:
    """`1,000` is a thousand among `999` or `1,001`, and one only if all have such decimals."""
    if ids.str.fullmatch(r"\d+[.,]0+").all():
        return ids
    is_thousands = ids.str.fullmatch(r"[1-9]\d{0,2}[.,]000")
    return ids.mask(is_thousands, ids.str.replace(r"\D", "", regex=True))


def _typed(table: Table, coded: Collection[str]) -> pd.DataFrame:
    """Codes stay text: 1.1 is not 1.10, though 01 and 1.0 are 1."""
    typed = typed_columns(table)
    wanted = {name.strip().casefold() for name in coded}
    for name in typed.columns[typed.columns.str.casefold().isin(wanted)]:
        codes = table.cells[name].str.replace(WHOLE_NUMBER, r"\1", regex=True)
        typed[name] = codes.where(typed[name].notna())
    return typed


def read_subject_table(
    path: PathLike, needs_ids: bool = True, coded: Collection[str] = ()
) -> pd.DataFrame:
    """Return typed columns, indexed by the subject IDs as the file spells them.

    Unless it `needs_ids`, a table with no usual name for them has its rows named by their lines.
    """
    table = read_table(path, _ID_COLUMNS)
    if not needs_ids and not table.cells.columns.str.casefold().isin(_ID_COLUMNS).any():
        return _typed(table, coded).rename(index="line {}".format).rename_axis("subject")
    column = _id_column(table)
    if table.cells.shape[1] == 1:
        raise InputError(f"{path} has only one column, {column}. Check that it is the table.")
    ids = _without_thousands(table.cells[column])
    missing = ids.str.casefold().isin([*MISSING, "-"])
    refuse_lines(missing, path, f"has no {column}. Fill it in, or delete the line.")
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


def meaning(cell: object) -> object:
    """Return what all spellings of one label have in common."""
    return SEX_SPELLINGS.get(cell.casefold(), cell.casefold()) if isinstance(cell, str) else cell


def _join(first: pd.DataFrame, second: pd.DataFrame) -> pd.DataFrame:
    known = {subject_key(subject): subject for subject in first.index}
    second = second.rename(index=lambda subject: known.get(subject_key(subject), subject))
    shared = first.columns.intersection(second.columns)
    for name in shared:
        ours, theirs = first[name].dropna().align(second[name].dropna(), join="inner")
        clashing = ours.index[ours.map(meaning).ne(theirs.map(meaning))]
        if len(clashing):
            problem = f"The phenotype tables disagree on {name} for {listing(clashing)}."
            raise InputError(f"{problem} Rename the column in one of them, or correct it.")
    joined = pd.concat([first, second.drop(columns=shared)], axis=1)
    for name in shared:
        joined[name] = joined[name].combine_first(second[name])
    return joined


def read_phenotypes(
    paths: Sequence[PathLike], needs_ids: bool = True, coded: Collection[str] = ()
) -> pd.DataFrame:
    """Join the tables by subject. An ID keeps its first spelling."""
    if not paths:
        raise InputError("Give at least one phenotype table.")
    tables = (read_subject_table(path, needs_ids or len(paths) > 1, coded) for path in paths)
    table = reduce(_join, tables)
    for name in table.select_dtypes(exclude="number"):
        table[name] = _unify_labels(table[name])
    return table


def load_phenotypes(paths: PathLike | Sequence[PathLike], *more: PathLike) -> pd.DataFrame:
    """Read one or more CSV, TSV or xlsx tables, and join them by subject.

    Parameters
    ----------
    paths : path or list of paths
        Tables with a row for each subject. A column that two of them share must agree.
    *more : path
        Further tables.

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
    table = read_phenotypes([*listed, *more])
    return table.set_axis(subject_index(table.index))
