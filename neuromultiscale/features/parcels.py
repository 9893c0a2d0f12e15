"""Tables of subjects by parcels that are averaged from maps."""

from functools import lru_cache, partial

import numpy as np
import pandas as pd

from neuromultiscale.atlas.atlas import Atlas
from neuromultiscale.atlas.naming import match_parcels, report_unmatched
from neuromultiscale.errors import InputError, counted, listing, report
from neuromultiscale.io.maps import Maps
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
    pandas.DataFrame of shape (n_maps, n_parcels)
        It is indexed by `subject`, and by any `session`. A parcel with no data is NaN.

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
