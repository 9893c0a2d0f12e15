"""The joint model's prior and posterior on a tiny tree, worked out without its sampler."""

import math
from itertools import combinations, product
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln, logsumexp

from neuromultiscale.models.multiscale import joint

PARCELS = ["L_front", "L_back", "R_front", "R_back"]
TREE = {"side": list("LLRR"), "parcel": PARCELS}
# These are each candidate's regions, of L, R and the parcels, and its level.
REGIONS = [[0], [1], [0, 1], [2], [3], [4], [5], [2, 4], [3, 5]]
LEVEL = np.array([0, 0, 0, 1, 1, 1, 1, 1, 1])
IS_BILATERAL = np.array([len(regions) - 1 for regions in REGIONS])
TO_REGIONS = np.array([np.isin(range(6), regions) for regions in REGIONS], float)
TO_PARCELS = np.vstack([[1, 1, 0, 0], [0, 0, 1, 1], np.eye(4)])
GRID = np.array([0, 0.2, 0.4, 0.7, 1.5, 4])  # Of the background's variance.
GRID_PRIOR = np.array([0.4, 0.1, 0.1, 0.25, 0.1, 0.05])


def _log_urn(picks, concentration):
    counts = np.bincount(picks, minlength=len(concentration))
    total = gammaln(concentration.sum()) - gammaln(concentration.sum() + len(picks))
    return total + (gammaln(concentration + counts) - gammaln(concentration)).sum()


def focal_prior(most):
    """Return the slab variance of each candidate, or zero, in every model, and the log priors."""
    levels = (
        joint.LEVEL_CONCENTRATION * np.bincount(LEVEL) / len(LEVEL)
    )  # Both have few candidates.
    stratum = 2 * LEVEL + IS_BILATERAL
    variances = []
    logs = []
    for count in range(most + 1):
        log_count = np.log(joint.GROWTH[:count]).sum() + math.lgamma(count + 1)
        for members in map(list, combinations(range(9), count)):
            where = _log_urn(LEVEL[members], levels)
            where += _log_urn(IS_BILATERAL[members], joint.SIDE_CONCENTRATION)
            where -= np.log(np.bincount(stratum)[stratum[members]]).sum()
            for slabs in product(range(len(joint.SLAB_VARIANCES)), repeat=count):
                slabs = np.array(slabs, int)
                variances.append(np.bincount(members, joint.SLAB_VARIANCES[slabs], 9))
                logs.append(log_count + where + _log_urn(slabs, joint.SLAB_CONCENTRATION))
    return np.array(variances), np.array(logs) - logsumexp(logs)


class TreeDesign(NamedTuple):
    """The candidates and then the background's parcels, as standardised columns."""

    columns: np.ndarray
    to_regions: np.ndarray


def tree_design(adjusted):
    to_regions = np.vstack([TO_REGIONS, np.eye(6)[2:]])
    sums = adjusted @ (to_regions @ TO_PARCELS).T
    return TreeDesign(sums / sums.std(axis=0), to_regions / sums.std(axis=0)[:, None])


def prior_variances(most):
    """Return the prior variance of each column in every model, and the models' log priors."""
    focal, logs = focal_prior(most)
    background = np.tile(GRID / 4, len(focal))
    variances = np.c_[focal.repeat(len(GRID_PRIOR), axis=0), np.outer(background, [1] * 4)]
    return variances, np.add.outer(logs, np.log(GRID_PRIOR)).ravel()


def gaussian_posterior(X, y, fixed, most, noise_variance):
    """Return each model's variances and probability, and the regions' posterior means and SDs."""
    contrasts = np.linalg.svd(fixed)[0][:, fixed.shape[1] :]
    columns, to_regions = tree_design(contrasts @ contrasts.T @ X)
    Z = contrasts.T @ columns
    y = contrasts.T @ y
    variances, logs = prior_variances(most)
    covariance = np.eye(len(y)) + Z * variances[:, None] @ Z.T
    precision = np.linalg.inv(covariance)
    squares = y @ precision @ y
    logs = logs - np.linalg.slogdet(covariance)[1] / 2
    logs -= squares / noise_variance / 2 if noise_variance else len(y) / 2 * np.log(squares)
    weights = np.exp(logs - logsumexp(logs))
    gain = Z * variances[:, None] @ to_regions
    means = np.einsum("mi,mir->mr", precision @ y, gain)
    spread = variances @ to_regions**2 - (gain * (precision @ gain)).sum(axis=1)
    spread *= noise_variance or squares[:, None] / (len(y) - 2)
    mean = weights @ means
    return variances, weights, mean, np.sqrt(weights @ (spread + means**2) - mean**2)


def draw_prior(design, prior, unit, size, rng):
    """Return draws of the columns' variances, of the predictor and of the regions' coefficients."""
    variances, logs = prior
    variances = variances[rng.choice(len(logs), size, p=np.exp(logs))]
    coef = np.sqrt(unit * variances) * rng.standard_normal(variances.shape)
    return variances, coef @ design.columns.T, coef @ design.to_regions
