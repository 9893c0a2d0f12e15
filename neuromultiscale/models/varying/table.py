"""From the user's table to standardised rows, and from standardised effects back to its units."""

import json
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from neuromultiscale.errors import InputError, choose, counted, listing
from neuromultiscale.models.covariates import covariate_names, is_numeric
from neuromultiscale.models.terms import Predictor, learn_predictor, refuse_redundant
from neuromultiscale.samplers.varying.covariance import Rows

INTERCEPT = "intercept"
MOST_VARYING, _MOST_LABELS = 6, 100


def _named(X: pd.DataFrame, names: Any) -> list[str]:
    return [choose(name, list(X), "column of X") for name in covariate_names(names)]


def _coordinates(X: pd.DataFrame, names: list[str]) -> np.ndarray:
    for name, column in X[_named(X, names)].infer_objects().items():
        if not is_numeric(column) and column.notna().any():
            raise InputError(f"The coordinate {name} holds {column.dtype}. Convert it to numbers.")
        if (gaps := ~np.isfinite(column.to_numpy(float, na_value=np.nan))).any():
            raise InputError(
                f"The coordinate {name} is missing or infinite in {counted(gaps.sum(), 'row')}: "
                f"{listing(X.index[gaps])}. Leave them out."
            )
    return X[_named(X, names)].to_numpy(float)


class Domain(NamedTuple):
    """Space, or time."""

    name: str
    columns: list[str]
    centre: list[float]
    scale: float  # The root mean square distance from the centre.

    @classmethod
    def learn(cls, X: pd.DataFrame, name: str, columns: list[str]) -> "Domain":
        values = _coordinates(X, columns)
        if not np.ptp(values, axis=0).any():
            raise InputError(f"Every row has the same {listing(columns)}. Leave out {name}=.")
        return cls(name, columns, values.mean(axis=0).tolist(), values.var(axis=0).sum() ** 0.5)

    def place(self, X: pd.DataFrame) -> np.ndarray:
        return (_coordinates(X, self.columns) - self.centre) / self.scale


class Frame(NamedTuple):
    """The terms are the predictors' and then the intercept, on which every process may load.

    So shifting a predictor, which adds a multiple of its surface to the intercept's, keeps the
    loadings triangular.
    """

    domains: list[Domain]
    predictors: list[Predictor]
    varying: list[int]  # Among the terms.
    means: list[float]
    sds: list[float]
    centre: float  # Of the outcome.
    scale: float

    @classmethod
    def from_json(cls, text: str) -> "Frame":
        domains, predictors, *rest = json.loads(text)
        return cls(
            [Domain(*own) for own in domains], [Predictor(*own) for own in predictors], *rest
        )

    @property
    def terms(self) -> list[str]:
        return [*(term for own in self.predictors for term in own.terms), INTERCEPT]

    @property
    def to_units(self) -> np.ndarray:
        """Times standardised effects, it gives the user's, but for the outcome's centre."""
        matrix = np.diag(1 / np.array(self.sds))
        matrix[-1, :-1] = -np.divide(self.means, self.sds)[:-1]
        return self.scale * matrix

    def _rows(self, X: pd.DataFrame, fixed: np.ndarray) -> Rows:
        places, nothing = tuple(own.place(X) for own in self.domains), np.zeros(len(X))
        return Rows(places, fixed, fixed[:, self.varying], nothing, nothing)

    def rows(self, X: pd.DataFrame) -> Rows:
        return self._rows(X, (_encode(X, self.predictors) - self.means) / self.sds)

    def surface(self, X: pd.DataFrame, term: int) -> Rows:
        """The rows whose standardised predictions are a term's coefficient at the places of X."""
        return self._rows(X, np.tile(self.to_units[term] / self.scale, (len(X), 1)))


def _encode(X: pd.DataFrame, predictors: list[Predictor]) -> np.ndarray:
    _named(X, [own.column for own in predictors])
    return np.hstack([*(own.encode(X) for own in predictors), np.ones((len(X), 1))])


def _groups(X: pd.DataFrame, names: list[str]) -> np.ndarray:
    if not names:
        return np.arange(len(X))
    codes = pd.factorize(X[names[0]])[0]
    if (codes < 0).any():
        raise InputError(
            f"{names[0]} is missing in {counted((codes < 0).sum(), 'row')}. Fill it in."
        )
    return codes


def learn_frame(X: pd.DataFrame, y: np.ndarray, model: Any) -> tuple[Frame, Rows]:
    """A column that is no coordinate or group has a fixed effect, and so has one that varies."""
    space, time, varying, groups = (
        _named(X, names) for names in (model.space, model.time, model.varying, model.groups)
    )
    if not space + time or len(time) > 1 or len(groups) > 1:
        raise InputError(
            "Name the columns that place each row: any number as space=, and one as time=. One of "
            "the two is enough. groups= is one column."
        )
    domains = [Domain.learn(X, *own) for own in [("space", space), ("time", time)] if own[1]]
    names = varying + [name for name in X if name not in space + time + groups + varying]
    if INTERCEPT in names:
        raise InputError("X has a column named intercept. Leave it out: the model has its own.")
    predictors = [learn_predictor(X[name].infer_objects(), _MOST_LABELS) for name in names]
    values = _encode(X, predictors)
    count = sum(len(own.terms) for own in predictors[: len(varying)])
    places = [*range(count), *[values.shape[1] - 1] * bool(model.varying_intercept)]
    if not 0 < len(places) <= MOST_VARYING:
        raise InputError(
            f"From 1 to {MOST_VARYING} coefficients can vary, with the intercept, but these "
            f"settings have {len(places)}. Change varying= or varying_intercept=."
        )
    means, sds = [*values.mean(axis=0)[:-1], 0.0], [*values.std(axis=0)[:-1], 1.0]
    if not model.varying_intercept:  # Centring a predictor would make the intercept vary.
        means[:count], sds[:count] = [0.0] * count, (values[:, :count] ** 2).mean(axis=0) ** 0.5
    frame = Frame(domains, predictors, places, means, sds, y.mean(), y.std())
    slopes = values[:, :-1]
    refuse_redundant((slopes - slopes.mean(axis=0)) / slopes.std(axis=0), frame.terms[:-1])
    standardised = (y - frame.centre) / frame.scale
    return frame, frame.rows(X)._replace(values=standardised, groups=_groups(X, groups))


def group_terms(frame: Frame, rows: Rows) -> list[list[int]]:
    """The intercept, and the terms that change within groups. Fixed effects share one SD."""
    changes = (pd.DataFrame(rows.fixed).groupby(rows.groups).nunique() > 1).any()
    within = np.flatnonzero(changes).tolist()
    others = [term for term in within if term not in frame.varying]
    own = [[term] for term in within if term in frame.varying]
    return [[len(frame.terms) - 1], *own, *[others] * bool(others)]
