"""Views of the standard cortex: inflated or flat."""

from functools import cache

import numpy as np

from neuromultiscale.atlas.atlas import Atlas
from neuromultiscale.features.layout import Layout
from neuromultiscale.io.gifti import whole_meshes
from neuromultiscale.plotting.panels import BACKGROUND, Panel
from neuromultiscale.plotting.raster import Raster, rasterise
from neuromultiscale.spaces.standard import MESH_SIZE, hemisphere, is_standard

# Title: the hemisphere, and the side of the head that the viewer is on (-1 is the left).
_VIEWS = {
    "inflated": {
        "Left lateral": ("L", -1),
        "Left medial": ("L", 1),
        "Right medial": ("R", -1),
        "Right lateral": ("R", 1),
    },
    "flat": {"Left": ("L", 0), "Right": ("R", 0)},
}
SURFACES = tuple(_VIEWS)


def _normals(points: np.ndarray, faces: np.ndarray) -> np.ndarray:
    first, second, third = points[faces.T]
    of_faces, normals = np.cross(second - first, third - first), np.zeros_like(points)
    for corner in faces.T:
        np.add.at(normals, corner, of_faces)
    return normals / np.linalg.norm(normals, axis=1, keepdims=True)


def sulcal_light(side: str) -> np.ndarray:
    """For each vertex, from 0.8 deep in a sulcus to 1 on a gyrus."""
    return 0.9 + 0.1 * np.tanh(3 * hemisphere(side).sulcal_depth + 0.5)


def vertex_parts(where: Atlas | Layout) -> np.ndarray:
    """Each vertex's parcel or point, or -1, with a row for the left mesh and one for the right."""
    find = where.parcels_on if isinstance(where, Atlas) else where.points_on
    return find(whole_meshes(MESH_SIZE, MESH_SIZE)).reshape(2, -1)


@cache
def _view(side: str, viewer: int) -> tuple[Raster, np.ndarray]:
    """The raster and its light: dimmer in sulci, and where the surface turns away."""
    mesh = hemisphere(side)
    light = sulcal_light(side)
    if viewer:
        points = mesh.inflated[:, [1, 2, 0]] * [viewer, 1.0, viewer]
        facing = _normals(points, mesh.faces)[:, 2]
        raster = rasterise(points, mesh.faces[(facing[mesh.faces] > -0.2).any(axis=1)], 760, 550)
        light = light * (0.72 + 0.28 * np.sqrt(facing.clip(0)))
    else:
        raster = rasterise(mesh.flat.astype(float), mesh.flat_faces, 1300, 990)
    image = np.ones(raster.covered.shape, np.float32)
    image[raster.covered] = raster.blend(light)
    return raster, image


def is_on_standard_mesh(where: Atlas | Layout) -> bool:
    if isinstance(where, Layout):
        return is_standard(where.space)
    return "surface" in where.sources and is_standard(where.labels().space)


def cortex_panels(where: Atlas | Layout, surface: str) -> list[Panel]:
    left, right = vertex_parts(where)
    panels = []
    for title, (side, viewer) in _VIEWS[surface].items():
        raster, light = _view(side, viewer)
        parcels = np.full(light.shape, BACKGROUND)
        parcels[raster.covered] = raster.vote(left if side == "L" else right)
        panels.append(Panel(title, parcels, light))
    return panels
