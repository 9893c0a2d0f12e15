import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import neuromultiscale as nms
from neuromultiscale.features.contrasts import as_regressors
from neuromultiscale.io.contrast_expressions import contrast_weights, named_expressions

CONDITIONS = ["0bk_body", "2bk", "face", "go", "go-left", "left", "sad face", "1"]


@pytest.mark.parametrize(
    ("expression", "weights"),
    [
        ("2BK-0bk_body", {"0bk_body": -1, "2bk": 1}),
        ("(Face + sad face) / 2 \u2212 go", {"face": 0.5, "go": -1, "sad face": 0.5}),
        ("go-left", {"go-left": 1}),
        ("go - left", {"go": 1, "left": -1}),
        ("-2 * (face - .5*go) + 1e-1*left", {"face": -2, "go": 1, "left": 0.1}),
        ("1 - 1.5 * go", {"go": -1.5, "1": 1}),
    ],
)
def test_weights(expression, weights):
    assert contrast_weights(expression, CONDITIONS).to_dict() == weights


@pytest.mark.parametrize(
    "expression",
    ["", "2", "go * left", "go - go", "go + 2", "go / 0", "go ** 2", "go(left)", "(go"],
)
def test_what_is_not_a_weighted_sum_is_refused(expression):
    with pytest.raises(nms.InputError, match="not a weighted sum"):
        contrast_weights(expression, CONDITIONS)


@given(st.text("fago -+*/()2.e'_\n", max_size=12))
def test_any_text_gives_weights_or_a_message(expression):
    try:
        assert len(contrast_weights(expression, ["f", "go", "a"]))
    except nms.InputError as error:
        assert "condition" in str(error)  # noqa: PT017


def test_names():
    assert named_expressions(["a - b", " both = a + b"]) == {"a - b": "a - b", "both": "a + b"}
    with pytest.raises(nms.InputError, match="no condition named 'faces'"):
        contrast_weights("faces - go", CONDITIONS)


def test_the_first_coefficients_of_the_recombined_regressors_are_the_contrasts():
    X = pd.DataFrame(np.random.default_rng(0).standard_normal((20, 3)), columns=[*"abc"])
    weights = pd.DataFrame([[1, -1, 0], [0.5, 0.5, -1]], ["first", "second"], [*"abc"])
    recombined = as_regressors(X, weights)
    assert list(recombined) == ["first", "second", "(a +b +c)"]
    np.testing.assert_allclose(np.linalg.lstsq(recombined, X @ [5, 2, 1])[0][:2], [3, 2.5])
    with pytest.raises(nms.InputError, match="third follows from first, second"):
        as_regressors(X, pd.concat([weights, weights.sum().to_frame("third").T]))
