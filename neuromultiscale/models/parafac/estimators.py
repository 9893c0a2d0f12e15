"""Bayesian tensor regression: a number or a class from images and volumes, at low rank."""

import math
from dataclasses import dataclass
from typing import Any, Self

import joblib
import numpy as np
import xarray as xr
from sklearn.utils import Tags

from neuromultiscale.models.core.brain import BrainEstimator
from neuromultiscale.models.core.scalar import Classifier, Regressor
from neuromultiscale.models.core.validation import check_count
from neuromultiscale.models.design.centring import Features
from neuromultiscale.models.design.points import locate_points
from neuromultiscale.models.inference.chains import run_chains
from neuromultiscale.models.inference.modules import covariate_sds
from neuromultiscale.models.inference.outer_products import MOST_RANKS, OuterProducts
from neuromultiscale.models.parafac import sampling
from neuromultiscale.models.parafac.departures import departure_sds
from neuromultiscale.models.parafac.maps import ParafacMap, ParafacState
from neuromultiscale.parallel import one_blas_thread
from neuromultiscale.samplers.core.runner import Draws
from neuromultiscale.samplers.lowrank.predictor import PredictorSampler


@dataclass(kw_only=True, repr=False, eq=False)
class ParafacEstimator(BrainEstimator[ParafacState]):
    """A regression on a tensor, whose coefficients are a sum of outer products."""

    coords: Any = None
    mask: Any = None
    regions: Any = None
    rank: int = 10
    smooth: bool = True
    departures: bool = True

    model_name = "parafac"
    state_type = ParafacState

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Sample the posterior.

        Points that are constant, or missing for over half of the subjects, are left out. Other
        missing values take the point's mean. A `DataWarning` reports both.

        Parameters
        ----------
        X : array of shape (n_subjects, d1, ..., dD), or table of shape (n_subjects, n_columns)
            The points, and in a DataFrame any covariates.
        y : array-like of shape (n_subjects,)
        groups : array-like of shape (n_subjects,), optional
            Each row's family, site or person, which gets a random intercept.

        Returns
        -------
        self
        """
        self._check_parameters()
        check_count("rank", self.rank, 1, MOST_RANKS)
        X, y, groups = self._usable_subjects(X, y, groups)
        points = locate_points(X, self.covariate_names(), self.coords, self.mask, self.regions)
        adjusted, scaled = self._adjust_points(points, y, sampling.arrange_on_grid, groups)
        grid = adjusted.geometry

        def monitor(draws: Draws) -> np.ndarray:
            return OuterProducts(draws["margins"], grid.tensor_shape).monitored(grid.tensor_entry)

        size = len(points.X), int(grid.tensor_shape.prod())
        self._require_memory(*size, 10 * math.prod(size))
        tensor = sampling.as_tensor(adjusted)
        fixed = covariate_sds(adjusted.adjustment) * adjusted.adjustment.fixed
        smooth = bool(self.smooth)
        sweeps = 1 if self.predict_only else 2
        terms = np.ascontiguousarray(fixed.T)
        sampler = PredictorSampler(scaled.outcome, tensor, terms, self.rank, smooth, sweeps)
        schedule = sampling.schedule_for(sampler)
        settings = self._sampler_settings()
        if smooth:
            sampler = sampling.adapt_to_data(sampler, settings)
        sample = run_chains(sampler, settings, schedule, monitor)
        sample.diagnostics.warn(sample.chain_length)
        del sampler, tensor

        unit = float(scaled.scale / adjusted.scale / math.sqrt(adjusted.n_points))
        sds = np.zeros(adjusted.n_points)
        draws = sample.draws
        if self.departures:
            rng = np.random.default_rng(settings.seed())
            with one_blas_thread():  # The number of threads must not change the rounding.
                sds = departure_sds(draws, adjusted, scaled.outcome, fixed, unit, rng)
        posterior, mean = sampling.parafac_posterior(draws, adjusted, scaled, unit)
        shared = sample.diagnostics, *adjusted.state_fields(scaled, mean)
        return self.restore(posterior, ParafacState(*shared, grid, unit, mean, sds))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags

    def _features(self, X: Any) -> Features:
        return locate_points(X, self.covariate_names(), self.coords, self.mask, None).features

    def _map_posterior(self, posterior: xr.Dataset, state: ParafacState) -> ParafacMap:
        return ParafacMap(posterior, state)

    def memory_needed(self, n_subjects: int, n_features: int) -> float:
        n_columns = self.rank * math.sqrt(3 * n_features)  # If points fill a third of the tensor.
        chain = (40 * n_subjects + 2e4) * n_columns + 48 * min(n_subjects, n_columns) ** 2
        at_once = min(self.n_chains, joblib.effective_n_jobs(self.n_jobs))
        departures = 40 * min(n_subjects, n_features) ** 2 if self.departures else 0
        return 28 * n_subjects * n_features + max(at_once * chain, departures)


@dataclass(kw_only=True, repr=False, eq=False)
class ParafacRegressor(Regressor[ParafacState], ParafacEstimator):
    """Predict a number from images or volumes, with a coefficient tensor of low rank.

    The coefficients are a sum of outer products of one vector, or margin, for each axis. The
    M-DGDP prior shrinks whole ranks, and entries within them (Guhaniyogi et al. 2017). Unless the
    data are strong, up to four boxes are added, which keep a compact effect compact.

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
        The most outer products, besides any boxes. Those that the data do not need shrink away,
        so a larger rank costs time but little accuracy.
    smooth : bool
        Learn how alike a margin's neighbouring entries are, and allow boxes. False gives the
        published prior, in which the order of rows and of columns means nothing.
    departures : bool
        Let each point depart from the low-rank map, by as much as that map varies around it.
        That widens its interval, and changes no mean or prediction.
        False gives the low-rank map alone, whose intervals are too narrow at a round edge.
    n_chains : int
    n_draws : int, optional
        For each chain. By default the chains run until they agree, and 400 draws of each are kept.
    random_state : int, optional
        Fixes the result, whatever `n_jobs` is.
    n_jobs : int
        Chains that run at once, in threads. -1 uses every core.
    progress, predict_only : bool
        As in `MultiscaleRegressor`.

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
        Any that lie beyond `rank` are boxes. With groups there is also `group_sd`.

    Examples
    --------
    >>> import numpy as np
    >>> import neuromultiscale as nms
    >>> rng = np.random.default_rng(0)
    >>> X = rng.standard_normal((100, 8, 8))
    >>> y = X[:, 2:5, 2:5].sum(axis=(1, 2)) + rng.standard_normal(100)
    >>> model = nms.ParafacRegressor(rank=3, random_state=0).fit(X, y)
    >>> model.coef_[3, 3].round().item(), abs(model.coef_[7, 7]).round().item()
    (1.0, 0.0)
    """


@dataclass(kw_only=True, repr=False, eq=False)
class ParafacClassifier(Classifier[ParafacState], ParafacEstimator):
    """Tell two classes apart from images or volumes, with a coefficient tensor of low rank.

    The model, parameters and attributes are those of `ParafacRegressor`, without the noise, and
    with `link`, `positive_class` and `classes_` as in `MultiscaleClassifier`.

    Examples
    --------
    >>> import numpy as np
    >>> import neuromultiscale as nms
    >>> rng = np.random.default_rng(0)
    >>> X = rng.standard_normal((200, 4, 4))
    >>> y = X[:, :2, :2].sum(axis=(1, 2)) > rng.logistic(size=len(X))
    >>> model = nms.ParafacClassifier(rank=2, random_state=0).fit(X, y)
    >>> model.positive_class_, model.coef_[1, 1].item() > 0.5
    (True, True)
    """
