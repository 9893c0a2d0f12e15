"""From the user's table to standardised rows, and from standardised effects back to its units."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from neuromultiscale.errors import InputError, choose, counted, listing
from neuromultiscale.models.core.subjects import without_codes
from neuromultiscale.models.design.columns import as_names, is_numeric
from neuromultiscale.models.design.outliers import winsorised
from neuromultiscale.models.design.predictors import Predictor, refuse_redundant, term_names
from neuromultiscale.samplers.varying.covariance import Rows

INTERCEPT = "intercept"
MOST_VARYING = 6
_MOST_LABELS = 100


def find_columns(X: pd.DataFrame, names: Any) -> list[str]:
    return [choose(name, list(X), "column of X") for name in as_names(names)]


def _coordinates(X: pd.DataFrame, names: list[str]) -> np.ndarray:
    axes = []
    for name in find_columns(X, names):
        column = X[name].infer_objects()
        if not is_numeric(column) and column.notna().any():
            raise InputError(f"The coordinate {name} holds {column.dtype}. Convert it to numbers.")
        axes.append(column.to_numpy(float, na_value=np.nan))
        gaps = ~np.isfinite(axes[-1])
        if gaps.any():
            raise InputError(
                f"The coordinate {name} is missing or infinite in {counted(gaps.sum(), 'row')}: "
                f"{listing(X.index[gaps])}. Leave them out."
            )
    return np.reshape(axes, (len(axes), len(X))).T


class ColumnRoles(NamedTuple):
    """The columns that each of these parameters names."""

    space: list[str]
    time: list[str]
    varying: list[str]
    groups: list[str]


def screen_rows(X: pd.DataFrame, y: np.ndarray, roles: ColumnRoles) -> tuple[pd.DataFrame, Any]:
    """Leave out rows that hold a code, and move outlying outcomes and coordinates."""
    is_kept = without_codes(dict(X.drop(columns=roles.groups).items()), X.index)
    X = X[is_kept]
    names = roles.space + roles.time
    coordinates = zip(names, _coordinates(X, names).T, strict=True)
    X = X.assign(**{name: winsorised(values, X.index, name) for name, values in coordinates})
    return X, winsorised(y[is_kept], X.index, "y")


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

    def standardise(self, X: pd.DataFrame) -> np.ndarray:
        return (_coordinates(X, self.columns) - self.centre) / self.scale


def _encode(X: pd.DataFrame, predictors: list[Predictor]) -> np.ndarray:
    find_columns(X, [predictor.column for predictor in predictors])
    return np.hstack([*(predictor.encode(X) for predictor in predictors), np.ones((len(X), 1))])


class TableCoding(NamedTuple):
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
    def learn(
        cls, X: pd.DataFrame, y: np.ndarray, roles: ColumnRoles, varying_intercept: bool
    ) -> "TableCoding":
        """Every column but the coordinates and groups has a fixed effect, even if it varies."""
        space, time, varying, groups = roles
        if not space + time or len(time) > 1 or len(groups) > 1:
            raise InputError(
                "Name the columns that place each row: any number as space=, and one as time=. One "
                "of the two is enough. groups= is one column."
            )
        named = {"space": space, "time": time}
        domains = [Domain.learn(X, name, columns) for name, columns in named.items() if columns]
        names = varying + [name for name in X if name not in space + time + groups + varying]
        if INTERCEPT in names:
            raise InputError("X has a column named intercept. Leave it out: the model has its own.")
        predictors = [Predictor.learn(X, name, _MOST_LABELS) for name in names]
        values = _encode(X, predictors)
        count = len(term_names(predictors[: len(varying)]))
        terms = [*range(count), values.shape[1] - 1] if varying_intercept else [*range(count)]
        if not 0 < len(terms) <= MOST_VARYING:
            raise InputError(
                f"From 1 to {MOST_VARYING} coefficients can vary, with the intercept, but these "
                f"settings have {len(terms)}. Change varying= or varying_intercept=."
            )
        means = [*values.mean(axis=0)[:-1], 0.0]
        sds = [*values.std(axis=0)[:-1], 1.0]
        refuse_redundant(((values - means) / sds)[:, :-1], term_names(predictors))
        if not varying_intercept:  # Centring a predictor would make the intercept vary.
            means[:count] = [0.0] * count
            sds[:count] = (values[:, :count] ** 2).mean(axis=0) ** 0.5
        return cls(domains, predictors, terms, means, sds, y.mean(), y.std())

    @property
    def terms(self) -> list[str]:
        return [*term_names(self.predictors), INTERCEPT]

    @property
    def varying_terms(self) -> list[str]:
        return [self.terms[term] for term in self.varying]

    @property
    def to_units(self) -> np.ndarray:
        """Times standardised effects, it gives the user's, but for the outcome's centre."""
        matrix = np.diag(1 / np.array(self.sds))
        matrix[-1, :-1] = -np.divide(self.means, self.sds)[:-1]
        return self.scale * matrix

    def _rows(self, X: pd.DataFrame, fixed: np.ndarray) -> Rows:
        coords = tuple(domain.standardise(X) for domain in self.domains)
        return Rows(coords, fixed, fixed[:, self.varying], np.zeros(len(X)), np.zeros(len(X)))

    def rows(self, X: pd.DataFrame) -> Rows:
        """Code new rows, which have no outcome or group."""
        return self._rows(X, (_encode(X, self.predictors) - self.means) / self.sds)

    def training_rows(self, X: pd.DataFrame, y: np.ndarray, groups: list[str]) -> Rows:
        """Without a column of groups, each row is a group."""
        codes = pd.factorize(X[groups[0]])[0] if groups else np.arange(len(X))
        if (codes < 0).any():
            rows = counted((codes < 0).sum(), "row")
            raise InputError(f"{groups[0]} is missing in {rows}. Fill it in.")
        return self.rows(X)._replace(values=(y - self.centre) / self.scale, groups=codes)

    def surface(self, X: pd.DataFrame, term: int) -> Rows:
        """Return rows whose standardised predictions are a term's coefficient where X lies."""
        return self._rows(X, np.tile(self.to_units[term] / self.scale, (len(X), 1)))

    def group_terms(self, rows: Rows) -> list[list[int]]:
        """List the intercept and the terms that change within groups, in sets sharing an SD."""
        changes = (pd.DataFrame(rows.fixed).groupby(rows.groups).nunique() > 1).any()
        within = np.flatnonzero(changes).tolist()
        varying = [[term] for term in within if term in self.varying]
        fixed = [term for term in within if term not in self.varying]
        return [terms for terms in [[len(self.terms) - 1], *varying, fixed] if terms]
