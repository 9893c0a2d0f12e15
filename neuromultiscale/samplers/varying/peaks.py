"""A first proposal, from Laplace's approximation at the posterior's modes and along its ridges."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.optimize import minimize
from scipy.special import softmax

from neuromultiscale.samplers.varying.posterior import Posterior
from neuromultiscale.samplers.varying.proposal import Proposal, component, floored, log_volumes

_FIRST_STARTS = ((0.075, 0.1), (0.75, 1.0))  # These multiply the prior's median ranges and noise.
_RANDOM_STARTS = 2
_MOST_ROWS_FOR_RANDOM = 1500
_NEGLIGIBLE = 12.0  # A peak whose log density is this much below the highest is left out.
_NOISE_SHARES = (0.6, 0.2)
_SHORT_RANGES = (0.15, 0.5)  # These are for the first domain and the second.
_LONGER = 2.5
_FADED = 0.1
_RIDGE_PRECISION = 2.0  # Along a ridge, it confines a component to its own stretch.


class _Peak(NamedTuple):
    """The highest point near a start. On a ridge, the parameter that is `pinned` did not move."""

    density: float
    point: np.ndarray
    pinned: int | None


def _starts(posterior: Posterior, rng: Generator) -> np.ndarray:
    """Return the parameters from which to search for modes."""
    median = posterior.structure.unpack(posterior.mean)
    starts = []
    for range_factor, noise_factor in _FIRST_STARTS:
        start = median._replace(ranges=range_factor * median.ranges)
        start = start._replace(noise_sd=noise_factor * median.noise_sd)
        starts.append(posterior.structure.pack(start))
    count = _RANDOM_STARTS if posterior.design.n_rows <= _MOST_ROWS_FOR_RANDOM else 0
    random_starts = rng.normal(posterior.mean, 0.6 * posterior.sd, (count, posterior.mean.size))
    return np.vstack([starts, random_starts])


def _climb(posterior: Posterior, start: np.ndarray, pinned: int | None = None) -> _Peak:
    def loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        density, gradient = posterior.with_gradient(parameters)
        return -density / posterior.power, -gradient / posterior.power

    bounds = posterior.bounds.T.copy()
    if pinned is not None:
        bounds[pinned] = start[pinned]
    tolerance = 1e-5 if pinned is None else 1e-4
    stop = {"ftol": tolerance / posterior.power, "maxcor": 30, "maxiter": 200}
    fit = minimize(loss, start, jac=True, bounds=bounds, options=stop)
    return _Peak(-fit.fun * posterior.power, fit.x, pinned)


def _ridges(posterior: Posterior, mode: _Peak) -> Iterator[_Peak]:
    """Follow the three kinds of ridge, which can hold mass far from any mode.

    A process of short range can stand in for the noise. A process looks much the same when its
    ranges and its loadings grow together. And a weak process can fade away, whatever its ranges.
    """
    structure = posterior.structure
    best = structure.unpack(mode.point)
    last = structure.n_varying - 1
    for share in _NOISE_SHARES:
        start = structure.unpack(mode.point)._replace(noise_sd=share * best.noise_sd)
        taken_over = best.noise_sd * math.sqrt(1 - share**2)
        start.loadings[last, last] = math.hypot(best.loadings[last, last], taken_over)
        start.ranges[last] = best.ranges[last].clip(max=_SHORT_RANGES[: structure.n_domains])
        peak = _climb(posterior, structure.pack(start), structure.noise_index)
        yield peak
        if peak.density < mode.density - _NEGLIGIBLE:
            break
    for process in range(structure.n_varying):
        start = structure.unpack(mode.point)
        start.ranges[process] *= _LONGER
        start.loadings[:, process] *= _LONGER
        yield _climb(posterior, structure.pack(start), process)
        start = structure.unpack(mode.point)
        start.ranges[process] = structure.unpack(posterior.mean).ranges[process]
        start.loadings[process, process] *= _FADED
        yield _climb(posterior, structure.pack(start), process)


def _curvature(posterior: Posterior, peak: _Peak) -> np.ndarray:
    """Return the factor of Laplace's approximation, with no direction wider than the prior."""
    step = 1e-4
    shifted = [posterior.with_gradient(peak.point + step * row)[1] for row in np.diag(posterior.sd)]
    hessian = (posterior.with_gradient(peak.point)[1] - np.array(shifted)) * posterior.sd / step
    precisions, directions = np.linalg.eigh((hessian + hessian.T) / 2)
    root = directions * np.sqrt(precisions.clip(1, 1e12)) / posterior.sd[:, None]
    precision = root @ root.T
    if peak.pinned is not None:
        precision[peak.pinned, peak.pinned] += _RIDGE_PRECISION
    return np.linalg.cholesky(np.linalg.inv(precision))


def laplace_proposal(posterior: Posterior, rng: Generator) -> Proposal:
    """Put a component at each distinct peak that matters, and last a wide one, for plateaus."""
    modes = [_climb(posterior, start) for start in _starts(posterior, rng)]
    modes.sort(key=lambda peak: -peak.density)
    kept: list[tuple[float, np.ndarray, np.ndarray]] = []
    for peak in [*modes, *_ridges(posterior, modes[0])]:
        gaps = (np.linalg.norm(np.linalg.solve(root, peak.point - at)) for _, at, root in kept)
        if peak.density > modes[0].density - _NEGLIGIBLE and min(gaps, default=math.inf) > 1.5:
            kept.append((peak.density, peak.point, _curvature(posterior, peak)))
    densities, centres, factors = map(np.array, zip(*kept, strict=True))
    # These masses are rough, so they count only by their square roots.
    weights = floored(softmax((densities + log_volumes(factors)) / 2))
    precision = np.linalg.inv(factors[0] @ factors[0].T) / 9 + np.diag(posterior.sd**-2) / 2
    wide = component(centres[0], np.linalg.cholesky(np.linalg.inv(precision)))
    return Proposal(weights, centres, factors).mixed_with(wide, 0.15)
