"""The sampler of one map of a tensor response, a rank at a time.

Every tensor has three axes here. One of size 1 has the margin 1, which never changes.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from neuromultiscale.samplers.core.compilation import entry_point, kernel
from neuromultiscale.samplers.lowrank import shrinkage
from neuromultiscale.samplers.lowrank.double_pareto import rebalance
from neuromultiscale.samplers.lowrank.shrinkage import RankPrior, Scales, amplitude
from neuromultiscale.samplers.lowrank.windows import RATE, Margin, Workspace, draw_margin, fill


class Volume(NamedTuple):
    """The fields of `Margin`, by rank and axis, with room for the longest axis."""

    windows: np.ndarray
    levels: np.ndarray
    departures: np.ndarray
    values: np.ndarray
    scales: Scales


def first_volume(rank: int, shape: tuple[int, ...], boxes: np.ndarray, rng: Generator) -> Volume:
    """Start half the ranks on the first `boxes`, since a shape is dropped sooner than found."""
    windows = np.sort([rng.integers(shape, size=(rank, 3)) for _ in range(2)], axis=0)
    windows = np.stack([windows[0], windows[1] + 1, 0 * windows[0]], axis=-1)
    boxes = boxes[: (rank + 1) // 2]
    windows[: len(boxes), :, :2] = boxes
    indices = np.arange(max(shape))
    values = 1.0 * ((windows[..., :1] <= indices) & (indices < windows[..., 1:2]))
    scales = shrinkage.first_scales(rank, rng)
    return Volume(windows, np.ones((rank, 3, 1)), 0 * values, values, scales)


@kernel
def _add_outer_product(
    target: np.ndarray, factor: float, windows: np.ndarray, values: np.ndarray
) -> None:
    """Add `factor` times one rank's outer product."""
    if factor == 0.0:
        return
    last = values[2, windows[2, 0] : windows[2, 1]]
    for i in range(windows[0, 0], windows[0, 1]):
        for j in range(windows[1, 0], windows[1, 1]):
            row = target[i, j, windows[2, 0] :]
            size = factor * values[0, i] * values[1, j]
            for k in range(last.size):
                row[k] += size * last[k]


@kernel
def _contract(
    error: np.ndarray, weight: np.ndarray, volume: Volume, rank: int, axis: int, work: Workspace
) -> None:
    """Add each entry's sums over the other axes to the workspace. Only their windows are read."""
    windows = volume.windows[rank]
    values = volume.values[rank]
    first = range(error.shape[0]) if axis == 0 else range(windows[0, 0], windows[0, 1])
    second = range(error.shape[1]) if axis == 1 else range(windows[1, 0], windows[1, 1])
    last = values[2, windows[2, 0] : windows[2, 1]]
    for i in first:
        for j in second:
            size = (1.0 if axis == 0 else values[0, i]) * (1.0 if axis == 1 else values[1, j])
            if axis == 2:
                errors = error[i, j]
                weights = weight[i, j]
                for k in range(errors.size):
                    work.linear[k] += size * weights[k] * errors[k]
                    work.precision[k] += size * size * weights[k]
                continue
            errors = error[i, j, windows[2, 0] :]
            weights = weight[i, j, windows[2, 0] :]
            linear = precision = 0.0
            for k in range(last.size):
                linear += weights[k] * last[k] * errors[k]
                precision += weights[k] * last[k] * last[k]
            work.linear[j if axis else i] += size * linear
            work.precision[j if axis else i] += size * size * precision


@kernel
def _update_margin(
    volume: Volume,
    prior: RankPrior,
    rank: int,
    axis: int,
    size: int,
    precision: float,
    work: Workspace,
    rng: Generator,
) -> tuple[float, float]:
    """Draw a margin from the workspace, and return its amplitude's precision and linear term."""
    windows, levels, departures, values, scales = volume
    at = rank, axis
    margin = Margin(windows[at], levels[at], departures[at], values[rank, axis, :size])
    height = amplitude(scales.log_variance[rank], prior.power)
    for index in range(size):
        work.linear[index] *= precision * height
        work.precision[index] *= precision * height**2
    draw_margin(margin, work, rng)
    inside = margin.departures[margin.window[0] : margin.window[1]]
    margin.level[0] *= rebalance(prior, scales, rank, inside, RATE, margin.level[0], rng)
    fill(margin)
    squares = linear = 0.0
    for index in range(size):
        squares += work.precision[index] * margin.values[index] ** 2
        linear += work.linear[index] * margin.values[index]
    return (squares / height**2, linear / height) if height else (0.0, 0.0)


@entry_point
def sweep_volume(
    volume: Volume,
    prior: RankPrior,
    error: np.ndarray,
    weight: np.ndarray,
    precision: float,
    n_sweeps: int,
    work: Workspace,
    rng: Generator,
) -> None:
    """Update every rank's margins and variance `n_sweeps` times.

    `error` is the estimate less the map, and is kept so. Its precision is `precision * weight`.
    """
    log_variances = volume.scales.log_variance
    for _ in range(n_sweeps):
        for rank in range(log_variances.size):
            windows = volume.windows[rank]
            values = volume.values[rank]
            height = amplitude(log_variances[rank], prior.power)
            _add_outer_product(error, height, windows, values)
            squares = linear = 0.0
            for axis in range(3):
                if error.shape[axis] > 1:
                    work.linear[:] = work.precision[:] = 0.0
                    if height:
                        _contract(error, weight, volume, rank, axis, work)
                    squares, linear = _update_margin(
                        volume, prior, rank, axis, error.shape[axis], precision, work, rng
                    )
            if not height:  # Its margins are from the prior, and the data may make it active.
                work.linear[:] = work.precision[:] = 0.0
                _contract(error, weight, volume, rank, 0, work)
                for index in range(windows[0, 0], windows[0, 1]):
                    squares += precision * work.precision[index] * values[0, index] ** 2
                    linear += precision * work.linear[index] * values[0, index]
            shrinkage.draw_scale(prior, volume.scales, rank, squares, linear, rng)
            _add_outer_product(error, -amplitude(log_variances[rank], prior.power), windows, values)
        shrinkage.rearrange(prior, volume.scales, rng)
