from resource import RLIMIT_FSIZE, getrlimit, setrlimit

import h5py
import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal
from sklearn.base import clone
from toy import HIERARCHY, toy

import neuromultiscale as nms

X, SCORE, GROUP = toy(157)


@pytest.mark.parametrize(
    ("model", "X", "y"),
    [
        (nms.MultiscaleClassifier(HIERARCHY, positive_class="control", random_state=1), X, GROUP),
        (nms.MultiscaleClassifier(link="probit", random_state=np.int64(1)), X.values, SCORE > 0),
        (
            nms.MultiscaleRegressor(HIERARCHY + "é", prior="g", g=[9, 9, 3], random_state=1),
            X.values,
            SCORE,
        ),
    ],
)
def test_loaded_model_is_the_fitted_one(model, X, y, tmp_path):
    model.fit(X, y).save(tmp_path / "model.nc")
    loaded = nms.load_model(tmp_path / "model.nc")
    assert_frame_equal(loaded.summary(), model.summary())
    assert_array_equal(loaded.predict(X), model.predict(X), strict=True)
    assert_array_equal(clone(loaded).fit(X, y).coef_, model.coef_)


@pytest.fixture
def saved(tmp_path):
    nms.MultiscaleRegressor(HIERARCHY, random_state=0).fit(X, SCORE).save(tmp_path / "model.nc")
    return tmp_path / "model.nc"


def test_file_holds_draws_and_nothing_for_each_subject(saved):
    with xr.open_datatree(saved) as tree:
        assert tree["posterior"]["coef"].dims == ("chain", "draw", "region")
        assert all(len(X) not in group.sizes.values() for group in tree.subtree)


def test_running_out_of_room_is_an_error_that_keeps_the_old_file(saved):
    model, before, limits = nms.load_model(saved), saved.read_bytes(), getrlimit(RLIMIT_FSIZE)
    setrlimit(RLIMIT_FSIZE, (len(before) // 2, limits[1]))
    try:
        with pytest.raises(OSError, match="File too large"):
            model.save(saved)
    finally:
        setrlimit(RLIMIT_FSIZE, limits)
    assert (list(saved.parent.iterdir()), saved.read_bytes()) == ([saved], before)


def test_newer_format_is_refused(saved):
    with h5py.File(saved, "r+") as file:
        file.attrs["format_version"] = 99
    with pytest.raises(nms.InputError, match=r"format version 99.*Upgrade"):
        nms.load_model(saved)


@pytest.mark.parametrize("harm", ["cut", "flipped", "other"])
def test_damaged_file_is_refused(saved, harm):
    content = bytearray(saved.read_bytes())
    with h5py.File(saved) as file:
        content[file["posterior/coef"].id.get_chunk_info(0).byte_offset + 100] ^= 0xFF
    saved.write_bytes({"cut": content[:5000], "flipped": content, "other": b"a,b\n1,2\n"}[harm])
    with pytest.raises(nms.InputError, match=r"model\.nc is damaged"):
        nms.load_model(saved)
