"""Given the other axes' margins, the predictor is linear in those of one axis."""

import math
from collections.abc import Iterator

import numpy as np


def axis_designs(tensor: np.ndarray, margins: list[np.ndarray]) -> Iterator[tuple[int, np.ndarray]]:
    """Yield each axis, with the (rank, size, subjects) sums over the other axes' margins.

    The caller may change an axis's margins before asking for the next. Reading the tensor is the
    main cost, and one reading serves all the axes but one.
    """
    rank = len(margins[0])
    n_subjects = tensor.shape[-1]
    axes = list(range(len(margins)))
    for outer in (axes[-1], 0):
        slices = np.moveaxis(tensor, outer, -2)
        partial = np.empty((rank, *slices.shape[:-2], n_subjects), np.float32)
        np.matmul(margins[outer].astype(np.float32), slices, out=np.moveaxis(partial, 0, -2))
        inner = [axis for axis in axes if axis != outer]
        for axis in inner if outer else inner[::-1]:
            design = partial
            for other in (other for other in inner if other != axis):
                n_before = margins[axis].shape[1] if axis < other else 1
                n_summed = margins[other].shape[1]
                n_after = math.prod(design.shape[1:]) // (n_before * n_summed)
                design = design.reshape(rank, n_before, n_summed, n_after)
                design = margins[other].astype(np.float32)[:, None, None] @ design
            yield axis, design.reshape(*margins[axis].shape, n_subjects)
