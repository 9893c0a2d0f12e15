"""Cross-validated scores, predictions and permutations."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy import stats
from sklearn.metrics import roc_curve

from neuromultiscale.evaluation.cross_validation import Evaluation
from neuromultiscale.evaluation.names import LOSSES, METRICS, ladder, model_label
from neuromultiscale.evaluation.permutations import PermutationTest
from neuromultiscale.models.core.interfaces import require
from neuromultiscale.plotting.canvas import BLUE, RED, despine, new_figure, plain

_COLOURS = {"ridge": BLUE, "lasso": "#4dac26", "covariates": "0.45"}
_STEP_COLOUR = "#e08214"  # Of the coarser levels, and of a companion.


def _panels(height: float, count: int, sharey: bool = False) -> tuple[Figure, list[Axes]]:
    figure = new_figure(height, None, [])
    figure.set_layout_engine("constrained")
    panels = list(figure.subplots(1, count, squeeze=False, sharey=sharey)[0])
    despine(panels)
    return figure, panels


def plot_scores(evaluation: Evaluation) -> Figure:
    """Draw the cross-validated scores of a model and its baselines, with their intervals.

    Parameters
    ----------
    evaluation : Evaluation
        What `evaluate` returned.

    Returns
    -------
    Figure
        A panel for each metric, with a row for each model.

    Examples
    --------
    >>> import numpy as np
    >>> import neuromultiscale as nms
    >>> rng = np.random.default_rng(0)
    >>> X = rng.standard_normal((60, 4))
    >>> y = X[:, :2].sum(axis=1) + rng.standard_normal(60)
    >>> hierarchy = {"side": list("LLRR"), "parcel": list("abcd")}
    >>> model = nms.MultiscaleRegressor(hierarchy)
    >>> evaluation = nms.evaluate(model, X, y, cv=2, n_jobs=1, random_state=0)
    >>> nms.plot_scores(evaluation).savefig("scores.png")
    """
    require(evaluation, Evaluation, "plot_scores takes the result of evaluate")
    by_metric = list(evaluation.scores.groupby("metric", sort=False))
    models = ladder(evaluation.scores["model"].unique().tolist())
    figure, panels = _panels(0.9 + 0.28 * len(models), len(by_metric), sharey=True)
    by_model = _COLOURS | {"chance": "0.45", evaluation.model: RED}
    colours = [by_model.get(model, _STEP_COLOUR) for model in models]
    for axes, (metric, table) in zip(panels, by_metric, strict=True):
        table = table.set_index("model").loc[models]
        axes.axvline(table.loc[evaluation.model, "mean"], color=RED, linewidth=0.6, alpha=0.5)
        axes.hlines(range(len(models)), table["lower"], table["upper"], colours)
        axes.scatter(table["mean"], range(len(models)), 24, colours, zorder=3)
        axes.set_xlabel(METRICS[metric] + (" (lower is better)" if metric in LOSSES else ""))
    panels[0].set_yticks(range(len(models)), [plain(model_label(model)) for model in models])
    panels[0].invert_yaxis()
    return figure


def _calibration(axes: Axes, observed: np.ndarray, predicted: np.ndarray) -> None:
    for members in np.array_split(np.argsort(predicted), int(np.clip(len(observed) // 25, 2, 10))):
        share = stats.binomtest(int(observed[members].sum()), len(members))
        lower, upper = share.proportion_ci(method="wilson")
        axes.vlines(predicted[members].mean(), lower, upper, RED)
        axes.plot(predicted[members].mean(), share.statistic, "o", color=RED)


def _mean_roc(held_out: pd.DataFrame, model: str) -> tuple[np.ndarray, np.ndarray]:
    """Average the splits' curves with the weights of the AUC, which is then the area below."""
    rates = np.linspace(0, 1, 1001)
    curves = []
    weights = []
    for _, split in held_out.groupby("split"):
        n_pairs = (split["observed"] == 1).sum() * (split["observed"] == 0).sum()
        if n_pairs:
            curves.append(np.interp(rates, *roc_curve(split["observed"], split[model])[:2]))
            weights.append(n_pairs)
    return np.append(0, rates), np.append(0, np.average(curves, axis=0, weights=weights))


def plot_predictions(evaluation: Evaluation, label: str | None = None) -> Figure:
    """Draw ROC curves and calibration, or predicted against observed, for held-out subjects.

    ROC curves are averaged over all splits. The other panels show the first repeat.

    Parameters
    ----------
    evaluation : Evaluation
        What `evaluate` returned.
    label : str, optional
        The name of the positive class, or of a continuous outcome.

    Returns
    -------
    Figure
        Two panels: ROC curves and calibration, or predictions and residuals.

    Examples
    --------
    >>> import numpy as np
    >>> import neuromultiscale as nms
    >>> rng = np.random.default_rng(0)
    >>> X = rng.standard_normal((60, 4))
    >>> y = X[:, :2].sum(axis=1) + rng.standard_normal(60)
    >>> hierarchy = {"side": list("LLRR"), "parcel": list("abcd")}
    >>> model = nms.MultiscaleRegressor(hierarchy)
    >>> evaluation = nms.evaluate(model, X, y, cv=2, n_jobs=1, random_state=0)
    >>> nms.plot_predictions(evaluation, "score").axes[0].get_xlabel()
    'Observed score'
    """
    require(evaluation, Evaluation, "plot_predictions takes the result of evaluate")
    table = evaluation.held_out.loc[0]  # An average over repeats would be a better model.
    observed = table["observed"].to_numpy()
    predicted = table[evaluation.model].to_numpy()
    figure, (left, right) = _panels(4.2, 2)
    if evaluation.metric == "r2":
        name = plain(label or "outcome")
        size = float(np.clip(3000 / len(table), 2, 20))
        left.scatter(observed, predicted, size, RED, alpha=0.5, linewidths=0)
        left.axline((observed.mean(), observed.mean()), slope=1, color="0.6", linestyle=":")
        left.set(xlabel=f"Observed {name}", ylabel=f"Predicted {name}")
        right.scatter(predicted, observed - predicted, size, RED, alpha=0.5, linewidths=0)
        right.axhline(0, color="0.6", linestyle=":")
        right.set(xlabel=f"Predicted {name}", ylabel="Observed less predicted")
        return figure
    for model, colour in (_COLOURS | {evaluation.model: RED}).items():
        if model in table:
            curve = _mean_roc(evaluation.held_out, model)
            left.plot(*curve, color=colour, label=model_label(model))
    left.legend(frameon=False, loc="lower right")
    left.set(title="ROC", xlabel="False positive rate", ylabel="True positive rate")
    _calibration(right, observed, predicted)
    xlabel = f"Predicted probability of {plain(label or 'the positive class')}"
    right.set(title="Calibration", xlabel=xlabel, ylabel="Observed share")
    for axes in (left, right):
        axes.plot([0, 1], [0, 1], color="0.6", linestyle=":")
    return figure


def plot_permutations(test: PermutationTest) -> Figure:
    """Draw the scores of the permuted data, and the observed score.

    Parameters
    ----------
    test : PermutationTest
        What `permutation_test` returned.

    Returns
    -------
    Figure
        A histogram of the null distribution, with a line at the observed score.

    Examples
    --------
    >>> import numpy as np
    >>> import neuromultiscale as nms
    >>> rng = np.random.default_rng(0)
    >>> X = rng.standard_normal((60, 4))
    >>> y = X[:, :2].sum(axis=1) + rng.standard_normal(60)
    >>> hierarchy = {"side": list("LLRR"), "parcel": list("abcd")}
    >>> model = nms.MultiscaleRegressor(hierarchy)
    >>> test = nms.permutation_test(model, X, y, n_permutations=9, cv=2, n_jobs=1, random_state=0)
    >>> nms.plot_permutations(test).savefig("permutations.png")
    """
    require(test, PermutationTest, "plot_permutations takes the result of permutation_test")
    figure, (axes,) = _panels(2.6, 1)
    axes.hist(test.null, int(np.clip(len(test.null) // 10, 5, 40)), color="0.7", label="Permuted")
    axes.axvline(test.observed, color=RED, label=f"Observed (p = {test.p_value:.3g})")
    axes.set(xlabel=f"Cross-validated {METRICS[test.metric]} of brief fits", ylabel="Permutations")
    figure.legend(frameon=False, loc="outside right upper")
    return figure
