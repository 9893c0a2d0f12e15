"""What the multiscale regressor and classifier share."""

from functools import partial
from operator import itemgetter
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from neuromultiscale.errors import counted
from neuromultiscale.hierarchy import check_hierarchy
from neuromultiscale.limits import MOST_PARCELS, check_limit
from neuromultiscale.memory import require_memory
from neuromultiscale.models import validation
from neuromultiscale.models.chains import Schedule
from neuromultiscale.models.hierarchical.fitting import (
    as_posterior,
    build_sampler,
    describe_regions,
)
from neuromultiscale.models.hierarchical.levels import build_levels, membership
from neuromultiscale.models.hierarchical.parcels import centre_like, prepare_predictors
from neuromultiscale.models.hierarchical.priors import level_priors
from neuromultiscale.models.linear import LinearModel
from neuromultiscale.models.outcomes import Design
from neuromultiscale.models.posterior import interval, pooled, summarise
from neuromultiscale.parallel import one_blas_thread

_SCHEDULE = Schedule(first=250)


class HierarchyModel(LinearModel):
    """A cascade of Bayesian regressions on sums of parcels, from coarse to fine."""

    model_name = "multiscale"  # Its name in tables of scores.

    hierarchy: Any
    n_sweeps: int

    def _check_parameters(self) -> None:
        super()._check_parameters()
        validation.check_count("n_sweeps", self.n_sweeps, 1)

    def brief(self) -> Self:
        return super().brief().set_params(n_sweeps=min(self.n_sweeps, 4))

    def memory_needed(self, n_subjects: int, n_parcels: int) -> float:
        """About how many bytes a fit allocates, unless its chains have to run on."""
        n_draws = self.n_chains * (self.n_draws or _SCHEDULE.first)
        products = 8 * (2 + 2 * self.n_chains) * n_parcels * (self.get_params()["prior"] == "g")
        return n_parcels * (56 * n_subjects + 48 * n_draws + products)

    def _check_size(self, n_subjects: int, n_parcels: int) -> None:
        if isinstance(self.hierarchy, pd.DataFrame):  # Other columns of X are ignored.
            n_parcels = min(n_parcels, len(self.hierarchy))
        remedy = "Use a coarser atlas, or for vertices and voxels, the Voronoi model."
        check_limit(n_parcels, MOST_PARCELS, "X", "parcels", remedy)
        job = f"Fitting {counted(n_subjects, 'subject')} by {counted(n_parcels, 'parcel')}"
        remedy = "Use fewer subjects, parcels or draws."
        require_memory(self.memory_needed(n_subjects, n_parcels), job, remedy)

    def fit(self, X: Any, y: Any) -> Self:
        """Sample the posterior given `X`, subjects by parcels, and an outcome for each subject.

        Parcels that are constant, or missing for over half of the subjects, are left out. Other
        missing values take the parcel's mean. A `DataWarning` reports both.
        """
        self._check_parameters()
        validation.check_subjects(X, y)
        if len(shape := getattr(X, "shape", ())) == 2:
            self._check_size(*shape)
        with one_blas_thread():  # Idle threads would spin on into the sampling.
            self._adopt(*self._fit(X, y))
        return self

    def _fit(self, X: Any, y: Any) -> tuple[xr.Dataset, xr.Dataset]:
        predictors = prepare_predictors(X, self.hierarchy, self._code(X, y))
        n_subjects = len(predictors.centred)
        target = self._encode(validation.check_target(y, n_subjects))
        levels = build_levels(predictors)
        n_regions = [len(level.regions) for level in levels]
        priors = level_priors(self.get_params(), n_regions, n_subjects)
        sampler = build_sampler(predictors, target, levels, priors, self.n_sweeps)
        draws, diagnostics = self._sample(sampler, itemgetter("regions"), _SCHEDULE)
        posterior = as_posterior(draws, predictors, target, levels, priors[0])
        coef = posterior["coef"].values
        regions = describe_regions(coef, diagnostics, levels, predictors.adjusted)
        return posterior, predictors.record.assign(regions).assign_attrs(target.notes)

    def _design(self, X: Any, y: Any) -> Design:
        centred, _, adjustment, table, record = prepare_predictors(
            X, self.hierarchy, self._training_code(X, y)
        )
        used = record["parcel_used"].values
        centre = partial(centre_like, record=record, estimator=type(self).__name__)
        return Design(centred[:, used], adjustment, table.index[used], centre)

    def _adopt(self, posterior: xr.Dataset, training: xr.Dataset) -> None:
        super()._adopt(posterior, training)
        columns, parcels = pd.Index(training["column"].values), pd.Index(training["parcel"].values)
        self._order = np.argsort(columns.get_indexer(parcels))
        table = pd.DataFrame(training["parcel_region"].values, parcels, training["level"].values)
        self.hierarchy_ = table.iloc[self._order]

        level_of, used = training["region_level"].values, training["parcel_used"].values
        blocks = [
            membership(table[level].to_numpy(str), training["name"].values[level_of == level], used)
            for level in table.columns
        ]
        self._membership = sparse.hstack(blocks, format="csr")
        self.features_in_use_, self._sd = parcels[used], training["parcel_sd"].values[used]
        mean = pooled(posterior["coef"]).mean(axis=0)
        self.level_coef_ = {
            level: (self._membership @ (mean * (level_of == level)))[self._order]
            for level in table.columns
        }
        self.coef_ = (self._membership @ mean)[self._order]

    def _stored_parameters(self) -> dict[str, Any]:
        table = None if self.hierarchy is None else check_hierarchy(self.hierarchy)
        return super()._stored_parameters() | {"hierarchy": table}

    def _coef_draws(self, module: int = -1) -> np.ndarray:
        """(parcels, draws), in the order of the hierarchy, summed over the levels up to one."""
        check_is_fitted(self)
        modules = self.posterior_["module"].values
        counts = np.isin(
            self._training["region_level"].values, modules[: module % len(modules) + 1]
        )
        return self._membership @ (pooled(self.posterior_["coef"]) * counts).T

    def _centre(self, X: Any) -> np.ndarray:
        return centre_like(X, self._training, type(self).__name__)

    def _brain_draws(self, centred: np.ndarray, module: int) -> np.ndarray:
        coef, used = self._coef_draws(module), self._training["parcel_used"].values
        return centred @ coef[used] + self._training["parcel_mean"].values @ coef

    def coef_interval(self, prob: float = 0.95) -> tuple[np.ndarray, np.ndarray]:
        """Lower and upper credible bounds on `coef_`, the sum of all levels.

        Among strongly correlated parcels, coarse levels take over one parcel's effect, and the
        bounds then often miss it. To locate such an effect, fit a single level as well.
        """
        return interval(self._coef_draws()[self._order].T, prob)

    def coef_summary(self) -> pd.DataFrame:
        """The posterior of `coef_`, the sum of all levels, with a row for each parcel in use."""
        totals = pd.DataFrame(summarise(self._coef_draws().T), self._training["parcel"].values)
        totals = totals.drop(columns="selected").rename_axis("parcel")
        return totals[self._training["parcel_used"].values]

    def summary(self) -> pd.DataFrame:
        """A row for each region of each level.

        A level is a correction to the coarser ones, so an effect in one parcel also shows,
        diluted, in its lobe. `selected` means that `sign_probability` is at least 0.95.
        """
        check_is_fitted(self)
        return pd.DataFrame(
            {
                "level": self._training["region_level"].values,
                "region": self._training["name"].values,
                **summarise(pooled(self.posterior_["coef"])),
                **{name: self._training[name].values for name in ("pattern", "r_hat", "ess")},
            }
        )

    feature_noun = "parcel"

    def sign_probability(self, level: str = "total") -> np.ndarray:
        table = self.level_tables()[level]
        return table["sign_probability"].reindex(self.hierarchy_.index).to_numpy()

    def level_tables(self) -> dict[str, pd.DataFrame]:
        summary, totals, tables = self.summary(), self.coef_summary(), {}
        hierarchy = self.hierarchy_.loc[totals.index]
        for level in hierarchy.columns:
            regions = summary[summary["level"] == level].set_index("region", drop=False)
            tables[level] = regions.reindex(hierarchy[level]).set_axis(hierarchy.index)
        return tables | {"total": totals.assign(region=totals.index, selected=False)}
