"""Inflated and flat views of a cortical mesh."""

import numpy as np

from neuromultiscale.atlas.atlas import Atlas
from neuromultiscale.features.layout import Layout
from neuromultiscale.plotting.panels import BACKGROUND, Panel
from neuromultiscale.plotting.raster import Raster, facing_viewer, rasterise, seen_from
from neuromultiscale.spaces.grayordinates import whole_meshes
from neuromultiscale.spaces.standard import Hemisphere, Mesh

# A view has a hemisphere, and the side of the head that the viewer is on (-1 is the left).
VIEWS = {
    "inflated": {
        "Left lateral": ("L", -1),
        "Left medial": ("L", 1),
        "Right medial": ("R", -1),
        "Right lateral": ("R", 1),
    },
    "flat": {"Left": ("L", 0), "Right": ("R", 0)},
}
SURFACES = tuple(VIEWS)

# Rasterising is slow, so views are kept, under the names of their mesh and of the view.
_RENDERED: dict[tuple[str, str], tuple[Raster, np.ndarray]] = {}


def sulcal_light(hemisphere: Hemisphere) -> np.ndarray:
    """Light each vertex, from 0.8 deep in a sulcus to 1 on a gyrus."""
    return 0.9 + 0.1 * np.tanh(3 * hemisphere.sulcal_depth + 0.5)


def vertex_parts(where: Atlas | Layout, mesh: Mesh) -> np.ndarray:
    """Find each vertex's parcel or point, or -1, with a row for the left and one for the right."""
    find = where.parcels_on if isinstance(where, Atlas) else where.points_on
    return find(whole_meshes(mesh.size, mesh.size)).reshape(2, -1)


def _render(hemisphere: Hemisphere, viewer: int) -> tuple[Raster, np.ndarray]:
    """Return the raster and its light, which is dimmer in sulci and where the surface recedes."""
    light = sulcal_light(hemisphere)
    if viewer:
        faces = hemisphere.faces
        points = seen_from(hemisphere.inflated, viewer)
        facing = facing_viewer(points, faces)
        raster = rasterise(points, faces[(facing[faces] > -0.2).any(axis=1)], 760, 550)
        light = light * (0.72 + 0.28 * np.sqrt(facing.clip(0)))
    else:
        raster = rasterise(hemisphere.flat.astype(float), hemisphere.flat_faces, 1300, 990)
    image = np.ones(raster.covered.shape, np.float32)
    image[raster.covered] = raster.blend(light)
    return raster, image


def cortex_panels(where: Atlas | Layout, mesh: Mesh, surface: str) -> list[Panel]:
    left, right = vertex_parts(where, mesh)
    panels = []
    for title, (side, viewer) in VIEWS[surface].items():
        if (mesh.name, title) not in _RENDERED:
            _RENDERED[mesh.name, title] = _render(mesh.hemisphere(side), viewer)
        raster, light = _RENDERED[mesh.name, title]
        parcels = np.full(light.shape, BACKGROUND)
        parcels[raster.covered] = raster.vote(left if side == "L" else right)
        panels.append(Panel(title, parcels, light))
    return panels
