"""Our model and its baselines on the same folds."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from neuromultiscale.errors import report
from neuromultiscale.evaluation.baselines import baseline_predictions
from neuromultiscale.evaluation.intervals import LEAST_IN_CLASS, difference, estimate, replicates
from neuromultiscale.evaluation.plan import EvaluationPlan, plan_evaluation, rows
from neuromultiscale.evaluation.tasks import Result, run_tasks
from neuromultiscale.files import PathLike
from neuromultiscale.hierarchy import COVARIATES


@dataclass(frozen=True, repr=False)
class Evaluation:
    """The result of `evaluate`.

    Attributes
    ----------
    scores : DataFrame
        `model, metric, mean, lower, upper`, with 95% intervals. Our model comes first.
    comparisons : DataFrame
        The same columns, for our model's score minus each other model's.
    predictions : DataFrame
        `observed`, and each model's held-out prediction, averaged over repeats. For two classes,
        `observed` is 1 for the positive class, and predictions are its probability.
    held_out : DataFrame
        The same before averaging, indexed by `repeat` and `split`, without subject IDs.
    stability : DataFrame
        For each `level` and `region`: the share of folds that `selected` it, and the shares in
        which its mean was `positive` and `negative`.
    n_splits, n_repeats : int
    n_unconverged, n_resumed : int
        Folds whose draws fell short, and folds taken from checkpoints.
    """

    scores: pd.DataFrame
    comparisons: pd.DataFrame
    predictions: pd.DataFrame
    held_out: pd.DataFrame
    stability: pd.DataFrame
    n_splits: int
    n_repeats: int
    n_unconverged: int
    n_resumed: int

    def __repr__(self) -> str:
        return self.scores.round(3).to_string(index=False)

    @property
    def model(self) -> str:
        return str(self.scores["model"].iloc[0])

    @property
    def metric(self) -> str:
        """The main metric: `auc` or `r2`."""
        return str(self.scores["metric"].iloc[0])


def _fold(trial: EvaluationPlan, number: int) -> Result:
    _, train, test = trial.splits[number]
    X, y, X_test = rows(trial.X, train), trial.y[train], rows(trial.X, test)
    model = trial.seeded(clone(trial.model), 0, number).fit(X, y)
    *earlier, (_, whole) = model.predict_by_module(X_test).items()
    predictions = {
        model.model_name: whole,
        **baseline_predictions(model, X, y, trial.groups[train], X_test, trial.is_binary),
        "chance": np.full(len(test), y.mean()),
        **{m if m == COVARIATES else f"{model.model_name}_to_{m}": own for m, own in earlier},
    }
    summary = model._findings()
    return {
        "models": np.array(list(predictions)),
        "predictions": np.array(list(predictions.values())),
        "regions": summary[["level", "region"]].to_numpy(str),
        "findings": np.c_[summary["selected"], summary["mean"] > 0, summary["mean"] < 0],
        "short": np.array(not model.converged_),
    }


def _stability(folds: list[Result]) -> pd.DataFrame:
    regions = pd.DataFrame(
        np.vstack([fold["regions"] for fold in folds]), None, ["level", "region"]
    )
    regions[["selected", "positive", "negative"]] = np.vstack([fold["findings"] for fold in folds])
    return (regions.groupby(["level", "region"], sort=False).sum() / len(folds)).reset_index()


def _held_out(trial: EvaluationPlan, folds: list[Result]) -> pd.DataFrame:
    tables = {
        (split.repeat, number): pd.DataFrame(
            np.c_[trial.y[split.test], fold["predictions"].T],
            columns=["observed", *fold["models"].tolist()],
        )
        for number, (split, fold) in enumerate(zip(trial.splits, folds, strict=True))
    }
    return pd.concat(tables, names=["repeat", "split"]).droplevel(-1)


def _by_subject(trial: EvaluationPlan, held_out: pd.DataFrame) -> pd.DataFrame:
    table = held_out.groupby(np.concatenate([split.test for split in trial.splits])).mean()
    return table.set_axis(trial.X.index[table.index]) if hasattr(trial.X, "index") else table


def run_folds(
    trial: EvaluationPlan, n_jobs: int | None, checkpoints: PathLike | None, progress: bool
) -> Evaluation:
    count = len(trial.splits)
    folds, n_resumed = run_tasks(_fold, trial, count, "Folds", n_jobs, checkpoints, progress)
    values = {
        name: replicates(trial, [fold["predictions"][place] for fold in folds])
        for place, name in enumerate(folds[0]["models"].tolist())
    }
    ours, columns = values[trial.model.model_name], ["model", "metric", "mean", "lower", "upper"]
    cells = [(name, metric, own[metric]) for name, own in values.items() for metric in own]
    scores = [(name, metric, *estimate(metric, own, trial)) for name, metric, own in cells]
    gains = [(name, metric, *difference(ours[metric], own, trial)) for name, metric, own in cells]
    held_out = _held_out(trial, folds)
    if np.isnan(scores[0][-1]):
        report(
            f"The main score has no interval. That needs {LEAST_IN_CLASS} subjects of each class, "
            "and more than one group that the score rests on."
        )
    return Evaluation(
        pd.DataFrame(scores, columns=columns),
        pd.DataFrame(gains[len(ours) :], columns=columns),
        _by_subject(trial, held_out),
        held_out,
        _stability(folds),
        count,
        trial.splits[-1].repeat + 1,
        sum(int(fold["short"]) for fold in folds),
        n_resumed,
    )


def evaluate(
    model: Any,
    X: Any,
    y: Any,
    *,
    groups: Any = None,
    cv: int = 5,
    repeats: int | None = None,
    train_size: int | None = None,
    random_state: int = 0,
    n_jobs: int | None = -1,
    checkpoints: PathLike | None = None,
    progress: bool = True,
) -> Evaluation:
    """Cross-validate a model beside chance, its covariates, ridge, lasso and its coarser levels.

    Everything that is learned from data is learned from each fold's training subjects.

    Parameters
    ----------
    groups : a label for each subject, optional
        Families or sites. No group is split between training and testing.
    cv : int
        The number of stratified folds.
    repeats : int, optional
        How often to draw new folds: once by default, or 50 times with `train_size`.
    train_size : int, optional
        In place of folds, train on this many subjects and test on the rest.
    random_state : int
        Fixes the folds and every fit, whatever `n_jobs` is.
    n_jobs : int
        Folds that run at once, in processes. -1 uses every core.
    checkpoints : path, optional
        A folder that keeps each finished fold. A later call reuses those whose data, settings and
        code are the same.
    """
    trial = plan_evaluation(model, X, y, groups, cv, repeats, train_size, random_state)
    return run_folds(trial, n_jobs, checkpoints, progress)
