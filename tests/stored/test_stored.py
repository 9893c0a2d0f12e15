"""Models that a release stored still open, and say what they said."""

import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from stored.write import answers

import neuromultiscale as nms
from neuromultiscale.models.core.storage import FORMAT_VERSION

FOLDER = Path(__file__).parent
ESTIMATORS = [name for name in nms.__all__ if name.endswith(("Regressor", "Classifier"))]


def test_every_estimator_is_stored_in_the_current_format():
    stored = (FOLDER / f"format-{FORMAT_VERSION}").glob("*.nc")
    assert {path.stem for path in stored} == set(ESTIMATORS)


@pytest.mark.parametrize(
    "path", sorted(FOLDER.glob("*/*.nc")), ids=lambda path: f"{path.parent.name}-{path.stem}"
)
def test_stored_model_opens_whole(path):
    model = nms.load_model(path)
    expected = json.loads(path.with_name("answers.json").read_text())[path.stem]
    for name, values in answers(model).items():
        np.testing.assert_allclose(values, expected[name], 1e-5, 1e-6, err_msg=name)
    assert model.diagnostics_["least_ess"] <= 16
    assert model.diagnostics_["worst_r_hat"] >= 1
    assert not model.converged_


@given(st.integers(0, 10**9), st.integers(1, 255), st.booleans())
def test_any_damage_is_refused(tmp_path_factory, place, change, is_cut):
    content = bytearray((FOLDER / "format-1/MultiscaleClassifier.nc").read_bytes())
    content[place % len(content)] ^= change
    path = tmp_path_factory.mktemp("damaged") / "model.nc"
    path.write_bytes(content[: place % len(content)] if is_cut else content)
    with pytest.raises(nms.InputError, match=r"model\.nc is damaged"):
        nms.load_model(path)
