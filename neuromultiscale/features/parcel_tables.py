"""Tables that already hold a value for each subject and parcel."""

import pandas as pd

from neuromultiscale.atlas.atlas import Atlas
from neuromultiscale.atlas.naming import match_parcels
from neuromultiscale.errors import counted, listing, report
from neuromultiscale.files import PathLike
from neuromultiscale.io.numbers import require_numbers
from neuromultiscale.io.subject_tables import read_subject_table
from neuromultiscale.io.subjects import subject_index


def read_parcel_table(path: PathLike, atlas: Atlas | None) -> pd.DataFrame:
    """As `load_parcel_table`, with the subject IDs as the file spells them."""
    table = read_subject_table(path)
    if atlas is None:
        return table
    matched = match_parcels(table.columns, atlas, path)
    if extra := [name for name in table.columns if name not in matched]:
        report(
            f"Ignored {counted(len(extra), 'column')} of {path} outside the hierarchy: "
            f"{listing(extra)}."
        )
    for name in matched:
        require_numbers(table[name], path, "subject")
    return table[list(matched)].rename(columns=matched).reindex(columns=atlas.parcels)


def load_parcel_table(path: PathLike, atlas: Atlas | None = None) -> pd.DataFrame:
    """Read a subjects by parcels table from CSV, TSV or xlsx.

    With an atlas, the result has exactly its parcels, in its order and under its names. Other
    columns are reported and ignored, and parcels that the table lacks are NaN.
    """
    table = read_parcel_table(path, atlas)
    return table.set_axis(subject_index(table.index))
