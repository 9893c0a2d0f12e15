"""Whether new maps are like those that a model was fitted on."""

import warnings

import numpy as np
import pandas as pd

from neuromultiscale.atlas.atlas import Atlas
from neuromultiscale.atlas.builtin import is_builtin
from neuromultiscale.atlas.loading import load_atlas
from neuromultiscale.errors import InputError, counted_rows, listing, report
from neuromultiscale.features.export import space_of
from neuromultiscale.models.core.interfaces import MapModel, MonomerModel
from neuromultiscale.models.design.whole_maps import LEAST_NEW_DISTANCE
from neuromultiscale.plotting.tables import hierarchy_of_map
from neuromultiscale.several_maps import split_name
from neuromultiscale.spaces.fsaverage import standard_mesh
from neuromultiscale.spaces.standard import fs_lr_32k
from neuromultiscale.spaces.voxels import VoxelGrid
from neuromultiscale.study.inputs.map_names import ONLY_MAP
from neuromultiscale.study.inputs.sources import NO_ATLAS, MapSource
from neuromultiscale.study.inputs.study_maps import BuilderOfMap, StudyMaps
from neuromultiscale.study.results.record import Record, atlas_checksums, describe_space

_WARN_AT = 3.0  # In training SDs from the mean.
_MOST_ABSENT = 0.1


def training_atlas(
    record: Record, model: MapModel, moved_to: str | None, map_name: str = ONLY_MAP
) -> Atlas:
    """Load the atlas of the fit, with its hierarchy. A label file must have the same content."""
    name = record["atlas"]["name"]
    source = record["atlas"]["source"]
    layout = record["layout"]
    if layout and layout["name"] != "centroid":
        if moved_to:
            raise InputError(f"The {layout['name']} layout needs no atlas. Leave out --atlas.")
        return NO_ATLAS
    hierarchy = model.get_params()["regions" if layout else "hierarchy"]
    if map_name:
        hierarchy = hierarchy_of_map(hierarchy, map_name)
    if source is None:
        if moved_to:
            raise InputError("The model was fitted on a table with no atlas. Leave out --atlas.")
        return Atlas(name, hierarchy)
    another = f"The model was fitted with the atlas {name}, and {moved_to or source} is another."
    if moved_to and moved_to.casefold() != source and any(map(is_builtin, (source, moved_to))):
        raise InputError(f"{another} Leave out --atlas.")
    try:
        atlas = load_atlas(moved_to or source, hierarchy)
    except InputError as error:
        raise InputError(
            f"Cannot use {moved_to or source} as the atlas of the fit. {error} If {name} has "
            "moved, give its new path with --atlas."
        ) from error
    if not atlas.is_builtin:
        found = atlas_checksums(atlas)
        if set(found.values()) != set(record["atlas"]["sha256"].values()):
            raise InputError(f"{another} Give the original file with --atlas.")
    return atlas


def _grid(space: Record) -> VoxelGrid:
    return VoxelGrid.from_affine(space["shape"], np.array(space["affine"]))


def _check_mesh(layout: Record, source: MapSource) -> None:
    """Vertices and pixels are those of one mesh. Parcel means may come from any."""
    fitted = layout.get("mesh") or fs_lr_32k().name
    mesh = standard_mesh(space_of(source.maps))
    if mesh and mesh.name != fitted:
        raise InputError(
            f"The model was fitted on the {fitted} mesh, and {source.path} is on {mesh.name}. "
            f"Resample the maps to {fitted} (mri_surf2surf, or wb_command -metric-resample)."
        )


def check_space(record: Record, source: MapSource) -> None:
    """A table of parcels does not say which space it came from, so only maps can be refused."""
    fitted = record["space"]
    if source.maps is None or fitted["kind"] == "parcels":
        return
    if record["layout"] and record["layout"]["name"] in ("surface", "flat"):
        _check_mesh(record["layout"], source)
    for subject in source.subjects if fitted["kind"] == "volume" else source.subjects[:1]:
        new = describe_space(source._replace(content=source.maps.select([subject])))
        if new["kind"] not in (fitted["kind"], "parcels"):
            raise InputError(
                f"The model was fitted on {fitted['kind']} maps, and {source.path} holds "
                f"{new['kind']} maps, whose values differ. Give {fitted['kind']} maps."
            )
        if new["kind"] == "volume" and not _grid(new).matches(_grid(fitted)):
            raise InputError(
                f"The model was fitted on a grid of {_grid(fitted)}, and the map of {subject} has "
                f"{_grid(new)}. Register and resample it to the space of the fit."
            )


def _check_coverage(model: MapModel, used: pd.Index, absent: pd.Index, source: str) -> None:
    absent = absent.intersection(used, sort=False)
    if len(absent) > _MOST_ABSENT * len(used):
        raise InputError(
            f"{source} has no data in {len(absent):,} of the model's {len(used):,} "
            f"{model.feature_noun}s ({listing(absent, 3)}). Give maps of the same atlas and "
            "coverage."
        )


def _check_distance(distance: pd.Series, what: str, is_outlying: pd.Series) -> None:
    if distance.median() > LEAST_NEW_DISTANCE:
        problem = f"The {what} lie typically {distance.median():.3g} SDs from those of the fit."
        raise InputError(f"{problem} Give the same measure, in the same units.")
    unusual = distance.index[(distance > _WARN_AT) & ~is_outlying]
    if len(unusual):
        report(
            f"For {counted_rows(unusual)}, the {what} lie over {_WARN_AT:g} SDs "
            f"from those of the fit, so the prediction is an extrapolation: {listing(unusual)}."
        )


def _distance_of_map(model: MapModel, X: pd.DataFrame, others: pd.Index) -> pd.Series:
    """Judge one of several maps alone, by hiding the parcels of the others."""
    with warnings.catch_warnings(action="ignore"):  # They would be reported as missing.
        alone = X.drop(columns=others).reindex(columns=X.columns)
        return model.distance_from_training(alone)["maps"]


def check_values(model: MapModel, X: pd.DataFrame, maps: StudyMaps) -> pd.DataFrame:
    """Refuse another measure or other units, and return the subjects whose maps can be used."""
    in_use = model.features_in_use_
    absent = model.absent_features(X)
    labels = {}
    by_map = {}
    for name, source in maps.sources.items():
        labels[name] = f"{name} ({source.path})" if name else source.path
        used = in_use[[split_name(each)[0] == name for each in in_use]] if name else in_use
        _check_coverage(model, used, absent, labels[name])
        if name:
            by_map[name] = _distance_of_map(model, X, in_use.difference(used))
    distances = model.distance_from_training(X)
    by_map = by_map or {ONLY_MAP: distances["maps"]}

    is_outlying = pd.DataFrame(by_map).gt(LEAST_NEW_DISTANCE).any(axis=1)
    for name, distance in by_map.items():
        _check_distance(distance, f"values in {labels[name]}", is_outlying)
    for covariate, distance in distances.drop(columns="maps").items():
        _check_distance(distance, f"values of {covariate}", is_outlying)
    for name, distance in by_map.items():
        far = X.index[distance > LEAST_NEW_DISTANCE]
        BuilderOfMap(name, X.index, {}).exclude(far, "a map far from those of the fit")
    if is_outlying.all():
        raise InputError("No subject is left to predict: each has a map far from those of the fit.")
    return X[~is_outlying]


def check_ranges(model: MonomerModel, X: pd.DataFrame) -> None:
    """A curve is flat beyond its range, so other units would give everyone one prediction."""
    for name in (name for name, known in model.covariate_categories_.items() if known is None):
        fitted = model.effect(name).query("ordered")["value"].astype(float)
        values = X[name].dropna()
        margin = (fitted.max() - fitted.min()) / 10
        span = f"the range of the fit ({fitted.min():.3g} to {fitted.max():.3g})"
        outside = values.index[~values.between(fitted.min() - margin, fitted.max() + margin)]
        if len(outside) == len(values) > 4 and margin > 0:
            raise InputError(f"Every {name} lies outside {span}. Give it in the same units.")
        if len(outside):
            report(
                f"For {counted_rows(outside)}, {name} lies well outside {span}, where "
                f"its curve is taken to be flat: {listing(outside)}."
            )
