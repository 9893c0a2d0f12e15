"""Our model and its baselines on the same folds."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from neuromultiscale.errors import report
from neuromultiscale.evaluation.baselines import baseline_predictions
from neuromultiscale.evaluation.intervals import LEAST_IN_CLASS, difference, estimate, replicates
from neuromultiscale.evaluation.plan import EvaluationPlan, plan_evaluation
from neuromultiscale.evaluation.tasks import Execution, Result, run_tasks
from neuromultiscale.files import PathLike
from neuromultiscale.hierarchy import COVARIATES
from neuromultiscale.models.core.interfaces import Evaluable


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


def _steps(plan: EvaluationPlan, model: Evaluable, number: int) -> dict[str, np.ndarray]:
    """Predict from the covariates alone, down to each coarser level, and with any companions.

    A model that has a companion leaves the levels to it. Only a companion's predictions are
    needed, so it runs one chain and diagnoses nothing.
    """
    split = plan.splits[number]
    X_test = plan.rows(split.test)
    *earlier, _ = model.predict_by_module(X_test).items()
    alone = {name: fit for name, fit in earlier if name == COVARIATES}
    companions = {}
    for index, (name, companion) in enumerate(plan.model.companions().items(), 1):
        companion.set_params(n_chains=1, predict_only=True)
        fitted = plan.fitted(companion, split, 0, number, index)
        *earlier, (_, companions[name]) = fitted.predict_by_module(X_test).items()
    levels = {f"{model.model_name}_to_{name}": fit for name, fit in earlier if name != COVARIATES}
    return alone | levels | companions


def _fold(plan: EvaluationPlan, number: int) -> Result:
    split = plan.splits[number]
    model = plan.fitted(plan.model, split, 0, number)
    y = plan.y[split.train]
    X_test = plan.rows(split.test)
    design = model.design(plan.rows(split.train), y)
    predictions = {
        model.model_name: model.predict_expected(X_test),
        **baseline_predictions(design, y, plan.groups[split.train], X_test, plan.is_binary),
        "chance": np.full(len(split.test), y.mean()),
        **_steps(plan, model, number),
    }
    summary = model.stability_summary()
    return {
        "models": np.array(list(predictions)),
        "predictions": np.array(list(predictions.values())),
        "regions": summary[["level", "region"]].to_numpy(str),
        "effects": np.c_[summary["selected"], summary["mean"] > 0, summary["mean"] < 0],
        "unconverged": np.array(not model.converged_),
    }


def _stability(folds: list[Result]) -> pd.DataFrame:
    names = np.vstack([fold["regions"] for fold in folds])
    regions = pd.DataFrame(names, columns=["level", "region"])
    regions[["selected", "positive", "negative"]] = np.vstack([fold["effects"] for fold in folds])
    return (regions.groupby(["level", "region"], sort=False).sum() / len(folds)).reset_index()


def _held_out(plan: EvaluationPlan, folds: list[Result]) -> pd.DataFrame:
    columns = ["observed", *folds[0]["models"].tolist()]
    tables = {}
    for number, split in enumerate(plan.splits):
        values = np.c_[plan.y[split.test], folds[number]["predictions"].T]
        tables[split.repeat, number] = pd.DataFrame(values, columns=columns)
    return pd.concat(tables, names=["repeat", "split"]).droplevel(-1)


def _by_subject(plan: EvaluationPlan, held_out: pd.DataFrame) -> pd.DataFrame:
    table = held_out.groupby(np.concatenate([split.test for split in plan.splits])).mean()
    return table.set_axis(plan.subjects[table.index])


def run_folds(plan: EvaluationPlan, execution: Execution) -> Evaluation:
    count = len(plan.splits)
    folds, n_resumed = run_tasks(_fold, plan, count, "Folds", execution)
    values = {}
    for index, name in enumerate(folds[0]["models"].tolist()):
        values[name] = replicates(plan, [fold["predictions"][index] for fold in folds])
    ours = values[plan.model.model_name]
    columns = ["model", "metric", "mean", "lower", "upper"]
    pairs = [(name, metric) for name in values for metric in ours]
    scores = [(name, m, *estimate(m, values[name][m], plan)) for name, m in pairs]
    gains = [(name, m, *difference(ours[m], values[name][m], plan)) for name, m in pairs]
    held_out = _held_out(plan, folds)
    if np.isnan(scores[0][-1]):
        report(
            f"The main score has no interval. That needs {LEAST_IN_CLASS} subjects of each class, "
            "and more than one group that the score rests on."
        )
    comparisons = pd.DataFrame(gains[len(ours) :], columns=columns)
    tables = pd.DataFrame(scores, columns=columns), comparisons, _by_subject(plan, held_out)
    n_repeats = plan.splits[-1].repeat + 1
    n_unconverged = sum(int(fold["unconverged"]) for fold in folds)
    stability = _stability(folds)
    return Evaluation(*tables, held_out, stability, count, n_repeats, n_unconverged, n_resumed)


def evaluate(
    model: Evaluable,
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

    Everything that is learned from data is learned from each fold's training subjects. Beside
    the joint multiscale model, the modular posterior (BM&Ms) is scored as `bmms`, and the coarser
    levels `multiscale_to_LEVEL` are those of BM&Ms.

    Parameters
    ----------
    model : estimator
        A regressor or classifier of one outcome for each subject. It is not itself fitted.
    X : DataFrame or array of shape (n_subjects, ...)
    y : array-like of shape (n_subjects,)
    groups : array-like of shape (n_subjects,), optional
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
    progress : bool
        Show a progress bar, if there is a terminal.

    Returns
    -------
    Evaluation
        It has the tables `scores` and `comparisons`, with a row for each model and metric;
        `predictions`, of shape (n_subjects, 1 + n_models); `held_out`; and `stability`.

    Examples
    --------
    >>> import numpy as np
    >>> import neuromultiscale as nms
    >>> rng = np.random.default_rng(0)
    >>> X = rng.standard_normal((100, 6))
    >>> y = 2 * X[:, 0] + rng.standard_normal(100)
    >>> result = nms.evaluate(nms.MultiscaleRegressor(), X, y, n_jobs=1)
    >>> r2 = result.scores.query("metric == 'r2'").set_index("model")["mean"]
    >>> (r2 > 0.5).to_dict()
    {'multiscale': True, 'ridge': True, 'lasso': True, 'chance': False, 'bmms': True}
    """
    plan = plan_evaluation(model, X, y, groups, cv, repeats, train_size, random_state)
    plan.report_on_data()
    return run_folds(plan, Execution(n_jobs, checkpoints, progress))
