"""What one module of the multiscale model holds: its design, its prior and its state."""

import math
from typing import NamedTuple

import numpy as np

from neuromultiscale.samplers.numerics.cholesky import Factor

# Positions in `State.scales`.
VARIANCE, SLAB_SD, RATE = 0, 1, 2


class Prior(NamedTuple):
    """A region is zero, or with probability `rate` it is normal. NaN means learned.

    The normal is an independent slab, unless `g` makes it Zellner's g-prior.
    """

    rate: float = math.nan
    slab_sd: float = math.nan
    g: float = math.nan
    sparsity: float = 1.0  # A learned rate is Beta(1, sparsity).
    covariate_precision: float = 0.0  # Of the fixed columns after the first. Zero is flat.


class Module(NamedTuple):
    """One regression in the cascade."""

    design: np.ndarray  # (columns, padded subjects): the intercept, covariates, then regions.
    gram: np.ndarray  # `design @ design.T`. Only blocks and the g-prior have one.
    n_fixed: int  # The intercept and the covariates, which are always in.
    prior: Prior
    as_block: bool


class State(NamedTuple):
    """Where one chain stands in one module, and its work space."""

    coef: np.ndarray  # Exactly zero for regions that are out of the model.
    scales: np.ndarray
    offset: np.ndarray  # The coarser modules' predictor.
    predictor: np.ndarray  # `offset + coef @ design`
    weight: np.ndarray  # This and `score` are padded and in single precision, like the design.
    score: np.ndarray
    order: np.ndarray  # In which columns are visited. A block uses it as work space.
    spare_coef: np.ndarray
    spare_predictor: np.ndarray
    weighted: np.ndarray  # A column of a block, times the weights.
    precision: np.ndarray  # Of all the coefficients of a block.
    posterior_factor: Factor
    prior_factor: Factor  # Of `gram` over the regions in the model; the g-prior needs it.
