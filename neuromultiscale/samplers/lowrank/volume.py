"""Fits one map of a tensor response, a rank at a time.

Every tensor has three axes here. One of size 1 has the margin 1, which never changes.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from neuromultiscale.samplers.core.compilation import entry_point, kernel
from neuromultiscale.samplers.lowrank.margins import rebalance
from neuromultiscale.samplers.lowrank.shrinkage import (
    RankPrior,
    Scales,
    amplitude,
    draw_scale,
    first_scales,
    rearrange,
)
from neuromultiscale.samplers.lowrank.windows import RATE, Margin, Workspace, draw_margin, fill


class Volume(NamedTuple):
    """The fields of `Margin`, by rank and axis, with room for the longest axis."""

    windows: np.ndarray
    levels: np.ndarray
    departures: np.ndarray
    values: np.ndarray
    scales: Scales


def first_volume(rank: int, shape: tuple[int, ...], boxes: np.ndarray, rng: Generator) -> Volume:
    """Half the ranks start on the first `boxes`, since a shape is dropped sooner than found."""
    windows = np.sort([rng.integers(shape, size=(rank, 3)) for _ in range(2)], axis=0)
    windows = np.stack([windows[0], windows[1] + 1, 0 * windows[0]], axis=-1)
    boxes = boxes[: (rank + 1) // 2]
    windows[: len(boxes), :, :2] = boxes
    places = np.arange(max(shape))
    values = 1.0 * ((windows[..., :1] <= places) & (places < windows[..., 1:2]))
    return Volume(windows, np.ones((rank, 3, 1)), 0 * values, values, first_scales(rank, rng))


@kernel
def _add(target: np.ndarray, factor: float, windows: np.ndarray, values: np.ndarray) -> None:
    """Add `factor` times one rank's outer product."""
    if factor == 0.0:
        return
    last = values[2, windows[2, 0] : windows[2, 1]]
    for i in range(windows[0, 0], windows[0, 1]):
        for j in range(windows[1, 0], windows[1, 1]):
            row, size = target[i, j, windows[2, 0] :], factor * values[0, i] * values[1, j]
            for k in range(last.size):
                row[k] += size * last[k]


@kernel
def _contract(
    error: np.ndarray,
    weight: np.ndarray,
    windows: np.ndarray,
    values: np.ndarray,
    axis: int,
    work: Workspace,
) -> None:
    """Add each entry's sums over the other axes to the workspace. Only their windows are read."""
    first = range(error.shape[0]) if axis == 0 else range(windows[0, 0], windows[0, 1])
    second = range(error.shape[1]) if axis == 1 else range(windows[1, 0], windows[1, 1])
    last = values[2, windows[2, 0] : windows[2, 1]]
    for i in first:
        for j in second:
            size = (1.0 if axis == 0 else values[0, i]) * (1.0 if axis == 1 else values[1, j])
            if axis == 2:
                errors, weights = error[i, j], weight[i, j]
                for k in range(errors.size):
                    work.linear[k] += size * weights[k] * errors[k]
                    work.precision[k] += size * size * weights[k]
                continue
            errors, weights = error[i, j, windows[2, 0] :], weight[i, j, windows[2, 0] :]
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
    power: float,
    precision: float,
    work: Workspace,
    rng: Generator,
) -> tuple[float, float]:
    """From the sums in the workspace. Returns the precision and linear term of the amplitude."""
    margin = Margin(
        volume.windows[rank, axis],
        volume.levels[rank, axis],
        volume.departures[rank, axis],
        volume.values[rank, axis, :size],
    )
    height = amplitude(volume.scales.log_variance[rank], power)
    for place in range(size):
        work.linear[place] *= precision * height
        work.precision[place] *= precision * height**2
    draw_margin(margin, work, rng)
    inside = margin.departures[margin.window[0] : margin.window[1]]
    margin.level[0] *= rebalance(
        prior, volume.scales, rank, power, inside, RATE, margin.level[0], rng
    )
    fill(margin)
    squares = linear = 0.0
    for place in range(size):
        squares += work.precision[place] * margin.values[place] ** 2
        linear += work.linear[place] * margin.values[place]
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
    """`error` is the estimate less the map, and is kept so. Its precision is times `weight`."""
    logs, shape = volume.scales.log_variance, error.shape
    power = 0.5 * ((shape[0] > 1) + (shape[1] > 1) + (shape[2] > 1))
    for _ in range(n_sweeps):
        for rank in range(logs.size):
            windows, values = volume.windows[rank], volume.values[rank]
            height = amplitude(logs[rank], power)
            _add(error, height, windows, values)
            squares = linear = 0.0
            for axis in range(3):
                if shape[axis] > 1:
                    work.linear[:] = work.precision[:] = 0.0
                    if height:
                        _contract(error, weight, windows, values, axis, work)
                    squares, linear = _update_margin(
                        volume, prior, rank, axis, shape[axis], power, precision, work, rng
                    )
            if not height:  # Its margins are from the prior, and the data decide if it wakes.
                work.linear[:] = work.precision[:] = 0.0
                _contract(error, weight, windows, values, 0, work)
                for place in range(windows[0, 0], windows[0, 1]):
                    squares += precision * work.precision[place] * values[0, place] ** 2
                    linear += precision * work.linear[place] * values[0, place]
            draw_scale(prior, volume.scales, rank, power, squares, linear, rng)
            _add(error, -amplitude(logs[rank], power), windows, values)
        rearrange(prior, volume.scales, rng)
