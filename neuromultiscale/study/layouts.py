"""Laying a study's maps out as points, for the models that learn their regions."""

from dataclasses import replace
from typing import Any

import joblib
import pandas as pd

from neuromultiscale.errors import InputError, counted
from neuromultiscale.features.export import space_of
from neuromultiscale.features.layout import Layout
from neuromultiscale.features.tensors import RESOLUTION, count_points, lay_out, plan_layout
from neuromultiscale.memory import FEWER_POINTS, require_memory
from neuromultiscale.models.parafac import ParafacRegressor
from neuromultiscale.models.voronoi import VoronoiRegressor
from neuromultiscale.study.options import FitOptions, MapOptions
from neuromultiscale.study.sources import Source, source_kind

_SPACES = {"surface": "surface", "flat": "surface", "voxel": "volume"}
# Copies of the table in single precision, beside what a fit allocates.
_COPIES_HELD, _COPIES_A_FOLD = 3, 4


def in_space_of_layout(where: MapOptions, options: FitOptions) -> MapOptions:
    """An HCP folder has both surfaces and volumes."""
    if where.space is None and source_kind(where.maps) == "an HCP folder":
        return replace(where, space=_SPACES.get(options.layout or ""))
    return where


def plan(source: Source, name: str | None, size: Any, resolution: float | None) -> Layout:
    if source.maps is None:
        return plan_layout((), source.path, name, source.atlas, size, resolution)
    first = next(iter(source.maps.files.values()))
    return plan_layout(first.read().space, first.paths[0], name, source.atlas, size, resolution)


def layout_name(source: Source, options: FitOptions) -> str | None:
    """PARAFAC needs a grid, so its default for surfaces is the flat image."""
    if options.model != "parafac":
        return options.layout
    space = space_of(source.maps)
    if space is None or options.layout in ("surface", "centroid"):
        raise InputError(
            "The parafac model needs whole maps, laid out as images or volumes. Give surfaces "
            "with --layout flat, or volumes with --layout voxel."
        )
    return options.layout or {"surface": "flat", "volume": "voxel"}[space.kind]


def require_room(source: Source, layout: Layout, n_subjects: int, options: FitOptions) -> None:
    """For the whole study, judging by the first map, before the others are read."""
    n_points = count_points(source.maps, layout) if source.maps else len(layout)
    table = 4 * n_subjects * n_points
    model: Any = VoronoiRegressor(n_cells=options.cells)
    if options.model == "parafac":
        model = ParafacRegressor(rank=options.rank) if options.rank else ParafacRegressor()
    fit = model.memory_needed(n_subjects, n_points)
    job, remedy = (
        f"Fitting {counted(n_subjects, 'subject')} by {counted(n_points, 'point')}",
        FEWER_POINTS,
    )
    if options.cv != 0 and not options.scheduler:
        at_once = joblib.effective_n_jobs(options.jobs)
        if not (options.permutations or options.repeats or options.train_size):
            at_once = min(at_once, options.cv or 5)
        fit = at_once * (fit + _COPIES_A_FOLD * table)
        job += f", {counted(at_once, 'fold')} at a time,"
        remedy += " Fewer --jobs need less too." * (at_once > 1)
    require_memory(_COPIES_HELD * table + fit, job, remedy)


def read_points(source: Source, subjects: list[str], layout: Layout) -> tuple[pd.DataFrame, Layout]:
    """The subjects' values, and the layout without the points where none has data."""
    if source.maps is None:
        return source.parcel_means(subjects)[layout.points], layout
    maps = replace(source.maps, files={subject: source.maps.files[subject] for subject in subjects})
    X, layout = lay_out(maps, layout, trim=True, progress=True)
    return X.set_axis(subjects), layout


def describe_layout(layout: Layout, options: FitOptions) -> dict[str, Any]:
    """`name`, `size` and `resolution` are what `plan` needs to lay new maps out alike."""
    return {
        "name": layout.name,
        "size": list(layout.shape) if layout.name == "flat" else None,
        "resolution": (options.resolution or RESOLUTION) if layout.name == "voxel" else None,
        "n_points": len(layout),
    }
