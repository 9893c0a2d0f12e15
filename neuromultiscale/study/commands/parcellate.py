"""The `parcellate` command."""

from neuromultiscale.errors import counted, counted_rows
from neuromultiscale.io.sessions import with_row_columns
from neuromultiscale.study.inputs.options import ParcellateOptions
from neuromultiscale.study.inputs.sources import open_source
from neuromultiscale.study.inputs.tables import open_tables
from neuromultiscale.study.notes import Say, noting
from neuromultiscale.study.results.single_files import (
    TABLE_SUFFIXES,
    check_file,
    may_hold_parcels,
    write_parcel_table,
)


def run_parcellate(options: ParcellateOptions, say: Say) -> None:
    out = options.out
    with noting(say):
        source = open_source(options.maps, reader=open_tables(options.tables, (), say))
        inputs = [*source.files(source.subjects), *source.atlas_files(), options.maps.hierarchy]
        check_file(out, TABLE_SUFFIXES, filter(None, inputs), options.overwrite, may_hold_parcels)
        say(source.describe())
        table = source.parcel_means(source.subjects)
        write_parcel_table(with_row_columns(table), out, options.overwrite)
    say(f"Wrote {counted_rows(table.index)} by {counted(table.shape[1], 'parcel')} to {out}.")
