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
from neuromultiscale.io.bold import Bold, is_even, open_bold
from neuromultiscale.io.events import events_in_run, read_confounds, read_events
from neuromultiscale.io.images import image_paths, read_mask
from neuromultiscale.spaces.voxels import VoxelGrid

HRFS = ("glover", "spm")
MOST_CONDITIONS = 8
_DRIFT = r"drift_\d+"
_OVERSAMPLING = 50  # nilearn convolves events at this many points for each volume.
_FINEST_STEP = 0.01  # It is in seconds.


@dataclass(frozen=True, repr=False)
class Run:
    """An fMRI run and its design matrix, as `load_run` returns them.

    Attributes
    ----------
    X : pandas.DataFrame of shape (n_scans, n_regressors)
        The design, indexed by each scan's time. The conditions come first.
    Y : ndarray of shape (n_scans, x, y, z)
        The volumes.
    covariates : list of str
        The columns of `X` that get no map: other conditions, confounds and drift.
    mask : ndarray of shape (x, y, z), or None
        It is True in the voxels to use.
    grid : VoxelGrid
        It says where the voxels are.
    baseline : ndarray of shape (x, y, z)
        The mean image, in its original units.
    tr : float
        The repetition time in seconds. For unevenly spaced volumes, it is their mean interval.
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
        """The columns of `X` that get a map."""
        return [name for name in self.X if name not in self.covariates]

    @property
    def timing(self) -> str:
        """When the volumes were taken, in words."""
        if is_even(self.X.index.to_numpy()):
            return f"repetition time {self.tr:g} s"
        return f"unevenly spaced, {self.tr:.3g} s apart on average"

    @property
    def nuisance(self) -> list[str]:
        """The covariates in words."""
        drift = [name for name in self.covariates if re.fullmatch(_DRIFT, name)]
        others = [name for name in self.covariates if name not in drift]
        return [counted(len(drift), "cosine drift term"), *others] if drift else others


def _regressors(
    times: np.ndarray, events: pd.DataFrame, hrf: str, high_pass: float, oversampling: int
) -> pd.DataFrame:
    """Return the convolved events and the drift, at evenly spaced times."""
    from nilearn.glm.first_level import make_first_level_design_matrix  # It is slow to import.

    if events["modulation"].eq(1).all():
        events = events.drop(columns="modulation")
    events = events.reset_index(drop=True)
    drift = "cosine" if high_pass else None
    earliest = min(-24, events["onset"].min() - times[0])
    with warnings.catch_warnings(action="ignore"):  # The model says which terms repeat each other.
        design = make_first_level_design_matrix(
            times, events, hrf, drift, high_pass, min_onset=earliest, oversampling=oversampling
        )
    return design.drop(columns="constant")


def _uneven_regressors(
    bold: Bold, events: pd.DataFrame, hrf: str, high_pass: float
) -> pd.DataFrame:
    """nilearn stretches the response if times are uneven, so sample its design on a fine grid."""
    step = max(float(np.median(np.diff(bold.times))) / _OVERSAMPLING, _FINEST_STEP)
    grid = np.linspace(bold.times[0], bold.times[-1], round(np.ptp(bold.times) / step) + 1)
    fine = _regressors(grid, events, hrf, high_pass, oversampling=1)
    columns = {name: np.interp(bold.times, grid, fine[name]) for name in fine}
    return pd.DataFrame(columns, bold.times)


def _design(
    bold: Bold, events: pd.DataFrame, confounds: pd.DataFrame, hrf: str, high_pass: float
) -> pd.DataFrame:
    if not 0 <= high_pass < 0.25 / bold.tr:
        raise InputError(
            f"The high-pass cutoff is {high_pass:g}, but must be in Hz, from 0 to "
            f"{0.25 / bold.tr:.3g}. For a period of 128 s, give 0.0078."
        )
    both = confounds.columns.intersection(events["trial_type"])
    if len(both):
        raise InputError(f"{listing(both)} is both a trial_type and a confound. Rename one.")
    taken = [name for name in events["trial_type"] if re.fullmatch(f"constant|{_DRIFT}", name)]
    if taken:
        raise InputError(f"The design has a term named {taken[0]}. Rename that trial_type.")
    if is_even(bold.times):
        design = _regressors(bold.times, events, hrf, high_pass, _OVERSAMPLING)
    else:
        design = _uneven_regressors(bold, events, hrf, high_pass)
    if confounds.empty:
        return design
    taken = design.columns.intersection(confounds.columns)
    if len(taken):
        raise InputError(f"The design has a term named {taken[0]}. Rename that confound.")
    n_types = events["trial_type"].nunique()
    parts = [design.iloc[:, :n_types], confounds.set_axis(design.index), design.iloc[:, n_types:]]
    return pd.concat(parts, axis=1)


def _conditions(events: pd.DataFrame, wanted: Sequence[str] | None, path: PathLike) -> list[str]:
    known = sorted(events["trial_type"].unique())
    chosen = (choose(name, known, f"trial_type in {path}") for name in wanted or known)
    names = list(dict.fromkeys(chosen))
    if len(names) > MOST_CONDITIONS:
        raise InputError(
            f"At most {MOST_CONDITIONS} conditions get a map, and {path} has {len(names):,}: "
            f"{listing(names)}. Pick some with --conditions (conditions=). The rest are "
            "adjusted for."
        )
    return names


def _as_percent(Y: np.ndarray, mean: np.ndarray, inside: np.ndarray | None, path: Path) -> None:
    """Rescale `Y` in place. A voxel whose mean is within its noise has no baseline to divide by."""
    sd = np.array([plane.std(axis=0) for plane in Y.swapaxes(0, 1)])
    varies = (sd > 0) & (True if inside is None else inside)
    has_baseline = mean > 3 * sd
    if (varies & has_baseline).sum() < 0.1 * varies.sum():
        problem = f"Most voxels of {path} have a mean near zero, so percent change means nothing."
        raise InputError(f"{problem} Leave out --percent (percent=).")
    lost = int((varies & ~has_baseline).sum())
    if lost:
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
    bold : str or path
        The image, of shape (x, y, z, n_scans).
    events : str or path
        A table with `onset` and `duration` in seconds, and perhaps `trial_type` and `modulation`.
    confounds : str or path, optional
        A table with a row for each volume.
    confound_columns : list of str, optional
        The default is fMRIPrep's six motion parameters and flagged volumes, or every column of
        any other table.
    conditions : list of str, optional
        The trial types that get a map. The others are adjusted for.
    mask : str or path, optional
        An image that is positive in the voxels to use.
    tr : float, optional
        The repetition time in seconds. By default the BIDS sidecars give it, or each volume's
        time as `VolumeTiming`. Failing that, it is the header's.
    hrf : {"glover", "spm"}, default="glover"
        The haemodynamic response function.
    high_pass : float, default=0.01
        The cutoff in Hz. Slower drift is modelled by cosines, and 0 models none.
    percent : bool, default=False
        Whether to rescale each voxel to percent of its mean.

    Returns
    -------
    Run
        It has the design `X` of shape (n_scans, n_regressors), the volumes `Y` of shape
        (n_scans, x, y, z), and the `covariates` and `mask` for a `TensorResponseRegressor`.

    Examples
    --------
    >>> import nibabel as nib
    >>> import numpy as np
    >>> import pandas as pd
    >>> import neuromultiscale as nms
    >>> volumes = np.random.default_rng(0).normal(100, 1, (4, 4, 4, 60))
    >>> nib.Nifti1Image(volumes, np.eye(4)).to_filename("bold.nii.gz")
    >>> events = pd.DataFrame({"onset": [10, 50, 90], "duration": 20, "trial_type": "faces"})
    >>> events.to_csv("events.csv", index=False)
    >>> run = nms.load_run("bold.nii.gz", "events.csv", tr=2)
    >>> run.conditions
    ['faces']
    >>> run.Y.shape
    (60, 4, 4, 4)
    """
    image = open_bold(bold, tr)
    table = read_events(events)
    table = events_in_run(table, image.times, image.tr, events)
    names = _conditions(table, conditions, events)
    nuisance = pd.DataFrame()
    if confounds is not None:
        nuisance = read_confounds(confounds, confound_columns, len(image.times))
    elif confound_columns:
        raise InputError("Confound columns need a table. Give it with --confounds (confounds=).")
    design = _design(image, table, nuisance, choose(hrf, HRFS, "hrf"), high_pass)
    flat = design.columns[design.std() < 1e-9].intersection(names)
    if len(flat):
        problem = f"The events of {flat[0]} in {events} give no response within the scan."
        raise InputError(f"{problem} Correct their onsets, or pick other --conditions.")
    inside = None
    if mask is not None:
        inside = read_mask(image_paths(mask), image.grid).reshape(image.grid.shape) > 0
        if not inside.any():
            raise InputError(f"{mask} covers no voxel of {bold}. Give a mask in the run's space.")
    others = [name for name in design if name not in names]
    Y = image.read()

    baseline = Y.mean(axis=0, dtype=float)
    if percent:
        _as_percent(Y, baseline, inside, image.path)
    return Run(design[names + others], Y, others, inside, image.grid, baseline, image.tr)
