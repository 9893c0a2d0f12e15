"""From symmetric matrices to an estimate at each edge."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from neuromultiscale.errors import InputError, counted, report
from neuromultiscale.models.lowrank.design import Design
from neuromultiscale.models.lowrank.response import Separate
from neuromultiscale.models.points.values import blocks

# An edge must differ from its commonest value in so many subjects.
LEAST_DIFFERING = 5


class Edges(NamedTuple):
    """`residuals` are (subjects, edges), in single precision and of unit variance, or all zero."""

    separate: Separate
    residuals: np.ndarray


def _least_squares(matrix: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, ...]:
    coef = np.linalg.pinv(matrix) @ values
    errors = values - matrix @ coef
    sd = np.sqrt((errors**2).sum(axis=0) / (len(matrix) - len(coef)))
    return coef, np.maximum(sd, 1e-6 * values.std(axis=0)), errors


def _logistic(matrix: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, ...]:
    """With Firth's (1993) penalty, which keeps an edge finite that one group never has."""
    n_subjects, n_columns = matrix.shape
    products = (matrix[:, :, None] * matrix[:, None]).reshape(n_subjects, -1)
    coef, moving = np.zeros((values.shape[1], n_columns)), np.arange(values.shape[1])
    for _ in range(50):
        chance = expit(coef[moving] @ matrix.T)
        weight = np.maximum(chance * (1 - chance), 1e-9)
        inverse = np.linalg.inv((weight @ products).reshape(-1, n_columns, n_columns))
        leverage = weight * (inverse.reshape(len(moving), -1) @ products.T)
        score = (values.T[moving] - chance + leverage * (0.5 - chance)) @ matrix
        step = np.einsum("eij,ej->ei", inverse, score)
        size = abs(step @ matrix.T).max(axis=1)
        coef[moving] += step / np.maximum(size / 2, 1)[:, None]
        if not (moving := moving[size > 1e-4]).size:
            break
    chance = expit(matrix @ coef.T)
    sd = (chance * (1 - chance)).mean(axis=0) ** -0.5
    return coef.T, sd, _least_squares(matrix, values)[2]


def _usable(values: np.ndarray) -> np.ndarray:
    differing = (values != np.median(values, axis=0)).sum(axis=0)
    return np.isfinite(values).all(axis=0) & (differing >= LEAST_DIFFERING)


def regress_edges(edges: np.ndarray, design: Design, is_binary: bool) -> Edges:
    """`edges` is (subjects, edges)."""
    (n_subjects, size), matrix = edges.shape, design.matrix
    coef, sd = np.zeros((matrix.shape[1], size)), np.full(size, np.inf)
    residuals = np.zeros(edges.shape, np.float32)
    for block in blocks(size, max(n_subjects, matrix.shape[1] ** 2)):
        values = edges[:, block].astype(float)
        own = block.start + np.flatnonzero(usable := _usable(values))
        if own.size:
            regress = _logistic if is_binary else _least_squares
            coef[:, own], sd[own], errors = regress(matrix, values[:, usable])
            spread = np.sqrt((errors**2).sum(axis=0) / design.n_spare)
            residuals[:, own] = errors / np.maximum(spread, 1e-6 * values[:, usable].std(axis=0))
    if (count := int(np.isfinite(sd).sum())) < 3:
        raise InputError(
            f"Only {counted(count, 'edge')} of {size:,} vary between subjects and are complete."
        )
    if count < size:
        report(
            f"Left out {size - count:,} of {counted(size, 'edge')}, which have missing values or "
            f"are the same in all but {LEAST_DIFFERING - 1} subjects or fewer."
        )
    return Edges(Separate(np.isfinite(sd), coef, sd), residuals)
