"""The coefficients given the covariance: normal, with closed-form moments.

Here it is the likelihood given the coefficients that is raised to a power. Raising the one without
them would sharpen their prior too, and the mean of a surface would seem far surer than it is.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from neuromultiscale.samplers.varying.covariance import Covariance, Rows, Structure
from neuromultiscale.samplers.varying.matrices import cross_products
from neuromultiscale.samplers.varying.posterior import FactorSpace, GlsSolution, PaddedRows, solve


class Regressions(NamedTuple):
    """All that a mean needs, for each draw of the covariance.

    Attributes
    ----------
    effects, factors
        They are the fixed effects' mean, and a factor of their covariance.
    weights
        They are the residuals, times the inverse of the rows' covariance.
    """

    effects: np.ndarray
    factors: np.ndarray
    weights: np.ndarray


def _solutions(
    design: PaddedRows, power: float, parameters: np.ndarray, work: FactorSpace
) -> Iterator[tuple[Covariance, GlsSolution]]:
    """Yield the covariance and the least-squares solution for each row of `parameters`."""
    for covariance in map(design.structure.unpack, parameters):
        yield covariance, solve(design, covariance, power, work)


def regress(rows: Rows, structure: Structure, power: float, parameters: np.ndarray) -> Regressions:
    """Regress the values on the fixed terms, for each row of `parameters`."""
    design = PaddedRows(rows, structure)
    solutions = _solutions(design, power, parameters, FactorSpace(design))
    found = [(*solved.fixed_effects(), solved.known()[-1]) for _, solved in solutions]
    return Regressions(*map(np.array, zip(*found, strict=True)))


def krige_mean(
    rows: Rows,
    structure: Structure,
    power: float,
    parameters: np.ndarray,
    new: Rows,
    regressions: Regressions | None,
) -> np.ndarray:
    """Return the mean of each new row, over the parameters' draws.

    Given their `regressions`, it factors no matrix.
    """
    effects, _, weights = regressions or regress(rows, structure, power, parameters)
    design = PaddedRows(rows, structure)
    targets = PaddedRows(new, structure)
    panels = FactorSpace(design).panels
    total = np.zeros(targets.groups.size)
    for covariance, known in zip(map(structure.unpack, parameters), weights, strict=True):
        terms = design.terms(covariance), targets.terms(covariance)
        total += cross_products(*terms, known[None], np.empty(0), panels)[0]
    return new.fixed @ effects.mean(axis=0) + total[: targets.n_rows] / len(parameters)


def krige(
    rows: Rows, structure: Structure, power: float, parameters: np.ndarray, new: Rows, noisy: bool
) -> np.ndarray:
    """Return the means and SDs of `fixed @ effects + varying @ coefficients`.

    The result is (2, parameters, new rows). If `noisy`, the SDs are those of an outcome in a new
    group.
    """
    design = PaddedRows(rows, structure)
    targets = PaddedRows(new, structure)
    work = FactorSpace(design)
    fixed = targets.columns[:-1]
    moments = np.empty((2, len(parameters), targets.groups.size))
    for draw, (covariance, solved) in enumerate(_solutions(design, power, parameters, work)):
        terms = targets.terms(covariance)
        products = cross_products(solved.terms, terms, solved.known(), solved.factor, work.panels)
        effects, root = solved.fixed_effects()
        squares = terms.weights**2
        variance = (squares[: terms.n_shared].sum(axis=0) - products[-1]).clip(0)
        variance += ((root.T @ fixed - products[:-2]) ** 2).sum(axis=0)
        if noisy:
            variance += covariance.noise_sd**2 + squares[terms.n_shared :].sum(axis=0)
        moments[:, draw] = effects @ fixed + products[-2], np.sqrt(variance)
    return moments[..., : targets.n_rows]
