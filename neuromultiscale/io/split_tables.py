"""A table of subjects that comes as a file for each hemisphere, for each subject, or both."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from neuromultiscale.errors import InputError, counted, listing, report
from neuromultiscale.files import PathLike, user_path
from neuromultiscale.hierarchy import SIDE_NAMES, named_side
from neuromultiscale.io.freesurfer_stats import HEMISPHERES, read_stats
from neuromultiscale.io.numbers import as_numbers, is_blank
from neuromultiscale.io.repeated_rows import drop_repeated_rows
from neuromultiscale.io.subject_columns import NAME_IT, IdColumn
from neuromultiscale.io.subject_tables import TableReader, TableRules, open_table
from neuromultiscale.io.subjects import check_distinct
from neuromultiscale.io.tables import Table, header_name, read_rows
from neuromultiscale.io.templates import expand

SUBJECT_FIELD = "{subject}"  # It also names the column of the IDs that paths give.
ONE_HEMISPHERE = "only one hemisphere"

# A subject may lack a small parcel or two. Desikan's and the DKT atlas differ by more than this.
_MOST_DIFFERENCE = 0.07


class JoinedTable(NamedTuple):
    table: Table
    files: list[Path]
    skipped: dict[str, str]  # Each subject who was left out has a reason.


def is_template(path: PathLike) -> bool:
    return ("{" in str(path) or "*" in str(path)) and not user_path(path).is_file()


def _is_stats(path: Path) -> bool:
    return path.suffix.lower() == ".stats"


def _read_row(path: Path, side: str) -> tuple[dict[str, str], str]:
    """Return the cells of one subject's file by name, and its separator."""
    if _is_stats(path):
        return read_stats(path, side), " "
    rows, separator = read_rows(path)
    if len(rows) != 2 or len(rows[0][1]) != len(rows[1][1]):
        raise InputError(
            f"{path} is not one subject's table, which has a row of the parcels' names and one "
            f"row of as many values. It has {counted(len(rows), 'row')}. For a table of all "
            f"subjects, leave {SUBJECT_FIELD} out of the path."
        )
    cells: dict[str, str] = {}
    for name, cell in zip(rows[0][1], rows[1][1], strict=True):
        if name and cells.setdefault(name, cell) != cell:
            raise InputError(f"{path} has more than one column named {name}. Keep one of each.")
    return cells, separator


def _stack(files: Mapping[str, Path], side: str) -> tuple[pd.DataFrame, str]:
    """Return a row for each subject's file, and the separator of the first."""
    paths = list(files.values())
    rows, separators = zip(*(_read_row(path, side) for path in paths), strict=True)
    widths = np.array([len(row) for row in rows])
    usual = np.argsort(widths)[len(widths) // 2]
    is_odd = abs(widths - widths[usual]) > max(_MOST_DIFFERENCE * widths[usual], 2)
    if is_odd.any():
        odd = is_odd.argmax()
        raise InputError(
            f"{paths[odd]} has {widths[odd]:,} values, and {paths[usual]} has {widths[usual]:,}. "
            "Make every subject's file with the same atlas, or move that one away."
        )
    names = list({name: None for row in rows for name in row})
    grid = [[row.get(name, "") for name in names] for row in rows]
    return pd.DataFrame(grid, list(files), names, dtype=object), separators[0]


def _refuse_other_side(names: Sequence[str], side: str, path: Path) -> None:
    sides = [named_side(name) for name in names]
    (other,) = set(SIDE_NAMES) - {side}
    if 2 * sides.count(other) > len(sides):
        problem = f"The columns of {path} are named for the {SIDE_NAMES[other]} hemisphere."
        raise InputError(f"{problem} Correct its name, or make it again.")


def _agree(left: pd.Series, right: pd.Series) -> bool:
    differs = left != right
    left = left[differs]
    right = right[differs]
    are_blank = left.map(is_blank).astype(bool) & right.map(is_blank).astype(bool)
    return bool((are_blank | (as_numbers(left) == as_numbers(right))).all())


def _side_by_side(left: pd.DataFrame, right: pd.DataFrame) -> pd.DataFrame:
    """A column of both is kept once if it is equal, like eTIV, and else gets `lh_` and `rh_`."""
    shared = left.columns.intersection(right.columns)
    equal = [name for name in shared if _agree(left[name], right[name])]
    halves = {"L": left, "R": right.drop(columns=equal)}
    renamed = [
        half.rename(columns={name: f"{HEMISPHERES[side]}_{name}" for name in shared.drop(equal)})
        for side, half in halves.items()
    ]
    joined = pd.concat(renamed, axis=1)
    if joined.columns.has_duplicates:
        twice = listing(joined.columns[joined.columns.duplicated()])
        raise InputError(f"The hemispheres' tables give two columns named {twice}. Rename one.")
    return joined


def _report_halves(subjects: Sequence[str], template: str) -> dict[str, str]:
    if subjects:
        who = counted(len(subjects), "subject")
        report(f"Left out {who} of {template} with {ONE_HEMISPHERE}: {listing(subjects)}.")
    return dict.fromkeys(subjects, ONE_HEMISPHERE)


def _join_subjects(template: str, found: Mapping[str, tuple[Path, ...]]) -> JoinedTable:
    sides = list(SIDE_NAMES) if "{hemi}" in template else [""]
    whole = {subject: paths for subject, paths in found.items() if len(paths) == len(sides)}
    if not whole:
        raise InputError(f"No subject has a file for each hemisphere at {template}. Add them.")
    check_distinct(found, template)
    halves = []
    for index, side in enumerate(sides):
        files = {subject: paths[index] for subject, paths in whole.items()}
        half, separator = _stack(files, side)
        if side:
            _refuse_other_side(list(half), side, next(iter(files.values())))
        halves.append(half)
    cells = _side_by_side(*halves) if len(halves) > 1 else halves[0]
    cells = cells.drop(columns=SUBJECT_FIELD, errors="ignore").reset_index(names=SUBJECT_FIELD)
    table = Table(cells.astype(object), separator, Path(template))
    skipped = _report_halves([subject for subject in found if subject not in whole], template)
    return JoinedTable(table, [path for paths in whole.values() for path in paths], skipped)


def _by_subject(table: Table, column: IdColumn, reader: TableReader) -> pd.DataFrame:
    """Return the rows that are picked, indexed by their IDs."""
    table = reader.rows_with_ids(reader.pick_rows(table), column, list(table.cells))
    named = [name for name in table.cells if not header_name(name).startswith("Unnamed")]
    rows = drop_repeated_rows(table.cells[named], column, table).index
    return table.cells.loc[rows].set_axis(column.ids[rows].to_numpy())


def _join_hemispheres(template: str, paths: Sequence[Path], rules: TableRules) -> JoinedTable:
    if len(paths) != 2:
        problem = f"{template} matches only {listing(paths)}."
        raise InputError(f"{problem} Add the other hemisphere's file, or give that one's path.")
    tables = [open_table(path) for path in paths]
    for table, side in zip(tables, SIDE_NAMES, strict=True):
        _refuse_other_side(list(table.cells), side, table.path)
    reader = TableReader(rules=rules, say=lambda sentence: None)
    left_ids = reader.identify(tables[0], tables[1:], ())
    right_ids = reader.match(tables[1], left_ids, ())
    check_distinct(left_ids.ids.unique(), left_ids)
    kinds = {re.sub(r"^[lr]h\.", "", ids.name) for ids in (left_ids, right_ids)}
    if len(kinds) > 1 and all(kind.startswith("aparc") for kind in kinds):
        problem = f"{paths[0]} holds {left_ids.name}, and {paths[1]} holds {right_ids.name}."
        raise InputError(f"{problem} Make both with the same atlas and measure.")
    left = _by_subject(tables[0], left_ids, reader)
    right = _by_subject(tables[1], right_ids, reader).drop(columns=right_ids.name)
    both = left.index.intersection(right.index, sort=False)
    if both.empty:
        raise InputError(f"No subject is in both {left_ids} and {right_ids}. {NAME_IT}")
    right = right.drop(columns=left_ids.name, errors="ignore")
    cells = _side_by_side(left.loc[both], right.loc[both]).reset_index(drop=True)
    skipped = _report_halves(list(left.index.symmetric_difference(right.index)), template)
    return JoinedTable(Table(cells, tables[0].separator, Path(template)), list(paths), skipped)


def open_joined(path: PathLike, rules: TableRules) -> JoinedTable:
    """Read a table, or join by subject the files at a path with `{hemi}` or `{subject}` in it."""
    template = str(path)
    found = expand(template) if is_template(path) else {"": (user_path(path),)}
    if "" not in found:
        return _join_subjects(template, found)
    paths = found[""]
    if _is_stats(paths[0]):
        raise InputError(
            f"{path} is one subject's file. Put {SUBJECT_FIELD} in place of the ID, as in "
            "'subjects/{subject}/stats/{hemi}.aparc.stats'."
        )
    if is_template(path) and "{hemi}" in template:
        return _join_hemispheres(template, paths, rules)
    return JoinedTable(open_table(paths[0]), list(paths), {})
