"""A cohort of task contrasts from an HCP folder."""

from pathlib import Path

from neuromultiscale.errors import InputError, choose, listing
from neuromultiscale.files import PathLike
from neuromultiscale.io import hcp_layout as layout
from neuromultiscale.io.hcp_layout import Analysis
from neuromultiscale.io.maps import MapFile, Maps, gather


def _subject_folders(root: Path) -> list[Path]:
    if not root.is_dir():
        raise InputError(f"There is no folder at {root}. Check the path.")
    folders = sorted(root.glob("*/MNINonLinear"))
    if not folders:
        raise InputError(
            f"{root} is not an HCP folder: it has no SUBJECT/MNINonLinear. Give the folder that "
            "holds the subjects' folders, or a path with {subject} in it."
        )
    return [folder.parent for folder in folders]


def _preference(analysis: Analysis) -> tuple[bool, bool, int]:
    return analysis.space != "surface", analysis.registration != "MSMAll", analysis.smoothing


def _contrasts(feat: Path, space: str, statistic: str, wanted: str) -> dict[str, MapFile]:
    maps = layout.separate_maps(feat, space, statistic)
    if space == "surface" and wanted.casefold() not in map(str.casefold, maps):
        maps |= layout.merged_maps(feat, statistic)
    return maps


def _candidates(present: set[Analysis], root: Path, **asked: object) -> list[Analysis]:
    asked = {name: value for name, value in asked.items() if value is not None}
    fitting = [
        analysis
        for analysis in sorted(present, key=_preference)
        if all(str(getattr(analysis, k)).lower() == str(v).lower() for k, v in asked.items())
    ]
    if not fitting:
        wish = ", ".join(f"{name} {value}" for name, value in asked.items()) or "hp200 in its name"
        there = listing(sorted(present, key=_preference)) or "none that we can read"
        raise InputError(f"{root} has no analysis of this task with {wish}. It has: {there}.")
    return fitting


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
    root : path
        The folder that holds a folder for each subject.
    task, contrast : str
        Such as `"social"` and `"TOM-RANDOM"`, in any letter case.
    statistic : {"zstat", "cope", "tstat", "varcope"}
    space : {"surface", "volume"}, optional
        By default surfaces, if there are any.
    smoothing : int, optional
        In mm. By default the least present.
    registration : {"MSMAll", "MSMSulc"}, optional
        By default MSMAll, if it is present.
    """
    root = Path(root).expanduser()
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

    wanted, seen = contrast or "", dict[str, None]()
    for analysis in _candidates(
        present, root, space=space, smoothing=smoothing, registration=registration
    ):
        maps = {
            subject: _contrasts(own[analysis], analysis.space, statistic, wanted)
            for subject, own in feats.items()
            if analysis in own
        }
        seen |= {name: None for own in maps.values() for name in own}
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

    files = {subject: own[contrast] for subject, own in maps.items() if contrast in own}
    skipped = {
        subject: f"no {task} {contrast} {statistic} for {analysis}" if own else f"no {task} task"
        for subject, own in feats.items()
        if subject not in files
    }
    choices = {"task": task, "contrast": contrast, "statistic": statistic, **analysis._asdict()}
    return gather(files, skipped, root, **choices)
