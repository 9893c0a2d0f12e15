"""`run.json`: what ran, on which inputs, and who was left out."""

import hashlib
import json
import platform
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path
from typing import Any

from neuromultiscale import __version__
from neuromultiscale.atlas.atlas import Atlas
from neuromultiscale.atlas.loading import absolute_source
from neuromultiscale.errors import InputError
from neuromultiscale.features.export import space_of
from neuromultiscale.features.layout import Layout
from neuromultiscale.features.tensors import RESOLUTION
from neuromultiscale.files import check_format, user_path
from neuromultiscale.io.sessions import RowKey, count_subjects, row_entry, subject_of
from neuromultiscale.models.core.interfaces import FindingsModel, Model
from neuromultiscale.spaces.voxels import VoxelGrid
from neuromultiscale.study.inputs.cohort import Cohort
from neuromultiscale.study.inputs.covariates import kinds_of
from neuromultiscale.study.inputs.flags import flatten
from neuromultiscale.study.inputs.map_names import ONLY_MAP
from neuromultiscale.study.inputs.options import MapOptions
from neuromultiscale.study.inputs.screened import ScreenCohort
from neuromultiscale.study.inputs.sources import MapSource
from neuromultiscale.study.inputs.study_maps import StudyMaps
from neuromultiscale.study.inputs.target import TargetColumn
from neuromultiscale.study.results.contents import RECORD
from neuromultiscale.study.results.folder import is_result_folder
from neuromultiscale.study.scoring import Scores

FORMAT_VERSION = 1

Record = dict[str, Any]

# `predict` needs these entries, with these types.
_ENTRIES: Record = {"format_version": int, "target": str, "positive_class": object}
_ENTRIES_OF_MAPS: Record = dict.fromkeys(["options", "maps", "space", "atlas"], dict)
_ENTRIES_OF_MAPS |= {"mask": str | None, "layout": dict | None}
_SEVERAL = "several_maps"  # Under it, each map has the entries that an only map has at the top.
_ENTRIES_OF_SEVERAL: Record = {_SEVERAL: dict, "layout": type(None)}
_ENTRIES_OF_EACH: Record = _ENTRIES_OF_MAPS | {"argument": str, "measures": list}
_LIBRARIES = ("numpy", "scipy", "numba", "pandas", "scikit-learn", "nibabel")


def checksums(paths: Iterable[Path]) -> dict[str, str]:
    """Compute the SHA-256 of each file."""
    sums = {}
    for path in dict.fromkeys(paths):
        with user_path(path).open("rb") as file:
            sums[str(path)] = hashlib.file_digest(file, "sha256").hexdigest()
    return sums


def input_checksums(
    phenotypes: Iterable[Path], maps: StudyMaps, rows: Iterable[RowKey]
) -> dict[str, str]:
    """Hash the phenotypes, the maps of these rows, and whatever names the atlases' labels."""
    lookups = [path for atlas in maps.atlases.values() for path in atlas.lookups]
    return checksums([*phenotypes, *maps.files(rows), *lookups])


def start_record(options: dict[str, Any], simulated: bool = False) -> Record:
    """Return the entries with which every `run.json` starts."""
    versions = {"neuromultiscale": __version__, "python": platform.python_version()}
    return {
        "format_version": FORMAT_VERSION,
        "options": options,
        "simulated": simulated,
        "seed": options["seed"],
        "versions": versions | {name: version(name) for name in _LIBRARIES},
    }


def subject_entries(n_subjects: int, exclusions: dict[RowKey, str]) -> Record:
    listed = [row_entry(row) | {"reason": reason} for row, reason in exclusions.items()]
    return {"n_subjects": n_subjects, "exclusions": listed}


def class_entries(target: TargetColumn) -> Record:
    """Name the positive class, or over two classes, all of them."""
    entries: Record = {"positive_class": target.positive_class}
    if target.has_many_classes:
        entries |= {"classes": list(target.classes), "ordered": target.is_ordered}
    return entries


def sample_entries(cohort: Cohort | ScreenCohort) -> Record:
    return {
        "covariates": kinds_of(cohort.covariates),
        "groups": None if cohort.groups is None else cohort.groups.name,
        "n_groups": None if cohort.groups is None else cohort.groups.nunique(),
        "n_rows": len(cohort.X),
        "subjects": sorted(set(map(subject_of, cohort.X.index))),
        **subject_entries(count_subjects(cohort.X.index), cohort.exclusions),
    }


def cohort_entries(cohort: Cohort) -> Record:
    return {
        "target": cohort.target.values.name,
        "negative_class": cohort.target.negative_class,
        **class_entries(cohort.target),
        **sample_entries(cohort),
    }


def describe_space(source: MapSource) -> Record:
    """Say what new maps must share with these. A grid is given upright, however it is stored."""
    space = space_of(source.maps)
    if not isinstance(space, VoxelGrid):
        return {"kind": "parcels" if space is None else space.kind}
    grid = space.upright()
    return {"kind": space.kind, "shape": [*grid.shape], "affine": grid.affine.round(3).tolist()}


def _describe_layout(layout: Layout, resolution: float | None) -> Record:
    """Say what `make_layout` needs to lay new maps out alike."""
    return {
        "name": layout.name,
        "size": list(layout.shape) if layout.name == "flat" else None,
        "resolution": (resolution or RESOLUTION) if layout.name == "voxel" else None,
        "n_points": len(layout),
        "mesh": layout.mesh.name if layout.mesh else None,
    }


def _absolute(path: str) -> str:
    return str(user_path(path).absolute())


def atlas_checksums(atlas: Atlas) -> dict[str, str]:
    """Hash a user's label files, which are always read, or else the built-in ones that were."""
    if atlas.parts and not atlas.is_builtin:
        return atlas_checksums(atlas.parts[0])
    return checksums(path for kind in atlas.opened for path in atlas.paths(kind))


def map_entries(
    source: MapSource, options: MapOptions, layout: Layout | None, resolution: float | None
) -> Record:
    """Describe the maps, with paths that hold from any working folder."""
    atlas = source.atlas
    origin = atlas.name if atlas.is_builtin else absolute_source(str(options.atlas))
    hierarchy = atlas.hierarchy.to_csv(index=False, lineterminator="\n").encode()
    return {
        "maps": source.maps.choices if source.maps else {},
        "measures": source.measures,
        "space": describe_space(source),
        "mask": options.mask and _absolute(options.mask),
        "layout": _describe_layout(layout, resolution) if layout else None,
        "atlas": {
            "name": atlas.name,
            "source": origin if atlas.sources else None,
            "regions": atlas.hierarchy.nunique().to_dict(),
            "hierarchy_sha256": hashlib.sha256(hierarchy).hexdigest(),
            "sha256": atlas_checksums(atlas),
        },
    }


def add_maps(
    record: Record, maps: StudyMaps, layout: Layout | None, resolution: float | None
) -> Record:
    """Add the entries of a study's only map, or of each of its maps."""
    if not maps.are_several:
        source, options, _ = maps.maps[ONLY_MAP]
        entries = {"options": record["options"] | flatten(options)}
        return record | entries | map_entries(source, options, layout, resolution)
    by_map: dict[str, Record] = {}
    for name, (source, options, argument) in maps.maps.items():
        by_map[name] = {"argument": argument, "options": flatten(options)}
        by_map[name] |= map_entries(source, options, None, None)
        by_map[name]["lacking"] = list(map(row_entry, maps.lacking[name]))
    return record | {"layout": None, _SEVERAL: by_map}


def records_by_map(record: Record) -> dict[str, Record]:
    """Return the entries that describe each map of a fit."""
    return record.get(_SEVERAL) or {ONLY_MAP: record}


def fit_entries(model: Model, scores: Scores | None) -> Record:
    """Say how the sampling, the cross-validation and the permutation test went."""
    sizes = model.posterior_.sizes
    evaluation, test = scores or (None, None)
    sampling = {"n_chains": sizes["chain"], "n_draws": sizes["draw"], **model.diagnostics_}
    folds = evaluation and {"n_splits": evaluation.n_splits, "n_repeats": evaluation.n_repeats}
    permutations = test and {
        "p_value": test.p_value,
        "n_permutations": len(test.null),
        "metric": test.metric,
        "observed": test.observed,
    }
    entries = {"sampling": sampling, "cross_validation": folds, "permutation_test": permutations}
    return {"inference": model.inference_ if isinstance(model, FindingsModel) else None, **entries}


def write_json(content: dict[str, Any], path: Path) -> None:
    path.write_text(json.dumps(content, indent=2, ensure_ascii=False, default=str) + "\n", "utf-8")


def write_record(record: Record, notes: list[str], folder: Path) -> None:
    write_json(record | {"notes": notes}, folder / RECORD)


def has_maps(record: Record) -> bool:
    """Say whether `fit` wrote this record. Other commands list their predictors instead."""
    return "predictors" not in record


def _damaged_entries(record: object, needed: Record) -> list[str]:
    entries = record if isinstance(record, dict) else {}
    return [
        key for key in needed if key not in entries or not isinstance(entries[key], needed[key])
    ]


def _damaged_maps(record: Record) -> list[str]:
    are_several = _SEVERAL in record
    damaged = _damaged_entries(record, _ENTRIES_OF_SEVERAL) if are_several else []
    for entries in () if damaged else records_by_map(record).values():
        damaged += _damaged_entries(entries, _ENTRIES_OF_EACH if are_several else _ENTRIES_OF_MAPS)
        measures = [] if damaged else entries.get("measures", [])
        if not isinstance(measures, list) or not all(isinstance(name, str) for name in measures):
            damaged.append("measures")
    return damaged


def read_record(folder: Path) -> Record:
    """Read the record of a study that predicts a phenotype."""
    path = folder / RECORD
    if not is_result_folder(folder):
        raise InputError(f"{folder} is not a result folder. Give the --out folder of a fit.")
    record = json.loads(path.read_bytes())
    if isinstance(record.get("format_version"), int):
        check_format(record["format_version"], FORMAT_VERSION, path)
    if "targets" in record:
        raise InputError(
            f"{folder} holds a screen, which tests many phenotypes and keeps no model. Run fit for "
            "one of them, as its report shows, and give the --out folder of that."
        )
    if not has_maps(record) and "target" not in record:
        problem = f"{folder} holds a model of the brain's response, which predicts no phenotype."
        raise InputError(f"{problem} Give the --out folder of fit or phenotypes.")
    damaged = _damaged_entries(record, _ENTRIES) + (
        _damaged_maps(record) if has_maps(record) else []
    )
    if damaged:
        raise InputError(f"{path} is damaged at {damaged[0]!r}. Copy it again, or repeat the fit.")
    return record
