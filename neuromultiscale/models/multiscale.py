"""Bayesian modular and multiscale regression on a known hierarchy."""

from typing import Any

from neuromultiscale.models.hierarchical.estimator import HierarchyModel
from neuromultiscale.models.hierarchical.priors import PerLevel
from neuromultiscale.models.outcomes import Classifier, Regressor


class MultiscaleRegressor(Regressor, HierarchyModel):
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
    >>> rng = np.random.default_rng(0)
    >>> X = rng.standard_normal((200, 6))
    >>> y = X[:, :3].sum(axis=1) + rng.standard_normal(200)
    >>> levels = {"side": list("LLLRRR"), "parcel": list("abcdef")}
    >>> table = MultiscaleRegressor(levels, random_state=0).fit(X, y).summary()
    >>> table.loc[table.selected, "region"].tolist()
    ['L']
    """

    def __init__(
        self,
        hierarchy: Any = None,
        *,
        covariates: Any = None,
        covariate_model: str = "monomer",
        prior: str = "spike-slab",
        slab_scale: PerLevel = None,
        inclusion_rate: PerLevel = None,
        g: PerLevel = None,
        kappa: PerLevel = None,
        noise_variance: float | None = None,
        n_chains: int = 4,
        n_draws: int | None = None,
        n_sweeps: int = 10,
        random_state: Any = None,
        n_jobs: int | None = -1,
        progress: bool = True,
    ) -> None:
        self.hierarchy = hierarchy
        self.covariates = covariates
        self.covariate_model = covariate_model
        self.prior = prior
        self.slab_scale = slab_scale
        self.inclusion_rate = inclusion_rate
        self.g = g
        self.kappa = kappa
        self.noise_variance = noise_variance
        self.n_chains = n_chains
        self.n_draws = n_draws
        self.n_sweeps = n_sweeps
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.progress = progress


class MultiscaleClassifier(Classifier, HierarchyModel):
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
    >>> rng = np.random.default_rng(0)
    >>> X = rng.standard_normal((200, 6))
    >>> y = np.where(X[:, :3].sum(axis=1) > rng.logistic(size=200), "patient", "control")
    >>> levels = {"side": list("LLLRRR"), "parcel": list("abcdef")}
    >>> model = MultiscaleClassifier(levels, random_state=0).fit(X, y)
    >>> model.positive_class_, model.summary().query("selected").region.tolist()
    ('patient', ['L'])
    """

    def __init__(
        self,
        hierarchy: Any = None,
        *,
        covariates: Any = None,
        covariate_model: str = "monomer",
        link: str = "logit",
        positive_class: Any = None,
        prior: str = "spike-slab",
        slab_scale: PerLevel = None,
        inclusion_rate: PerLevel = None,
        g: PerLevel = None,
        kappa: PerLevel = None,
        n_chains: int = 4,
        n_draws: int | None = None,
        n_sweeps: int = 10,
        random_state: Any = None,
        n_jobs: int | None = -1,
        progress: bool = True,
    ) -> None:
        self.hierarchy = hierarchy
        self.covariates = covariates
        self.covariate_model = covariate_model
        self.link = link
        self.positive_class = positive_class
        self.prior = prior
        self.slab_scale = slab_scale
        self.inclusion_rate = inclusion_rate
        self.g = g
        self.kappa = kappa
        self.n_chains = n_chains
        self.n_draws = n_draws
        self.n_sweeps = n_sweeps
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.progress = progress
