"""Tables that already hold a value for each subject and parcel."""

import pandas as pd

from neuromultiscale.atlas.atlas import Atlas
from neuromultiscale.atlas.naming import match_parcels, report_unmatched
from neuromultiscale.files import PathLike
from neuromultiscale.io.numbers import require_numbers
from neuromultiscale.io.subject_tables import read_subject_table
from neuromultiscale.io.subjects import subject_index


def read_parcel_table(path: PathLike, atlas: Atlas | None) -> pd.DataFrame:
    """Read it as `load_parcel_table` does, but keep the file's spelling of the subject IDs."""
    table = read_subject_table(path)
    if atlas is None:
        return table
    matched = match_parcels(table.columns, atlas, path)
    report_unmatched(table.columns, matched, "column", f"of {path} outside the hierarchy")
    for name in matched:
        require_numbers(table[name], path, "subject")
    return table[list(matched)].rename(columns=matched).reindex(columns=atlas.parcels)


def load_parcel_table(path: PathLike, atlas: Atlas | None = None) -> pd.DataFrame:
    """Read a table of subjects by parcels from CSV, TSV or xlsx.

    Parameters
    ----------
    path : str or path
        The table, with a row for each subject and a column for each parcel.
    atlas : Atlas, optional
        With an atlas, the result has exactly its parcels, in its order and under its names. Other
        columns are reported and ignored, and parcels that the table lacks are NaN.

    Returns
    -------
    pandas.DataFrame of shape (n_subjects, n_parcels)
        It is indexed by subject, like the result of `load_phenotypes`.

    Examples
    --------
    >>> from pathlib import Path
    >>> import neuromultiscale as nms
    >>> lines = ["subject,L_V1,R_V1", "101,1.9,2.0", "102,2.1,2.2"]
    >>> _ = Path("thickness.csv").write_text("\\n".join(lines))
    >>> X = nms.load_parcel_table("thickness.csv", nms.load_atlas("glasser360"))
    >>> X.shape
    (2, 360)
    >>> X["L_V1_ROI"].tolist()
    [1.9, 2.1]
    """
    table = read_parcel_table(path, atlas)
    return table.set_axis(subject_index(table.index))
