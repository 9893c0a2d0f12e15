"""What held-out scores show, in sentences."""

import pandas as pd

from neuromultiscale.errors import counted
from neuromultiscale.evaluation.cross_validation import Evaluation
from neuromultiscale.evaluation.external import Validation
from neuromultiscale.evaluation.names import METRICS, ONLY, WITHOUT
from neuromultiscale.evaluation.permutations import PermutationTest
from neuromultiscale.evaluation.tables import ScoreTables
from neuromultiscale.hierarchy import COVARIATES
from neuromultiscale.thresholds import INTERVAL

_RIVALS = {
    "chance": "chance",
    COVARIATES: "that of the covariates alone",
    "ridge": "ridge regression's",
    "lasso": "the lasso's",
}
_NO_INTERVAL = "too few subjects or groups for an interval"


def by_model(table: pd.DataFrame, metric: str) -> pd.DataFrame:
    """Index one metric's scores or comparisons by model."""
    return table[table["metric"] == metric].set_index("model")


def in_sentence(metric: str) -> str:
    """Name a metric in the middle of a sentence."""
    return METRICS[metric] if metric in ("auc", "r2", "r") else METRICS[metric].lower()


def _interval(row: pd.Series, form: str = ".3f", sign: int = 1) -> str:
    if pd.isna(row["lower"]):
        return _NO_INTERVAL
    lower, upper = sorted([sign * row["lower"], sign * row["upper"]])
    return f"{INTERVAL} CI {lower:z{form}} to {upper:z{form}}"


def _with_interval(row: pd.Series, form: str = ".3f") -> str:
    return f"{row['mean']:z{form}} ({_interval(row, form)})"


def _clear_sign(gain: pd.Series) -> int:
    """Return the sign of a difference, or 0 if its interval holds zero."""
    return int(gain["lower"] > 0) - int(gain["upper"] < 0)


def _compare(result: ScoreTables, model: str) -> str:
    gain = by_model(result.comparisons, result.metric).loc[model]
    metric = METRICS[result.metric]
    rival = _RIVALS[model]
    sign = _clear_sign(gain)
    if sign:
        size = f"{abs(gain['mean']):.3f} {'higher' if sign > 0 else 'lower'}"
        return f"{metric} is {size} than {rival} ({_interval(gain, sign=sign)})."
    if pd.isna(gain["lower"]):
        return f"{metric} differs from {rival} by {gain['mean']:+z.3f} ({_NO_INTERVAL})."
    difference = f"{gain['mean']:+z.3f}, {_interval(gain)}"
    return f"{metric} does not differ detectably from {rival} ({difference})."


def _describe_main(result: ScoreTables) -> str:
    """Return the main score, and the one that is customary beside it, as the end of a sentence."""
    ours = result.scores[result.scores["model"] == result.model].set_index("metric")
    main, second = ours.index[:2]
    text = f"{in_sentence(main)} is {_with_interval(ours.loc[main])}"
    if pd.isna(ours.loc[second, "mean"]):
        return f"{text}."
    return f"{text}, and {in_sentence(second)} is {_with_interval(ours.loc[second])}."


def _describe_baseline(result: ScoreTables) -> list[str]:
    scores = by_model(result.scores, result.metric)["mean"]
    if COVARIATES not in scores:
        return [_compare(result, "chance")]
    return [f"{_compare(result, COVARIATES)} They score {scores[COVARIATES]:z.3f}."]


def _is_worse_than_mean(result: ScoreTables) -> bool:
    return result.metric == "r2" and result.scores["mean"].iloc[0] < 0


def _describe_maps(evaluation: Evaluation) -> list[str]:
    """Say what each of several maps scores alone, and what it adds to the others."""
    scores = by_model(evaluation.scores, evaluation.metric)["mean"]
    gains = by_model(evaluation.comparisons, evaluation.metric)
    metric = in_sentence(evaluation.metric)
    names = [model.removeprefix(ONLY) for model in scores.index if model.startswith(ONLY)]
    sentences = []
    for name in names:
        gain = gains.loc[WITHOUT + name]
        sign = _clear_sign(gain)
        change = f"does not detectably change {metric} ({gain['mean']:+z.3f}, {_interval(gain)})"
        if sign:
            size = f"{abs(gain['mean']):.3f} ({_interval(gain, sign=sign)})"
            change = f"{'raises' if sign > 0 else 'lowers'} {metric} by {size}"
        elif pd.isna(gain["lower"]):
            change = f"changes {metric} by {gain['mean']:+z.3f} ({_NO_INTERVAL})"
        others = [other for other in names if other != name]
        rest = others[0] if len(others) == 1 else "the other maps"
        alone = f"With {name} as the only map, {metric} is {scores[ONLY + name]:z.3f}."
        sentences.append(f"Adding {name} to {rest} {change}. {alone}")
    return sentences


def describe_scores(evaluation: Evaluation, test: PermutationTest | None, inputs: str) -> list[str]:
    """Compare the model with its baselines. `inputs` says what it predicts from."""
    sentences = [f"Cross-validated {_describe_main(evaluation)}", *_describe_baseline(evaluation)]
    if _is_worse_than_mean(evaluation):
        sentences.append(
            f"A negative {METRICS['r2']} is worse than giving everyone the cohort's mean. Chance "
            "knows only the training mean, so it falls below zero too where groups differ."
        )
    sentences += [_compare(evaluation, "ridge"), _compare(evaluation, "lasso")]
    sentences += _describe_maps(evaluation)
    if test:
        is_adjusted = COVARIATES in evaluation.model_labels
        null = "add nothing to the covariates" if is_adjusted else "predict nothing"
        result = f"p = {test.p_value:.3g} ({len(test.null):,} permutations)"
        sentences.append(f"Against the hypothesis that {inputs} {null}, {result}.")
    return sentences


def _span(values: pd.Series) -> str:
    return f"{values.min():z,.4g} to {values.max():z,.4g}"


def _describe_spread(validation: Validation, slope: pd.Series) -> list[str]:
    """Set the ranges side by side, if the calibration slope is clearly not 1."""
    if not (slope["lower"] > 1 or slope["upper"] < 1):
        return []
    predicted = _span(validation.predictions[validation.model])
    observed = _span(validation.predictions["observed"])
    verb = "understate" if slope["mean"] > 1 else "overstate"
    return [
        f"So the predictions {verb} how these subjects differ. They run from {predicted}, and the "
        f"outcomes from {observed}."
    ]


def _describe_calibration(validation: Validation) -> list[str]:
    if not validation.outcome.labels:
        rows = validation.calibration.set_index("metric")
        error = _with_interval(rows.loc["mean_error"], ".3g")
        slope = _with_interval(rows.loc["slope"], ".2f")
        return [
            f"The mean error, predicted minus observed, is {error}.",
            f"The calibration slope, which should be 1, is {slope}.",
            *_describe_spread(validation, rows.loc["slope"]),
            f"The {INTERVAL} prediction intervals hold "
            f"{_with_interval(rows.loc['coverage'], '.1%')} of the outcomes.",
        ]
    worst = validation.calibration.loc[validation.calibration["mean"].abs().idxmax()]
    largest = ", which is the largest such error" if len(validation.calibration) > 1 else ""
    error = f"{_with_interval(worst)}{largest}"
    return [f"The mean probability of {worst['class']} minus its observed share is {error}."]


def describe_validation(validation: Validation) -> list[str]:
    """Say how a fitted model did on a new cohort."""
    subjects = counted(validation.n_subjects, "new subject")
    sentences = [f"In {subjects}, {_describe_main(validation)}"]
    if COVARIATES in validation.model_labels or validation.outcome.labels:
        sentences += _describe_baseline(validation)
    if validation.metric == "r2":
        worse = ", and the predictions are further from the outcomes than that mean is"
        sentences.append(
            f"{METRICS['r2']} is relative to these subjects' own mean"
            f"{worse if _is_worse_than_mean(validation) else ''}."
        )
    return sentences + _describe_calibration(validation)
