"""One or more fMRI runs and their events, as a design matrix and a series of volumes."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from neuromultiscale.errors import InputError, choose, counted, listing, report
from neuromultiscale.features.contrasts import as_regressors
from neuromultiscale.features.designs import DRIFT, design_matrix
from neuromultiscale.files import PathLike
from neuromultiscale.io.bold import Bold, is_even, open_bold
from neuromultiscale.io.contrast_expressions import Contrasts, contrast_weights, named_expressions
from neuromultiscale.io.events import events_in_run, read_confounds, read_events
from neuromultiscale.io.images import image_paths, read_mask
from neuromultiscale.io.run_files import Files, files_of_runs, listed_files
from neuromultiscale.io.tables import merge_cases
from neuromultiscale.memory import require_memory
from neuromultiscale.spaces.voxels import VoxelGrid

MOST_CONDITIONS = 8
_COMBINED = re.compile(r"^\(.*\)$")  # It names a sum of conditions that goes with the contrasts.


@dataclass(frozen=True, repr=False)
class Run:
    """An fMRI run and its design matrix, as `load_run` returns them.

    Attributes
    ----------
    X : pandas.DataFrame of shape (n_scans, n_regressors)
        The design, indexed by each scan's time. The conditions or contrasts come first.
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
    n_runs : int
        How many runs lie end to end in `X` and `Y`.
    """

    X: pd.DataFrame
    Y: np.ndarray
    covariates: list[str]
    mask: np.ndarray | None
    grid: VoxelGrid
    baseline: np.ndarray
    tr: float
    n_runs: int = 1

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
        terms = dict.fromkeys(re.sub(r" in run \d+$", "", name) for name in self.covariates)
        drift = [name for name in terms if re.fullmatch(DRIFT, name)]
        others = [name for name in terms if name not in [*drift, "constant"]]
        others = list(dict.fromkeys(_COMBINED.sub("the rest of the task", name) for name in others))
        return [counted(len(drift), "cosine drift term"), *others] if drift else others


def _spelled_alike(tables: list[pd.DataFrame]) -> list[pd.DataFrame]:
    """`House` in one run and `house` in another are one condition, as they are within a run."""
    types = pd.concat([table["trial_type"] for table in tables])
    spellings = dict(zip(types, merge_cases(types), strict=True))
    return [table.assign(trial_type=table["trial_type"].map(spellings)) for table in tables]


def _map_weights(
    known: list[str], conditions: Sequence[str] | None, contrasts: Contrasts | None, source: str
) -> pd.DataFrame:
    """Return a row for each map, with a column for each condition that any of them uses."""
    wanted = conditions or ([] if contrasts else known)
    chosen = (choose(name, known, f"trial_type in {source}") for name in wanted)
    maps = {name: pd.Series({name: 1.0}) for name in chosen}
    for name, expression in named_expressions(contrasts or []).items():
        maps[name] = contrast_weights(expression, known)
    if len(maps) > MOST_CONDITIONS:
        raise InputError(
            f"At most {MOST_CONDITIONS} conditions or contrasts get a map, and {source} would have "
            f"{len(maps):,}: {listing(maps)}. Pick some with --conditions (conditions=). The rest "
            "are adjusted for."
        )
    return pd.DataFrame(list(maps.values()), list(maps)).fillna(0.0)


def _join(designs: list[pd.DataFrame], shared: list[str], tr: float) -> pd.DataFrame:
    """Put runs end to end. Each has its own intercept, and its own terms but for the shared."""
    if len(designs) == 1:
        return designs[0]
    parts = []
    start = designs[0].index[0]
    for number, design in enumerate(designs, 1):
        design = design.assign(constant=1.0) if number > 1 else design
        own = {name: f"{name} in run {number}" for name in design if name not in shared}
        parts.append(design.rename(columns=own).set_axis(design.index - design.index[0] + start))
        start = parts[-1].index[-1] + tr
    return pd.concat(parts).fillna(0.0)


def _refuse_unlike(images: list[Bold]) -> None:
    first, *others = images
    for image in others:
        if image.grid.shape != first.grid.shape or not np.allclose(
            image.grid.affine, first.grid.affine, atol=0.01
        ):
            raise InputError(
                f"{image.path} and {first.path} are on different grids. Give runs that are aligned "
                "and resampled alike."
            )
        if not math.isclose(image.tr, first.tr, rel_tol=0.01):
            raise InputError(
                f"{image.path} has a repetition time of {image.tr:g} s, and {first.path} one of "
                f"{first.tr:g} s. Runs share one AR coefficient, so fit these apart."
            )


def _read_volumes(
    images: list[Bold], inside: np.ndarray | None, percent: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return the runs end to end, and their mean image. A voxel must vary in every run."""
    ends = np.cumsum([len(image.times) for image in images])
    shape = (ends[-1], *images[0].grid.shape)
    job = f"Reading {counted(len(images), 'run')}"
    require_memory(4 * math.prod(shape), job, "Give fewer runs, or resample them.")
    Y = np.empty(shape, np.float32)
    baseline = np.zeros(shape[1:])
    for image, volumes in zip(images, np.split(Y, ends[:-1]), strict=True):
        volumes[:] = image.read()
        mean = volumes.mean(axis=0, dtype=float)
        baseline += mean * len(volumes) / len(Y)
        if percent:
            _as_percent(volumes, mean, inside, image.path)
        if len(images) > 1:
            volumes[:, np.ptp(volumes, axis=0) == 0] = np.nan
    return Y, baseline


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
    bold: Files,
    events: Files,
    *,
    confounds: Files | None = None,
    confound_columns: Sequence[str] | None = None,
    conditions: Sequence[str] | None = None,
    contrasts: Contrasts | None = None,
    mask: PathLike | None = None,
    tr: float | None = None,
    hrf: str = "glover",
    high_pass: float = 0.01,
    percent: bool = False,
) -> Run:
    """Read 4D NIfTI images and their BIDS events, and build the design with nilearn.

    Parameters
    ----------
    bold : path or list of paths
        An image of shape (x, y, z, n_scans), or several runs of one subject. A path may have `*`.
    events : path or list of paths
        A table with `onset` and `duration` in seconds, and perhaps `trial_type` and `modulation`.
        There is one for each run, or one for them all.
    confounds : path or list of paths, optional
        For each run, a table with a row for each volume.
    confound_columns : list of str, optional
        The default is fMRIPrep's six motion parameters and flagged volumes, or every column of
        any other table.
    conditions : list of str, optional
        The trial types that get a map. The others are adjusted for. By default all do, unless
        there are contrasts.
    contrasts : str, list of str or dict, optional
        Expressions that get a map, such as `"house - face"`. A dict, or `NAME=`, names them.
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
    paths = listed_files(bold)
    if not paths:
        raise InputError("There is no run to read. Give a 4D NIfTI image, or a list of them.")
    images = [open_bold(path, tr) for path in paths]
    _refuse_unlike(images)
    event_files = files_of_runs(events, paths, "events", can_share=True)
    tables = [
        events_in_run(read_events(path), image.times, image.tr, path)
        for path, image in zip(event_files, images, strict=True)
    ]
    nuisance = [pd.DataFrame()] * len(images)
    if confounds:
        nuisance = [
            read_confounds(path, confound_columns, len(image.times))
            for path, image in zip(
                files_of_runs(confounds, paths, "confounds"), images, strict=True
            )
        ]
    elif confound_columns:
        raise InputError("Confound columns need a table. Give it with --confounds (confounds=).")

    # Build each run's design, and join them on the conditions that get a map.
    source = listing(dict.fromkeys(event_files), 2)
    tables = _spelled_alike(tables)
    known = sorted({name for table in tables for name in table["trial_type"]})
    weights = _map_weights(known, conditions, contrasts, source)
    designs = [
        design_matrix(image.times, image.tr, table, own, hrf, high_pass)
        for image, table, own in zip(images, tables, nuisance, strict=True)
    ]
    design = _join(designs, list(weights), images[0].tr)
    flat = design.columns[design.std() < 1e-9].intersection(list(weights))
    if len(flat):
        problem = f"The events of {flat[0]} in {source} give no response within the scan."
        raise InputError(f"{problem} Correct their onsets, or pick other --conditions.")
    X = pd.concat([as_regressors(design, weights), design.drop(columns=list(weights))], axis=1)
    if X.columns.has_duplicates:
        taken = X.columns[X.columns.duplicated()][0]
        raise InputError(f"The design has a term named {taken}. Rename that contrast.")

    # Read the volumes.
    grid = images[0].grid
    inside = None
    if mask is not None:
        inside = read_mask(image_paths(mask), grid).reshape(grid.shape) > 0
        if not inside.any():
            raise InputError(f"{mask} covers no voxel of {paths[0]}. Give one in the run's space.")
    Y, baseline = _read_volumes(images, inside, percent)
    return Run(
        X, Y, list(X.columns[len(weights) :]), inside, grid, baseline, images[0].tr, len(paths)
    )
