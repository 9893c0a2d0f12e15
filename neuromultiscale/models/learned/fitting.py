"""Sets up the modular posterior over learned cells, and restores the user's units."""

import numpy as np
import xarray as xr

from neuromultiscale.models.learned.geometry import Drawn, Geometry
from neuromultiscale.models.learned.maps import DrawnMaps
from neuromultiscale.models.learned.priors import build_levels
from neuromultiscale.models.linear import covariate_precision, module_terms
from neuromultiscale.models.outcomes import Target
from neuromultiscale.models.points.adjusted import Adjusted
from neuromultiscale.models.points.values import Points
from neuromultiscale.samplers.core.runner import Draws
from neuromultiscale.samplers.partition.runs import END, HALFWAY, PartitionSampler

_BY_LEVEL = ("chain", "draw", "level")


class Problem(Adjusted):
    def __init__(self, points: Points, geometry: Geometry, target: Target) -> None:
        super().__init__(points)
        self.geometry, self.target = geometry, target

    def sampler(self, n_cells: list[int], n_moves: list[int]) -> PartitionSampler:
        outcome, n_domains = self.target.outcome, self.geometry.n_domains
        return PartitionSampler(
            outcome,
            self.geometry.space(self.values),
            self.n_points,
            n_domains,
            self.fixed,
            covariate_precision(outcome) * (np.arange(len(self.fixed)) > 0),
            bool(self.first_level),
            build_levels(self.values, outcome, n_domains, n_cells, n_moves),
        )

    def _cells(self, draws: Draws) -> Draws:
        """The levels' cells in the user's units, without the room that no draw used."""
        most = (draws["anchor"] >= 0).sum(axis=-1).max()
        cells = {name: draws[name][:, :, self.first_level :, :, :most] for name in Drawn._fields}
        return cells | {"value": cells["value"] * self.target.scale / self.scale}

    def maps(self, draws: Draws) -> DrawnMaps:
        return DrawnMaps(self.geometry, self.n_points, self._cells(draws))

    def results(self, draws: Draws) -> tuple[xr.Dataset, xr.Dataset]:
        """The posterior, and what else is to be kept."""
        maps, cells = self.maps(draws), self._cells(draws)
        means = np.zeros((maps.n_levels, self.n_points))
        shifts = np.zeros((maps.n_draws, self.first_level + maps.n_levels, len(self.taken_out)))
        for points in maps.blocks():
            painted = maps.paint(points, maps.n_levels)
            means[:, points] = painted.mean(axis=0)
            shifts[:, self.first_level :] += painted @ self.taken_out[:, points].T

        ends = {name: draws[name][:, :, :, END] for name in ("fixed", "variance", "slab_sd")}
        shifts = shifts.cumsum(axis=1).reshape(ends["fixed"].shape)
        names = [f"level {number + 1}" for number in range(maps.n_levels)]
        posterior = module_terms(ends, shifts, self.adjustment, self.target, names)
        slab_sd = ends["slab_sd"][..., self.first_level :] * self.target.scale / self.scale
        posterior["slab_sd"] = _BY_LEVEL, slab_sd
        posterior["n_cells"] = _BY_LEVEL, (cells["anchor"][..., END, :] >= 0).sum(axis=-1)
        posterior["n_included"] = _BY_LEVEL, (cells["value"][..., END, :] != 0).sum(axis=-1)
        training = self.record.assign(
            level_mean=(("level", "point"), means),
            point_pattern=("point", self.pattern(means.sum(axis=0))),
        )
        for name, own in cells.items():
            posterior[name] = (*_BY_LEVEL, "cell"), own[..., END, :]
            training[f"halfway_{name}"] = (*_BY_LEVEL, "cell"), own[..., HALFWAY, :]
        return posterior, training.assign_attrs(self.target.notes)


def stored_maps(geometry: Geometry, posterior: xr.Dataset, training: xr.Dataset) -> DrawnMaps:
    """The maps of what `Problem.results` gave."""
    cells = {
        name: np.stack([training[f"halfway_{name}"].values, posterior[name].values], axis=-2)
        for name in Drawn._fields
    }
    return DrawnMaps(geometry, training.sizes["point"], cells)
