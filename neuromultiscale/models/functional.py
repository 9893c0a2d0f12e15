"""Bayesian modular and multiscale regression on curves, with jumps that it learns."""

from typing import Any

import numpy as np
import xarray as xr

from neuromultiscale.errors import InputError
from neuromultiscale.models.covariates import covariate_names
from neuromultiscale.models.learned.estimator import LearnedModel
from neuromultiscale.models.learned.geometry import Line
from neuromultiscale.models.outcomes import Classifier, Regressor
from neuromultiscale.models.points.places import Places, locate
from neuromultiscale.models.posterior import pooled
from neuromultiscale.models.validation import check_choice


class FunctionalModel(LearnedModel):
    model_name = "functional"
    default_cells, default_moves, _geometry = (16, 40, 100), 6000, Line

    edges: str

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_choice("edges", self.edges, ("smooth", "step"))

    def _locate(self, X: Any) -> Places:
        if X.ndim != 2:
            raise InputError(
                f"X must be subjects by positions on a curve, but its shape is {X.shape}. For "
                "images and volumes, use the Voronoi estimators."
            )
        return locate(X, covariate_names(self.covariates), None, None)

    def _arrange(self, places: Places, entries: np.ndarray) -> tuple[np.ndarray, xr.Dataset]:
        return Line.arrange(len(entries), self.edges == "smooth")

    def _adopt(self, posterior: xr.Dataset, training: xr.Dataset) -> None:
        super()._adopt(posterior, training)
        anchor, value, edge = (pooled(posterior[name]) for name in ("anchor", "value", "edge"))
        order = np.argsort(np.where(anchor < 0, np.inf, anchor), axis=-1)
        anchor, value, edge = (np.take_along_axis(a, order, -1) for a in (anchor, value, edge))
        sizes = np.abs(np.diff(value)) * (anchor[..., 1:] >= 0)
        widths = (sizes * training["edge_width"].values[edge[..., 1:]]).sum(axis=(0, 2))
        means = widths / np.maximum(sizes.sum(axis=(0, 2)), np.finfo(float).tiny)
        self.smoothness_ = dict(zip(self.level_coef_, means.tolist(), strict=True))


class FunctionalRegressor(Regressor, FunctionalModel):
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
    covariates, covariate_model, noise_variance, n_chains, n_draws, random_state, n_jobs, progress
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
    >>> rng = np.random.default_rng(0)
    >>> X = rng.standard_normal((200, 60))
    >>> y = X[:, 20:35].sum(axis=1) + rng.standard_normal(200)
    >>> model = FunctionalRegressor(random_state=0).fit(X, y)
    >>> np.flatnonzero(model.boundary_probability() > 0.9).tolist()
    [20, 35]
    """

    def __init__(
        self,
        *,
        covariates: Any = None,
        covariate_model: str = "monomer",
        edges: str = "smooth",
        n_cells: Any = None,
        noise_variance: float | None = None,
        n_chains: int = 4,
        n_draws: int | None = None,
        n_moves: Any = None,
        random_state: Any = None,
        n_jobs: int | None = -1,
        progress: bool = True,
    ) -> None:
        self.covariates = covariates
        self.covariate_model = covariate_model
        self.edges = edges
        self.n_cells = n_cells
        self.noise_variance = noise_variance
        self.n_chains = n_chains
        self.n_draws = n_draws
        self.n_moves = n_moves
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.progress = progress


class FunctionalClassifier(Classifier, FunctionalModel):
    """Tell two classes apart from a curve.

    The model, parameters and attributes are those of `FunctionalRegressor`, without the noise, and
    with `link`, `positive_class` and `classes_` as in `MultiscaleClassifier`.
    """

    def __init__(
        self,
        *,
        covariates: Any = None,
        covariate_model: str = "monomer",
        edges: str = "smooth",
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
        self.covariates = covariates
        self.covariate_model = covariate_model
        self.edges = edges
        self.n_cells = n_cells
        self.link = link
        self.positive_class = positive_class
        self.n_chains = n_chains
        self.n_draws = n_draws
        self.n_moves = n_moves
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.progress = progress
