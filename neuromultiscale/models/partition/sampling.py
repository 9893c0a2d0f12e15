"""Samples the modular posterior over learned cells, and restores the user's units."""

import math

import numpy as np
import xarray as xr

from neuromultiscale.memory import blocks
from neuromultiscale.models.core.outcomes import ScaledOutcome
from neuromultiscale.models.design.adjusted import AdjustedPoints
from neuromultiscale.models.inference import runs
from neuromultiscale.models.inference.chains import SamplerSettings
from neuromultiscale.models.inference.diagnostics import AMPLE_ESS
from neuromultiscale.models.inference.modules import fixed_precisions, module_posterior
from neuromultiscale.models.inference.summaries import numbered_levels
from neuromultiscale.models.partition.geometry import DrawnLevel, Geometry
from neuromultiscale.models.partition.maps import DrawnCells
from neuromultiscale.models.partition.priors import build_levels
from neuromultiscale.samplers.core.runner import Draws, join
from neuromultiscale.samplers.partition.runs import END, HALFWAY, PartitionSampler

_POINTS_MONITORED = 4096
_LENGTHENINGS = 2
# More runs are made if the mean map's Monte Carlo error is over this share of its size.
_MOST_ERROR = 0.1


class PartitionProblem:
    """The training data of one fit, with the sampler's view of it."""

    def __init__(self, points: AdjustedPoints[Geometry], y: ScaledOutcome) -> None:
        self.points = points
        self.y = y
        self._mean_is_noisy = False

    def _sampler(self, n_cells: list[int], n_moves: list[int]) -> PartitionSampler:
        values = self.points.values
        n_domains = self.points.geometry.n_domains
        fixed = np.ascontiguousarray(self.points.adjustment.fixed.T)
        space = self.points.geometry.space(values)
        precision = fixed_precisions(self.points.adjustment, self.y)
        is_adjusted = bool(self.points.first_level)
        levels = build_levels(values, self.y.outcome, self.points.geometry, n_cells, n_moves)
        return PartitionSampler(
            self.y.outcome, space, len(values), n_domains, fixed, precision, is_adjusted, levels
        )

    def cells(self, draws: Draws, stage: int) -> DrawnLevel:
        """Return the levels' cells in the user's units, without the room that no draw used."""
        most = (draws["anchor"] >= 0).sum(axis=-1).max()
        kept = np.s_[:, :, self.points.first_level :, stage, :most]
        value = draws["value"][kept] * self.y.scale / self.points.scale
        return DrawnLevel(draws["anchor"][kept], value, draws["edge"][kept])

    def _drawn_cells(self, draws: Draws) -> DrawnCells:
        return DrawnCells(self.points.geometry, self.cells(draws, END), self.cells(draws, HALFWAY))

    def _diagnose(self, draws: Draws, n_moves: np.ndarray) -> runs.RunDiagnostics:
        cells = self._drawn_cells(draws)
        n_points = self.points.n_points
        monitored = np.arange(0, n_points, math.ceil(n_points / _POINTS_MONITORED))
        end = cells.at(monitored)
        total = end.sum(axis=1)
        squared_error = total.var(axis=0).sum() / len(total)
        self._mean_is_noisy = squared_error > _MOST_ERROR**2 * (total.mean(axis=0) ** 2).sum()
        r_hat = runs.drift(end, cells.halfway_at(monitored), pooled=True)
        deviance = np.concatenate(draws["deviance"])[:, -cells.n_levels :]
        gain = runs.gain(deviance[..., END], deviance[..., HALFWAY])
        return runs.RunDiagnostics(r_hat, gain, n_moves, cells.n_draws)

    def sample(
        self, n_cells: list[int], n_moves: list[int], settings: SamplerSettings, may_lengthen: bool
    ) -> runs.RunSample:
        """Start again with longer runs while a level drifts, and add runs if the mean is noisy."""
        sampler = self._sampler(n_cells, n_moves)
        settings = settings._replace(random_state=settings.seed())  # No run repeats another.
        n_draws = settings.n_draws or runs.runs_per_chain(settings)

        def draw(n_moves: np.ndarray, count: int) -> Draws:
            pairs = zip(sampler.levels, n_moves.tolist(), strict=True)
            levels = [level._replace(n_moves=moves) for level, moves in pairs]
            return settings.draw(settings.start(sampler._replace(levels=levels)), count, "Sampling")

        def run(n_moves: np.ndarray) -> runs.RunSample:
            draws = draw(n_moves, n_draws)
            if settings.predict_only:
                unknown = np.full(len(n_moves), np.nan)
                return draws, runs.RunDiagnostics(unknown, unknown, n_moves, 0)
            return draws, self._diagnose(draws, n_moves)

        n_lengthenings = _LENGTHENINGS if may_lengthen else 0
        draws, diagnostics = runs.lengthen_runs(run, np.array(n_moves), n_lengthenings)
        n_more = runs.runs_per_chain(settings, AMPLE_ESS) - n_draws
        if self._mean_is_noisy and settings.n_draws is None and n_more:
            draws = join([draws, draw(diagnostics.n_moves, n_more)], axis=1)
            diagnostics = self._diagnose(draws, diagnostics.n_moves)
        return draws, diagnostics

    def posterior(self, draws: Draws) -> tuple[xr.Dataset, np.ndarray]:
        """Return the posterior, and the (levels, points) means."""
        points = self.points
        cells = self._drawn_cells(draws)
        fixed = draws["fixed"][:, :, :, END]
        means = np.zeros((cells.n_levels, points.n_points))
        shifts = np.zeros((cells.n_draws, *fixed.shape[2:]))
        for block in blocks(points.n_points, cells.n_draws * cells.n_levels):
            indices = np.arange(block.start, block.stop)
            coef = cells.at(indices)
            means[:, block] = coef.mean(axis=0)
            shifts[:, points.first_level :] += coef @ points.taken_out[:, indices].T
        shifts = shifts.cumsum(axis=1).reshape(fixed.shape)

        names = numbered_levels(cells.n_levels)
        variance = draws["variance"][..., END]
        posterior = module_posterior(
            fixed,
            variance,
            shifts,
            points.adjustment,
            self.y,
            names,
            draws["group_variance"][..., END, :],
        )
        by_level = ("chain", "draw", "level")
        slab_sd = draws["slab_sd"][:, :, points.first_level :, END]
        posterior["slab_sd"] = by_level, slab_sd * self.y.scale / points.scale
        end = self.cells(draws, END)
        posterior["n_cells"] = by_level, (end.anchor >= 0).sum(axis=-1)
        posterior["n_included"] = by_level, (end.value != 0).sum(axis=-1)
        for name, values in end._asdict().items():
            posterior[name] = (*by_level, "cell"), values
        return posterior, means
