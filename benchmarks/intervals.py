"""Whether each metric's intervals cover: python benchmarks intervals [PART].

Intervals see only predictions, so scikit-learn's quick linear models stand in for ours.
"""

import numpy as np
import pandas as pd
from measure import run
from sklearn.linear_model import LogisticRegression, Ridge

from neuromultiscale.evaluation.folds import Split, make_splits
from neuromultiscale.evaluation.intervals import ScoredSample, estimate, replicates
from neuromultiscale.evaluation.metrics import HeldOut, score
from neuromultiscale.evaluation.plan import training_mean
from neuromultiscale.models.core.nesting import Nesting
from neuromultiscale.models.core.outcomes import OutcomeKind

NUMBER = OutcomeKind("continuous", [])
CLASSES = OutcomeKind("unordered", [0, 1, 2])
RATINGS = OutcomeKind("ordered", [0, 1, 2, 3])
# The outcome, the signal's SD, and the rows of a subject.
SCENARIOS = {
    "number, no signal": (NUMBER, 0.0, 1),
    "number": (NUMBER, 1.0, 1),
    "number, two visits": (NUMBER, 1.0, 2),
    "three classes, no signal": (CLASSES, 0.0, 1),
    "three classes": (CLASSES, 1.0, 1),
    "four ratings": (RATINGS, 1.0, 1),
}
N_SUBJECTS = 120
N_COHORTS = 200


def _cohort(rng, n_subjects, outcome, signal, n_rows):
    """Ten predictors. A subject's rows share 80% of their variance, and of their noise."""
    subject = np.arange(n_subjects).repeat(n_rows)
    values = np.sqrt(0.8) * rng.standard_normal((n_subjects, 13))[subject]
    values += np.sqrt(0.2) * rng.standard_normal(values.shape)
    latent = signal * values[:, :3] + values[:, 10:]
    y = latent[:, 0]
    if outcome is CLASSES:
        y = (latent + np.array([0.5, 0, -0.3])).argmax(axis=1)
    elif outcome is RATINGS:
        y = np.digitize(y, [-0.5, 0.7, 1.8])
    return values[:, :10], 1.0 * y, Nesting(subject, subject)


def _predictor(X, y, outcome):
    if outcome.labels:
        return LogisticRegression(C=0.2).fit(X, y).predict_proba
    return Ridge(20).fit(X, y).predict


def _covered(seed, is_external, outcome, signal, n_rows) -> dict[str, bool]:
    rng = np.random.default_rng(seed)
    X, y, nesting = _cohort(rng, N_SUBJECTS, outcome, signal, n_rows)
    X_new, y_new, _ = _cohort(rng, 5_000, outcome, signal, 1)
    if is_external:
        splits = [Split(0, np.arange(0), np.arange(len(y)))]
        training = [_cohort(rng, N_SUBJECTS, outcome, signal, n_rows)[:2]]
    else:
        splits = make_splits(y, outcome.kind, nesting, 5, 1, None, seed)
        training = [(X[split.train], y[split.train]) for split in splits]
    held_out = []
    means = []
    truths = []
    for split, (X_train, y_train) in zip(splits, training, strict=True):
        predict = _predictor(X_train, y_train, outcome)
        held_out.append(predict(X[split.test]))
        means.append(training_mean(y_train, outcome))
        truth = HeldOut(y_new, predict(X_new), means[-1], np.ones((1, len(y_new))))
        truths.append(score([truth], outcome.kind))
    sample = ScoredSample(y, outcome, nesting, splits, means, seed)
    covered = {}
    for metric, values in replicates(sample, held_out).items():
        _, lower, upper = estimate(metric, values, sample)
        covered[metric] = lower <= np.mean([truth[metric] for truth in truths]) <= upper
    return covered


def _print_coverage(is_external: bool) -> None:
    for name, scenario in SCENARIOS.items():
        covered = [_covered(seed, is_external, *scenario) for seed in range(N_COHORTS)]
        print(name, (100 * pd.DataFrame(covered).mean()).round(1).to_dict(), flush=True)


def folds() -> None:
    """percentage of simulated cohorts whose cross-validated interval holds the true score."""
    _print_coverage(is_external=False)


def external() -> None:
    """the same for a model that was fitted to another cohort."""
    _print_coverage(is_external=True)


if __name__ == "__main__":
    run(folds, external)
