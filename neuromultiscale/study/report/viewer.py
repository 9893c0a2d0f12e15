"""The data behind the report's rotatable brain."""

import base64
from typing import Any

import numpy as np
import pandas as pd

from neuromultiscale.atlas.atlas import Atlas
from neuromultiscale.features.layout import Layout
from neuromultiscale.hierarchy import TOTAL
from neuromultiscale.models.core.interfaces import MapModel
from neuromultiscale.plotting.cortex import sulcal_light, vertex_parts
from neuromultiscale.plotting.facets import Atlases, Facet, list_facets
from neuromultiscale.plotting.panels import NO_DATA
from neuromultiscale.plotting.scales import DIVERGING, SplitLimits, brain_limits
from neuromultiscale.plotting.structures import structure_parcels, subcortical_parcels
from neuromultiscale.plotting.subcortex import arrange
from neuromultiscale.plotting.tables import atlas_of, coefficient_sizes
from neuromultiscale.plotting.views import is_drawable, mesh_of
from neuromultiscale.spaces.standard import Mesh

_STEPS_PER_MM = 100
_VIEWERS = {"L": -1, "R": 1}  # Each hemisphere starts in its lateral view.
# The cortex and the subcortex each have a band of the canvas, in which they can turn freely.
_BAND_PIXELS = 480
_BAND_MM = 205


def _packed(array: np.ndarray, kind: str) -> str:
    return base64.b64encode(array.astype(kind).tobytes()).decode()


def _side(
    side: str, points: np.ndarray, faces: np.ndarray, parcels: np.ndarray, light: np.ndarray
) -> dict[str, object]:
    points = points - (points.min(axis=0) + points.max(axis=0)) / 2
    return {
        "viewer": _VIEWERS[side],
        "points": _packed((points * _STEPS_PER_MM).round(), "<i2"),
        "faces": _packed(faces, "<u2"),
        "parcels": _packed(parcels, "<i4"),
        "light": _packed(255 * light, "u1"),
    }


def _cortex(where: Atlas | Layout, mesh: Mesh) -> list[dict[str, object]]:
    sides = []
    for side, parcels in zip(_VIEWERS, vertex_parts(where, mesh), strict=True):
        half = mesh.hemisphere(side)
        sides.append(_side(side, half.inflated, half.faces, parcels, sulcal_light(half)))
    return sides


def _subcortex(atlas: Atlas) -> list[dict[str, object]]:
    of_vertices = structure_parcels(atlas)
    sides = []
    for side in _VIEWERS:
        points, faces, centres, _ = arrange(of_vertices, side)
        if centres:
            parcels = np.concatenate([of_vertices[key] for key in centres])
            sides.append(_side(side, points, faces, parcels, np.ones(len(points))))
    return sides


def _label(row: Any, is_sum: bool) -> str:
    if np.isnan(row.mean):
        return f"{row.Index}: no data"
    if is_sum:
        return f"{row.region}: {row.mean:.3g}, summed over the levels"
    estimate = f"{row.mean:.3g} ({row.lower:.3g} to {row.upper:.3g})"
    return f"{row.region}: {estimate}, sign probability {row.sign_probability:.2f}"


def _level(
    name: str, table: pd.DataFrame, is_subcortical: np.ndarray | None, is_sum: bool
) -> dict[str, object]:
    """Points are too many for a label each, so the page writes theirs from the numbers."""
    of_parcels = is_subcortical is not None
    limits = brain_limits(coefficient_sizes([table], is_subcortical), is_subcortical)
    scales = list(limits) if isinstance(limits, SplitLimits) else [limits]
    return {
        "name": name,
        "limits": [float(f"{high:.3g}") for _, high in scales],
        "means": _packed(table["mean"].to_numpy(float), "<f4"),
        "percents": _packed((100 * table["sign_probability"].fillna(0)).round().to_numpy(), "u1"),
        "selected": _packed(table["selected"].eq(True).to_numpy(), "u1"),
        "regions": pd.factorize(table["region"])[0].tolist() if of_parcels else None,
        "labels": [_label(row, is_sum) for row in table.itertuples()] if of_parcels else None,
    }


def _brain(where: Atlas | Layout) -> dict[str, Any] | None:
    """Return the meshes of an atlas or a layout, or None if nothing lies on one."""
    atlas = atlas_of(where)
    mesh = mesh_of(where)
    bands = [_cortex(atlas or where, mesh)] if mesh else []
    if atlas and is_drawable(atlas):
        bands += filter(None, [_subcortex(atlas)])
    if not bands:
        return None
    return {
        "height": _BAND_PIXELS * len(bands),
        "sides": [
            side | {"middle": _BAND_PIXELS * (index + 0.5)}
            for index, band in enumerate(bands)
            for side in band
        ],
        "isSubcortical": _packed(subcortical_parcels(atlas), "u1") if atlas else None,
    }


def _levels(facet: Facet) -> list[dict[str, object]]:
    atlas = atlas_of(facet.place)
    is_subcortical = subcortical_parcels(atlas) if atlas else None
    are_sums = isinstance(facet.where, Atlas)
    return [
        _level(facet.describe_level(name), table, is_subcortical, name == TOTAL and are_sums)
        for name, table in facet.tables().items()
    ]


def viewer_data(model: MapModel, where: Atlases | Layout) -> dict[str, Any] | None:
    """Return what the page draws, or None if nothing lies on a mesh."""
    brains: list[dict[str, Any]] = []  # Facets share theirs where they can, since it is large.
    facets = []
    for facet in list_facets(model, where):
        brain = _brain(facet.place)
        if brain is None:
            continue
        if brain not in brains:
            brains.append(brain)
        facets.append(
            {"name": facet.heading, "brain": brains.index(brain), "levels": _levels(facet)}
        )
    if not facets:
        return None
    data = {
        "stepsPerMm": _STEPS_PER_MM,
        "pixelsPerMm": _BAND_PIXELS / _BAND_MM,
        "height": max(brain["height"] for brain in brains),
        "brains": brains,
        "facets": facets,
        "noData": [round(255 * channel) for channel in NO_DATA],
        "palette": DIVERGING(np.arange(DIVERGING.N), bytes=True)[:, :3].tolist(),
    }
    if isinstance(where, Layout) and where.atlas is None:
        codes, names = pd.factorize(model.get_params()["regions"].iloc[:, -1])
        data |= {"names": list(map(str, names)), "nameOf": _packed(codes, "<i4")}
    return data
