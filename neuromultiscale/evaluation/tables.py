"""From several models' held-out predictions to tables of their scores."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from neuromultiscale.errors import report
from neuromultiscale.evaluation import intervals
from neuromultiscale.evaluation.intervals import LEAST_IN_CLASS, Estimate, ScoredSample
from neuromultiscale.evaluation.metrics import balanced_calls, by_class
from neuromultiscale.evaluation.names import model_label
from neuromultiscale.models.core.outcomes import BINARY, CLASS, OutcomeKind

# Each model's predictions for each split. Our model comes first.
Predictions = Mapping[str, Sequence[np.ndarray]]


@dataclass(frozen=True, repr=False)
class ScoreTables:
    """What `evaluate` and `validate` both return.

    Attributes
    ----------
    scores : DataFrame
        `model, metric, mean, lower, upper`, with 95% intervals. Our model comes first.
    comparisons : DataFrame
        The same columns, for our model's score minus each other model's.
    predictions : DataFrame
        `observed`, and each model's held-out prediction, averaged over repeats. For two classes,
        `observed` is 1 for the positive class, and predictions are its probability. For more, the
        columns have a second level, `class`: `predictions["ridge"]` has each class's probability,
        and `predictions["observed"]` has 1 for the observed class.
    held_out : DataFrame
        The same before averaging, indexed by `repeat` and `split`, without subject IDs.
    confusion : DataFrame or None
        For each `observed` and `predicted` class, the `count` of rows for which our model found
        that class likeliest, and the `balanced_count` of the calls that balanced accuracy scores.
        Both are averaged over repeats. A number has none.
    outcome : OutcomeKind
        It has the `kind` of outcome, and the `labels` of any classes.
    n_subjects, n_groups : int
        Without groups, each subject is one.
    """

    scores: pd.DataFrame
    comparisons: pd.DataFrame
    predictions: pd.DataFrame
    held_out: pd.DataFrame
    confusion: pd.DataFrame | None
    outcome: OutcomeKind
    n_subjects: int
    n_groups: int

    def __repr__(self) -> str:
        return self.scores.round(3).to_string(index=False)

    @property
    def model(self) -> str:
        return str(self.scores["model"].iloc[0])

    @property
    def metric(self) -> str:
        """The main metric: `auc`, `concordance` or `r2`."""
        return str(self.scores["metric"].iloc[0])

    @property
    def model_labels(self) -> dict[str, str]:
        """Each model's name in figures and reports, in the order of `scores`."""
        is_joint = len(self.outcome.labels) > 2
        return {name: model_label(name, is_joint) for name in self.scores["model"]}


def _scores(sample: ScoredSample, predictions: Predictions) -> tuple[pd.DataFrame, pd.DataFrame]:
    values = {name: intervals.replicates(sample, each) for name, each in predictions.items()}
    ours = next(iter(values.values()))
    scores = []
    gains = []
    for name, by_metric in values.items():
        for metric, theirs in by_metric.items():
            gain = intervals.difference(metric, ours[metric], theirs, sample)
            scores.append((name, metric, *intervals.estimate(metric, theirs, sample)))
            gains.append((name, metric, *gain))
    if np.isnan(scores[0][-1]):
        report(
            f"The main score has no interval. That needs {LEAST_IN_CLASS} subjects outside the "
            "commonest class, and more than one group that the score rests on."
        )
    columns = ["model", "metric", *Estimate._fields]
    return pd.DataFrame(scores, columns=columns), pd.DataFrame(gains[len(ours) :], columns=columns)


def _held_out(sample: ScoredSample, predictions: Predictions, rows: np.ndarray) -> pd.DataFrame:
    labels = sample.outcome.labels
    observed = sample.y[rows]
    columns = pd.Index(["observed", *predictions])
    if len(labels) > 2:
        observed = np.eye(len(labels))[observed.astype(int)]
        columns = pd.MultiIndex.from_product([columns, labels], names=["model", CLASS])
    values = np.column_stack([observed, *map(np.concatenate, predictions.values())])
    places = [(split.repeat, n) for n, split in enumerate(sample.splits) for _ in split.test]
    return pd.DataFrame(
        values, pd.MultiIndex.from_tuples(places, names=["repeat", "split"]), columns
    )


def _confusion(sample: ScoredSample, predictions: Sequence[np.ndarray]) -> pd.DataFrame:
    kind, labels = sample.outcome
    indicators = np.eye(len(labels))
    counts = np.zeros((2, *indicators.shape))
    splits = zip(sample.splits, predictions, sample.training_means, strict=True)
    for split, predicted, mean in splits:
        observed = indicators[sample.y[split.test].astype(int)]
        probabilities = by_class(predicted, kind == BINARY)
        counts[0] += observed.T @ indicators[probabilities.argmax(axis=1)]
        counts[1] += observed.T @ balanced_calls(probabilities, by_class(mean, kind == BINARY))
    counts /= sample.splits[-1].repeat + 1
    cells = pd.MultiIndex.from_product([labels, labels], names=["observed", "predicted"])
    table = pd.DataFrame(counts.reshape(2, -1).T, cells, ["count", "balanced_count"])
    return (table if (counts % 1).any() else table.astype(int)).reset_index()


def tabulate(sample: ScoredSample, predictions: Predictions, names: pd.Index) -> dict[str, Any]:
    """Return the fields of `ScoreTables`. `names` has the ID of each row of the sample."""
    scores, comparisons = _scores(sample, predictions)
    rows = np.concatenate([split.test for split in sample.splits])
    held_out = _held_out(sample, predictions, rows)
    averaged = held_out.groupby(rows).mean()
    ours = next(iter(predictions.values()))
    return {
        "scores": scores,
        "comparisons": comparisons,
        "predictions": averaged.set_axis(names[averaged.index]),
        "held_out": held_out,
        "confusion": _confusion(sample, ours) if sample.outcome.labels else None,
        "outcome": sample.outcome,
        "n_subjects": int(sample.nesting.subject.max()) + 1,
        "n_groups": int(sample.nesting.group.max()) + 1,
    }
