"""What a fitted model with learned regions says of its levels and their boundaries."""

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from neuromultiscale.errors import InputError
from neuromultiscale.hierarchy import TOTAL
from neuromultiscale.models.learned.maps import DrawnMaps
from neuromultiscale.models.points.summaries import Painter, PointSummaries
from neuromultiscale.models.posterior import pooled, summarise
from neuromultiscale.models.settling import drift


class LearnedSummaries(PointSummaries):
    _maps: DrawnMaps

    def _sum_of(self, n_levels: int) -> Painter:
        return lambda points: self._maps.paint(points, n_levels).sum(axis=1)

    def _painter(self, place: int) -> Painter:
        if place == self._maps.n_levels:
            return self._sum_of(place)
        return lambda points: self._maps.paint(points, place + 1)[:, place]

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
        table = super().coef_summary(level)
        if self._place(level) < self._maps.n_levels:
            table["boundary"] = self._by_entry(pd.DataFrame(self._boundaries(level)))[0]
        return table

    def _summarise_regions(self) -> pd.DataFrame:
        (names, weights), maps = self._regions(), self._maps
        end = self._region_draws(self._sum_of(maps.n_levels), weights)
        halfway = self._region_draws(lambda points: maps.paint_halfway(points).sum(axis=1), weights)
        return names.assign(
            **summarise(end),
            pattern=self._training["point_pattern"].values @ weights,
            r_hat=drift(end, halfway),
            ess=float(maps.n_draws),
        )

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
