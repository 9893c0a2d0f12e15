"""The boxes' part of a regression: their sums over each subject's tensor, and their moves.

Free margins pay for every empty slice, so their prior has almost no mass on a compact effect. A
box pays only for its edges. Its height is normal, and is integrated out while it moves.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from neuromultiscale.samplers.core.compilation import entry_point, kernel
from neuromultiscale.samplers.lowrank.box_shapes import copy_box, edge_bits, propose
from neuromultiscale.samplers.lowrank.ridge import Precision, inner_product, whiten
from neuromultiscale.samplers.numerics.variates import accepts
from neuromultiscale.samplers.numerics.vectors import add_scaled, assign, clear, dot, multiply

_MOVES = 40  # For each box.


class BoxDesign(NamedTuple):
    """What turns a box into a column of a regression.

    Attributes
    ----------
    sums
        It is (corners, subjects), with the tensor's sums from its first corner to each other. One
        step along an axis is that axis's stride in rows.
    entry_variance
        It is the mean variance of the tensor's entries.
    """

    sums: np.ndarray
    shape: np.ndarray
    strides: np.ndarray
    entry_variance: float


def box_design(tensor: np.ndarray) -> BoxDesign:
    """Tabulate a centred (d1, ..., dD, subjects) tensor, so that a few rows give any box's sum."""
    *shape, n_subjects = tensor.shape
    sums = np.pad(tensor, [(1, 0)] * len(shape) + [(0, 0)])
    for axis, size in enumerate(shape):
        slices = np.moveaxis(sums, axis, 0)
        for index in range(size):
            slices[index + 1] += slices[index]
    strides = np.array(sums.strides[:-1]) // sums.strides[-2]
    variance = float(np.vdot(tensor, tensor)) / tensor.size
    return BoxDesign(sums.reshape(-1, n_subjects), np.array(shape), strides, variance)


@kernel
def _write_column(design: BoxDesign, box: np.ndarray, column: np.ndarray) -> float:
    """Write each subject's sum over a box times the prior SD of its height, and return that SD.

    A box is expected to move the predictor by about 1, whatever its size. One entry's variance is
    added to the sum's, which bounds the height where there are no data.
    """
    clear(column)
    n_bits = 0
    for axis in range(len(box)):
        n_bits += edge_bits(box[axis])
    for corner in range(1 << n_bits):
        row = 0
        sign = 1.0
        rest = corner
        for axis in range(len(box)):
            edge = rest & ((1 << edge_bits(box[axis])) - 1)
            rest >>= edge_bits(box[axis])
            row += design.strides[axis] * box[axis, edge]
            sign *= 1.0 if edge & 1 else -1.0
        add_scaled(column, sign, design.sums[row])
    sd = 1.0 / math.sqrt(dot(column, column) / column.size + design.entry_variance)
    multiply(column, sd)
    return sd


@entry_point
def box_columns(design: BoxDesign, boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the (boxes, subjects) columns of standard normal heights, and the heights' SDs."""
    columns = np.empty((len(boxes), design.sums.shape[1]))
    sds = np.empty(len(boxes))
    for index in range(len(boxes)):
        sds[index] = _write_column(design, boxes[index], columns[index])
    return columns, sds


class _Workspace(NamedTuple):
    """Each array has a row for each box, and a last one for the response.

    Attributes
    ----------
    products, lower
        They are the lower triangle of the rows' inner products, and room for its factor.
    """

    columns: np.ndarray
    whitened: np.ndarray
    products: np.ndarray
    lower: np.ndarray


@kernel
def _enter(
    work: _Workspace,
    index: int,
    box: np.ndarray,
    design: BoxDesign,
    precision: Precision,
    root: np.ndarray,
) -> None:
    """Put a box in a row of the workspace."""
    column = work.columns[index]
    whitened = work.whitened[index]
    if box[0, 1]:
        _write_column(design, box, column)
        for subject in range(column.size):
            column[subject] *= root[subject]
        whiten(precision, column, whitened)
    else:
        clear(column)
        clear(whitened)
    for other in range(len(work.columns)):
        product = inner_product(
            precision, column, whitened, work.columns[other], work.whitened[other]
        )
        work.products[max(index, other), min(index, other)] = product


@kernel
def _log_evidence(work: _Workspace) -> float:
    """Return the log evidence of the workspace's boxes, with their heights integrated out."""
    n_boxes = len(work.products) - 1
    determinant = 1.0
    for column in range(n_boxes):
        earlier = work.lower[column, :column]
        pivot = 1.0 + max(work.products[column, column] - dot(earlier, earlier), 0.0)
        determinant *= pivot
        for row in range(column + 1, n_boxes + 1):
            rest = work.products[row, column] - dot(earlier, work.lower[row])
            work.lower[row, column] = rest / math.sqrt(pivot)
    explained = work.lower[n_boxes, :n_boxes]
    return 0.5 * (dot(explained, explained) - math.log(determinant))


@entry_point
def move_boxes(
    design: BoxDesign,
    boxes: np.ndarray,
    precision: Precision,
    response: np.ndarray,
    root: np.ndarray,
    rng: Generator,
) -> None:
    """Move the boxes, given a weighted response, its precision, and the roots of its weights."""
    n_rows = len(boxes) + 1
    work = _Workspace(
        np.zeros((n_rows, response.size)),
        np.zeros((n_rows, len(precision.upper))),
        np.zeros((n_rows, n_rows)),
        np.zeros((n_rows, n_rows)),
    )
    assign(work.columns[-1], response)
    whiten(precision, response, work.whitened[-1])
    for index in range(len(boxes)):
        _enter(work, index, boxes[index], design, precision, root)
    current = _log_evidence(work)
    proposed = np.empty(boxes.shape[1:], np.int64)
    for index in range(len(boxes)):
        for _ in range(_MOVES):
            log_ratio = propose(boxes[index], proposed, design.shape, rng)
            if log_ratio > -math.inf:
                _enter(work, index, proposed, design, precision, root)
                evidence = _log_evidence(work)
                if accepts(evidence - current + log_ratio, rng):
                    current = evidence
                    copy_box(boxes[index], proposed)
        _enter(work, index, boxes[index], design, precision, root)
