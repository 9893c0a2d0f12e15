"""From a series of tensors to the sampler's sufficient statistics."""

import math
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy import stats
from scipy.optimize import minimize_scalar
from scipy.signal import lfilter

from neuromultiscale.errors import InputError, counted, report
from neuromultiscale.memory import blocks
from neuromultiscale.models.lowrank.calibration import Calibration, calibrate, count_shams
from neuromultiscale.models.lowrank.design import Design
from neuromultiscale.models.lowrank.peaks import box_peaks, likely_boxes
from neuromultiscale.models.lowrank.response import Separate
from neuromultiscale.samplers.lowrank.response import ResponseSampler
from neuromultiscale.samplers.lowrank.series import Series, reduce_series, whiten

# The prior's unit, in standard errors of a typical entry's estimate.
_UNIT = 0.5
_RANKS = (16, 32, 64)
# A box of errors with a larger squared z score is something that the ranks had no room for.
MOST_MISFIT = 100.0
_SPIKE_CHANCE, _MOST_SPIKES = 1e-6, 8


class Scans(NamedTuple):
    """`residuals` are (scans, entries), in single precision and of unit variance, or all zero."""

    separate: Separate
    residuals: np.ndarray


def _despike(values: np.ndarray, hat: np.ndarray, n_spare: int) -> int:
    """In place, move values that normal noise would not give to their fit, and count them.

    A spike in a few neighbouring voxels, at the time of an event, would pass for activation.
    """
    count, free, own = 0, np.maximum(1 - hat.diagonal(), 1e-9), np.arange(values.shape[1])
    errors = values - hat @ values
    typical = np.median(abs(errors[free > 0.01]), axis=0) / 0.6745  # A censored scan has no error.
    limit = stats.t.isf(_SPIKE_CHANCE, 0.37 * n_spare) * np.maximum(typical, errors.std(axis=0) / 4)
    for _ in range(_MOST_SPIKES):  # One at a time, since a spike drags the fit from other scans.
        worst = abs(errors).argmax(axis=0)
        largest = errors[worst, np.arange(own.size)]
        is_spike = abs(largest) > limit[own]
        own, worst = own[is_spike], worst[is_spike]
        values[worst, own] -= largest[is_spike] / free[worst]
        count, errors = count + own.size, values[:, own] - hat @ values[:, own]
    return count


def regress_scans(Y: np.ndarray, design: Design, inside: np.ndarray) -> Scans:
    """Ordinary least squares at each entry that is inside the mask, complete, and not constant."""
    matrix, size = design.matrix, inside.size
    coef, sd = np.zeros((matrix.shape[1], size)), np.full(size, np.inf)
    residuals, solver = np.zeros((len(Y), size), np.float32), np.linalg.pinv(matrix)
    hat, n_spikes = matrix @ solver, 0
    for block in blocks(size, len(Y)):
        entries = block.start + np.flatnonzero(inside[block])
        values = Y[:, *np.unravel_index(entries, Y.shape[1:])].astype(float)
        usable = np.isfinite(values).all(axis=0) & (values != values[0]).any(axis=0)
        entries, values = entries[usable], values[:, usable]
        n_spikes += _despike(values, hat, design.n_spare)
        coef[:, entries] = solver @ values
        errors = values - matrix @ coef[:, entries]
        own = np.sqrt((errors**2).sum(axis=0) / design.n_spare)
        sd[entries] = own = np.maximum(own, 1e-6 * values.std(axis=0))
        residuals[:, entries] = errors / own
    if (count := int(np.isfinite(sd).sum())) < 2:
        raise InputError("Nearly every voxel is constant, missing, or outside the mask.")
    if count < inside.sum():
        report(
            f"Left out {inside.sum() - count:,} of {counted(inside.sum(), 'voxel')}, constant or "
            "with missing values."
        )
    if n_spikes > 5 + 10 * _SPIKE_CHANCE * count * len(Y):
        report(f"Replaced {counted(n_spikes, 'spike')} in single voxels and scans by their fit.")
    return Scans(Separate(np.isfinite(sd), coef, sd), residuals)


def _likeliest_phi(series: Series, n_entries: int) -> float:
    """By restricted maximum likelihood."""

    def deviance(phi: float) -> float:
        solved = series.solve(phi)
        normaliser = solved.log_normaliser - 0.5 * np.linalg.slogdet(solved.precision)[1]
        squares = max(solved.squares, 1e-12 * n_entries)
        return (series.n_free - series.n_predictors) * math.log(squares) - 2 * normaliser

    return minimize_scalar(deviance, bounds=(-0.99, 0.99), method="bounded").x


def _shams(design: Design, rng: Generator) -> np.ndarray:
    """Random series that change as slowly as the predictors, since slow noise may be stronger."""
    own = design.matrix[:, : design.n_predictors]
    lags = ((own[1:] * own[:-1]).sum(axis=0) / len(own)).clip(-0.95, 0.95)
    return np.column_stack(
        [
            lfilter([1], [1, -lags[number % lags.size]], rng.standard_normal(len(own)))
            for number in range(count_shams(design.n_spare))
        ]
    )


def _calibrate(
    residuals: np.ndarray, design: Design, phi: float, shape: tuple[int, ...], rng: Generator
) -> Calibration:
    """It whitens the residuals in place."""
    matrix = whiten(design.matrix, phi)
    basis, squares = np.linalg.qr(matrix)[0].astype(np.float32), 0.0
    for block in blocks(residuals.shape[1], len(residuals)):
        own = whiten(residuals[:, block], phi)
        residuals[:, block] = own = own - basis @ (basis.T @ own)
        squares += float((own**2).sum(dtype=float))
    in_use = np.reshape(residuals.any(axis=0), shape)
    residuals /= math.sqrt(squares / design.n_spare / in_use.sum())
    shams = [whiten(_shams(design, rng), phi) for _ in range(2)]
    return calibrate(residuals, matrix, shams, partial(box_peaks, in_use=in_use), rng)


class Problem(NamedTuple):
    sampler: ResponseSampler
    calibration: Calibration
    estimates: np.ndarray  # (predictors, entries): by generalised least squares.
    precision: np.ndarray  # Of each, on its own.
    units: np.ndarray  # One unit of each predictor's map, in the user's units.


def set_up(scans: Scans, design: Design, shape: tuple[int, ...], rng: Generator) -> Problem:
    """`shape` has three axes."""
    (in_use, coef, sd), own = scans.separate, slice(design.n_predictors)
    series, statistics = reduce_series(design.matrix, own.stop, scans.residuals, 1.0 * in_use)
    solved = series.solve(phi := _likeliest_phi(series, int(in_use.sum())))
    variance = solved.squares / design.n_spare / in_use.sum()
    calibration = _calibrate(scans.residuals, design, phi, shape, rng)

    # The response is now in units of a typical entry's innovations, and the predictors such that
    # their estimates have a standard error near 1 / _UNIT.
    typical = np.median(sd[in_use]) * math.sqrt(variance)
    errors = np.sqrt(calibration.inflation * np.linalg.inv(solved.precision).diagonal())
    stretch = np.ones(design.matrix.shape[1])
    stretch[own] = _UNIT * errors
    relative = np.where(in_use, sd, 0) / typical
    series = series.rescaled(stretch, 1 / variance)
    statistics *= np.append(stretch, [1, 1])[:, None] * relative
    weight = ((typical / sd) ** 2 / variance).astype(np.float32)
    ordinary, solved = (coef[own] / typical / stretch[own, None]).astype("f4"), series.solve(phi)
    estimates = ordinary + solved.shift.astype("f4") @ statistics
    precision = weight / np.linalg.inv(solved.precision).diagonal()[:, None]
    scores = (estimates * np.sqrt(precision)).reshape(-1, *shape)
    boxes = [likely_boxes(z, in_use.reshape(shape)) for z in scores]
    noise, inflation = calibration.as_noise(weight, solved.precision), calibration.inflation
    sampler = ResponseSampler(shape, ordinary, statistics, series, noise, inflation, phi, boxes)
    units = typical * stretch[own] / design.scales
    return Problem(sampler, calibration, estimates, precision, units)


def enough_rank(sampler: ResponseSampler, n_moves: int, rng: Generator) -> int:
    """Judging by one run of each."""
    in_use = sampler.noise.weight.reshape(sampler.shape) > 0
    for rank in _RANKS[:-1]:
        *_, (_, errors) = replace(sampler, rank=rank, n_moves=n_moves).run(rng)
        if box_peaks(errors, in_use).max() < MOST_MISFIT:
            return rank
    return _RANKS[-1]
