"""From the estimates at each edge to the sampler of a network's nodes."""

from itertools import cycle, islice, product

import numpy as np

from neuromultiscale.models.lowrank.calibration import calibrate, count_shams
from neuromultiscale.models.lowrank.design import Design
from neuromultiscale.models.lowrank.edges import Edges, flipped, shuffled
from neuromultiscale.models.lowrank.peaks import subnetwork_peaks
from neuromultiscale.samplers.lowrank.network import NetworkSampler

_SWEEPS = 10  # For each draw.
_SETS_OF_SHAMS = 8
_SD_RANGE = 2.0  # An edge whose noise is further than this factor from typical is rescaled.


def _shams(design: Design, rng: np.random.Generator) -> np.ndarray:
    kinds = cycle(product(design.matrix.T[: design.n_predictors], [shuffled, flipped]))
    shams = np.hstack([sham(x, 1, rng).T for x, sham in islice(kinds, count_shams(design.n_spare))])
    return shams + rng.normal(0, 1e-3, shams.shape)  # So that none repeats another.


def build_sampler(
    edges: Edges, is_binary: bool, rank: int, rng: np.random.Generator
) -> tuple[NetworkSampler, np.ndarray, float]:
    """Also returns the (predictors, edges) units of its effects, and the inflation."""
    design = edges.design
    (in_use, coef, sd), own = edges.separate, design.matrix[:, : design.n_predictors]
    shams = [_shams(design, rng) for _ in range(_SETS_OF_SHAMS)]
    calibration = calibrate(edges.residuals, design.matrix, shams, subnetwork_peaks, rng)

    typical, sd = np.median(sd[in_use]), np.where(in_use, sd, 1.0)
    relative = sd / typical if is_binary else (sd / typical).clip(1 / _SD_RANGE, _SD_RANGE)
    covariance = np.linalg.inv(design.matrix.T @ design.matrix)[: own.shape[1], : own.shape[1]]
    errors = np.sqrt(calibration.inflation * covariance.diagonal())
    units = np.outer(errors, sd / relative)
    precision = np.linalg.inv(covariance) * np.outer(errors, errors)
    noise = calibration.as_noise(in_use / relative**2, precision)
    estimates = coef[: own.shape[1]] / units
    sampler = NetworkSampler(estimates, precision / calibration.inflation, noise, rank, _SWEEPS)
    return sampler, units / design.scales[:, None], calibration.inflation
