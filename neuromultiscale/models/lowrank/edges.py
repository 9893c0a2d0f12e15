"""From symmetric matrices to an estimate at each edge."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.special import expit, logit

from neuromultiscale.errors import InputError, counted, report
from neuromultiscale.memory import blocks
from neuromultiscale.models.lowrank.design import Design
from neuromultiscale.models.lowrank.response import Separate

LEAST_DIFFERING = 5  # An edge must differ from its median in so many subjects.
PERMUTATIONS = 999
_ROWS_A_TERM, _MOST_RATIO = 8, 10.0  # Of the model of subjects' noise.


class Edges(NamedTuple):
    """`residuals` are (subjects, edges), in single precision and of unit variance, or all zero."""

    design: Design  # With its rows weighted, as the residuals' are.
    separate: Separate
    residuals: np.ndarray
    p_values: list[float]  # For each predictor, of the whole network.


def shuffled(predictor: np.ndarray, count: int, rng: Generator) -> np.ndarray:
    """(count, subjects) shams that are fair if the subjects' noise is alike."""
    return rng.permuted(np.tile(predictor, (count, 1)), axis=1)


def flipped(predictor: np.ndarray, count: int, rng: Generator) -> np.ndarray:
    """The same, if each subject's noise is symmetric."""
    return predictor * rng.choice([-1, 1], (count, predictor.size))


def _least_squares(
    edges: np.ndarray, in_use: np.ndarray, matrix: np.ndarray, roots: np.ndarray
) -> Iterator[tuple[np.ndarray, ...]]:
    """For a few edges at a time: which, their coefficients, noise SDs and scaled residuals."""
    weighted, places = matrix * roots[:, None], np.flatnonzero(in_use)
    solver, n_spare = np.linalg.pinv(weighted), len(matrix) - matrix.shape[1]
    for block in blocks(places.size, len(matrix)):
        values = edges[:, places[block]] * roots[:, None]
        errors = values - weighted @ (coef := solver @ values)
        sd = np.maximum(np.sqrt((errors**2).sum(axis=0) / n_spare), 1e-6 * values.std(axis=0))
        yield places[block], coef, sd, errors / sd


def _variances(edges: np.ndarray, in_use: np.ndarray, design: Design) -> np.ndarray:
    """How noisy each subject is, as far as the predictors foretell it: a gamma regression.

    A small group that is noisier than the rest, as patients who moved are, would seem to differ.
    """
    matrix, own = design.matrix, design.matrix[:, : design.n_predictors]
    fits = _least_squares(edges, in_use, matrix, np.ones(len(matrix)))
    squares = sum((errors**2).sum(axis=1) for *_, errors in fits)
    squares = squares / np.maximum(1 - (np.linalg.qr(matrix).Q ** 2).sum(axis=1), 0.05)
    terms = np.c_[np.ones(len(own)), own.clip(-3, 3), own.clip(-3, 3) ** 2]
    terms = terms[:, : max(len(own) // _ROWS_A_TERM, 1 + own.shape[1])]
    smoother, logs = terms @ np.linalg.pinv(terms, 1e-6), np.zeros(len(own))
    for _ in range(20):
        logs = smoother @ (logs + (squares / squares.mean() / np.exp(logs) - 1).clip(max=3) / 2)
    return np.exp(logs).clip(1 / _MOST_RATIO, _MOST_RATIO)


def _bounded_leverage(design: Design) -> np.ndarray:
    """Weights under which nobody has more say in an effect than the third most extreme subject."""
    pulls = np.linalg.pinv(design.matrix)[: design.n_predictors] ** 2
    third = np.maximum(np.sort(pulls, axis=1)[:, [-3]], 1e-3 * pulls.max(axis=1, keepdims=True))
    return (third / np.maximum(pulls, third)).min(axis=0)


def _as_log_odds(
    values: np.ndarray, design: Design, coef: np.ndarray, sd: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The discriminant estimate, whose z score is that of least squares, and so is fair if null.

    The intercept makes the mean probability right.
    """
    coef, share = coef / np.maximum(sd, 0.05) ** 2, values.mean(axis=0)
    coef[design.n_predictors] = logit(share)
    for _ in range(15):
        chance = expit(design.matrix @ coef)
        slope = (chance * (1 - chance)).mean(axis=0) + 1e-9
        coef[design.n_predictors] += ((share - chance.mean(axis=0)) / slope).clip(-2, 2)
    return coef, sd / np.maximum(sd, 0.05) ** 2


def _usable(edges: np.ndarray) -> np.ndarray:
    parts = (edges[:, block] for block in blocks(edges.shape[1], len(edges)))
    differing = np.concatenate([(own != np.median(own, axis=0)).sum(axis=0) for own in parts])
    in_use, size = np.isfinite(edges).all(axis=0) & (differing >= LEAST_DIFFERING), edges.shape[1]
    if (count := int(in_use.sum())) < 3:
        raise InputError(
            f"Only {counted(count, 'edge')} of {size:,} vary between subjects and are complete."
        )
    if count < size:
        report(
            f"Left out {size - count:,} of {counted(size, 'edge')}, which have missing values or "
            f"are the same in all but {LEAST_DIFFERING - 1} subjects or fewer."
        )
    return in_use


def _whole_network_p(
    edges: np.ndarray,
    in_use: np.ndarray,
    matrix: np.ndarray,
    predictor: int,
    roots: np.ndarray,
    rng: Generator,
) -> float:
    """A permutation test of the sum of the edges' squared partial correlations with a predictor.

    What the other columns leave of the predictor is permuted, and then cleared of them again.
    The same is done with flips of sign, and the larger p value counts.
    """
    rest, own = np.delete(matrix, predictor, axis=1), roots * matrix[:, predictor]
    gram = sum(errors @ errors.T for *_, errors in _least_squares(edges, in_use, rest, roots))
    others = np.linalg.qr(rest * roots[:, None]).Q
    own -= others @ (others.T @ own)
    p_values = []
    for shams in (shuffled(own, PERMUTATIONS, rng), flipped(own, PERMUTATIONS, rng)):
        shams = np.vstack([own, shams - shams @ others @ others.T])
        sums = ((shams @ gram) * shams).sum(axis=1) / (shams**2).sum(axis=1)
        p_values.append(float((~(sums < sums[0])).mean()))
    return max(p_values)


def regress_edges(edges: np.ndarray, design: Design, is_binary: bool, rng: Generator) -> Edges:
    """`edges` is (subjects, edges)."""
    in_use, size, matrix = _usable(edges), edges.shape[1], design.matrix
    variances = _variances(edges, in_use, design)
    roots, predictors = np.sqrt(variances.mean() / variances), range(design.n_predictors)
    p_values = [_whole_network_p(edges, in_use, matrix, own, roots, rng) for own in predictors]
    roots *= np.sqrt(_bounded_leverage(design))
    coef, sd = np.zeros((matrix.shape[1], size)), np.full(size, np.inf)
    residuals = np.zeros(edges.shape, np.float32)
    for own, *fit in _least_squares(edges, in_use, matrix, roots):
        coef[:, own], sd[own], residuals[:, own] = fit
        if is_binary:
            coef[:, own], sd[own] = _as_log_odds(edges[:, own], design, coef[:, own], sd[own])
    weighted = design._replace(matrix=matrix * roots[:, None])
    return Edges(weighted, Separate(in_use, coef, sd), residuals, p_values)
