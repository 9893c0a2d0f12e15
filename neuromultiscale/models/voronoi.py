"""Bayesian modular and multiscale regression on nested Voronoi cells that it learns."""

from typing import Any

import numpy as np
import xarray as xr

from neuromultiscale.models.learned.estimator import LearnedModel
from neuromultiscale.models.learned.geometry import Cloud
from neuromultiscale.models.outcomes import Classifier, Regressor
from neuromultiscale.models.points.places import Places
from neuromultiscale.models.points.spatial import SpatialModel


class VoronoiModel(SpatialModel, LearnedModel):
    model_name = "voronoi"
    default_cells, default_moves, _geometry = (20, 80, 320), 4000, Cloud

    def _arrange(self, places: Places, entries: np.ndarray) -> tuple[np.ndarray, xr.Dataset]:
        return Cloud.arrange(places.coords[entries], places.domains[entries])


class VoronoiRegressor(Regressor, VoronoiModel):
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
    progress : bool
        Show a progress bar, if there is a terminal.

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
        whose order means nothing across draws.

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> X = rng.standard_normal((200, 12, 12))
    >>> y = X[:, 2:6, 2:6].sum(axis=(1, 2)) + rng.standard_normal(200)
    >>> model = VoronoiRegressor(random_state=0).fit(X, y)
    >>> model.coef_[3, 3].round().item(), abs(model.coef_[9, 9]).round().item()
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
        n_cells: Any = None,
        noise_variance: float | None = None,
        n_chains: int = 4,
        n_draws: int | None = None,
        n_moves: Any = None,
        random_state: Any = None,
        n_jobs: int | None = -1,
        progress: bool = True,
    ) -> None:
        self.coords = coords
        self.mask = mask
        self.covariates = covariates
        self.covariate_model = covariate_model
        self.regions = regions
        self.n_cells = n_cells
        self.noise_variance = noise_variance
        self.n_chains = n_chains
        self.n_draws = n_draws
        self.n_moves = n_moves
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.progress = progress


class VoronoiClassifier(Classifier, VoronoiModel):
    """Tell two classes apart from images, volumes or points, and learn the regions that do.

    The model, parameters and attributes are those of `VoronoiRegressor`, without the noise, and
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
        n_cells: Any = None,
        link: str = "logit",
        positive_class: Any = None,
        n_chains: int = 4,
        n_draws: int | None = None,
        n_moves: Any = None,
        random_state: Any = None,
        n_jobs: int | None = -1,
        progress: bool = True,
    ) -> None:
        self.coords = coords
        self.mask = mask
        self.covariates = covariates
        self.covariate_model = covariate_model
        self.regions = regions
        self.n_cells = n_cells
        self.link = link
        self.positive_class = positive_class
        self.n_chains = n_chains
        self.n_draws = n_draws
        self.n_moves = n_moves
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.progress = progress
