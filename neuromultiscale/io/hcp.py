"""A cohort of task contrasts from an HCP folder."""

from pathlib import Path

from neuromultiscale.errors import InputError, choose, listing
from neuromultiscale.files import PathLike, user_path
from neuromultiscale.io import hcp_layout as layout
from neuromultiscale.io.hcp_layout import FeatAnalysis
from neuromultiscale.io.maps import MapFile, Maps, check_maps
from neuromultiscale.io.sessions import RowKey


def _subject_folders(root: Path) -> list[Path]:
    if not root.is_dir():
        raise InputError(f"There is no folder at {root}. Check the path.")
    folders = sorted(root.glob("*/MNINonLinear"))
    if not folders:
        remedy = "Give the folder that holds the subjects' folders, or a path with {subject} in it."
        raise InputError(f"{root} is not an HCP folder: it has no SUBJECT/MNINonLinear. {remedy}")
    return [folder.parent for folder in folders]


def _candidates(present: set[FeatAnalysis], root: Path, **asked: object) -> list[FeatAnalysis]:
    """Return the analyses that have the settings asked for, with the preferred one first."""
    asked = {name: value for name, value in asked.items() if value is not None}
    ranked = found = sorted(present, key=FeatAnalysis.preference)
    for name, value in asked.items():
        found = [each for each in found if str(getattr(each, name)).lower() == str(value).lower()]
    if not found:
        wish = ", ".join(f"{name} {value}" for name, value in asked.items()) or "hp200 in its name"
        there = listing(ranked) or "none that we can read"
        raise InputError(f"{root} has no analysis of this task with {wish}. It has: {there}.")
    return found


def load_hcp(
    root: PathLike,
    task: str | None = None,
    contrast: str | None = None,
    *,
    statistic: str = "zstat",
    space: str | None = None,
    smoothing: int | None = None,
    registration: str | None = None,
) -> Maps:
    """Find one task contrast for each subject of an HCP Young Adult folder.

    Every subject's map comes from the same analysis, which `choices` of the result records.
    Subjects who lack it are reported, and listed in `skipped`.

    Parameters
    ----------
    root : str or path
        The folder that holds a folder for each subject.
    task, contrast : str
        Names such as `"social"` and `"TOM-RANDOM"`, in any letter case. If one is left out, the
        error lists those that the folder has.
    statistic : {"zstat", "cope", "tstat", "varcope"}, default="zstat"
        The statistic that the maps hold.
    space : {"surface", "volume"}, optional
        The default is surfaces, if there are any.
    smoothing : int, optional
        The smoothing in mm. The default is the least that is present.
    registration : {"MSMAll", "MSMSulc"}, optional
        The default is MSMAll, if it is present.

    Returns
    -------
    Maps
        It has one file for each subject, which `parcellate` or `tensorize` reads.

    Examples
    --------
    >>> import neuromultiscale as nms
    >>> cohort = nms.simulate_hcp("hcp", nms.load_atlas("glasser360"), n_subjects=3)
    >>> maps = nms.load_hcp("hcp", task="social", contrast="TOM-RANDOM")
    >>> maps.subjects.tolist()
    ['900001', '900002', '900003']
    >>> maps.choices["registration"]
    'MSMAll'
    """
    root = user_path(root)
    folders = _subject_folders(root)
    statistic = choose(statistic, layout.STATISTICS, "statistic")
    tasks = sorted(set().union(*map(layout.tasks, folders)))
    if not tasks:
        raise InputError(f"{root} has no tfMRI_TASK/*level2*.feat. Download the task analyses.")
    if task is None:
        raise InputError(f"Name a task with --task (task=). {root} has: {listing(tasks, 30)}.")
    task = choose(task, tasks, f"task in {root}")
    feats = {folder.name: layout.analyses(folder, task) for folder in folders}
    present = set().union(*feats.values())

    ranked = _candidates(present, root, space=space, smoothing=smoothing, registration=registration)
    wanted = contrast or ""
    seen: dict[str, None] = {}
    for analysis in ranked:
        analysed = {name: paths[analysis] for name, paths in feats.items() if analysis in paths}
        maps = {}
        for subject, feat in analysed.items():
            maps[subject] = layout.contrast_maps(feat, analysis.space, statistic, wanted)
        seen |= {name: None for contrasts in maps.values() for name in contrasts}
        if wanted.casefold() in map(str.casefold, seen):
            break
    if not seen:
        raise InputError(
            f"{root} has no {statistic} maps of {task} that a Contrasts.txt or a merged dscalar "
            "names. Choose another --statistic, or download the whole analysis."
        )
    if contrast is None:
        raise InputError(f"Name a contrast with --contrast (contrast=): {listing(seen, 30)}.")
    contrast = choose(contrast, seen, f"{task} contrast in {root}")

    files: dict[RowKey, MapFile]
    files = {subject: named[contrast] for subject, named in maps.items() if contrast in named}
    lacking = f"no {task} {contrast} {statistic} for {analysis}"
    absent = [subject for subject in feats if subject not in files]
    skipped: dict[RowKey, str]
    skipped = {subject: lacking if feats[subject] else f"no {task} task" for subject in absent}
    choices = {"task": task, "contrast": contrast, "statistic": statistic, **analysis._asdict()}
    return check_maps(Maps(files, skipped, choices), root)
