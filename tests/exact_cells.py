"""The modular posterior over learned cells, by enumeration.

This shares no code with the samplers. A partition is its prior weight, a (points, cells) basis, and
what the next level inherits.
"""

from collections import defaultdict
from itertools import combinations, product
from math import comb

import numpy as np
from exact import log_half_cauchy, subsets
from scipy import stats
from scipy.special import betaln, expit, gammaln

SLAB_SDS, NOISE_SDS = (
    grid.ravel() for grid in np.meshgrid(np.geomspace(2e-3, 40, 22), np.geomspace(0.12, 2.2, 18))
)


def additions(taken, n_points):
    """Yield each set of new anchors with its prior weight, when one is expected."""
    free = [point for point in range(n_points) if point not in taken]
    for count in range(min(len(free), 4) + 1):
        for new in combinations(free, count):
            yield stats.poisson.pmf(count, 1) / comb(len(free), count), (*taken, *new)


def voronoi_partitions(coords, rank, island_weights, island_spread):
    """Of equally near centres, the one of least `rank` wins.

    A centre that the first level adds may reach only one step, and then has a wider slab.
    """
    n_points = len(coords)
    gaps = ((coords[:, None] - coords) ** 2).sum(axis=-1)

    def owner(point, centres, islands, parent):
        siblings = [c for c in centres if parent[c] == parent[point]]
        reaching = [c for c in siblings if c not in islands or gaps[point, c] <= 1]
        return min(reaching, key=lambda c: (gaps[point, c], rank[c]))

    def partitions(inherited):
        roots = [((root,), (0,) * n_points) for root in range(n_points)]
        weights = defaultdict(float)
        for taken, parent in [inherited] if inherited else roots:
            for weight, centres in additions(taken, n_points):
                candidates = np.array(() if inherited else centres[1:], int)
                for flags in subsets(len(candidates)):
                    islands = tuple(sorted(candidates[flags > 0]))
                    owners = tuple(owner(p, centres, islands, parent) for p in range(n_points))
                    counts = np.add(island_weights, [len(islands), len(flags) - len(islands)])
                    chance = np.exp(betaln(*counts) - betaln(*island_weights))
                    weights[tuple(sorted(centres)), owners, islands] += weight * chance
        for (centres, owners, islands), weight in weights.items():
            spread = np.where(np.isin(centres, islands), island_spread, 1)
            yield weight, np.equal.outer(owners, centres) * spread, (centres, owners)

    return partitions


def line_partitions(n_points, widths, concentrations):
    def height(anchor, width):
        gaps = np.arange(n_points) - anchor + 0.5
        return ((expit(gaps / width) - 0.01) / 0.98).clip(0, 1) if width else 1.0 * (gaps > 0)

    def partitions(inherited):
        for weight, anchors in additions(inherited or (0,), n_points):
            anchors = tuple(sorted(anchors))
            for edges in product(range(len(widths)), repeat=len(anchors) - 1):
                used = concentrations + np.bincount(np.array(edges, int), minlength=len(widths))
                urn = gammaln(used).sum() - gammaln(used.sum())
                rises = [height(a, widths[e]) for a, e in zip(anchors[1:], edges, strict=True)]
                steps = np.array([np.ones(n_points), *rises, np.zeros(n_points)])
                yield weight * np.exp(urn), (steps[:-1] - steps[1:]).T, anchors

    return partitions


def states(partitions):
    """Yield the log prior, basis, size and inheritance of each choice of included cells."""
    for weight, basis, inheritance in partitions:
        size = basis.shape[1]
        for flags in subsets(size):
            log_prior = np.log(weight) + betaln(flags.sum() + 1, size - flags.sum() + 1)
            yield log_prior, basis[:, flags], size, inheritance


def draw_level(X, residuals, partitions, slab_scale, rng):
    """Draw a map, its number of cells and its inheritance for each row of centred `residuals`."""
    rows = np.arange(len(residuals))
    listed = list(states(partitions))
    parts = []
    common = log_half_cauchy(SLAB_SDS, slab_scale) + log_half_cauchy(NOISE_SDS, 1)
    common = common - (len(X) - 1) * np.log(NOISE_SDS)
    unique, copies = np.unique(residuals, axis=0, return_inverse=True)
    common = common - (unique**2).sum(axis=1, keepdims=True) / NOISE_SDS**2 / 2

    def weigh(basis):
        eigenvalues, rotation = np.linalg.eigh((X @ basis).T @ (X @ basis))
        precision = eigenvalues[:, None] / NOISE_SDS**2 + SLAB_SDS**-2
        projected = unique @ X @ basis @ rotation
        fit = projected**2 @ (1 / (NOISE_SDS**4 * precision))
        weights = np.exp(common + (fit - np.log(precision * SLAB_SDS**2).sum(axis=0)) / 2)
        return weights, basis @ rotation, projected, precision

    for log_prior, basis, _, _ in listed:
        parts.append(np.exp(log_prior) * weigh(basis)[0].sum(axis=1))

    def pick(weights):
        total = weights.cumsum(axis=1)
        return (total < rng.random((len(total), 1)) * total[:, -1:]).sum(axis=1)

    chosen = pick(np.transpose(parts)[copies])
    maps = np.zeros((len(rows), X.shape[1]))
    for state in np.unique(chosen):
        weights, basis, projected, precision = weigh(listed[state][1])
        members = rows[chosen == state]
        cell = pick(weights[copies[members]])
        mean = projected[copies[members]] / (NOISE_SDS[cell] ** 2 * precision[:, cell]).T
        maps[members] = rng.normal(mean, precision[:, cell].T ** -0.5) @ basis.T
    return maps, np.array([listed[s][2] for s in chosen]), [listed[s][3] for s in chosen]


def two_levels(X, y, partitions, slab_scale, n_draws):
    """Draw (levels, draws, points) maps, and (levels, draws) numbers of cells."""
    rng = np.random.default_rng(0)
    maps = np.zeros((2, n_draws, X.shape[1]))
    cells = np.zeros((2, n_draws))
    first = draw_level(X, np.tile(y, (n_draws, 1)), partitions(None), slab_scale, rng)
    maps[0], cells[0], inheritances = first
    for inherited in sorted(set(inheritances)):
        members = np.array([each == inherited for each in inheritances])
        second = draw_level(X, y - maps[0, members] @ X.T, partitions(inherited), slab_scale, rng)
        maps[1, members], cells[1, members], _ = second
    return maps, cells


def binary_level(X, y, partitions, slab_scale, log_cdf, n_draws):
    """Draw maps from the prior, with posterior weights. The slab ends at 300 times its scale."""
    rng = np.random.default_rng(0)
    listed = list(states(partitions(None)))
    prior = np.exp([state[0] for state in listed])
    counts = rng.multinomial(n_draws, prior / prior.sum())
    maps = np.vstack(
        [
            rng.standard_normal((count, state[1].shape[1])) @ state[1].T
            for count, state in zip(counts, listed, strict=True)
        ]
    )
    maps *= slab_scale * np.tan(rng.uniform(0, np.arctan(300), (n_draws, 1)))
    predictor = maps @ X.T + rng.uniform(-2.5, 2.5, (n_draws, 1))
    weights = np.exp(log_cdf((2 * y - 1) * predictor).sum(axis=1))
    return maps, weights / weights.sum()
