"""MONOMER: an additive model of covariates, with each effect split into resolutions."""

from collections.abc import Iterator
from itertools import repeat
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from neuromultiscale.errors import InputError
from neuromultiscale.hierarchy import TOTAL
from neuromultiscale.models.additive.estimator import MonomerModel
from neuromultiscale.models.outcomes import Classifier, Regressor
from neuromultiscale.models.posterior import pooled


class MonomerRegressor(Regressor, MonomerModel):
    """Predict a number from a sum of curves, one for each covariate (Peruzzi 2019, chapter 4).

    A curve is made of steps and slopes whose number, places and widths are learned, and it can be
    flat. Each draw of it is split into levels: its largest jumps, smaller ones, and the rest. With
    one covariate, the noise changes along it too.

    `X` is an array of numbers, or a DataFrame as it comes. Text is categories, except that bands
    such as `22-25` and `36+` keep their order, as an ordered Categorical does. Missing values are
    a category of their own. Beyond the training range a curve is flat.

    Parameters
    ----------
    n_jumps : sequence of int
        How many jumps a curve has, as far as each level but the last. It does not affect the fit.
    edges : {"smooth", "step"}
        Each jump learns its width; or every jump is a step.
    outliers : bool
        Outcomes far from all others may be outliers, so that they are not taken for an effect.
    noise_variance : float, optional
        A known variance of normal errors, in the units of `y`. Learned by default.
    n_chains : int
    n_draws : int, optional
        For each chain. Every draw is an independent run, and by default there are 100 in all.
    n_moves : int, optional
        For each covariate in a run. By default at least 600, and doubled until the fit settles.
    random_state, n_jobs, progress
        As in `MultiscaleRegressor`.

    Attributes
    ----------
    intercept_ : float
        The average subject's prediction, since every curve averages zero.
    inclusion_ : Series
        For each covariate, the probability that it has any piece, however small.
    covariate_categories_ : dict
        Each covariate's categories or bands, or None for a number.
    levels_ : list of str
    converged_ : bool
    diagnostics_ : dict
        The `worst_r_hat` and `gain` between the middle of the runs and their end; their number,
        as `least_ess`; and their `n_moves`.
    posterior_ : xarray.Dataset
        Draws of `intercept`, `noise_sd`, `n_outliers`, `slab_sd`,
        `n_pieces` by covariate, and `effect` in each bin of one covariate after another.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> rng = np.random.default_rng(0)
    >>> X = pd.DataFrame({"age": rng.integers(20, 80, 400), "motion": rng.random(400)})
    >>> y = 2 * (X["age"] > 60) + 0.3 * rng.standard_normal(400)
    >>> found = MonomerRegressor(random_state=0).fit(X, y).summary().query("selected")
    >>> [(row.covariate, round(row.start, -1), round(row.mean)) for row in found.itertuples()]
    [('age', 60.0, 2)]
    """

    def __init__(
        self,
        *,
        n_jumps: Any = (2, 8),
        edges: str = "smooth",
        outliers: bool = True,
        noise_variance: float | None = None,
        n_chains: int = 4,
        n_draws: int | None = None,
        n_moves: int | None = None,
        random_state: Any = None,
        n_jobs: int | None = -1,
        progress: bool = True,
    ) -> None:
        self.n_jumps = n_jumps
        self.edges = edges
        self.outliers = outliers
        self.noise_variance = noise_variance
        self.n_chains = n_chains
        self.n_draws = n_draws
        self.n_moves = n_moves
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.progress = progress

    def _noise_draws(self, X: Any) -> Iterator[np.ndarray]:
        noise = pooled(self.posterior_["noise_sd"])
        if noise.ndim == 1:
            return repeat(noise)
        return map(np.exp, self._summed(self._locate(X), [np.log(noise)]))

    def noise(
        self, level: str | int = TOTAL, *, cumulative: bool = False, prob: float = 0.95
    ) -> pd.DataFrame:
        """The noise SD along the only covariate, laid out like `effect`.

        The first level has the SD's largest steps. Each finer one is a factor, so that the levels
        multiply to the total.
        """
        check_is_fitted(self)
        noise, axis = np.log(pooled(self.posterior_["noise_sd"])), self._axes[0]
        if noise.ndim == 1:
            raise InputError("The noise varies only in a model of one covariate. See posterior_.")
        return self._band(axis, self._by_level(axis, noise), level, cumulative, prob, np.exp)


class MonomerClassifier(Classifier, MonomerModel):
    """Tell two classes apart by a sum of curves, one for each covariate.

    The model, parameters and attributes are those of `MonomerRegressor`, without the noise, and
    with `link`, `positive_class` and `classes_` as in `MultiscaleClassifier`.
    """

    def __init__(
        self,
        *,
        n_jumps: Any = (2, 8),
        edges: str = "smooth",
        link: str = "logit",
        positive_class: Any = None,
        n_chains: int = 4,
        n_draws: int | None = None,
        n_moves: int | None = None,
        random_state: Any = None,
        n_jobs: int | None = -1,
        progress: bool = True,
    ) -> None:
        self.n_jumps = n_jumps
        self.edges = edges
        self.link = link
        self.positive_class = positive_class
        self.n_chains = n_chains
        self.n_draws = n_draws
        self.n_moves = n_moves
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.progress = progress
