"""Which triangle of a mesh each pixel sees.

A view is worked out once, and then any number of maps are drawn on it by lookup. That is much
faster than drawing 65,000 polygons for each, and it keeps PDF and SVG files small.
"""

from typing import NamedTuple

import numpy as np


class Raster(NamedTuple):
    covered: np.ndarray  # (height, width): whether the mesh is at that pixel.
    corners: np.ndarray  # (3, covered pixels): the vertices of the nearest triangle.
    weights: np.ndarray  # (3, covered pixels): barycentric coordinates in it.

    def blend(self, values: np.ndarray) -> np.ndarray:
        """Interpolate a number for each vertex to each covered pixel."""
        return (values[self.corners] * self.weights).sum(axis=0)

    def vote(self, labels: np.ndarray) -> np.ndarray:
        """Give each covered pixel the vertex label that has most weight there."""
        seen = labels[self.corners]
        support = [((seen == label) * self.weights).sum(axis=0) for label in seen]
        return np.choose(np.argmax(support, axis=0), seen)


def seen_from(points: np.ndarray, viewer: int) -> np.ndarray:
    """Turn RAS into right, up, and towards a viewer on the left (-1) or the right (1)."""
    return points[:, [1, 2, 0]] * [viewer, 1.0, viewer]


def facing_viewer(points: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """Return the cosine between each vertex's normal and the direction of the viewer."""
    first, second, third = points[faces.T]
    of_faces = np.cross(second - first, third - first)
    normals = np.zeros_like(points)
    for corner in faces.T:
        np.add.at(normals, corner, of_faces)
    return normals[:, 2] / np.linalg.norm(normals, axis=1)


def rasterise(
    points: np.ndarray,
    faces: np.ndarray,
    width: int,
    height: int,
    frame: tuple[np.ndarray, np.ndarray] | None = None,
) -> Raster:
    """Fit the mesh into the image, or a `frame` around it, given by its lowest and highest corner.

    `points` holds right, up, and towards the viewer.
    """
    in_use = points[faces.ravel(), :2]
    low, high = frame or (in_use.min(axis=0), in_use.max(axis=0))
    scale = ((np.array([width, height]) - 8) / (high - low)).min()
    pixels = (points[:, :2] - (low + high) / 2) * [scale, -scale] + [width / 2, height / 2]
    x, y = pixels[faces.T].transpose(2, 0, 1)

    # Each pixel in a triangle's bounding box is a candidate.
    left = np.ceil(x.min(axis=0)).astype(int)
    top = np.ceil(y.min(axis=0)).astype(int)
    across = x.max(axis=0).astype(int) - left + 1
    down = y.max(axis=0).astype(int) - top + 1
    area = (x[1] - x[0]) * (y[2] - y[0]) - (x[2] - x[0]) * (y[1] - y[0])
    counts = across * down * (area != 0)
    face = np.repeat(np.arange(len(faces)), counts)
    row, column = np.divmod(np.arange(face.size) - (counts.cumsum() - counts)[face], across[face])
    row += top[face]
    column += left[face]

    dx = x[:, face] - column
    dy = y[:, face] - row
    weights = (dx[[1, 2, 0]] * dy[[2, 0, 1]] - dx[[2, 0, 1]] * dy[[1, 2, 0]]) / area[face]
    inside = (weights > -1e-9).all(axis=0)
    corners = faces[face[inside]].T
    weights = weights[:, inside]
    pixel = (row * width + column)[inside]
    depth = (points[corners, 2] * weights).sum(axis=0)

    nearest = np.full(width * height, -np.inf)
    np.maximum.at(nearest, pixel, depth)
    winner = np.full(width * height, -1)
    in_front = np.flatnonzero(depth == nearest[pixel])
    winner[pixel[in_front]] = in_front
    seen = winner[winner >= 0]
    covered = (winner >= 0).reshape(height, width)
    return Raster(covered, corners[:, seen], weights[:, seen].astype(np.float32))
