"""Corrects a low-rank map at its edges, where a few outer products fit a round shape worst.

Like a finer level of a multiscale model, this takes each drawn map as given. A voxel departs from
it by a normal term whose variance is proportional to the mean map's local variance, and whose
mean comes from its neighbours. The proportion and the blur are the likeliest under the data.
"""

from typing import NamedTuple

import numpy as np
from scipy import ndimage
from scipy.optimize import minimize

from neuromultiscale.models.lowrank.peaks import box_peaks
from neuromultiscale.models.lowrank.products import Products
from neuromultiscale.models.lowrank.scans import Problem

_NEAR, _NEIGHBOURS = 0.8, 1.0  # SDs of Gaussian kernels, in voxels.
_SHARED = 0.3  # How much of a departure's variance its neighbours share.
_LEAST_SD = 0.1  # Of a voxel's effect, in standard errors of its own estimate.


class Correction(NamedTuple):
    """A corrected draw is `kept * draw + offset`, plus normal noise with this `sd`."""

    kept: np.ndarray
    offset: np.ndarray
    sd: np.ndarray


def _near(values: np.ndarray, in_use: np.ndarray) -> np.ndarray:
    total, weight = (ndimage.gaussian_filter(own, _NEAR) for own in (values * in_use, 1.0 * in_use))
    return total / np.maximum(weight, 1e-9)


def _neighbours(errors: np.ndarray, precision: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The weighted mean of the errors around each voxel, without its own, and its variance."""
    offsets = np.indices((5,) * errors.ndim) - 2
    kernel = np.exp(-0.5 * (offsets**2).sum(axis=0) / _NEIGHBOURS**2) * offsets.any(axis=0)
    total, weight, squares = (
        ndimage.correlate(values, own, mode="constant")
        for values, own in [
            (errors * precision, kernel),
            (precision, kernel),
            (precision, kernel**2),
        ]
    )
    weight = np.maximum(weight, 1e-9)
    return total / weight, np.where(squares > 0, squares / weight**2, np.inf)


def _correction(
    mean: np.ndarray,
    variance: np.ndarray,
    errors: np.ndarray,
    precision: np.ndarray,
    inflation: float,
) -> Correction:
    """From maps of the draws' moments, and of the separate estimates less that mean.

    `precision` is the estimates', and is zero where there is no data. The result is for the rest.
    """
    in_use = precision > 0
    near = _near(mean, in_use)
    rough, blur = (_near(mean**2, in_use) - near**2).clip(0)[in_use], (near - mean)[in_use]
    own, noise, variance = errors[in_use], 1 / precision[in_use], variance[in_use]

    def deviance(amounts: np.ndarray) -> float:
        total = noise + amounts[0] * rough
        return (np.log(total / noise) + ((own - amounts[1] * blur) ** 2 + variance) / total).sum()

    size, blurring = minimize(deviance, [0.5, 0.2], bounds=[(0, 4), (0, 0.5)]).x
    around, unsure = _neighbours(errors - blurring * (near - mean), precision)
    shared = _SHARED * size * rough
    expected = blurring * blur + around[in_use] * shared / (shared + inflation * unsure[in_use])
    taken = size * rough / (size * rough + noise)
    offset = (1 - taken) * expected + taken * (mean[in_use] + own)
    return Correction(1 - taken, offset, np.sqrt((taken + _LEAST_SD**2) * noise))


def correct_map(problem: Problem, margins: np.ndarray, predictor: int) -> tuple[Correction, float]:
    """In the sampler's units. Also returns the largest squared z score of the errors left."""
    shape, (patterns, _, inflation, z_variance) = problem.sampler.shape, problem.calibration
    precision, (mean, variance) = problem.precision[predictor].reshape(shape), np.zeros((2, *shape))
    in_use, draws = precision > 0, Products(margins, shape).in_blocks(np.flatnonzero(precision))
    mean[in_use], variance[in_use] = np.hstack([[own.mean(0), own.var(0)] for own in draws])
    z = (problem.estimates[predictor].reshape(shape) - mean) * np.sqrt(precision)
    z -= (patterns @ z.ravel() @ patterns).reshape(shape)
    errors = z / np.sqrt(np.where(in_use, precision, np.inf))
    correction = _correction(mean, variance, errors, precision / z_variance, inflation)
    change = (correction.kept - 1) * mean[in_use] + correction.offset
    z[in_use] -= change * np.sqrt(precision[in_use])
    return correction, box_peaks(z.reshape(1, -1), in_use).max() / inflation
