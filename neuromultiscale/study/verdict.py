"""What the scores say, in sentences."""

import pandas as pd

from neuromultiscale.evaluation.cross_validation import Evaluation
from neuromultiscale.evaluation.names import METRICS
from neuromultiscale.evaluation.permutations import PermutationTest
from neuromultiscale.hierarchy import COVARIATES


def _with_interval(row: pd.Series, sign: str = "") -> str:
    mean, lower, upper = (f"{row[name]:{sign}.3f}" for name in ("mean", "lower", "upper"))
    if pd.isna(row["lower"]):
        return f"{mean} (too few subjects or groups for an interval)"
    return f"{mean} (95% interval {lower} to {upper})"


def _main(table: pd.DataFrame, evaluation: Evaluation) -> pd.DataFrame:
    return table[table["metric"] == evaluation.metric].set_index("model")


def inputs_of(model: str) -> str:
    return "the covariates" if model == "monomer" else "the maps"


def verdict(assessment: tuple[Evaluation, PermutationTest | None]) -> list[str]:
    evaluation, test = assessment
    scores, gains = _main(evaluation.scores, evaluation), _main(evaluation.comparisons, evaluation)
    metric, ours = METRICS[evaluation.metric], scores.loc[evaluation.model]
    floor, floor_name = (
        (COVARIATES, "the covariates alone") if COVARIATES in scores.index else ("chance", "chance")
    )
    gain = gains.loc[floor]
    sentences = [
        f"Cross-validated {metric} is {_with_interval(ours)}.",
        f"The model {'predicts better than' if gain['lower'] > 0 else 'is not shown to beat'} "
        f"{floor_name} ({scores.loc[floor, 'mean']:.3f}): the difference is "
        f"{_with_interval(gain, '+')}.",
    ]
    if evaluation.metric == "r2" and ours["mean"] < 0:
        sentences.append(
            f"A negative {metric} is worse than giving everyone the cohort's mean. Chance knows "
            "only the training mean, so it falls below zero too where groups differ."
        )
    for peer in ("ridge", "lasso"):
        gain, theirs = gains.loc[peer], f"{scores.loc[peer, 'mean']:.3f}"
        outcome = f"{peer.capitalize()} wins, with {theirs}"
        if gain["mean"] >= 0:
            outcome = f"{peer.capitalize()} scores no higher, with {theirs}"
        clear = gain["lower"] > 0 or gain["upper"] < 0
        sentences.append(
            f"{outcome}. The difference, {_with_interval(gain, '+')}, "
            f"{'is clear' if clear else 'could be chance'}."
        )
    if test:
        null = "add nothing to the covariates" if floor == COVARIATES else "predict nothing"
        sentences.append(
            f"Against the hypothesis that {inputs_of(evaluation.model)} {null}, "
            f"p = {test.p_value:.3g} ({len(test.null):,} permutations)."
        )
    return sentences
