"""Models that a release stored still open, and say what they said."""

import json
import warnings
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from stored.write import answers, diagnostics

import neuromultiscale as nms
from neuromultiscale.models.core.storage import FORMAT_VERSION

FOLDER = Path(__file__).parent
ESTIMATORS = [name for name in nms.__all__ if name.endswith(("Regressor", "Classifier"))]
each_format = pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))


def test_every_estimator_is_stored_in_the_current_format():
    stored = (FOLDER / f"format-{FORMAT_VERSION}").glob("*.nc")
    assert {path.stem.partition("-")[0] for path in stored} == set(ESTIMATORS)


@pytest.mark.parametrize(
    "path", sorted(FOLDER.glob("*/*.nc")), ids=lambda path: f"{path.parent.name}-{path.stem}"
)
def test_stored_model_opens_whole(path):
    model = nms.load_model(path)
    expected = json.loads(path.with_name("answers.json").read_text())[path.stem]
    for name, values in answers(model).items():
        np.testing.assert_allclose(values, expected[name], 1e-5, 1e-6, err_msg=name)
    stored = json.loads(path.with_name("diagnostics.json").read_text())[path.stem]
    assert diagnostics(model) == pytest.approx(stored, rel=1e-12)


@each_format
@given(st.integers(0, 10**9), st.integers(1, 255), st.booleans())
def test_any_damage_is_refused(tmp_path_factory, version, place, change, is_cut):
    content = bytearray((FOLDER / f"format-{version}/MultiscaleClassifier.nc").read_bytes())
    content[place % len(content)] ^= change
    path = tmp_path_factory.mktemp("damaged") / "model.nc"
    path.write_bytes(content[: place % len(content)] if is_cut else content)
    with pytest.raises(nms.InputError, match=r"model\.nc is damaged"):
        nms.load_model(path)


def saved_again(path, folder, change=lambda tree: None):
    tree = xr.load_datatree(path)
    change(tree)
    tree.to_netcdf(folder / "model.nc")
    return folder / "model.nc"


@each_format
@pytest.mark.parametrize("name", ESTIMATORS)
def test_a_model_that_xarray_saved_again_is_the_same_model(version, name, tmp_path):
    path = FOLDER / f"format-{version}/{name}.nc"
    with warnings.catch_warnings(record=True, action="always") as caught:
        model = nms.load_model(saved_again(path, tmp_path))
    unverified = ["has no checksum to verify" in str(warning.message) for warning in caught]
    assert unverified == [True] * (version == 1)
    np.testing.assert_equal(answers(model), answers(nms.load_model(path)))


def change_a_draw(tree):
    tree["posterior"]["coef"].values[0, 0, 0] += 1e-9


def change_a_name(tree):
    tree["training"]["region_name"].values[0] = "R"


def change_a_label(tree):
    attributes = tree["training"].attrs
    attributes["classes"] = attributes["classes"].replace("patient", "control")


def change_a_parameter(tree):
    tree.attrs["parameters"] = tree.attrs["parameters"].replace("logit", "probit")


def drop_the_checksum(tree):
    del tree.attrs["content_sha256"]


@pytest.mark.parametrize(
    "change", [change_a_draw, change_a_name, change_a_label, change_a_parameter, drop_the_checksum]
)
def test_a_model_that_xarray_changed_is_refused(change, tmp_path):
    path = FOLDER / f"format-{FORMAT_VERSION}/MultiscaleClassifier.nc"
    with pytest.raises(nms.InputError, match="changed by another program"):
        nms.load_model(saved_again(path, tmp_path, change))
