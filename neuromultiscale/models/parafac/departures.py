"""Lets each point depart from the low-rank map, which fits a box much better than a ball.

A departure is normal, with the variance that the mean low-rank map has among the point and its
neighbours. So it is large at an edge, and nothing where the map is flat. The data narrow it, as
in a regression of the residuals. Its mean stays zero, since fitting those adds noise to the map.
"""

import math

import numpy as np
from numpy.random import Generator
from scipy import ndimage

from neuromultiscale.memory import blocks
from neuromultiscale.models.design.adjusted import AdjustedPoints
from neuromultiscale.models.inference.outer_products import OuterProducts
from neuromultiscale.models.parafac.maps import TensorGrid
from neuromultiscale.samplers.core.intercepts import start_intercepts
from neuromultiscale.samplers.core.likelihoods import Outcome
from neuromultiscale.samplers.core.runner import Draws
from neuromultiscale.samplers.lowrank.ridge import working_data


def local_sds(coef: np.ndarray, grid: TensorGrid) -> np.ndarray:
    """Return the SD of `coef` among the points that are within a step of each along every axis."""

    def local_sum(values: np.ndarray | float) -> np.ndarray:
        tensor = np.zeros(grid.tensor_shape)
        tensor.flat[grid.tensor_entry] = values
        return ndimage.uniform_filter(tensor, 3, mode="constant").flat[grid.tensor_entry]

    count = local_sum(1.0)
    variance = local_sum(coef**2) / count - (local_sum(coef) / count) ** 2
    return np.sqrt(variance.clip(0))


def _working_precision(
    outcome: Outcome, predictors: np.ndarray, variances: np.ndarray, rng: Generator
) -> np.ndarray:
    """Return each row's precision, averaged over (draws, rows) predictors.

    For classes it is that of the latent outcome.
    """
    outcome = outcome._replace(intercepts=start_intercepts(outcome.intercepts.group))
    precision = np.zeros(predictors.shape[1])
    for predictor, drawn in zip(predictors, variances, strict=True):
        variance, _, root = working_data(outcome, predictor, drawn, 0.0, rng)
        precision += root**2 / variance
    return precision / len(predictors)


def posterior_sds(values: np.ndarray, prior_sds: np.ndarray, precision: np.ndarray) -> np.ndarray:
    """Return the posterior SDs of independent normal slopes on (points, rows) values.

    It works with the points or the rows, whichever are fewer.
    """
    n_points, n_rows = values.shape
    root = np.sqrt(precision)

    def design(block: slice) -> np.ndarray:
        return prior_sds[block, None] * values[block] * root

    if n_points <= n_rows:
        whole = design(slice(None))
        squares, axes = np.linalg.eigh(whole @ whole.T)
        return prior_sds * np.sqrt(axes**2 @ (1 / (1 + squares.clip(0))))
    parts = list(blocks(n_points, n_rows))
    squares, axes = np.linalg.eigh(sum(part.T @ part for part in map(design, parts)))
    whitening = axes / np.sqrt(1 + squares.clip(0))
    explained = np.concatenate([((design(block) @ whitening) ** 2).sum(axis=1) for block in parts])
    return prior_sds * np.sqrt((1 - explained).clip(0))


def departure_sds(
    draws: Draws,
    points: AdjustedPoints[TensorGrid],
    outcome: Outcome,
    fixed: np.ndarray,
    unit: float,
    rng: Generator,
) -> np.ndarray:
    """`outcome` and `fixed` are the sampler's, and `unit` takes its tensor to the user's units."""
    grid = points.geometry
    products = OuterProducts(draws["margins"], grid.tensor_shape)
    size = math.sqrt(points.n_points)  # The sampler's tensor is the values over this.
    predictors = np.concatenate(draws["fixed"])[:, 1] @ fixed.T
    low_rank = np.empty(points.n_points)
    for block in products.blocks(points.n_points):
        coef = products.at(grid.tensor_entry[block]) / size
        low_rank[block] = coef.mean(axis=0, dtype=float)
        predictors += coef @ points.values[block]
    variances = np.concatenate(draws["variance"])[:, 1]
    precision = _working_precision(outcome, predictors, variances, rng)
    return unit * size * posterior_sds(points.values, local_sds(low_rank, grid), precision)
