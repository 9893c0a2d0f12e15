"""Bayesian modular and multiscale regression on nested regions that it learns."""

from dataclasses import dataclass, fields
from typing import Any, ClassVar, Self

import joblib
import numpy as np
import pandas as pd
import xarray as xr
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from neuromultiscale.models.core.brain import BrainEstimator
from neuromultiscale.models.core.scalar import Classifier, Regressor
from neuromultiscale.models.design.centring import Features
from neuromultiscale.models.inference.summaries import numbered_levels, pooled
from neuromultiscale.models.partition import priors
from neuromultiscale.models.partition.geometry import (
    DrawnLevel,
    StepCells,
    StepGeometry,
    VoronoiCells,
)
from neuromultiscale.models.partition.maps import PartitionMap, PartitionState, level_summary
from neuromultiscale.models.partition.sampling import PartitionProblem
from neuromultiscale.samplers.partition.runs import HALFWAY

_BYTES_PER_POINT = 300  # For its coordinates, its orders and the like.


@dataclass(kw_only=True, repr=False, eq=False)
class PartitionEstimator(BrainEstimator[PartitionState]):
    """Nested partitions of the points, each fitted to what the coarser ones left."""

    n_cells: Any = None
    n_moves: Any = None

    cells_type: ClassVar[type[VoronoiCells | StepCells]]
    state_type = PartitionState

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
        X, y, groups = self._usable_subjects(X, y, groups)
        cells = self._cells()
        points = cells.locate(X, self.covariate_names())
        adjusted, scaled = self._adjust_points(points, y, cells.arrange, groups)

        n_cells = priors.cell_counts(self.n_cells, cells.default_counts, adjusted.n_points)
        n_moves = priors.move_counts(self.n_moves, cells.default_moves, n_cells)
        problem = PartitionProblem(adjusted, scaled)
        settings = self._sampler_settings()
        draws, diagnostics = problem.sample(n_cells, n_moves, settings, self.n_moves is None)
        diagnostics.warn(settings, [name.capitalize() for name in numbered_levels(len(n_cells))])

        posterior, means = problem.posterior(draws)
        shared = diagnostics, *adjusted.state_fields(scaled, means.sum(axis=0))
        halfway = problem.cells(draws, HALFWAY)
        state = PartitionState(*shared, adjusted.geometry, means, np.array(n_cells), *halfway)
        return self.restore(posterior, state)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = self._cells().takes_tensors
        return tags

    def _cells(self) -> VoronoiCells | StepCells:
        """Hand the cells the parameters that are theirs."""
        return self.cells_type(*(getattr(self, field.name) for field in fields(self.cells_type)))

    def _features(self, X: Any) -> Features:
        return self._cells().locate(X, self.covariate_names()).features

    def _map_posterior(self, posterior: xr.Dataset, state: PartitionState) -> PartitionMap:
        self._partitions = PartitionMap(posterior, state)
        if isinstance(state.geometry, StepGeometry):
            cells = (pooled(posterior[name]) for name in DrawnLevel._fields)
            widths = state.geometry.mean_widths(*cells).tolist()
            self.smoothness_ = dict(zip(self._partitions.level_coef, widths, strict=True))
        return self._partitions

    def brief(self) -> Self:
        return super().brief().set_params(n_draws=8, n_moves=300)

    def memory_needed(self, n_subjects: int, n_features: int) -> float:
        cells = self._cells()
        capacity = 2 * priors.cell_counts(self.n_cells, cells.default_counts, n_features)[-1] + 180
        chain = 16 * capacity * n_subjects + 24 * capacity**2 + 80 * n_features
        values = 4 * n_subjects * n_features * (1 + cells.n_copies)
        at_once = min(self.n_chains, joblib.effective_n_jobs(self.n_jobs))
        return values + _BYTES_PER_POINT * n_features + at_once * chain

    def boundary_probability(self, level: str | int = 1) -> np.ndarray:
        """Find the probability that a level's coefficient changes at each point.

        On a curve the change is from the point before. Elsewhere it is from any of the nearest
        neighbours. The size of the change does not count, so read it beside `level_coef_`.

        Parameters
        ----------
        level : str or int
            A key of `level_coef_`, or its number.

        Returns
        -------
        ndarray shaped like `coef_`
            It is NaN for a point that was left out.
        """
        check_is_fitted(self)
        return self._partitions.shaped(self._partitions.boundaries(level), np.nan)

    def level_summary(self) -> pd.DataFrame:
        """Summarise each learned level.

        Returns
        -------
        DataFrame with a row for each level
            The `prior_cells` that were expected; the posterior means of the `cells` in all, and of
            those that are `included`, or not zero; the `size` of the level's mean map, as a root
            mean square; how many points are `selected`; and each run's `moves`, with the
            diagnostics `r_hat`, `gain` and `ess`.
        """
        check_is_fitted(self)
        return level_summary(self.posterior_, self._state, self._partitions)


@dataclass(kw_only=True, repr=False, eq=False)
class VoronoiRegressor(Regressor[PartitionState], PartitionEstimator):
    """Predict a number from images, volumes or points in space, and learn the regions that do.

    Each level divides the cells of the coarser one around new centres, and is a Bayesian
    regression on the sums over its cells, fitted to what the coarser levels left unexplained
    (Peruzzi 2019, section 3.3). A cell's coefficient can be exactly zero.

    `X` is (subjects, d1, ..., dD), or (subjects, points) with `coords` or a `mask`. All its values
    must share one unit, since a cell adds them up.

    Parameters
    ----------
    coords : array or DataFrame of shape (n_points, D), optional
        Where each column of `X` lies, such as `layout.coords`. A DataFrame with named rows is
        matched to a DataFrame `X` by name, and `coef_` then follows its rows. A column of text,
        such as the hemisphere, names domains that no cell spans.
    mask : boolean array, optional
        The points to use, shaped like one subject. For a table of flattened tensors it also gives
        their shape: the columns are all its positions in C order, or only those inside it.
    covariates, covariate_model
        Columns of `X` to adjust for, and how, as in `MultiscaleRegressor`.
    regions : DataFrame, optional
        A row for each point and a column of names for each level, such as `layout.regions(atlas)`.
        `summary` then averages the map over each named region. The fit does not use them.
    n_cells : sequence of int, optional
        About how many cells each level has a priori, from coarse to fine. By default (20, 80, 320),
        or fewer if there are few points. A strong signal adds cells, up to about 80, 230 and 650.
    noise_variance : float, optional
        A known variance of the errors, in the units of `y`. Learned by default.
    n_chains : int
    n_draws : int, optional
        For each chain. Every draw is an independent run from coarse to fine. By default there are
        100 in all, and 200 if the mean map is noisy.
    n_moves : int, or one for each level, optional
        How long a run samples a level. By default 4,000, 500 and 1,000,
        and up to nine times that for a level whose map is still changing.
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
    level_coef_ : dict of arrays shaped like `coef_`
        The share of "level 1", "level 2" and so on.
    intercept_ : float
    covariate_categories_, features_in_use_, converged_
        As in `MultiscaleRegressor`.
    diagnostics_ : dict
        As in `MonomerRegressor`: the worst of the levels, which `level_summary` lists.
    posterior_ : xarray.Dataset
        Draws of each level's `n_cells`, `n_included` and `slab_sd`, and of each module's
        `intercept`, `noise_sd` and `covariate_coef`. `anchor`, `value` and `edge` hold the cells,
        whose order means nothing across draws. With groups, each module has a `group_sd`.

    Examples
    --------
    >>> import numpy as np
    >>> import neuromultiscale as nms
    >>> rng = np.random.default_rng(0)
    >>> X = rng.standard_normal((200, 12, 12))
    >>> y = X[:, 2:6, 2:6].sum(axis=(1, 2)) + rng.standard_normal(200)
    >>> model = nms.VoronoiRegressor(random_state=0).fit(X, y)
    >>> model.coef_[3, 3].round().item(), abs(model.coef_[9, 9]).round().item()
    (1.0, 0.0)
    """

    coords: Any = None
    mask: Any = None
    regions: Any = None

    model_name = "voronoi"
    cells_type = VoronoiCells


@dataclass(kw_only=True, repr=False, eq=False)
class VoronoiClassifier(Classifier[PartitionState], PartitionEstimator):
    """Tell two classes apart from images, volumes or points, and learn the regions that do.

    The model, parameters and attributes are those of `VoronoiRegressor`, without the noise, and
    with `link`, `positive_class` and `classes_` as in `MultiscaleClassifier`.

    Examples
    --------
    >>> import numpy as np
    >>> import neuromultiscale as nms
    >>> rng = np.random.default_rng(0)
    >>> X = rng.standard_normal((200, 8, 8))
    >>> y = X[:, :4, :4].sum(axis=(1, 2)) > rng.logistic(size=len(X))
    >>> model = nms.VoronoiClassifier(random_state=0).fit(X, y)
    >>> model.positive_class_, model.coef_[1, 1].item() > 0.5
    (True, True)
    """

    coords: Any = None
    mask: Any = None
    regions: Any = None

    model_name = "voronoi"
    cells_type = VoronoiCells


@dataclass(kw_only=True, repr=False, eq=False)
class FunctionalRegressor(Regressor[PartitionState], PartitionEstimator):
    """Predict a number from a curve, such as a spectrum, a time course or a tract profile.

    The coefficient curve is a sum of levels. Each keeps the jumps of the coarser one, adds its
    own, and is fitted to what the coarser levels left unexplained (Peruzzi 2019, section 3.2).

    `X` is (subjects, positions). Its columns must be in order and share one unit, and they count
    as evenly spaced.

    Parameters
    ----------
    edges : {"smooth", "step"}
        Each jump learns its width, from a sharp step to a slow rise; or every jump is a step.
    n_cells : sequence of int, optional
        About how many pieces each level has a priori, from coarse to fine. By default
        (16, 40, 100), or fewer on a short curve.
    n_moves : int, or one for each level, optional
        How long a run samples a level. By default 6,000 for the first and 750 for the others,
        and up to nine times that for a level whose curve is still changing.
    covariates, covariate_model, noise_variance, n_chains, n_draws
        As in `VoronoiRegressor`.
    random_state, n_jobs, progress, predict_only
        As in `VoronoiRegressor`.

    Attributes
    ----------
    smoothness_ : dict
        For each level, the mean width of its jumps in positions, weighted by their sizes. A jump of
        width w is logistic, and makes three quarters of its rise within 2 w of its middle.
    coef_, level_coef_, intercept_, posterior_ and the rest
        As in `VoronoiRegressor`.

    Examples
    --------
    >>> import numpy as np
    >>> import neuromultiscale as nms
    >>> rng = np.random.default_rng(0)
    >>> X = rng.standard_normal((200, 60))
    >>> y = X[:, 20:35].sum(axis=1) + rng.standard_normal(200)
    >>> model = nms.FunctionalRegressor(random_state=0).fit(X, y)
    >>> np.flatnonzero(model.boundary_probability() > 0.9).tolist()
    [20, 35]
    """

    edges: str = "smooth"

    model_name = "functional"
    cells_type = StepCells


@dataclass(kw_only=True, repr=False, eq=False)
class FunctionalClassifier(Classifier[PartitionState], PartitionEstimator):
    """Tell two classes apart from a curve.

    The model, parameters and attributes are those of `FunctionalRegressor`, without the noise, and
    with `link`, `positive_class` and `classes_` as in `MultiscaleClassifier`.

    Examples
    --------
    >>> import numpy as np
    >>> import neuromultiscale as nms
    >>> rng = np.random.default_rng(0)
    >>> X = rng.standard_normal((200, 30))
    >>> y = X[:, 10:20].sum(axis=1) > rng.logistic(size=len(X))
    >>> model = nms.FunctionalClassifier(random_state=0).fit(X, y)
    >>> model.positive_class_, model.coef_[15].item() > 0.5
    (True, True)
    """

    edges: str = "smooth"

    model_name = "functional"
    cells_type = StepCells
