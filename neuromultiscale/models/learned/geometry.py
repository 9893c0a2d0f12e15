"""The two kinds of cell: what a sampler needs to learn them, and how a draw becomes a map.

Points are numbered in the sampler's order. A draw is each level's anchors, and their values.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import xarray as xr
from numpy.lib.stride_tricks import sliding_window_view
from scipy.spatial import KDTree

from neuromultiscale.errors import InputError, counted
from neuromultiscale.samplers.partition import point_cloud, steps

# Edges on a line: how many smooth widths there are, and the Dirichlet prior on their use.
_SMOOTH_WIDTHS, _CONCENTRATION, _SHARP_SHARE = 7, 4.0, 0.3
_CANDIDATES, _POINTS_AT_ONCE = 48, 2000  # For neighbours.


class Drawn(NamedTuple):
    """One level of one draw. The cells of the coarser levels come first."""

    anchor: np.ndarray
    value: np.ndarray
    edge: np.ndarray


class Cloud:
    """Voronoi cells."""

    copies = 1.34  # Of the values in single precision, that the sampler holds.

    def __init__(self, record: xr.Dataset) -> None:
        self.coords = record["point_coords"].values
        self._by_axis = np.ascontiguousarray(self.coords.T)
        self.domains = record["point_domain"].values
        self.n_domains = int(self.domains.max()) + 1

    @staticmethod
    def arrange(coords: np.ndarray, domains: np.ndarray) -> tuple[np.ndarray, xr.Dataset]:
        """The sampler's order, and what to record of the points in their present one."""
        if len(coords) > point_cloud.MOST_POINTS:
            raise InputError(f"A fit takes at most {point_cloud.MOST_POINTS:,} points. Use fewer.")
        lattice = point_cloud.on_lattice(coords.astype(float))
        domains = np.unique(domains, return_inverse=True)[1]
        if repeats := len(lattice) - len(np.unique(np.c_[domains, lattice], axis=0)):
            raise InputError(
                f"In coords, {counted(repeats, 'point')} repeat the place of another. Average "
                "them, or if they lie on separate surfaces, name those in a column of text."
            )
        facts = {"point_coords": (("point", "xyz"), lattice), "point_domain": ("point", domains)}
        return point_cloud.tour(lattice, domains), xr.Dataset(facts)

    def space(self, values: np.ndarray) -> point_cloud.Cloud:
        return point_cloud.build_cloud(self.coords, self.domains, values)

    def paint(self, levels: Sequence[Drawn], points: np.ndarray) -> list[np.ndarray]:
        """Each level's coefficient at these points."""
        centres, counts = levels[-1].anchor, [len(level.anchor) for level in levels]
        cells = point_cloud.nested_cells(self._by_axis, self.domains, centres, counts, points)
        return [level.value[own] for level, own in zip(levels, cells, strict=True)]

    @cached_property
    def _neighbours(self) -> np.ndarray:
        """(points, a few). Where a point has fewer, it stands in for the rest itself.

        Two points are neighbours if no other lies in the ball between them (Gabriel and Sokal
        1969). On a grid those are the next along each axis, however unequal the spacings.
        """
        apart = np.c_[self.coords, self.domains * 1e9]
        tree, own = KDTree(apart), np.arange(len(apart))[:, None]
        found = np.tile(own, min(_CANDIDATES, len(apart) - 1))
        for some in (
            np.array_split(own[:, 0], 1 + len(own) // _POINTS_AT_ONCE) if found.size else []
        ):
            near = tree.query(apart[some], np.arange(2, found.shape[1] + 2))[1]
            steps = apart[near] - apart[some, None]
            products = steps @ steps.transpose(0, 2, 1)
            inside = products >= (1 - 1e-3) * np.einsum("pii->pi", products)[:, None]
            is_neighbour = (inside.sum(axis=2) == 1) & (steps[..., -1] == 0)  # Only itself.
            found[some] = np.where(is_neighbour, near, own[some])
        found = np.take_along_axis(found, np.argsort(found == own, axis=1, kind="stable"), axis=1)
        return found[:, : (found != own).sum(axis=1).max()]

    def boundaries(self, levels: Sequence[Drawn]) -> np.ndarray:
        """Where the last level's coefficient differs from a neighbouring point's."""
        values = self.paint(levels, np.arange(len(self.coords)))[-1]
        return (values[self._neighbours] != values[:, None]).any(axis=1)


class Line:
    """Steps along one axis."""

    copies = 2.0 * (_SMOOTH_WIDTHS + 9)
    n_domains = 1

    def __init__(self, record: xr.Dataset) -> None:
        self.widths, self.n_points = record["edge_width"].values, record.sizes["point"]

    @staticmethod
    def arrange(n_points: int, smooth: bool) -> tuple[np.ndarray, xr.Dataset]:
        narrowest = max(0.5, n_points / 1024)
        widths = np.geomspace(narrowest, max(n_points / 20, 2 * narrowest), _SMOOTH_WIDTHS * smooth)
        return np.arange(n_points), xr.Dataset({"edge_width": ("width", np.append(0, widths))})

    def space(self, values: np.ndarray) -> steps.Line:
        shares = np.where(self.widths, (1 - _SHARP_SHARE) / _SMOOTH_WIDTHS, _SHARP_SHARE)
        return steps.build_line(values, self.widths, _CONCENTRATION * shares)

    @cached_property
    def _edges(self) -> np.ndarray:
        """Entry (width, -anchor, point) is the height of that edge at that point."""
        gaps = np.arange(-self.n_points, self.n_points - 1)
        return sliding_window_view(steps.rise(gaps, self.widths[:, None]), self.n_points, axis=1)

    def paint(self, levels: Sequence[Drawn], points: np.ndarray) -> list[np.ndarray]:
        """Each level's coefficient at these points."""
        maps = []
        for anchor, value, edge in levels:
            order = np.argsort(anchor)
            heights = self._edges[edge[order], -anchor[order]][:, points]
            heights[0] = 1
            maps.append(value[order] @ -np.diff(heights, axis=0, append=0))
        return maps

    def boundaries(self, levels: Sequence[Drawn]) -> np.ndarray:
        """Where an edge of the last level, between unequal values, lies just before the point."""
        anchor, value, _ = levels[-1]
        order, jumps = np.argsort(anchor), np.zeros(self.n_points, bool)
        jumps[anchor[order][1:]] = np.diff(value[order]) != 0
        return jumps


Geometry = Cloud | Line
