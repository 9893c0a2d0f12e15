"""Held-out scores, predictions and permutations."""

import textwrap

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from scipy import stats
from sklearn.metrics import roc_curve

from neuromultiscale.errors import InputError
from neuromultiscale.evaluation.external import Validation
from neuromultiscale.evaluation.metrics import expected_rating
from neuromultiscale.evaluation.names import LOSSES, METRICS, ONLY, WITHOUT, ladder
from neuromultiscale.evaluation.permutations import PermutationTest
from neuromultiscale.evaluation.tables import ScoreTables
from neuromultiscale.models.core.interfaces import require
from neuromultiscale.models.core.outcomes import CONTINUOUS, ORDERED
from neuromultiscale.plotting.canvas import BLUE, RED, despine, new_figure, plain

_COLOURS = {"ridge": BLUE, "lasso": "#4dac26", "covariates": "0.45"}
_STEP_COLOUR = "#e08214"  # Of the coarser levels, and of a companion.
_SUBSET_COLOUR = "#7b3294"  # Of the fits to some of several maps.
_MOST_ANNOTATED = 12  # Classes whose counts fit into a confusion matrix.
_MOST_UPRIGHT = 28  # Characters that fit side by side below it.


def _panels(height: float, count: int, sharey: bool = False) -> tuple[Figure, list[Axes]]:
    figure = new_figure(height, None, [])
    figure.set_layout_engine("constrained")
    panels = list(figure.subplots(1, count, squeeze=False, sharey=sharey)[0])
    despine(panels)
    return figure, panels


def plot_scores(evaluation: ScoreTables) -> Figure:
    """Draw the held-out scores of a model and its baselines, with their intervals.

    Parameters
    ----------
    evaluation : Evaluation or Validation
        What `evaluate` or `validate` returned.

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
    require(evaluation, ScoreTables, "plot_scores takes the result of evaluate or validate")
    by_metric = list(evaluation.scores.groupby("metric", sort=False))
    labels = evaluation.model_labels
    models = ladder(list(labels))
    figure, panels = _panels(1.05 + 0.28 * len(models), len(by_metric), sharey=True)
    by_model = _COLOURS | {"chance": "0.45", evaluation.model: RED}
    by_model |= {model: _SUBSET_COLOUR for model in models if model.startswith((ONLY, WITHOUT))}
    colours = [by_model.get(model, _STEP_COLOUR) for model in models]
    for axes, (metric, table) in zip(panels, by_metric, strict=True):
        table = table.set_index("model").loc[models]
        axes.axvline(table.loc[evaluation.model, "mean"], color=RED, linewidth=0.6, alpha=0.5)
        axes.hlines(range(len(models)), table["lower"], table["upper"], colours)
        axes.scatter(table["mean"], range(len(models)), 24, colours, zorder=3)
        axes.set_xlabel(METRICS[metric] + ("\n(lower is better)" if metric in LOSSES else ""))
    panels[0].set_yticks(range(len(models)), [plain(labels[model]) for model in models])
    panels[0].set_ylim(len(models) - 0.5, -0.5)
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


def _confusion_matrix(axes: Axes, evaluation: ScoreTables, is_balanced: bool) -> AxesImage:
    assert evaluation.confusion is not None
    labels = [plain(textwrap.fill(str(label), 24)) for label in evaluation.outcome.labels]
    column = "balanced_count" if is_balanced else "count"
    counts = evaluation.confusion[column].to_numpy().reshape(len(labels), -1)
    totals = counts.sum(axis=1, keepdims=True)
    shares = counts / np.where(totals > 0, totals, 1)
    image = axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    is_small = len(labels) <= _MOST_ANNOTATED
    for (row, place), count in np.ndenumerate(counts if is_small else []):
        colour = "white" if shares[row, place] > 0.55 else "black"
        text = f"{count:,.1f}".removesuffix(".0")
        axes.text(place, row, text, color=colour, ha="center", va="center", fontsize=9)
    axes.set_xticks(range(len(labels)), labels)
    if len(labels) * max(map(len, labels)) > _MOST_UPRIGHT:
        axes.set_xticklabels(labels, rotation=45, ha="right", rotation_mode="anchor")
    axes.set_yticks(range(len(labels)), labels)
    axes.tick_params(length=0, labelsize=10 if is_small else 7)
    axes.spines[:].set_visible(False)
    title = "Likeliest, were classes equally common" if is_balanced else "Likeliest class"
    axes.set(title=title, xlabel="Predicted", ylabel="Observed")
    return image


def _confusion_figure(evaluation: ScoreTables, rules: list[bool], n_panels: int) -> Figure:
    """Draw a matrix for each rule, balanced or not, and leave any further panel empty."""
    n_classes = len(evaluation.outcome.labels)
    figure, panels = _panels(
        float(np.clip(2.6 + 0.35 * n_classes, 3.5, 8 / n_panels**0.8)), n_panels
    )
    figure.set_layout_engine("compressed" if len(rules) == n_panels else "constrained")
    for axes, is_balanced in zip(panels, rules, strict=False):
        image = _confusion_matrix(axes, evaluation, is_balanced)
        axes.label_outer()
    figure.colorbar(image, ax=axes, label="Share of the observed class")
    if n_panels == 1:
        figure.set_figwidth(figure.get_figheight() + 1.4)
    return figure


def plot_confusion(evaluation: ScoreTables, balanced: bool = False) -> Figure:
    """Draw which class was predicted for the held-out subjects of each class.

    Parameters
    ----------
    evaluation : Evaluation or Validation
        What `evaluate` or `validate` returned for a classifier.
    balanced : bool
        In place of the likeliest class, show the calls that balanced accuracy scores.

    Returns
    -------
    Figure
        A matrix with a row for each observed class. Colours are shares of the row, and with up to
        12 classes, each cell shows its count.

    Examples
    --------
    >>> import numpy as np
    >>> import neuromultiscale as nms
    >>> rng = np.random.default_rng(0)
    >>> X = rng.standard_normal((60, 4))
    >>> y = np.where(X[:, 0] + rng.standard_normal(60) > 0, "patient", "control")
    >>> evaluation = nms.evaluate(nms.MultiscaleClassifier(), X, y, cv=2, n_jobs=1)
    >>> nms.plot_confusion(evaluation).savefig("confusion.png")
    """
    require(evaluation, ScoreTables, "plot_confusion takes the result of evaluate or validate")
    if evaluation.confusion is None:
        raise InputError("A number has no confusion matrix. Draw it with plot_predictions.")
    return _confusion_figure(evaluation, [balanced], 1)


def _expected_ratings(axes: Axes, evaluation: ScoreTables) -> None:
    table = evaluation.held_out.loc[0]
    expected = expected_rating(table[evaluation.model].to_numpy())
    by_rating = [expected[is_observed == 1] for is_observed in table["observed"].to_numpy().T]
    steps = range(len(by_rating))
    labels = [plain(label) for label in evaluation.outcome.labels]
    axes.boxplot(by_rating, positions=steps, medianprops={"color": RED}, flierprops={"ms": 3})
    axes.plot(steps, steps, color="0.6", linestyle=":")
    axes.set_xticks(steps, labels)
    axes.set_yticks(steps, labels)
    axes.set(title="Expected rating", xlabel="Observed", ylabel="Predicted")


def _plot_classes(evaluation: ScoreTables) -> Figure:
    if evaluation.outcome.kind == ORDERED:
        figure = _confusion_figure(evaluation, [False], 2)
        _expected_ratings(figure.axes[1], evaluation)
        return figure
    assert evaluation.confusion is not None
    if evaluation.confusion["count"].equals(evaluation.confusion["balanced_count"]):
        return plot_confusion(evaluation)
    return _confusion_figure(evaluation, [False, True], 2)


def plot_predictions(evaluation: ScoreTables, label: str | None = None) -> Figure:
    """Draw the predictions for held-out subjects against what was observed.

    ROC curves are averaged over all splits, and confusion matrices over all repeats. The other
    panels show the first repeat.

    Parameters
    ----------
    evaluation : Evaluation or Validation
        What `evaluate` or `validate` returned.
    label : str, optional
        The name of the positive class, or of a continuous outcome.

    Returns
    -------
    Figure
        A number has predictions and residuals, and two classes have ROC curves and calibration.
        More classes have a confusion matrix. Beside it are the expected ratings of ordered classes,
        or the calls of balanced accuracy if those differ.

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
    require(evaluation, ScoreTables, "plot_predictions takes the result of evaluate or validate")
    if len(evaluation.outcome.labels) > 2:
        return _plot_classes(evaluation)
    table = evaluation.held_out.loc[0]  # An average over repeats would be a better model.
    observed = table["observed"].to_numpy()
    predicted = table[evaluation.model].to_numpy()
    figure, (left, right) = _panels(4.2, 2)
    if evaluation.outcome.kind == CONTINUOUS:
        name = plain(label or "outcome")
        size = float(np.clip(3000 / len(table), 2, 20))
        left.scatter(observed, predicted, size, RED, alpha=0.5, linewidths=0)
        if isinstance(evaluation, Validation):  # On one scale, an offset or a narrow range shows.
            limits = [*left.get_xlim(), *left.get_ylim()]
            left.set(xlim=(min(limits), max(limits)), ylim=(min(limits), max(limits)))
        left.axline((observed.mean(), observed.mean()), slope=1, color="0.6", linestyle=":")
        left.set(xlabel=f"Observed {name}", ylabel=f"Predicted {name}")
        right.scatter(predicted, observed - predicted, size, RED, alpha=0.5, linewidths=0)
        right.axhline(0, color="0.6", linestyle=":")
        right.set(xlabel=f"Predicted {name}", ylabel="Observed less predicted")
        return figure
    for model, colour in (_COLOURS | {evaluation.model: RED}).items():
        if model in table:
            curve = _mean_roc(evaluation.held_out, model)
            left.plot(*curve, color=colour, label=evaluation.model_labels[model])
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
