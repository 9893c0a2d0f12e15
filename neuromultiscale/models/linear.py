"""What models share whose predictor is linear in the brain, and adjusted for covariates.

Their samplers see the brain with the covariates regressed out. The covariates stay in every
module, so this only changes what their coefficients mean, and `module_terms` changes it back.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from neuromultiscale.hierarchy import COVARIATES
from neuromultiscale.models.bends import with_bends
from neuromultiscale.models.core.interfaces import Interpretation
from neuromultiscale.models.covariates import Adjustment, Coding, Covariate, covariate_names
from neuromultiscale.models.outcomes import ScalarModel, Target
from neuromultiscale.models.posterior import interval, pooled, summarise
from neuromultiscale.models.validation import check_choice, check_target
from neuromultiscale.samplers.core.likelihoods import GAUSSIAN, Outcome
from neuromultiscale.samplers.core.runner import Draws

_SUBJECTS_AT_ONCE = 1000
COVARIATE_SD = 5.0
_CURVE_COLUMNS = ["model", "covariate", "value", "mean", "lower", "upper"]


def covariate_precision(outcome: Outcome) -> float:
    """Of a standardised covariate's prior. If flat, a site with one class has no posterior."""
    return 0.0 if outcome.family == GAUSSIAN else COVARIATE_SD**-2


def module_terms(
    draws: Draws, shifts: np.ndarray, adjustment: Adjustment, target: Target, levels: Sequence[str]
) -> xr.Dataset:
    """Each module's intercept, covariates and noise, in the user's units.

    `shifts` is like `draws["fixed"]`: the brain's coefficients so far, times the brain's means and
    times its slopes on the covariates.
    """
    fixed, coding = target.scale * draws["fixed"] - shifts, adjustment.coding
    covariate_coef = fixed[..., 1:] @ adjustment.to_terms.T
    intercept = target.centre + fixed[..., 0] - covariate_coef @ coding.number_means
    by_module = ("chain", "draw", "module")
    posterior = xr.Dataset(
        {"intercept": (by_module, intercept)},
        {
            "chain": range(fixed.shape[0]),
            "draw": range(fixed.shape[1]),
            "module": [COVARIATES] * bool(coding.covariates) + list(levels),
            "level": list(levels),
        },
    )
    if coding.covariates:
        posterior["covariate_coef"] = (*by_module, "covariate"), covariate_coef
        posterior["covariate"] = coding.terms
    if target.outcome.family == GAUSSIAN:
        posterior["noise_sd"] = by_module, target.scale * np.sqrt(draws["variance"])
    return posterior


class LinearModel(ScalarModel):
    covariates: Any
    covariate_model: str
    _sd: np.ndarray  # Of the columns in use, in training.

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _code(self, X: Any, y: Any) -> Coding:
        """The covariates' terms, with the bends that MONOMER finds in the numbers."""
        check_choice("covariate_model", self.covariate_model, ("monomer", "linear"))
        coding = Coding.learn(X, covariate_names(self.covariates))
        if self.covariate_model == "linear" or not coding.covariates:
            return coding
        return with_bends(self, coding, X, self._encode(check_target(y, len(X))))

    def _training_code(self, X: Any, y: Any) -> Coding:
        """For `_design`, whose subjects are those of the fit if there has been one."""
        return self._coding if hasattr(self, "posterior_") else self._code(X, y)

    def _centre(self, X: Any) -> np.ndarray:
        """New subjects' values of the columns in use, less the training means."""
        raise NotImplementedError

    def _brain_draws(self, centred: np.ndarray, module: int) -> np.ndarray:
        """(subjects, draws): the uncentred values times the coefficients up to a module."""
        raise NotImplementedError

    def _adopt(self, posterior: xr.Dataset, training: xr.Dataset) -> None:
        super()._adopt(posterior, training)
        self._name_features(training["column"])
        self._coding = Coding.from_json(training.attrs["covariates"])
        self.covariate_categories_ = {c.name: c.categories for c in self._coding.covariates}
        self.intercept_ = float(pooled(posterior["intercept"])[:, -1].mean())

    def _stored_parameters(self) -> dict[str, Any]:
        names = covariate_names(self.covariates) or None
        return super()._stored_parameters() | {"covariates": names}

    def _predictor_draws(self, X: Any, module: int = -1) -> Iterator[np.ndarray]:
        check_is_fitted(self)
        centred, at_zero = self._centre(X), pooled(self.posterior_["intercept"])[:, module]
        terms, effects = np.zeros((len(centred), 0)), np.zeros((0, len(at_zero)))
        if self._coding.covariates:
            own = pooled(self.posterior_["covariate_coef"])[:, module]
            at_zero = at_zero + own @ self._coding.number_means
            terms = np.hstack(self._coding.encode(X))
            effects = np.vstack([own.T, self._coding.unseen_shifts(own)])
        for start in range(0, len(centred), _SUBJECTS_AT_ONCE):
            some = slice(start, start + _SUBJECTS_AT_ONCE)
            yield self._brain_draws(centred[some], module) + at_zero + terms[some] @ effects

    def interpretation(self) -> Interpretation:
        from neuromultiscale.models import reading

        return Interpretation(
            reading.coefficient_unit(self),
            reading.coefficient_meaning(self),
            reading.corrections(self),
            reading.region_meaning(self),
        )

    def distance_from_training(self, X: Any) -> pd.DataFrame:
        """How many training SDs each subject lies from the training mean.

        `maps` is the root mean square over the brain, which is near 1 for like subjects. Each
        numeric covariate has a column too.
        """
        check_is_fitted(self)
        maps = [np.sqrt(((row / self._sd) ** 2).mean()) for row in self._centre(X)]
        index = X.index if isinstance(X, pd.DataFrame) else None
        return pd.DataFrame({"maps": maps, **self._coding.z_scores(X)}, index).abs()

    def _covariate_draws(self) -> Iterator[tuple[str, Covariate, np.ndarray]]:
        check_is_fitted(self)
        for model, module in [("alone", 0), ("with the brain", -1)]:
            for covariate, span in self._coding.spans():
                yield model, covariate, pooled(self.posterior_["covariate_coef"])[:, module, span]

    def covariate_summary(self) -> pd.DataFrame:
        """Covariates' effects alone and beside the brain. A category's is relative to the mean.

        A number's is its slope: that of the best straight line, if its curve `bends`.
        """
        rows = []
        for model, covariate, draws in self._covariate_draws():
            own = slice(1 if covariate.bends else None)
            facts = {"term": covariate.terms[own], **summarise(draws[:, own])}
            rows.append(pd.DataFrame({"model": model, **facts, "bends": bool(covariate.bends)}))
        columns = ["model", "term", "mean", "sd", "lower", "upper", "sign_probability", "bends"]
        return (
            pd.concat(rows, ignore_index=True)[columns] if rows else pd.DataFrame(columns=columns)
        )

    def covariate_curves(self) -> pd.DataFrame:
        """Each number's curve with its 95% band, relative to the average subject.

        `alone` is MONOMER's. `with the brain` is the fit of its slope and bends beside the maps.
        """
        rows = []
        for model, covariate, draws in self._covariate_draws():
            if covariate.grid:
                curves = draws @ covariate.at(np.array(covariate.grid)).T
                band = (
                    covariate.band
                    if model == "alone"
                    else (curves.mean(axis=0), *interval(curves, 0.95))
                )
                own = covariate.name, covariate.grid, *band
                rows.append(pd.DataFrame(dict(zip(_CURVE_COLUMNS, (model, *own), strict=True))))
        return pd.concat(rows, ignore_index=True) if rows else pd.DataFrame(columns=_CURVE_COLUMNS)
