"""What the multiscale regressor and classifier share."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse
from scipy.special import expit
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from neuromultiscale.errors import InputError
from neuromultiscale.hierarchy import check_hierarchy
from neuromultiscale.models import validation
from neuromultiscale.models.diagnostics import Diagnostics
from neuromultiscale.models.levels import Level, build_levels, membership
from neuromultiscale.models.multiscale_fit import as_posterior, build_sampler
from neuromultiscale.models.outcomes import ScalarModel
from neuromultiscale.models.posterior import activation_pattern, interval, pooled, summarise
from neuromultiscale.models.predictors import centre_like, prepare_predictors
from neuromultiscale.samplers.modules import Prior

# Which of the optional settings each prior has.
_SETTINGS = {
    "spike-slab": {"slab_scale", "inclusion_rate"},
    "g": {"g", "kappa"},
    "conjugate": {"slab_scale"},
}
_KAPPA = 3.0
_SUBJECTS_AT_ONCE = 1000

PerLevel = float | Sequence[float] | None


class HierarchyModel(ScalarModel):
    """A cascade of Bayesian regressions on sums of parcels, from coarse to fine."""

    hierarchy: Any
    prior: str
    n_sweeps: int

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _check_parameters(self) -> None:
        super()._check_parameters()
        validation.check_count("n_sweeps", self.n_sweeps, 1)
        validation.check_choice("prior", self.prior, _SETTINGS)
        for name in set().union(*_SETTINGS.values()) - _SETTINGS[self.prior]:
            if getattr(self, name) is not None:
                raise InputError(f"prior={self.prior!r} has no {name}. Change one of the two.")

    def _per_level(
        self, name: str, n_levels: int, default: float, low: float = 0, high: float = math.inf
    ) -> list[float]:
        setting = getattr(self, name)
        if setting is None:
            return [default] * n_levels
        values = list(setting) if np.ndim(setting) else [setting] * n_levels
        if len(values) != n_levels:
            raise InputError(
                f"{name} has {len(values)} values. Give one, or {n_levels}: one a level."
            )
        for value in values:
            validation.check_between(name, value, low, high)
        return [float(value) for value in values]

    def _priors(self, n_regions: list[int], n_subjects: int) -> list[Prior]:
        n_levels = len(n_regions)
        if self.prior == "g":
            kappas = self._per_level("kappa", n_levels, _KAPPA, -700, 700)
            gs = self._per_level("g", n_levels, float(n_subjects))
            return [Prior(float(expit(-kappa)), g=g) for kappa, g in zip(kappas, gs, strict=True)]
        rate = 1.0 if self.prior == "conjugate" else math.nan
        rates = self._per_level("inclusion_rate", n_levels, rate, 0, 1)
        slabs = self._per_level("slab_scale", n_levels, math.nan)
        # A coarse level expects about one region. Left free, it takes up diffuse signal that
        # belongs to the parcels, along with noise that no later level can give back.
        sparsities = [*(max(count, 1.0) for count in map(float, n_regions[:-1])), 1.0]
        return list(map(Prior, rates, slabs, [math.nan] * n_levels, sparsities))

    def fit(self, X: Any, y: Any) -> Self:
        """Sample the posterior given `X`, subjects by parcels, and an outcome for each subject.

        Parcels that are missing or constant for everyone are left out, and other missing values
        take the parcel's mean. A `DataWarning` reports both.
        """
        self._check_parameters()
        validation.check_subjects(X, y)
        centred, hierarchy, record = prepare_predictors(X, self.hierarchy)
        target = self._encode(validation.check_target(y, len(centred)))
        levels = build_levels(centred, hierarchy, record["parcel_used"].values)
        priors = self._priors([len(level.regions) for level in levels], len(centred))

        sampler = build_sampler(centred, target, levels, priors, self.n_sweeps)
        draws, diagnostics = self._sample(sampler, watched="regions")
        posterior = as_posterior(draws, target, levels, priors[0], record["parcel_mean"].values)
        regions = _describe_regions(posterior["coef"].values, diagnostics, levels, centred)
        self._adopt(posterior, record.assign(regions).assign_attrs(target.notes))
        return self

    def _adopt(self, posterior: xr.Dataset, training: xr.Dataset) -> None:
        super()._adopt(posterior, training)
        columns, parcels = pd.Index(training["column"].values), pd.Index(training["parcel"].values)
        self.n_features_in_ = len(columns)
        if training.attrs["names_from"] == "columns":
            self.feature_names_in_ = columns.to_numpy(object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_
        self._order = np.argsort(columns.get_indexer(parcels))
        table = pd.DataFrame(training["parcel_region"].values, parcels, training["level"].values)
        self.hierarchy_ = table.iloc[self._order]

        level_of, used = training["region_level"].values, training["parcel_used"].values
        blocks = [
            membership(table[level].to_numpy(str), training["name"].values[level_of == level], used)
            for level in table.columns
        ]
        self._membership = sparse.hstack(blocks, format="csr")
        mean = pooled(posterior["coef"]).mean(axis=0)
        self.level_coef_ = {
            level: (self._membership @ (mean * (level_of == level)))[self._order]
            for level in table.columns
        }
        self.coef_ = (self._membership @ mean)[self._order]
        self.intercept_ = float(pooled(posterior["intercept"])[:, -1].mean())

    def _stored_parameters(self) -> dict[str, Any]:
        table = None if self.hierarchy is None else check_hierarchy(self.hierarchy)
        return super()._stored_parameters() | {"hierarchy": table}

    def _coef_draws(self) -> np.ndarray:
        """(parcels, draws), in the order of the hierarchy."""
        check_is_fitted(self)
        return self._membership @ pooled(self.posterior_["coef"]).T

    def _predictor_draws(self, X: Any) -> Iterator[np.ndarray]:
        coef, used = self._coef_draws(), self._training["parcel_used"].values
        centred = centre_like(X, self._training, type(self).__name__)
        at_mean = pooled(self.posterior_["intercept"])[:, -1]
        at_mean = at_mean + self._training["parcel_mean"].values @ coef
        for start in range(0, len(centred), _SUBJECTS_AT_ONCE):
            yield centred[start : start + _SUBJECTS_AT_ONCE] @ coef[used] + at_mean

    def coef_interval(self, prob: float = 0.95) -> tuple[np.ndarray, np.ndarray]:
        """Lower and upper credible bounds on `coef_`, the sum of all levels."""
        return interval(self._coef_draws()[self._order].T, prob)

    def coef_summary(self) -> pd.DataFrame:
        """The posterior of `coef_`, the sum of all levels, with a row for each parcel in use."""
        totals = pd.DataFrame(summarise(self._coef_draws().T), self._training["parcel"].values)
        return totals[self._training["parcel_used"].values].rename_axis("parcel")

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


def _describe_regions(
    coef: np.ndarray, diagnostics: Diagnostics, levels: Sequence[Level], centred: np.ndarray
) -> dict[str, tuple[str, np.ndarray]]:
    """The facts about each region that need the training subjects, or are slow to work out."""
    members = sparse.hstack([level.membership for level in levels], format="csc")
    sums = centred @ members
    facts = {
        "region_level": np.array([level.name for level in levels for _ in level.regions]),
        "name": np.concatenate([level.regions for level in levels]),
        "pattern": activation_pattern(sums / members.sum(axis=0), sums @ coef.mean(axis=(0, 1))),
        **diagnostics._asdict(),
    }
    return {name: ("region", values) for name, values in facts.items()}
