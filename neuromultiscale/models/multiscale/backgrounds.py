"""How several maps share the background's variance.

The sampler has one eigenbasis, and so one variance to learn. The maps' shares of it are therefore
learned first, as the posterior mode of a linear mixed model with a variance for each map.
"""

import numpy as np
from scipy import linalg, optimize, sparse

from neuromultiscale.models.core.outcomes import ScaledOutcome
from neuromultiscale.models.multiscale.levels import ParcelDesign

# These are normal priors on the logarithms of the maps' variances, relative to the noise's: of
# each about their mean, and of that mean.
_SPREAD = 1.5
_TYPICAL = np.log(0.1)
_TYPICAL_SD = 3.0
_LOG_BOUNDS = (-12.0, 6.0)
# A region with a z score above this is fitted apart, so that it does not pass for a background.
_FOCAL_Z = 4.0
_MOST_FOCAL = 8


class _MixedModel:
    """Outcomes whose covariance is the identity, plus a multiple of each map's kernel.

    It works in as many rows as the columns span, however many subjects there are.
    """

    def __init__(self, maps: np.ndarray, map_number: np.ndarray, outcomes: np.ndarray, n_free: int):
        columns = np.hstack([maps, outcomes])
        is_tall = len(maps) > columns.shape[1]
        self._rows = np.asarray(np.linalg.qr(columns, mode="r") if is_tall else columns)
        self._map_number = map_number
        self._n_free = n_free
        self._kernels = self._map_kernels()

    @property
    def _maps(self) -> np.ndarray:
        return self._rows[:, : len(self._map_number)]

    @property
    def _outcomes(self) -> np.ndarray:
        return self._rows[:, len(self._map_number) :]

    def _map_kernels(self) -> np.ndarray:
        parts = [self._maps[:, self._map_number == m] for m in range(self._map_number.max() + 1)]
        return np.array([part @ part.T / part.shape[1] for part in parts])

    def _precision(self, logs: np.ndarray) -> tuple[np.ndarray, float]:
        """Return the inverse of the covariance, and the covariance's log determinant."""
        covariance = np.eye(len(self._rows)) + np.tensordot(np.exp(logs), self._kernels, 1)
        factor = linalg.cholesky(covariance, lower=True)
        lower = linalg.lapack.dpotri(factor, lower=True)[0]
        return lower + np.tril(lower, -1).T, 2 * np.log(factor.diagonal()).sum()

    def _loss(self, logs: np.ndarray) -> tuple[float, np.ndarray]:
        """Return minus the log posterior, with the noise integrated out, and its gradient."""
        precision, log_determinant = self._precision(logs)
        solved = precision @ self._outcomes
        squares = (solved * self._outcomes).sum(axis=0)
        loss = 0.5 * (log_determinant + self._n_free * np.log(squares)).sum()
        slope = len(squares) * precision - self._n_free * (solved / squares) @ solved.T
        gradient = 0.5 * np.exp(logs) * np.tensordot(self._kernels, slope, 2)
        apart = logs - logs.mean()
        off = logs.mean() - _TYPICAL
        loss += 0.5 * (apart @ apart / _SPREAD**2 + off**2 / _TYPICAL_SD**2)
        return loss, gradient + apart / _SPREAD**2 + off / _TYPICAL_SD**2 / len(logs)

    def mode(self, start: np.ndarray) -> np.ndarray:
        settings = {"jac": True, "bounds": [_LOG_BOUNDS] * len(start), "options": {"gtol": 0.1}}
        return optimize.minimize(self._loss, start, method="L-BFGS-B", **settings).x

    def take_out_focal(self, logs: np.ndarray, regions: sparse.csc_array) -> bool:
        """Project out, one by one, the regions that stand out. Say whether there were any."""
        precision, _ = self._precision(logs)
        sums = self._maps @ regions
        solved = precision @ sums
        residuals = precision @ self._outcomes
        least = 1e-8 * (solved * sums).sum(axis=0)
        focal: list[int] = []
        while len(focal) < min(_MOST_FOCAL, self._n_free // 10):
            sizes = np.maximum((solved * sums).sum(axis=0), least)
            noise = (residuals * self._outcomes).sum(axis=0) / self._n_free
            squares = ((sums.T @ residuals) ** 2 / noise).max(axis=1) / sizes
            best = int(squares.argmax())
            if not squares[best] > _FOCAL_Z**2:
                break
            focal.append(best)
            direction = solved[:, best] / np.sqrt(sizes[best])
            residuals -= np.outer(direction, direction @ self._outcomes)
            solved -= np.outer(direction, direction @ sums)
        if focal:
            basis = linalg.orth(sums[:, focal])
            self._rows = self._rows - basis @ (basis.T @ self._rows)
            self._n_free -= len(focal)
            self._kernels = self._map_kernels()
        return bool(focal)


def background_shares(parcels: ParcelDesign, y: ScaledOutcome) -> np.ndarray:
    """Return each map's share of the background's variance. Classes are taken as numbers here."""
    finest = parcels.levels[-1]
    present, map_number = np.unique(finest.map_number, return_inverse=True)
    shares = np.ones(max(len(parcels.maps), 1))
    outcomes = np.column_stack([outcome.values for outcome in y.stand_ins()])
    outcomes = parcels.adjustment.residuals(outcomes - outcomes.mean(axis=0))
    outcomes = outcomes[:, outcomes.std(axis=0) > 1e-8]  # The covariates may explain a class.
    if len(present) < 2 or not outcomes.size:
        return shares
    maps = parcels.adjusted @ finest.membership / finest.sd
    regions = sparse.diags_array(finest.sd) @ finest.membership.T @ parcels.membership
    n_free = len(maps) - parcels.adjustment.fixed.shape[1]
    model = _MixedModel(maps, map_number, outcomes, n_free)
    logs = model.mode(np.full(len(present), _TYPICAL))
    if model.take_out_focal(logs, regions):
        logs = model.mode(logs)
    shares[present] = np.exp(logs) / np.exp(logs).sum()
    return shares
