"""Views of the subcortex, whose structures are moved apart so that none hides another."""

from collections.abc import Collection
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from neuromultiscale.atlas.atlas import Atlas
from neuromultiscale.plotting.cortex import VIEWS
from neuromultiscale.plotting.panels import BACKGROUND, Label, Panel
from neuromultiscale.plotting.raster import Raster, facing_viewer, rasterise, seen_from
from neuromultiscale.plotting.structures import structure_mesh, structure_parcels


class Place(NamedTuple):
    """Where a structure is drawn."""

    name: str
    keys: dict[str, int]  # Its label in each hemisphere.
    row: int
    forward: float  # From the middle of the panel, in mm.
    scale: float = 1.0

    @property
    def is_midline(self) -> bool:
        return self.keys["L"] == self.keys["R"]


PLACES = [
    Place("Caudate", {"L": 11, "R": 50}, 0, 60),
    Place("Putamen", {"L": 12, "R": 51}, 0, 8),
    Place("Pallidum", {"L": 13, "R": 52}, 0, -30, 1.1),
    Place("Thalamus", {"L": 10, "R": 49}, 0, -67),
    Place("Accumbens", {"L": 26, "R": 58}, 1, 68, 1.4),
    Place("Amygdala", {"L": 18, "R": 54}, 1, 26, 1.5),
    Place("Hippocampus", {"L": 17, "R": 53}, 1, -20),
    Place("Ventral DC", {"L": 28, "R": 60}, 1, -67),
    Place("Brainstem", {"L": 16, "R": 16}, 2, 8, 0.52),
    Place("Cerebellum", {"L": 8, "R": 47}, 2, -38, 0.58),
]
# These are in mm. Each row ends with a line of names.
_WIDTH = 186
_ROW = 49
_NAMES = 10
_PIXELS_PER_MM = 4


class Arrangement(NamedTuple):
    """One hemisphere's structures as one mesh, whose middle is at the origin."""

    points: np.ndarray
    faces: np.ndarray
    centres: dict[int, np.ndarray]  # Of each structure, in the order of the vertices.
    height: int


def _rows(keys: Collection[int]) -> list[int]:
    return sorted({place.row for place in PLACES if set(place.keys.values()) & set(keys)})


def arrange(keys: Collection[int], side: str, with_midline: bool = True) -> Arrangement:
    """Move a hemisphere's structures to their places. Rows that neither side fills are closed."""
    rows = _rows(keys)
    height = _ROW * len(rows)
    points = np.zeros((0, 3))
    faces = np.zeros((0, 3), int)
    centres = {}
    for place in PLACES:
        key = place.keys[side]
        if key in keys and (with_midline or not place.is_midline):
            vertices, triangles = structure_mesh(key)
            middle = (vertices.min(axis=0) + vertices.max(axis=0)) / 2
            up = (height + _NAMES - _ROW) / 2 - _ROW * rows.index(place.row)
            centres[key] = np.array([0, place.forward, up])
            faces = np.vstack([faces, triangles + len(points)])
            points = np.vstack([points, (vertices - middle) * place.scale + centres[key]])
    return Arrangement(points, faces, centres, height)


@lru_cache(maxsize=16)
def _render(
    keys: frozenset[int], side: str, viewer: int
) -> tuple[Raster, np.ndarray, dict[int, Label]]:
    """A medial view leaves out the brainstem, since it would show the other side's half."""
    is_lateral = viewer == {"L": -1, "R": 1}[side]
    points, faces, centres, height = arrange(keys, side, with_midline=is_lateral)
    points = seen_from(points, viewer)
    corner = np.array([_WIDTH, height]) / 2
    raster = rasterise(
        points, faces, _WIDTH * _PIXELS_PER_MM, height * _PIXELS_PER_MM, (-corner, corner)
    )
    light = np.ones(raster.covered.shape, np.float32)
    light[raster.covered] = raster.blend(0.62 + 0.38 * facing_viewer(points, faces).clip(0) ** 0.7)
    names = {place.keys[side]: place.name for place in PLACES}
    labels = {
        key: Label(names[key], 0.5 + viewer * forward / _WIDTH, 0.5 + (up - _ROW / 2) / height)
        for key, (_, forward, up) in centres.items()
    }
    return raster, light, labels


def subcortex_panels(atlas: Atlas) -> list[Panel]:
    """Give the structures that an atlas labels, if any, the views of the inflated cortex."""
    of_vertices = structure_parcels(atlas)
    if not of_vertices:
        return []
    panels = []
    for title, (side, viewer) in VIEWS["inflated"].items():
        raster, light, labels = _render(frozenset(of_vertices), side, viewer)
        parcels = np.full(light.shape, BACKGROUND)
        if labels:
            vertices = np.concatenate([of_vertices[key] for key in labels])
            parcels[raster.covered] = raster.vote(vertices)
        panels.append(Panel(title, parcels, light, tuple(labels.values())))
    return panels
