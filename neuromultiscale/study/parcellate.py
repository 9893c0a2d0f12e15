"""The `parcellate` command."""

from pathlib import Path

from neuromultiscale.errors import counted
from neuromultiscale.io.tables import write_table
from neuromultiscale.study.folder import check_file
from neuromultiscale.study.notes import Say, noting
from neuromultiscale.study.options import MapOptions
from neuromultiscale.study.sources import open_source


def run_parcellate(where: MapOptions, out: Path, say: Say) -> None:
    with noting(say):
        source = open_source(where)
        inputs = [
            *source.files(source.subjects),
            *source.atlas_files(),
            *filter(None, [where.hierarchy]),
        ]
        check_file(out, (".csv", ".tsv"), inputs)
        say(source.describe())
        table = source.parcel_means(source.subjects)
        write_table(table.rename_axis("subject").reset_index(), out)
    say(f"Wrote {counted(len(table), 'subject')} by {counted(table.shape[1], 'parcel')} to {out}.")
