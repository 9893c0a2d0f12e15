"""The coefficients given the covariance: normal, with closed-form moments.

Here it is the likelihood given the coefficients that is raised to a power. Raising the one without
them would sharpen their prior too, and the mean of a surface would seem far surer than it is.
"""

from collections.abc import Iterator
from typing import Literal

import numpy as np

from neuromultiscale.samplers.varying.covariance import Covariance, Rows, Structure
from neuromultiscale.samplers.varying.matrices import cross_products
from neuromultiscale.samplers.varying.posterior import Design, GlsSolution, solve

# SDs are those of the fitted value, or of an outcome in a new group. A mean alone is far quicker.
Spread = Literal["fitted", "outcome"] | None


def _solutions(
    rows: Rows, structure: Structure, power: float, parameters: np.ndarray
) -> Iterator[tuple[Covariance, GlsSolution]]:
    """Yield the covariance and the least-squares solution for each row of `parameters`."""
    design = Design(rows, structure)
    for covariance in map(structure.unpack, parameters):
        yield covariance, solve(design, covariance, power)


def fixed_effects(
    rows: Rows, structure: Structure, power: float, parameters: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the fixed effects' mean and a factor of their covariance, for each parameter draw."""
    solutions = _solutions(rows, structure, power, parameters)
    means, factors = zip(*(solved.fixed_effects() for _, solved in solutions), strict=True)
    return np.array(means), np.array(factors)


def krige(
    rows: Rows,
    structure: Structure,
    power: float,
    parameters: np.ndarray,
    new: Rows,
    spread: Spread,
) -> np.ndarray:
    """Return the means and SDs of `fixed @ effects + varying @ coefficients`.

    The result is (2, parameters, new rows). Without a `spread`, the SDs are zero.
    """
    design = Design(new._replace(groups=np.zeros(len(new.fixed))), structure)
    fixed = design.columns[:-1]
    moments = np.zeros((2, len(parameters), design.groups.size))
    for draw, (covariance, solved) in enumerate(_solutions(rows, structure, power, parameters)):
        terms = design.terms(covariance)
        known = solved.known() if spread else solved.known()[-1:]
        factor = solved.factor if spread else np.empty(0)
        products = cross_products(solved.terms, terms, known, factor, solved.work)
        effects, root = solved.fixed_effects()
        moments[0, draw] = effects @ fixed + products[-2]
        if spread:
            squares = terms.weights**2
            variance = (squares[: terms.n_shared].sum(axis=0) - products[-1]).clip(0)
            variance += ((root.T @ fixed - products[:-2]) ** 2).sum(axis=0)
            if spread == "outcome":
                variance += covariance.noise_sd**2 + squares[terms.n_shared :].sum(axis=0)
            moments[1, draw] = np.sqrt(variance)
    return moments[..., : design.n_rows]
