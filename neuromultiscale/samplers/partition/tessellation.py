"""Nested Voronoi cells over points with coordinates.

A point joins the nearest centre that reaches it inside its parent cell, whose centre competes too.
A centre is a point, and no two share one, so no cell is empty. A move looks only at the chunks of
points near it.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from neuromultiscale.samplers.core.collapsed import Regression, touch
from neuromultiscale.samplers.core.compilation import kernel, method_of
from neuromultiscale.samplers.numerics import lanes
from neuromultiscale.samplers.numerics.dense import add_row
from neuromultiscale.samplers.numerics.variates import draw_below, draw_leap
from neuromultiscale.samplers.numerics.vectors import fetch_ahead
from neuromultiscale.samplers.partition import point_cloud
from neuromultiscale.samplers.partition.islands import SQUARED_RADII
from neuromultiscale.samplers.partition.moves import IN_USE, NOWHERE, CellMove, Cells
from neuromultiscale.samplers.partition.point_cloud import (
    CHUNK,
    NO_KEY,
    PointCloud,
    squared_distances,
)

VISITED, SIBLINGS, TRANSFERS = range(3)  # These are positions in `Tessellation.counts`.


class Tessellation(NamedTuple):
    """The assignment of points to centres, and the workspace of a move.

    Attributes
    ----------
    key
        It holds each point's least key, which names its centre.
    drafted
        It holds the keys after the proposed move, in the chunks that are listed in `visited`.
    parent, cell_parent
        They give the parent cell of each point, and of each cell that is in use.
    cell_at
        It gives the cell of each point that is a centre.
    reach
        No centre beyond this squared distance can matter to the chunk.
    span
        It is (cells, 2), with the chunks from a parent's first point to its last.
    siblings, sibling_coords, sibling_limits
        These centres share the moved cell's parent. The limits are their squared radii.
    transfers
        Each is a row of the cloud's sums, the draft that gets it, and a sign.
    """

    key: np.ndarray
    drafted: np.ndarray
    parent: np.ndarray
    cell_parent: np.ndarray
    cell_at: np.ndarray
    reach: np.ndarray
    span: np.ndarray
    visited: np.ndarray
    siblings: np.ndarray
    sibling_coords: np.ndarray
    sibling_limits: np.ndarray
    transfers: np.ndarray
    counts: np.ndarray


def start_run(cloud: PointCloud, capacity: int, rng: Generator) -> tuple[np.ndarray, Tessellation]:
    """Make each domain one cell around a random centre, and return the centres and the state."""
    n_points = cloud.domains[-1]
    centres = rng.integers(cloud.domains[:-1], cloud.domains[1:])
    centre_of = np.repeat(centres, np.diff(cloud.domains))
    offsets = (cloud.coords[:, :n_points] - cloud.coords[:, centre_of]).astype(np.int64)
    keys = ((offsets**2).sum(axis=0) << point_cloud.CENTRE_BITS) + centre_of
    return centres, Tessellation(
        key=point_cloud.with_spare_chunk(keys, np.int64, point_cloud.MOST_POINTS),
        drafted=point_cloud.with_spare_chunk(keys, np.int64),
        parent=point_cloud.with_spare_chunk(centre_of, np.int32, NOWHERE),
        cell_parent=np.full(capacity + CHUNK, NOWHERE, np.int32),
        cell_at=np.zeros(n_points, np.int32),
        reach=np.zeros(len(cloud.radius) + CHUNK, np.int64),
        span=np.zeros((capacity, 2), np.int64),
        visited=np.zeros(len(cloud.radius), np.int64),
        siblings=np.zeros(capacity, np.int64),
        sibling_coords=np.zeros((len(offsets), capacity + CHUNK), np.int32),
        sibling_limits=np.zeros(capacity + CHUNK, np.int64),
        transfers=np.empty((n_points, 3), np.int32),
        counts=np.zeros(3, np.int64),
    )


@kernel
def _measure_reach(cloud: PointCloud, state: Tessellation, chunk: int) -> None:
    """Update the distance within which a centre can matter to a chunk."""
    furthest = lanes.greatest(lanes.load(state.key, chunk * CHUNK)) >> point_cloud.CENTRE_BITS
    state.reach[chunk] = int((math.sqrt(furthest) + cloud.radius[chunk]) ** 2)


@method_of(PointCloud)
def start_level(cloud: PointCloud, state: Tessellation, cells: Cells, rng: Generator) -> None:
    """Make the cells so far the parents."""
    for cell in cells.order[: cells.counts[IN_USE]]:
        state.cell_at[cells.anchor[cell]] = state.cell_parent[cell] = cell
    for point in range(state.cell_at.size):
        state.parent[point] = state.cell_at[state.key[point] & point_cloud.MOST_POINTS]
        state.span[state.parent[point], 1] = point // CHUNK + 1
    for point in range(state.cell_at.size - 1, -1, -1):
        state.span[state.parent[point], 0] = point // CHUNK
    for chunk in range(cloud.radius.size):
        _measure_reach(cloud, state, chunk)


@method_of(PointCloud)
def draw_nearby(
    cloud: PointCloud, state: Tessellation, cells: Cells, cell: int, rng: Generator
) -> int:
    """Draw another point of the same parent, or `NOWHERE`. A step along a tour is symmetric."""
    tour = draw_below(len(cloud.tours), rng)
    centre = cells.anchor[cell]
    longest = max(math.sqrt(state.cell_at.size) / 12, 4.0)  # This is about half a coarse cell.
    position = cloud.positions[tour, centre] + draw_leap(longest, rng)
    if not 0 <= position < state.cell_at.size:
        return NOWHERE
    point = cloud.tours[tour, position]
    return point if state.parent[point] == state.parent[centre] else NOWHERE


@kernel
def _list_chunks(cloud: PointCloud, state: Tessellation, one: int, other: int) -> None:
    """List the chunks to which a centre at either point could matter."""
    count = 0
    stop = state.span[state.parent[one], 1]
    for start in range(state.span[state.parent[one], 0], stop, CHUNK):
        to_one = squared_distances(cloud.middle, start, cloud.coords, one)
        gaps = lanes.minimum(to_one, squared_distances(cloud.middle, start, cloud.coords, other))
        near = (gaps <= lanes.load(state.reach, start)) & point_cloud.lanes_before(stop - start)
        while near:
            state.visited[count] = start + lanes.first_lane(near)
            count += 1
            near &= near - 1
    state.counts[VISITED] = count


@kernel
def _list_siblings(cloud: PointCloud, state: Tessellation, cells: Cells, centre: int) -> None:
    """List the other centres in this centre's parent cell."""
    count = 0
    for start in range(0, cells.anchor.size, CHUNK):
        related = lanes.load(state.cell_parent, start) == state.parent[centre]
        while related:
            cell = start + lanes.first_lane(related)
            other = state.siblings[count] = cells.anchor[cell]
            state.sibling_limits[count] = SQUARED_RADII[cells.edge[cell]]
            for axis in range(len(cloud.coords)):
                state.sibling_coords[axis, count] = cloud.coords[axis, other]
            count += other != centre
            related &= related - 1
    state.counts[SIBLINGS] = count


@kernel
def _keys_for(cloud: PointCloud, chunk: int, centre: int, limit: int) -> Any:
    """Return the keys of a chunk's points for one centre, which has this squared radius."""
    gaps = squared_distances(cloud.coords, chunk * CHUNK, cloud.coords, centre)
    return lanes.where(gaps <= limit, (gaps << point_cloud.CENTRE_BITS) + centre, NO_KEY)


@kernel
def _siblings_keys(cloud: PointCloud, state: Tessellation, chunk: int) -> Any:
    """Return a chunk's least keys for the siblings.

    A sibling beyond the limit loses at every point to the nearest one that has no radius.
    """
    count = state.counts[SIBLINGS]
    keys = lanes.broadcast(NO_KEY)
    nearest = lanes.broadcast(SQUARED_RADII[0])
    for start in range(0, count, CHUNK):
        gaps = squared_distances(state.sibling_coords, start, cloud.middle, chunk)
        unlimited = lanes.load(state.sibling_limits, start) == SQUARED_RADII[0]
        unlimited &= point_cloud.lanes_before(count - start)
        nearest = lanes.minimum(nearest, lanes.where(unlimited, gaps, SQUARED_RADII[0]))
    limit = int((math.sqrt(lanes.least(nearest)) + 2.0 * cloud.radius[chunk]) ** 2)
    for start in range(0, count, CHUNK):
        gaps = squared_distances(state.sibling_coords, start, cloud.middle, chunk)
        near = (gaps <= limit) & point_cloud.lanes_before(count - start)
        while near:
            index = start + lanes.first_lane(near)
            near &= near - 1
            offered = _keys_for(cloud, chunk, state.siblings[index], state.sibling_limits[index])
            keys = lanes.minimum(keys, offered)
    return keys


@kernel
def _list_transfers(
    cloud: PointCloud, state: Tessellation, start: int, points: int, draft: int, sign: int
) -> None:
    """List the rows for a mask of a chunk's points, using the sums of 4 and 16 where they fit."""
    fours = points & points >> 1 & points >> 2 & points >> 3 & 0x11111111
    sixteens = fours & fours >> 4 & fours >> 8 & fours >> 12 & 0x00010001
    count = state.counts[TRANSFERS]
    masks = points & ~(fours * 15), fours & ~(sixteens * 0xFFFF), sixteens
    for tier, mask in enumerate(masks):
        while mask:
            row = cloud.tiers[tier] + (start + lanes.first_lane(mask) >> 2 * tier)
            fetch_ahead(cloud.sums[row])  # It arrives while the other chunks are drafted.
            state.transfers[count, 0] = row
            state.transfers[count, 1] = draft
            state.transfers[count, 2] = sign
            count += 1
            mask &= mask - 1
    state.counts[TRANSFERS] = count


@kernel
def _exchange_points(
    cloud: PointCloud,
    state: Tessellation,
    regression: Regression,
    move: CellMove,
    moved: int,
    start: int,
    given: int,
    taken: int,
) -> None:
    """Give the points of one mask from the moved cell to others, and take those of the other.

    If the other cell is included, only its draft gets them. The moved cell's draft is completed
    from those.
    """
    partners = lanes.where(given, lanes.load(state.drafted, start), lanes.load(state.key, start))
    while given or taken:
        sign = 1 if given else -1
        pending = given if given else taken
        keys = state.drafted if given else state.key
        centre = keys[start + lanes.first_lane(pending)] & point_cloud.MOST_POINTS
        points = pending & ((partners & point_cloud.MOST_POINTS) == centre)
        other = state.cell_at[centre]
        given &= ~points
        taken &= ~points
        if other != moved and regression.included[other]:
            draft = touch(regression, other)
        elif move.included:
            draft = moved + regression.touched.size
            sign = -sign
        else:
            continue
        _list_transfers(cloud, state, start, points, draft, sign)


@method_of(PointCloud)
def draft_move(
    cloud: PointCloud,
    state: Tessellation,
    cells: Cells,
    regression: Regression,
    move: CellMove,
    rng: Generator,
) -> None:
    """Draft what each included cell gains and loses. In a flip, the cell gains all it has."""
    moved = cells.order[move.position]
    old = cells.anchor[moved]
    new = move.anchor
    _list_chunks(cloud, state, new if old == NOWHERE else old, old if new == NOWHERE else new)
    leaving = NOWHERE if old == new and move.edge == cells.edge[moved] else old
    state.counts[TRANSFERS] = 0
    if leaving != NOWHERE:
        _list_siblings(cloud, state, cells, old)
    for chunk in state.visited[: state.counts[VISITED]]:
        start = chunk * CHUNK
        keys = lanes.load(state.key, start)
        had = (keys & point_cloud.MOST_POINTS) == leaving
        if had:
            keys = lanes.where(had, _siblings_keys(cloud, state, chunk), keys)
        if new != NOWHERE:
            related = lanes.load(state.parent, start) == state.parent[new]
            offered = _keys_for(cloud, chunk, new, SQUARED_RADII[move.edge])
            keys = lanes.where(related, lanes.minimum(keys, offered), keys)
        lanes.store(state.drafted, start, keys)
        has = (keys & point_cloud.MOST_POINTS) == new
        _exchange_points(cloud, state, regression, move, moved, start, had & ~has, has & ~had)
    for transfer in state.transfers[: state.counts[TRANSFERS]]:
        add_row(regression.sums[transfer[1]], float(transfer[2]), cloud.sums[transfer[0]])
    drafts = regression.sums[cells.order.size :]
    for cell in regression.touched[: regression.n_touched[0]]:
        if move.included and cell != moved:
            add_row(drafts[moved], -1.0, drafts[cell])


@method_of(PointCloud)
def commit_move(cloud: PointCloud, state: Tessellation, cells: Cells, move: CellMove) -> None:
    """Keep the drafted keys of an accepted move."""
    cell = cells.order[move.position]
    state.cell_parent[cell] = NOWHERE if move.anchor == NOWHERE else state.parent[move.anchor]
    cells.edge[cell] = move.edge
    if move.anchor != NOWHERE:
        state.cell_at[move.anchor] = cell
    for chunk in state.visited[: state.counts[VISITED]]:
        lanes.store(state.key, chunk * CHUNK, lanes.load(state.drafted, chunk * CHUNK))
        _measure_reach(cloud, state, chunk)


@method_of(PointCloud)
def update_edges(
    cloud: PointCloud, state: Tessellation, cells: Cells, regression: Regression, rng: Generator
) -> None:
    """Do nothing, since a Voronoi cell's edges are sharp, and a move changes its radius."""
