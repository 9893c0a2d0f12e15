"""The points as samplers take them: with the covariates regressed out, and on one scale."""

import numpy as np

from neuromultiscale.errors import InputError
from neuromultiscale.memory import blocks
from neuromultiscale.models.points.values import Points


class Adjusted:
    """It takes over the points' array. `values` then has a mean square of 1."""

    def __init__(self, points: Points) -> None:
        self.values, self.adjustment, self.record = points
        self.n_points, n_subjects = self.values.shape
        slopes, squares = np.zeros((self.adjustment.basis.shape[1], self.n_points)), 0.0
        for block in blocks(self.n_points, n_subjects):
            centred = self.values[block].T.astype(float)
            slopes[:, block] = self.adjustment.slopes(centred)
            adjusted = self.adjustment.residuals(centred)
            self.values[block], squares = adjusted.T, squares + (adjusted**2).sum()
        self.scale = np.sqrt(squares / self.values.size)
        if self.scale <= 1e-5 * np.sqrt((self.record["point_sd"].values ** 2).mean()):
            raise InputError("The covariates explain every point exactly. Use fewer covariates.")
        self.values /= self.scale
        self.taken_out = np.vstack([self.record["point_mean"].values, slopes])
        self.fixed = np.vstack([np.ones(n_subjects), self.adjustment.basis.T])
        self.first_level = int(bool(self.adjustment.coding.covariates))  # Among the modules.

    def pattern(self, coef: np.ndarray) -> np.ndarray:
        """The slope of each point on the fitted predictor (Haufe et al. 2014)."""
        parts = list(blocks(*self.values.shape))
        predictor = self.scale * sum(coef[block] @ self.values[block] for block in parts)
        weights = self.scale * predictor / (predictor @ predictor or 1.0)
        return np.concatenate([self.values[block] @ weights for block in parts])
