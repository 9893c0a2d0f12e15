"""From symmetric matrices to an estimate at each edge."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.special import expit

from neuromultiscale.errors import InputError, counted, report
from neuromultiscale.models.lowrank.design import Design
from neuromultiscale.models.lowrank.response import Separate
from neuromultiscale.models.points.values import blocks

# An edge must differ from its commonest value in so many subjects.
LEAST_DIFFERING = 5
PERMUTATIONS = 999


class Edges(NamedTuple):
    """`residuals` are (subjects, edges), in single precision and of unit variance, or all zero."""

    separate: Separate
    residuals: np.ndarray
    slopes: np.ndarray  # (predictors, edges): by least squares, in the units of the residuals.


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
    return coef.T, (chance * (1 - chance)).mean(axis=0) ** -0.5


def _usable(values: np.ndarray) -> np.ndarray:
    differing = (values != np.median(values, axis=0)).sum(axis=0)
    return np.isfinite(values).all(axis=0) & (differing >= LEAST_DIFFERING)


def regress_edges(edges: np.ndarray, design: Design, is_binary: bool) -> Edges:
    """`edges` is (subjects, edges)."""
    (n_subjects, size), matrix = edges.shape, design.matrix
    coef, sd = np.zeros((matrix.shape[1], size)), np.full(size, np.inf)
    residuals, slopes = np.zeros(edges.shape, np.float32), np.zeros((design.n_predictors, size))
    for block in blocks(size, max(n_subjects, matrix.shape[1] ** 2)):
        values = edges[:, block].astype(float)
        own = block.start + np.flatnonzero(usable := _usable(values))
        if own.size:
            coef[:, own], sd[own], errors = _least_squares(matrix, values[:, usable])
            residuals[:, own], slopes[:, own] = errors / sd[own], coef[: len(slopes), own] / sd[own]
            if is_binary:
                coef[:, own], sd[own] = _logistic(matrix, values[:, usable])
    if (count := int(np.isfinite(sd).sum())) < 3:
        raise InputError(
            f"Only {counted(count, 'edge')} of {size:,} vary between subjects and are complete."
        )
    if count < size:
        report(
            f"Left out {size - count:,} of {counted(size, 'edge')}, which have missing values or "
            f"are the same in all but {LEAST_DIFFERING - 1} subjects or fewer."
        )
    return Edges(Separate(np.isfinite(sd), coef, sd), residuals, slopes)


def whole_network_p(edges: Edges, design: Design, predictor: int, rng: Generator) -> float:
    """A permutation test of the sum of the edges' squared partial correlations with a predictor.

    What the other columns leave of the predictor is permuted, and then cleared of them again.
    """
    others = np.linalg.qr(np.delete(design.matrix, predictor, axis=1))[0]
    own = design.matrix[:, predictor] - others @ (others.T @ design.matrix[:, predictor])
    gram = np.zeros((len(own), len(own)))
    for block in blocks(edges.residuals.shape[1], len(own)):
        rest = edges.residuals[:, block] + np.outer(own, edges.slopes[predictor, block])
        rest /= np.maximum(np.linalg.norm(rest, axis=0), 1e-12)
        gram += rest @ rest.T
    shams = np.array([own, *(rng.permutation(own) for _ in range(PERMUTATIONS))])
    shams -= shams @ others @ others.T
    sums = ((shams @ gram) * shams).sum(axis=1) / (shams**2).sum(axis=1)
    return float((~(sums < sums[0])).mean())
