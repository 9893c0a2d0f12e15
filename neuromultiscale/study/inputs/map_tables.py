"""Readers for a study with several parcel tables, any of which may hold phenotypes too."""

from collections.abc import Sequence

from neuromultiscale.errors import choose, listing
from neuromultiscale.io.missing_cells import TrainingColumns
from neuromultiscale.io.session_phenotypes import varying_within_subjects
from neuromultiscale.io.subject_tables import TableReader
from neuromultiscale.io.tables import Table, header_name


class _ReaderOfPart(TableReader):
    """It has only some of a study's tables."""

    def check_rules(self) -> None:
        """A column that the user named may be in another table, so `join_readers` checks them."""


def reader_for_one_map(reader: TableReader, training: TrainingColumns | None = None) -> TableReader:
    """Make a reader with the same rules and phenotypes, and room for another parcel table."""
    part = _ReaderOfPart()
    vars(part).update(vars(reader), phenotypes=reader.phenotypes)
    part.training = training or reader.training
    return part


def _columns_to_lend(part: TableReader, wanted: set[str]) -> Table | None:
    """Cut a parcel table down to its IDs and the columns that are wanted, if it has any."""
    table = part.parcel_table
    if table is None or part.parcel_ids is None:
        return None
    names = [name for name in table.cells if name.casefold() in wanted]
    if not names:
        return None
    if part.parcel_ids.sessions is not None:
        names.append(str(part.parcel_ids.sessions.name))
    return table._replace(cells=table.cells[list(dict.fromkeys([part.parcel_ids.name, *names]))])


def _require_columns(wanted: Sequence[str], tables: Sequence[Table]) -> None:
    """Refuse a phenotype that no table has, and offer the columns of them all."""
    names = dict.fromkeys(name for table in tables for name in table.cells)
    known = {spelling.casefold() for name in names for spelling in (name, header_name(name))}
    for name in wanted:
        if tables and name.casefold() not in known:
            choose(name, names, f"column in {listing(dict.fromkeys(t.path for t in tables))}")


def join_readers(
    reader: TableReader, parts: Sequence[TableReader], needed: Sequence[str]
) -> TableReader:
    """Make the reader of the phenotypes, to which parcel tables lend the columns that they lack."""
    whole = TableReader(rules=reader.rules)
    whole.phenotypes = [*filter(None, (part.parcel_table for part in parts)), *reader.phenotypes]
    whole.check_rules()
    _require_columns(needed, whole.phenotypes)

    given = {name.casefold() for table in reader.phenotypes for name in table.cells}
    lacking = {name.casefold() for name in needed} - given
    picking = {name.casefold() for name in reader.rules.where}
    lent = {}
    for part in parts:
        table = _columns_to_lend(part, lacking | picking | varying_within_subjects(part, needed))
        if table is not None:
            lent[table.path] = table

    joined = reader_for_one_map(reader)
    joined.paths = [*reader.paths, *lent]
    joined.phenotypes = [*reader.phenotypes, *lent.values()]
    joined.parcel_columns = {k: v for part in parts for k, v in part.parcel_columns.items()}
    return joined
