"""Covariates: numbers and categories, coded as the training subjects had them."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from neuromultiscale.errors import InputError, counted, listing, report
from neuromultiscale.models.columns import check_labels

MISSING_CATEGORY = "(missing)"
_FEW_CATEGORIES = 20


class Covariate(NamedTuple):
    name: str
    categories: list[str] | None  # None for a number.
    means: list[float]  # The number's mean, or each category's share of the subjects.
    sd: float = 0.0  # Of a number.
    grid: Sequence[float] = ()  # Values of a number, if its curve is to be drawn.
    bends: Sequence[Sequence[float]] = ()  # More terms, by their values there. Their means are 0.
    band: Sequence[Sequence[float]] = ()  # MONOMER's mean curve there, and its 95% bounds.

    def at(self, values: np.ndarray) -> np.ndarray:
        """A number's centred terms. Beyond the training range only its slope goes on."""
        bent = (np.interp(values, self.grid, bend) for bend in self.bends)
        return np.nan_to_num(np.column_stack([values - self.means[0], *bent]))

    @property
    def terms(self) -> list[str]:
        if self.categories is None:
            return [self.name, *(f"{self.name}: bend {n + 1}" for n in range(len(self.bends)))]
        return [f"{self.name}: {category}" for category in self.categories]


def covariate_names(covariates: Any) -> list[str]:
    listed = [] if covariates is None else [covariates] if np.ndim(covariates) == 0 else covariates
    return list(dict.fromkeys(map(str, listed)))


def column_of(X: Any, name: str) -> pd.Series:
    if not isinstance(X, pd.DataFrame) or name not in X.columns.map(str):
        raise InputError(
            f"The covariate {name!r} is not a column of X. Pass a DataFrame that holds the "
            "brain's columns and the covariates, such as X.join(phenotypes[covariates])."
        )
    return X.iloc[:, X.columns.map(str).get_loc(name)].infer_objects()


def is_numeric(column: pd.Series) -> bool:
    return pd.api.types.is_numeric_dtype(column) and not pd.api.types.is_bool_dtype(column)


def labels_of(column: pd.Series) -> np.ndarray:
    """Site 1 is the same site whether a missing value made its column floats or not."""

    def label(value: Any) -> str:
        if pd.isna(value):
            return MISSING_CATEGORY
        return str(int(value) if isinstance(value, float) and value.is_integer() else value)

    return np.array([label(value) for value in column.tolist()])


def as_numbers(column: pd.Series) -> np.ndarray:
    if not is_numeric(column) and column.notna().any():
        raise InputError(f"The covariate {column.name} was a number in training, but is text here.")
    values = column.to_numpy(float, na_value=np.nan)
    if np.isinf(values).any():
        raise InputError(f"The covariate {column.name} holds infinity. Correct it, or make it NaN.")
    return values


def _learn(column: pd.Series, name: str) -> Covariate:
    if column.isna().all():
        raise InputError(f"The covariate {name} is missing for everyone. Leave it out.")
    if is_numeric(column):
        values = as_numbers(column)
        constant = np.nanmin(values) == np.nanmax(values)
        mean = np.nanmin(values) if constant else np.nanmean(values)
        return Covariate(name, None, [float(mean)], float(np.nanstd(values - mean)))
    check_labels(column)
    categories, counts = np.unique(labels_of(column), return_counts=True)
    if len(categories) > max(0.8 * len(column), _FEW_CATEGORIES):
        raise InputError(
            f"The covariate {name} is text with {len(categories):,} categories for "
            f"{len(column):,} subjects ({listing(categories, 3)}). If it is a number, convert it. "
            "If it names families, give it as the groups."
        )
    return Covariate(name, categories.tolist(), (counts / counts.sum()).tolist())


class Coding(NamedTuple):
    """A number is one term or more, and each category another. All are centred as in training."""

    covariates: Sequence[Covariate]

    @classmethod
    def learn(cls, X: Any, names: Sequence[str]) -> "Coding":
        return cls([_learn(column_of(X, name), name) for name in names])

    @classmethod
    def from_json(cls, text: str) -> "Coding":
        return cls([Covariate(*entry) for entry in json.loads(text)])

    def to_json(self) -> str:
        return json.dumps(list(self.covariates))

    @property
    def terms(self) -> list[str]:
        return [term for covariate in self.covariates for term in covariate.terms]

    @property
    def number_means(self) -> np.ndarray:
        """For each term: its mean if it is a number, and zero if it is a category."""
        return np.array(
            [mean * (c.categories is None) for c in self.covariates for mean in c.means], float
        )

    def spans(self) -> list[tuple[Covariate, slice]]:
        ends = np.cumsum([len(covariate.means) for covariate in self.covariates])
        return [
            (covariate, slice(end - len(covariate.means), end))
            for covariate, end in zip(self.covariates, ends, strict=True)
        ]

    def encode(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        """(subjects, terms), and which (subjects, covariates) have a category unseen in training.

        The terms of a missing number, and of an unseen category, are zero: the training average.
        """
        n_subjects = X.shape[0] if hasattr(X, "shape") else len(X)
        terms = np.zeros((n_subjects, len(self.terms)))
        unseen = np.zeros((n_subjects, len(self.covariates)), bool)
        for place, (covariate, span) in enumerate(self.spans()):
            name, categories, means = covariate[:3]
            if categories is None:
                values = as_numbers(column_of(X, name))
                if gaps := int(np.isnan(values).sum()):
                    report(f"Filled {name} with its training mean for {counted(gaps, 'subject')}.")
                terms[:, span] = covariate.at(values)
                continue
            labels = labels_of(column_of(X, name))
            flags = labels[:, None] == np.array(categories)
            new = unseen[:, place] = ~flags.any(axis=1)
            terms[~new, span] = flags[~new] - np.array(means)
            if new.any():
                report(
                    f"Training had no {name} {listing(np.unique(labels[new]))}, so for "
                    f"{counted(new.sum(), 'subject')} it counts as a random draw from those it had."
                )
        return terms, unseen

    def z_scores(self, X: Any) -> dict[str, np.ndarray]:
        """Of each number that varied in training."""
        return {
            c.name: np.nan_to_num(as_numbers(column_of(X, c.name)) - c.means[0]) / c.sd
            for c in self.covariates
            if c.sd
        }

    def unseen_shifts(self, coef: np.ndarray) -> np.ndarray:
        """From (draws, terms) to (covariates, draws): the effect of a category picked at random.

        Draws take turns over the categories by their shares. The shifts average zero.
        """
        shifts, n_draws = np.zeros((len(self.covariates), len(coef))), len(coef)
        for place, (covariate, span) in enumerate(self.spans()):
            if covariate.categories is not None:
                turns = (np.random.default_rng(place).permutation(n_draws) + 0.5) / n_draws
                picked = np.searchsorted(np.cumsum(covariate.means), turns)
                shifts[place] = coef[:, span][np.arange(n_draws), picked]
        return shifts - shifts.mean(axis=1, keepdims=True)


class Adjustment(NamedTuple):
    """What the covariates span, in the training subjects."""

    coding: Coding
    basis: np.ndarray  # (subjects, rank): centred, orthogonal, and of unit variance.
    to_terms: np.ndarray  # (terms, rank): `terms @ to_terms` is the basis.

    @classmethod
    def learn(cls, X: Any, coding: Coding) -> "Adjustment":
        names = [covariate.name for covariate in coding.covariates]
        terms, _ = coding.encode(X)
        sd = np.where(terms.any(axis=0), terms.std(axis=0), np.inf)
        _, sizes, directions = np.linalg.svd(terms / sd / np.sqrt(len(terms)), full_matrices=False)
        kept = sizes > 1e-7
        to_terms = directions[kept].T / sizes[kept] / sd[:, None]
        free = 0
        for covariate, span in coding.spans():
            free += len(covariate.means) - (covariate.categories is not None)
            if covariate.categories is not None:  # Each effect is then relative to the average.
                to_terms[span] -= np.array(covariate.means) @ to_terms[span]
        if names and kept.sum() > len(terms) - 3:
            raise InputError(
                f"The covariates have {kept.sum():,} free terms, too many for "
                f"{counted(len(terms), 'subject')}. Use fewer covariates, or merge categories."
            )
        if kept.sum() < free:
            report(
                f"Some of the covariates {listing(names)} are constant or repeat each other. The "
                "adjustment holds, but their separate effects mean nothing."
            )
        return cls(coding, terms @ to_terms, to_terms)

    def slopes(self, centred: np.ndarray) -> np.ndarray:
        """(rank, columns): the least-squares fit of each column to the basis."""
        return self.basis.T.astype(centred.dtype) @ centred / len(centred)

    def residuals(self, centred: np.ndarray) -> np.ndarray:
        return centred - self.basis.astype(centred.dtype) @ self.slopes(centred)
