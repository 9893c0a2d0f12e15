"""Fits one symmetric matrix of effects, a node at a time.

The effect on an edge is the sum over ranks of `sign * amplitude` times its two nodes' loadings.
A node's loadings are all zero, or all standard normal. The share that are not is Beta(1/2, 1).
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from neuromultiscale.samplers.core.compilation import entry_point, kernel
from neuromultiscale.samplers.lowrank.shrinkage import (
    RankPrior,
    Scales,
    amplitude,
    draw_scale,
    first_scales,
    rearrange,
    trade_scale,
)
from neuromultiscale.samplers.numerics.variates import draw_step
from neuromultiscale.samplers.numerics.vectors import dot


class Nodes(NamedTuple):
    loadings: np.ndarray  # (rank, nodes)
    included: np.ndarray
    signs: np.ndarray
    scales: Scales


def first_nodes(rank: int, n_nodes: int, rng: Generator) -> Nodes:
    """Every node starts in the model, since it is much easier to leave than to enter."""
    loadings, signs = rng.standard_normal((rank, n_nodes)), (-1.0) ** np.arange(rank)
    return Nodes(loadings, np.ones(n_nodes, bool), signs, first_scales(rank, rng))


@kernel
def _factorise(
    loadings: np.ndarray,
    heights: np.ndarray,
    target: np.ndarray,
    weight: np.ndarray,
    lower: np.ndarray,
    whitened: np.ndarray,
    weighted: np.ndarray,
) -> float:
    """One node's regression on the others' loadings. Returns its log Bayes factor."""
    evidence = 0.0
    for row in range(heights.size):
        for other in range(weight.size):
            weighted[other] = heights[row] * weight[other] * loadings[row, other]
        whitened[row] = dot(weighted, target)
        for column in range(row + 1):
            total = heights[column] * dot(weighted, loadings[column])
            total -= dot(lower[row, :column], lower[column, :column])
            if column < row:
                lower[row, column] = total / lower[column, column]
            else:
                lower[row, row] = math.sqrt(1.0 + max(total, 0.0))
        whitened[row] = (whitened[row] - dot(lower[row, :row], whitened[:row])) / lower[row, row]
        evidence += 0.5 * whitened[row] ** 2 - math.log(lower[row, row])
    return evidence


@kernel
def _draw_node(
    nodes: Nodes,
    node: int,
    log_odds: float,
    lower: np.ndarray,
    whitened: np.ndarray,
    rng: Generator,
) -> None:
    nodes.included[node] = rng.random() * (1.0 + math.exp(-log_odds)) < 1.0
    for row in range(whitened.size - 1, -1, -1):
        value = 0.0
        if nodes.included[node]:
            value = whitened[row] + rng.standard_normal()
            for later in range(row + 1, whitened.size):
                value -= lower[later, row] * nodes.loadings[later, node]
        nodes.loadings[row, node] = value / lower[row, row]


@kernel
def _rank_sums(
    nodes: Nodes,
    rank: int,
    heights: np.ndarray,
    target: np.ndarray,
    weight: np.ndarray,
    weighted: np.ndarray,
) -> tuple[float, float]:
    """The precision and linear term of one rank's signed amplitude. Each edge counts once."""
    loadings, precision, linear = nodes.loadings, 0.0, 0.0
    for node in range(nodes.included.size):
        if nodes.included[node]:
            for other in range(node):
                weighted[other] = weight[node, other] * loadings[rank, node] * loadings[rank, other]
            linear += dot(weighted[:node], target[node])
            for rival in range(heights.size):
                product = loadings[rival, node] * dot(weighted[:node], loadings[rival])
                if rival == rank:
                    precision += product
                else:
                    linear -= heights[rival] * product
    return precision, linear


@kernel
def _rebalance(nodes: Nodes, prior: RankPrior, rank: int, count: int, rng: Generator) -> None:
    step, loadings = draw_step(rng), nodes.loadings[rank]
    log_ratio = count * step - 0.5 * dot(loadings, loadings) * math.expm1(2.0 * step)
    if trade_scale(prior, nodes.scales, rank, -2.0 * step, log_ratio, rng):
        for node in range(loadings.size):
            loadings[node] *= math.exp(step)


@entry_point
def sweep_nodes(
    nodes: Nodes, prior: RankPrior, target: np.ndarray, weight: np.ndarray, rng: Generator
) -> None:
    """`target` estimates the effects with the precisions `weight`, whose diagonal is zero."""
    (n_ranks, n_nodes), logs = nodes.loadings.shape, nodes.scales.log_variance
    lower, whitened = np.empty((n_ranks, n_ranks)), np.empty(n_ranks)
    heights, weighted, count = np.empty(n_ranks), np.empty(n_nodes), 0
    for rank in range(n_ranks):
        heights[rank] = nodes.signs[rank] * amplitude(logs[rank], 1.0)
    for node in range(n_nodes):
        count += nodes.included[node]
    for node in range(n_nodes):
        count -= nodes.included[node]
        log_odds = math.log((count + 0.5) / (n_nodes - count)) + _factorise(
            nodes.loadings, heights, target[node], weight[node], lower, whitened, weighted
        )
        _draw_node(nodes, node, log_odds, lower, whitened, rng)
        count += nodes.included[node]
    for rank in range(n_ranks):
        precision, linear = _rank_sums(nodes, rank, heights, target, weight, weighted)
        for _ in range(2):
            log_odds = 2.0 * linear * amplitude(logs[rank], 1.0)
            nodes.signs[rank] = 1.0 if rng.random() * (1.0 + math.exp(-log_odds)) < 1.0 else -1.0
            draw_scale(prior, nodes.scales, rank, 1.0, precision, nodes.signs[rank] * linear, rng)
        _rebalance(nodes, prior, rank, count, rng)
        heights[rank] = nodes.signs[rank] * amplitude(logs[rank], 1.0)
    rearrange(prior, nodes.scales, rng)
