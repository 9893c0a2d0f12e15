"""Tables of subjects by parcels: averaged from maps, or read from a file."""

from collections.abc import Mapping, Sequence
from functools import lru_cache, partial

import numpy as np
import pandas as pd

from neuromultiscale.atlas.atlas import Atlas
from neuromultiscale.atlas.naming import match_parcels, report_unmatched
from neuromultiscale.errors import InputError, counted, listing, report
from neuromultiscale.files import PathLike
from neuromultiscale.io.maps import Maps
from neuromultiscale.io.numbers import require_numbers
from neuromultiscale.io.subject_tables import TableReader, open_table, parse_rules
from neuromultiscale.io.subjects import subject_index
from neuromultiscale.io.tables import header_name
from neuromultiscale.progress import progress_bar
from neuromultiscale.spaces.fsaverage import FSAVERAGE, cortex_size, refuse_other_mesh
from neuromultiscale.spaces.maps import MapSpace, Space, kind_of


def _report_resampling(atlas: Atlas, space: Space) -> None:
    """fsaverage's meshes nest, so labels for a finer one need no resampling."""
    ours = cortex_size(atlas.labels_for(space).space)
    theirs = cortex_size(space)
    is_nested = ours in FSAVERAGE and theirs in FSAVERAGE and ours > theirs
    if ours and theirs and ours != theirs and not is_nested:
        report(
            f"{atlas.name} has no labels on the maps' mesh, so each vertex took that of the "
            "nearest vertex on the registered sphere. Borders can be off by a few mm."
        )


def _assign(atlas: Atlas, space: MapSpace) -> tuple[np.ndarray, np.ndarray]:
    """Return the columns that lie in a parcel, and the parcel of each."""
    if isinstance(space, tuple):
        matched = match_parcels(space, atlas, "it")
        report_unmatched(space, matched, "parcel", "outside the atlas")
        parcels = atlas.parcels.get_indexer([matched.get(name) for name in space])
    elif atlas.only_for_tables:
        raise InputError(f"{atlas.name} is only for tables. {atlas.only_for_tables}")
    else:
        parcels = atlas.parcels_on(space)
        _report_resampling(atlas, space)
    columns = np.flatnonzero(parcels >= 0)
    if not columns.size:
        raise InputError(f"it does not overlap {atlas.name}. Register it to the atlas's space")
    return columns, parcels[columns]


def _drop_background(values: np.ndarray, path: str) -> np.ndarray:
    """Volumes hold zero outside the brain. Where most of the brain is zero, zero may be data."""
    zero = values == 0
    if 0.5 < zero.mean() < 1:
        raise InputError(
            f"{path} is zero in {zero.mean():.0%} of the atlas's voxels. That could mean no effect "
            "or no data, so give the voxels that hold data with --mask (mask=)."
        )
    return np.where(zero, np.nan, values)


def means_by(values: np.ndarray, groups: np.ndarray, n_groups: int) -> np.ndarray:
    """Return each group's mean over the values that are present, or NaN. Group -1 is left out."""
    present = np.isfinite(values) & (groups >= 0)
    counts = np.bincount(groups[present], minlength=n_groups)
    sums = np.bincount(groups[present], values[present], n_groups)
    return np.divide(sums, counts, out=np.full(n_groups, np.nan), where=counts > 0)


def parcellate(maps: Maps, atlas: Atlas, *, progress: bool = True) -> pd.DataFrame:
    """Average each subject's map within each parcel, reading one map at a time.

    NaNs, the medial wall and voxels outside the mask do not count. Volume labels are resampled to
    each map's grid by nearest neighbour.

    Parameters
    ----------
    maps : Maps
        The result of `load_maps` or `load_hcp`.
    atlas : Atlas
        The result of `load_atlas`.
    progress : bool, default=True
        Whether to show a progress bar in a terminal.

    Returns
    -------
    pandas.DataFrame of shape (n_subjects, n_parcels)
        It is indexed by subject. A parcel with no data is NaN.

    Examples
    --------
    >>> import neuromultiscale as nms
    >>> atlas = nms.load_atlas("glasser360")
    >>> cohort = nms.simulate_hcp("hcp", atlas, n_subjects=3)
    >>> maps = nms.load_hcp(cohort.root, task="social", contrast="TOM-RANDOM")
    >>> nms.parcellate(maps, atlas).shape
    (3, 360)
    """
    if not isinstance(maps, Maps) or not isinstance(atlas, Atlas):
        raise InputError("parcellate takes what load_maps or load_hcp gives, and then an atlas.")
    table = np.empty((len(maps), len(atlas.parcels)))
    assign = lru_cache(maxsize=4)(partial(_assign, atlas))
    kinds: dict[str, str] = {}
    with progress_bar("Reading maps", len(maps), progress) as advance:
        for row, file in enumerate(maps.files.values()):
            values, space = file.read()
            path = file.source
            kinds = {kind_of(space): path} | kinds
            if len(kinds) > 1:
                mixed = " and ".join(f"{first} ({name})" for name, first in kinds.items())
                raise InputError(f"The maps are of different kinds: {mixed}. Use one kind.")
            if kind_of(space) == "surface" and atlas.has_standard_cortex:
                refuse_other_mesh(values, space, path)
            try:
                columns, parcels = assign(space)
            except InputError as error:
                raise InputError(f"Cannot parcellate {path}: {str(error).rstrip('.')}.") from error
            values = values[columns]
            if kind_of(space) == "volume" and file.mask is None:
                values = _drop_background(values, path)
            table[row] = means_by(values, parcels, table.shape[1])
            advance(1)
    empty = atlas.parcels[np.isnan(table).all(axis=0)]
    if len(maps) and len(empty):
        report(f"No map has data in {counted(len(empty), 'parcel')}: {listing(empty)}.")
    return pd.DataFrame(table, maps.subjects, atlas.parcels)


def read_parcel_table(
    path: PathLike, atlas: Atlas | None, reader: TableReader | None = None
) -> pd.DataFrame:
    """Read it as `load_parcel_table` does, but keep the file's spelling of the subject IDs.

    Its subject column is the one that agrees with the reader's phenotypes, if it has any.
    """
    reader = reader or TableReader()
    table = open_table(path)
    reader.parcel_table = table
    reader.check_rules()
    names = list(table.cells)
    matched = {} if atlas is None else match_parcels(map(header_name, names), atlas, path)
    column = reader.identify(table, reader.phenotypes, matched)
    reader.parcel_ids = column
    names.remove(column.name)
    if atlas is None:
        return reader.read(table, column, names)
    matched = {name: matched[header_name(name)] for name in names if header_name(name) in matched}
    report_unmatched(names, matched, "column", f"of {path} outside the hierarchy")
    training = reader.training.rename(matched)
    # A phenotype, such as a dose, may be zero for many. A parcel is so when it was not found.
    values = reader.read(table, column, list(matched), training=training, most_zeros=1)
    for name in matched:
        require_numbers(values[name], path, "subject")
    return values.rename(columns=matched).reindex(columns=atlas.parcels)


def load_parcel_table(
    path: PathLike,
    atlas: Atlas | None = None,
    *,
    subject_column: str | Sequence[str] | None = None,
    where: Mapping[str, object] | None = None,
    missing: object = None,
) -> pd.DataFrame:
    """Read a table of subjects by parcels from CSV, TSV, xlsx, Stata or SPSS.

    Parameters
    ----------
    path : str or path
        The table, with a row for each subject and a column for each parcel.
    atlas : Atlas, optional
        With an atlas, the result has exactly its parcels, in its order and under its names. Other
        columns are reported and ignored, and parcels that the table lacks are NaN.
    subject_column : str, optional
        The column of subject IDs. By default it is found by its name.
    where : dict, optional
        Keep only the rows that have a value, or one of a list of values, in a column, as in
        `{"visit": "baseline"}`.
    missing : number, str or list of them, optional
        What else stands for a missing value, besides blanks, conventional codes such as -9999, and
        zeros far below a positive measure.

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
    reader = TableReader(rules=parse_rules(subject_column, where, missing))
    table = read_parcel_table(path, atlas, reader)
    return table.set_axis(subject_index(table.index))
