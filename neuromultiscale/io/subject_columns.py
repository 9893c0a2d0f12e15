"""Which column of a table holds the subject IDs: the one on which the inputs agree."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from itertools import filterfalse, islice
from typing import NamedTuple

import pandas as pd

from neuromultiscale.errors import InputError, report
from neuromultiscale.io.numbers import counts_from, is_blank, is_measured, is_number
from neuromultiscale.io.sessions import RowKey, has_sessions, subject_of
from neuromultiscale.io.subjects import has_digit, id_pattern, match_ids, subject_key
from neuromultiscale.io.tables import Table, header_name

# These are in order of preference.
SUBJECT_NAMES = (
    *("participant_id", "subject", "subject_id", "subjectid", "subject id", "participant id"),
    *("sub_id", "subid", "subj_id", "subjid", "subj", "sub", "participant", "src_subject_id"),
    "eid",
)
USUAL_NAMES = (*SUBJECT_NAMES, "id")
NAME_IT = "Name the column of subject IDs with --subject-column (subject_column=)."

_ID_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|r_?id|pt?id|g?uid))|.*[A-Za-z]ID|.*[a-z]Id"
    r"|(?i:(subj(ect)?|participant|patient|person)s?[\W_]*(id|no|nr|num|number|code|key|label)?)"
)
_GROUP_NAME = re.compile(
    r"(?i)(.*[\W_])?(fam(ily)?|site|cent(er|re)|scanner|batch|group|pair|household|mother|father"
    r"|visit|session|event|collection|dataset)[\W_]*(id)?"
)
_ROW_NUMBERS = re.compile(r"(?i)unnamed.*|index|idx|row.*|level_0|no?\.?|nr|#|x|v1|\.\.\.1")
_FRACTION = re.compile(r"-?\d+[.,]\d*[1-9]\d*(?i:e\+\d+)?")
_CELLS_SAMPLED = 20
_MOST_VISITS = 20  # A column with more rows for each of its values is taken for a category.

# This is how strongly a column's name, or its place, says that it holds the subjects.
_SUBJECT = 2
_SOME_ID = 1
_NO_HINT = 0
_SAME_NAME = 1.5  # Two tables' columns gain this much by sharing a name.


class IdColumn(NamedTuple):
    """A column that could hold the subject IDs, or the IDs of some maps."""

    source: str
    name: str  # It is empty for maps.
    ids: pd.Series  # Rows that have no ID are left out.
    weight: int = _SUBJECT
    sessions: pd.Series | None = None  # They bear their column's name, and are empty if missing.

    @classmethod
    def from_rows(cls, source: str, rows: Sequence[RowKey]) -> "IdColumn":
        """Take the rows of something that is not a table."""
        ids = pd.Series(list(map(subject_of, rows)), dtype=object)
        sessions = pd.Series([row[1] for row in rows], dtype=object) if has_sessions(rows) else None
        return cls(source, "", ids, sessions=sessions)

    @property
    def rows(self) -> pd.Series:
        """Each line's ID, or its ID and session. Lines that lack one of them are left out."""
        if self.sessions is None:
            return self.ids
        pairs = list(zip(self.ids, self.sessions, strict=True))
        return pd.Series(pairs, self.ids.index, dtype=object)[self.sessions != ""]

    def __str__(self) -> str:
        return f"column {self.name} of {self.source}" if self.name else self.source


def numbers_rows(cells: pd.Series) -> bool:
    """Say whether a column is the row numbers that pandas, R or a spreadsheet wrote."""
    numbers = cells.tolist()
    is_named_so = bool(_ROW_NUMBERS.fullmatch(header_name(str(cells.name))))
    return len(numbers) > 1 and is_named_so and (counts_from(0, numbers) or counts_from(1, numbers))


def _without_thousands(ids: pd.Series) -> pd.Series:
    """`1,000` is a thousand among `999` or `1,001`, and one only if all have such decimals."""
    if ids.str.fullmatch(r"\d+[.,]0+").all():
        return ids
    is_thousands = ids.str.fullmatch(r"[1-9]\d{0,2}[.,]000")
    return ids.mask(is_thousands, ids.str.replace(r"\D", "", regex=True))


def lacks_id(cell: str) -> bool:
    return is_blank(cell) or cell == "-"


def id_column(table: Table, name: str, weight: int = _SUBJECT) -> IdColumn:
    """Take a column's IDs. One word that recurs among numbered IDs, like `no_filename`, is none."""
    cells = table.cells[name]
    ids = cells[[not lacks_id(cell) for cell in cells.tolist()]]
    words = Counter(cell for cell in ids.tolist() if not has_digit(cell))
    if len(words) == 1 and words.total() > 1 and ids.nunique() > 2:
        ids = ids[~ids.isin(list(words))]
    return IdColumn(str(table.path), name, _without_thousands(ids), weight)


def _weigh(cells: pd.Series, is_first: bool, has_named: bool) -> int | None:
    """Say how strongly a column suggests itself, or None if it cannot hold the subjects."""
    name = header_name(str(cells.name))
    if name.casefold() in USUAL_NAMES:
        return _SUBJECT if name.casefold() in SUBJECT_NAMES else _SOME_ID
    values = [] if is_measured(cells) else [cell for cell in cells.tolist() if not lacks_id(cell)]
    if not values or any(map(_FRACTION.fullmatch, values)):
        return None
    n_distinct = len(set(values))
    if is_first and len(values) > 1 and counts_from(0, values) and not _ID_NAME.fullmatch(name):
        return None
    if _GROUP_NAME.fullmatch(name):
        return _NO_HINT if n_distinct == len(values) else None
    if is_first and (n_distinct == len(values) or not has_named):
        return _SOME_ID
    if _ID_NAME.fullmatch(name) and _MOST_VISITS * n_distinct > len(values):
        return _SOME_ID
    # Small numbers, such as ages or ranks, would match numbered subjects by chance.
    is_specific = all(len(cell) > 3 or not is_number(cell) for cell in values)
    return _NO_HINT if is_specific and 2 * n_distinct > len(values) else None


def could_be_index(cells: pd.Series) -> bool:
    """Row numbers have gaps once a table is filtered or sorted, and then look like small IDs."""
    is_named_so = _ROW_NUMBERS.fullmatch(header_name(str(cells.name)))
    if not is_named_so or is_measured(cells):
        return False
    return all(map(str.isdecimal, cells)) and min(map(len, cells)) < 4


def _is_named_like_ids(column: IdColumn) -> bool:
    name = header_name(column.name)
    return column.weight == _SUBJECT or bool(column.weight and _ID_NAME.fullmatch(name))


def find_candidates(
    table: Table, measures: Collection[str] = (), everywhere: bool = False
) -> list[IdColumn]:
    """List the columns that could hold the IDs, with the likeliest first.

    The `measures` are in use as something else. Looking `everywhere`, and not only at the first
    column and at those that are named like IDs, is slow in a large table.
    """
    cells = table.cells
    names = [n for n in cells if not (_ROW_NUMBERS.match(n) and numbers_rows(cells[n]))]
    has_named = any(name.casefold() in USUAL_NAMES for name in names)
    candidates = []
    for name in names:
        is_usual = header_name(name).casefold() in USUAL_NAMES
        # After row numbers, only text can be told from a measure that happens to come next.
        is_first = name == cells.columns[0] or (name == names[0] and _looks_like_ids(cells[name]))
        is_worth_a_look = everywhere or is_first or _ID_NAME.fullmatch(header_name(name))
        if is_usual or (is_worth_a_look and name not in measures):
            weight = _weigh(cells[name], is_first, has_named)
            if weight is not None:
                candidates.append(id_column(table, name, weight))
    if any(map(_is_named_like_ids, candidates)):
        candidates = [column for column in candidates if not could_be_index(cells[column.name])]
    return sorted(candidates, key=_preference)


def _looks_like_ids(cells: pd.Series) -> bool:
    return not any(map(is_number, cells)) and (cells.is_unique or all(map(has_digit, cells)))


def _preference(column: IdColumn) -> tuple[int, int]:
    name = header_name(column.name).casefold()
    return -column.weight, USUAL_NAMES.index(name) if name in USUAL_NAMES else len(USUAL_NAMES)


def _look_alike(first: IdColumn, second: IdColumn) -> bool:
    """Say whether the IDs of two columns are written alike, so that they could be confused."""
    patterns = {id_pattern(subject_key(cell)) for cell in first.ids.iloc[:200]}
    return any(id_pattern(subject_key(cell)) in patterns for cell in second.ids.iloc[:200])


def _disagree(first: IdColumn, second: IdColumn) -> bool:
    ours, theirs = first.ids.align(second.ids, join="inner")
    return any(subject_key(a) != subject_key(b) for a, b in zip(ours, theirs, strict=True))


def _ambiguity(first: object, second: object) -> InputError:
    return InputError(
        f"The subject IDs could be in {first} or in {second}, and the two disagree on who is who. "
        f"{NAME_IT}"
    )


def choose_alone(table: Table, candidates: Sequence[IdColumn]) -> IdColumn:
    """Choose by the columns' names, when no other input says who the subjects are."""
    first = table.cells.iloc[:, 0]
    likely = [column for column in candidates if column.weight] or candidates
    if not likely or not (likely[0].weight or _GROUP_NAME.fullmatch(likely[0].name)):
        if any(map(_FRACTION.fullmatch, first)):
            problem = f"has no subject IDs: its first column, {first.name}, holds fractions."
        elif could_be_index(first) or counts_from(0, first.tolist()):
            problem = f"has no subject IDs: its first column, {first.name}, only numbers its rows."
        else:
            problem = "has no column that is named like subject IDs."
        raise InputError(f"{table.path} {problem} {NAME_IT}")
    best, *others = [column for column in likely if column.weight == likely[0].weight]
    if header_name(best.name).casefold() not in USUAL_NAMES:
        best = max(
            [best, *others],
            key=lambda column: column.ids.nunique() > len(column.ids) / _MOST_VISITS,
        )
        if len(best.ids) > 1 and counts_from(1, best.ids.tolist()):
            report(
                f"Took {best.name} in {table.path} as the subject IDs, though it runs 1, 2, 3, ..."
            )
    for rival in likely:
        is_rival = rival.weight == best.weight and _is_named_like_ids(rival)
        if is_rival and _look_alike(best, rival) and _disagree(best, rival):
            raise _ambiguity(f"column {best.name}", rival)
    return best


def is_obvious(column: IdColumn, candidates: Sequence[IdColumn], table: Table) -> bool:
    """Say whether a reader of the table would take this column for the IDs, and no other."""
    is_expected = column.name.casefold() in USUAL_NAMES or column.name == table.cells.columns[0]
    return is_expected and sum(other.weight >= column.weight for other in candidates) == 1


class Link(NamedTuple):
    """One way to match the rows of a table to subjects who are already known."""

    known: IdColumn
    new: IdColumn
    spellings: dict[str, str]  # Each new ID that matches has the known one.
    weight: float
    n_matched: int  # It counts the known rows.

    def __str__(self) -> str:
        return f"{self.new} ({len(self.spellings):,} match {self.known})"

    @property
    def matches_most(self) -> bool:
        """Whether it matches over half of the subjects of the smaller input."""
        return 2 * len(self.spellings) > min(self.known.ids.nunique(), self.new.ids.nunique())

    def includes(self, other: "Link") -> bool:
        """Say whether the rows that the other link joins are joined by this one too."""
        known_rows = {cell: row for row, cell in other.known.ids.items()}
        known_ids = self.known.ids.to_dict()
        new_ids = self.new.ids.to_dict()
        return all(
            self.spellings.get(new_ids.get(row, ""), "")
            == known_ids.get(known_rows[other.spellings[cell]])
            for row, cell in other.new.ids.items()
            if cell in other.spellings
        )

    def outweighs(self, other: "Link") -> bool:
        """Names settle it unless the values speak against them, and else the values must."""
        if self.includes(other):
            return True
        if self.weight > other.weight:
            return 2 * len(self.spellings) >= len(other.spellings)
        # Record numbers run on without gaps, so they match many numbered subjects by chance.
        margin = 10 if self.new.name.casefold() == "id" else 2
        return len(self.spellings) > margin * len(other.spellings)


def _link(known: IdColumn, new: IdColumn) -> Link:
    spellings = match_ids(new.ids.tolist(), known.ids.tolist())
    name = new.name.casefold()
    is_same = name == known.name.casefold() and not name.startswith("unnamed")
    weight = known.weight + new.weight + _SAME_NAME * is_same
    return Link(known, new, spellings, weight, int(known.ids.isin(spellings.values()).sum()))


def _is_possible(link: Link) -> bool:
    """A column with no telling name must match well. One that matches nobody must look right."""
    if not (link.known.weight and link.new.weight):
        return link.matches_most
    return bool(link.spellings) or _look_alike(link.known, link.new)


def _may_number_records(column: IdColumn, other: IdColumn) -> bool:
    """A column of numbers may count a database's records, unless it is named for subjects."""
    is_shared = column.name.casefold() == other.name.casefold()
    return column.weight < _SUBJECT and not is_shared and all(map(is_number, column.ids))


def _is_bids(ids: Iterable[str]) -> bool:
    return all(cell.startswith("sub-") for cell in ids)


def check_other_columns(link: Link, table: Table, measures: Collection[str]) -> None:
    """Refuse a link that may rest on chance, if a column of any name matches as many subjects.

    Numbered subjects match any column that counts. A column that is written like `sub-01` is a
    rival even to one that is named for subjects.
    """
    if _is_bids(link.new.ids):
        return
    is_doubtful = _may_number_records(link.new, link.known)
    for name in table.cells.columns.drop([link.new.name, *measures], errors="ignore"):
        cells = table.cells[name]
        if is_measured(cells):
            continue
        first = list(islice(filterfalse(lacks_id, cells), _CELLS_SAMPLED))
        is_worth_a_look = is_doubtful or _is_bids(first)
        if not is_worth_a_look or any(map(_FRACTION.fullmatch, first)) or could_be_index(cells):
            continue
        rival = _link(link.known, id_column(table, name))
        n_matched = len(rival.spellings)
        # A few subjects' numbers are also found among ages or scores, whose values repeat.
        is_like_ids = rival.new.ids.is_unique or 2 * n_matched > rival.new.ids.nunique()
        if is_like_ids and n_matched >= len(link.spellings) and not link.includes(rival):
            raise _ambiguity(link, rival)


def choose_link(known: Iterable[IdColumn], candidates: Sequence[IdColumn]) -> Link | None:
    """Choose the pair of columns on which two inputs agree, or None if no pair shares an ID."""
    pairs = [(old, new) for old in known for new in candidates if old.weight or new.weight]
    links = list(filter(_is_possible, (_link(old, new) for old, new in pairs)))
    if not any(link.spellings for link in links):
        return None
    # Where visits have IDs of their own, the subjects' IDs match as many rows with fewer values.
    best = max(links, key=lambda link: (link.weight, link.n_matched, -len(link.spellings)))
    for rival in links:
        if rival is not best and rival.spellings and not best.outweighs(rival):
            raise _ambiguity(best, rival)
    return best
