"""Nested Voronoi cells over points with coordinates.

A point joins the nearest centre inside its parent cell, whose own centre competes. A centre is a
point, and no two share one, so no cell is empty. A move looks only at the chunks of points near it.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from neuromultiscale.samplers.core.collapsed import Regression, touch
from neuromultiscale.samplers.core.compilation import kernel
from neuromultiscale.samplers.numerics.dense import add_row
from neuromultiscale.samplers.numerics.lanes import (
    first_lane,
    greatest,
    least,
    load,
    minimum,
    spread,
    store,
    where,
)
from neuromultiscale.samplers.numerics.variates import draw_below, draw_leap
from neuromultiscale.samplers.numerics.vectors import fetch_ahead
from neuromultiscale.samplers.partition.cells import IN_USE, NOWHERE, Cells, Move
from neuromultiscale.samplers.partition.point_cloud import (
    CENTRE_BITS,
    CHUNK,
    MOST_POINTS,
    NO_CLAIM,
    Cloud,
    lanes_before,
    measure,
    with_spare_chunk,
)

VISITED, SIBLINGS, TRANSFERS = range(3)  # Positions in `Tessellation.counts`.


class Tessellation(NamedTuple):
    claim: np.ndarray  # Each point's least.
    drafted: np.ndarray  # The same after the proposed move, in the chunks that it `visited`.
    parent: np.ndarray  # Of each point.
    family: np.ndarray  # The parent of each cell that is in use.
    cell_at: np.ndarray  # For each point that is a centre.
    reach: np.ndarray  # For each chunk: no centre further than this, squared, can matter to it.
    span: np.ndarray  # (cells, 2): the chunks from a parent's first point to its last.
    visited: np.ndarray
    siblings: np.ndarray  # The centres that share the mover's parent.
    sibling_coords: np.ndarray
    transfers: np.ndarray  # Each is a row of the cloud's sums, the draft that gets it, and a sign.
    counts: np.ndarray


def start_run(cloud: Cloud, capacity: int, rng: Generator) -> tuple[np.ndarray, Tessellation]:
    """Make each domain one cell, around a random centre. Returns the centres too."""
    n_points, n_chunks = cloud.domains[-1], len(cloud.radius)
    centres = rng.integers(cloud.domains[:-1], cloud.domains[1:])
    own = np.repeat(centres, np.diff(cloud.domains))
    steps = (cloud.coords[:, :n_points] - cloud.coords[:, own]).astype(np.int64)
    claims = ((steps**2).sum(axis=0) << CENTRE_BITS) + own
    return centres, Tessellation(
        claim=with_spare_chunk(claims, np.int64, MOST_POINTS),
        drafted=with_spare_chunk(claims, np.int64),
        parent=with_spare_chunk(own, np.int32, NOWHERE),
        family=np.full(capacity + CHUNK, NOWHERE, np.int32),
        cell_at=np.zeros(n_points, np.int32),
        reach=np.zeros(n_chunks + CHUNK, np.int64),
        span=np.zeros((capacity, 2), np.int64),
        visited=np.zeros(n_chunks, np.int64),
        siblings=np.zeros(capacity, np.int64),
        sibling_coords=np.zeros((len(steps), capacity + CHUNK), np.int32),
        transfers=np.empty((n_points, 3), np.int32),
        counts=np.zeros(3, np.int64),
    )


@kernel
def _measure_reach(cloud: Cloud, state: Tessellation, chunk: int) -> None:
    furthest = greatest(load(state.claim, chunk * CHUNK)) >> CENTRE_BITS
    state.reach[chunk] = int((math.sqrt(furthest) + cloud.radius[chunk]) ** 2)


@kernel
def start_level(cloud: Cloud, state: Tessellation, cells: Cells, rng: Generator) -> None:
    """The cells so far become the parents."""
    for cell in cells.roster[: cells.counts[IN_USE]]:
        state.cell_at[cells.anchor[cell]] = state.family[cell] = cell
    for point in range(state.cell_at.size):
        state.parent[point] = state.cell_at[state.claim[point] & MOST_POINTS]
        state.span[state.parent[point], 1] = point // CHUNK + 1
    for point in range(state.cell_at.size - 1, -1, -1):
        state.span[state.parent[point], 0] = point // CHUNK
    for chunk in range(cloud.radius.size):
        _measure_reach(cloud, state, chunk)


@kernel
def draw_nearby(cloud: Cloud, state: Tessellation, cells: Cells, cell: int, rng: Generator) -> int:
    """Another point of the same parent, or nowhere. A leap along a tour is symmetric."""
    tour, centre = draw_below(len(cloud.tours), rng), cells.anchor[cell]
    longest = max(math.sqrt(state.cell_at.size) / 12, 4.0)  # About half across a coarse cell.
    place = cloud.places[tour, centre] + draw_leap(longest, rng)
    if not 0 <= place < state.cell_at.size:
        return NOWHERE
    point = cloud.tours[tour, place]
    return point if state.parent[point] == state.parent[centre] else NOWHERE


@kernel
def _list_chunks(cloud: Cloud, state: Tessellation, one: int, other: int) -> None:
    """Those that a centre at either point could matter to."""
    count, stop = 0, state.span[state.parent[one], 1]
    for start in range(state.span[state.parent[one], 0], stop, CHUNK):
        gaps = measure(cloud.middle, start, cloud.coords, one)
        gaps = minimum(gaps, measure(cloud.middle, start, cloud.coords, other))
        near = (gaps <= load(state.reach, start)) & lanes_before(stop - start)
        while near:
            state.visited[count], count = start + first_lane(near), count + 1
            near &= near - 1
    state.counts[VISITED] = count


@kernel
def _list_siblings(cloud: Cloud, state: Tessellation, cells: Cells, centre: int) -> None:
    count = 0
    for start in range(0, cells.anchor.size, CHUNK):
        related = load(state.family, start) == state.parent[centre]
        while related:
            other = state.siblings[count] = cells.anchor[start + first_lane(related)]
            for axis in range(len(cloud.coords)):
                state.sibling_coords[axis, count] = cloud.coords[axis, other]
            count, related = count + (other != centre), related & (related - 1)
    state.counts[SIBLINGS] = count


@kernel
def _claims_on(cloud: Cloud, chunk: int, centre: int) -> Any:
    return (measure(cloud.coords, chunk * CHUNK, cloud.coords, centre) << CENTRE_BITS) + centre


@kernel
def _siblings_claims(cloud: Cloud, state: Tessellation, chunk: int) -> Any:
    """The least. A sibling beyond the limit loses to the nearest one at every point."""
    count, claims, nearest = state.counts[SIBLINGS], spread(NO_CLAIM), spread(NO_CLAIM)
    for start in range(0, count, CHUNK):
        gaps = measure(state.sibling_coords, start, cloud.middle, chunk)
        nearest = minimum(nearest, where(lanes_before(count - start), gaps, NO_CLAIM))
    limit = int((math.sqrt(least(nearest)) + 2.0 * cloud.radius[chunk]) ** 2) if count else 0
    for start in range(0, count, CHUNK):
        gaps = measure(state.sibling_coords, start, cloud.middle, chunk)
        near = (gaps <= limit) & lanes_before(count - start)
        while near:
            sibling, near = state.siblings[start + first_lane(near)], near & (near - 1)
            claims = minimum(claims, _claims_on(cloud, chunk, sibling))
    return claims


@kernel
def _list_transfers(
    cloud: Cloud, state: Tessellation, start: int, points: int, draft: int, sign: int
) -> None:
    """For a mask of a chunk's points, taking the ready-made sums of 4 and of 16 where they fit."""
    fours = points & points >> 1 & points >> 2 & points >> 3 & 0x11111111
    sixteens = fours & fours >> 4 & fours >> 8 & fours >> 12 & 0x00010001
    count, masks = (
        state.counts[TRANSFERS],
        (points & ~(fours * 15), fours & ~(sixteens * 0xFFFF), sixteens),
    )
    for tier, mask in enumerate(masks):
        while mask:
            row = cloud.tiers[tier] + (start + first_lane(mask) >> 2 * tier)
            fetch_ahead(cloud.sums[row])  # It arrives while the other chunks are drafted.
            transfer = state.transfers[count]
            transfer[0], transfer[1], transfer[2] = row, draft, sign
            count, mask = count + 1, mask & (mask - 1)
    state.counts[TRANSFERS] = count


@kernel
def _hand_over(
    cloud: Cloud,
    state: Tessellation,
    regression: Regression,
    move: Move,
    mover: int,
    start: int,
    given: int,
    taken: int,
) -> None:
    """The mover gives the points of one mask to other cells, and takes those of the other.

    If the other cell is included, only its draft gets them. The mover's is completed from those.
    """
    partners = where(given, load(state.drafted, start), load(state.claim, start)) & MOST_POINTS
    while given or taken:
        sign, waiting = (1, given) if given else (-1, taken)
        claims = state.drafted if given else state.claim
        centre = claims[start + first_lane(waiting)] & MOST_POINTS
        points, other = waiting & (partners == centre), state.cell_at[centre]
        given, taken = given & ~points, taken & ~points
        if other != mover and regression.included[other]:
            draft = touch(regression, other)
        elif move.included:
            draft, sign = mover + regression.touched.size, -sign
        else:
            continue
        _list_transfers(cloud, state, start, points, draft, sign)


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
    _list_chunks(cloud, state, new if old == NOWHERE else old, old if new == NOWHERE else new)
    leaving, state.counts[TRANSFERS] = NOWHERE if old == new else old, 0
    if leaving != NOWHERE:
        _list_siblings(cloud, state, cells, old)
    for chunk in state.visited[: state.counts[VISITED]]:
        start = chunk * CHUNK
        claims = load(state.claim, start)
        had = (claims & MOST_POINTS) == leaving
        if had:
            claims = where(had, _siblings_claims(cloud, state, chunk), claims)
        if new != NOWHERE:
            related = load(state.parent, start) == state.parent[new]
            claims = where(related, minimum(claims, _claims_on(cloud, chunk, new)), claims)
        store(state.drafted, start, claims)
        has = (claims & MOST_POINTS) == new
        _hand_over(cloud, state, regression, move, mover, start, had & ~has, has & ~had)
    for transfer in state.transfers[: state.counts[TRANSFERS]]:
        add_row(regression.sums[transfer[1]], float(transfer[2]), cloud.sums[transfer[0]])
    for cell in regression.touched[: regression.n_touched[0]]:
        if move.included and cell != mover:
            add_row(regression.sums[mover + capacity], -1.0, regression.sums[cell + capacity])


@kernel
def commit_move(cloud: Cloud, state: Tessellation, cells: Cells, move: Move) -> None:
    cell = cells.roster[move.place]
    state.family[cell] = NOWHERE if move.anchor == NOWHERE else state.parent[move.anchor]
    if move.anchor != NOWHERE:
        state.cell_at[move.anchor] = cell
    for chunk in state.visited[: state.counts[VISITED]]:
        store(state.claim, chunk * CHUNK, load(state.drafted, chunk * CHUNK))
        _measure_reach(cloud, state, chunk)


@kernel
def update_edges(
    cloud: Cloud, state: Tessellation, cells: Cells, regression: Regression, rng: Generator
) -> None:
    """A Voronoi cell's edges are always sharp."""
