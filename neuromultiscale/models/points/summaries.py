"""What a fitted map says, point by point and over named regions."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from neuromultiscale.errors import choose
from neuromultiscale.hierarchy import TOTAL
from neuromultiscale.memory import blocks
from neuromultiscale.models.points.estimator import PointModel
from neuromultiscale.models.posterior import interval, summarise, tails

Painter = Callable[[np.ndarray], np.ndarray]  # From points to a (draws, points) array.


class PointSummaries(PointModel):
    """Wherever a method takes `level`, that is a name such as "level 1", its number, or "total"."""

    level_coef_: dict[str, np.ndarray]

    def _painter(self, place: int) -> Painter:
        """Of a level, by its place among the levels. The total comes after them."""
        raise NotImplementedError

    def _summarise_regions(self) -> pd.DataFrame:
        raise NotImplementedError

    def _adopt(self, posterior: xr.Dataset, training: xr.Dataset) -> None:
        super()._adopt(posterior, training)
        self._tables: dict[Any, Any] = {}  # Painting takes seconds, so what came of it is kept.

    def _shaped(self, values: np.ndarray, elsewhere: float = 0.0) -> np.ndarray:
        """From the points in use to the shape of `coef_`."""
        shaped = np.full(self._training["coef_shape"].values, elsewhere)
        shaped.flat[self._training["point_entry"].values] = values
        return shaped

    def _place(self, level: str | int) -> int:
        check_is_fitted(self)
        names = [*self.level_coef_, TOTAL]
        wanted = level if isinstance(level, str) else f"level {level}"
        return names.index(choose(wanted, names, "level"))

    def _remembered(self, key: Any, work: Callable[[], Any]) -> Any:
        if key not in self._tables:
            self._tables[key] = work()
        return self._tables[key].copy()

    def _blocks(self) -> Iterator[np.ndarray]:
        for block in blocks(len(self._sd), self._n_draws * max(len(self.level_coef_), 1)):
            yield np.arange(block.start, block.stop)

    def _draws(self, place: int) -> Iterator[np.ndarray]:
        return map(self._painter(place), self._blocks())

    def _predicted(self, centred: np.ndarray, paint: Painter) -> np.ndarray:
        """(subjects, draws): the uncentred values times the coefficients."""
        draws, mean = np.zeros((len(centred), self._n_draws)), self._training["point_mean"].values
        for points in self._blocks():
            coef = paint(points).T
            draws += centred[:, points] @ coef + mean[points] @ coef
        return draws

    def _pointwise(self, level: str | int) -> pd.DataFrame:
        place = self._place(level)
        tables = (pd.DataFrame(summarise(draws)) for draws in self._draws(place))
        return self._remembered(place, lambda: pd.concat(tables, ignore_index=True))

    def _by_entry(self, table: pd.DataFrame) -> pd.DataFrame:
        """From the sampler's order of the points to that of `coef_`."""
        order = np.argsort(self._training["point_entry"].values)
        return table.iloc[order].set_axis(self.features_in_use_.rename("point"))

    def coef_interval(
        self, prob: float = 0.95, level: str | int = TOTAL
    ) -> tuple[np.ndarray, np.ndarray]:
        """Lower and upper credible bounds at each point, shaped like `coef_`. NaN if left out."""
        tails(prob)
        lower, upper = np.hstack(
            [interval(draws, prob) for draws in self._draws(self._place(level))]
        )
        return self._shaped(lower, np.nan), self._shaped(upper, np.nan)

    def sign_probability(self, level: str | int = TOTAL) -> np.ndarray:
        """The probability of each point's likelier sign. NaN where a point was left out."""
        return self._shaped(self._pointwise(level)["sign_probability"].to_numpy(), np.nan)

    def coef_summary(self, level: str | int = TOTAL) -> pd.DataFrame:
        """A row for each point in use, named by its column or numbered in C order.

        `selected` means that `sign_probability` is at least 0.95. The total has the activation
        `pattern` too.
        """
        table = self._pointwise(level)
        if self._place(level) == len(self.level_coef_):
            table["pattern"] = self._training["point_pattern"].values
        return self._by_entry(table)

    def _regions(self) -> tuple[pd.DataFrame, sparse.csr_array]:
        """The level and name of each region, and the (points, regions) weights of its mean."""
        training, n_points = self._training, self._training.sizes["point"]
        if "entry_region" in training:
            own = training["entry_region"].values[training["point_entry"].values]
            names = {"level": training["region_level"].values, "region": training["name"].values}
        else:
            own = np.argsort(np.argsort(training["point_entry"].values))[:, None]
            names = {"level": np.full(n_points, "point"), "region": self.features_in_use_.map(str)}
        points, regions = np.nonzero(own >= 0)[0], own[own >= 0]
        present, places, sizes = np.unique(regions, return_inverse=True, return_counts=True)
        weights = sparse.csr_array((1 / sizes[places], (points, places)), (n_points, len(present)))
        return pd.DataFrame(names).iloc[present].reset_index(drop=True), weights

    def _region_draws(self, paint: Painter, weights: sparse.csr_array) -> np.ndarray:
        draws = np.zeros((self._n_draws, weights.shape[1]))
        for points in self._blocks():
            touched = np.unique(weights[points].indices)
            draws[:, touched] += paint(points) @ weights[points][:, touched]
        return draws

    def summary(self) -> pd.DataFrame:
        """The total map's mean over each named region, or without `regions`, at each point.

        `level` here is a column of `regions`, not a learned level. A region's mean can come from
        a small part of it.
        """
        check_is_fitted(self)
        return self._remembered("regions", self._summarise_regions)

    feature_noun = "point"

    def level_tables(self) -> dict[str, pd.DataFrame]:
        return {level: self.coef_summary(level) for level in [*self.level_coef_, TOTAL]}
