"""Regression whose coefficients vary over space and time, divided and conquered."""

from typing import Any

from neuromultiscale.models.covariates import covariate_names
from neuromultiscale.models.varying.estimator import VaryingModel


class VaryingCoefficientRegressor(VaryingModel):
    """Find how effects change over space and time, under a multivariate Gaussian process.

    The rows are divided into subsets, whose posteriors are sampled apart and then combined
    (Guhaniyogi et al. 2022). One subset is the full model.

    `X` is a DataFrame with a row for each observation. Every column that is not a coordinate or
    the `groups` has a fixed effect. A column of text is compared with its first label.

    Parameters
    ----------
    space : list of str, optional
        The coordinates, in one unit. There may be any number.
    time : str, optional
        One more coordinate, with a range of its own. Either this or `space` is needed.
    varying : list of str, optional
        The columns whose coefficients vary.
    varying_intercept : bool
    groups : str, optional
        A column such as the subject. A group's rows share a smooth departure, a constant and
        slopes, and stay in one subset.
    smoothness : {0.5, 1.5, 2.5}
        Of the Matern correlation. 0.5 is the exponential.
    covariance : dict, optional
        Known parameters, which are then not learned: `cross`, the covariance matrix of the
        coefficients in the order of `varying_`; `space_range` and `time_range`; `noise_sd`; and
        with groups, their `group_sds`, as `covariance_summary` lists them.
    n_subsets : int, optional
        By default one for up to 1,000 rows, and beyond that one for every 600, or fewer if
        groups or rare labels need that.
    combine : {"amc", "pie", "wasp", "consensus"}
    n_chains : int
        For each subset.
    n_draws : int, optional
        For each chain. By default the chains run until they agree, and 250 draws of each are kept.
    random_state : int, optional
        Fixes the subsets and the result, wherever they run.
    n_jobs : int
        Subsets that run at once, in processes. -1 uses every core.
    progress : bool
        Show a progress bar, if there is a terminal.

    Attributes
    ----------
    coef_ : array
        The posterior means of the fixed effects, which `terms_` names.
    intercept_ : float
    terms_, varying_ : list of str
        `varying_` ends with "intercept", if that varies.
    n_subsets_ : int
    converged_ : bool
    diagnostics_ : dict
        The `worst_r_hat` and `least_ess` of the covariance's parameters, in all but the worst
        twentieth of the subsets.
    posterior_ : xarray.Dataset
        Combined draws of the `coef` of each term, and of the `covariance` parameters.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> rng = np.random.default_rng(0)
    >>> X = pd.DataFrame({"age": rng.uniform(20, 80, 150), "dose": rng.standard_normal(150)})
    >>> y = X["dose"] * (X["age"] - 50) / 10 + 0.3 * rng.standard_normal(150)
    >>> model = VaryingCoefficientRegressor(time="age", varying=["dose"], random_state=0).fit(X, y)
    >>> model.predict_coef(pd.DataFrame({"age": [30, 70]}), "dose")["mean"].round().tolist()
    [-2.0, 2.0]
    """

    def __init__(
        self,
        *,
        space: Any = None,
        time: Any = None,
        varying: Any = None,
        varying_intercept: bool = True,
        groups: Any = None,
        smoothness: float = 1.5,
        covariance: Any = None,
        n_subsets: int | None = None,
        combine: str = "amc",
        n_chains: int = 4,
        n_draws: int | None = None,
        random_state: Any = None,
        n_jobs: int | None = -1,
        progress: bool = True,
    ) -> None:
        self.space = space
        self.time = time
        self.varying = varying
        self.varying_intercept = varying_intercept
        self.groups = groups
        self.smoothness = smoothness
        self.covariance = covariance
        self.n_subsets = n_subsets
        self.combine = combine
        self.n_chains = n_chains
        self.n_draws = n_draws
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.progress = progress

    def _stored_parameters(self) -> dict[str, Any]:
        lists = {
            name: covariate_names(getattr(self, name)) or None for name in ("space", "varying")
        }
        return super()._stored_parameters() | lists
