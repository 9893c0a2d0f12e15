"""Nested Voronoi cells over points with coordinates.

A point joins the nearest centre inside its parent cell, whose own centre competes. A centre is a
point, and no two share one, so no cell is empty.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from neuromultiscale.samplers.learned.cells import IN_USE, NOWHERE, Cells, Move
from neuromultiscale.samplers.compilation import kernel
from neuromultiscale.samplers.learned.regression import Regression, touch
from neuromultiscale.samplers.learned.point_cloud import CHUNK, Cloud, add_points, distance, is_nearer
from neuromultiscale.samplers.variates import draw_below, draw_leap
from neuromultiscale.samplers.vectors import add_scaled

_LONGEST_LEAP = 16.0


class Tessellation(NamedTuple):
    cell: np.ndarray  # Of each point.
    parent: np.ndarray
    nearest: np.ndarray  # Each point's squared distance from its centre.
    reach: np.ndarray  # For each chunk: no centre further than this, squared, can matter to it.
    span: np.ndarray  # (cells, 2): the chunks from a parent's first point to its last.
    changed: np.ndarray  # The points that a proposal gives another cell or another distance.
    new_cell: np.ndarray
    new_nearest: np.ndarray
    n_changed: np.ndarray
    siblings: np.ndarray
    rivals: np.ndarray
    gaps: np.ndarray


def start_run(cloud: Cloud, capacity: int, rng: Generator) -> tuple[np.ndarray, Tessellation]:
    """Make each domain one cell, around a random centre. Returns the centres too."""
    centres = rng.integers(cloud.domains[:-1], cloud.domains[1:])
    cell = np.repeat(np.arange(len(centres), dtype=np.int32), np.diff(cloud.domains))
    parent, changed, new_cell = np.zeros((3, len(cell)), np.int32)
    siblings, rivals = np.zeros((2, capacity), np.int64)
    return centres, Tessellation(
        cell=cell,
        parent=parent,
        nearest=((cloud.coords - cloud.coords[centres[cell]]) ** 2).sum(axis=1),
        reach=np.zeros(len(cloud.radius)),
        span=np.zeros((capacity, 2), np.int64),
        changed=changed,
        new_cell=new_cell,
        new_nearest=np.zeros(len(cell)),
        n_changed=np.zeros(1, np.int64),
        siblings=siblings,
        rivals=rivals,
        gaps=np.zeros(capacity),
    )


@kernel
def _measure_reach(cloud: Cloud, state: Tessellation, chunk: int) -> None:
    furthest = 0.0
    for squared in state.nearest[chunk * CHUNK : (chunk + 1) * CHUNK]:
        furthest = max(furthest, squared)
    state.reach[chunk] = (math.sqrt(furthest) + cloud.radius[chunk]) ** 2


@kernel
def start_level(cloud: Cloud, state: Tessellation, cells: Cells, rng: Generator) -> None:
    """The cells so far become the parents."""
    for point in range(state.cell.size):
        state.parent[point] = state.cell[point]
        state.span[state.cell[point], 1] = point // CHUNK + 1
    for point in range(state.cell.size - 1, -1, -1):
        state.span[state.cell[point], 0] = point // CHUNK
    for chunk in range(state.reach.size):
        _measure_reach(cloud, state, chunk)


@kernel
def draw_nearby(cloud: Cloud, state: Tessellation, cells: Cells, cell: int, rng: Generator) -> int:
    """Another point of the same parent, or nowhere. A leap along a tour is a symmetric proposal."""
    tour, centre = draw_below(len(cloud.tours), rng), cells.anchor[cell]
    place = cloud.places[tour, centre] + draw_leap(_LONGEST_LEAP, rng)
    if not 0 <= place < state.cell.size:
        return NOWHERE
    point = cloud.tours[tour, place]
    return point if state.parent[point] == state.parent[centre] else NOWHERE


@kernel
def _list_rivals(
    cloud: Cloud, state: Tessellation, cells: Cells, n_siblings: int, chunk: int
) -> int:
    """The siblings that could be the nearest to some point of the chunk."""
    least, count = math.inf, 0
    for place in range(n_siblings):
        gap = distance(cloud.middle, chunk, cloud.coords, cells.anchor[state.siblings[place]])
        state.gaps[place], least = gap, min(least, gap)
    limit = (math.sqrt(least) + 2.0 * cloud.radius[chunk]) ** 2
    for place in range(n_siblings):
        state.rivals[count] = state.siblings[place]
        count += state.gaps[place] <= limit
    return count


@kernel
def _list_siblings(state: Tessellation, cells: Cells, mover: int, parent: int) -> int:
    count = 0
    for cell in cells.roster[: cells.counts[IN_USE]]:
        if cell != mover and state.parent[cells.anchor[cell]] == parent:
            state.siblings[count] = cell
            count += 1
    return count


@kernel
def _find_changes(cloud: Cloud, state: Tessellation, cells: Cells, mover: int, to: int) -> None:
    """List the points that are the mover's now, or would be with its centre at `to`."""
    coords, old = cloud.coords, cells.anchor[mover]
    first, second = (to if old == NOWHERE else old), (old if to == NOWHERE else to)
    parent, count = state.parent[first], 0
    n_siblings = _list_siblings(state, cells, mover, parent)
    for chunk in range(state.span[parent, 0], state.span[parent, 1]):
        gap = distance(cloud.middle, chunk, coords, first)
        if min(gap, distance(cloud.middle, chunk, coords, second)) > state.reach[chunk]:
            continue
        n_rivals, stop = -1, min((chunk + 1) * CHUNK, state.cell.size)
        for point in range(np.uint64(chunk * CHUNK), np.uint64(stop)):
            if state.parent[point] != parent:
                continue
            best = math.inf if to == NOWHERE else distance(coords, point, coords, to)
            winner, centre, owner = mover, to, state.cell[point]
            if owner != mover:
                if not is_nearer(best, to, state.nearest[point], cells.anchor[owner]):
                    continue
            elif best >= state.nearest[point] and to != old:
                if n_rivals < 0:
                    n_rivals = _list_rivals(cloud, state, cells, n_siblings, chunk)
                for rival in state.rivals[:n_rivals]:
                    gap = distance(coords, point, coords, cells.anchor[rival])
                    if is_nearer(gap, cells.anchor[rival], best, centre):
                        best, winner, centre = gap, rival, cells.anchor[rival]
            state.changed[count], state.new_cell[count] = point, winner
            state.new_nearest[count] = best
            count += 1
    state.n_changed[0] = count


@kernel
def draft_move(
    cloud: Cloud, state: Tessellation, cells: Cells, regression: Regression, move: Move, rng: Generator
) -> None:
    """Draft what each included cell gains and loses, a run of points at a time."""
    mover, capacity = cells.roster[move.place], cells.roster.size
    _find_changes(cloud, state, cells, mover, move.anchor)
    is_flip, count, place = move.anchor == cells.anchor[mover], state.n_changed[0], 0
    while place < count:
        start, taker = state.changed[place], state.new_cell[place]
        stop, giver, place = start + 1, state.cell[start], place + 1
        while (
            place < count
            and state.changed[place] == stop
            and state.cell[stop] == giver
            and state.new_cell[place] == taker
        ):
            stop, place = stop + 1, place + 1
        if is_flip and move.included:
            add_points(cloud, regression.sums[mover + capacity], 1.0, start, stop)
        elif giver != taker:
            other, sign = (taker, 1.0) if giver == mover else (giver, -1.0)
            if regression.included[other]:
                add_points(cloud, regression.sums[touch(regression, other)], sign, start, stop)
            elif move.included:
                add_points(cloud, regression.sums[mover + capacity], -sign, start, stop)
    for cell in regression.touched[: regression.n_touched[0]]:
        if move.included and cell != mover:
            add_scaled(regression.sums[mover + capacity], -1.0, regression.sums[cell + capacity])


@kernel
def commit_move(cloud: Cloud, state: Tessellation) -> None:
    count = state.n_changed[0]
    for place in range(count):
        point = state.changed[place]
        state.cell[point], state.nearest[point] = state.new_cell[place], state.new_nearest[place]
        if place == count - 1 or state.changed[place + 1] // CHUNK != point // CHUNK:
            _measure_reach(cloud, state, point // CHUNK)


@kernel
def update_edges(
    cloud: Cloud, state: Tessellation, cells: Cells, regression: Regression, rng: Generator
) -> None:
    """A Voronoi cell's edges are always sharp."""
