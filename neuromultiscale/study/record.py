"""`run.json`: what ran, on which inputs, and who was left out."""

import hashlib
import json
import platform
from collections.abc import Iterable
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

from neuromultiscale import __version__
from neuromultiscale.atlas.builtin import BUILTIN
from neuromultiscale.errors import InputError
from neuromultiscale.features.export import space_of
from neuromultiscale.files import check_format
from neuromultiscale.spaces.voxels import VoxelGrid
from neuromultiscale.study.cohort import Cohort
from neuromultiscale.study.covariates import kind_of
from neuromultiscale.study.folder import RECORD, is_result_folder
from neuromultiscale.study.layouts import describe_layout
from neuromultiscale.study.options import FitOptions, MapOptions
from neuromultiscale.study.sources import Source

FORMAT_VERSION = 1

_ENTRIES: dict[str, Any] = {"format_version": int, "target": str, "positive_class": object}
_ENTRIES_OF_MAPS = dict.fromkeys(["options", "maps", "space", "atlas"], dict) | {
    "mask": str | None,
    "layout": dict | None,
}
_LIBRARIES = ("numpy", "scipy", "numba", "pandas", "scikit-learn", "nibabel")


def checksums(paths: Iterable[Path]) -> dict[str, str]:
    """The SHA-256 of each file."""
    sums = {}
    for path in dict.fromkeys(paths):
        with path.expanduser().open("rb") as file:
            sums[str(path)] = hashlib.file_digest(file, "sha256").hexdigest()
    return sums


def input_files(
    source: Source, subjects: list[str], where: MapOptions, options: FitOptions
) -> list[Path]:
    return [*options.phenotypes, *filter(None, [where.hierarchy]), *source.files(subjects)]


def describe_space(source: Source) -> dict[str, Any]:
    """What new maps must share with these. A grid is given upright, however it is stored."""
    space = space_of(source.maps)
    if not isinstance(space, VoxelGrid):
        return {"kind": "parcels" if space is None else space.kind}
    upright = space.upright()
    return {
        "kind": space.kind,
        "shape": [*upright.shape],
        "affine": upright.affine.round(3).tolist(),
    }


def _atlas_source(source: Source, where: MapOptions) -> str | None:
    """What `load_atlas` would take, from any working folder."""
    if not source.atlas.sources:
        return None
    name = source.atlas.name
    return name if name in BUILTIN else str(Path(str(where.atlas)).expanduser().absolute())


def describe_options(options: dict[str, Any]) -> dict[str, Any]:
    """How every `run.json` starts."""
    return {
        "format_version": FORMAT_VERSION,
        "options": options,
        "simulated": False,
        "seed": options["seed"],
        "versions": {
            "neuromultiscale": __version__,
            "python": platform.python_version(),
            **{name: version(name) for name in _LIBRARIES},
        },
    }


def describe_cohort(cohort: Cohort, options: FitOptions) -> dict[str, Any]:
    classes = cohort.target.classes
    return describe_options(asdict(options)) | {
        "target": cohort.target.values.name,
        "negative_class": classes and classes[0],
        "positive_class": classes and classes[1],
        "covariates": {name: kind_of(column) for name, column in cohort.covariates.items()},
        "groups": None if cohort.groups is None else cohort.groups.name,
        "n_groups": None if cohort.groups is None else cohort.groups.nunique(),
        "n_subjects": len(cohort.X),
        "exclusions": [{"subject": s, "reason": why} for s, why in cohort.exclusions.items()],
    }


def describe_run(
    source: Source, cohort: Cohort, where: MapOptions, options: FitOptions
) -> dict[str, Any]:
    atlas = source.atlas
    label_files = [path for kind in atlas.opened for path in atlas.paths(kind)]
    hierarchy = atlas.hierarchy.to_csv(index=False, lineterminator="\n").encode()
    return describe_cohort(cohort, options) | {
        "options": asdict(where) | asdict(options),
        "maps": source.maps.choices if source.maps else {},
        "space": describe_space(source),
        "mask": where.mask and str(Path(where.mask).expanduser().absolute()),
        "layout": describe_layout(cohort.layout, options) if cohort.layout else None,
        "atlas": {
            "name": atlas.name,
            "source": _atlas_source(source, where),
            "regions": atlas.hierarchy.nunique().to_dict(),
            "hierarchy_sha256": hashlib.sha256(hierarchy).hexdigest(),
            "sha256": checksums(label_files),
        },
        "inputs_sha256": checksums(input_files(source, [*cohort.X.index], where, options)),
    }


def write_json(content: dict[str, Any], path: Path) -> None:
    path.write_text(json.dumps(content, indent=2, ensure_ascii=False, default=str) + "\n", "utf-8")


def write_record(record: dict[str, Any], folder: Path) -> None:
    write_json(record, folder / RECORD)


def read_record(folder: Path) -> dict[str, Any]:
    """Of a study that predicts a phenotype."""
    path = folder / RECORD
    if not is_result_folder(folder):
        raise InputError(f"{folder} is not a result folder. Give the --out folder of a fit.")
    record = json.loads(path.read_bytes())
    if isinstance(found := record.get("format_version"), int):
        check_format(found, FORMAT_VERSION, path)
    if "predictors" in record and "target" not in record:
        raise InputError(
            f"{folder} holds a model of the brain's response, which predicts no phenotype. Give "
            "the --out folder of fit or phenotypes."
        )
    needed = _ENTRIES if "predictors" in record else _ENTRIES | _ENTRIES_OF_MAPS
    for name, kind in needed.items():
        if name not in record or not isinstance(record[name], kind):
            raise InputError(f"{path} is damaged at {name!r}. Copy it again, or repeat the fit.")
    return record
