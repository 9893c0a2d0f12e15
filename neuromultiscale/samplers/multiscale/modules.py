"""What one module of the multiscale model holds: its design, its prior and its state."""

import math
from typing import NamedTuple

import numpy as np

from neuromultiscale.samplers.core.intercepts import Intercepts
from neuromultiscale.samplers.numerics.cholesky import Factor

VARIANCE, SLAB_SD, RATE = range(3)  # These are positions in `ModuleState.scales`.


class Prior(NamedTuple):
    """A region's coefficient is zero, or with probability `rate` it is normal.

    The normal is an independent slab, unless `g` makes it Zellner's g-prior. A `rate` or `slab_sd`
    of NaN is learned.

    Attributes
    ----------
    sparsity
        A learned rate is Beta(1, sparsity).
    covariate_precision
        It is the prior precision of the fixed columns after the first. Zero is flat.
    """

    rate: float = math.nan
    slab_sd: float = math.nan
    g: float = math.nan
    sparsity: float = 1.0
    covariate_precision: float = 0.0


class Module(NamedTuple):
    """One regression in the cascade.

    Attributes
    ----------
    design
        It is (columns, padded subjects), with the intercept, the covariates and then the regions.
    gram
        It is `design @ design.T`. Only blocks and the g-prior have one.
    n_fixed
        It counts the intercept and the covariates, which are always in the model.
    as_block
        If it is set, the coefficients are drawn jointly.
    """

    design: np.ndarray
    gram: np.ndarray
    n_fixed: int
    prior: Prior
    as_block: bool


class ModuleState(NamedTuple):
    """The state of one chain in one module, and its workspace.

    Attributes
    ----------
    coef
        It is exactly zero for regions that are out of the model.
    offset
        It is the coarser modules' predictor.
    predictor
        It is `offset + coef @ design`.
    weight, score
        They are padded and in single precision, like the design.
    order
        Columns are visited in this order.
    weighted
        It holds a column of a block, times the weights.
    precision
        It is the likelihood's precision of a block's coefficients. Only its diagonal is filled
        in, and the rows that `has_row` marks.
    entries
        It holds one column of a block's posterior precision.
    prior_factor
        It factors `gram` over the regions in the model, as the g-prior needs.
    """

    coef: np.ndarray
    scales: np.ndarray
    offset: np.ndarray
    predictor: np.ndarray
    weight: np.ndarray
    score: np.ndarray
    order: np.ndarray
    spare_coef: np.ndarray
    spare_predictor: np.ndarray
    weighted: np.ndarray
    precision: np.ndarray
    has_row: np.ndarray
    entries: np.ndarray
    posterior_factor: Factor
    prior_factor: Factor
    intercepts: Intercepts
