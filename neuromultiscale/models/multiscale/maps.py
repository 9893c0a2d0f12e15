"""The posterior of the regions' coefficients, and of the parcel map that they add up to."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse

from neuromultiscale.hierarchy import TOTAL
from neuromultiscale.models.core.states import BrainState
from neuromultiscale.models.design.regions import membership
from neuromultiscale.models.inference import summaries
from neuromultiscale.models.inference.diagnostics import ChainDiagnostics
from neuromultiscale.models.multiscale.findings import FindingRow


@dataclass(frozen=True)
class MultiscaleState(BrainState):
    """If each class has a predictor, the regions' values come for one class after another."""

    diagnostics: ChainDiagnostics  # Of each region, and then of any thresholds.
    parcel: np.ndarray  # The hierarchy's rows that `X` has, in the hierarchy's order.
    parcel_region: np.ndarray  # (parcels, levels): the hierarchy.
    region_level: np.ndarray  # This and the rest are for each region that has a coefficient.
    region_name: np.ndarray
    pattern: np.ndarray
    inference: str
    findings: list[FindingRow]
    finding_class: list[int]  # It is 0 unless each class has its own findings.
    twin: np.ndarray  # The region without which each is not selected. For most that is itself.


class HierarchyMap:
    """A `MapPosterior` over the parcels of a hierarchy, whose levels were fitted in turn."""

    levels_note = regions_note = (
        "Each level is fitted to the residuals of the coarser ones, so an effect in one parcel "
        "also appears, diluted, in the regions that contain it. If parcels are correlated, it may "
        "appear only in those regions."
    )

    def __init__(self, posterior: xr.Dataset, state: MultiscaleState) -> None:
        self._state = state
        self._draws = summaries.pooled(posterior["coef"])
        self._levels = posterior["level"].values.tolist()
        table = pd.DataFrame(state.parcel_region, state.parcel, self._levels)
        self._as_in_X = np.argsort(pd.Index(state.centring.columns).get_indexer(table.index))
        self.hierarchy = table.iloc[self._as_in_X]
        self.features = state.centring.features
        self._is_used = table.index.isin(self.features)
        regions = [state.region_name[state.region_level == level] for level in self._levels]
        pairs = zip(state.parcel_region.T, regions, strict=True)
        members = [membership(labels, names, self._is_used) for labels, names in pairs]
        self._membership = sparse.hstack(members, format="csr")
        mean = self._draws.mean(axis=0)
        self.coef = self._by_parcel(mean, self._levels)[self._as_in_X]
        self.level_coef = {lv: self._by_parcel(mean, [lv])[self._as_in_X] for lv in self._levels}

    def _by_parcel(self, coef: np.ndarray, levels: list[str]) -> np.ndarray:
        """Sum (..., regions) over these levels, to (parcels, ...) in the hierarchy's order."""
        return self._membership @ (coef * np.isin(self._state.region_level, levels)).T

    def _parcel_draws(self, level: str | int) -> np.ndarray:
        index = summaries.level_index(level, [*self._levels, TOTAL])
        return self._by_parcel(self._draws, self._levels[index : index + 1] or self._levels)

    def _draws_down_to(self, n_levels: int) -> np.ndarray:
        """Return (parcels, draws) coefficients of the model that ends after so many levels."""
        return self._by_parcel(self._draws, self._levels[:n_levels])

    def predictor_draws(self, centred: np.ndarray, n_levels: int) -> np.ndarray:
        coef = self._draws_down_to(n_levels)[self._is_used]
        return centred @ coef + self._state.centring.mean @ coef

    def summary(self) -> pd.DataFrame:
        return self._summary.copy()

    @cached_property
    def _summary(self) -> pd.DataFrame:
        state = self._state
        table = pd.DataFrame({"level": state.region_level, "region": state.region_name})
        table = table.assign(**summaries.summarise(self._draws), pattern=state.pattern)
        table["selected"] &= table["selected"].to_numpy()[state.twin]
        regions = slice(len(table))
        return table.assign(
            r_hat=state.diagnostics.r_hat[regions], ess=state.diagnostics.ess[regions]
        )

    def coef_summary(self, level: str | int) -> pd.DataFrame:
        """It has no `selected`: a coarse effect reaches every parcel, so it locates nothing."""
        draws = self._parcel_draws(level)[self._is_used]
        table = pd.DataFrame(summaries.summarise(draws.T), self.features.rename("parcel"))
        return table.drop(columns="selected")

    def level_tables(self) -> dict[str, pd.DataFrame]:
        return {level: table.copy() for level, table in self._level_tables.items()}

    @cached_property
    def _level_tables(self) -> dict[str, pd.DataFrame]:
        """Every figure asks for these. A refit makes a new map, so they cannot go stale."""
        summary = self._summary
        tables = {}
        for level, regions in self.hierarchy.loc[self.features].items():
            rows = summary[summary["level"] == level].set_index("region", drop=False)
            tables[str(level)] = rows.reindex(regions).set_axis(self.features)
        total = self.coef_summary(TOTAL).assign(region=self.features, selected=False)
        return tables | {TOTAL: total}

    def coef_interval(self, prob: float, level: str | int) -> summaries.Bounds:
        return summaries.interval(self._parcel_draws(level)[self._as_in_X].T, prob)

    def sign_probability(self, level: str | int) -> np.ndarray:
        return self.coef_summary(level)["sign_probability"].reindex(self.hierarchy.index).to_numpy()


class JointMap(HierarchyMap):
    """The levels were fitted together, and each coarser model was fitted on its own."""

    levels_note = regions_note = (
        "All levels are fitted jointly. A region's coefficient is the effect shared by the whole "
        "region, and adds to those of any that contain it. The finest level also includes the "
        "diffuse background."
    )

    def __init__(self, posterior: xr.Dataset, state: MultiscaleState) -> None:
        super().__init__(posterior, state)
        self._coarse_draws = summaries.pooled(posterior["coarse_coef"])

    def net_sign(self, level: str, region: str) -> str:
        """Name the sign of a region's summed coefficients, unless their interval holds zero."""
        is_inside = self._state.parcel_region[:, self._levels.index(level)] == region
        total = self._draws @ (self._membership.T @ is_inside.astype(float))
        lower, upper = summaries.interval(total)
        if lower > 0:
            return "positive"
        return "negative" if upper < 0 else "unclear"

    def _draws_down_to(self, n_levels: int) -> np.ndarray:
        if n_levels in (0, len(self._levels)):
            return super()._draws_down_to(n_levels)
        regions = np.flatnonzero(self._state.region_level == self._levels[n_levels - 1])
        return self._membership[:, regions] @ self._coarse_draws[:, regions].T
