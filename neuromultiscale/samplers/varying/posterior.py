"""The posterior of the covariance's parameters, with all the coefficients integrated out."""

import copy
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import lapack

from neuromultiscale.samplers.numerics.vectors import padded_zeros
from neuromultiscale.samplers.varying import matrices
from neuromultiscale.samplers.varying.covariance import Covariance, Rows, Structure, below_diagonal
from neuromultiscale.samplers.varying.matrices import MaternTerms
from neuromultiscale.samplers.varying.panels import WIDTH, back_substitute, triangle_size

_FURTHEST = 12.0  # Beyond so many prior SDs there is no posterior mass, and numbers overflow.


def _padded(columns: np.ndarray, filler: float = 0.0) -> np.ndarray:
    """Turn (rows, columns) into (columns, rows), with more rows to fill the last panel."""
    padded = np.full((columns.shape[1], len(columns) + -len(columns) % WIDTH), filler)
    padded[:, : len(columns)] = columns.T
    return padded


class PaddedRows:
    """Rows as the kernels take them, with all that the covariance's parameters do not change.

    The terms are the processes, any trends, and the groups' process, constant and slopes.
    """

    def __init__(self, rows: Rows, structure: Structure) -> None:
        if structure.has_groups:
            rows = rows.take(np.argsort(rows.groups, kind="stable"))
        self.structure = structure
        self.n_rows = len(rows.values)
        self.coords = _padded(np.hstack(rows.coords))
        self.n_first_axes = rows.coords[0].shape[1]
        self.groups = _padded(rows.groups[:, None], float(rows.groups[-1]))[0]
        self.varying = _padded(rows.varying)
        self.columns = _padded(np.c_[rows.fixed, rows.values])
        sets = structure.group_terms
        slopes = [rows.fixed[:, terms] for terms in sets]
        self.by_group = _padded(np.hstack([np.ones((self.n_rows, 1)), *slopes]))
        self.group_sd_of = np.repeat(np.arange(len(sets) + 1), [1, *map(len, sets)])

    def terms(self, covariance: Covariance, power: float = 1.0) -> MaternTerms:
        """Raising the likelihood given the coefficients to `power` shrinks the groups' terms."""
        structure = self.structure
        count = structure.n_varying
        n_shared = count * (1 + structure.has_trends)
        weights = np.empty((n_shared + len(self.by_group) * structure.has_groups, self.groups.size))
        rates = np.zeros((len(weights), 2))
        by_process = 2 * structure.smoothness / covariance.ranges**2
        weights[:count] = covariance.loadings.T @ self.varying
        rates[:count, : structure.n_domains] = by_process[:count]
        if structure.has_trends:
            weights[count:n_shared] = covariance.trend_sds[:, None] * self.varying
            rates[count:n_shared, 1] = 2 * structure.smoothness / covariance.trend_range**2
        if structure.has_groups:
            sds = covariance.group_sds[self.group_sd_of, None] / power**0.5
            weights[n_shared:] = sds * self.by_group
            rates[n_shared, : structure.n_domains] = by_process[-1]
        places = self.coords, self.n_first_axes, self.groups
        return MaternTerms(*places, weights, rates, n_shared, float(structure.smoothness))


class FactorSpace:
    """Memory that one solution after another uses, since fresh pages are slow to get.

    Attributes
    ----------
    panels
        These four are for two domains' distances, a correlation, and any other use.
    """

    def __init__(self, design: PaddedRows) -> None:
        self.size = design.groups.size
        self.panels = padded_zeros(4, self.size * WIDTH, dtype=float)

    @cached_property
    def factor(self) -> np.ndarray:
        return padded_zeros(triangle_size(self.size), dtype=float)

    @cached_property
    def inverse(self) -> np.ndarray:
        return padded_zeros(self.size // WIDTH, self.size * WIDTH, dtype=float)


class GlsSolution(NamedTuple):
    """Generalised least squares, under a flat prior on the fixed effects.

    Attributes
    ----------
    factor, log_size
        They are the Cholesky factor of the rows' covariance, and its log determinant.
    reflected, scales
        They are LAPACK's QR factors of the whitened design, whose last column is the values.
    """

    terms: MaternTerms
    factor: np.ndarray
    log_size: float
    reflected: np.ndarray
    scales: np.ndarray

    def log_likelihood(self) -> float:
        lengths = abs(self.reflected.diagonal())
        return -self.log_size - np.log(lengths[:-1]).sum() - 0.5 * lengths[-1] ** 2

    def fixed_effects(self) -> tuple[np.ndarray, np.ndarray]:
        """Return their mean, and a factor of their covariance."""
        count = self.scales.size - 1
        root = lapack.dtrtri(np.triu(self.reflected[:count, :count]))[0]
        return root @ self.reflected[:count, count], root

    def known(self) -> np.ndarray:
        """Return the inverse factor times the design's orthonormal basis, and the residuals."""
        columns = np.ascontiguousarray(lapack.dorgqr(self.reflected, self.scales)[0].T)
        columns[-1] *= self.reflected.diagonal()[-1]
        back_substitute(self.factor, columns)
        return columns


def solve(
    design: PaddedRows, covariance: Covariance, power: float, work: FactorSpace
) -> GlsSolution:
    """Factor the rows' covariance, and regress the values on the fixed terms.

    The solution lasts until the workspace is used again.
    """
    terms = design.terms(covariance, power)
    noise = max(covariance.noise_sd**2 / power, 1e-12 * np.vdot(terms.weights, terms.weights))
    whitened = design.columns.copy()
    log_size = matrices.factorise(terms, noise, design.n_rows, work.factor, whitened, work.panels)
    reflected, scales, *_ = lapack.dgeqrf(whitened.T, overwrite_a=True)
    return GlsSolution(terms, work.factor, log_size, reflected, scales)


class Posterior:
    """The posterior when the likelihood is raised to a power, as if rows were seen repeatedly."""

    def __init__(self, rows: Rows, structure: Structure, power: float) -> None:
        self.design = PaddedRows(rows, structure)
        self.structure = structure
        self.power = power
        self.mean, self.sd = structure.prior()
        self.bounds = self.mean + _FURTHEST * np.outer([-1, 1], self.sd)
        self.work = FactorSpace(self.design)

    def for_thread(self) -> Self:
        """Return a copy that has its own workspace."""
        other = copy.copy(self)
        other.work = FactorSpace(self.design)
        return other

    def log_density(self, parameters: np.ndarray) -> float:
        """Return the log posterior density, up to a constant."""
        scores = (parameters - self.mean) / self.sd
        if abs(scores).max() > _FURTHEST + 1e-9:
            return -np.inf
        solved = solve(self.design, self.structure.unpack(parameters), 1.0, self.work)
        return self.power * solved.log_likelihood() - 0.5 * scores @ scores

    def with_gradient(self, parameters: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the log density and its gradient."""
        design = self.design
        structure = self.structure
        count = structure.n_varying
        covariance = structure.unpack(parameters)
        solved = solve(design, covariance, 1.0, self.work)
        terms = solved.terms
        by_weight, by_range, by_noise = matrices.slopes(
            terms,
            design.n_rows,
            solved.factor,
            solved.known(),
            self.work.inverse,
            self.work.panels,
        )
        by_loading = design.varying @ by_weight[:count].T
        by_log_sd = (by_weight * terms.weights).sum(axis=1)
        groups = slice(terms.n_shared, None)
        trends = slice(count, terms.n_shared)
        slopes = [(by_loading * covariance.loadings).diagonal(), by_loading[below_diagonal(count)]]
        slopes.append(by_range[:count, : structure.n_domains].ravel())
        if structure.has_groups:
            slopes.append(by_range[terms.n_shared, : structure.n_domains])
            slopes.append(np.bincount(design.group_sd_of, by_log_sd[groups]))
        slopes.append(np.array([2 * covariance.noise_sd**2 * by_noise]))
        if structure.has_trends:
            slopes.append(np.append(by_log_sd[trends], by_range[trends].sum()))
        scores = (parameters - self.mean) / self.sd
        density = self.power * solved.log_likelihood() - 0.5 * scores @ scores
        return density, self.power * np.concatenate(slopes) - scores / self.sd
