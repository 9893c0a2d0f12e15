"""Bayesian multiscale regression on a known hierarchy."""

from dataclasses import dataclass, field
from typing import Any, Self, cast

import numpy as np
import pandas as pd
import xarray as xr
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from neuromultiscale.errors import InputError, listing
from neuromultiscale.hierarchy import check_hierarchy
from neuromultiscale.limits import MOST_PARCELS, check_limit
from neuromultiscale.models.core.brain import BrainEstimator
from neuromultiscale.models.core.outcomes import CLASS, UNORDERED
from neuromultiscale.models.core.scalar import Regressor
from neuromultiscale.models.core.validation import check_choice, check_count
from neuromultiscale.models.design.centring import Features
from neuromultiscale.models.design.regions import match_hierarchy
from neuromultiscale.models.inference.maps import MapPosterior
from neuromultiscale.models.multiscale.class_maps import ClassMaps
from neuromultiscale.models.multiscale.findings import FindingRow
from neuromultiscale.models.multiscale.joint_fit import fit_joint
from neuromultiscale.models.multiscale.levels import ParcelDesign
from neuromultiscale.models.multiscale.maps import HierarchyMap, JointMap, MultiscaleState
from neuromultiscale.models.multiscale.measures import split_by_unit
from neuromultiscale.models.multiscale.modular import fit_modular
from neuromultiscale.models.multiscale.overlaps import overlaps_wider_finding
from neuromultiscale.models.multiscale.pipelines import names_in_pipeline
from neuromultiscale.models.multiscale.priors import (
    MODULAR_SETTINGS,
    SCHEDULE,
    PerLevel,
    level_priors,
)
from neuromultiscale.models.multiscale.shares import variance_shares
from neuromultiscale.parallel import one_blas_thread
from neuromultiscale.samplers.multiscale.spectrum import MOST_GRAM_ENTRIES
from neuromultiscale.several_maps import MAP_LEVEL, maps_of

JOINT, MODULAR = _INFERENCES = "joint", "modular"


@dataclass(kw_only=True, repr=False, eq=False)
class MultiscaleEstimator(BrainEstimator[MultiscaleState]):
    """Bayesian regression on the sums of a hierarchy's regions: all at once, or level by level."""

    hierarchy: Any = field(default=None, kw_only=False)
    inference: str | None = None
    prior: str | None = None
    slab_scale: PerLevel = None
    inclusion_rate: PerLevel = None
    g: PerLevel = None
    kappa: PerLevel = None
    n_sweeps: int = 10

    model_name = "multiscale"
    feature_noun = "parcel"
    state_type = MultiscaleState

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Sample the posterior.

        Parcels that are constant, or missing for over half of the subjects, are left out. Other
        missing values take the parcel's mean. A `DataWarning` reports both.

        Parameters
        ----------
        X : DataFrame or array of shape (n_subjects, n_columns)
            The parcels, and any covariates.
        y : array-like of shape (n_subjects,)
        groups : array-like of shape (n_subjects,), optional
            Each row's family, site or person, which gets a random intercept.

        Returns
        -------
        self
        """
        self._check_parameters()
        X, y, groups = self._usable_subjects(X, y, groups)
        self._check_size(getattr(X, "shape", ()))
        with one_blas_thread():  # Idle threads would spin on into the sampling.
            names = None if self.hierarchy is None else names_in_pipeline(X)
            features, hierarchy = match_hierarchy(X, self.hierarchy, self.covariate_names(), names)
            design, centring, scaled = self._prepare(features, y, groups)
            if scaled.kind == UNORDERED:
                self._check_size(design.subjects.centred.shape, scaled.n_classes)
            hierarchy = split_by_unit(hierarchy, centring)
            parcels = ParcelDesign(design, centring, hierarchy)
            del design

            settings = self._sampler_settings()
            if self._inference() == JOINT:
                fit = fit_joint(parcels, scaled, settings, self.n_sweeps)
                sample, posterior, findings, finding_class, twin = fit
            else:
                n_regions = [len(level.regions) for level in parcels.levels]
                priors = level_priors(self.get_params(), n_regions, scaled.outcome.n_subjects)
                sample, posterior = fit_modular(parcels, scaled, settings, self.n_sweeps, priors)
                findings = []
                finding_class = []
                twin = np.arange(sum(n_regions))
            sample.diagnostics.warn(sample.chain_length)

            means = posterior["coef"].values.mean(axis=(0, 1))
            state = MultiscaleState(
                sample.diagnostics,
                scaled.classes,
                centring,
                parcels.adjustment.coding,
                parcel=hierarchy.index.to_numpy(str),
                parcel_region=hierarchy.to_numpy(str),
                region_level=parcels.region_level,
                region_name=parcels.region_name,
                pattern=np.concatenate([parcels.pattern(coef) for coef in np.atleast_2d(means)]),
                inference=self._inference(),
                findings=findings,
                finding_class=finding_class,
                twin=twin,
            )
            return self.restore(posterior, state)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_count("n_sweeps", self.n_sweeps, 1)
        check_choice("inference", self._inference(), _INFERENCES)
        if self.inference == JOINT and self._modular_settings():
            problem = f"The joint posterior has no {listing(self._modular_settings())}."
            raise InputError(f"{problem} Leave that out, or choose the modular posterior.")

    def _modular_settings(self) -> list[str]:
        return [name for name in MODULAR_SETTINGS if getattr(self, name) is not None]

    def _inference(self) -> str:
        if self.inference is not None:
            return self.inference
        return MODULAR if self._modular_settings() else JOINT

    def _check_size(self, shape: tuple[int, ...], n_predictors: int = 1) -> None:
        if len(shape) != 2:
            return
        n_subjects, n_parcels = shape
        if isinstance(self.hierarchy, pd.DataFrame):  # Other columns of X are ignored.
            n_parcels = min(n_parcels, len(self.hierarchy))
        remedy = "Use a coarser atlas, or for vertices and voxels, the Voronoi model."
        check_limit(n_parcels, MOST_PARCELS, "X", "parcels", remedy)
        needed = self.memory_needed(n_subjects, n_parcels)
        needed += (n_predictors - 1) * self._memory_of_draws(n_parcels)
        self._require_memory(n_subjects, n_parcels, needed, "Use fewer subjects, parcels or draws.")

    def _features(self, X: Any) -> Features:
        return match_hierarchy(X, self.hierarchy, self.covariate_names())[0]

    def _map_posterior(self, posterior: xr.Dataset, state: MultiscaleState) -> MapPosterior:
        parcel_map: HierarchyMap | ClassMaps
        if CLASS in posterior.dims:
            parcel_map = ClassMaps(posterior, state)
        else:
            parcel_map = (JointMap if state.inference == JOINT else HierarchyMap)(posterior, state)
        self.inference_ = state.inference
        self.hierarchy_ = parcel_map.hierarchy
        return parcel_map

    def _stored_parameters(self) -> dict[str, Any]:
        table = None if self.hierarchy is None else check_hierarchy(self.hierarchy)
        return super()._stored_parameters() | {"hierarchy": table}

    def brief(self) -> Self:
        return super().brief().set_params(n_sweeps=min(self.n_sweeps, 4))

    def companions(self) -> dict[str, Self]:
        if self._inference() == MODULAR:
            return {}
        return {"bmms": clone(self).set_params(inference=MODULAR)}

    def map_subsets(self, X: Any) -> dict[str, tuple[Self, np.ndarray]]:
        if self.hierarchy is None:
            return {}
        features, hierarchy = match_hierarchy(X, self.hierarchy, self.covariate_names())
        maps = maps_of(hierarchy)
        subsets = {}
        for kind, is_kept in [("only", True), ("without", False)]:
            for name in maps if len(maps) > 1 else []:
                rows = (hierarchy[MAP_LEVEL] == name).to_numpy() == is_kept
                columns = np.setdiff1d(np.arange(X.shape[1]), features.positions[~rows])
                model = clone(self).set_params(hierarchy=hierarchy[rows])
                subsets[f"{kind}_{name}"] = model, columns
        return subsets

    def _require_joint(self, what: str) -> None:
        check_is_fitted(self)
        if self.inference_ != JOINT:
            problem = f"Only the joint posterior has {what}, and this fit is modular."
            raise InputError(f"{problem} Read `summary()`, or fit with inference='joint'.")

    def findings(self) -> pd.DataFrame:
        """List where the joint posterior is sure of a focal effect.

        A finding is a set of candidates, all correlated at 0.5 or more, of which at least one has
        an effect of one sign with probability 0.95. If it has several, the data cannot tell them
        apart.

        Returns
        -------
        DataFrame of shape (n_regions_in_findings, 11)
            `finding` is its number, surest first, and `level` and `region` name a candidate. If
            that is `bilateral`, the effect is on this region and its homologue, and each has a
            row. `sign` is +1 or -1. `probability` is the finding's, and `share` is the probability
            that this candidate is the one, given the finding. `effect`, `lower` and `upper` are
            the change in the outcome, or in its log odds, for one SD of the candidate's mean, if
            it is the one. `net_sign` is empty unless the candidate overlaps a wider finding. Its
            effect is then a departure from the wider one, and `net_sign` says whether the region's
            total coefficient is `positive`, `negative` or `unclear`. Unordered classes add a first
            column, `class`. If two classes surely differ, and either could be the one that stands
            apart, a finding has rivals in both.
        """
        self._require_joint("findings")
        table = pd.DataFrame(self._state.findings, columns=FindingRow._fields)
        table = table.astype(FindingRow.__annotations__)
        if self._state.classes and CLASS in self.posterior_.dims:
            table.insert(0, CLASS, np.take(self._state.classes.labels, self._state.finding_class))
        return table.assign(net_sign=pd.Series(self._net_signs(table), dtype=str))

    def _net_signs(self, findings: pd.DataFrame) -> list[str]:
        overlaps = overlaps_wider_finding(findings, self.hierarchy_.loc[self.features_in_use_])
        rows = zip(self._state.findings, self._state.finding_class, overlaps, strict=True)
        signs = []
        for row, number, is_overlapped in rows:
            own = self._map.maps[number] if isinstance(self._map, ClassMaps) else self._map
            signs.append(
                cast(JointMap, own).net_sign(row.level, row.region) if is_overlapped else ""
            )
        return signs

    def variance_shares(self) -> pd.DataFrame:
        """Split the variance that the brain explains into its focal and diffuse parts.

        Returns
        -------
        DataFrame of shape (n_levels + 1, 6)
            The `part` is `focal` at each `level`, and then `diffuse`. The `share`s add up to 1,
            and `lower` and `upper` bound each. `probability` is that the part is not zero. If the
            maps explain nothing, these mostly repeat the prior.
        """
        self._require_joint("shares of variance")
        return self._for_each_class(variance_shares)

    def _memory_of_draws(self, n_features: int) -> float:
        return 96 * n_features * self.n_chains * (self.n_draws or SCHEDULE.first)

    def memory_needed(self, n_subjects: int, n_features: int) -> float:
        products = 8 * (2 + 2 * self.n_chains) * n_features if self.prior == "g" else 0
        if self._inference() == JOINT:
            gram = 4 * min(MOST_GRAM_ENTRIES, 70 * n_features**2)
            return 88 * n_features * n_subjects + self._memory_of_draws(n_features) + gram
        return n_features * (56 * n_subjects + products) + self._memory_of_draws(n_features) / 2


@dataclass(kw_only=True, repr=False, eq=False)
class MultiscaleRegressor(Regressor[MultiscaleState], MultiscaleEstimator):
    """Predict a number from parcels, and find the scale at which they predict it.

    By default all levels are fitted at once, as a few focal effects on regions of any level over a
    diffuse background, and `findings` says where those effects are. In the modular posterior, each
    level is fitted to what the coarser levels left unexplained (Peruzzi 2019, chapter 2).

    Parameters
    ----------
    hierarchy : DataFrame, optional
        A row per parcel, indexed by name, and a column per level from coarse to fine, such as
        `atlas.hierarchy`. A DataFrame `X` is matched to it by name, and an array by position.
        Without it there is one level.
    covariates : list of str, optional
        Columns of `X` to adjust for. They are fitted alone first, and then stay, unpenalised, in
        every level. Text, categorical and boolean columns are categories.
        A category unseen in training counts as a random draw from those that were seen.
    covariate_model : {"monomer", "linear"}
        Numeric covariates act along curves, where MONOMER finds any; or only linearly.
    inference : {"joint", "modular"}, optional
        It is joint unless `prior`, or one of the four settings after it, is given. Those belong to
        the modular posterior.
    prior : {"spike-slab", "g", "conjugate"}, optional
        Each region is zero or normal, by default; or selected under Zellner's g-prior; or always
        normal.
    slab_scale : float, or one for each level, optional
        The normal prior's SD for a standardised region and outcome. Learned by default.
    inclusion_rate : float, or one for each level, optional
        The prior probability that a region is not zero. Learned by default.
    g, kappa : float, or one for each level, optional
        For `prior="g"`: Zellner's g (the number of subjects by default), and the penalty in the
        model prior `exp(-kappa * size)` (3 by default).
    noise_variance : float, optional
        A known variance of the errors, in the units of `y`. Learned by default.
    n_chains : int
    n_draws : int, optional
        For each chain, after a warm-up an eighth as long and at least 50. By default 250, and
        more, up to 4,000, until every coefficient has R-hat at most 1.05 and ESS at least 200.
    n_sweeps : int
        Updates for each draw. In the modular posterior, they are of each level.
    random_state : int, optional
        Fixes the result, whatever `n_jobs` is.
    n_jobs : int
        Chains that run at once, in threads. -1 uses every core.
    progress : bool
        Show a progress bar, if there is a terminal.
    predict_only : bool
        Sample briefly and diagnose nothing, as `brief` does. The draws then serve predictions, but
        not summaries, and `converged_` is False.

    Attributes
    ----------
    coef_ : array of shape (n_parcels,)
        The posterior mean for each column of `X` that the hierarchy names, in the order of `X`,
        in units of `y` per unit of `X`. It is zero for a parcel that was left out.
    level_coef_ : dict of arrays of shape (n_parcels,)
        Each level's share of `coef_`.
    intercept_ : float
    covariate_categories_ : dict
        Each covariate's categories in training, or None if it is a number.
    features_in_use_ : Index
        The parcels that were not left out.
    converged_ : bool
        False if `fit` gave a `ConvergenceWarning`.
    diagnostics_ : dict
        The `worst_r_hat` and `least_ess` of the regions.
    inference_ : str
        The posterior that was fitted.
    hierarchy_ : DataFrame
        The hierarchy, with a row for each entry of `coef_`.
    posterior_ : xarray.Dataset
        Draws of each region's `coef`, and each module's `intercept`, `noise_sd`, `covariate_coef`
        and, with groups, `group_sd`. The modules are the models that end at the covariates, if
        there are any, and at each level. The joint posterior adds `n_focal`, the background's prior
        variance over the noise's as `background_ratio`, `focal_variance`, `diffuse_variance`,
        `explained_variance`, and the coarser models' `coarse_coef`. With several maps, it has each
        one's part of that prior variance as `map_background_ratio`. The modular one adds each
        level's `slab_scale` and `inclusion_rate`.

    Examples
    --------
    >>> import numpy as np
    >>> import neuromultiscale as nms
    >>> rng = np.random.default_rng(0)
    >>> X = rng.standard_normal((200, 60))
    >>> y = X[:, :10].sum(axis=1) - X[:, 45] + rng.standard_normal(200)
    >>> levels = {"lobe": np.repeat(list("ABCDEF"), 10), "parcel": range(60)}
    >>> model = nms.MultiscaleRegressor(levels, random_state=0).fit(X, y)
    >>> model.findings()[["level", "region", "sign"]]
        level region  sign
    0    lobe      A     1
    1  parcel     45    -1
    """
