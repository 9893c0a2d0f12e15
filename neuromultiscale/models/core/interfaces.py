"""What evaluation, figures and studies may ask of a model.

Each protocol lists public methods and attributes, which the estimators document. Code outside
`models` depends on a protocol, and never on which estimator it holds.
"""

from typing import Any, ClassVar, NamedTuple, Protocol, Self, TypeGuard, runtime_checkable

import numpy as np
import pandas as pd
import xarray as xr
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from neuromultiscale.errors import InputError
from neuromultiscale.files import PathLike
from neuromultiscale.models.core.outcomes import OutcomeKind
from neuromultiscale.models.design.centring import Design
from neuromultiscale.models.inference.summaries import Bounds


class Interpretation(NamedTuple):
    """How to read a fitted map, in the words that every output uses."""

    unit: str  # Of a coefficient, for an axis or a colour bar.
    sign: str  # What a positive coefficient means, and what it is adjusted for.
    levels: str  # How the levels relate to each other.
    regions: str  # What a row of `summary` is.


class Model(Protocol):
    """Any of our estimators."""

    posterior_: xr.Dataset
    converged_: bool
    diagnostics_: dict[str, float]

    def get_params(self) -> dict[str, Any]: ...
    def set_params(self, **parameters: Any) -> Self: ...
    def fit(self, X: Any, y: Any) -> Self: ...
    def summary(self) -> pd.DataFrame: ...
    def save(self, path: PathLike) -> None: ...


@runtime_checkable
class Evaluable(Protocol):
    """A model of one outcome for each subject, as cross-validation and permutations use it."""

    model_name: ClassVar[str]

    def set_params(self, **parameters: Any) -> Self: ...
    def fit(self, X: Any, y: Any) -> "ScalarModel": ...
    def brief(self) -> Self: ...
    def companions(self) -> dict[str, Self]: ...
    def map_subsets(self, X: Any) -> dict[str, tuple[Self, np.ndarray]]: ...
    def describe_outcome(self, y: Any) -> OutcomeKind: ...
    def for_encoded(self, y: Any) -> Self: ...
    def covariate_names(self) -> list[str]: ...
    def encode_outcome(self, y: Any) -> np.ndarray: ...
    def design(self, X: Any, y: Any) -> Design: ...
    def predict_expected(self, X: Any) -> np.ndarray: ...
    def predict_by_module(self, X: Any) -> dict[str, np.ndarray]: ...
    def stability_summary(self) -> pd.DataFrame: ...


@runtime_checkable
class OnHierarchy(Protocol):
    """The settings of a model of parcels, from which it can be tested without being fitted."""

    hierarchy: Any
    covariate_model: str


class ScalarModel(Model, Evaluable, Protocol):
    """A fitted model of one outcome for each subject."""

    covariate_categories_: dict[str, list[str] | None]
    likelihood_: str  # `gaussian`, `logit` or `probit`.
    outcome_: OutcomeKind

    def effect_unit(self) -> str: ...
    def predict_table(self, X: Any) -> pd.DataFrame: ...


@runtime_checkable
class MapModel(ScalarModel, Protocol):
    """A model whose coefficients are a map: of parcels, or of points in space."""

    feature_noun: ClassVar[str]  # `parcel` or `point`.
    coef_: np.ndarray
    level_coef_: dict[str, np.ndarray]
    features_in_use_: pd.Index

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self: ...
    def by_class(self) -> dict[Any, Self]: ...
    def interpretation(self) -> Interpretation: ...
    def level_tables(self) -> dict[str, pd.DataFrame]: ...
    def coef_interval(self, prob: float = ..., level: str | int = ...) -> Bounds: ...
    def sign_probability(self, level: str | int = ...) -> np.ndarray: ...
    def covariate_summary(self) -> pd.DataFrame: ...
    def covariate_curves(self) -> pd.DataFrame: ...
    def absent_features(self, X: Any) -> pd.Index: ...

    def distance_from_training(self, X: Any) -> pd.DataFrame: ...
    def memory_needed(self, n_subjects: int, n_features: int) -> float: ...


class ParcelModel(MapModel, Protocol):
    """A map whose regions are those of a hierarchy."""

    hierarchy_: pd.DataFrame  # It has the parcels that were left out too.


@runtime_checkable
class FindingsModel(ParcelModel, Protocol):
    """A map that can say where its focal effects are, if its `inference_` is `joint`."""

    inference_: str

    def findings(self) -> pd.DataFrame: ...
    def variance_shares(self) -> pd.DataFrame: ...


@runtime_checkable
class RatingModel(MapModel, Protocol):
    """A map that can predict ordered ratings, if that is the kind of its `outcome_`."""

    def thresholds(self) -> pd.DataFrame: ...


@runtime_checkable
class PartitionModel(MapModel, Protocol):
    """A map whose regions were learned."""

    def boundary_probability(self, level: str | int = ...) -> np.ndarray: ...
    def level_summary(self) -> pd.DataFrame: ...


@runtime_checkable
class FunctionalModel(PartitionModel, Protocol):
    """A coefficient curve whose jumps were learned."""

    smoothness_: dict[str, float]


@runtime_checkable
class MonomerModel(ScalarModel, Protocol):
    """A sum of one curve for each covariate."""

    intercept_: float
    n_features_in_: int
    levels_: list[str]
    inclusion_: pd.Series

    def effect(self, covariate: str, level: str = ..., *, cumulative: bool = ...) -> Any: ...
    def bin_positions(self, X: Any) -> list[np.ndarray]: ...


@runtime_checkable
class NoiseCurveModel(MonomerModel, Protocol):
    """A sum of curves whose noise may change along a covariate."""

    def noise(self, level: str = ..., *, cumulative: bool = ...) -> pd.DataFrame: ...


@runtime_checkable
class FreeKnotModel(Protocol):
    """A curve with unknown knots."""

    range_: tuple[float, float]
    n_pieces_: pd.Series
    orders_: pd.Series

    def predict(self, X: Any) -> np.ndarray: ...
    def predict_interval(self, X: Any) -> Bounds: ...
    def curve_interval(self, X: Any) -> Bounds: ...
    def knot_density(self) -> pd.DataFrame: ...


class ResponseModel(Model, Protocol):
    """A model in which the brain is the response."""

    predictors_: list[str]
    coef_: np.ndarray
    intercept_: np.ndarray
    inflation_: float

    def coef_interval(self) -> Bounds: ...
    def coef_sd(self) -> np.ndarray: ...
    def sign_probability(self) -> np.ndarray: ...


@runtime_checkable
class ActivationModel(ResponseModel, Protocol):
    """A model of a series of images."""

    ar_: float
    rank_: int
    low_rank_: np.ndarray  # For each predictor, whether its map has a low-rank part.


@runtime_checkable
class NetworkModel(ResponseModel, Protocol):
    """A model of connectomes."""

    nodes_: list[str]
    node_probability_: np.ndarray
    p_value_: np.ndarray
    binary_: bool

    def edge_summary(self) -> pd.DataFrame: ...
    def effect_unit(self) -> str: ...


def has_findings(model: object) -> TypeGuard[FindingsModel]:
    """Say whether a fitted model has findings and shares of variance."""
    return isinstance(model, FindingsModel) and model.inference_ == "joint"


def require(model: object, protocol: type, needed: str) -> None:
    """Refuse a model that is not fitted, or that lacks what the protocol lists.

    `needed` is a sentence without its full stop, such as "plot_knots takes a FreeKnotRegressor".
    """
    if isinstance(model, BaseEstimator):
        check_is_fitted(model)
    if not isinstance(model, protocol):
        raise InputError(f"{needed}, but it was given a {type(model).__name__}.")
