"""What models share whose predictor is linear in the brain, and adjusted for covariates."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
import pandas as pd
import xarray as xr
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from neuromultiscale.errors import counted, listing
from neuromultiscale.hierarchy import TOTAL
from neuromultiscale.memory import FEWER_POINTS, require_memory
from neuromultiscale.models.core.estimator import Estimator
from neuromultiscale.models.core.interfaces import Interpretation
from neuromultiscale.models.core.nesting import check_nesting
from neuromultiscale.models.core.outcomes import CLASS, ScaledOutcome
from neuromultiscale.models.core.states import BrainState
from neuromultiscale.models.core.validation import check_choice
from neuromultiscale.models.design.adjusted import AdjustedPoints, Arrange, GeometryT
from neuromultiscale.models.design.centring import (
    Centring,
    Design,
    Features,
    build_design,
    read_sample,
)
from neuromultiscale.models.design.covariates import CovariateCoding
from neuromultiscale.models.design.curvature import with_curvature
from neuromultiscale.models.design.groups import GroupedDesign, allow_for_groups
from neuromultiscale.models.design.outliers import subject_names
from neuromultiscale.models.design.points import Points
from neuromultiscale.models.design.rare_terms import shrink_rare_terms
from neuromultiscale.models.design.whole_maps import refuse_copies
from neuromultiscale.models.inference import modules
from neuromultiscale.models.inference.maps import MapPosterior
from neuromultiscale.models.inference.summaries import Bounds, pooled, with_class
from neuromultiscale.parallel import one_blas_thread
from neuromultiscale.thresholds import INTERVAL_PROBABILITY

_SUBJECTS_AT_ONCE = 1000
_UNITS = {"logit": "Log odds per unit", "probit": "Probits per unit"}

BrainStateT = TypeVar("BrainStateT", bound=BrainState)


@dataclass(kw_only=True, repr=False, eq=False)
class BrainEstimator(Estimator[BrainStateT]):
    """A family supplies `fit`, `memory_needed`, `_features` and `_map_posterior`.

    Wherever a method takes `level`, that is a key of `level_coef_` or "total". The learned levels
    "level 1", "level 2" and so on may also be given by their number.
    """

    covariates: Any = None
    covariate_model: str = "monomer"

    model_name: ClassVar[str]  # In tables of scores.
    feature_noun: ClassVar[str] = "point"
    _name_lists = ("covariates",)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _stored_parameters(self) -> dict[str, Any]:
        parameters = super()._stored_parameters()
        if isinstance(parameters.get("regions"), dict):
            parameters["regions"] = pd.DataFrame(parameters["regions"])
        return parameters

    def _features(self, X: Any) -> Features:
        """Say which columns of `X` are the brain's."""
        raise NotImplementedError

    def _map_posterior(self, posterior: xr.Dataset, state: BrainStateT) -> MapPosterior:
        """Turn the draws into maps."""
        raise NotImplementedError

    def memory_needed(self, n_subjects: int, n_features: int) -> float:
        """Estimate what a fit allocates, unless its chains have to run on.

        Parameters
        ----------
        n_subjects, n_features : int
            The features are parcels or points.

        Returns
        -------
        float
            In bytes.
        """
        raise NotImplementedError

    def _require_memory(
        self, n_subjects: int, n_features: int, needed: float, remedy: str = FEWER_POINTS
    ) -> None:
        size = f"{counted(n_subjects, 'subject')} by {counted(n_features, self.feature_noun)}"
        require_memory(needed, f"Fitting {size}", remedy)

    def _code_covariates(self, X: Any, y: ScaledOutcome, subjects: np.ndarray) -> CovariateCoding:
        """Learn the covariates' terms, with any curvature that MONOMER finds in the numbers."""
        check_choice("covariate_model", self.covariate_model, ("monomer", "linear"))
        coding = CovariateCoding.learn(X, self.covariate_names(), subjects=subjects)
        if self.covariate_model == "linear" or not coding.covariates:
            return coding
        return with_curvature(coding, X, y, self._sampler_settings(), subjects)

    def _prepare(
        self, features: Features, y: Any, groups: Any
    ) -> tuple[GroupedDesign, Centring, ScaledOutcome]:
        """Turn the training subjects into the design and the outcome that a sampler takes."""
        scaled = self._scale_outcome(y, len(features.X))
        nesting = check_nesting(features.X, groups)
        refuse_copies(read_sample(features), subject_names(features.X), nesting.group)
        coding = self._code_covariates(features.X, scaled, nesting.subject)
        design, centring = build_design(features, coding)
        with one_blas_thread():  # The number of threads must not change the rounding.
            grouped, scaled = allow_for_groups(design, centring, scaled, nesting)
            grouped, scaled = shrink_rare_terms(features.X, grouped, scaled, nesting.subject)
        return grouped, centring, scaled

    def _adjust_points(
        self, points: Points, y: Any, arrange: Arrange[GeometryT], groups: Any = None
    ) -> tuple[AdjustedPoints[GeometryT], ScaledOutcome]:
        """Prepare the points and the outcome for a sampler, if there is room for the fit."""
        size = len(points.X), int(points.inside.sum())
        self._require_memory(*size, self.memory_needed(*size))
        design, centring, scaled = self._prepare(points.features, y, groups)
        return AdjustedPoints(points, design, centring, arrange), scaled

    def design(self, X: Any, y: Any) -> Design:
        """Prepare training subjects as the model does, for baselines and permutations.

        Parameters
        ----------
        X : array-like of shape (n_subjects, ...)
            If the model has been fitted, these must be the subjects of that fit.
        y : array-like of shape (n_subjects,)

        Returns
        -------
        Design
            The centred features, of shape (n_subjects, n_features_in_use), and the covariates.
        """
        features = self._features(X)
        if hasattr(self, "posterior_"):
            return build_design(features, self._state.coding)[0]
        scaled = self._scale_outcome(y, len(features.X))
        subjects = check_nesting(features.X, None).subject
        return build_design(features, self._code_covariates(X, scaled, subjects))[0]

    def restore(self, posterior: xr.Dataset, state: BrainStateT) -> Self:
        self._map = self._map_posterior(posterior, state)
        self._name_features(state.centring.columns, state.centring.names_from == "columns")
        self.coef_ = self._map.coef
        self.level_coef_ = self._map.level_coef
        self.features_in_use_ = self._map.features
        self.intercept_ = pooled(posterior["intercept"])[..., -1].mean(axis=0)
        self.covariate_categories_ = {c.name: c.categories for c in state.coding.covariates}
        return super().restore(posterior, state)

    def _fitted_map(self) -> MapPosterior:
        check_is_fitted(self)
        return self._map

    def _check_units(self, X: Any) -> None:
        check_is_fitted(self)
        self._state.centring.check_units(X, type(self).__name__)
        self._state.coding.check_units(X)

    def _covariate_part(self, module: int) -> tuple[np.ndarray, np.ndarray]:
        """Return (1, draws) and (terms, draws), after an axis of classes if each has its own."""
        intercepts = []
        effects = []
        for number, posterior in enumerate(modules.of_each_class(self.posterior_)):
            intercept, of_terms = modules.covariate_part(posterior, self._state.coding, module)
            if self._state.classes is not None:  # A number has its group's variance in `noise_sd`.
                intercept = intercept + modules.new_group_intercepts(posterior, module, number)
            intercepts.append(intercept[None])
            effects.append(of_terms)
        if CLASS in self.posterior_.dims:
            return np.array(intercepts), np.array(effects)
        return intercepts[0], effects[0]

    def _for_each_class(self, tabulate: Callable[[xr.Dataset], pd.DataFrame]) -> pd.DataFrame:
        """Tabulate the draws, with a first column `class` if each class has its own."""
        check_is_fitted(self)
        tables = [tabulate(posterior) for posterior in modules.of_each_class(self.posterior_)]
        classes = self._state.classes
        return with_class(tables, classes.labels) if classes and len(tables) > 1 else tables[0]

    def by_class(self) -> dict[Any, Self]:
        """Split a model of over two unordered classes, each of which has its own coefficients.

        Returns
        -------
        dict
            For each label, it has a fitted model whose coefficients, tables and figures are that
            class's alone. Predictions come from the whole model. Any other model gives no entries.
        """
        check_is_fitted(self)
        return {}

    def _predictor_draws(self, X: Any, module: int = -1) -> Iterator[np.ndarray]:
        check_is_fitted(self)
        centred = self._state.centring.apply(X, type(self).__name__)
        coding = self._state.coding
        terms = np.hstack(coding.encode_new(X))
        intercept, effects = self._covariate_part(module)
        n_levels = module % self.posterior_.sizes["module"] + 1 - bool(coding.covariates)
        size = _SUBJECTS_AT_ONCE // self.posterior_.sizes.get(CLASS, 1)
        for start in range(0, len(centred), size):
            batch = slice(start, start + size)
            brain = self._map.predictor_draws(centred[batch], n_levels)
            yield brain + intercept + terms[batch] @ effects

    def summary(self) -> pd.DataFrame:
        """Summarise the posterior of each region.

        In a multiscale model a level corrects the coarser ones, so an effect in one parcel also
        shows, diluted, in its lobe. In a model of points, a row is the total map's mean over one
        of the named `regions`, which can come from a small part of it, or without those, a point.

        Returns
        -------
        DataFrame with a row for each region
            Its `level` and `region`; the posterior `mean`, `sd`, `lower`, `upper`, `inclusion` and
            `sign_probability`; whether it is `selected`, which means that the sign has probability
            0.95 or more; its activation `pattern`; and its `r_hat` and `ess`.
        """
        return self._fitted_map().summary()

    def stability_summary(self) -> pd.DataFrame:
        """List the effects by which the folds of a cross-validation are compared.

        Returns
        -------
        DataFrame
            It is `summary()`, of which folds use `level`, `region`, `mean` and `selected`.
        """
        return self.summary()

    def coef_summary(self, level: str | int = TOTAL) -> pd.DataFrame:
        """Summarise the posterior of `coef_`, or of one level's share of it.

        Parameters
        ----------
        level : str or int

        Returns
        -------
        DataFrame with a row for each of `features_in_use_`
            The posterior's columns of `summary`. The total of a model of points has the activation
            `pattern`, and a learned level has the probability of a `boundary`.
        """
        return self._fitted_map().coef_summary(level)

    def level_tables(self) -> dict[str, pd.DataFrame]:
        """Tabulate every level and then the total, as figures and maps show them.

        Returns
        -------
        dict of DataFrames with a row for each of `features_in_use_`
            Each is like `coef_summary`. For a hierarchy, `region` names the parcel's region.
        """
        return self._fitted_map().level_tables()

    def coef_interval(self, prob: float = INTERVAL_PROBABILITY, level: str | int = TOTAL) -> Bounds:
        """Find credible bounds on `coef_`, or on one level's share of it.

        Among strongly correlated parcels, the coarse levels of a hierarchy take over one parcel's
        effect, and the bounds then often miss it. To locate such an effect, fit one level as well.

        Parameters
        ----------
        prob : float
            The posterior probability between the bounds.
        level : str or int

        Returns
        -------
        lower, upper : ndarrays shaped like `coef_`
            They are zero for a parcel that was left out, and NaN for a point.
        """
        return self._fitted_map().coef_interval(prob, level)

    def sign_probability(self, level: str | int = TOTAL) -> np.ndarray:
        """Find the probability of each coefficient's likelier sign.

        Parameters
        ----------
        level : str or int

        Returns
        -------
        ndarray shaped like `coef_`
            It is NaN for a feature that was left out.
        """
        return self._fitted_map().sign_probability(level)

    def interpretation(self) -> Interpretation:
        """Say how to read the coefficients, in the words of captions and reports.

        Returns
        -------
        Interpretation
            The coefficients' `unit`, and sentences on their `sign`, `levels` and `regions`.
        """
        check_is_fitted(self)
        unit = "Slope"
        direction = "predict a higher outcome"
        if self._state.classes is not None:
            unit = _UNITS[self._state.classes.link]
            direction = f"favour {self._state.classes.favoured(CLASS in self.posterior_.dims)}"
        sign = f"Where a coefficient is positive, higher map values {direction}."
        if self.covariate_categories_:
            sign += f" Coefficients are adjusted for {listing(self.covariate_categories_)}."
        return Interpretation(unit, sign, self._map.levels_note, self._map.regions_note)

    def distance_from_training(self, X: Any) -> pd.DataFrame:
        """Measure how many training SDs each subject lies from the training mean.

        Parameters
        ----------
        X : array-like of shape (n_subjects, ...)

        Returns
        -------
        DataFrame with a row for each subject
            `maps` is the root mean square over the brain, without single outliers, and is near 1
            for like subjects. Each numeric covariate has a column too.
        """
        check_is_fitted(self)
        centring = self._state.centring
        centred = centring.apply(X, type(self).__name__)
        maps = np.array([np.sqrt(((row / centring.sd) ** 2).mean()) for row in centred])
        maps = np.maximum(maps, centring.distances(X))
        index = X.index if isinstance(X, pd.DataFrame) else None
        return pd.DataFrame({"maps": maps, **self._state.coding.z_scores(X)}, index).abs()

    def absent_features(self, X: Any) -> pd.Index:
        """List the parcels or points of the fit for which no new subject has a value.

        Parameters
        ----------
        X : array-like of shape (n_subjects, ...)

        Returns
        -------
        Index
            They are NaN throughout, or a code for a missing value, such as zero in thickness.
        """
        check_is_fitted(self)
        return self._state.centring.absent(X, type(self).__name__)

    def covariate_summary(self) -> pd.DataFrame:
        """Summarise the covariates' effects, alone and beside the brain.

        Returns
        -------
        DataFrame with a row for each `model` and `term`
            The posterior `mean`, `sd`, `lower`, `upper` and `sign_probability`. A category's effect
            is relative to the average subject. A number's is its slope, which is that of the best
            straight line if its curve `bends`.
        """
        return self._for_each_class(
            lambda draws: modules.covariate_summary(draws, self._state.coding)
        )

    def covariate_curves(self) -> pd.DataFrame:
        """Tabulate each numeric covariate's curve, relative to the average subject.

        Returns
        -------
        DataFrame with a row for each `model`, `covariate` and `value`
            The posterior `mean`, and the `lower` and `upper` ends of its 95% band. The model
            `alone` is MONOMER. `with the brain` is the fit of its main shapes beside the maps.
        """
        return self._for_each_class(
            lambda draws: modules.covariate_curves(draws, self._state.coding)
        )
