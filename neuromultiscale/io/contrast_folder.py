"""The folder that `contrasts` writes: its records, and its maps as a cohort."""

import hashlib
import json
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from neuromultiscale.errors import (
    InputError,
    choose,
    counted,
    counted_rows,
    listing,
    report,
    report_caveat,
)
from neuromultiscale.files import PathLike, check_format, staged, user_path
from neuromultiscale.io.contrast_expressions import design_weights, in_words, named_expressions
from neuromultiscale.io.fsf import FeatDesign
from neuromultiscale.io.hcp_layout import TEMPLATE
from neuromultiscale.io.maps import MapFile, Maps, check_maps, without_only_session
from neuromultiscale.io.reading import reading
from neuromultiscale.io.sessions import RowKey
from neuromultiscale.io.task_runs import OWN_SPACES

RECORD = "contrasts.json"
FORMAT_VERSION = 1

Record = dict[str, Any]

_STATISTICS = {"zstat": "zstat", "z": "zstat", "effect": "effect", "cope": "effect"}
_ROUNDING = 1e-3  # Of weights, relative to the largest. Design files give few digits.
_KIND = "a record of `contrasts`"
_AGAIN = "Run the same `contrasts` command again."


def digest(content: object) -> str:
    """Hash anything that JSON can hold."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def row_name(row: RowKey) -> str:
    """Name the folder of a subject, or of a session, as BIDS would name a file."""
    subject, *session = row if isinstance(row, tuple) else [row]
    return "_ses-".join([f"sub-{subject.removeprefix('sub-')}", *session])


def row_record_path(root: Path, row: RowKey) -> Path:
    return root / row_name(row) / f"{row_name(row)}_record.json"


def read_own_record(path: Path) -> Record | None:
    """Read a record, unless there is none or something else wrote the file."""
    try:
        record = json.loads(path.read_bytes())
        return record if "neuromultiscale" in record["versions"] and record["key"] else None
    except (OSError, ValueError, LookupError, TypeError):
        return None


def write_own_record(record: Record, path: Path) -> None:
    with staged(path) as draft:
        draft.write_text(json.dumps(record, indent=1) + "\n", "utf-8")


def is_contrast_folder(root: Path) -> bool:
    return read_own_record(root / RECORD) is not None


def report_fewer_runs(n_runs: Mapping[RowKey, int], contrast: str) -> None:
    """A z statistic grows with the number of runs, so it would tell these subjects apart."""
    counts = Counter(n_runs.values())
    usual = max(counts, key=lambda n: (counts[n], n), default=0)
    for word, size, rows in [
        ("Fewer", "smaller", [row for row, n in n_runs.items() if n < usual]),
        ("More", "larger", [row for row, n in n_runs.items() if n > usual]),
    ]:
        if rows:
            report_caveat(
                f"{word} than the usual {counted(usual, 'run')} went into {contrast} for "
                f"{counted_rows(rows)}: {listing(rows)}. Their z statistics tend to be {size}. "
                "Leave them out of a fit, or give it --statistic effect."
            )


def repetition_times(row_record: Record) -> list[float]:
    """List the distinct repetition times of the runs that a subject's maps use, to the ms."""
    return sorted({round(run["tr"], 3) for run in row_record["runs"] if run["used"]})


def report_mixed_trs(trs: Mapping[RowKey, Sequence[float]]) -> None:
    """`trs` has the distinct repetition times of each subject's runs, in seconds."""
    users: dict[float, list[RowKey]] = {}
    for row, times in trs.items():
        for tr in times:
            users.setdefault(tr, []).append(row)
    if len(users) > 1:
        parts = [
            f"{tr:g} s for {counted_rows(users[tr])} ({listing(users[tr], 3)})" for tr in users
        ]
        report_caveat(
            f"The runs have different repetition times: {listing(parts)}. The maps' noise and z "
            "statistics depend on it. Adjust for the protocol as a covariate, or fit each apart."
        )


def _match_name(wanted: str, names: list[str], root: Path) -> str:
    """Spaces and letter case do not count."""
    bare = "".join(wanted.casefold().split())
    alike = [name for name in names if "".join(name.casefold().split()) == bare]
    return alike[0] if len(alike) == 1 else choose(wanted, names, f"contrast in {root}")


def _check_expression(name: str, expression: str, record: Record, root: Path) -> None:
    """Refuse an expression whose weights are not those that the maps of this name have."""
    model = record["settings"]["model"]
    stored = model["contrasts"][name]
    design = FeatDesign(model["conditions"], (), (), model["high_pass"], {})
    if record.get("design"):
        design = FeatDesign(**record["design"])
    with suppress(InputError):
        asked = design_weights(expression, design)
        gaps = [asked.get(condition, 0) - stored.get(condition, 0) for condition in asked | stored]
        if max(map(abs, gaps)) <= _ROUNDING * max(map(abs, stored.values())):
            return
    raise InputError(
        f"In {root}, the contrast {name} is {in_words(stored)!r}, but {expression!r} was asked "
        "for. Give the name alone to read those maps, or make the others with `contrasts`."
    )


def _choose_contrast(wanted: str | None, record: Record, root: Path) -> str:
    """Find the contrast that is wanted by its name, or as NAME=EXPRESSION."""
    names = list(record["settings"]["model"]["contrasts"])
    if wanted is None:
        if len(names) > 1:
            raise InputError(f"Name a contrast with --contrast (contrast=): {listing(names, 30)}.")
        return names[0]
    if wanted in names or "=" not in wanted:
        return _match_name(wanted, names, root)
    [(name, expression)] = named_expressions(wanted).items()
    name = _match_name(name, names, root)
    _check_expression(name, expression, record, root)
    return name


def _check_space(settings: Record, root: Path) -> None:
    template = settings["template"]
    if template in OWN_SPACES:
        raise InputError(
            f"The maps in {root} are in each subject's own space ({template}), so they cannot be "
            f"compared. Make them from runs in a template's space, such as fsLR or {TEMPLATE}."
        )
    if settings["kind"] == "volume" and template != TEMPLATE:
        report(f"The maps are in {template}, and the built-in volume atlases are in {TEMPLATE}.")


def _smoothing(settings: Record) -> int:
    """Return the mm by which HCP's surface pipeline, or fMRIPrep's ICA-AROMA, smoothed the runs."""
    if settings["template"].startswith("MSM"):
        return 2
    return 6 if settings["processing"].startswith("smoothAROMA") else 0


def _choices(settings: Record, contrast: str, statistic: str) -> dict[str, object]:
    """Describe the maps as those of an HCP folder are. Equal models have one `analysis`."""
    model = settings["model"]
    shared = ["hrf", "high_pass", "confound_columns", "percent", "slice_time_ref"]
    weights = {name: round(weight, 3) for name, weight in model["contrasts"][contrast].items()}
    # A rare trial type, such as a miss, may occur in one cohort and not in another.
    conditions = None if settings["every_trial_type"] else sorted(model["conditions"])
    terms = [conditions, bool(model["derivatives"])]
    key = digest([weights, *terms, *(model[name] for name in shared)])
    return {
        "task": settings["task"],
        "contrast": contrast,
        "statistic": statistic,
        "space": settings["kind"],
        "smoothing": _smoothing(settings),
        "registration": settings["template"],
        "analysis": f"{settings['processing']}_glm-{key[:8]}",
    }


def load_contrasts(
    root: PathLike, contrast: str | None = None, *, statistic: str = "zstat"
) -> Maps:
    """Find each subject's map of one contrast, in a folder that `compute_contrasts` wrote.

    Subjects who have no such map are reported, and listed in `skipped`. Those with another number
    of runs than most are reported too, and so are mixed repetition times.

    Parameters
    ----------
    root : str or path
        The folder of contrasts.
    contrast : str, optional
        Its name, in any letter case. It may be left out if there is only one. With
        `NAME=EXPRESSION`, the expression must have the weights that the maps were made with.
    statistic : {"zstat", "effect"}, default="zstat"
        The statistic that the maps hold.

    Returns
    -------
    Maps
        It has one map for each subject, or for each subject and session, which `parcellate` or
        `tensorize` reads.

    Examples
    --------
    >>> import neuromultiscale as nms
    >>> from neuromultiscale.datasets.runs import simulate_fmriprep
    >>> runs = simulate_fmriprep("study", [[1.0] * 8, [0.5] * 8])
    >>> table = nms.compute_contrasts(runs, "maps", contrasts="mental - rnd")
    >>> nms.load_contrasts("maps", "mental - rnd").subjects.tolist()
    ['1', '2']
    """
    root = user_path(root)
    record = read_own_record(root / RECORD)
    if record is None:
        raise InputError(f"{root} has no {RECORD}. Give the --out folder of `contrasts`.")
    statistic = _STATISTICS[choose(statistic, _STATISTICS, "statistic")]
    files: dict[RowKey, MapFile] = {}
    skipped: dict[RowKey, str] = {}
    n_runs = {}
    trs = {}
    with reading(root / RECORD, _KIND, _AGAIN):
        check_format(record["format_version"], FORMAT_VERSION, root)
        if not record["finished"]:
            raise InputError(f"{root} is unfinished. {_AGAIN} It goes on where it stopped.")
        settings = record["settings"]
        _check_space(settings, root)
        contrast = _choose_contrast(contrast, record, root)
        for entry in record["subjects"]:
            row = (entry["subject"], entry["session"]) if "session" in entry else entry["subject"]
            if contrast not in entry["n_runs"]:
                skipped[row] = entry["reason"] or f"no run has the conditions of {contrast}"
                continue
            path = row_record_path(root, row)
            own = read_own_record(path)
            if own is None or own["key"] != entry["key"]:
                raise InputError(f"{path} is missing, or is from another analysis. {_AGAIN}")
            paths = tuple(path.with_name(name) for name in own["maps"][statistic])
            number = list(own["n_runs"]).index(contrast) + 1
            name = str(number) if settings["kind"] == "volume" else contrast
            files[row] = MapFile(paths, name)
            n_runs[row] = entry["n_runs"][contrast]
            trs[row] = repetition_times(own)
        maps = Maps(files, skipped, _choices(settings, contrast, statistic), settings)
    if statistic == "zstat":
        report_fewer_runs(n_runs, contrast)
    report_mixed_trs(trs)
    return check_maps(without_only_session(maps), root)
