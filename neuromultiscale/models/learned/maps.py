"""Draws as maps, painted a block of points at a time so that memory does not grow with both."""

from collections.abc import Iterator

import numpy as np

from neuromultiscale.memory import blocks
from neuromultiscale.models.learned.geometry import Drawn, Geometry
from neuromultiscale.samplers.core.runner import Draws
from neuromultiscale.samplers.partition.runs import END, HALFWAY


class DrawnMaps:
    def __init__(self, geometry: Geometry, n_points: int, draws: Draws) -> None:
        """`draws` holds the fields of `Drawn`, as (chain, draw, level, stage, cell) arrays."""
        self._geometry, self._n_points = geometry, n_points
        self._cells = [draws[name].reshape(-1, *draws[name].shape[2:]) for name in Drawn._fields]
        self._counts = (self._cells[0] >= 0).sum(axis=-1)
        self.n_draws, self.n_levels = self._counts.shape[:2]

    def _drawn(self, draw: int, level: int, stage: int) -> Drawn:
        count = self._counts[draw, level, stage]
        return Drawn(*(cells[draw, level, stage, :count] for cells in self._cells))

    def _levels(self, draw: int, count: int) -> list[Drawn]:
        return [self._drawn(draw, level, END) for level in range(count)]

    def paint(self, points: np.ndarray, n_levels: int) -> np.ndarray:
        """(draws, levels, points), for the first few levels."""
        maps = np.empty((self.n_draws, n_levels, len(points)))
        for draw in range(self.n_draws if n_levels else 0):
            maps[draw] = self._geometry.paint(self._levels(draw, n_levels), points)
        return maps

    def paint_halfway(self, points: np.ndarray) -> np.ndarray:
        """The same for every level, as it was halfway through its moves."""
        maps = np.empty((self.n_draws, self.n_levels, len(points)))
        for draw, level in np.ndindex(self.n_draws, self.n_levels):
            levels = [*self._levels(draw, level), self._drawn(draw, level, HALFWAY)]
            maps[draw, level] = self._geometry.paint(levels, points)[-1]
        return maps

    def blocks(self) -> Iterator[np.ndarray]:
        for block in blocks(self._n_points, self.n_draws * self.n_levels):
            yield np.arange(block.start, block.stop)

    def boundaries(self, level: int) -> np.ndarray:
        """For each point, the share of draws with a boundary of the level there."""
        found = np.zeros(self._n_points)
        for draw in range(self.n_draws):
            found += self._geometry.boundaries(self._levels(draw, level + 1))
        return found / self.n_draws
