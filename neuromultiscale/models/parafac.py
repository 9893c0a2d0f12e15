"""Bayesian tensor regression: a number or a class from images and volumes, at low rank."""

from typing import Any

from neuromultiscale.models.lowrank.scalar import ParafacModel
from neuromultiscale.models.outcomes import Classifier, Regressor


class ParafacRegressor(Regressor, ParafacModel):
    """Predict a number from images or volumes, with a coefficient tensor of low rank.

    The coefficients are a sum of outer products of one vector, or margin, for each axis. The
    M-DGDP prior shrinks whole ranks, and entries within them (Guhaniyogi et al. 2017).

    `X` is (subjects, d1, ..., dD) with two axes or more, or (subjects, points) with `coords` or a
    `mask`. All its values must share one unit.

    Parameters
    ----------
    coords : array or DataFrame of shape (n_points, D), optional
        Each column's place on a grid, such as `layout.indices`. A DataFrame with named rows is
        matched to a DataFrame `X` by name.
    mask, covariates, covariate_model, regions, noise_variance
        As in `VoronoiRegressor`.
    rank : int
        The most outer products. Those that the data do not need shrink away, so a larger rank
        costs time but little accuracy.
    smooth : bool
        Learn how alike a margin's neighbouring entries are. False gives the published prior, in
        which the order of rows and of columns means nothing.
    n_chains : int
    n_draws : int, optional
        For each chain. By default the chains run until they agree, and 400 draws of each are kept.
    random_state : int, optional
        Fixes the result, whatever `n_jobs` is.
    n_jobs : int
        Chains that run at once, in threads. -1 uses every core.
    progress : bool
        Show a progress bar, if there is a terminal.

    Attributes
    ----------
    coef_ : array shaped like one subject's points
        The posterior mean, in units of `y` per unit of `X` at one point. It is zero outside the
        mask, and where a point was left out.
    intercept_ : float
    covariate_categories_, features_in_use_, converged_
        As in `MultiscaleRegressor`.
    diagnostics_ : dict
        The `worst_r_hat` and `least_ess` of up to 300 coefficients: the largest, the least sure,
        and a random sample.
    posterior_ : xarray.Dataset
        Draws of the `intercept`, `noise_sd` and `covariate_coef`, without and with the tensor,
        and of each axis's `correlation`. The `margins` mean nothing until they are multiplied.

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> X = rng.standard_normal((100, 8, 8))
    >>> y = X[:, 2:5, 2:5].sum(axis=(1, 2)) + rng.standard_normal(100)
    >>> model = ParafacRegressor(rank=3, random_state=0).fit(X, y)
    >>> model.coef_[3, 3].round().item(), abs(model.coef_[7, 7]).round().item()
    (1.0, 0.0)
    """

    def __init__(
        self,
        *,
        coords: Any = None,
        mask: Any = None,
        covariates: Any = None,
        covariate_model: str = "monomer",
        regions: Any = None,
        rank: int = 10,
        smooth: bool = True,
        noise_variance: float | None = None,
        n_chains: int = 4,
        n_draws: int | None = None,
        random_state: Any = None,
        n_jobs: int | None = -1,
        progress: bool = True,
    ) -> None:
        self.coords = coords
        self.mask = mask
        self.covariates = covariates
        self.covariate_model = covariate_model
        self.regions = regions
        self.rank = rank
        self.smooth = smooth
        self.noise_variance = noise_variance
        self.n_chains = n_chains
        self.n_draws = n_draws
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.progress = progress


class ParafacClassifier(Classifier, ParafacModel):
    """Tell two classes apart from images or volumes, with a coefficient tensor of low rank.

    The model, parameters and attributes are those of `ParafacRegressor`, without the noise, and
    with `link`, `positive_class` and `classes_` as in `MultiscaleClassifier`.
    """

    def __init__(
        self,
        *,
        coords: Any = None,
        mask: Any = None,
        covariates: Any = None,
        covariate_model: str = "monomer",
        regions: Any = None,
        rank: int = 10,
        smooth: bool = True,
        link: str = "logit",
        positive_class: Any = None,
        n_chains: int = 4,
        n_draws: int | None = None,
        random_state: Any = None,
        n_jobs: int | None = -1,
        progress: bool = True,
    ) -> None:
        self.coords = coords
        self.mask = mask
        self.covariates = covariates
        self.covariate_model = covariate_model
        self.regions = regions
        self.rank = rank
        self.smooth = smooth
        self.link = link
        self.positive_class = positive_class
        self.n_chains = n_chains
        self.n_draws = n_draws
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.progress = progress
