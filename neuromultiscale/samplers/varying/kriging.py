"""The coefficients given the covariance: normal, with closed-form moments.

Here it is the likelihood given the coefficients that is raised to a power. Raising the one without
them would sharpen their prior too, and the mean of a surface would seem far surer than it is.
"""

from collections.abc import Iterator

import numpy as np

from neuromultiscale.memory import blocks
from neuromultiscale.samplers.varying.covariance import (
    Covariance,
    Rows,
    Structure,
    shared_part,
    squared_distances,
    strips_of,
)
from neuromultiscale.samplers.varying.posterior import Solved, solve, whiten


def _solutions(
    rows: Rows, structure: Structure, power: float, parameters: np.ndarray
) -> Iterator[tuple[Covariance, Solved]]:
    strips = strips_of(rows, structure)
    for covariance in map(structure.unpack, parameters):
        yield covariance, solve(rows, strips, covariance, structure.smoothness, power)


def fixed_effects(
    rows: Rows, structure: Structure, power: float, parameters: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each row of `parameters`: their mean, and a factor of their covariance."""
    solutions = (solved for _, solved in _solutions(rows, structure, power, parameters))
    inverses, projections = zip(
        *((np.linalg.inv(own.triangle), own.projection) for own in solutions), strict=True
    )
    return np.einsum("dij,dj->di", inverses, projections), np.array(inverses)


def _noise_variance(new: Rows, covariance: Covariance, structure: Structure) -> np.ndarray:
    variance = np.full(
        len(new.fixed), covariance.noise_sd**2 + (covariance.group_sds[:1] ** 2).sum()
    )
    for terms, sd in zip(structure.group_terms, covariance.group_sds[1:], strict=True):
        variance += sd**2 * (new.fixed[:, terms] ** 2).sum(axis=1)
    return variance


def krige(
    rows: Rows, structure: Structure, power: float, parameters: np.ndarray, new: Rows, noisy: bool
) -> np.ndarray:
    """(2, parameters, new rows): the means and SDs of `fixed @ effects + varying @ coefficients`.

    If `noisy`, the SDs are those of an outcome in a new group.
    """
    moments = np.empty((2, len(parameters), len(new.fixed)))
    for draw, (covariance, solved) in enumerate(_solutions(rows, structure, power, parameters)):
        noise = noisy * _noise_variance(new, covariance, structure)
        for block in blocks(len(new.fixed), len(rows.fixed)):
            some = new.take(block)
            distances = squared_distances(some, rows)
            shared = shared_part(some, rows, distances, covariance, structure.smoothness)
            seen, fixed = whiten(solved.lower, shared.T), whiten(solved.triangle.T, some.fixed.T)
            unseen = ((some.varying @ covariance.loadings) ** 2).sum(axis=1) - (seen**2).sum(axis=0)
            variance = unseen.clip(0) + ((fixed - solved.basis.T @ seen) ** 2).sum(axis=0)
            means = solved.projection @ fixed + solved.residuals @ seen
            moments[:, draw, block] = means, np.sqrt(variance + noise[block])
    return moments
