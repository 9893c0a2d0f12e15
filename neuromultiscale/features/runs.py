"""An fMRI run and its events, as a design matrix and a series of volumes."""

import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from neuromultiscale.errors import InputError, choose, counted, listing, report
from neuromultiscale.files import PathLike
from neuromultiscale.io.bold import Bold, open_bold
from neuromultiscale.io.events import check_within, read_confounds, read_events
from neuromultiscale.io.nifti import read_mask
from neuromultiscale.spaces.voxels import VoxelGrid

HRFS = ("glover", "spm")
MOST_CONDITIONS = 8
_DRIFT = r"drift_\d+"


@dataclass(frozen=True, repr=False)
class Run:
    """Made by `load_run`.

    Attributes
    ----------
    X : DataFrame
        A row for each scan, indexed by its time. The conditions come first.
    Y : array of shape (n_scans, x, y, z)
    covariates : list of str
        The columns of `X` that get no map: other conditions, confounds and drift.
    mask : boolean array, or None
    grid
        Where the voxels are.
    baseline : array of shape (x, y, z)
        The mean image, in its own units.
    tr : float
    """

    X: pd.DataFrame
    Y: np.ndarray
    covariates: list[str]
    mask: np.ndarray | None
    grid: VoxelGrid
    baseline: np.ndarray
    tr: float

    def __repr__(self) -> str:
        return f"Run({counted(len(self.X), 'scan')} of {self.grid}; {listing(self.conditions)})"

    @property
    def conditions(self) -> list[str]:
        return [name for name in self.X if name not in self.covariates]

    @property
    def nuisance(self) -> list[str]:
        """The covariates in words."""
        drift = [name for name in self.covariates if re.fullmatch(_DRIFT, name)]
        others = [name for name in self.covariates if name not in drift]
        return [counted(len(drift), "cosine drift term")] * bool(drift) + others


def _design(
    bold: Bold, events: pd.DataFrame, confounds: pd.DataFrame, hrf: str, high_pass: float
) -> pd.DataFrame:
    from nilearn.glm.first_level import make_first_level_design_matrix  # It is slow to import.

    if not 0 <= high_pass < 0.25 / bold.tr:
        raise InputError(
            f"The high-pass cutoff is {high_pass:g}, but must be in Hz, from 0 to "
            f"{0.25 / bold.tr:.3g}. For a period of 128 s, give 0.0078."
        )
    if len(both := confounds.columns.intersection(events["trial_type"])):
        raise InputError(f"{listing(both)} is both a trial_type and a confound. Rename one.")
    if len(taken := events["trial_type"][events["trial_type"].str.fullmatch(f"constant|{_DRIFT}")]):
        raise InputError(f"The design has a term named {taken.iloc[0]}. Rename that trial_type.")
    times = bold.start + bold.tr * np.arange(bold.n_scans)
    is_plain = bool(events["modulation"].eq(1).all())
    with warnings.catch_warnings(action="ignore"):  # The model says which terms repeat each other.
        design = make_first_level_design_matrix(
            times,
            events.drop(columns=["modulation"] * is_plain).reset_index(drop=True),
            hrf,
            "cosine" if high_pass else None,
            high_pass,
            add_regs=confounds if confounds.shape[1] else None,
            min_onset=min(-24, events["onset"].min() - bold.start),
        )
    return design.drop(columns="constant")


def _conditions(events: pd.DataFrame, wanted: Sequence[str] | None, path: PathLike) -> list[str]:
    known = sorted(events["trial_type"].unique())
    names = [choose(name, known, f"trial_type in {path}") for name in wanted or known]
    if len(names := list(dict.fromkeys(names))) > MOST_CONDITIONS:
        raise InputError(
            f"At most {MOST_CONDITIONS} conditions get a map, and {path} has {len(names):,}: "
            f"{listing(names)}. Pick some with --conditions (conditions=). The rest are "
            "adjusted for."
        )
    return names


def _as_percent(Y: np.ndarray, mean: np.ndarray, inside: np.ndarray | None, path: Path) -> None:
    """In place. A voxel whose mean is within its own noise has no baseline to divide by."""
    sd = np.array([own.std(axis=0) for own in Y.swapaxes(0, 1)])
    varies, has_baseline = (sd > 0) & (True if inside is None else inside), mean > 3 * sd
    if (varies & has_baseline).sum() < 0.1 * varies.sum():
        raise InputError(
            f"Most voxels of {path} have a mean near zero, so percent change means nothing. Leave "
            "out --percent (percent=)."
        )
    if lost := int((varies & ~has_baseline).sum()):
        report(f"Percent change means nothing in {counted(lost, 'voxel')} with a mean near zero.")
    Y *= 100 / np.where(has_baseline, mean, np.nan)


def load_run(
    bold: PathLike,
    events: PathLike,
    *,
    confounds: PathLike | None = None,
    confound_columns: Sequence[str] | None = None,
    conditions: Sequence[str] | None = None,
    mask: PathLike | None = None,
    tr: float | None = None,
    hrf: str = "glover",
    high_pass: float = 0.01,
    percent: bool = False,
) -> Run:
    """Read a 4D NIfTI image and its BIDS events, and build the design with nilearn.

    Parameters
    ----------
    confounds : path, optional
        A table with a row for each volume.
    confound_columns : list of str, optional
        By default fMRIPrep's six motion parameters and flagged volumes, or from any other
        table, every column.
    conditions : list of str, optional
        The trial types that get a map. The others are adjusted for.
    mask : path, optional
        An image that is positive in the voxels to use.
    tr : float, optional
        In seconds. By default that of the BIDS sidecar, or else of the header.
    hrf : {"glover", "spm"}
    high_pass : float
        In Hz. Slower drift is modelled by cosines. 0 models none.
    percent : bool
        Rescale each voxel to percent of its mean. By default the image keeps its units.
    """
    image, table = open_bold(bold, tr), read_events(events)
    check_within(table, image.n_scans, image.tr, events)
    names, nuisance = _conditions(table, conditions, events), pd.DataFrame()
    if confounds is not None:
        nuisance = read_confounds(confounds, confound_columns, image.n_scans)
    elif confound_columns:
        raise InputError(
            "Confound columns need their table. Give it with --confounds (confounds=)."
        )
    design = _design(image, table, nuisance, choose(hrf, HRFS, "hrf"), high_pass)
    for name in design.columns[design.std() < 1e-9].intersection(names):
        raise InputError(
            f"The events of {name} in {events} give no response within the scan. Correct their "
            "onsets, or pick other --conditions."
        )
    inside = None
    if mask is not None:
        inside = read_mask(Path(mask).expanduser(), image.grid).reshape(image.grid.shape) > 0
        if not inside.any():
            raise InputError(f"{mask} covers no voxel of {bold}. Give a mask in the run's space.")
    Y, others = image.read(), [name for name in design if name not in names]
    baseline = Y.mean(axis=0, dtype=float)
    if percent:
        _as_percent(Y, baseline, inside, image.path)
    return Run(design[names + others], Y, others, inside, image.grid, baseline, image.tr)
