"""Bayesian modular and multiscale regression on a known hierarchy."""

from dataclasses import dataclass, field
from operator import itemgetter
from typing import Any, Self

import pandas as pd
import xarray as xr

from neuromultiscale.hierarchy import check_hierarchy
from neuromultiscale.limits import MOST_PARCELS, check_limit
from neuromultiscale.models.core.brain import BrainEstimator
from neuromultiscale.models.core.scalar import Classifier, Regressor
from neuromultiscale.models.core.validation import check_count, check_subjects
from neuromultiscale.models.design.centring import Features, build_design
from neuromultiscale.models.inference.chains import Schedule, run_chains
from neuromultiscale.models.multiscale.levels import ParcelDesign, match_hierarchy
from neuromultiscale.models.multiscale.maps import HierarchyMap, MultiscaleState
from neuromultiscale.models.multiscale.modular import modular_posterior, modular_sampler
from neuromultiscale.models.multiscale.priors import PerLevel, level_priors
from neuromultiscale.parallel import one_blas_thread

_SCHEDULE = Schedule(first=250)


@dataclass(kw_only=True, repr=False, eq=False)
class MultiscaleEstimator(BrainEstimator[MultiscaleState]):
    """A cascade of Bayesian regressions on sums of parcels, from coarse to fine."""

    hierarchy: Any = field(default=None, kw_only=False)
    prior: str = "spike-slab"
    slab_scale: PerLevel = None
    inclusion_rate: PerLevel = None
    g: PerLevel = None
    kappa: PerLevel = None
    n_sweeps: int = 10

    model_name = "multiscale"
    feature_noun = "parcel"
    state_type = MultiscaleState

    def fit(self, X: Any, y: Any) -> Self:
        """Sample the posterior.

        Parcels that are constant, or missing for over half of the subjects, are left out. Other
        missing values take the parcel's mean. A `DataWarning` reports both.

        Parameters
        ----------
        X : DataFrame or array of shape (n_subjects, n_columns)
            The parcels, and any covariates.
        y : array-like of shape (n_subjects,)

        Returns
        -------
        self
        """
        self._check_parameters()
        check_subjects(X, y)
        self._check_size(getattr(X, "shape", ()))
        with one_blas_thread():  # Idle threads would spin on into the sampling.
            features, hierarchy = match_hierarchy(X, self.hierarchy, self.covariate_names())
            n_subjects = len(features.X)
            scaled = self._scale_outcome(y, n_subjects)
            coding = self._code_covariates(X, scaled)
            design, centring = build_design(features, coding)
            parcels = ParcelDesign(design, centring, hierarchy)
            del design

            n_regions = [len(level.regions) for level in parcels.levels]
            priors = level_priors(self.get_params(), n_regions, n_subjects)
            sampler = modular_sampler(parcels, scaled, priors, self.n_sweeps)
            sample = run_chains(sampler, self._sampler_settings(), _SCHEDULE, itemgetter("regions"))
            sample.diagnostics.warn(sample.chain_length)

            posterior = modular_posterior(sample.draws, parcels, scaled, priors[0])
            state = MultiscaleState(
                sample.diagnostics,
                scaled.classes,
                centring,
                coding,
                parcel=hierarchy.index.to_numpy(str),
                parcel_region=hierarchy.to_numpy(str),
                region_level=parcels.region_level,
                region_name=parcels.region_name,
                pattern=parcels.pattern(posterior["coef"].values.mean(axis=(0, 1))),
            )
            return self.restore(posterior, state)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_count("n_sweeps", self.n_sweeps, 1)

    def _check_size(self, shape: tuple[int, ...]) -> None:
        if len(shape) != 2:
            return
        n_subjects, n_parcels = shape
        if isinstance(self.hierarchy, pd.DataFrame):  # Other columns of X are ignored.
            n_parcels = min(n_parcels, len(self.hierarchy))
        remedy = "Use a coarser atlas, or for vertices and voxels, the Voronoi model."
        check_limit(n_parcels, MOST_PARCELS, "X", "parcels", remedy)
        needed = self.memory_needed(n_subjects, n_parcels)
        self._require_memory(n_subjects, n_parcels, needed, "Use fewer subjects, parcels or draws.")

    def _features(self, X: Any) -> Features:
        return match_hierarchy(X, self.hierarchy, self.covariate_names())[0]

    def _map_posterior(self, posterior: xr.Dataset, state: MultiscaleState) -> HierarchyMap:
        parcel_map = HierarchyMap(posterior, state)
        self.hierarchy_ = parcel_map.hierarchy
        return parcel_map

    def _stored_parameters(self) -> dict[str, Any]:
        table = None if self.hierarchy is None else check_hierarchy(self.hierarchy)
        return super()._stored_parameters() | {"hierarchy": table}

    def brief(self) -> Self:
        return super().brief().set_params(n_sweeps=min(self.n_sweeps, 4))

    def memory_needed(self, n_subjects: int, n_features: int) -> float:
        n_draws = self.n_chains * (self.n_draws or _SCHEDULE.first)
        products = 8 * (2 + 2 * self.n_chains) * n_features if self.prior == "g" else 0
        return n_features * (56 * n_subjects + 48 * n_draws + products)


@dataclass(kw_only=True, repr=False, eq=False)
class MultiscaleRegressor(Regressor[MultiscaleState], MultiscaleEstimator):
    """Predict a number from parcels, and find the scale at which they predict it.

    Each level of the hierarchy is a Bayesian regression on the sums of its regions, fitted to
    what the coarser levels left unexplained (Peruzzi 2019, chapter 2).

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
    prior : {"spike-slab", "g", "conjugate"}
        Each region is zero or normal; or selected under Zellner's g-prior; or always normal.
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
        Updates of a level for each draw of the coarser ones.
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
    hierarchy_ : DataFrame
        The hierarchy, with a row for each entry of `coef_`.
    posterior_ : xarray.Dataset
        Draws of each region's `coef`; each level's `slab_scale` and `inclusion_rate`; and each
        module's `intercept`, `noise_sd` and `covariate_coef`. The modules are the covariates, if
        there are any, and then the levels.

    Examples
    --------
    >>> import numpy as np
    >>> import neuromultiscale as nms
    >>> rng = np.random.default_rng(0)
    >>> X = rng.standard_normal((200, 6))
    >>> y = X[:, :3].sum(axis=1) + rng.standard_normal(200)
    >>> levels = {"side": list("LLLRRR"), "parcel": list("abcdef")}
    >>> table = nms.MultiscaleRegressor(levels, random_state=0).fit(X, y).summary()
    >>> table.loc[table.selected, "region"].tolist()
    ['L']
    """


@dataclass(kw_only=True, repr=False, eq=False)
class MultiscaleClassifier(Classifier[MultiscaleState], MultiscaleEstimator):
    """Tell two classes apart from parcels, and find the scale at which they differ.

    The model, parameters and attributes are those of `MultiscaleRegressor`, without the noise
    and with the following.

    Parameters
    ----------
    link : {"logit", "probit"}
        With the logit, coefficients are log odds per unit of `X`.
    positive_class : optional
        The class that positive coefficients favour. By default, the later one in sorted order.

    Attributes
    ----------
    classes_ : array of shape (2,)
        The labels, sorted. The columns of `predict_proba` follow them.
    positive_class_ : label

    Examples
    --------
    >>> import numpy as np
    >>> import neuromultiscale as nms
    >>> rng = np.random.default_rng(0)
    >>> X = rng.standard_normal((200, 6))
    >>> y = np.where(X[:, :3].sum(axis=1) > rng.logistic(size=200), "patient", "control")
    >>> levels = {"side": list("LLLRRR"), "parcel": list("abcdef")}
    >>> model = nms.MultiscaleClassifier(levels, random_state=0).fit(X, y)
    >>> model.positive_class_, model.summary().query("selected").region.tolist()
    ('patient', ['L'])
    """
