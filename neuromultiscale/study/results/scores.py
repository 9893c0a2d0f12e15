"""What held-out scores show, in sentences."""

import pandas as pd

from neuromultiscale.errors import counted
from neuromultiscale.evaluation.cross_validation import Evaluation
from neuromultiscale.evaluation.external import Validation
from neuromultiscale.evaluation.names import METRICS, ONLY, WITHOUT
from neuromultiscale.evaluation.permutations import LARGEST_Z, PermutationTest
from neuromultiscale.evaluation.tables import ScoreTables
from neuromultiscale.hierarchy import COVARIATES
from neuromultiscale.thresholds import ALPHA, INTERVAL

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


def _describe_covariates_alone(result: ScoreTables) -> str:
    score = by_model(result.scores, result.metric).loc[COVARIATES, "mean"]
    return f"With the covariates alone, {in_sentence(result.metric)} is {score:z.3f}."


def _describe_baseline(result: ScoreTables) -> list[str]:
    if _baseline(result) == "chance":
        return [_compare(result, "chance")]
    return [f"{_compare(result, COVARIATES)} {_describe_covariates_alone(result)}"]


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


def _baseline(result: ScoreTables) -> str:
    return COVARIATES if COVARIATES in result.model_labels else "chance"


def _beats(result: ScoreTables, model: str, metric: str) -> bool:
    return _clear_sign(by_model(result.comparisons, metric).loc[model]) > 0


def _correlates(result: ScoreTables) -> bool:
    """Tell whether Pearson's r is detectably above 0, and above that of any covariates."""
    if result.metric != "r2" or not by_model(result.scores, "r").loc[result.model, "lower"] > 0:
        return False
    return _baseline(result) == "chance" or _beats(result, COVARIATES, "r")


def _quote(row: pd.Series, name: str, form: str) -> str:
    interval = "" if pd.isna(row["lower"]) else f", {_interval(row)}"
    return f"{name} {row['mean']:{form}}{interval}"


def _evidence(evaluation: Evaluation, test: PermutationTest | None) -> str:
    """Quote the main score, and its gain over the baseline unless the score speaks for itself."""
    metric = evaluation.metric
    baseline = _baseline(evaluation)
    score = by_model(evaluation.scores, metric).loc[evaluation.model]
    gain = by_model(evaluation.comparisons, metric).loc[baseline]
    parts = [_quote(score, f"cross-validated {in_sentence(metric)}", "z.3f")]
    if baseline == COVARIATES:
        parts.append(_quote(gain, "gain over the covariates", "+z.3f"))
    elif metric == "r2" and (score["lower"] > 0) != (gain["lower"] > 0):
        parts.append(_quote(gain, "gain over chance", "+z.3f"))
    if test:
        tested = "test of association, " if test.metric == LARGEST_Z else ""
        parts.append(f"{tested}p = {test.p_value:.3g}, {counted(len(test.null), 'permutation')}")
    return "; ".join(parts)


def _conclusion(
    evaluation: Evaluation, test: PermutationTest | None, inputs: str, outcome: str
) -> str:
    """Answer yes only if the interval and any permutation test agree."""
    metric = evaluation.metric
    baseline = _baseline(evaluation)
    what = f"{outcome} in held-out subjects"
    beyond = " beyond the covariates" if baseline == COVARIATES else ""
    claim = f"{inputs} predict {what}{beyond}"
    if test and 1 / (len(test.null) + 1) > ALPHA:
        test = None  # So few permutations could never be significant.
    is_significant = test is not None and test.p_value <= ALPHA
    tests_association = test is not None and test.metric == LARGEST_Z
    related = f"{inputs} are associated with {outcome}{beyond}"
    if pd.isna(by_model(evaluation.comparisons, metric).loc[baseline, "lower"]):
        if tests_association:
            verb = "indicates" if is_significant else "does not show"
            return (
                f"the permutation test {verb} that {related}, and there are too few subjects or "
                "groups to tell whether they predict it"
            )
        if is_significant:
            return f"the permutation test indicates that {claim}, but there are {_NO_INTERVAL}"
        if test:
            return f"the permutation test does not show that {claim}, and there are {_NO_INTERVAL}"
        return f"there are too few subjects or groups to tell whether {claim}"
    if _beats(evaluation, baseline, metric):
        improves = f"{inputs} improve on {'the covariates' if beyond else 'chance'} in predicting"
        if tests_association and not is_significant:
            return (
                f"the confidence interval indicates that {claim}, but the permutation test finds "
                "no association"
            )
        if test and not is_significant:
            return (
                f"the confidence interval indicates that {claim}, but the permutation test does not"
            )
        if _is_worse_than_mean(evaluation):
            return (
                f"{improves} {what}, but the predictions are less accurate than the cohort's mean"
            )
        if not _beats(evaluation, "chance", metric):
            return f"{improves} {what}, but the predictions are not detectably better than chance"
        return claim
    if is_significant and tests_association:
        return f"{related}, but do not detectably predict it in held-out subjects"
    if is_significant:
        return f"the permutation test indicates that {claim}, but the confidence interval does not"
    if _correlates(evaluation):
        r = by_model(evaluation.scores, "r").loc[evaluation.model, "mean"]
        if beyond:
            return (
                f"{inputs} raise the correlation of the predictions with {what} (to r = {r:.2f}), "
                "but do not detectably reduce their error"
            )
        return (
            f"predictions from {inputs} correlate with {what} (r = {r:.2f}), but are not "
            "detectably more accurate than chance"
        )
    return f"{inputs} do not detectably predict {what}{beyond}"


def describe_prediction(
    evaluation: Evaluation,
    test: PermutationTest | None,
    inputs: str,
    outcome: str = "the outcome",
) -> str:
    """Say in one sentence whether `inputs`, such as "the maps", predict the named outcome."""
    conclusion = _conclusion(evaluation, test, inputs, outcome)
    return f"{conclusion[0].upper()}{conclusion[1:]} ({_evidence(evaluation, test)})."


def _describe_other_scores(evaluation: Evaluation) -> list[str]:
    """Give the score that is customary beside the main one, and the covariates' main score."""
    second = evaluation.scores.iloc[1]
    sentences = []
    if pd.notna(second["mean"]):
        metric = in_sentence(second["metric"])
        sentences.append(f"Cross-validated {metric} is {_with_interval(second)}.")
    if _baseline(evaluation) == COVARIATES:
        sentences.append(_describe_covariates_alone(evaluation))
    return sentences


def describe_scores(
    evaluation: Evaluation,
    test: PermutationTest | None,
    inputs: str,
    outcome: str = "the outcome",
) -> list[str]:
    """Begin with `describe_prediction`, and then compare the model with its baselines."""
    sentences = [describe_prediction(evaluation, test, inputs, outcome)]
    sentences += _describe_other_scores(evaluation)
    if _is_worse_than_mean(evaluation):
        sentences.append(
            f"A negative {METRICS['r2']} means that the predictions are less accurate than the "
            "whole cohort's mean. Chance predicts the training subjects' mean, so its "
            f"{METRICS['r2']} is also negative when the folds differ in their means."
        )
    sentences += [_compare(evaluation, "ridge"), _compare(evaluation, "lasso")]
    return sentences + _describe_maps(evaluation)


def _describe_spread(validation: Validation, slope: pd.Series) -> list[str]:
    """Set the SDs side by side, if the calibration slope is clearly not 1."""
    if not (slope["lower"] > 1 or slope["upper"] < 1):
        return []
    predicted = validation.predictions[validation.model].std()
    observed = validation.predictions["observed"].std()
    verb = "understate" if slope["mean"] > 1 else "overstate"
    return [
        f"The predictions therefore {verb} how these subjects differ. Their SD is "
        f"{predicted:,.3g}, and that of the observed outcome is {observed:,.3g}."
    ]


def _describe_calibration(validation: Validation) -> list[str]:
    if not validation.outcome.labels:
        rows = validation.calibration.set_index("metric")
        error = _with_interval(rows.loc["mean_error"], ".3g")
        slope = _with_interval(rows.loc["slope"], ".2f")
        return [
            f"The mean error, predicted minus observed, is {error}.",
            f"The calibration slope is {slope}; the ideal is 1.",
            *_describe_spread(validation, rows.loc["slope"]),
            f"The {INTERVAL} prediction intervals cover "
            f"{_with_interval(rows.loc['coverage'], '.1%')} of the outcomes.",
        ]
    worst = validation.calibration.loc[validation.calibration["mean"].abs().idxmax()]
    largest = ", the largest difference of any class" if len(validation.calibration) > 1 else ""
    error = f"{_with_interval(worst)}{largest}"
    return [
        f"For {worst['class']}, the mean predicted probability minus the observed proportion is "
        f"{error}."
    ]


def describe_validation(validation: Validation) -> list[str]:
    """Say how a fitted model did on a new cohort."""
    subjects = counted(validation.n_subjects, "new subject")
    sentences = [f"In {subjects}, {_describe_main(validation)}"]
    if COVARIATES in validation.model_labels or validation.outcome.labels:
        sentences += _describe_baseline(validation)
    if validation.metric == "r2":
        worse = ", and the predictions are less accurate than that mean"
        sentences.append(
            f"{METRICS['r2']} is computed relative to the mean of these subjects"
            f"{worse if _is_worse_than_mean(validation) else ''}."
        )
    return sentences + _describe_calibration(validation)
