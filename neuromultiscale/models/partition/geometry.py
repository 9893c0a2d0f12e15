"""The two kinds of cell: what a sampler needs to learn them, and how a draw becomes a map.

Points are numbered in the sampler's order. A draw is each level's anchors, and their values.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.spatial import KDTree

from neuromultiscale.errors import InputError, counted
from neuromultiscale.models.core.validation import check_choice
from neuromultiscale.models.design.points import Points, locate_points
from neuromultiscale.samplers.partition import point_cloud, steps
from neuromultiscale.samplers.partition.islands import NO_ISLANDS, SQUARED_RADII, Islands

_SMOOTH_WIDTHS = 7  # That an edge on a curve may have.
_CONCENTRATION = 4.0  # Of the Dirichlet prior on the widths' use.
_SHARP_SHARE = 0.3
_NEAREST = 48  # Points that may be a point's neighbours.
_POINTS_AT_ONCE = 2000
_ISLAND_SIZES = (1 / 32, 4.0)  # Of the ball within a radius, as multiples of the mean cell.
_BALLS_MEASURED = 64
_SAME_PLACE = 1e-6  # Coordinates that differ by this share of their extent are equal.
_OFF_GRID = 1e-3  # In steps of a grid.


class DrawnLevel(NamedTuple):
    """One level of one draw. The cells of the coarser levels come first."""

    anchor: np.ndarray
    value: np.ndarray
    edge: np.ndarray


def _without_unit(coords: np.ndarray) -> np.ndarray:
    """Measure (points, axes) in a length of their own, so that no radius depends on their unit.

    On a grid it is a step that divides every spacing, which keeps the grid's ties. Elsewhere it is
    the longest side.
    """
    shifted = coords - coords.min(axis=0)
    shares = shifted / (shifted.max() or 1.0)
    gaps = np.diff(np.unique(shares))
    in_steps = shares * round(1 / gaps.min(initial=1.0, where=gaps > _SAME_PLACE))
    is_grid = abs(in_steps - in_steps.round()).max() < _OFF_GRID
    return in_steps.round() if is_grid else shares


@dataclass(frozen=True)
class VoronoiGeometry:
    """Voronoi cells over points, which lie on a lattice and in numbered domains."""

    point_coords: np.ndarray
    point_domain: np.ndarray

    @classmethod
    def arrange(cls, coords: np.ndarray, domains: np.ndarray) -> tuple[np.ndarray, "Geometry"]:
        """Return the sampler's order for these points, and their geometry in that order."""
        if len(coords) > point_cloud.MOST_POINTS:
            raise InputError(f"A fit takes at most {point_cloud.MOST_POINTS:,} points. Use fewer.")
        lattice = point_cloud.on_lattice(_without_unit(coords.astype(float)))
        domains = np.unique(domains, return_inverse=True)[1]
        n_repeats = len(lattice) - len(np.unique(np.c_[domains, lattice], axis=0))
        if n_repeats:
            raise InputError(
                f"In coords, {counted(n_repeats, 'point')} repeat the place of another. Average "
                "them, or if they lie on separate surfaces, name those in a column of text."
            )
        order = point_cloud.kd_order(lattice, domains)
        return order, cls(lattice[order], domains[order])

    @property
    def n_domains(self) -> int:
        return int(self.point_domain.max()) + 1

    def space(self, values: np.ndarray) -> point_cloud.PointCloud:
        return point_cloud.build_cloud(self.point_coords, self.point_domain, values)

    def islands(self, n_cells: int, proposal: np.ndarray) -> Islands:
        """Give the prior of the radii, for a level of about that many cells.

        A ball that is smaller than the mean cell gets a wider slab in proportion, so that its
        total effect can be as large.
        """
        n_points = len(self.point_coords)
        sizes = []
        for point in np.linspace(0, n_points - 1, _BALLS_MEASURED).astype(int):
            others = self.point_coords[self.point_domain == self.point_domain[point]]
            gaps = ((others - self.point_coords[point]).astype(np.int64) ** 2).sum(axis=1)
            sizes.append(np.searchsorted(np.sort(gaps), SQUARED_RADII, side="right"))
        size = np.mean(sizes, axis=0) * n_cells / n_points
        size[0] = 0  # The first of the radii is no limit at all.
        is_distinct = np.diff(size, prepend=0) > 0
        edges = np.flatnonzero(is_distinct & (size >= _ISLAND_SIZES[0]) & (size < _ISLAND_SIZES[1]))
        spread = np.ones(size.size)
        spread[edges] = 1 / size[edges].clip(max=1)
        return Islands(edges, spread, proposal)

    @cached_property
    def _by_axis(self) -> np.ndarray:
        return np.ascontiguousarray(self.point_coords.T)

    def coefficients(self, levels: Sequence[DrawnLevel], points: np.ndarray) -> list[np.ndarray]:
        """Return each level's coefficient at these points."""
        centres = levels[-1].anchor
        limits = SQUARED_RADII[levels[-1].edge]
        counts = [len(level.anchor) for level in levels]
        cells = point_cloud.nested_cells(
            self._by_axis, self.point_domain, centres, limits, counts, points
        )
        return [level.value[cell] for level, cell in zip(levels, cells, strict=True)]

    @cached_property
    def _neighbours(self) -> np.ndarray:
        """(points, a few). Where a point has fewer, it stands in for the rest itself.

        Two points are neighbours if no other lies in the ball between them (Gabriel and Sokal
        1969). On a grid those are the next along each axis, however unequal the spacings.
        """
        coords = np.c_[self.point_coords, self.point_domain * 1e9]
        tree = KDTree(coords)
        itself = np.arange(len(coords))[:, None]
        found = np.tile(itself, min(_NEAREST, len(coords) - 1))
        for start in range(0, len(coords) if found.size else 0, _POINTS_AT_ONCE):
            batch = slice(start, start + _POINTS_AT_ONCE)
            near = tree.query(coords[batch], np.arange(2, found.shape[1] + 2))[1]
            offsets = coords[near] - coords[batch, None]
            products = offsets @ offsets.mT
            in_ball = products >= (1 - 1e-3) * np.einsum("pii->pi", products)[:, None]
            is_neighbour = (in_ball.sum(axis=2) == 1) & (offsets[..., -1] == 0)
            found[batch] = np.where(is_neighbour, near, itself[batch])
        found = np.take_along_axis(found, np.argsort(found == itself, axis=1, kind="stable"), 1)
        return found[:, : (found != itself).sum(axis=1).max()]

    def boundaries(self, levels: Sequence[DrawnLevel]) -> np.ndarray:
        """Say where the last level's coefficient differs from a neighbouring point's."""
        values = self.coefficients(levels, np.arange(len(self.point_coords)))[-1]
        return (values[self._neighbours] != values[:, None]).any(axis=1)


@dataclass(frozen=True)
class StepGeometry:
    """Steps along one axis, whose edges have one of these widths."""

    edge_width: np.ndarray
    n_points: int

    n_domains = 1

    def space(self, values: np.ndarray) -> steps.Line:
        shares = np.where(self.edge_width, (1 - _SHARP_SHARE) / _SMOOTH_WIDTHS, _SHARP_SHARE)
        return steps.build_line(values, self.edge_width, _CONCENTRATION * shares)

    def islands(self, n_cells: int, proposal: np.ndarray) -> Islands:
        """Two jumps outline any stretch of a curve, so it needs none."""
        return NO_ISLANDS

    @cached_property
    def _rises(self) -> np.ndarray:
        offsets = np.arange(-self.n_points, self.n_points - 1)
        return steps.edge_height(offsets, self.edge_width[:, None])

    def coefficients(self, levels: Sequence[DrawnLevel], points: np.ndarray) -> list[np.ndarray]:
        """Return each level's coefficient at these points."""
        # Entry (width, -anchor, point) is the height of that edge at that point.
        edges = sliding_window_view(self._rises, self.n_points, axis=1)
        maps = []
        for anchor, value, edge in levels:
            order = np.argsort(anchor)
            heights = edges[edge[order], -anchor[order]][:, points]
            heights[0] = 1
            maps.append(value[order] @ -np.diff(heights, axis=0, append=0))
        return maps

    def boundaries(self, levels: Sequence[DrawnLevel]) -> np.ndarray:
        """Say where an edge of the last level, between unequal values, lies just before a point."""
        anchor, value, _ = levels[-1]
        order = np.argsort(anchor)
        jumps = np.zeros(self.n_points, bool)
        jumps[anchor[order][1:]] = np.diff(value[order]) != 0
        return jumps

    def mean_widths(self, anchor: np.ndarray, value: np.ndarray, edge: np.ndarray) -> np.ndarray:
        """From (draws, levels, cells), return each level's mean width, weighted by jump size."""
        order = np.argsort(np.where(anchor < 0, np.inf, anchor), axis=-1)
        anchor, value, edge = (np.take_along_axis(a, order, -1) for a in (anchor, value, edge))
        sizes = np.abs(np.diff(value)) * (anchor[..., 1:] >= 0)
        widths = (sizes * self.edge_width[edge[..., 1:]]).sum(axis=(0, 2))
        return widths / np.maximum(sizes.sum(axis=(0, 2)), np.finfo(float).tiny)


Geometry = VoronoiGeometry | StepGeometry


@dataclass(frozen=True)
class VoronoiCells:
    coords: Any
    mask: Any
    regions: Any

    default_counts = (20, 80, 320)
    default_moves = 4000
    takes_tensors = True
    n_copies = 1.34  # Of the values in single precision, that the sampler holds.
    arrange = staticmethod(VoronoiGeometry.arrange)

    def locate(self, X: Any, covariates: list[str]) -> Points:
        return locate_points(X, covariates, self.coords, self.mask, self.regions)


@dataclass(frozen=True)
class StepCells:
    edges: str

    default_counts = (16, 40, 100)
    default_moves = 6000
    takes_tensors = False
    n_copies = 32.0

    def locate(self, X: Any, covariates: list[str]) -> Points:
        check_choice("edges", self.edges, ("smooth", "step"))
        points = locate_points(X, covariates, None, None, None)
        if points.X.ndim != 2:
            raise InputError(
                f"X must be subjects by positions on a curve, but its shape is {points.X.shape}. "
                "For images and volumes, use the Voronoi estimators."
            )
        return points

    def arrange(self, coords: np.ndarray, domains: np.ndarray) -> tuple[np.ndarray, Geometry]:
        """Return the points' order, which stays as it is, and their geometry."""
        n_points = len(coords)
        n_widths = _SMOOTH_WIDTHS if self.edges == "smooth" else 0
        narrowest = max(0.5, n_points / 1024)
        widths = np.geomspace(narrowest, max(n_points / 20, 2 * narrowest), n_widths)
        return np.arange(n_points), StepGeometry(np.append(0, widths), n_points)
