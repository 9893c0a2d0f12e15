"""Everything a fold or a permutation needs, in one object that is sent to workers once."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier
from sklearn.utils.validation import has_fit_parameter

from neuromultiscale.errors import InputError, counted
from neuromultiscale.evaluation.folds import Split, make_splits
from neuromultiscale.models.core.interfaces import Evaluable, ScalarModel
from neuromultiscale.models.core.nesting import check_nesting
from neuromultiscale.models.core.subjects import ScreenedOutcome, drop_coded_outcomes, outcome_name
from neuromultiscale.models.core.validation import (
    check_count,
    check_subjects,
    check_target,
)
from neuromultiscale.models.design.covariates import Adjustment, CovariateCoding
from neuromultiscale.models.design.outliers import subject_names
from neuromultiscale.models.design.whole_maps import refuse_copies, sample_columns

RESAMPLES = 50  # Of the training set, when only its size is given.


@dataclass(frozen=True)
class EvaluationPlan:
    model: Evaluable  # Unfitted, and set to one core.
    X: Any
    y: np.ndarray  # Numbers; 1 for the positive class, and 0 for the other.
    groups: np.ndarray  # Numbered from 0. Without groups, each subject is one.
    splits: list[Split]
    seed: int
    subjects: pd.Index  # Their IDs, or their rows in the `X` that was given.

    @property
    def is_binary(self) -> bool:
        return is_classifier(self.model)

    def rows(self, subjects: np.ndarray) -> Any:
        """Return these subjects without their IDs, which have been checked for the whole plan."""
        if isinstance(self.X, pd.DataFrame):
            return self.X.iloc[subjects].reset_index(drop=True)
        return self.X[subjects]

    def report_on_data(self) -> None:
        """List what the folds, which are silent, will fill in or move. A study's fit does this."""
        self.seeded(self.model.brief(), 3).design(self.X, self.y)

    def seeded(self, model: Evaluable, *task: int) -> Evaluable:
        """Return an unfitted copy, whose seed depends on nothing but which task this is."""
        seed = int(np.random.SeedSequence([self.seed, *task]).generate_state(1)[0])
        return clone(model).set_params(random_state=seed)

    def fitted(self, model: Evaluable, split: Split, *task: int) -> ScalarModel:
        """Fit a seeded copy of the model to the split's training subjects, with their groups."""
        takes_groups = has_fit_parameter(model, "groups")
        groups = {"groups": self.groups[split.train]} if takes_groups else {}
        y = self.y[split.train].view(ScreenedOutcome)
        return self.seeded(model, *task).fit(self.rows(split.train), y, **groups)


def _check_covariates(X: Any, names: list[str]) -> None:
    try:
        with warnings.catch_warnings(action="ignore"):  # The fit itself reports on the covariates.
            Adjustment.learn(X, CovariateCoding.learn(X, names))
    except InputError as error:
        raise InputError(f"In a training set of {counted(len(X), 'subject')}: {error}") from error


def plan_evaluation(
    model: Evaluable,
    X: Any,
    y: Any,
    groups: Any,
    cv: int,
    repeats: int | None,
    train_size: int | None,
    seed: int,
) -> EvaluationPlan:
    """Check the arguments of `evaluate` and make the splits, before any sampling."""
    if not isinstance(model, Evaluable) or isinstance(model, type):
        raise InputError(
            "model must be a neuromultiscale estimator of one outcome for each subject, not "
            f"{type(model).__name__}. Score others with scikit-learn's cross_val_score."
        )
    check_count("random_state", seed, 0)
    check_subjects(X, y)
    X = X if isinstance(X, pd.DataFrame) else np.asarray(X)
    numbers = check_nesting(X, groups).group
    y = pd.Series(check_target(y, len(X)), subject_names(X), name=outcome_name(y))
    if not is_classifier(model):
        X, y, numbers = drop_coded_outcomes(X, y, numbers)
        numbers = pd.factorize(numbers)[0]
    values = model.encode_outcome(y)
    if isinstance(X, pd.DataFrame):
        maps = X.loc[:, ~X.columns.map(str).isin(model.covariate_names())].select_dtypes("number")
        sample = maps.iloc[:, sample_columns(maps.shape[1])]
        refuse_copies(sample.to_numpy(float, na_value=np.nan), X.index, numbers)
    model = clone(model).set_params(n_jobs=1, progress=False, random_state=None)
    if is_classifier(model):
        model.set_params(positive_class=None)
    if repeats is None:
        repeats = 1 if train_size is None else RESAMPLES
    splits = make_splits(values, is_classifier(model), numbers, cv, repeats, train_size, seed)
    plan = EvaluationPlan(model, X, values, numbers, splits, int(seed), y.index)
    for split in splits if model.covariate_names() else []:
        _check_covariates(plan.rows(split.train), model.covariate_names())
    return plan
