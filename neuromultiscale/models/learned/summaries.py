"""What a fitted model with learned regions says: by point, by named region, and by level."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from neuromultiscale.errors import InputError, choose
from neuromultiscale.hierarchy import TOTAL
from neuromultiscale.models.learned.maps import DrawnMaps
from neuromultiscale.models.linear import LinearModel
from neuromultiscale.models.posterior import interval, pooled, summarise, tails
from neuromultiscale.models.settling import drift


class LearnedSummaries(LinearModel):
    """Wherever a method takes `level`, that is a name such as "level 1", its number, or "total"."""

    _maps: DrawnMaps
    _tables: dict[Any, Any]  # Painting the draws takes seconds, so what came of it is kept.

    def _shaped(self, values: np.ndarray, elsewhere: float = 0.0) -> np.ndarray:
        """From the points in use to the shape of `coef_`."""
        shaped = np.full(self._training["coef_shape"].values, elsewhere)
        shaped.flat[self._training["point_entry"].values] = values
        return shaped

    def _place(self, level: str | int) -> int:
        """Of a level among the levels. The total comes after them."""
        check_is_fitted(self)
        names = [*self.posterior_["level"].values.tolist(), TOTAL]
        wanted = level if isinstance(level, str) else f"level {level}"
        return names.index(choose(wanted, names, "level"))

    def _remembered(self, key: Any, work: Callable[[], Any]) -> Any:
        if key not in self._tables:
            self._tables[key] = work()
        return self._tables[key].copy()

    def _draws(self, place: int) -> Iterator[np.ndarray]:
        """(draws, points) for one block of points after another."""
        for points in self._maps.blocks():
            painted = self._maps.paint(points, min(place + 1, self._maps.n_levels))
            yield painted[:, place] if place < self._maps.n_levels else painted.sum(axis=1)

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

    def _boundaries(self, level: str | int) -> np.ndarray:
        if (place := self._place(level)) == self._maps.n_levels:
            raise InputError("Each level has its own boundaries. Name one, such as 'level 1'.")
        return self._remembered(("boundary", place), lambda: self._maps.boundaries(place))

    def boundary_probability(self, level: str | int = 1) -> np.ndarray:
        """The probability that the level's coefficient changes at each point.

        On a curve the change is from the point before. Elsewhere it is from any of the nearest
        neighbours. The size of the change does not count, so read it beside `level_coef_`.
        """
        return self._shaped(self._boundaries(level), np.nan)

    def coef_summary(self, level: str | int = TOTAL) -> pd.DataFrame:
        """A row for each point in use, named by its column or numbered in C order.

        `selected` means that `sign_probability` is at least 0.95. A level has the probability
        of a `boundary` too, and the total has the activation `pattern`.
        """
        table = self._pointwise(level)
        if self._place(level) < self._maps.n_levels:
            return self._by_entry(table.assign(boundary=self._boundaries(level)))
        return self._by_entry(table.assign(pattern=self._training["point_pattern"].values))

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

    def _summarise_regions(self) -> pd.DataFrame:
        (names, weights), maps = self._regions(), self._maps
        end, halfway = np.zeros((2, maps.n_draws, len(names)))
        for points in maps.blocks():
            touched = np.unique(weights[points].indices)
            own = weights[points][:, touched]
            end[:, touched] += maps.paint(points, maps.n_levels).sum(axis=1) @ own
            halfway[:, touched] += maps.paint_halfway(points).sum(axis=1) @ own
        return names.assign(
            **summarise(end),
            pattern=self._training["point_pattern"].values @ weights,
            r_hat=drift(end, halfway),
            ess=float(maps.n_draws),
        )

    def summary(self) -> pd.DataFrame:
        """The total map's mean over each named region, or without `regions`, at each point.

        `level` here is a column of `regions`, not a learned level. A region's mean can come from
        a small part of it.
        """
        check_is_fitted(self)
        return self._remembered("regions", self._summarise_regions)

    def level_summary(self) -> pd.DataFrame:
        """A row for each learned level.

        It has the cells that the prior expected, and the posterior means of the cells in all and
        of those that are not zero; the root mean square of the level's mean map; how many points
        are selected; and the moves of each run, with the diagnostics.
        """
        check_is_fitted(self)
        names, training = self.posterior_["level"].values.tolist(), self._training
        return pd.DataFrame(
            {
                "level": names,
                "prior_cells": training["prior_cells"].values,
                "cells": pooled(self.posterior_["n_cells"]).mean(axis=0),
                "included": pooled(self.posterior_["n_included"]).mean(axis=0),
                "size": np.sqrt((training["level_mean"].values ** 2).mean(axis=1)),
                "selected": [int(self._pointwise(name)["selected"].sum()) for name in names],
                "moves": training["n_moves"].values,
                "r_hat": training["r_hat"].values,
                "gain": training["gain"].values,
                "ess": float(self._maps.n_draws),
            }
        )
