"""From a cohort's fMRI runs to a folder with each subject's contrast maps."""

import json
from collections.abc import Callable, Sequence
from importlib.metadata import version
from itertools import chain
from pathlib import Path

import joblib
import pandas as pd

from neuromultiscale import __version__
from neuromultiscale.errors import InputError, counted, counted_rows, listing, name_row, report
from neuromultiscale.features.first_level import FirstLevel
from neuromultiscale.features.subject_contrasts import open_run, update_subject
from neuromultiscale.features.task_models import plan_model
from neuromultiscale.files import PathLike, check_destination, remove_abandoned_drafts, user_path
from neuromultiscale.io import contrast_folder as folders
from neuromultiscale.io.contrast_expressions import Contrasts
from neuromultiscale.io.contrast_folder import RECORD, Record
from neuromultiscale.io.fmriprep import find_fmriprep_runs
from neuromultiscale.io.hcp_layout import is_hcp_folder
from neuromultiscale.io.hcp_runs import find_hcp_runs
from neuromultiscale.io.series import RunSeries
from neuromultiscale.io.sessions import RowKey, check_distinct_rows, row_entry
from neuromultiscale.io.tables import write_table
from neuromultiscale.io.task_runs import RunCohort
from neuromultiscale.memory import available_memory
from neuromultiscale.parallel import memory_of_a_task, run_in_workers

RUN_TABLE = "runs.tsv"

_BYTES_A_WORKER = 5e8
_BYTES_A_VALUE = 12  # This is what the readers require to be free.
_MOST_SHOWN = 5


def find_runs(
    root: Path,
    task: str | None,
    asked: dict[str, str | None],
    *,
    bids: PathLike | None = None,
    combine_sessions: bool = False,
    design: PathLike | None = None,
    conditions: Sequence[str] = (),
) -> RunCohort:
    """Find the runs of an HCP folder or of fMRIPrep, in the version that is `asked` for."""
    if not root.is_dir():
        raise InputError(f"There is no folder at {root}. Give an HCP folder, or fMRIPrep's.")
    if is_hcp_folder(root):
        if bids or combine_sessions:
            flag = "--bids" if bids else "--combine-sessions"
            raise InputError(f"{root} is an HCP folder, which takes no {flag}. Leave it out.")
        return find_hcp_runs(root.absolute(), task, asked, design, conditions)
    if design:
        raise InputError(f"--design is for an HCP folder, and {root} is not one. Leave it out.")
    raw = user_path(bids).absolute() if bids else None
    return find_fmriprep_runs(root.absolute(), task, asked, raw, combine_sessions)


def _settings(
    cohort: RunCohort, model: FirstLevel, combine_sessions: bool, conditions: Sequence[str]
) -> Record:
    """Return all that decides a map, but for its inputs, as JSON would give it back."""
    settings = {
        "task": cohort.task,
        **cohort.version._asdict(),
        "combine_sessions": combine_sessions,
        "every_trial_type": not conditions and cohort.design is None,
        "model": model._asdict(),
        "neuromultiscale": __version__,
        "nilearn": version("nilearn"),
    }
    return json.loads(json.dumps(settings))


def _check_folder(out: Path, settings: Record, overwrite: bool) -> None:
    """Write only to an empty folder, or to one of ours that has the same settings."""
    check_destination(out / RECORD)
    remove_abandoned_drafts(out)
    old = folders.read_own_record(out / RECORD)
    if old is None:
        if out.exists() and any(out.iterdir()):
            raise InputError(
                f"{out} is not empty, and holds no contrasts. Give --out a new folder."
            )
        return
    has_maps = not old.get("finished") or any(entry["n_runs"] for entry in old["subjects"])
    if old["key"] != folders.digest(settings) and has_maps and not overwrite:
        theirs = old.get("settings", {})
        theirs = theirs | theirs.get("model", {})
        ours = settings | settings["model"]
        changed = [name for name in ours if name != "model" and ours[name] != theirs.get(name)]
        raise InputError(
            f"The maps in {out} were made with other settings ({listing(changed)}), which "
            f"{RECORD} lists. Change --out, or add --overwrite to make them all again."
        )


def _first_usable(cohort: RunCohort, model: FirstLevel) -> RunSeries:
    """Open one run that the model suits, so that a wrong option is refused before any writing."""
    problems = []
    for run in chain.from_iterable(cohort.runs.values()):
        try:
            return open_run(run, model, [])[0]
        except InputError as error:
            problems.append(f"{run.name}: {error}")
    raise InputError("No run can be used.\n  " + "\n  ".join(problems[:_MOST_SHOWN]))


def _jobs_in_memory(n_jobs: int | None, n_subjects: int, series: RunSeries) -> int | None:
    """Start no more workers than there are subjects, or than there is memory for."""
    if memory_of_a_task() is not None:
        return n_jobs
    needed = _BYTES_A_WORKER + _BYTES_A_VALUE * series.n_scans * len(series.columns)
    most = min(joblib.effective_n_jobs(n_jobs), n_subjects, int(available_memory() / needed))
    return max(most, 1)


def _describe_model(model: FirstLevel) -> str:
    derivatives = " and its temporal derivative" if model.derivatives else ""
    drift = f"a high-pass filter of {1 / model.high_pass:.4g} s" if model.high_pass else "no filter"
    confounds = listing(model.confound_columns or ["no confounds"])
    if model.confound_columns is None:
        confounds = "motion and flagged volumes as confounds"
    return (
        f"Modelling {listing(model.conditions, 12)} with the {model.hrf} response{derivatives}, "
        f"{drift} and {confounds}. Contrasts: {listing(model.contrasts, 12)}."
    )


def _run_table(results: dict[RowKey, Record]) -> pd.DataFrame:
    columns = ["run", "used", "n_scans", "tr", "dof", "reason", "notes", "resumed"]
    rows = []
    for row, result in results.items():
        for entry in result["runs"]:
            entry = entry | {"notes": " ".join(entry["notes"]), "resumed": result["resumed"]}
            rows.append(row_entry(row) | {name: entry.get(name) for name in columns})
    return pd.DataFrame(rows).astype({"n_scans": "Int64", "dof": "Int64"})


def _subject_entry(row: RowKey, result: Record | None, task: str) -> Record:
    if result is None:
        return row_entry(row) | {"key": None, "n_runs": {}, "reason": f"no {task} runs"}
    reason = "" if result["n_runs"] else f"no usable run; see {RUN_TABLE}"
    return row_entry(row) | {"key": result["key"], "n_runs": result["n_runs"], "reason": reason}


def _report_runs(results: dict[RowKey, Record], out: Path) -> None:
    """Show the first few remarks of each kind. The table has them all."""
    remarks: dict[str, list[str]] = {
        "Left out {}": [],
        "Some contrasts lack {}": [],
        "Notes on {}": [],
    }
    failed, partial, noted = remarks.values()
    for row, result in results.items():
        for entry in result["runs"]:
            label = f"{name_row(row)}, {entry['run']}"
            if entry["reason"]:
                (partial if entry["used"] else failed).append(f"{label}: {entry['reason']}")
            if entry["notes"]:
                noted.append(f"{label}: {' '.join(entry['notes'])}")
    for heading, lines in remarks.items():
        if lines:
            shown = "\n  ".join(lines[:_MOST_SHOWN])
            report(f"{heading.format(counted(len(lines), 'run'))} ({out / RUN_TABLE}):\n  {shown}")


def _report_subjects(subjects: dict[RowKey, Record], contrasts: Sequence[str]) -> None:
    without = [row for row, entry in subjects.items() if not entry["n_runs"]]
    if without:
        report(f"There are no maps for {counted_rows(without)}: {listing(without)}.")
    alike: dict[tuple, list[str]] = {}
    for name in contrasts:
        counts = [(row, entry["n_runs"].get(name)) for row, entry in subjects.items()]
        alike.setdefault(tuple((row, n) for row, n in counts if n), []).append(name)
    for n_runs, names in alike.items():
        folders.report_fewer_runs(dict(n_runs), listing(names, 3))


def compute_contrasts(
    runs: PathLike,
    out: PathLike,
    task: str | None = None,
    contrasts: Contrasts | None = None,
    *,
    space: str | None = None,
    registration: str | None = None,
    processing: str | None = None,
    bids: PathLike | None = None,
    combine_sessions: bool = False,
    design: PathLike | None = None,
    conditions: Sequence[str] = (),
    confound_columns: Sequence[str] | None = None,
    hrf: str | None = None,
    high_pass: float | None = None,
    tr: float | None = None,
    slice_time_ref: float | None = None,
    percent: bool = True,
    n_jobs: int | None = None,
    overwrite: bool = False,
    progress: bool = True,
    say: Callable[[str], None] = lambda sentence: None,
) -> pd.DataFrame:
    """Fit nilearn's GLM to each run of a task, and write each subject's effect and z maps.

    A subject's runs are combined by fixed effects. Nothing is smoothed. A run that cannot be used
    is reported and left out. Called again, it fits only the subjects that are new or have changed.

    Parameters
    ----------
    runs : str or path
        An HCP folder, or fMRIPrep's derivatives.
    out : str or path
        The folder to write, which `load_contrasts` reads.
    task : str, optional
        It may be left out if there is only one.
    contrasts : str, list of str or dict, optional
        HCP's names, such as `"TOM-RANDOM"`, or expressions, such as `"mental - rnd"`. A dict, or
        `NAME=`, names them. The default is all of HCP's, or for fMRIPrep each trial type.
    space : str, optional
        `"surface"`, `"volume"`, a format, or a space such as `"MNI152NLin6Asym_res-2"`. The default
        is CIFTI, or else GIFTI, or else NIfTI.
    registration : {"MSMAll", "MSMSulc"}, optional
        For HCP. The default is MSMAll, if it is present.
    processing : str, optional
        HCP's processing string or `"none"`, by default the most cleaned; or fMRIPrep's `desc`.
    bids : str or path, optional
        The raw dataset, which has the events. By default it is sought around the derivatives.
    combine_sessions : bool, default=False
        Whether a subject of fMRIPrep gets one map, and not one for each session.
    design : str or path, optional
        For HCP, an `.fsf` file for all runs, or the name in the runs' own. The default is the runs'
        plain `.fsf` files, or else HCP's standard design.
    conditions : list of str, optional
        The only EV files or trial types to model.
    confound_columns : list of str, optional
        For fMRIPrep. The default is six motion parameters and the flagged volumes.
    hrf : {"glover", "spm", "glover+derivative", "spm+derivative"}, optional
        The default is `"glover"`, or for HCP `"spm"` with the design's derivatives.
    high_pass : float, optional
        The cutoff in Hz. The default is 0.01, or for HCP the design's.
    tr : float, optional
        The repetition time in seconds. By default it is the sidecars', or else the header's.
    slice_time_ref : float, optional
        When a volume counts as taken, as a share of the repetition time. The default is 0.5 for
        HCP, and otherwise `StartTime`, or else the middle of `SliceTiming`, or else 0.
    percent : bool, default=True
        Whether effects are in percent of each voxel's mean, and not in the image's units.
    n_jobs : int, optional
        How many subjects to fit at once; -1 is one for each core. Inside `cluster`, Dask fits them.
    overwrite : bool, default=False
        Whether to replace maps that were made with other settings.
    progress : bool, default=True
        Whether to show a progress bar in a terminal.
    say : callable, optional
        It is given sentences that describe the runs and the model, as `print` may be.

    Returns
    -------
    pandas.DataFrame of shape (n_runs, n_columns)
        Each run's `subject`, any `session`, whether it was `used`, and the `reason` if it was not.

    Examples
    --------
    >>> import neuromultiscale as nms
    >>> from neuromultiscale.datasets.runs import simulate_fmriprep
    >>> runs = simulate_fmriprep("study", [[1.0] * 8, [0.5] * 8])
    >>> table = nms.compute_contrasts(runs, "maps", "social", "mental - rnd")
    >>> table["used"].tolist()
    [True, True, True, True]
    """
    # Find the runs, and settle the model.
    out = user_path(out)
    asked = {"space": space, "registration": registration, "processing": processing}
    cohort = find_runs(
        user_path(runs),
        task,
        asked,
        bids=bids,
        combine_sessions=combine_sessions,
        design=design,
        conditions=conditions,
    )
    check_distinct_rows(cohort.runs, runs)
    timing = {"tr": tr, "slice_time_ref": slice_time_ref}
    model = plan_model(
        cohort, contrasts, conditions, confound_columns, hrf, high_pass, percent, timing
    )
    settings = _settings(cohort, model, combine_sessions, conditions)
    _check_folder(out, settings, overwrite)
    example = _first_usable(cohort, model)
    rows = [row for row, own in cohort.runs.items() if own]
    found = counted(sum(map(len, cohort.runs.values())), "run")
    say(f"Found {found} of {cohort.task} for {counted_rows(rows)}, in {cohort.version}.")
    say(_describe_model(model))

    # Fit each subject.
    record = {
        "format_version": folders.FORMAT_VERSION,
        "versions": {name: settings[name] for name in ("neuromultiscale", "nilearn")},
        "key": folders.digest(settings),
        "source": str(user_path(runs).absolute()),
        "settings": settings,
        "design": cohort.design._asdict() if cohort.design else None,
        "finished": False,
    }
    folders.write_own_record(record, out / RECORD)
    calls = [(row, cohort.runs[row], model, record["key"], out.absolute()) for row in rows]
    n_jobs = _jobs_in_memory(n_jobs, len(rows), example)
    finished = dict(run_in_workers(update_subject, calls, "Fitting subjects", n_jobs, progress))
    results = {row: finished[index] for index, row in enumerate(rows)}

    # Record what became of each run and subject.
    table = _run_table(results)
    write_table(table.drop(columns="resumed"), out / RUN_TABLE)
    subjects = {row: _subject_entry(row, results.get(row), cohort.task) for row in cohort.runs}
    trs = {row: folders.repetition_times(result) for row, result in results.items()}
    record["repetition_times"] = sorted(set(chain.from_iterable(trs.values())))
    record |= {"finished": True, "subjects": list(subjects.values())}
    folders.write_own_record(record, out / RECORD)
    if not table["used"].any():
        first = table.iloc[0]
        raise InputError(
            f"No run could be used, as {out / RUN_TABLE} lists. {first['run']}: {first['reason']}"
        )
    _report_runs(results, out)
    _report_subjects(subjects, list(model.contrasts))
    folders.report_mixed_trs(trs)
    return table
