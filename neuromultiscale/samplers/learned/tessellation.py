"""Nested Voronoi cells over points with coordinates.

A point joins the nearest centre inside its parent cell, whose own centre competes. A centre is a
point, and no two share one, so no cell is empty. A move looks only at the chunks of points near it.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from neuromultiscale.samplers.compilation import kernel
from neuromultiscale.samplers.learned.cells import IN_USE, NOWHERE, Cells, Move
from neuromultiscale.samplers.learned.point_cloud import (
    CENTRE_BITS,
    CHUNK,
    MOST_POINTS,
    NO_CLAIM,
    Cloud,
    add_points,
    measure,
)
from neuromultiscale.samplers.learned.regression import Regression, touch
from neuromultiscale.samplers.variates import draw_below, draw_leap
from neuromultiscale.samplers.vectors import add_scaled, assign

_LONGEST_LEAP = 16.0


class Tessellation(NamedTuple):
    claim: np.ndarray  # Each point's least.
    drafted: np.ndarray  # The same after the proposed move, in the chunks that it `visited`.
    parent: np.ndarray  # Of each point.
    cell_at: np.ndarray  # For each point that is a centre.
    reach: np.ndarray  # For each chunk: no centre further than this, squared, can matter to it.
    span: np.ndarray  # (cells, 2): the chunks from a parent's first point to its last.
    visited: np.ndarray  # How many, and then which.
    siblings: np.ndarray  # The centres that share the mover's parent.
    sibling_coords: np.ndarray
    gaps: np.ndarray  # Two rows of work space.


def start_run(cloud: Cloud, capacity: int, rng: Generator) -> tuple[np.ndarray, Tessellation]:
    """Make each domain one cell, around a random centre. Returns the centres too."""
    (n_axes, n_points), n_chunks = cloud.coords.shape, len(cloud.radius)
    centres = rng.integers(cloud.domains[:-1], cloud.domains[1:])
    own = np.repeat(centres, np.diff(cloud.domains))
    squares = ((cloud.coords - cloud.coords[:, own]).astype(np.int64) ** 2).sum(axis=0)
    return centres, Tessellation(
        claim=(squares << CENTRE_BITS) + own,
        drafted=np.zeros(n_points, np.int64),
        parent=np.zeros(n_points, np.int32),
        cell_at=np.zeros(n_points, np.int32),
        reach=np.zeros(n_chunks, np.int64),
        span=np.zeros((capacity, 2), np.int64),
        visited=np.zeros(n_chunks + 2, np.int64),
        siblings=np.zeros(capacity, np.int64),
        sibling_coords=np.zeros((n_axes, capacity), np.int32),
        gaps=np.zeros((2, max(n_chunks, capacity, CHUNK)), np.int64),
    )


@kernel
def _measure_reach(cloud: Cloud, state: Tessellation, chunk: int) -> None:
    claims, furthest = state.claim[chunk * CHUNK : (chunk + 1) * CHUNK], 0
    for i in range(claims.size):
        furthest = max(furthest, claims[i])
    state.reach[chunk] = int((math.sqrt(furthest >> CENTRE_BITS) + cloud.radius[chunk]) ** 2)


@kernel
def start_level(cloud: Cloud, state: Tessellation, cells: Cells, rng: Generator) -> None:
    """The cells so far become the parents."""
    for cell in cells.roster[: cells.counts[IN_USE]]:
        state.cell_at[cells.anchor[cell]] = cell
    for point in range(state.claim.size):
        state.parent[point] = state.cell_at[state.claim[point] & MOST_POINTS]
        state.span[state.parent[point], 1] = point // CHUNK + 1
    for point in range(state.claim.size - 1, -1, -1):
        state.span[state.parent[point], 0] = point // CHUNK
    for chunk in range(state.reach.size):
        _measure_reach(cloud, state, chunk)


@kernel
def draw_nearby(cloud: Cloud, state: Tessellation, cells: Cells, cell: int, rng: Generator) -> int:
    """Another point of the same parent, or nowhere. A leap along a tour is symmetric."""
    tour, centre = draw_below(len(cloud.tours), rng), cells.anchor[cell]
    place = cloud.places[tour, centre] + draw_leap(_LONGEST_LEAP, rng)
    if not 0 <= place < state.claim.size:
        return NOWHERE
    point = cloud.tours[tour, place]
    return point if state.parent[point] == state.parent[centre] else NOWHERE


@kernel
def _list_chunks(cloud: Cloud, state: Tessellation, one: int, other: int) -> None:
    """Those that a centre at either point could matter to."""
    start, stop = state.span[state.parent[one], 0], state.span[state.parent[one], 1]
    first, second = state.gaps[0, : stop - start], state.gaps[1, : stop - start]
    measure(cloud.middle, start, cloud.coords, one, first)
    measure(cloud.middle, start, cloud.coords, other, second)
    reach, count = state.reach[start:], np.uint64(1)
    for i in range(first.size):
        state.visited[count] = start + i
        count += np.uint64(min(first[i], second[i]) <= reach[i])
    state.visited[0] = count - np.uint64(1)


@kernel
def _list_siblings(cloud: Cloud, state: Tessellation, cells: Cells, centre: int) -> int:
    count = 0
    for cell in cells.roster[: cells.counts[IN_USE]]:
        other = cells.anchor[cell]
        if state.parent[other] == state.parent[centre] and other != centre:
            state.siblings[count] = other
            for axis in range(len(cloud.coords)):
                state.sibling_coords[axis, count] = cloud.coords[axis, other]
            count += 1
    return count


@kernel
def _offer(cloud: Cloud, state: Tessellation, start: int, centre: int) -> None:
    """Let a centre compete for the points of its parent in the chunk that starts here."""
    drafted, parents = state.drafted[start : start + CHUNK], state.parent[start:]
    gaps, parent = state.gaps[0, : drafted.size], state.parent[centre]
    measure(cloud.coords, start, cloud.coords, centre, gaps)
    for i in range(drafted.size):
        claim = (gaps[i] << CENTRE_BITS) + centre
        drafted[i] = min(drafted[i], claim if parents[i] == parent else NO_CLAIM)


@kernel
def _draft_claims(cloud: Cloud, state: Tessellation, cells: Cells, old: int, new: int) -> None:
    """Take the centre at `old` away, and put one at `new`. Either may be nowhere."""
    _list_chunks(cloud, state, new if old == NOWHERE else old, old if new == NOWHERE else new)
    leaving = NOWHERE if old == new else old
    n_siblings = 0 if leaving == NOWHERE else _list_siblings(cloud, state, cells, old)
    for chunk in state.visited[1 : state.visited[0] + 1]:
        start, orphans = chunk * CHUNK, 0
        claims, drafted = state.claim[start : start + CHUNK], state.drafted[start:]
        for i in range(claims.size):
            is_orphan = claims[i] & MOST_POINTS == leaving
            drafted[i], orphans = NO_CLAIM if is_orphan else claims[i], orphans + is_orphan
        if new != NOWHERE:
            _offer(cloud, state, start, new)
        if orphans:
            gaps, least = state.gaps[1, :n_siblings], NO_CLAIM
            measure(state.sibling_coords, 0, cloud.middle, chunk, gaps)
            for i in range(gaps.size):
                least = min(least, gaps[i])
            limit = (math.sqrt(least) + 2.0 * cloud.radius[chunk]) ** 2
            for i in range(gaps.size):
                if gaps[i] <= limit:  # Otherwise the nearest sibling beats it at every point.
                    _offer(cloud, state, start, state.siblings[i])


@kernel
def _hand_over(
    cloud: Cloud, regression: Regression, own: int, other: int, sign: float, start: int, stop: int
) -> None:
    """A run of points goes to the other cell, or if `sign` is negative comes from it."""
    if other >= 0 and regression.included[other]:
        target, factor = touch(regression, other), sign
    elif regression.is_touched[own] and regression.included[own + regression.touched.size]:
        target, factor = own + regression.touched.size, -sign
    else:
        return
    add_points(cloud, regression.sums[target], factor, start, stop)


@kernel
def draft_move(
    cloud: Cloud,
    state: Tessellation,
    cells: Cells,
    regression: Regression,
    move: Move,
    rng: Generator,
) -> None:
    """Draft what each included cell gains and loses. In a flip, the mover gains all it has."""
    mover, capacity = cells.roster[move.place], cells.roster.size
    old, new = cells.anchor[mover], move.anchor
    _draft_claims(cloud, state, cells, old, new)
    had = NOWHERE if old == new else old
    for chunk in state.visited[1 : state.visited[0] + 1]:
        start = chunk * CHUNK
        claims, drafted = state.claim[start : start + CHUNK], state.drafted[start:]
        # For each point: 1 + the centre that it goes to, or minus that if it comes, or zero.
        partners, any_changed = state.gaps[0, : claims.size], 0
        for i in range(claims.size):
            giver, taker = claims[i] & MOST_POINTS, drafted[i] & MOST_POINTS
            partners[i] = (giver == had) * (taker != new) * (taker + 1)
            partners[i] -= (giver != had) * (taker == new) * (giver + 1)
            any_changed |= partners[i]
        first = 0
        for i in range(claims.size if any_changed else 0):
            if i + 1 == claims.size or partners[i + 1] != partners[i]:
                if partners[i]:
                    other = NOWHERE if old == new else state.cell_at[abs(partners[i]) - 1]
                    sign = math.copysign(1.0, partners[i])
                    _hand_over(cloud, regression, mover, other, sign, start + first, start + i + 1)
                first = i + 1
    for cell in regression.touched[: regression.n_touched[0]]:
        if move.included and cell != mover:
            add_scaled(regression.sums[mover + capacity], -1.0, regression.sums[cell + capacity])


@kernel
def commit_move(cloud: Cloud, state: Tessellation, cells: Cells, move: Move) -> None:
    if move.anchor != NOWHERE:
        state.cell_at[move.anchor] = cells.roster[move.place]
    for chunk in state.visited[1 : state.visited[0] + 1]:
        assign(state.claim[chunk * CHUNK : (chunk + 1) * CHUNK], state.drafted[chunk * CHUNK :])
        _measure_reach(cloud, state, chunk)


@kernel
def update_edges(
    cloud: Cloud, state: Tessellation, cells: Cells, regression: Regression, rng: Generator
) -> None:
    """A Voronoi cell's edges are always sharp."""
