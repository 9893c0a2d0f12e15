"""The sentence that says whether the maps predict must be true of any scores."""

import numpy as np
import pandas as pd
import pytest

from neuromultiscale.evaluation.cross_validation import Evaluation
from neuromultiscale.evaluation.permutations import PermutationTest
from neuromultiscale.models.core.outcomes import CONTINUOUS, OutcomeKind
from neuromultiscale.study.results.scores import describe_prediction, describe_scores

UP, FLAT, NONE = (0.2, 0.1, 0.3), (0.02, -0.1, 0.1), (0.2, np.nan, np.nan)
DOWN = (-0.2, -0.3, -0.1)
PREDICT = "the maps predict age in held-out subjects"


def scored(score, chance, covariates=None, r=FLAT, r_gain=FLAT, metric="r2"):
    """Make an evaluation from a score, and its gains over chance and the covariates."""
    gains = {"ridge": FLAT, "lasso": FLAT, "chance": chance}
    gains |= {"covariates": covariates} if covariates else {}
    scores = [("multiscale", metric, *score), ("multiscale", "r", *r)]
    scores += [(model, metric, *FLAT) for model in gains]
    comparisons = [(model, metric, *gain) for model, gain in gains.items()]
    comparisons += [(model, "r", *r_gain) for model in gains]
    columns = ["model", "metric", "mean", "lower", "upper"]
    tables = [pd.DataFrame(rows, columns=columns) for rows in (scores, comparisons)]
    outcome = OutcomeKind(CONTINUOUS, [])
    return Evaluation(*tables, None, None, None, outcome, 100, 100, None, 5, 1, 0, 0)


def permuted(p, count=999, metric="r2"):
    return PermutationTest(p, metric, 0.2, np.zeros(count), 0)


@pytest.mark.parametrize(
    ("evaluation", "test", "words"),
    [
        (scored(UP, UP), None, f"{PREDICT} (cross-validated R² 0.200, 95% CI 0.100 to 0.300)."),
        (scored(UP, UP), permuted(0.001), "0.300; p = 0.001, 999 permutations)."),
        (scored(UP, UP, UP), None, f"{PREDICT} beyond the covariates (cross"),
        (scored(UP, UP, FLAT), None, "not detectably predict age in held-out subjects beyond"),
        (scored(UP, UP, DOWN), None, "gain over the covariates -0.200, 95% CI -0.300 to -0.100"),
        (scored(FLAT, FLAT), None, "the maps do not detectably predict age"),
        (scored(FLAT, UP), None, "; gain over chance +0.200"),
        (scored(DOWN, UP), None, "less accurate than the cohort's mean"),
        (scored(DOWN, FLAT, r=UP), None, "(r = 0.20), but are not detectably more accurate"),
        (scored(UP, UP, FLAT, r=UP), None, "the maps do not detectably predict"),
        (scored(UP, UP, FLAT, r=UP, r_gain=UP), None, "do not detectably reduce their error"),
        (scored(FLAT, FLAT, UP, metric="auc"), None, "not detectably better than chance"),
        (scored(UP, UP), permuted(0.2), "but the permutation test does not"),
        (scored(UP, UP), permuted(0.1, 9), f"{PREDICT} (cross"),  # Nine cannot reach 0.05.
        (scored(FLAT, FLAT), permuted(0.01), "but the confidence interval does not"),
        (scored(NONE, NONE), None, f"to tell whether {PREDICT} (cross-validated R² 0.200)."),
        (scored(NONE, NONE), permuted(0.01), f"the permutation test indicates that {PREDICT}"),
        (scored(NONE, NONE), permuted(0.5), "the permutation test does not show"),
        (scored(UP, UP), permuted(0.01, metric="max_z"), "0.300; test of association, p = 0.01,"),
        (scored(UP, UP), permuted(0.2, metric="max_z"), "test finds no association"),
        (scored(FLAT, FLAT), permuted(0.01, metric="max_z"), "with age, but do not detectably"),
        (scored(NONE, NONE), permuted(0.01, metric="max_z"), "that the maps are associated with"),
    ],
)
def test_the_conclusion_follows_the_evidence(evaluation, test, words):
    sentence = describe_prediction(evaluation, test, "the maps", "age")
    assert words in sentence[0].lower() + sentence[1:]
    assert describe_scores(evaluation, test, "the maps", "age")[0] == sentence
