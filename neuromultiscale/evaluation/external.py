"""A fitted model's scores on a cohort that it has never seen."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from neuromultiscale.errors import InputError, counted, counted_rows, listing, report
from neuromultiscale.evaluation.folds import Split
from neuromultiscale.evaluation.intervals import Estimate, ScoredSample, estimate
from neuromultiscale.evaluation.metrics import by_class, cross_products
from neuromultiscale.evaluation.plan import chance_predictions, training_mean
from neuromultiscale.evaluation.tables import ScoreTables, tabulate
from neuromultiscale.hierarchy import COVARIATES
from neuromultiscale.missing import CODES
from neuromultiscale.models.core.classes import stray_labels
from neuromultiscale.models.core.interfaces import Evaluable, ScalarModel, require
from neuromultiscale.models.core.nesting import check_nesting
from neuromultiscale.models.core.outcomes import BINARY, CLASS, CONTINUOUS, OutcomeKind
from neuromultiscale.models.core.subjects import outcome_name, take_rows, without_codes
from neuromultiscale.models.core.validation import check_numbers, check_subjects, check_target
from neuromultiscale.models.design.categories import labels_of
from neuromultiscale.models.design.outliers import subject_names

_LEAST_SUBJECTS = 5


@dataclass(frozen=True, repr=False)
class Validation(ScoreTables):
    """The result of `validate`. It has the attributes of `ScoreTables`, and one more.

    Attributes
    ----------
    calibration : DataFrame
        `metric, mean, lower, upper`. The `mean_error` is predicted minus observed. For classes it
        is the mean probability minus the observed share, and a first column names the `class`. For
        a number, `slope` is that of the outcome on the prediction, which should be 1, and
        `coverage` is the share of outcomes within their 95% prediction intervals.
    """

    calibration: pd.DataFrame


def _class_number(label: Any, classes: list[Any]) -> float:
    """Match a label as it is, or as text in any letter case. Return NaN if no one class does."""
    if label in classes:
        return classes.index(label)
    text, *texts = np.char.lower(np.char.strip(labels_of(pd.Index([label, *classes], object))))
    return texts.index(text) if texts.count(text) == 1 else np.nan


def _numbered_classes(y: pd.Series, classes: list[Any]) -> np.ndarray:
    """Number the labels as the model does. Codes and stray labels become NaN.

    More unknown labels than one stray class would have may mean that this cohort codes all its
    classes differently.
    """
    counts = y.value_counts(sort=False).to_dict()
    numbers = {label: _class_number(label, classes) for label in counts}
    unknown = [label for label, number in numbers.items() if np.isnan(number)]
    codes = [label for label in unknown if pd.to_numeric(label, errors="coerce") in CODES]
    described = listing(f"{label!r} ({counts[label]:,})" for label in unknown)
    known = f"the model's classes are {listing(map(repr, classes), 30)}"
    n_unexplained = sum(counts[label] for label in unknown if label not in codes)
    totals = {"unexplained": n_unexplained, "others": len(y) - n_unexplained}
    if "unexplained" not in stray_labels(totals):
        raise InputError(
            f"{y.name} has {described}, but {known}. Recode the labels, or leave out the subjects "
            "of other classes."
        )
    if unknown:
        report(f"Did not score the subjects whose {y.name} is {described}, since {known}.")
    return y.map(numbers).to_numpy(float)


def _encoded(X: Any, y: Any, outcome: OutcomeKind) -> np.ndarray:
    """Code each row's outcome as the model predicts it, with NaN for rows that are not scored."""
    if np.shape(y) not in [(len(X),), (len(X), 1)]:
        raise InputError(
            f"y must hold an outcome for each of the {counted(len(X), 'row')} of X, but its shape "
            f"is {np.shape(y)}."
        )
    name = outcome_name(y)
    column = pd.Series(np.asarray(y, object).ravel(), subject_names(X), object, name)
    is_known = column.notna().to_numpy()
    if not is_known.any():
        raise InputError(f"{name} is missing for everyone, so there is nothing to score.")
    if not is_known.all():
        lacking = column.index[~is_known]
        report(f"Did not score {counted_rows(lacking)} with no {name}: {listing(lacking)}.")
    known = column[is_known]
    encoded = np.full(len(column), np.nan)
    if outcome.labels:
        encoded[is_known] = _numbered_classes(known, outcome.labels)
    else:
        values = check_numbers(check_target(known, len(known)))
        encoded[is_known] = np.where(without_codes({name: values}, known.index), values, np.nan)
    return encoded


def _calibration(sample: ScoredSample, predicted: np.ndarray, table: pd.DataFrame) -> pd.DataFrame:
    weights = sample.weights

    def mean_of(metric: str, values: np.ndarray) -> tuple[Any, ...]:
        means = weights @ values / weights.sum(axis=1)
        return metric, *estimate(metric, means[None], sample)

    columns = ["metric", *Estimate._fields]
    y = sample.y
    kind, labels = sample.outcome
    if kind == CONTINUOUS:
        is_covered = (table["lower"].to_numpy() <= y) & (y <= table["upper"].to_numpy())
        with np.errstate(invalid="ignore", divide="ignore"):  # The predictions may be constant.
            slopes = cross_products(y, predicted, weights) / cross_products(
                predicted, predicted, weights
            )
        rows = [
            mean_of("mean_error", predicted - y),
            ("slope", *estimate("slope", slopes[None], sample)),
            mean_of("coverage", is_covered),
        ]
        return pd.DataFrame(rows, columns=columns)
    probabilities = by_class(predicted, kind == BINARY)
    rows = [
        (labels[number], *mean_of("mean_error", probabilities[:, number] - (y == number)))
        for number in ([1] if kind == BINARY else range(len(labels)))
    ]
    return pd.DataFrame(rows, columns=[CLASS, *columns])


def validate(model: ScalarModel, X: Any, y: Any, groups: Any = None) -> Validation:
    """Score a fitted model on a new cohort, beside chance and the model's covariates alone.

    Nothing is refitted or recalibrated. R2 is relative to the new cohort's own mean, which is also
    what `chance` predicts. So a model whose predictions are offset can have a negative R2 and a
    high correlation. Balanced accuracy is that of the likeliest class, as `predict` gives it.

    Parameters
    ----------
    model : estimator
        A fitted or loaded regressor or classifier of one outcome for each subject.
    X : DataFrame or array of shape (n_subjects, ...)
        Subjects who took no part in the fit, with its columns.
    y : array-like of shape (n_subjects,)
        Numbers, or labels of the model's classes. Missing values, codes such as -999 and stray
        labels are not scored, and a `DataWarning` counts them. Outliers are scored as they are.
    groups : array-like of shape (n_subjects,), optional
        Families or sites. Intervals are then for new groups, but if there is only one, they are
        for new subjects of that group.

    Returns
    -------
    Validation
        It has the tables `scores` and `comparisons`, with a row for each model and metric;
        `predictions`, of shape (n_scored, 1 + n_models); `calibration`; and for classes,
        `confusion`.

    Examples
    --------
    >>> import numpy as np
    >>> import neuromultiscale as nms
    >>> rng = np.random.default_rng(0)
    >>> X = rng.standard_normal((200, 6))
    >>> y = 2 * X[:, 0] + rng.standard_normal(200)
    >>> model = nms.MultiscaleRegressor(random_state=0).fit(X[:100], y[:100])
    >>> result = nms.validate(model, X[100:], y[100:])
    >>> r2 = result.scores.query("metric == 'r2'").set_index("model")["lower"]
    >>> (r2 > 0.5).to_dict()
    {'multiscale': True, 'chance': False}
    >>> result.calibration["metric"].tolist()
    ['mean_error', 'slope', 'coverage']
    """
    require(model, Evaluable, "validate takes a fitted model of one outcome for each subject")
    check_subjects(X, y)
    X = X if isinstance(X, pd.DataFrame) else np.asarray(X)
    outcome = model.outcome_
    values = _encoded(X, y, outcome)
    is_scored = ~np.isnan(values)
    check_subjects(X, groups, "groups")
    names = subject_names(X)[is_scored]
    X = take_rows(X, is_scored)
    values = values[is_scored]
    nesting = check_nesting(X, take_rows(groups, is_scored))
    n_subjects = len(np.unique(nesting.subject))
    if n_subjects < _LEAST_SUBJECTS or np.ptp(values) == 0:
        raise InputError(
            f"Scores need at least {_LEAST_SUBJECTS} subjects, with more than one outcome among "
            f"them, but there are {n_subjects:,} with {counted(len(set(values)), 'outcome')}. "
            "Add subjects, or predict without scoring."
        )

    table = model.predict_table(X)  # It refuses maps in other units, and reports on the data.
    with warnings.catch_warnings(action="ignore"):
        predicted = model.predict_expected(X)
        chance = chance_predictions(values, outcome, len(values))
        predictions = {model.model_name: [predicted], "chance": [chance]}
        if model.covariate_names():
            predictions[COVARIATES] = [model.predict_by_module(X)[COVARIATES]]

    # A model does not keep its classes' shares in training. Equal ones call the likeliest class.
    reference = np.arange(len(outcome.labels)) if outcome.labels else values
    everyone = Split(0, np.arange(0), np.arange(len(values)))
    sample = ScoredSample(
        values, outcome, nesting, [everyone], [training_mean(reference, outcome)], 0
    )
    calibration = _calibration(sample, predicted, table)
    return Validation(**tabulate(sample, predictions, names), calibration=calibration)
