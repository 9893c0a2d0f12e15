import numpy as np
import pandas as pd
import pytest
from builders import save_volume, tiny_atlas
from toy import HIERARCHY, toy

import neuromultiscale as nms
from neuromultiscale.plotting.coarse_to_fine import plot_coarse_to_fine


def images(figure):
    return [np.asarray(axes.images[0].get_array()) for axes in figure.axes if axes.images]


def warmth(image):
    return image[..., 0].astype(int) - image[..., 2]


def texts(figure):
    return " ".join(text.get_text() for text in figure.texts)


def fitted(atlas, effects, copies=None):
    """Simulate a cohort in which each of `copies` is almost another parcel."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.standard_normal((100, len(atlas.parcels))), columns=atlas.parcels)
    for copy, parcel in (copies or {}).items():
        X[copy] = X[parcel] + 0.005 * rng.standard_normal(100)
    y = X[list(effects)] @ pd.Series(effects) + rng.standard_normal(100)
    return nms.MultiscaleRegressor(atlas.hierarchy, random_state=0).fit(X, y)


def test_each_finding_has_a_row_in_which_its_rival_is_paler(glasser):
    model = fitted(glasser, {"L_PFm_ROI": 3, "R_TE1a_ROI": -2}, {"R_PGi_ROI": "L_PFm_ROI"})
    figure = nms.plot_findings(model, glasser)
    drawn = images(figure)
    first = model.findings().iloc[0]
    leading, rival = (0, 3) if first["region"] == "L_PFm_ROI" else (3, 0)
    assert len(drawn) == 8
    assert drawn[leading][warmth(drawn[leading]) > 60][:, 1].max() < 40
    assert drawn[rival][warmth(drawn[rival]) > 60][:, 1].min() > 80
    assert [warmth(image).min() < -60 for image in drawn] == [False] * 7 + [True]
    assert "2. R_TE1a_ROI (parcel, right)" in texts(figure)
    interval = figure.axes[-2].collections[0].get_segments()[0][:, 0]
    assert interval.tolist() == [first["lower"], first["upper"]]


def test_slices_pass_through_a_small_finding(tmp_path):
    labels = np.tile(np.arange(1, 37).reshape(6, 6, 1), 40)
    labels[0, 0, 39] = 37
    atlas = nms.load_atlas(save_volume(tmp_path / "labels.nii", labels))
    figure = nms.plot_findings(fitted(atlas, {atlas.parcels[-1]: 2}), atlas)
    assert warmth(images(figure)[-1]).max() > 60


def test_no_geometry_and_no_findings(tmp_path):
    X, y, _ = toy()
    figure = nms.plot_findings(nms.MultiscaleRegressor(HIERARCHY, random_state=0).fit(X, y))
    assert (len(figure.axes), images(figure)) == (2, [])
    atlas = nms.load_atlas(tiny_atlas(tmp_path))
    assert "No findings. There is no clear sign" in texts(
        nms.plot_findings(fitted(atlas, {"b": 0}), atlas)
    )


def test_only_the_joint_posterior_has_findings():
    X, y, _ = toy()
    modular = nms.MultiscaleRegressor(HIERARCHY, inference="modular", random_state=0).fit(X, y)
    with pytest.raises(nms.InputError, match="Only the joint posterior"):
        nms.plot_findings(modular)
    with pytest.raises(nms.InputError, match="takes a fitted multiscale model"):
        nms.plot_findings(X)


def test_coarse_to_fine_adds_up_the_levels(tmp_path):
    atlas = nms.load_atlas(tiny_atlas(tmp_path))
    X = pd.DataFrame(np.random.default_rng(0).standard_normal((80, 3)), columns=atlas.parcels)
    model = nms.MultiscaleRegressor(atlas.hierarchy, inference="modular", random_state=0)
    model.fit(X, X["a"] + np.random.default_rng(1).standard_normal(80))
    coarse, fine = images(plot_coarse_to_fine(model, atlas))
    np.testing.assert_allclose(coarse[0], model.level_coef_["hemisphere"])
    np.testing.assert_allclose(fine[0], model.coef_)
