"""Laying a study's maps out as points, for the models that take no parcels."""

from dataclasses import replace

import pandas as pd

from neuromultiscale.errors import InputError, counted
from neuromultiscale.features.export import space_of
from neuromultiscale.features.layout import Layout
from neuromultiscale.features.tensors import count_points, lay_out, plan_layout
from neuromultiscale.io.sessions import RowKey, row_index
from neuromultiscale.memory import FEWER_POINTS, require_memory
from neuromultiscale.models.core.interfaces import MapModel
from neuromultiscale.study.inputs.map_names import MapRequest
from neuromultiscale.study.inputs.options import LayoutOptions
from neuromultiscale.study.inputs.sources import HCP_FOLDER, MapSource, source_kind
from neuromultiscale.study.specs import ModelSpec

_SPACES = {"surface": "surface", "flat": "surface", "voxel": "volume"}
_GRIDS = {"surface": "flat", "volume": "voxel"}
# A study holds these copies of the table in single precision, beside what a fit allocates.
_COPIES_HELD = 3
_COPIES_A_FOLD = 4


def in_space_of_layout(request: MapRequest, layout: str | None) -> MapRequest:
    """Let the layout choose between an HCP folder's surfaces and its volumes."""
    maps = request.options
    if maps.space is None and source_kind(maps.maps) == HCP_FOLDER:
        return request._replace(options=replace(maps, space=_SPACES.get(layout or "")))
    return request


def make_layout(
    source: MapSource, name: str | None, size: tuple[int, ...] | None, resolution: float | None
) -> Layout:
    if source.maps is None:
        return plan_layout((), source.path, name, source.atlas, size, resolution)
    first = source.maps.first
    return plan_layout(first.read().space, first.paths[0], name, source.atlas, size, resolution)


def choose_layout(source: MapSource, spec: ModelSpec, options: LayoutOptions) -> Layout:
    """Make the layout that was asked for, or else the one that suits the maps and the model."""
    if len(set(source.measures) - {""}) > 1:
        raise InputError(
            f"The {spec.name} model needs one measure, and {source.path} gives "
            f"{source.describe_measures()}. Give --atlas one of the two atlases, or use the "
            "multiscale model."
        )
    name: str | None = options.layout
    if spec.features == "grid":
        space = space_of(source.maps)
        if space is None or name not in (None, *_GRIDS.values()):
            raise InputError(
                f"The {spec.name} model needs whole maps, laid out as images or volumes. Give "
                "surfaces with --layout flat, or volumes with --layout voxel."
            )
        name = name or _GRIDS[space.kind]
    layout = make_layout(source, name, options.size, options.resolution)
    if source.atlas.sources:
        source.atlas.parcels_on(layout.space)  # It must be able to name the points.
    return layout


def check_memory(
    model: MapModel, source: MapSource, layout: Layout, n_subjects: int, n_folds_at_once: int
) -> None:
    """Judge by the first map whether the whole study will fit, before the others are read."""
    n_points = count_points(source.maps, layout) if source.maps else len(layout)
    table = 4 * n_subjects * n_points
    fit = model.memory_needed(n_subjects, n_points)
    job = f"Fitting {counted(n_subjects, 'subject')} by {counted(n_points, 'point')}"
    if n_folds_at_once:
        fit = n_folds_at_once * (fit + _COPIES_A_FOLD * table)
        job += f", {counted(n_folds_at_once, 'fold')} at a time,"
    remedy = f"{FEWER_POINTS} Fewer --jobs need less too." if n_folds_at_once > 1 else FEWER_POINTS
    require_memory(_COPIES_HELD * table + fit, job, remedy)


def read_features(
    source: MapSource, subjects: list[RowKey], layout: Layout | None
) -> tuple[pd.DataFrame, Layout | None]:
    """Read the subjects' points, or without a layout their parcel means.

    The layout that is returned lacks the points where no subject has data.
    """
    if layout is None:
        return source.parcel_means(subjects), None
    if source.maps is None:
        return source.parcel_means(subjects)[layout.points], layout
    maps = replace(source.maps, files={subject: source.maps.files[subject] for subject in subjects})
    X, layout = lay_out(maps, layout, trim=True, progress=True)
    return X.set_axis(row_index(subjects)), layout
